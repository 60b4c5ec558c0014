/* The life of a connection, whichever stage owns it. */
#include <event2/event_struct.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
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
	setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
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

static void withdraw(struct conn *conn)
{
	link_cancel(conn->gate, conn->stage);
}

void conn_ask(struct conn *conn, struct link_request request)
{
	struct link_request *kept = conn_enter(conn, sizeof(request), withdraw);

	*kept = request;
	kept->owner = conn;
	link_ask(conn->gate, kept);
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
	if (verdict.outcome != OUTCOME_DENIED && conn->dialled)
		return decide_address(arena, rules, &conn->flow, &conn->flow.reached, NULL, 0);
	return verdict;
}

void conns_review(struct gate *gate)
{
	for (struct conn *conn = gate->conns, *next; conn; conn = next) {
		autoarena struct arena arena = { 0 };
		struct verdict verdict = review(&arena, conn);

		next = conn->next;
		if (verdict.outcome == OUTCOME_DENIED)
			conn_refuse(conn, verdict);
	}
}

static bool has_queued(int fd, unsigned long which)
{
	int bytes = 0;

	return ioctl(fd, which, &bytes) == 0 && bytes > 0;
}

bool conns_drained(const struct gate *gate, bool patient)
{
	for (const struct conn *conn = gate->conns; conn; conn = conn->next)
		if (has_queued(conn->client, SIOCINQ) ||
		    (conn->upstream < 0 ? patient : has_queued(conn->upstream, SIOCOUTQNSD)))
			return false;
	return true;
}
