/* As much of TOML as finding a registry in a configuration takes. */
#pragma once

#include "plan/learn/lesson.h"

#define TOML_DEPTH_MAX 32

/*
 * Sets each scalar of a file under its dotted key, as text; an array's items count from 0. What
 * follows an error is left out, with a notice. False if there is no file to believe.
 */
bool toml_read(struct lesson *lesson, const char *path, tool_config *config);
