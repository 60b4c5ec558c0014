/* Reads the proxy variables as curl does, and speaks CONNECT. A proxy's answer is untrusted. */
#include "gate/proxy.h"

#include <ctype.h>
#include <event2/event_struct.h>
#include <openssl/evp.h>

#include "base/scope.h"
#include "base/text.h"
#include "gate/stages.h"

#define DEFAULT_PORT 1080
#define ANSWER_MAX_BYTES 16384

static const char *basic_authorization(struct arena *arena, const char *user_info)
{
	autobuf struct buf plain = { 0 };

	for (const char *at = user_info; *at; at++) {
		if (at[0] == '%' && isxdigit((unsigned char)at[1]) &&
		    isxdigit((unsigned char)at[2])) {
			buf_add_char(&plain, (char)strtol((char[]){ at[1], at[2], 0 }, NULL, 16));
			at += 2;
		} else {
			buf_add_char(&plain, *at);
		}
	}
	if (!strchr(user_info, ':'))
		buf_add_char(&plain, ':');

	unsigned char *encoded = arena_alloc(arena, 2 * plain.len + 4);
	EVP_EncodeBlock(encoded, (const unsigned char *)plain.data, (int)plain.len);
	return arena_printf(arena, "Basic %s", (const char *)encoded);
}

/* Cuts HOST, HOST:PORT or [V6]:PORT in place. A bare IPv6 address has no port. */
static bool split_port(char **host, uint32_t *port)
{
	char *colon = strrchr(*host, ':'), *bracket = strchr(*host, ']');
	bool has_port = colon && (bracket ? colon > bracket : colon == strchr(*host, ':'));
	struct err unused;

	if (has_port)
		*colon = '\0';
	if (bracket && **host == '[') {
		*bracket = '\0';
		++*host;
	}
	return !has_port || port_parse(colon + 1, port, &unused) == 0;
}

const struct proxy *proxy_parse(struct arena *arena, const char *variable, const char *url)
{
	if (!*url)
		return NULL;

	struct proxy *proxy = arena_alloc(arena, sizeof(*proxy));
	const char *after_scheme = strstr(url, "://");
	char *rest = arena_strdup(arena, after_scheme ? after_scheme + strlen("://") : url);
	char *at = strrchr(rest, '@'), *host = at ? at + 1 : rest;

	*proxy = (struct proxy){ .variable = variable, .port = DEFAULT_PORT };
	if (at) {
		*at = '\0';
		proxy->authorization = basic_authorization(arena, rest);
	}
	host[strcspn(host, "/")] = '\0';
	if (after_scheme && strncasecmp(url, "http://", strlen("http://")) != 0)
		proxy->problem = "only an http:// proxy is supported";
	else if (!split_port(&host, &proxy->port) ||
		 (!address_parse(host, &proxy->address) &&
		  !(proxy->name = host_name_canonical(arena, host, strlen(host)))))
		proxy->problem = "expected http://[USER:PASSWORD@]HOST:PORT";
	return proxy;
}

static bool entry_matches(struct arena *arena, char *entry, const struct flow *flow)
{
	uint32_t port = flow->port;
	struct network network;

	if (!split_port(&entry, &port) || port != flow->port)
		return false;
	if (text_equal(entry, "*"))
		return true;
	if (!flow->name)
		return network_parse(entry, &network) && network_contains(&network, &flow->address);

	entry += strspn(entry, "*.");

	const char *domain = host_name_canonical(arena, entry, strlen(entry));
	return domain && (text_equal(flow->name, domain) ||
			  text_ends_with(flow->name, arena_printf(arena, ".%s", domain)));
}

bool proxy_is_bypassed(const char *no_proxy, const struct flow *flow)
{
	autoarena struct arena arena = { 0 };
	strings entries = text_split(&arena, no_proxy, ", \t");

	vec_each(entry, &entries)
		if (entry_matches(&arena, arena_strdup(&arena, *entry), flow))
			return true;
	return false;
}

struct asking {
	const struct proxy *proxy;
	struct event readable, deadline;
	struct buf answer;
};

static void leave(struct conn *conn)
{
	struct asking *asking = conn->stage;

	conn_cancel(&asking->readable);
	conn_cancel(&asking->deadline);
	buf_free(&asking->answer);
}

static void judge_answer(struct conn *conn, const struct asking *asking)
{
	const char *head = buf_text(&asking->answer), *status = strchr(head, ' ');

	if (text_after(head, "HTTP/1.") && status && status[1] == '2')
		sniff_start(conn);
	else
		conn_fail(
			conn,
			"the proxy in %s answered \"%.*s\"; NO_PROXY lists hosts to reach directly",
			asking->proxy->variable, (int)strcspn(head, "\r\n"), head);
}

/* Byte by byte, since what follows the head is the server's. */
static void on_readable(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	struct asking *asking = conn->stage;
	ssize_t got;
	char byte;

	while ((got = recv(fd, &byte, 1, 0)) > 0 && byte && asking->answer.len < ANSWER_MAX_BYTES) {
		if (byte != '\r')
			buf_add_char(&asking->answer, byte);
		if (byte == '\n' && text_ends_with(asking->answer.data, "\n\n")) {
			judge_answer(conn, asking);
			return;
		}
	}
	if (got >= 0 || errno != EAGAIN)
		conn_fail(conn, "the proxy in %s gave no HTTP answer", asking->proxy->variable);
}

static void on_deadline(int fd, short what, void *argument)
{
	struct conn *conn = argument;

	conn_fail(conn, "the proxy in %s did not answer within " GATE_HANDSHAKE_TEXT,
		  ((struct asking *)conn->stage)->proxy->variable);
}

void proxy_connect_start(struct conn *conn, const struct proxy *proxy, const char *host)
{
	autoarena struct arena arena = { 0 };
	autobuf struct buf head = { 0 };
	const char *target = host_port_text(&arena, host, conn->flow.port);
	struct asking *asking = conn_enter(conn, sizeof(*asking), leave);

	asking->proxy = proxy;
	buf_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target, target);
	if (proxy->authorization)
		buf_printf(&head, "Proxy-Authorization: %s\r\n", proxy->authorization);
	buf_add_text(&head, "\r\n");
	if (send(conn->upstream, head.data, head.len, MSG_NOSIGNAL) != (ssize_t)head.len) {
		conn_fail(conn, "the proxy in %s took no request", proxy->variable);
		return;
	}
	conn_await(conn, &asking->readable, conn->upstream, EV_READ | EV_PERSIST, 0, on_readable);
	conn_await(conn, &asking->deadline, -1, 0, GATE_HANDSHAKE_S, on_deadline);
}
