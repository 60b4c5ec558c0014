/* What the steps of plan_certificates() share. */
#pragma once

#include "plan/certificates/cache.h"
#include "plan/certificates/pem.h"

#define SOURCE_MAX_BYTES ((size_t)4 << 20)

/* What a variable names inside a sandbox. */
enum ca_role {
	CA_UNSET,
	CA_ALL,   /* the program reads it in place of its own roots */
	CA_EXTRA, /* and this one beside them */
};

struct ca_variable {
	const char *name; /* NULL ends the table */
	enum ca_role role;
};

extern const struct ca_variable ca_variables[];

struct ca_source {
	const char *path;   /* has no link in it */
	const char *origin; /* NULL for a file in a directory, which need hold no certificate */
	struct stat stat;
};

struct ca_sources {
	struct resolved system; /* the system's bundle; its path is NULL where there is none */
	VEC(struct ca_source) files;
};

/* Whether the user's environment or settings name any CA. It makes no system call. */
bool ca_sources_named(const struct view *view);
/* Finds what the host trusts, and leaves in the gate's setup only what no sandbox can write. */
struct ca_sources ca_sources_find(struct view *view);

struct ca_bundles {
	struct cache_key key;
	struct derived added; /* what the host trusts beyond its system's bundle */
	struct derived extra; /* and beyond the public roots, which many programs bring along */
	struct derived all;
};

/* The caller frees the key's text. */
void ca_bundles_make(struct view *view, const struct ca_sources *sources, struct ca_bundles *out);
bool ca_bundle_is_empty(const struct derived *bundle);

/* Whether the sandbox sees the host's `path`, and cannot write it. */
bool ca_can_cover(const struct view *view, const char *path);
/* Makes `path` read as `file` inside. */
void ca_cover(struct view *view, const char *path, const struct derived *file);
/* `authority` is PEM, and empty when the sandbox has none. */
int ca_cover_java(struct view *view, struct ca_bundles *bundles, const char *authority,
		  struct err *err);
