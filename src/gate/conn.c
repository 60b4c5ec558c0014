/* The life of a connection, whichever stage owns it. */
#include <event2/event_struct.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "gate/stages.h"

static void leave_stage(struct conn *conn)
{
	if (conn->leave)
		conn->leave(conn);
	free(conn->stage);
	conn->stage = NULL;
	conn->leave = NULL;
}

void *conn_enter(struct conn *conn, size_t stage_size, void (*leave)(struct conn *conn))
{
	leave_stage(conn);
	conn->leave = leave;
	conn->stage = must_realloc(NULL, stage_size);
	return memset(conn->stage, 0, stage_size);
}

void conn_tune_socket(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	/* The peers' own probes end at us. */
	setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ GATE_SWEEP_S }, sizeof(int));
}

struct conn *conn_open(struct gate *gate, enum event_kind kind, int client, struct flow flow)
{
	struct conn *conn = must_realloc(NULL, sizeof(*conn));

	*conn = (struct conn){ .gate = gate,
			       .next = gate->conns,
			       .link = &gate->conns,
			       .kind = kind,
			       .flow = flow,
			       .client = client,
			       .upstream = -1 };
	if (conn->next)
		conn->next->link = &conn->next;
	gate->conns = conn;
	if (flow.name)
		conn->flow.name = arena_strdup(&conn->arena, flow.name);
	if (++gate->conn_count <= gate->conn_limit)
		return conn;
	conn_refuse(conn,
		    (struct verdict){ .cause = CAUSE_LIMIT,
				      .detail = arena_printf(&conn->arena,
							     "%zu connections are open already",
							     gate->conn_limit) });
	return NULL;
}

void conn_close(struct conn *conn)
{
	leave_stage(conn);
	*conn->link = conn->next;
	if (conn->next)
		conn->next->link = conn->link;
	conn->gate->conn_count--;
	close_fd(&conn->client);
	close_fd(&conn->upstream);
	buf_free(&conn->early);
	arena_free(&conn->arena);
	free(conn);
}

void conn_reset(struct conn *conn)
{
	const struct linger at_once = { .l_onoff = 1 };

	setsockopt(conn->client, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	setsockopt(conn->upstream, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	conn_close(conn);
}

void conn_report(const struct conn *conn, struct egress_event event)
{
	autoarena struct arena arena = { 0 };
	const struct flow *flow = &conn->flow;

	event.host = flow->name ? flow->name : address_text(&arena, &flow->address);
	event.port = flow->port;
	if (!event.address)
		event.address = conn->dialled;
	if (flow->holders.len && flow->holders.items[0].len)
		event.program = flow->holders.items[0].items[0];
	gate_report(conn->gate, event);
}

void conn_refuse(struct conn *conn, struct verdict verdict)
{
	conn_report(conn, event_of_verdict(conn->kind, verdict));
	conn_reset(conn);
}

void conn_fail(struct conn *conn, const char *format, ...)
{
	char detail[512];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	conn_refuse(conn, (struct verdict){ OUTCOME_FAILED, CAUSE_UPSTREAM, conn->rule, detail });
}

void conn_report_allowed(const struct conn *conn)
{
	struct verdict verdict = { OUTCOME_ALLOWED, CAUSE_NONE, conn->rule, NULL };

	conn_report(conn, event_of_verdict(conn->kind, verdict));
}

void conn_cancel(struct event *event)
{
	if (event_initialized(event))
		event_del(event);
}

void conn_await(struct conn *conn, struct event *event, int fd, short what, unsigned seconds,
		event_callback_fn ready)
{
	conn_cancel(event);
	event_assign(event, conn->gate->base, fd, what, ready, conn);
	event_add(event, seconds ? &(struct timeval){ .tv_sec = seconds } : NULL);
}

static struct verdict review(struct arena *arena, const struct conn *conn)
{
	const struct egress_rules *rules = &conn->gate->rules;
	if (conn->kind == EVENT_HOST_PORT &&
	    gate_host_port(conn->gate, conn->inside_port) != conn->flow.port)
		return (struct verdict){ .cause = CAUSE_DENY_RULE,
					 .detail = "the port was revoked" };
	if (conn->kind != EVENT_CONNECT || !conn->rule)
		return (struct verdict){ .outcome = OUTCOME_ALLOWED };

	struct verdict verdict = decide_flow(arena, rules, &conn->flow);
	if (verdict.outcome != OUTCOME_DENIED && conn->server_name)
		verdict = decide_claimed_name(arena, rules, &conn->flow, conn->server_name);
	if (verdict.outcome != OUTCOME_DENIED && conn->dialled)
		return decide_address(arena, rules, &conn->flow, &conn->flow.reached, NULL, 0);
	return verdict;
}

bool conn_still_allowed(struct conn *conn)
{
	autoarena struct arena arena = { 0 };
	struct verdict verdict = review(&arena, conn);

	if (verdict.outcome == OUTCOME_DENIED)
		conn_refuse(conn, verdict);
	return verdict.outcome != OUTCOME_DENIED;
}

void conns_review(struct gate *gate)
{
	for (struct conn *conn = gate->conns, *next; conn; conn = next) {
		next = conn->next;
		conn_still_allowed(conn);
	}
}

static size_t queued(int fd, unsigned long which)
{
	int bytes = 0;

	return ioctl(fd, which, &bytes) == 0 ? (size_t)bytes : 0;
}

/* No stage reads a socket whose end it has seen, so none would notice that its peer is gone too. */
void conns_sweep(struct gate *gate)
{
	for (struct conn *conn = gate->conns, *next; conn; conn = next) {
		struct pollfd ends[] = { { conn->client, 0, 0 }, { conn->upstream, 0, 0 } };

		next = conn->next;
		if (poll(ends, ARRAY_LEN(ends), 0) > 0 &&
		    (ends[0].revents & POLLERR ||
		     (ends[1].revents & POLLERR && !queued(conn->upstream, SIOCINQ))))
			conn_reset(conn);
	}
}

static size_t unsent_bytes(const struct conn *conn)
{
	return queued(conn->client, SIOCINQ) + queued(conn->upstream, SIOCOUTQNSD);
}

size_t conns_unsent(const struct gate *gate, bool patient)
{
	size_t bytes = 0;

	for (const struct conn *conn = gate->conns; conn; conn = conn->next)
		bytes += unsent_bytes(conn) + (patient && conn->upstream < 0);
	return bytes;
}

void conns_abandon(struct gate *gate, bool report)
{
	for (struct conn *conn = gate->conns, *next; conn; conn = next) {
		next = conn->next;
		if (unsent_bytes(conn) && report)
			conn_fail(conn,
				  "the command ended before the host had taken all that it sent");
		else if (unsent_bytes(conn))
			conn_reset(conn);
	}
}
