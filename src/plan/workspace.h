/* Which directory a sandbox works on, and which repository that is. */
#pragma once

#include "plan/host.h"

struct workspace {
	const char *root;             /* NULL where nothing is shared, as in the home or "/" */
	const char *git_dir;          /* NULL outside git; may lie outside the root */
	const char *common_dir;       /* differs from git_dir in a linked worktree */
	const char *unproven_git_dir; /* what .git names, when nothing there names the root back */
	const char *repository;       /* the path that stands for it in all of its worktrees */
	const char *state_dir; /* where hutch keeps things for that repository; may not exist */
};

void workspace_find(struct arena *arena, const struct host *host, struct workspace *workspace);
