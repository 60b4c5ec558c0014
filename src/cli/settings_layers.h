/* The layers of a policy, for `run` and for `policy show`. */
#pragma once

#include "cli/policy_workspace.h"
#include "policy/merge.h"

struct layers {
	entries user, saved, files, flags;
	strings file_paths;
	struct workspace_policy workspace;
};

/* Reads every file once, since it may be a pipe. The caller has filled in `flags`. */
int layers_read(const struct context *context, struct layers *layers, struct err *err);
/* Leaves the workspace's file out unless it is trusted. */
int layers_merge(const struct context *context, const struct layers *layers, struct merged *out,
		 struct err *err);
