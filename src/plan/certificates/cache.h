/* Files made from the host's certificates, kept until what they were made from changes. */
#pragma once

#include "plan/view.h"

/* Names all that a file depends on. */
struct cache_key {
	struct buf text;
	bool unfit; /* what is made under this key may not be kept */
};

struct derived {
	const char *stored;   /* NULL when it could not be kept */
	struct bytes content; /* NULL data until it is read */
	size_t len;
};

void cache_key_add(struct cache_key *key, const struct stat *source);

bool cache_find(const struct view *view, const struct cache_key *key, const char *kind,
		struct derived *out);
/* `content` must not be empty. A dry run keeps nothing. */
struct derived cache_keep(const struct view *view, const struct cache_key *key, const char *kind,
			  const struct buf *content);
int derived_read(struct arena *arena, struct derived *file, struct err *err);
