/* --host-port and --publish: tunnels between the two loopback interfaces. */
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/scope.h"
#include "gate/stages.h"

static void join(struct conn *conn, int other, int error, const char *where)
{
	conn->upstream = other;
	if (other < 0) {
		conn_fail(conn, "%s: %s", where, strerror(error));
		return;
	}
	setsockopt(other, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	conn_report_allowed(conn);
	/* The client is the sandbox's side, whoever called. */
	if (conn->kind == EVENT_PUBLISHED) {
		conn->upstream = conn->client;
		conn->client = other;
	}
	tunnel_start(conn);
}

void host_port_start(struct conn *conn)
{
	conn->inside_port = conn->flow.port;
	conn->flow.port = gate_host_port(conn->gate, conn->inside_port);
	conn->rule = "--host-port";
	if (!conn->flow.port) {
		conn_reset(conn);
		return;
	}

	int fd = loopback_connect(conn->flow.port);
	join(conn, fd, errno, "connect on the host's loopback");
}

static void on_connected(void *conn, struct link_answer *answer)
{
	join(conn, move_fd(&answer->fd), answer->error, "connect in the sandbox");
}

void published_start(struct conn *conn)
{
	conn->rule = "--publish";
	conn_ask(conn, (struct link_request){ .type = MESSAGE_CONNECT,
					      .number = conn->flow.port,
					      .done = on_connected });
}
