/*
 * What hutch keeps of a lasting sandbox, in STATE/sandboxes/NAME. The sandbox exists for as long as
 * that directory holds a definition; without one it is a leftover, or is still being created.
 */
#pragma once

#include "plan/host.h"
#include "policy/policy.h"

#define DEFINITION_VERSION 1

/* A host path that the sandbox was given, and what it led to. */
struct granted_place {
	const char *path, *real_path;
	uint64_t type; /* the S_IFMT bits */
};

typedef VEC(struct granted_place) granted_places;

/* No secret's value is in it. */
struct definition {
	uint64_t created_ms;  /* since the epoch */
	bool transient;       /* --reuse chose its name, and it goes once it has stopped */
	uint64_t idle_ms;     /* zero is never */
	const char *plan_key; /* equal for sandboxes that --reuse may take for each other */
	const char *image_id; /* NULL for a host sandbox */

	const char *root; /* the workspace's; may be NULL */
	const char *repository, *repository_dir, *cwd;
	granted_places places;

	strings environment;  /* NAME=VALUE of the variables that each start gets again */
	strings variables;    /* those of --env NAME that were set */
	strings secrets;      /* the names of those that were in effect */
	bool mapped;          /* it was not degraded, and no later start may be */
	struct policy policy; /* without the rules of --save */
};

const char *definition_dir(struct arena *arena, const struct host *host, const char *name);
bool definition_exists(const struct host *host, const char *name);
/* Whether it has a directory, as it does from the start of its creation. */
bool definition_is_claimed(const struct host *host, const char *name);
/* Every directory's name, whether or not it holds a definition. */
strings definition_dir_names(struct arena *arena, const struct host *host);
/* The stored sandboxes that pin an image. */
strings definitions_pinning(struct arena *arena, const struct host *host, const char *image_id);

/* `err->code` is ENOENT when there is none. */
int definition_load(struct arena *arena, const struct host *host, const char *name,
		    struct definition *definition, struct err *err);
/* As record_workspace() gives it. */
const char *definition_workspace(struct arena *arena, const struct definition *definition);

enum definition_locking {
	LOCK_IF_FREE,   /* fails with EWOULDBLOCK, or ENOENT */
	LOCK_IF_THERE,  /* waits; fails with ENOENT */
	LOCK_OR_CREATE, /* waits */
};

/* Opens the directory, and keeps others from creating, starting, stopping or removing it. */
int definition_lock(const struct host *host, const char *name, enum definition_locking how,
		    struct err *err);

/* These are for the holder of the lock. */

/* The sandbox exists from the moment that this returns, and survives a power cut once synced. */
int definition_store(int dir, const struct definition *definition, struct err *err);
int definition_sync(int dir, struct err *err);
/* Removes the definition and all that the sandbox kept, and then also the directory. */
int definition_clear(const struct host *host, const char *name, int dir, struct err *err);
int definition_remove(const struct host *host, const char *name, struct err *err);

/* The failure that stopped it, until the notices are handed over; or NULL. It needs no lock. */
const char *definition_failure(struct arena *arena, const struct host *host, const char *name);

typedef void notice_teller(const char *name, const char *notice);

/* Hands over, once, what the keeper had to say when it ended. */
void definition_tell_notices(const struct host *host, const char *name, notice_teller *tell);

/*
 * Clears away leftovers, and the transient sandboxes that have stopped. Without `tell` it spares
 * those that have notices.
 */
void definitions_sweep(const struct host *host, notice_teller *tell);
