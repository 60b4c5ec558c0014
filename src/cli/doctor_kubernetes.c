/* Looks for kubectl and the kubeconfig as a launch would. It runs nothing, so asks no cluster. */
#include "cli/doctor_kubernetes.h"

#include <errno.h>

#include "cli/say.h"
#include "driver/kubernetes/kubectl.h"

struct kubernetes_finding doctor_find_kubernetes(const struct context *context)
{
	struct kubernetes_finding found = { 0 };
	struct err err;

	if (kubectl_find(context->arena, &context->host, "", &found.kubectl, &found.kubeconfig,
			 &err) == 0)
		return found;
	return (struct kubernetes_finding){ .absent = err.code == ENOENT,
					    .problem = arena_strdup(context->arena, err.text) };
}

json_t *doctor_kubernetes_json(const struct kubernetes_finding *kubernetes)
{
	return json_pack("{s:b, s:o, s:o, s:o}", "available", !kubernetes->problem, "kubectl",
			 say_json_text(kubernetes->kubectl), "kubeconfig",
			 say_json_text(kubernetes->kubeconfig), "fix",
			 say_json_text(kubernetes->problem));
}
