/* A TOML file of the user's, as a flat list of settings. */
#pragma once

#include "plan/learn/lesson.h"

/*
 * Sets each scalar of a file under its dotted key, as text; an array's items count from 0. A
 * malformed file gives none, and a notice. False if there is no file to believe.
 */
bool toml_read(struct lesson *lesson, const char *path, tool_config *config);
