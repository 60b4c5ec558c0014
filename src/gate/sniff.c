/*
 * Waits for whichever side speaks first. TLS and HTTP servers never do, so when the server does,
 * there is no name to check. The client's bytes are untrusted.
 */
#include <event2/event_struct.h>

#include "base/scope.h"
#include "gate/inspect/inspect.h"
#include "gate/opening.h"
#include "gate/stages.h"

#define READ_BYTES 4096
#define SHORTEST_CLAIM_BYTES 8 /* no fewer can name a host */

struct sniff {
	struct event client, upstream, deadline;
	bool must_be_http;
};

static void leave(struct conn *conn)
{
	struct sniff *sniff = conn->stage;

	conn_cancel(&sniff->client);
	conn_cancel(&sniff->upstream);
	conn_cancel(&sniff->deadline);
}

static void refuse(struct conn *conn, enum cause cause, const char *detail)
{
	conn_refuse(conn, (struct verdict){ OUTCOME_DENIED, cause, conn->rule, detail });
}

static void carry_unread(struct conn *conn)
{
	const struct sniff *sniff = conn->stage;

	if (!sniff->must_be_http)
		tunnel_start(conn);
	else if (conn->to_proxy)
		refuse(conn, CAUSE_PROTOCOL,
		       "HTTP_PROXY carries only HTTP; add the host to NO_PROXY");
	else
		refuse(conn, CAUSE_PROTOCOL, "its rules are for requests, and this is not HTTP/1");
}

static void carry_tls(struct arena *arena, struct conn *conn, const struct opening *hello)
{
	const struct egress_rules *rules = &conn->gate->rules;
	const struct flow *flow = &conn->flow;

	if (hello->server_name) {
		struct verdict verdict =
			decide_claimed_name(arena, rules, flow, hello->server_name);

		if (verdict.outcome == OUTCOME_DENIED) {
			conn_refuse(conn, verdict);
			return;
		}
		conn->server_name = arena_strdup(&conn->arena, hello->server_name);
	}
	if (!conn->gate->tls || conn->to_proxy || hello->refuses_http1 ||
	    (!flow_is_inspected(rules, flow) && !flow_takes_secrets(rules, flow)))
		carry_unread(conn);
	else
		inspect_tls(conn, hello->server_name);
}

static void on_deadline(int fd, short what, void *conn)
{
	refuse(conn, CAUSE_LIMIT, "the handshake took over " GATE_HANDSHAKE_TEXT);
}

/*
 * A protocol of short words may wait for an answer without ever ending a line. Part of a request
 * line asks for nothing yet, so it goes out at once; part of a ClientHello might, and is held.
 */
static void await_more(struct conn *conn, enum opening_kind kind)
{
	struct sniff *sniff = conn->stage;

	if (kind == OPENING_PART_OF_LINE && !sniff->must_be_http) {
		ssize_t sent = send(conn->upstream, conn->early.data + conn->early_sent,
				    conn->early.len - conn->early_sent, MSG_NOSIGNAL);

		conn->early_sent += sent > 0 ? (size_t)sent : 0;
	} else if (!event_initialized(&sniff->deadline)) {
		conn_await(conn, &sniff->deadline, -1, 0, GATE_HANDSHAKE_S, on_deadline);
	}
}

static void choose(struct conn *conn)
{
	autoarena struct arena arena = { 0 };
	struct opening opening =
		opening_read(&arena, (const uint8_t *)conn->early.data, conn->early.len);
	bool partial = opening.kind == OPENING_PART_OF_TLS || opening.kind == OPENING_PART_OF_LINE;
	/* Here one address commonly serves many names. */
	bool on_web_port = conn->flow.port == HTTP_PORT || conn->flow.port == HTTPS_PORT;

	if (partial && conn->early.len < GATE_HEAD_MAX_BYTES)
		await_more(conn, opening.kind);
	else if (opening.kind == OPENING_PART_OF_TLS || (partial && on_web_port))
		refuse(conn, CAUSE_LIMIT,
		       "its ClientHello or first line is over " GATE_HEAD_MAX_TEXT);
	else if (opening.kind == OPENING_MALFORMED)
		refuse(conn, CAUSE_PROTOCOL, "its TLS ClientHello is malformed");
	else if (opening.kind == OPENING_DOUBTFUL && on_web_port)
		refuse(conn, CAUSE_PROTOCOL,
		       "it resembles HTTP or TLS, but the host that it names cannot be checked");
	else if (opening.kind == OPENING_TLS)
		carry_tls(&arena, conn, &opening);
	else if (opening.kind == OPENING_HTTP)
		inspect_http(conn);
	else
		carry_unread(conn);
}

/* A lenient server takes the end of the stream for the end of the line. */
static bool ends_harmlessly(const struct conn *conn)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf line = { 0 };
	const struct sniff *sniff = conn->stage;

	buf_add(&line, buf_text(&conn->early), conn->early.len);
	buf_add_char(&line, '\n');
	return !sniff->must_be_http &&
	       (conn->early.len < SHORTEST_CLAIM_BYTES ||
		opening_read(&arena, (const uint8_t *)line.data, line.len).kind == OPENING_OTHER);
}

static void on_client(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	ssize_t got = recv(fd, buf_reserve(&conn->early, READ_BYTES), READ_BYTES, 0);

	if (got > 0) {
		buf_commit(&conn->early, (size_t)got);
		choose(conn);
	} else if (got == 0 && ends_harmlessly(conn)) {
		tunnel_start(conn);
	} else if (got == 0 || errno != EAGAIN) {
		conn_reset(conn);
	}
}

static void on_upstream(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	char first;
	ssize_t got = recv(fd, &first, 1, MSG_PEEK);

	/* A server that only ends its side has not shown itself to be anything but a web server. */
	if (got > 0)
		carry_unread(conn);
	else if (got == 0)
		shutdown(conn->client, SHUT_WR);
	else
		conn_reset(conn);
}

void sniff_start(struct conn *conn)
{
	struct sniff *sniff = conn_enter(conn, sizeof(*sniff), leave);

	conn_report_allowed(conn);
	sniff->must_be_http = conn->to_proxy || flow_is_inspected(&conn->gate->rules, &conn->flow);
	conn_await(conn, &sniff->client, conn->client, EV_READ | EV_PERSIST, 0, on_client);
	conn_await(conn, &sniff->upstream, conn->upstream, EV_READ, 0, on_upstream);
	on_client(conn->client, EV_READ, conn);
}
