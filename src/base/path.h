/* Paths as text, and the resolution of a host path together with the links on its way. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"

/* `name` below `dir`; an absolute `name` stands alone and an empty one gives `dir`. */
const char *path_join(struct arena *arena, const char *dir, const char *name);
/* Like path_join(), but "~" and "~/..." start at `home`. */
const char *path_expand(struct arena *arena, const char *home, const char *dir, const char *name);
/* An absolute path without ".", ".." or doubled slashes, worked out from the text alone. */
const char *path_normalise(struct arena *arena, const char *path);
const char *path_parent(struct arena *arena, const char *path);
const char *path_name(const char *path);
/* Where `path` lies below `dir`: "" for `dir` itself, NULL for elsewhere. Both are normalised. */
const char *path_below(const char *dir, const char *path);

/* Orders paths so that what lies below a directory comes straight after it. */
int path_compare(const char *left, const char *right);

struct path_link {
	const char *path;   /* where the link is; no other link leads to this */
	const char *target; /* its text */
};

struct resolved {
	const char *path; /* has no link in it */
	struct stat stat;
	VEC(struct path_link) links;
};

/*
 * realpath() that also lists the links it followed, so that a caller can judge who controls them
 * and make them again in a sandbox. On failure it sets errno, and `links` holds those met so far.
 */
int path_resolve(struct arena *arena, const char *path, struct resolved *out);
/* Resolves as much of an absolute path as exists, and keeps the rest as it is. */
const char *path_resolve_partly(struct arena *arena, const char *path);
