/* Carries the body of one message from peer to peer, holding at most one read of it. */
#pragma once

#include "gate/inspect/head.h"
#include "gate/inspect/mask.h"
#include "gate/inspect/peer.h"
#include "gate/pump.h"

struct body {
	struct peer *from, *to;
	struct pipes *pipes;
	struct mask *mask; /* NULL where nothing is masked */
	bool compressed;   /* then only trailers are masked */
	bool from_server;

	enum framing framing;
	struct pump pump; /* its `left` counts for bytes that are copied too */
	bool pumping;
	struct chunks *chunks;
};

enum body_state {
	BODY_WAITS,
	BODY_MOVED,
	BODY_DONE,
	BODY_CUT, /* the sender ended too soon, or either socket broke */
	BODY_MALFORMED,
};

/* The fields before `framing` are the caller's to set. */
void body_begin(struct body *body, enum framing framing, uint64_t length);
enum body_state body_move(struct body *body);
/* Whether the mask holds back the end of what may be all that the sender has to say for now. */
bool body_is_held_up(const struct body *body);
/* Passes that on. */
void body_flush(struct body *body);
void body_release(struct body *body);
