/* The options on a command line. */
#pragma once

#include "policy/entry.h"

/*
 * Reads options up to "--", --help or the first other word, and gives the words after them as
 * `rest`. After a failure `flags` holds the options that came before it.
 */
int flags_parse(struct arena *arena, char **args, entries *flags, char ***rest, struct err *err);
