/* What a request's target names, in each of the ways that servers read it. */
#pragma once

#include "base/arena.h"

struct query_pair {
	const char *key, *value;
};

typedef VEC(struct query_pair) query_pairs;

/* Decoded, except that an encoded slash stays "%2F". */
struct reading {
	const char *path;
	const char *loose_path; /* with encoded slashes as slashes, and without a final one */
	query_pairs query;
};

struct resource {
	/* Without dot segments, doubled slashes and needless escapes; the query is untouched. */
	const char *target;
	bool has_encoded_slash; /* or backslash */
	/* To some servers ';' starts a segment's parameters, to some it parts a query, to some
	 * both. */
	struct reading readings[4];
	size_t reading_count;
};

/* Gives NULL, or what makes the target malformed or ambiguous. */
const char *resource_parse(struct arena *arena, const char *target, struct resource *resource);
/* The pairs of a target's query in every reading, whether or not its path is well formed. */
query_pairs resource_all_pairs(struct arena *arena, const char *target);
/* A rule's path with its escapes decoded as in a reading, so that either spelling matches. */
const char *resource_glob(struct arena *arena, const char *glob);
