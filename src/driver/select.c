/* The launch decision. It touches nothing itself: all trying is the injected launcher's. */
#include "driver/select.h"

#include "base/text.h"
#include "wire/spec.h"

bool launch_switched_off(const char *uid_map)
{
	static const char *const words[] = { "", "0", "false", "no", "off" };

	array_each(word, words)
		if (uid_map && strcasecmp(uid_map, *word) == 0)
			return true;
	return false;
}

const char *launch_isolation_name(const struct launch_decision *decision)
{
	if (decision->reason == LAUNCH_UNDECIDED)
		return NULL;
	return decision->reason == LAUNCH_MAPPED ? "mapped" : "degraded";
}

int launch_need_image(const struct policy *policy, const char *driver, struct err *err)
{
	if (policy->image.text)
		return 0;
	return fail(err, 0,
		    "the %s driver runs images; name one with --image, or use --driver native",
		    driver);
}

bool launch_marker_passes(const char *marker, bool needs_write)
{
	return text_equal(marker, needs_write ? "read_rc=0 write_rc=0" : "read_rc=0");
}

static bool has_property(const struct attempt *attempt)
{
	return attempt->outcome == ATTEMPT_MARKED &&
	       launch_marker_passes(attempt->marker, attempt->needs_write);
}

static void explain(struct arena *arena, const struct attempt *attempt,
		    struct launch_decision *decision)
{
	decision->cause = arena_strdup(arena, attempt->err.text);
	decision->cure =
		"allow user namespaces with their mounts, or run hutch outside the container";
	if (attempt->outcome == ATTEMPT_TIMED_OUT) {
		decision->cause = arena_printf(arena, "the probe gave no answer in %d s",
					       LAUNCH_TIMEOUT_MS / 1000);
		decision->cure = "look for a hung network filesystem among the shared paths";
	} else if (attempt->outcome == ATTEMPT_EXITED) {
		decision->cause =
			arena_printf(arena, "the probe ended with status %d", attempt->status);
	} else if (attempt->outcome == ATTEMPT_MARKED) {
		decision->cause =
			"inside the user namespace the command is denied the caller's own files";
		decision->cure = "work on a filesystem that honours user namespaces, with the "
				 "caller's uid mapped to itself";
	}
	if (attempt->cure)
		decision->cure = attempt->cure;
	decision->command = attempt->command;
}

static int try_mapped(struct arena *arena, const struct launcher *launcher,
		      const struct launch_wish *wish, struct launch_decision *decision,
		      struct err *err)
{
	struct attempt attempt = { 0 };

	launcher->try_mapped(launcher->self, &attempt);
	if (attempt.outcome == ATTEMPT_MARKED)
		decision->marker = arena_strdup(arena, attempt.marker);
	/* A subordinate uid is meant to be denied; it is enough that it could be set up. */
	if (wish->isolate_user ? attempt.outcome == ATTEMPT_MARKED : has_property(&attempt)) {
		decision->reason = LAUNCH_MAPPED;
		return 0;
	}
	launcher->discard(launcher->self);
	if (attempt.outcome == ATTEMPT_REFUSED) {
		*err = attempt.err;
		return -1;
	}
	explain(arena, &attempt, decision);
	decision->reason =
		attempt.outcome == ATTEMPT_NOT_CREATABLE ? LAUNCH_NOT_CREATABLE : LAUNCH_UNUSABLE;
	return 0;
}

static int decide(struct arena *arena, const struct launcher *launcher,
		  const struct launch_wish *wish, struct launch_decision *decision, struct err *err)
{
	*decision = (struct launch_decision){ .dir = wish->dir };
	if (!wish->isolate_user && launch_switched_off(wish->uid_map)) {
		decision->reason = LAUNCH_SWITCHED_OFF;
		decision->cause = "HUTCH_UID_MAP switches the mapped launch off";
		decision->cure = "unset HUTCH_UID_MAP";
	} else if (!wish->isolate_user && wish->isolation == ISOLATION_DEGRADED) {
		decision->reason = LAUNCH_ASKED_FOR;
		decision->cause = "the policy asks for the degraded launch";
		decision->cure = "use --isolation auto";
	} else {
		return try_mapped(arena, launcher, wish, decision, err);
	}
	return 0;
}

/* The option that rules the degraded launch out, or NULL. */
static const char *forbids_degrading(const struct launch_wish *wish)
{
	if (wish->isolate_user)
		return "--isolate-user";
	if (wish->image)
		return "--image";
	if (wish->review)
		return "--review";
	return wish->isolation == ISOLATION_FULL ? "--isolation full" : NULL;
}

int launch_select(struct arena *arena, const struct launcher *launcher,
		  const struct launch_wish *wish, struct launch_decision *decision, struct err *err)
{
	bool known = decision->reason > LAUNCH_MAPPED && text_equal(decision->dir, wish->dir);

	if (!known && decide(arena, launcher, wish, decision, err) < 0)
		return -1;
	if (decision->reason == LAUNCH_MAPPED)
		return 0;

	const char *marker = decision->marker ? decision->marker : "none";
	enum launch_reason reason = decision->reason;

	decision->reason = LAUNCH_UNDECIDED; /* unless a launch comes of it */
	if (forbids_degrading(wish))
		return fail(err, 0,
			    "%s needs the mapped launch, which is not to be had (marker: %s): %s; "
			    "fix: %s%s",
			    forbids_degrading(wish), marker, decision->cause, decision->cure,
			    wish->review ? ", " REVIEW_OR_CHECKPOINT : "");
	if (launcher->start_degraded(launcher->self, err) < 0)
		return fail_context(err, "in the degraded launch (%s)", decision->cause);
	decision->reason = reason;
	if (!known && reason == LAUNCH_UNUSABLE)
		launcher->warn(
			launcher->self,
			arena_printf(
				arena,
				"warning: fs_isolation is degraded, because the mapped launch "
				"failed its probe (marker: %s): %s; fix: %s; HUTCH_UID_MAP=0 "
				"chooses the degraded launch without the probe or this warning",
				marker, decision->cause, decision->cure));
	return 0;
}

/* The gaps of the degraded launch are all towards the host's files and processes. */
gap_list launch_gaps(struct arena *arena, enum launch_reason reason, bool no_sockets,
		     unsigned landlock_abi)
{
	gap_list list = { 0 };

	if (reason != LAUNCH_REMOTE)
		return gaps_of(arena, reason != LAUNCH_MAPPED, no_sockets, landlock_abi);
	if (no_sockets)
		vec_push(arena, &list, &gap_no_sockets);
	return list;
}
