/* The state of a connection whose HTTP is read. session.c drives it, exchange.c speaks HTTP. */
#pragma once

#include "gate/conn.h"
#include "gate/inspect/body.h"

enum phase {
	PHASE_HANDSHAKE,
	PHASE_HTTP,
	PHASE_CLOSING, /* the server is gone, and the client is getting its last bytes */
	PHASE_CLOSED,
	PHASE_RESET,
};

enum part {
	PART_HEAD,
	PART_BODY,
	PART_DONE,
};

struct http_message {
	enum part part;
	size_t scanned; /* of the head */
	struct body body;
};

/* One request and its response. The next request waits until both are done. */
struct exchange {
	struct http_message request, response;
	struct buf method, path; /* for events */
	bool may_upgrade, only_websocket, upgraded;
	bool abandoned; /* the rest of the request goes nowhere */
	bool last;
};

struct session {
	struct conn *conn;
	struct peer client, server;
	enum phase phase;
	struct event *deadline, *resume, *lull;
	bool verified;       /* the server proved to be the flow's own name or address */
	bool reused;         /* an exchange was completed */
	const char *failure; /* why the server is of no use: the answer to the first request */
	/* For every response: a server may repeat what it was sent earlier, or elsewhere. */
	struct mask mask;
	struct exchange exchange;
};

/* Starts GATE_HANDSHAKE_S running, unless it is. */
void session_set_deadline(struct session *session);
/* Lets go of the server, and ends the connection once the client has what is queued for it. */
void session_close(struct session *session, enum ending ending);
/* Reports the server's failure and lets go of it. The client is told when it asks. */
void session_fail_server(struct session *session, const char *detail);

/* Does a bounded amount of work, and tells whether there was any. */
bool exchange_step(struct session *session);
void exchange_time_out(struct session *session);
void exchange_release(struct exchange *exchange);
