/* The user's kubectl, held to one context and one namespace. A failure quotes its words. */
#pragma once

#include <jansson.h>

#include "plan/program.h"
#include "policy/policy.h"

#define KUBECTL_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
/* For any call but a stream: how long the server may take for one request. */
#define KUBECTL_PATIENCE "--request-timeout=30s"

struct kubectl {
	const char *program, *context, *namespace;
	strings env;
	bool has_preferences; /* a kuberc, which can change the defaults of flags */
};

/*
 * Finds the program and a value for KUBECONFIG, and runs nothing. `remembered` is an earlier such
 * value, or empty. The code is ENOENT if either is missing.
 */
int kubectl_find(struct arena *arena, const struct host *host, const char *remembered,
		 const char **program, const char **files, struct err *err);

/*
 * `*address` names the kubeconfig, context and namespace of an earlier call. If it is NULL, the
 * policy and the kubeconfig choose those, and it is set. The cluster is not asked.
 */
int kubectl_open(struct arena *arena, const struct host *host, const struct policy *policy,
		 const char **address, struct kubectl *kubectl, struct err *err);

/* `input` may be NULL. Calls can run side by side; kubectl_finish() must follow a success. */
int kubectl_start(const struct kubectl *kubectl, const char *const *words, const json_t *input,
		  struct program *program, struct err *err);
/* Unless `objects` is NULL, it gets an array of all that was printed, with lists taken apart. */
int kubectl_finish(struct program *program, json_t **objects, struct err *err);
int kubectl_run(const struct kubectl *kubectl, const char *const *words, const json_t *input,
		json_t **objects, struct err *err);

/* Gives a socket that is its input and output. kubectl_dismiss() must follow a success. */
int kubectl_converse(const struct kubectl *kubectl, const char *const *words,
		     struct program *program, struct err *err);
/* Kills it after `wait_ms`. Succeeds if it had ended by then with no complaint. */
int kubectl_dismiss(struct program *program, uint64_t wait_ms, struct err *err);
/* Kills it, unless it was never started or has been waited for. */
void kubectl_abandon(struct program *program);

/* Whether that failure is the server's refusal of a right. */
bool kubectl_was_forbidden(const struct err *err);
