/* Policy files. */
#pragma once

#include "base/file.h"
#include "policy/entry.h"

/* These two leave the errno value in `err->code`, so that a caller can pass over a missing file. */

/* Reads a file that the caller chose. It may be a pipe, and "-" is standard input. */
int load_bytes(struct arena *arena, const char *path, struct bytes *out, struct err *err);
/* Reads a file that a sandbox can write: a regular one, with no link on the way. */
int load_untrusted_bytes(struct arena *arena, const char *path, struct bytes *out, struct err *err);
bool load_found_nothing(const struct err *err);

/* Adds what a file says to `list`. `name` is for origins and messages. */
int load_entries(struct arena *arena, const char *name, struct bytes bytes, enum policy_layer layer,
		 entries *list, struct err *err);
/* load_bytes(), then load_entries(). */
int load_file(struct arena *arena, const char *path, enum policy_layer layer, entries *list,
	      struct err *err);
