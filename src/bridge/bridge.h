/* Many descriptors on one line. near.h and far.h put a greeting before it. */
#pragma once

#include "bridge/line.h"
#include "bridge/stand_in.h"

#define BRIDGE_POLLS (LINE_POLLS + 1)

enum bridge_side {
	BRIDGE_NEAR,
	BRIDGE_FAR
};

struct bridge;

void bridge_block_sigpipe(void);
/* Takes over `channel`, and blocks SIGPIPE. The maker must outlast it. */
struct bridge *bridge_new(enum bridge_side side, int channel, struct stand_in_maker *maker,
			  struct err *err);
/* To attach carriers to, and to see whether it has one. */
struct line *bridge_line(struct bridge *bridge);

/* Gives a deadline. */
uint64_t bridge_prepare(const struct bridge *bridge, struct pollfd polls[BRIDGE_POLLS]);
/* Fails if the peer breaks the protocol, after which the bridge can only be freed. */
int bridge_pump(struct bridge *bridge, const struct pollfd polls[BRIDGE_POLLS], struct err *err);

/* Whether the channel has been closed by the process on this side. */
bool bridge_is_deserted(const struct bridge *bridge);
/* Whether both sides have closed it, and so all that was sent on it is delivered. */
bool bridge_is_dismissed(const struct bridge *bridge);
/* Whether a TCP connection has yet to get all of the peer's data, and when any last got some. */
bool bridge_expects_tcp(const struct bridge *bridge, uint64_t *moved_ms);
/* Whether both sides have closed all, and nothing is left to send. */
bool bridge_is_over(const struct bridge *bridge);

/* TCP connections are reset, so that none that is cut short looks complete. */
void bridge_free(struct bridge *bridge);
