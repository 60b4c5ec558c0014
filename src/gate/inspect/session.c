/* Runs a connection from its handshakes to its end, on events. Neither peer is trusted. */
#include "gate/inspect/session.h"

#include <string.h>

#include "base/scope.h"
#include "gate/inspect/inspect.h"
#include "gate/inspect/swap.h"
#include "gate/inspect/tls.h"

/* Then other connections get their turn. */
#define STEPS_PER_TURN 32
/* A stream that is silent for this long gets what the mask holds back. */
#define LULL_US 250000

void session_set_deadline(struct session *session)
{
	if (!evtimer_pending(session->deadline, NULL))
		evtimer_add(session->deadline, &(struct timeval){ .tv_sec = GATE_HANDSHAKE_S });
}

static void drop_server(struct session *session)
{
	struct peer *server = &session->server;

	/* At an orderly end, a lenient server would act on the part of a first line that it has. */
	if (session->conn->early_sent) {
		setsockopt(server->fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
			   sizeof(struct linger));
	} else if (!server->out.len && !server->in_end) {
		peer_end(server, ENDING_CLEAN);
		peer_flush(server);
	}
	peer_close(server);
	close_fd(&session->conn->upstream);
}

void session_close(struct session *session, enum ending ending)
{
	exchange_release(&session->exchange);
	drop_server(session);
	peer_end(&session->client, ending);
	evtimer_del(session->deadline);
	session->phase = PHASE_CLOSING;
}

static void report_failure(const struct session *session, enum cause cause, const char *detail)
{
	conn_report(session->conn, (struct egress_event){
					   .kind = EVENT_CONNECT,
					   .outcome = OUTCOME_FAILED,
					   .cause = cause,
					   .detail = detail,
				   });
}

void session_fail_server(struct session *session, const char *detail)
{
	session->failure = arena_strdup(&session->conn->arena, detail);
	report_failure(session, CAUSE_UPSTREAM, detail);
	drop_server(session);
	session_set_deadline(session);
}

/* Both handshakes run at once, and no request is read before both have ended. */
static bool step_handshakes(struct session *session)
{
	autoarena struct arena arena = { 0 };
	struct peer *client = &session->client, *server = &session->server;
	bool server_done = peer_handshake(server), client_done = peer_handshake(client);

	if (server->in_end && !session->failure)
		session_fail_server(session,
				    tls_explain_server(&arena, server->ssl, server->tls_error));
	if (client->in_end) {
		report_failure(session, CAUSE_PROTOCOL,
			       tls_explain_client(&arena, client->tls_error));
		session->phase = PHASE_CLOSED;
	} else if (server_done && client_done) {
		session->phase = PHASE_HTTP;
		if (!session->failure)
			evtimer_del(session->deadline);
	}
	return session->phase != PHASE_HANDSHAKE;
}

/*
 * Closing a socket with unread input resets it, and a client that is still sending would never
 * see its answer. So input is discarded until the client closes or falls silent.
 */
static bool step_closing(struct session *session)
{
	struct peer *client = &session->client;
	bool moved = peer_flush(client);

	moved |= peer_fill(client);
	buf_consume(&client->in, client->in.len);
	if (moved)
		evtimer_del(session->deadline);
	if (client->out_closed && client->in_end)
		session->phase = PHASE_CLOSED;
	else if (client->out_closed)
		session_set_deadline(session);
	return moved;
}

static void watch_for_lull(struct session *session)
{
	if (!body_is_held_up(&session->exchange.response.body))
		evtimer_del(session->lull);
	else if (!evtimer_pending(session->lull, NULL))
		evtimer_add(session->lull, &(struct timeval){ .tv_usec = LULL_US });
}

static void take_turn(struct session *session)
{
	static bool (*const steps[])(struct session * session) = {
		[PHASE_HANDSHAKE] = step_handshakes,
		[PHASE_HTTP] = exchange_step,
		[PHASE_CLOSING] = step_closing,
	};
	bool moved = true;

	for (int i = 0; moved && i < STEPS_PER_TURN && session->phase < PHASE_CLOSED; i++)
		moved = steps[session->phase](session);
	if (session->phase == PHASE_CLOSED) {
		conn_close(session->conn);
	} else if (session->phase == PHASE_RESET) {
		conn_reset(session->conn);
	} else {
		peer_sleep(&session->client);
		peer_sleep(&session->server);
		watch_for_lull(session);
		/* A timer, since an event made active would run before the loop polls again. */
		if (moved)
			evtimer_add(session->resume, &(struct timeval){ 0 });
	}
}

static void on_event(evutil_socket_t fd, short events, void *state)
{
	struct session *session = state;

	peer_wake(fd == session->client.fd ? &session->client : &session->server, events);
	take_turn(session);
}

static void on_lull(evutil_socket_t fd, short events, void *state)
{
	struct session *session = state;

	body_flush(&session->exchange.response.body);
	on_event(fd, events, session);
}

static void on_deadline(evutil_socket_t fd, short events, void *state)
{
	struct session *session = state;

	if (session->phase == PHASE_HTTP) {
		exchange_time_out(session);
	} else if (session->phase == PHASE_CLOSING) {
		session->phase = PHASE_CLOSED;
	} else if (SSL_is_init_finished(session->client.ssl)) {
		session_fail_server(session, "the server did not finish the TLS handshake in time");
	} else {
		report_failure(session, CAUSE_LIMIT,
			       "the client did not finish the TLS handshake in time");
		session->phase = PHASE_RESET;
	}
	on_event(fd, events, session);
}

static void leave(struct conn *conn)
{
	struct session *session = conn->stage;

	exchange_release(&session->exchange);
	mask_free(&session->mask);
	peer_close(&session->client);
	peer_close(&session->server);
	if (session->deadline)
		event_free(session->deadline);
	if (session->resume)
		event_free(session->resume);
	if (session->lull)
		event_free(session->lull);
}

static void give_up(struct conn *conn, const char *detail)
{
	conn_refuse(conn, (struct verdict){ .outcome = OUTCOME_FAILED,
					    .cause = CAUSE_LIMIT,
					    .detail = detail });
}

/* NULL when the connection had to be given up. */
static struct session *enter(struct conn *conn, enum phase phase)
{
	struct session *session = conn_enter(conn, sizeof(*session), leave);
	struct event_base *base = conn->gate->base;

	session->conn = conn;
	session->phase = phase;
	session->deadline = evtimer_new(base, on_deadline, session);
	session->resume = evtimer_new(base, on_event, session);
	session->lull = evtimer_new(base, on_lull, session);
	if (session->deadline && session->resume && session->lull &&
	    peer_open(&session->client, base, conn->client, on_event, session) &&
	    peer_open(&session->server, base, conn->upstream, on_event, session))
		return session;
	give_up(conn, "the gate is out of memory");
	return NULL;
}

void inspect_http(struct conn *conn)
{
	struct session *session = enter(conn, PHASE_HTTP);

	if (!session)
		return;
	buf_add(&session->client.in, conn->early.data, conn->early.len);
	if (!conn->early_sent)
		buf_free(&conn->early);
	take_turn(session);
}

/* Whoever may get a secret has to prove to be the host that the secret names. */
static bool begin_tls(struct session *session, const char *claimed)
{
	autoarena struct arena arena = { 0 };
	struct conn *conn = session->conn;
	struct gate *gate = conn->gate;
	const char *own = conn->flow.name ?: address_text(&arena, &conn->flow.address);
	const char *host = claimed ? host_name_canonical(&arena, claimed, strlen(claimed)) : NULL;

	if (conn->flow.name || !host)
		host = own;
	session->verified = host == own || flow_takes_secrets(&gate->rules, &conn->flow);
	swap_prepare_mask(&gate->rules, &conn->flow, &session->mask);

	SSL *client = tls_accept(gate->tls, conn->client, &conn->early, host);
	SSL *server = tls_connect(gate->tls, conn->upstream, host, session->verified ? own : host);

	if (client)
		peer_use_tls(&session->client, client);
	if (server)
		peer_use_tls(&session->server, server);
	return client && server;
}

void inspect_tls(struct conn *conn, const char *server_name)
{
	autoarena struct arena arena = { 0 };
	/* The name may belong to the stage that is about to be left. */
	const char *claimed = server_name ? arena_strdup(&arena, server_name) : NULL;
	struct session *session = enter(conn, PHASE_HANDSHAKE);

	if (!session)
		return;
	if (!conn->gate->tls || !begin_tls(session, claimed)) {
		give_up(conn, "the gate could not set up TLS");
		return;
	}
	buf_free(&conn->early);
	session_set_deadline(session);
	take_turn(session);
}
