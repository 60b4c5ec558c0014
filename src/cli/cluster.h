/* ls, stop and rm as a cluster sees it, whichever machine made the sandbox. */
#pragma once

#include "cli/arguments.h"
#include "cli/commands.h"
#include "driver/remote/remote.h"

#define CLUSTER_HELP                                                                    \
	"With --driver kubernetes, --context NAME or --namespace NAME it goes by the\n" \
	"cluster, and so also knows the sandboxes that were made on other machines.\n"

/* Gives 1 with a policy that names a cluster's namespace, or 0 if the arguments name none. */
int cluster_read_flags(const struct arguments *arguments, struct policy *policy, struct err *err);

/* An array with the members that facts_brief() gives; or NULL. */
json_t *cluster_list(const struct context *context, const struct policy *policy, struct err *err);
/* As lifecycle_stop(), which it leaves a sandbox of this machine to. */
int cluster_stop(const struct context *context, const struct policy *policy, const char *name,
		 bool remove, struct err *err);
