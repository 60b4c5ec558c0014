/* Places on a host that are never taken for a project or a home. */
#pragma once

#include <stdbool.h>

/* Relative to the home; ends with NULL. */
extern const char *const home_secrets[];

/* The top of the system's own trees, or anywhere among the kernel's files. */
bool place_is_system(const char *path);
bool place_is_secret(const char *home, const char *path);
