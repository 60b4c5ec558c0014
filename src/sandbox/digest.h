/* The digest of a trail: what was blocked, failed or audited, with like events counted as one. */
#pragma once

#include "egress/event.h"
#include "sandbox/host_requests.h"

#define DIGEST_LINES_MAX 256

/*
 * One line of the digest: all events that have the same target and cause. A note tells of a
 * failure of hutch's own, or stands for the events that found no room. No text of `last` is NULL.
 */
struct blocked {
	struct egress_event last;
	uint64_t count;
	const char *flag;    /* the option that would allow it, as in "--allow x.com:22", or NULL */
	const char *profile; /* one that would allow it too, or NULL; see profile_advice.h */
	bool allowed_since;  /* the rules have been changed, and now let it through */
};

typedef VEC(struct blocked) blocked_list;

/* Zeroed, it is empty. */
struct digest {
	struct digest_line *lines;
	size_t len;
	uint64_t omitted, omitted_ms;  /* how many events found no room, and the last one's time */
	struct host_requests requests; /* apart, so that neither kind crowds the other out */
};

/* One event as a line. If it has no time, that is now. */
struct blocked digest_line_of(struct arena *arena, const struct egress_event *event);
/*
 * Takes every event, also the allowed ones, or a line of an earlier digest. No text may be NULL.
 * A note whose `rule` is a rule_change_origin() brings the lines that it bears on up to date.
 */
void digest_add(struct digest *digest, const struct blocked *more);
/* A copy of the lines, in the order in which they first came, and then the open requests. */
blocked_list digest_list(struct arena *arena, const struct digest *digest);
void digest_free(struct digest *digest);

/* The value of --allow that would let the event through, quoted for a shell, or NULL. */
const char *digest_host_to_allow(struct arena *arena, const struct egress_event *event);
/* The whole option, which may also be --host-port, or NULL. */
const char *digest_flag(struct arena *arena, const struct egress_event *event);
