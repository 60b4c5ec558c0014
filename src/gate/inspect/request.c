/* Checks a request of the sandbox's against its connection and the rules, and writes it anew. */
#include "gate/inspect/request.h"

#include <inttypes.h>
#include <strings.h>

#include "base/text.h"
#include "gate/inspect/override.h"

static int parse_target(struct arena *arena, struct request *request, struct err *err)
{
	const char *target = request->target = request->head.target;

	if (*target == '/' || text_equal(target, "*") ||
	    strcasecmp(request->head.method, "CONNECT") == 0)
		return 0;
	if (strncasecmp(target, "http://", 7) != 0 && strncasecmp(target, "https://", 8) != 0)
		return fail(err, 0, "its target is neither a path nor an HTTP URL");

	const char *authority = strchr(target, '/') + 2;
	const char *rest = authority + strcspn(authority, "/?");

	request->authority = arena_copy(arena, authority, (size_t)(rest - authority));
	request->target = *rest == '/' ? rest : arena_printf(arena, "/%s", rest);
	return 0;
}

int request_parse(struct arena *arena, const char *text, size_t len, struct request *request,
		  struct err *err)
{
	const struct head *head = &request->head;

	if (head_parse_request(arena, text, len, &request->head, err) < 0 ||
	    parse_target(arena, request, err) < 0)
		return -1;
	if (head_count(head, "Host") > 1)
		return fail(err, 0, "it has several Host fields");
	if (head->minor && !head_count(head, "Host"))
		return fail(err, 0, "it has no Host field");
	return 0;
}

/* HOST or HOST:PORT. Clients often leave the port out, whichever it is. */
static struct verdict decide_authority(struct arena *arena, const struct conn *conn,
				       const char *authority)
{
	const char *bracket = *authority == '[' ? strchr(authority, ']') : NULL;
	const char *colon = strchrnul(bracket ?: authority, ':');
	uint64_t port;

	if (*colon && colon[1] && (!text_to_u64(colon + 1, &port) || port != conn->flow.port))
		return (struct verdict){
			.cause = CAUSE_OTHER_NAME,
			.detail = arena_printf(arena,
					       "the request is for %s, on a connection to port %u",
					       authority, conn->flow.port),
		};
	return decide_claimed_name(arena, &conn->gate->rules, &conn->flow,
				   arena_copy(arena, authority, (size_t)(colon - authority)));
}

static struct verdict decide_methods(struct arena *arena, const struct conn *conn,
				     struct request *request)
{
	const struct egress_rules *rules = &conn->gate->rules;
	struct request_line line = { request->head.method, request->target };
	struct verdict verdict = decide_request(arena, rules, &conn->flow, &line, &request->target);
	const char *unused;

	if (!request->inspected || verdict.outcome == OUTCOME_DENIED)
		return verdict;

	strings methods = override_methods(arena, &request->head);

	if (!methods.len)
		return verdict;
	/* Of several, some servers take the first and some the last. */
	if (methods.len > 1 || !head_is_token(methods.items[0]))
		return (struct verdict){ .cause = CAUSE_PROTOCOL,
					 .detail = "its method override is not one method" };
	line.method = methods.items[0];

	struct verdict other = decide_request(arena, rules, &conn->flow, &line, &unused);

	return other.outcome == OUTCOME_ALLOWED ? verdict : other;
}

/* HTTP/2 would carry requests that nobody checks; without the offer, the server stays with 1.1. */
static bool may_upgrade(const struct request *request)
{
	const struct head *head = &request->head;
	const char *protocol = head_value(head, "Upgrade");

	if (!protocol || head_lists(head, "Upgrade", "h2c") || head_lists(head, "Upgrade", "h2"))
		return false;
	return !request->inspected ||
	       (head_count(head, "Upgrade") == 1 && strcasecmp(protocol, "websocket") == 0 &&
		text_equal(head->method, "GET"));
}

/* A server that does not expect a body may read it as the next request, which no rule saw. */
static bool has_odd_body(const struct head *head)
{
	return (head->framing == FRAMING_CHUNKED || head->length) &&
	       !text_equal(head->method, "POST") && !text_equal(head->method, "PUT") &&
	       !text_equal(head->method, "PATCH");
}

struct verdict request_decide(struct arena *arena, const struct conn *conn, struct request *request)
{
	const char *authorities[] = { request->authority, head_value(&request->head, "Host") };

	if (strcasecmp(request->head.method, "CONNECT") == 0)
		return (struct verdict){
			.cause = CAUSE_PROTOCOL,
			.detail =
				"CONNECT would open a tunnel past the rules; the sandbox needs no "
				"proxy settings",
		};
	array_each(authority, authorities) {
		if (!*authority)
			continue;

		struct verdict verdict = decide_authority(arena, conn, *authority);

		if (verdict.outcome == OUTCOME_DENIED)
			return verdict;
	}
	request->inspected = flow_is_inspected(&conn->gate->rules, &conn->flow);
	request->last = has_odd_body(&request->head) &&
			(request->inspected || flow_takes_secrets(&conn->gate->rules, &conn->flow));
	request->upgrades = !request->last && may_upgrade(request);
	return decide_methods(arena, conn, request);
}

static const char *flow_authority(struct arena *arena, const struct flow *flow)
{
	return host_port_text(arena, flow->name ?: address_text(arena, &flow->address), flow->port);
}

static void write_line(struct arena *arena, const struct conn *conn, const struct request *request,
		       struct buf *out)
{
	const struct head *head = &request->head;
	const char *target = request->target;

	/* A proxy dials what this line names, so that is never left to the client. */
	if (conn->to_proxy)
		target = arena_printf(arena, "http://%s%s", flow_authority(arena, &conn->flow),
				      *target == '/' ? target : "");
	else if (conn->early_sent && !request->inspected)
		target = head->target;
	buf_printf(out, "%s %s HTTP/1.%u\r\n", head->method, target, head->minor);
}

/* What is left of a Connection field without the offer to upgrade. */
static const char *without_upgrade(struct arena *arena, const char *value)
{
	strings options = text_split(arena, value, ", \t");
	autobuf struct buf kept = { 0 };

	vec_each(option, &options)
		if (strcasecmp(*option, "Upgrade") != 0 &&
		    strcasecmp(*option, "HTTP2-Settings") != 0)
			buf_printf(&kept, "%s%s", kept.len ? ", " : "", *option);
	return kept.len ? arena_strdup(arena, kept.data) : NULL;
}

/* The value to pass on, or NULL to leave the field out. */
static const char *rewrite(struct arena *arena, const struct conn *conn,
			   const struct request *request, const struct field *field)
{
	if (field_is(field, "Content-Length"))
		return arena_printf(arena, "%" PRIu64, request->head.length);
	if (field_is(field, "Transfer-Encoding"))
		return "chunked";
	if (field_is(field, "Host") && request->authority)
		return request->authority;
	if (field_is(field, "Upgrade") || field_is(field, "HTTP2-Settings"))
		return request->upgrades ? field->value : NULL;
	if (field_is(field, "Connection") && !request->upgrades)
		return request->last ? NULL : without_upgrade(arena, field->value);
	if (request->inspected && field_overrides_target(field))
		return NULL;
	if (field_is(field, "Proxy-Authorization") && conn->to_proxy)
		return NULL;
	return field->value;
}

void request_write(const struct conn *conn, const struct request *request, struct swap *swap,
		   struct buf *out)
{
	struct arena *arena = swap->arena;
	const struct flow *flow = &conn->flow;

	write_line(arena, conn, request, out);
	swap_note_target(swap, request->target);
	/* Without one, the server's default site would answer, which may be another. */
	if (!head_count(&request->head, "Host") && (request->authority || flow->name))
		buf_printf(out, "Host: %s\r\n", request->authority ?: flow_authority(arena, flow));
	vec_each(field, &request->head.fields) {
		struct field sent = { field->name, rewrite(arena, conn, request, field) };

		if (!sent.value)
			continue;
		buf_printf(out, "%s: ", sent.name);
		swap_value(swap, &sent, out);
		buf_add_text(out, "\r\n");
	}
	if (request->last)
		buf_add_text(out, "Connection: close\r\n");
	if (conn->to_proxy && conn->proxy_authorization)
		buf_printf(out, "Proxy-Authorization: %s\r\n", conn->proxy_authorization);
	buf_add_text(out, "\r\n");
}
