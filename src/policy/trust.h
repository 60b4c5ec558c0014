/* The record of which contents of a repository's hutch.yaml the user has trusted. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

enum {
	/* Several, so that moving between branches and worktrees does not ask again. */
	TRUST_HASHES_MAX = 16
};

/* `dir` is the repository's state directory. The newest hash is last; no record gives none. */
int trust_read(struct arena *arena, const char *dir, strings *hashes, struct err *err);
int trust_add(struct arena *arena, const char *dir, const char *hash, struct err *err);
bool trust_recorded(struct arena *arena, const char *dir);
int trust_forget(struct arena *arena, const char *dir, struct err *err);
