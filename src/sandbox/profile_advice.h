/* Which profile would have allowed what was blocked. */
#pragma once

#include "sandbox/digest.h"

/*
 * Sets `profile` to the narrowest that lists a line's very host and port. Reads no file unless
 * some line lacks a rule.
 */
void profile_advice_add(struct arena *arena, const char *config_dir, blocked_list *lines);
