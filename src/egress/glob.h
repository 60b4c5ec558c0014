/* Globs over host names, request paths, query values and programs. The text is untrusted. */
#pragma once

#include <stdbool.h>

#include "base/err.h"

#define GLOB_LEN_MAX 4095

/*
 * Within one segment, `*` stands for any bytes, `?` for one, and `[a-z]` or `[!a-z]` for one of a
 * set. `{a,b}` is either, and `\` quotes. A `**` that is a whole segment also crosses separators,
 * and between two of them may stand for no segment at all. With a separator of 0 the text is one
 * segment. The time is at most the product of both lengths. A malformed glob matches nothing.
 */
bool glob_matches(const char *glob, char separator, const char *text);
int glob_check(const char *glob, struct err *err);
/* Whether a well-formed glob has a `**` that is no whole segment, and so means `*`. */
bool glob_has_stray_stars(const char *glob, char separator);
