/* What `hutch doctor` says of the Kubernetes driver. */
#pragma once

#include <jansson.h>

#include "cli/commands.h"

struct kubernetes_finding {
	const char *kubectl, *kubeconfig; /* NULL where it cannot be used */
	bool absent;                      /* one of them is missing */
	const char *problem;              /* with its fix */
};

struct kubernetes_finding doctor_find_kubernetes(const struct context *context);
json_t *doctor_kubernetes_json(const struct kubernetes_finding *kubernetes);
