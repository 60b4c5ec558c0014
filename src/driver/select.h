/*
 * Chooses between the mapped and the degraded launch by the property that matters: whether a
 * command inside can use the caller's files. That a namespace can be made does not show it.
 */
#pragma once

#include "base/err.h"
#include "plan/gaps.h"
#include "policy/policy.h"

#define LAUNCH_TIMEOUT_MS 5000

enum attempt_outcome {
	ATTEMPT_FAILED,        /* an error on the way; see `err` */
	ATTEMPT_NOT_CREATABLE, /* no user namespace to be had */
	ATTEMPT_TIMED_OUT,
	ATTEMPT_EXITED,  /* without a word; see `status` */
	ATTEMPT_REFUSED, /* the policy is at fault, not the host, so no other launch is tried */
	ATTEMPT_MARKED,  /* the probe ran; see `marker` */
};

struct attempt {
	enum attempt_outcome outcome;
	bool needs_write;
	char marker[64];
	int status;
	struct err err;
	const char *cure;    /* if the launcher knows this host's */
	const char *command; /* the same for a shell, where one command does it all */
};

/* A mapped attempt is the real launch, held just before the command. */
struct launcher {
	void *self;
	void (*try_mapped)(void *self, struct attempt *attempt);
	void (*discard)(void *self);
	int (*start_degraded)(void *self, struct err *err);
	void (*warn)(void *self, const char *text);
};

struct launch_wish {
	enum policy_isolation isolation;
	bool isolate_user;
	const char *uid_map; /* $HUTCH_UID_MAP, or NULL */
	const char *dir;
	bool image, review;
};

enum launch_reason {
	LAUNCH_UNDECIDED,
	LAUNCH_MAPPED,
	LAUNCH_SWITCHED_OFF, /* by $HUTCH_UID_MAP */
	LAUNCH_ASKED_FOR,    /* by --isolation degraded */
	LAUNCH_NOT_CREATABLE,
	LAUNCH_UNUSABLE,
	LAUNCH_REMOTE, /* a pod or a virtual machine, where the host has nothing to lose by it */
};

struct launch_decision {
	enum launch_reason reason;
	const char *dir;
	const char *marker;       /* NULL if no probe answered */
	const char *cause, *cure; /* of a degraded launch */
	const char *command;      /* see struct attempt */
};

/*
 * Leaves one launch ready for its command, or none on failure. A `decision` from an earlier call
 * for the same directory stands: a launch found unusable is not tried, nor warned of, again.
 */
int launch_select(struct arena *arena, const struct launcher *launcher,
		  const struct launch_wish *wish, struct launch_decision *decision,
		  struct err *err);

/* For every driver but the native one. */
int launch_need_image(const struct policy *policy, const char *driver, struct err *err);

bool launch_marker_passes(const char *marker, bool needs_write);
bool launch_switched_off(const char *uid_map);
/* "mapped", "degraded", or NULL before the decision. */
const char *launch_isolation_name(const struct launch_decision *decision);
gap_list launch_gaps(struct arena *arena, enum launch_reason reason, bool no_sockets,
		     unsigned landlock_abi);
