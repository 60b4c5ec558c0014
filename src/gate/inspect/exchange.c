/*
 * Takes a request to the server and its response back, both untrusted. The client's connection
 * mirrors the server's: whatever ends one, cleanly or not, ends the other in the same way.
 */
#include <strings.h>

#include "base/text.h"
#include "gate/inspect/request.h"
#include "gate/inspect/session.h"
#include "gate/inspect/tls.h"

#define RESPONSE_HEAD_MAX_BYTES ((size_t)256 << 10)

#define BAD_REQUEST "400 Bad Request"
#define FORBIDDEN "403 Forbidden"
#define TIMEOUT "408 Request Timeout"
#define HEAD_TOO_LARGE "431 Request Header Fields Too Large"
#define BAD_GATEWAY "502 Bad Gateway"

static void report(const struct session *session, struct verdict verdict, const char *secrets)
{
	conn_report(session->conn, (struct egress_event){
					   .kind = EVENT_REQUEST,
					   .outcome = verdict.outcome,
					   .cause = verdict.cause,
					   .method = session->exchange.method.data,
					   .path = session->exchange.path.data,
					   .secret = secrets,
					   .rule = verdict.rule,
					   .detail = verdict.detail,
				   });
}

/* Answers in the server's place, and ends the connection. */
static void answer(struct session *session, const char *status, struct verdict verdict)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf text = { 0 };
	const char *outcome = verdict.outcome == OUTCOME_DENIED ? "denied" : "failed";

	buf_printf(&text, "hutch: request %s: %s\n", outcome,
		   text_escape(&arena, verdict.detail ?: "no rule allows it"));
	if (verdict.rule && *verdict.rule)
		buf_printf(&text, "rule: %s\n", text_escape(&arena, verdict.rule));
	buf_printf(&session->client.out,
		   "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
		   "Content-Length: %zu\r\nX-Hutch: %s\r\nConnection: close\r\n\r\n%s",
		   status, text.len, outcome,
		   text_equal(buf_text(&session->exchange.method), "HEAD") ? "" : text.data);
	session_close(session, ENDING_CLEAN);
}

static void refuse(struct session *session, const char *status, struct verdict verdict)
{
	report(session, verdict, NULL);
	if (session->exchange.response.part == PART_HEAD)
		answer(session, status, verdict);
	else
		session->phase = PHASE_RESET;
}

static void refuse_malformed(struct session *session, const char *why)
{
	autoarena struct arena arena = { 0 };
	const char *detail = arena_printf(&arena, "it is not unambiguous HTTP/1: %s", why);

	refuse(session, BAD_REQUEST, (struct verdict){ .cause = CAUSE_PROTOCOL, .detail = detail });
}

static struct verdict server_failure(const char *detail)
{
	return (struct verdict){ .outcome = OUTCOME_FAILED,
				 .cause = CAUSE_UPSTREAM,
				 .detail = detail };
}

static void begin_body(struct session *session, struct http_message *message, enum framing framing,
		       uint64_t length)
{
	bool from_server = message == &session->exchange.response;

	message->part = PART_BODY;
	message->body.from_server = from_server;
	message->body.from = from_server ? &session->server : &session->client;
	message->body.to = from_server ? &session->client : &session->server;
	message->body.pipes = session->conn->gate->pipes;
	body_begin(&message->body, framing, length);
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
	report(session, verdict, names.data);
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
		.mask = &exchange->mask,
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
	exchange->last = request->last || !head_keeps_alive(&request->head);
	begin_body(session, &exchange->request, request->head.framing, request->head.length);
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
		refuse(session, FORBIDDEN, verdict);
	else if (session->failure)
		answer(session, BAD_GATEWAY, server_failure(session->failure));
	else
		forward_request(&arena, session, &request, verdict);
}

static bool step_request_head(struct session *session)
{
	struct peer *client = &session->client;
	size_t len = head_find(&client->in, &session->exchange.request.scanned);

	if ((len ?: client->in.len) > GATE_HEAD_MAX_BYTES) {
		refuse(session, HEAD_TOO_LARGE,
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

static bool step_request_body(struct session *session)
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
static bool step_request_done(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct peer *client = &session->client, *server = &session->server;

	if (exchange->upgraded && !server->out_end) {
		begin_body(session, &exchange->request, FRAMING_UNTIL_END, 0);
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

static void write_response(const struct head *head, const struct mask *mask, struct buf *out)
{
	buf_printf(out, "HTTP/1.%u %u ", head->minor, head->status);
	mask_text(mask, head->reason, out);
	vec_each(field, &head->fields) {
		buf_add_text(out, "\r\n");
		mask_text(mask, field->name, out);
		buf_add_text(out, ": ");
		mask_text(mask, field->value, out);
	}
	buf_add_text(out, "\r\n\r\n");
}

static bool is_compressed(const struct head *head)
{
	const char *coding = head_value(head, "Content-Encoding");

	return coding && *coding && strcasecmp(coding, "identity") != 0;
}

static void begin_response_body(struct session *session, const struct head *head)
{
	struct exchange *exchange = &session->exchange;
	enum framing framing = head->framing;

	exchange->upgraded = head->status == 101;
	if (exchange->upgraded)
		framing = FRAMING_UNTIL_END;
	else if (head->status == 204 || head->status == 304 ||
		 text_equal(exchange->method.data, "HEAD"))
		framing = FRAMING_NONE;
	else if (exchange->mask.values.len)
		exchange->response.body.mask = &exchange->mask;
	exchange->response.body.compressed = is_compressed(head);
	exchange->last |= framing == FRAMING_UNTIL_END || !head_keeps_alive(head);
	begin_body(session, &exchange->response, framing, head->length);
}

static int check_upgrade(const struct exchange *exchange, const struct head *head, struct err *err)
{
	if (head->status == 101 &&
	    (!exchange->may_upgrade ||
	     (exchange->only_websocket && !head_lists(head, "Upgrade", "websocket"))))
		return fail(err, 0, "it switches to a protocol that was not asked for");
	return 0;
}

static void take_response(struct session *session, size_t len)
{
	autoarena struct arena arena = { 0 };
	struct head head = { 0 };
	struct err err;

	if (head_parse_response(&arena, session->server.in.data, len, &head, &err) < 0 ||
	    check_upgrade(&session->exchange, &head, &err) < 0) {
		err_prefix(&err, "the server's response cannot be passed on");
		refuse(session, BAD_GATEWAY, server_failure(err.text));
		return;
	}
	buf_consume(&session->server.in, len);
	write_response(&head, &session->exchange.mask, &session->client.out);
	if (head.status >= 200 || head.status == 101)
		begin_response_body(session, &head);
}

static const char *explain_end(struct arena *arena, const struct peer *server)
{
	if (server->tls_error)
		return tls_explain_server(arena, server->ssl, server->tls_error);
	return "the server closed the connection without a response";
}

/*
 * The server closed, or spoke unasked. Clients expect that of a connection that lay idle, and try
 * another as long as they get no answer on this one.
 */
static void lose_server(struct session *session)
{
	autoarena struct arena arena = { 0 };
	const struct peer *server = &session->server;
	bool asked = session->exchange.request.part != PART_HEAD;

	if (asked && (!session->reused || server->in.len))
		refuse(session, BAD_GATEWAY, server_failure(explain_end(&arena, server)));
	else if (!session->reused && (session->client.in.len || server->tls_error))
		session_fail_server(session, explain_end(&arena, server));
	else
		session_close(session, ENDING_CLEAN);
}

static bool step_response_head(struct session *session)
{
	struct peer *server = &session->server;
	size_t len;

	/* Interim responses and pipelined requests must not pile up for a client that reads none.
	 */
	if (session->failure || session->client.out.len)
		return false;
	len = head_find(&server->in, &session->exchange.response.scanned);
	if (session->exchange.request.part == PART_HEAD ? server->in.len || server->in_end
							: !len && server->in_end)
		lose_server(session);
	else if ((len ?: server->in.len) > RESPONSE_HEAD_MAX_BYTES)
		refuse(session, BAD_GATEWAY,
		       server_failure("the head of the server's response is over 256 KiB"));
	else if (len)
		take_response(session, len);
	else
		return peer_fill(server);
	return true;
}

/* Framing shows the client that a body was cut. Where there is none, only a reset can. */
static void cut_response(struct session *session, const char *detail)
{
	bool framed = session->exchange.response.body.framing != FRAMING_UNTIL_END;

	if (detail && !session->exchange.upgraded && !session->client.in_end)
		report(session, server_failure(detail), NULL);
	if (framed)
		session_close(session, ENDING_ABRUPT);
	else
		session->phase = PHASE_RESET;
}

static bool step_response_body(struct session *session)
{
	struct http_message *response = &session->exchange.response;
	enum body_state state = body_move(&response->body);

	if (state == BODY_MALFORMED) {
		cut_response(session, "the chunks of the server's response are malformed");
	} else if (state == BODY_CUT) {
		cut_response(session,
			     session->server.in_end ? "the server cut its response short" : NULL);
	} else if (state == BODY_DONE) {
		body_release(&response->body);
		response->part = PART_DONE;
	}
	return state != BODY_WAITS;
}

/* A response may end before its request, whose body the server then still gets. */
static bool step_response_done(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct peer *client = &session->client, *server = &session->server;

	if (server->in_end && !client->out_end) {
		exchange->last = true;
		peer_end(client, server->in_end == ENDING_CLEAN ? ENDING_CLEAN : ENDING_ABRUPT);
	} else if (exchange->request.part != PART_DONE || server->out.len ||
		   (exchange->upgraded && !server->out_end)) {
		return !server->in.len && peer_fill(server);
	} else if (exchange->last || server->out_end) {
		session_close(session, ENDING_CLEAN);
	} else {
		exchange_release(exchange);
		session->reused = true;
	}
	return true;
}

bool exchange_step(struct session *session)
{
	static bool (*const request_steps[])(struct session * session) = {
		step_request_head,
		step_request_body,
		step_request_done,
	};
	static bool (*const response_steps[])(struct session * session) = {
		step_response_head,
		step_response_body,
		step_response_done,
	};
	struct exchange *exchange = &session->exchange;
	bool moved = response_steps[exchange->response.part](session);

	if (session->phase == PHASE_HTTP)
		moved |= request_steps[exchange->request.part](session);
	if (session->phase != PHASE_HTTP)
		return true;
	moved |= peer_flush(&session->server);
	moved |= peer_flush(&session->client);
	if (session->client.in_end == ENDING_BROKEN || session->client.out_end == ENDING_BROKEN)
		session->phase = PHASE_RESET;
	return moved;
}

void exchange_time_out(struct session *session)
{
	if (session->client.in.len)
		refuse(session, TIMEOUT,
		       (struct verdict){ .cause = CAUSE_LIMIT,
					 .detail = "its head took over 30 s" });
	else
		session_close(session, ENDING_CLEAN);
}

void exchange_release(struct exchange *exchange)
{
	body_release(&exchange->request.body);
	body_release(&exchange->response.body);
	buf_free(&exchange->method);
	buf_free(&exchange->path);
	mask_free(&exchange->mask);
	*exchange = (struct exchange){ 0 };
}
