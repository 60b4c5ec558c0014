/*
 * Files in a private home, seen from the host. A sandbox may be changing it meanwhile, so no link
 * is followed. These return -1 with errno set.
 */
#pragma once

#include "base/file.h"

#define HOME_ASIDE_SUFFIX "hutch-old"

struct home {
	int dir;
	int outer; /* holds it, and what hutch knows about it; no sandbox can write here */
};

bool home_has(const struct home *home, const char *path);
/* Makes the directories on the way, and moves aside whatever else has their names. */
int home_write(const struct home *home, const char *path, struct bytes content, mode_t mode);
/* Renames it to PATH.hutch-old, which it replaces. */
int home_set_aside(const struct home *home, const char *path);
/* A missing file is success. */
int home_remove(const struct home *home, const char *path);

/* Waits for a flock() on `name` in `dir`, a directory of hutch's own, and gives its descriptor. */
int lock_take(int dir, const char *name, int operation);
