/*
 * Resolves a name once, checks its addresses, and dials those very addresses, so that no later
 * answer can lead elsewhere. DNS answers are untrusted; the user's proxy is not checked.
 */
#include <event2/event_struct.h>
#include <string.h>

#include <linux/rtnetlink.h>

#include "base/netlink.h"
#include "base/scope.h"
#include "gate/lookup.h"
#include "gate/proxy.h"
#include "gate/stages.h"

#define NEXT_ATTEMPT_US 250000 /* RFC 8305 */
#define PROXIED_LOOKUP_US 500000

struct attempt {
	int fd;
	struct event event;
};

struct dial {
	const struct proxy *proxy;
	struct lookup_wait wait;
	struct event timer, deadline;
	struct address addresses[LOOKUP_ADDRESSES_MAX]; /* of the proxy, if there is one */
	struct attempt attempts[LOOKUP_ADDRESSES_MAX];
	size_t count, begun, open;
	int error;
};

static void leave(struct conn *conn)
{
	struct dial *dial = conn->stage;

	lookup_cancel(&dial->wait);
	conn_cancel(&dial->timer);
	conn_cancel(&dial->deadline);
	for (size_t i = 0; i < dial->begun; i++) {
		conn_cancel(&dial->attempts[i].event);
		close_fd(&dial->attempts[i].fd);
	}
}

static void after(struct conn *conn, long microseconds, event_callback_fn ready)
{
	struct dial *dial = conn->stage;

	conn_await(conn, &dial->timer, -1, 0, 0, ready);
	event_add(&dial->timer, &(struct timeval){ .tv_usec = microseconds });
}

static void settle_on(struct conn *conn, const struct address *address)
{
	conn->flow.reached = *address;
	conn->dialled = address_text(&conn->arena, address);
}

static void connected(struct conn *conn, size_t index)
{
	struct dial *dial = conn->stage;
	const struct proxy *proxy = dial->proxy;
	int fd = conn->upstream = move_fd(&dial->attempts[index].fd);

	conn_tune_socket(fd);
	if (!proxy) {
		settle_on(conn, &dial->addresses[index]);
		if (conn_still_allowed(conn))
			sniff_start(conn);
	} else if (proxy == conn->gate->http_proxy && !(conn->flow.name && conn->dialled)) {
		conn->to_proxy = true;
		conn->proxy_authorization = proxy->authorization;
		sniff_start(conn);
	} else {
		proxy_connect_start(conn, proxy, conn->dialled ? conn->dialled : conn->flow.name);
	}
}

static void give_up(struct conn *conn, const char *why)
{
	const struct dial *dial = conn->stage;

	if (dial->proxy)
		conn_fail(conn, "the proxy in %s: %s", dial->proxy->variable, why);
	else
		conn_fail(conn, "%s", why);
}

static void on_writable(int fd, short what, void *argument);

static void attempt_next(int unused, short what, void *argument)
{
	struct conn *conn = argument;
	struct dial *dial = conn->stage;

	while (dial->begun < dial->count) {
		struct attempt *attempt = &dial->attempts[dial->begun];
		union socket_address to;
		socklen_t len =
			address_to_socket(&dial->addresses[dial->begun++],
					  dial->proxy ? dial->proxy->port : conn->flow.port, &to);

		attempt->fd =
			socket(to.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		if (attempt->fd >= 0 &&
		    (connect(attempt->fd, &to.any, len) == 0 || errno == EINPROGRESS)) {
			dial->open++;
			conn_await(conn, &attempt->event, attempt->fd, EV_WRITE, 0, on_writable);
			after(conn, NEXT_ATTEMPT_US, attempt_next);
			return;
		}
		/* That the host has no route for one family says least. */
		if (!dial->error || errno != ENETUNREACH)
			dial->error = errno;
		close_fd(&attempt->fd);
	}
	if (!dial->open)
		give_up(conn, strerror(dial->error));
}

static void on_writable(int fd, short what, void *argument)
{
	struct conn *conn = argument;
	struct dial *dial = conn->stage;
	size_t index = 0;

	while (dial->attempts[index].fd != fd)
		index++;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &dial->error, &(socklen_t){ sizeof(int) }) == 0 &&
	    !dial->error) {
		connected(conn, index);
		return;
	}
	close_fd(&dial->attempts[index].fd);
	dial->open--;
	attempt_next(-1, 0, conn);
}

/* The routing table knows, as a list of interfaces does not, of whole ranges that are local. */
static bool is_own(const struct gate *gate, const struct address *address)
{
	size_t len = address_is_v4(address) ? 4 : 16;
	struct rtmsg route = { .rtm_family = len == 4 ? AF_INET : AF_INET6,
			       .rtm_dst_len = (uint8_t)(8 * len) };
	struct netlink request = { 0 };

	netlink_begin(&request, RTM_GETROUTE, 0, &route, sizeof(route));
	netlink_put(&request, RTA_DST, address->bytes + sizeof(address->bytes) - len, len);
	if (netlink_ask(gate->routes, &request, &route, sizeof(route)) == 0)
		return route.rtm_type == RTN_LOCAL || route.rtm_type == RTN_ANYCAST;
	/* These say that it leads nowhere. After any other error we do not know. */
	return errno != ENETUNREACH && errno != EHOSTUNREACH && errno != EACCES &&
	       errno != EINVAL && errno != EOPNOTSUPP;
}

static struct verdict check(struct arena *arena, const struct conn *conn,
			    const struct address *address)
{
	struct address candidates[3] = { *address }, own[ARRAY_LEN(candidates)];
	size_t count = 1 + address_embedded(address, candidates + 1), own_count = 0;

	for (size_t i = 0; i < count; i++)
		if (is_own(conn->gate, &candidates[i]))
			own[own_count++] = candidates[i];
	return decide_address(arena, &conn->gate->rules, &conn->flow, address, own, own_count);
}

static void on_proxy_resolved(void *owner, const struct lookup_result *result)
{
	struct conn *conn = owner;
	struct dial *dial = conn->stage;

	memcpy(dial->addresses, result->addresses, sizeof(dial->addresses));
	dial->count = result->count;
	if (result->error)
		give_up(conn, result->error);
	else
		attempt_next(-1, 0, conn);
}

static void dial_proxy(int unused, short what, void *argument)
{
	struct conn *conn = argument;
	struct dial *dial = conn->stage;

	lookup_cancel(&dial->wait);
	conn_cancel(&dial->timer);
	dial->wait.done = on_proxy_resolved;
	if (dial->proxy->name)
		lookup_ask(conn->gate, dial->proxy->name, &dial->wait);
	else
		on_proxy_resolved(conn,
				  &(struct lookup_result){ NULL, { dial->proxy->address }, 1 });
}

static bool is_pinned(const struct conn *conn)
{
	return !conn->flow.name || flow_pins_addresses(&conn->gate->rules, &conn->flow);
}

/* A proxy that is given the name may choose any of its addresses, so then all must pass. */
static void on_resolved(void *owner, const struct lookup_result *result)
{
	autoarena struct arena arena = { 0 };
	struct conn *conn = owner;
	struct dial *dial = conn->stage;
	bool by_name = dial->proxy && !is_pinned(conn);
	struct verdict refusal = { 0 };
	const struct address *refused = NULL;

	for (size_t i = 0; i < result->count; i++) {
		struct verdict verdict = check(&arena, conn, &result->addresses[i]);

		if (verdict.outcome != OUTCOME_DENIED) {
			dial->addresses[dial->count++] = result->addresses[i];
		} else if (!refused) {
			refused = &result->addresses[i];
			refusal = verdict;
		}
	}
	if (refused && (by_name || !dial->count)) {
		settle_on(conn, refused);
		conn_refuse(conn, refusal);
	} else if (result->error && !by_name) {
		conn_fail(conn, "this machine cannot resolve the name: %s", result->error);
	} else if (dial->proxy) {
		if (!by_name)
			settle_on(conn, &dial->addresses[0]);
		dial_proxy(-1, 0, conn);
	} else {
		attempt_next(-1, 0, conn);
	}
}

static void on_deadline(int unused, short what, void *conn)
{
	give_up(conn, "no answer within " GATE_HANDSHAKE_TEXT);
}

void dial_start(struct conn *conn)
{
	const struct gate *gate = conn->gate;
	const struct flow *flow = &conn->flow;
	struct dial *dial = conn_enter(conn, sizeof(*dial), leave);

	dial->proxy = flow->port == HTTP_PORT ? gate->http_proxy : gate->https_proxy;
	if (dial->proxy && proxy_is_bypassed(gate->setup.no_proxy, flow))
		dial->proxy = NULL;
	if (dial->proxy && dial->proxy->problem) {
		give_up(conn, dial->proxy->problem);
		return;
	}
	conn_await(conn, &dial->deadline, -1, 0, GATE_HANDSHAKE_S, on_deadline);
	dial->wait = (struct lookup_wait){ .done = on_resolved, .owner = conn };
	if (!flow->name) {
		on_resolved(conn, &(struct lookup_result){ NULL, { flow->address }, 1 });
		return;
	}
	lookup_ask(conn->gate, flow->name, &dial->wait);
	/* Behind a proxy the host often has no DNS for the outside, and may be slow to say so. */
	if (dial->proxy && !is_pinned(conn))
		after(conn, PROXIED_LOOKUP_US, dial_proxy);
}
