/* Asks the host's proxy for a tunnel. Its answer is untrusted. */
#include <event2/event_struct.h>

#include "base/scope.h"
#include "base/text.h"
#include "gate/stages.h"

#define ANSWER_MAX_BYTES 16384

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
