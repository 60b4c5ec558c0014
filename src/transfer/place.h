/* What the two operands of a transfer mean, by the rules of `cp -r`. */
#pragma once

#include "base/arena.h"
#include "base/err.h"

/* Gives an O_PATH descriptor of a directory. Each side has its own idea of which links to follow.
 */
struct opener {
	int (*open)(const void *context, const char *path, struct err *err);
	const void *context;
};

struct source {
	const char *path, *dir_path; /* as they were given */
	int dir;
	const char *entry; /* in `dir`; "." for itself */
	strings hidden;    /* paths within it that are not sent, sorted */
};

struct destination {
	const char *path;
	int dir;
	const char *entry; /* in `dir`; NULL to take the source's name */
	bool wants_directory;
};

/* The name under which `path` arrives in a directory: "." when only its content does. */
const char *place_name(struct arena *arena, const char *path);
/* The caller closes `dir`. */
int place_source(struct arena *arena, const struct opener *opener, const char *path,
		 struct source *source, struct err *err);
int place_destination(struct arena *arena, const struct opener *opener, const char *path,
		      struct destination *destination, struct err *err);
