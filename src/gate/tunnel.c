/* Carries bytes both ways without reading them. Each direction ends by itself. */
#include <event2/event_struct.h>

#include "base/scope.h"
#include "gate/pump.h"
#include "gate/stages.h"

#define DISCARD_BYTES 16384
#define DISCARDED_MAX_BYTES ((size_t)16 << 20)

struct leg {
	struct pump pump;
	struct event event;
	enum pump_state awaited;
};

struct tunnel {
	struct leg out, in;
	size_t discarded_bytes;
};

static void leave(struct conn *conn)
{
	struct tunnel *tunnel = conn->stage;

	conn_cancel(&tunnel->out.event);
	conn_cancel(&tunnel->in.event);
	pump_release(&tunnel->out.pump);
	pump_release(&tunnel->in.pump);
}

/* A sender that is stuck in its write would never read the answer, nor learn of the end. */
static void on_unwanted(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	struct tunnel *tunnel = conn->stage;
	char unwanted[DISCARD_BYTES];
	ssize_t got = recv(fd, unwanted, sizeof(unwanted), 0);

	tunnel->discarded_bytes += got > 0 ? (size_t)got : 0;
	if (tunnel->discarded_bytes > DISCARDED_MAX_BYTES)
		conn_reset(conn);
	else if (got == 0 || (got < 0 && errno != EAGAIN))
		conn_cancel(fd == conn->client ? &tunnel->out.event : &tunnel->in.event);
}

static void advance(struct conn *conn, struct leg *leg, enum pump_state state,
		    event_callback_fn again)
{
	struct tunnel *tunnel = conn->stage;
	bool reads = state == PUMP_WANTS_READ;

	/* A peer may answer and hang up before it has read all. Its answer must still arrive. */
	if (state == PUMP_BROKEN && leg->pump.refused)
		state = PUMP_ENDED;
	if (state == PUMP_BROKEN) {
		conn_reset(conn);
		return;
	}
	if (state == leg->awaited)
		return;
	leg->awaited = state;
	if (state != PUMP_ENDED) {
		conn_await(conn, &leg->event, reads ? leg->pump.from : leg->pump.to,
			   EV_PERSIST | (reads ? EV_READ : EV_WRITE), 0, again);
		return;
	}
	conn_cancel(&leg->event);
	if (leg->pump.refused)
		conn_await(conn, &leg->event, leg->pump.from, EV_READ | EV_PERSIST, 0, on_unwanted);
	if (tunnel->out.awaited != tunnel->in.awaited)
		shutdown(leg->pump.to, SHUT_WR);
	else if (tunnel->out.pump.refused || tunnel->in.pump.refused)
		conn_reset(conn);
	else
		conn_close(conn);
}

static enum pump_state send_early_bytes(struct conn *conn)
{
	ssize_t sent = send(conn->upstream, conn->early.data + conn->early_sent,
			    conn->early.len - conn->early_sent, MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN)
		return PUMP_BROKEN;
	conn->early_sent += sent < 0 ? 0 : (size_t)sent;
	if (conn->early_sent < conn->early.len)
		return PUMP_WANTS_WRITE;
	buf_free(&conn->early);
	conn->early_sent = 0;
	return PUMP_WANTS_READ;
}

static void on_out(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	struct tunnel *tunnel = conn->stage;
	enum pump_state state = conn->early.len ? send_early_bytes(conn)
						: pump_move(conn->gate->pipes, &tunnel->out.pump);

	advance(conn, &tunnel->out, state, on_out);
}

static void on_in(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	struct tunnel *tunnel = conn->stage;

	advance(conn, &tunnel->in, pump_move(conn->gate->pipes, &tunnel->in.pump), on_in);
}

void tunnel_start(struct conn *conn)
{
	struct tunnel *tunnel = conn_enter(conn, sizeof(*tunnel), leave);

	tunnel->out.pump =
		(struct pump){ .from = conn->client, .to = conn->upstream, .left = PUMP_UNTIL_END };
	tunnel->in.pump =
		(struct pump){ .from = conn->upstream, .to = conn->client, .left = PUMP_UNTIL_END };
	advance(conn, &tunnel->in, PUMP_WANTS_READ, on_in);
	on_out(-1, 0, conn);
}
