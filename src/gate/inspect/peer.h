/*
 * One end of a connection, in the clear or in TLS, with a buffer each way. No call blocks: each
 * tells whether it got anywhere, and notes what it waits for if not.
 */
#pragma once

#include <event2/event.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "base/buf.h"

/* How a direction ended. */
enum ending {
	ENDING_NONE,
	ENDING_CLEAN,
	ENDING_ABRUPT, /* the socket closed without TLS's close_notify */
	ENDING_BROKEN, /* a reset, or an error of TLS */
};

struct peer {
	int fd;
	SSL *ssl;
	struct buf in, out;
	enum ending in_end;  /* what follows `in` */
	enum ending out_end; /* what is to follow `out`; if broken, output is dropped */
	bool out_closed;
	bool holds_secret;       /* in `out` */
	bool notified;           /* it sent close_notify */
	unsigned long tls_error; /* the first */

	short read_waits, write_waits; /* EV_READ, EV_WRITE or 0 */
	struct event *readable, *writable;
};

/* False without memory. The socket stays the caller's. */
bool peer_open(struct peer *peer, struct event_base *base, int fd, event_callback_fn wake,
	       void *state);
void peer_use_tls(struct peer *peer, SSL *ssl);
/* Leaves a peer that has ended both ways. */
void peer_close(struct peer *peer);

/* False while a handshake goes on. */
bool peer_handshake(struct peer *peer);
/* Reads once, adding at most 64 KiB to `in`. */
bool peer_fill(struct peer *peer);
/* Writes once from `out`, and then ends the direction if that was asked for. */
bool peer_flush(struct peer *peer);
/* Half-closes after `out`. */
void peer_end(struct peer *peer, enum ending ending);

/* Between these two a caller does all it can. Sleeping frees the buffers that are empty. */
void peer_wake(struct peer *peer, short events);
void peer_sleep(struct peer *peer);
