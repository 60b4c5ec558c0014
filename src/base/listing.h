/* One read of a small directory, which spares looking up each of many paths that are not in it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LISTING_BYTES 6144

struct listing {
	const char *dir; /* NULL when the listing proves nothing */
	size_t len;
	_Alignas(8) char entries[LISTING_BYTES];
};

/* `dir` has no link in it, and may be NULL. */
void listing_take(const char *dir, struct listing *listing);
/* True only if `path` lies below the directory, in or under a name that it did not hold. */
bool listing_lacks(const struct listing *listing, const char *path);
