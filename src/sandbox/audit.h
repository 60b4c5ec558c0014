/* A sandbox's audit trail on disk, and the digest of what was blocked. */
#pragma once

#include "egress/event.h"
#include "plan/workspace.h"

struct audit; /* opaque */

/* One line of the digest: all events that have the same target and cause. */
struct blocked {
	struct egress_event last;
	uint64_t count;
	const char *flag; /* the option that would allow it, as in "--allow x.com:22", or NULL */
};

typedef VEC(struct blocked) blocked_list;

/* Touches no file until the first event. */
struct audit *audit_new(struct arena *arena, const struct host *host,
			const struct workspace *workspace, const char *name, const char *program);
/* Copies what it keeps. Fails once, when the trail cannot be written; the digest goes on. */
int audit_add(struct audit *audit, const struct egress_event *event, struct err *err);
/* Writes out what audit_add() has gathered. */
int audit_flush(struct audit *audit, struct err *err);
/* Closes the trail, and gives the digest in the arena. */
blocked_list audit_finish(struct audit *audit);
