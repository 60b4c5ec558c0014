/* The repair of one git directory. */
#pragma once

#include "changes/changes.h"

struct repair {
	struct arena *arena;
	const struct baseline *baseline;
	const struct git_survey *survey;
	struct change_log *log;

	const struct git_dir *git_dir;
	const struct saved_git_dir *saved; /* empty for one that the run made */
	bool is_new;  /* to us: what predates the run may be the user's, and is spared */
	bool settled; /* no git command is half-way any more */
	int dir;
};

int repair_git_dir(struct repair *repair, struct err *err);
