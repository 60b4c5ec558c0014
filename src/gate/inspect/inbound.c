/* The half of an exchange that reads the server's untrusted response and passes it back. */
#include <strings.h>

#include "base/text.h"
#include "gate/inspect/exchange.h"
#include "gate/inspect/tls.h"

#define RESPONSE_HEAD_MAX_BYTES ((size_t)256 << 10)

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
	else if (session->mask.values.len)
		exchange->response.body.mask = &session->mask;
	exchange->response.body.compressed = is_compressed(head);
	exchange->last |= framing == FRAMING_UNTIL_END || !head_keeps_alive(head);
	exchange_begin_body(session, &exchange->response, framing, head->length);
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
		exchange_refuse(session, BAD_GATEWAY, server_failure(err.text));
		return;
	}
	buf_consume(&session->server.in, len);
	write_response(&head, &session->mask, &session->client.out);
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
		exchange_refuse(session, BAD_GATEWAY, server_failure(explain_end(&arena, server)));
	else if (!session->reused && (session->client.in.len || server->tls_error))
		session_fail_server(session, explain_end(&arena, server));
	else
		session_close(session, ENDING_CLEAN);
}

static bool step_head(struct session *session)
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
		exchange_refuse(
			session, BAD_GATEWAY,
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
		exchange_report(session, server_failure(detail), NULL);
	if (framed)
		session_close(session, ENDING_ABRUPT);
	else
		session->phase = PHASE_RESET;
}

static bool step_body(struct session *session)
{
	struct http_message *response = &session->exchange.response;
	enum body_state state = body_move(&response->body);

	if (state != BODY_WAITS)
		evtimer_del(session->lull);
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

/* Bytes after a response must not be taken for the next one. A stray line end does no harm. */
static bool has_surplus(const struct peer *server)
{
	return strspn(buf_text(&server->in), "\r\n") < server->in.len;
}

/* A response may end before its request, whose body the server then still gets. */
static bool step_done(struct session *session)
{
	struct exchange *exchange = &session->exchange;
	struct peer *client = &session->client, *server = &session->server;

	if (server->in_end && !client->out_end) {
		exchange->last = true;
		peer_end(client, server->in_end == ENDING_CLEAN ? ENDING_CLEAN : ENDING_ABRUPT);
	} else if (exchange->request.part != PART_DONE || server->out.len ||
		   (exchange->upgraded && !server->out_end)) {
		return !server->in.len && peer_fill(server);
	} else if (exchange->last || server->out_end || has_surplus(server)) {
		session_close(session, ENDING_CLEAN);
	} else {
		exchange_release(exchange);
		session->reused = true;
	}
	return true;
}

bool inbound_step(struct session *session)
{
	static bool (*const steps[])(struct session * session) = {
		[PART_HEAD] = step_head,
		[PART_BODY] = step_body,
		[PART_DONE] = step_done,
	};

	return steps[session->exchange.response.part](session);
}
