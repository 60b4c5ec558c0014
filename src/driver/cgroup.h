/* A cgroup v2 for one sandbox, within a subtree that is delegated to the caller. */
#pragma once

#include "base/err.h"
#include "policy/policy.h"

struct cgroup {
	const char *path;       /* NULL when none could be made */
	bool memory, cpu, pids; /* which of the limits it holds */
};

/*
 * Holds as many of the limits as a delegated ancestor can, and the caller's own memory, CPU and
 * process caps where they are lower. Having none is no error.
 */
int cgroup_create(struct arena *arena, const char *name, const struct limits *limits,
		  struct cgroup *cgroup, struct err *err);
bool cgroup_ran_out_of_memory(const struct cgroup *cgroup);
void cgroup_remove(const char *path);
