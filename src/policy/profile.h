/* Profiles: policy files that are found by name, and may name others. */
#pragma once

#include "policy/entry.h"

enum {
	PROFILE_DEPTH_MAX = 8
};

/*
 * Adds to `out` what the profiles named in `list` say, each once and after those it includes.
 * The user's, in `config_dir`/profiles, go before the bundled ones of the same name.
 */
int profile_expand(struct arena *arena, const char *config_dir, const entries *list, entries *out,
		   struct err *err);
