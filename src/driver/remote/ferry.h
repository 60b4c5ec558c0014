/* The ferry: it carries the keeper's channel to a remote sandbox's anchor. */
#pragma once

#include "driver/remote/remote.h"
#include "wire/channel.h"

#define FERRY_SUPERSEDED                                                        \
	FAILURE_RULE /* the number of FAILED, if another keeper has the sandbox \
		      */

struct ferry {
	pid_t pid; /* the dialler's, which the ferry does not outlive; 0 when there is none */
	/* It says EVENT when a stream is lost or back, and FAILED before it gives up. */
	struct channel news;
};

/* The child closes `private`, descriptors that must end with the keeper. It ends with `channel`. */
int ferry_start(struct remote *remote, const int *private, size_t private_count,
		struct ferry *ferry, struct channel *channel, struct err *err);
/* Ends the channel, which ends the sandbox, and waits a while for that to have happened. */
void ferry_stop(struct ferry *ferry, struct channel *channel);
