/*
 * The keeper's end of a bridge, which carries a channel over one byte stream, along with each
 * descriptor that is passed on it or on one that was. It trusts nothing that comes from far away.
 *
 * These can be passed outward from here: Unix stream sockets, and a pipe or a regular file that is
 * open for reading, which arrives as a pipe. Any other arrives as a socket whose peer is closed.
 */
#pragma once

#include "base/err.h"
#include "bridge/carrier.h"
#include "bridge/greeting.h"
#include "bridge/stand_in.h"

struct near_terms {
	uint8_t key[GREETING_KEY_BYTES];
	uint8_t build[SHA256_BYTES];
	struct stand_in_maker *maker;
	unsigned answer_ms;  /* how long the far end may take to answer a greeting */
	unsigned silence_ms; /* and then to say nothing; it speaks every two seconds */
	bool redials;        /* else the first carrier is the only one */

	void *owner;
	/* Gives 1 with a carrier; 0 if a later try may do; or -1 if the far end is gone. */
	int (*dial)(void *owner, struct carrier *carrier, struct err *err);
	/* May be NULL. Tells why a carrier was lost, and with NULL that another has taken over. */
	void (*tell)(void *owner, const char *trouble);
};

/*
 * Carries `channel`, which it takes over, until either side has closed it. The caller is a process
 * of its own. It fails if the far end refuses, breaks the protocol or is gone: with ETIMEDOUT
 * if it is silent for good, and with EBUSY if it is another keeper's. The first admission must come
 * within `answer_ms`; after that a lost carrier is dialled again for as long as the keeper holds
 * the channel.
 */
int near_carry(int channel, const struct near_terms *terms, struct err *err);
