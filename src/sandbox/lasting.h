/* Sandboxes that outlast a command: a detached keeper holds one, and `hutch exec` joins it. */
#pragma once

#include "sandbox/run.h"

/* In a request's `kept_dir`: lines that the keeper had for the user when it ended, or none. */
#define LASTING_NOTICES "notices"
/* Beside it, and for as long: the failure that ended the sandbox, if one did. */
#define LASTING_FAILURE "failure"

struct lasting {
	uint64_t idle_ms; /* it stops after this long without a command; zero is never */
	/*
	 * Called in the caller's process once the sandbox is ready and its control socket answers.
	 * If it fails, or the caller dies before it returns, the sandbox ends. It may be NULL.
	 */
	int (*commit)(void *owner, struct err *err);
	void *owner;
	/*
	 * The caller's flock. The keeper shares it until the commit, and then releases it for both,
	 * so that nobody meets the half-made sandbox of a caller that was killed.
	 */
	int lock;
};

/*
 * Starts the sandbox that the request's policy names; its `argv` and `stdio` are not used. On
 * failure the keeper has cleared up and is gone. The keeper has none of the caller's descriptors
 * but `image_hold` and `lock`, and SIGTERM stops it: every process inside gets SIGTERM, and SIGKILL
 * two seconds later.
 */
int sandbox_start(struct arena *arena, const struct run_request *request,
		  const struct lasting *lasting, struct err *err);
