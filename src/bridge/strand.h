/*
 * The inside of a bridge. A strand joins a descriptor that was passed to one side with the stand-in
 * that the other side passed on. Frames on the line say what happens to it.
 */
#pragma once

#include <sys/queue.h>

#include "bridge/bridge.h"
#include "bridge/stand_in.h"
#include "wire/channel.h"
#include "wire/codec.h"

/* Of each side's opening: above the gate's connections, and twice a sandbox's commands. */
#define STRANDS_MAX 5120
#define STRAND_IDS (2 * STRANDS_MAX)
#define STRAND_CHANNEL 0 /* an id's lowest bit is the side that opened it */

/* Bytes cost credit, and so does each frame of them, for what it takes to queue it. */
#define STRAND_FIRST_WINDOW ((size_t)32 << 10)
#define STRAND_WINDOW_MAX ((size_t)512 << 10)
#define STRAND_FRAME_COST ((size_t)128)
#define STRAND_PACKET_MAX_BYTES ((size_t)4096)
#define FRAME_PAYLOAD_MAX_BYTES ((size_t)64 << 10)

#define FRAME_HEAD_BYTES 16

enum frame_type {
	FRAME_PASS = 1, /* with the next data, or as a connection; see pass_number() */
	FRAME_DATA,
	FRAME_LEND,   /* data that stays in its source until it is TAKEN */
	FRAME_TAKEN,  /* number: bytes */
	FRAME_CREDIT, /* number: bytes */
	FRAME_END,    /* no more data */
	FRAME_CLOSE,  /* number: whether by a reset. Once both have said it the id is free */
};

struct frame {
	uint32_t type, id, number, len;
	const char *payload;
};

static inline void frame_head_codec(struct codec *codec, struct frame *frame)
{
	codec_u32(codec, &frame->type);
	codec_u32(codec, &frame->id);
	codec_u32(codec, &frame->number);
	codec_u32(codec, &frame->len);
}

static inline uint32_t pass_number(enum strand_kind kind, uint32_t id)
{
	return (uint32_t)kind << 16 | id;
}

struct rights {
	int fds[CHANNEL_FDS_MAX];
	size_t count;
};

/* What has arrived and is yet to be written. */
struct chunk {
	STAILQ_ENTRY(chunk) entry;
	struct rights rights;
	size_t len, written;
	char data[];
};

TAILQ_HEAD(strand_queue, strand);

struct strand {
	struct bridge *bridge;
	uint32_t id;
	enum strand_kind kind;
	int fd; /* -1 once we have said CLOSE */
	struct strand_queue *queue;
	TAILQ_ENTRY(strand) entry;

	size_t credit;          /* we may send this much */
	size_t window, granted; /* the peer may, of that much */
	size_t owed;            /* written, and not yet granted again */
	STAILQ_HEAD(, chunk) chunks;
	struct rights arriving;

	bool said_end, heard_end, passed_end;
	bool heard_close;
	bool hung_up;      /* neither way is open on `fd` */
	bool unwritable;   /* so what arrives is dropped */
	bool cut;          /* what looks like the end of its data is not */
	uint64_t reset_ms; /* TCP that has failed at either end is reset by then */

	/* Of an input. */
	bool is_file, borrows;
	size_t lent, taken;
	LIST_ENTRY(strand) of_borrowers; /* while it `borrows`: what arrives is only lent */
};

/* What a strand wants after its turn. */
enum turn {
	TURN_WAIT, /* for its descriptor or a frame */
	TURN_AGAIN,
	TURN_LATER, /* nothing will tell when it can go on */
	TURN_CLOSE,
	TURN_RESET,
};

struct bridge {
	enum bridge_side side;
	struct line line;
	int epoll;
	int scratch[2]; /* a pipe that is empty between turns; -1 until it is needed */
	struct stand_in_maker *maker;
	struct strand_queue due, later;
	uint64_t later_ms;
	LIST_HEAD(, strand) borrowers;
	size_t count, spare_window;
	size_t waiting_fds; /* stand-ins that are yet to be passed on */
	uint64_t tcp_ms;    /* when data last came for a connection */
	bool deserted;
	struct strand *strands[STRAND_IDS];
};

static inline enum bridge_side strand_opener(uint32_t id)
{
	return id & 1 ? BRIDGE_FAR : BRIDGE_NEAR;
}

/* strand.c. strand_open() takes over `fd`, and with -1 says CLOSE at once. */
void strand_open(struct bridge *bridge, uint32_t id, enum strand_kind kind, int fd);
void strand_say(struct strand *strand, struct frame frame);
/* Sends data, and pays for it. */
void strand_send(struct strand *strand, enum frame_type type, const char *data, size_t len);
/* How much strand_send() can be given now. */
size_t strand_room(const struct strand *strand);
void strand_wake(struct strand *strand, bool first);
/* Carries out what it wants, which may free it. */
void strand_after_turn(struct strand *strand, enum turn turn);
void strand_keep(struct strand *strand, const struct frame *frame);
void strand_drop_chunk(struct strand *strand);
void strand_return_credit(struct strand *strand);
/* Its connection has failed, at either end. */
void strand_fail(struct strand *strand);
void strand_free(struct strand *strand);
void strand_close_rights(struct strand *strand, struct rights *rights);

/* passing.c. strand_pass() takes over `fd`. */
bool strand_may_pass(const struct strand *parent, enum bridge_side from, enum strand_kind kind);
void strand_pass(struct strand *parent, int fd);
int strand_receive_pass(struct strand *parent, uint32_t number, struct err *err);

/* frames.c: all that has arrived whole. */
int frames_receive(struct bridge *bridge, struct err *err);

/* sockets.c and input.c. */
enum turn socket_turn(struct strand *strand);
enum turn listener_turn(struct strand *strand);
enum turn input_turn(struct strand *strand);
void input_borrow(struct strand *strand, bool borrows);
/* False if more is said to be taken than was lent. */
bool input_take(struct strand *strand, size_t len);
/* Reports what has been read of each loan. */
void inputs_settle(struct bridge *bridge);
