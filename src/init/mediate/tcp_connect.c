/*
 * connect(). It leads to a listener of this sandbox or to the gate, and to nothing else. What is
 * turned away here and what the gate is left to judge is the same as under the firewall, except
 * that the gate also plays every name server.
 */
#include <netinet/tcp.h>
#include <string.h>

#include "base/scope.h"
#include "init/mediate/state.h"
#include "init/network.h"

#define ACCEPTS_PER_TURN 16

void tcp_settle(struct tcp *tcp)
{
	struct sock *sock = &tcp->sock;
	struct tcp_info info = { 0 };

	if (tcp->phase != PHASE_CONNECTING)
		return;
	getsockopt(sock->copy, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	if (info.tcpi_state == TCP_SYN_SENT) {
		sock_watch(sock, sock->copy, EPOLLOUT);
	} else if (tcp->passed || (tcp->server && info.tcpi_state != TCP_CLOSE)) {
		tcp->phase = PHASE_CONNECTED;
		sock_drop_copy(sock);
	} else if (info.tcpi_state == TCP_CLOSE) {
		tcp->phase = PHASE_IDLE;
		if (tcp->server)
			tcp_expect_no_more(tcp->server, tcp->real_port);
	} else {
		sock_watch(sock, sock->copy, 0);
	}
	if (tcp->phase != PHASE_CONNECTING)
		calls_wake(sock->mediator, sock);
}

/*
 * Anyone on the host can connect to our listener. But two connections that are both alive cannot
 * have the same ends, so this one is that very socket's.
 */
static struct tcp *client_of(struct mediator *mediator, int accepted, uint32_t port)
{
	sock_each_held(sock, mediator) {
		struct tcp *tcp = tcp_of(sock);

		if (tcp && tcp->phase == PHASE_CONNECTING && !tcp->server && !tcp->passed &&
		    tcp->real_port == port && tcp_is_alive(sock->copy) && tcp_is_alive(accepted))
			return tcp;
	}
	return NULL;
}

static bool pass_one(struct mediator *mediator)
{
	uint32_t port;
	autoclose int fd = tcp_real_accept(mediator->tcp.watch.fd, &port);

	if (fd < 0)
		return false;

	struct tcp *tcp = client_of(mediator, fd, port);
	if (!tcp || outlet_pass(&tcp->sock, tcp->host_port, &tcp->peer, fd) < 0)
		tcp_spoil(fd);
	if (tcp) {
		tcp->passed = true;
		tcp_settle(tcp);
	}
	return true;
}

static void pass_waiting(void *mediator, uint32_t events)
{
	(void)events;
	for (int turn = 0; turn < ACCEPTS_PER_TURN && pass_one(mediator);)
		turn++;
}

static int open_gateway(struct mediator *mediator)
{
	struct tcp_gateway *gateway = &mediator->tcp;

	if (gateway->real_port)
		return 0;

	autoclose int fd = loopback_listen(AF_INET, 0);
	gateway->watch = (struct watch){ .ready = pass_waiting, .owner = mediator };
	if (fd < 0 || watch_set(&mediator->loop, &gateway->watch, fd, EPOLLIN) < 0)
		return -errno;
	gateway->real_port = tcp_real_port(move_fd(&fd));
	return 0;
}

static bool in_pool(const struct name *name, uint32_t first, uint32_t size)
{
	uint32_t number;

	memcpy(&number, name->address.bytes + 12, sizeof(number));
	return address_is_v4(&name->address) && ntohl(number) - first < size;
}

static bool is_for_the_gate(const struct sandbox_network *network, const struct name *to)
{
	return network->redirects_all || to->port == LINK_DNS_PORT ||
	       in_pool(to, LINK_ALLOWED_POOL, LINK_ALLOWED_POOL_SIZE) ||
	       (network->spec->allows_addresses &&
		!in_pool(to, LINK_DENIED_POOL, LINK_DENIED_POOL_SIZE));
}

static int route(struct tcp *tcp, const struct name *to)
{
	struct mediator *mediator = tcp->sock.mediator;
	bool local = name_is_local(to);

	tcp->server = tcp_find_server(mediator, to, &tcp->sock);
	if (tcp->server)
		return 0;
	tcp->host_port = local && outlet_is_host_port(mediator, to->port) ? to->port : 0;
	if (local && !tcp->host_port && to->port != LINK_DNS_PORT)
		return -ECONNREFUSED;
	if (!local && !is_for_the_gate(mediator->network, to)) {
		outlet_report_refusal(mediator, IPPROTO_TCP, to);
		return -ECONNREFUSED;
	}
	return outlet_has_room(mediator, tcp->host_port) ? open_gateway(mediator) : -ECONNREFUSED;
}

static int connect_really(struct tcp *tcp)
{
	uint32_t port = tcp->server ? tcp->server->server_port : tcp->sock.mediator->tcp.real_port;
	union socket_address address;
	socklen_t len = tcp_real_address(tcp, port, &address);
	struct haste haste = haste_begin(tcp->sock.copy);
	int result = connect(tcp->sock.copy, &address.any, len);

	haste_end(&haste);
	return result == 0 || errno == EINPROGRESS || errno == EINTR ? 0 : -errno;
}

static int begin(struct tcp *tcp, struct name to)
{
	if (!tcp->bound && tcp->family == AF_INET6)
		tcp->v6_only = sock_option(&tcp->sock, IPPROTO_IPV6, IPV6_V6ONLY);
	if (tcp->v6_only && address_is_v4(&to.address))
		return -ENETUNREACH;

	int error = route(tcp, &to) ?: connect_really(tcp);
	if (error)
		return error;
	tcp->phase = PHASE_CONNECTING;
	tcp->passed = false;
	tcp->peer = to;
	tcp->real_port = tcp_real_port(tcp->sock.copy);
	if (!tcp->bound || name_is_any(&tcp->own))
		tcp->own.address = name_source_for(&to).address;
	if (!tcp->bound)
		tcp->own.port = tcp->real_port;
	if (tcp->server)
		tcp_expect(tcp->server, tcp->real_port, tcp->own, to);
	else
		pass_one(tcp->sock.mediator);
	tcp_settle(tcp);
	return 0;
}

/* As the kernel does after a blocking connect, this leaves the socket fit for another. */
static long failure_of(struct tcp *tcp)
{
	int error = sock_option(&tcp->sock, SOL_SOCKET, SO_ERROR) ?: ECONNREFUSED;
	const struct sockaddr none = { .sa_family = AF_UNSPEC };

	return connect(tcp->sock.copy, &none, sizeof(none)) < 0 ? -errno : -error;
}

static long await_outcome(struct call *call)
{
	struct tcp *tcp = tcp_of(call->sock);

	if (tcp->phase == PHASE_CONNECTING)
		return sock_wait(call, SO_SNDTIMEO, EINPROGRESS);
	return tcp->phase == PHASE_CONNECTED ? 0 : failure_of(tcp);
}

long tcp_connect(struct call *call)
{
	struct tcp *tcp = tcp_of(call->sock);
	struct name to;

	if (call->resumed)
		return await_outcome(call);

	int error = name_read(call, call_arg(call, 1), call_int(call, 2), tcp->family, &to);
	if (error)
		return error;
	if (name_is_any(&to))
		to.address = name_loopback(address_is_v4(&to.address) ? AF_INET : AF_INET6).address;
	tcp_settle(tcp);
	/* The same again is a call that was restarted, or one that asks how the first has fared. */
	if (tcp->phase == PHASE_CONNECTED && name_equal(&to, &tcp->peer))
		return 0;
	if (tcp->phase == PHASE_LISTENING || tcp->sock.copy < 0)
		return -EISCONN;

	bool blocks = sock_blocks(call->sock);
	/* A restart looks the same, and so gets EALREADY where the kernel would say EINPROGRESS. */
	if (tcp->phase == PHASE_CONNECTING)
		return blocks ? await_outcome(call) : -EALREADY;
	return begin(tcp, to) ?: blocks ? await_outcome(call) : -EINPROGRESS;
}
