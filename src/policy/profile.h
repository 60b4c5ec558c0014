/* Profiles: policy files that are found by name, and may name others. */
#pragma once

#include "policy/entry.h"

enum {
	PROFILE_DEPTH_MAX = 8
};

/* The profile of the coding agent that `program` is, by its base name, or NULL. */
const char *profile_of_program(const char *program);

/*
 * Adds to `out` what the profiles named in `list` say, each once and after those it includes.
 * The user's, in `config_dir`/profiles, go before the bundled ones of the same name.
 */
int profile_expand(struct arena *arena, const char *config_dir, const entries *list, entries *out,
		   struct err *err);
/* The user's, and then the bundled ones. */
strings profile_names(struct arena *arena, const char *config_dir);
