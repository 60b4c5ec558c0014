/* The half of an exchange that reads the sandbox's untrusted request and passes it on. */
#include <strings.h>

#include "gate/inspect/exchange.h"
#include "gate/inspect/override.h"
#include "gate/inspect/request.h"

/* Each new user name makes another Basic token to mask. Past this, a connection is not reused. */
#define MASKED_MAX_BYTES ((size_t)32 << 10)

static void refuse_malformed(struct session *session, const char *why)
{
	autoarena struct arena arena = { 0 };
	const char *detail = arena_printf(&arena, "it is not unambiguous HTTP/1: %s", why);

	exchange_refuse(session, BAD_REQUEST,
			(struct verdict){ .cause = CAUSE_PROTOCOL, .detail = detail });
}

static const char *obstacle_to_secrets(const struct session *session, const struct head *head)
{
	if (!session->verified)
		return "secrets travel only over verified TLS";
	if (strcasecmp(head->method, "TRACE") == 0 || strcasecmp(head->method, "TRACK") == 0)
		return "the server would send this request back";
	return NULL;
}

/* Takes off the start of the first line, if that was passed on before it was known to be HTTP. */
static bool skip_sent(struct conn *conn, struct buf *out)
{
	if (out->len < conn->early_sent ||
	    memcmp(out->data, buf_text(&conn->early), conn->early_sent) != 0)
		return false;
	buf_consume(out, conn->early_sent);
	conn->early_sent = 0;
	buf_free(&conn->early);
	return true;
}

static void report_forwarded(const struct session *session, struct verdict verdict,
			     const struct swap *swap)
{
	autobuf struct buf names = { 0 };

	vec_each(name, &swap->names)
		buf_printf(&names, "%s%s", names.len ? "," : "", *name);
	if (swap->note && verdict.detail && *verdict.detail)
		verdict.detail = arena_printf(swap->arena, "%s; %s", verdict.detail, swap->note);
	else if (swap->note)
		verdict.detail = swap->note;
	if (swap->note && verdict.outcome == OUTCOME_ALLOWED)
		verdict.cause = CAUSE_SECRET_WITHHELD;
	exchange_report(session, verdict, names.data);
}

static void forward_request(struct arena *arena, struct session *session,
			    const struct request *request, struct verdict verdict)
{
	struct exchange *exchange = &session->exchange;
	struct conn *conn = session->conn;
	struct swap swap = {
		.arena = arena,
		.rules = &conn->gate->rules,
		.flow = &conn->flow,
		.obstacle = obstacle_to_secrets(session, &request->head),
		.only_fetches = conn->gate->rules.secrets.len &&
				override_only_fetches(arena, &request->head, request->target),
		.mask = &session->mask,
	};

	request_write(conn, request, &swap, &session->server.out);
	session->server.holds_secret |= swap.count > 0;
	if (!skip_sent(conn, &session->server.out)) {
		refuse_malformed(session, "its first line came in pieces and had to be rewritten");
		return;
	}
	report_forwarded(session, verdict, &swap);
	exchange->may_upgrade = request->upgrades;
	exchange->only_websocket = request->inspected;
	exchange->last = request->last || !head_keeps_alive(&request->head) ||
			 session->mask.values.len > MASKED_MAX_BYTES;
	exchange_begin_body(session, &exchange->request, request->head.framing,
			    request->head.length);
}

static void take_request(struct session *session, size_t len)
{
	autoarena struct arena arena = { 0 };
	struct request request = { 0 };
	struct err err;
	int parsed = request_parse(&arena, session->client.in.data, len, &request, &err);

	buf_consume(&session->client.in, len);
	if (request.head.method)
		buf_add_text(&session->exchange.method, request.head.method);
	if (request.target)
		buf_add(&session->exchange.path, request.target, strcspn(request.target, "?#"));
	if (parsed < 0) {
		refuse_malformed(session, err.text);
		return;
	}

	struct verdict verdict = request_decide(&arena, session->conn, &request);

	if (verdict.outcome != OUTCOME_ALLOWED && verdict.outcome != OUTCOME_AUDITED)
		exchange_refuse(session, FORBIDDEN, verdict);
	else if (session->failure)
		exchange_answer(session, BAD_GATEWAY, server_failure(session->failure));
	else
		forward_request(&arena, session, &request, verdict);
}

static bool step_head(struct session *session)
{
	struct peer *client = &session->client;
	size_t len = head_find(&client->in, &session->exchange.request.scanned);

	if ((len ?: client->in.len) > GATE_HEAD_MAX_BYTES) {
		exchange_refuse(session, HEAD_TOO_LARGE,
				(struct verdict){ .cause = CAUSE_LIMIT,
						  .detail = "its head is over 64 KiB" });
	} else if (len) {
		evtimer_del(session->deadline);
		take_request(session, len);
	} else if (!head_may_be_request(&client->in)) {
		refuse_malformed(session, "it does not begin with a method");
	} else if (client->in_end && client->in.len) {
		refuse_malformed(session, "it ends within its head");
	} else if (client->in_end) {
		session_close(session, ENDING_CLEAN);
	} else {
		if (client->in.len)
			session_set_deadline(session);
		return peer_fill(client);
	}
	return true;
}

static bool step_body(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	enum body_state state = body_move(&exchange->request.body);

	if (state == BODY_WAITS || state == BODY_MOVED)
		return state == BODY_MOVED;
	body_release(&exchange->request.body);
	exchange->request.part = PART_DONE;
	if (state == BODY_MALFORMED) {
		refuse_malformed(session, "the chunks of its body are malformed");
	} else if (state == BODY_CUT) {
		/* A server that stopped reading may have answered, and one that reads on may yet.
		 */
		exchange->abandoned = exchange->last = true;
		peer_end(&session->server, ENDING_ABRUPT);
	} else if (exchange->request.body.framing == FRAMING_UNTIL_END) {
		peer_end(&session->server, session->client.in_end);
	}
	return true;
}

/* Reads no further than it takes to see the client leave while the server is silent. */
static bool step_done(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct peer *client = &session->client, *server = &session->server;

	if (exchange->upgraded && !server->out_end) {
		exchange_begin_body(session, &exchange->request, FRAMING_UNTIL_END, 0);
		return true;
	}
	if (exchange->abandoned)
		buf_consume(&client->in, client->in.len);
	if (client->in.len > GATE_HEAD_MAX_BYTES)
		return false;
	if (client->in_end && !server->out_end && !client->in.len) {
		peer_end(server, client->in_end);
		return true;
	}
	return peer_fill(client);
}

bool outbound_step(struct session *session)
{
	static bool (*const steps[])(struct session * session) = {
		[PART_HEAD] = step_head,
		[PART_BODY] = step_body,
		[PART_DONE] = step_done,
	};

	return steps[session->exchange.request.part](session);
}
