/*
 * Arming the firewall takes a quarter as long as a whole launch, so it waits for the first lookup,
 * or until the command has outlived the shortest ones. The gate parses what the sandbox sends, so
 * it may ask for a few things only, none of which leads out of the sandbox's network.
 */
#include "init/network.h"

#include <netinet/in.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "init/firewall.h"
#include "init/holders.h"
#include "init/loopback.h"

#define ARM_AFTER_MS 3
#define DNS_BACKLOG_BYTES (1 << 20)

static void hand_over(struct sandbox_network *network)
{
	for (size_t i = 0; i < network->held_count; i++) {
		listener_send(&network->link, &network->held[i]);
		/* Without our copy, clients fail at once if the gate dies. */
		close(network->held[i].fd);
	}
	network->held_count = 0;
	network->handed_over = true;
}

int network_hold(struct sandbox_network *network, enum listener_kind kind, uint32_t port, int fd)
{
	if (fd < 0)
		return -1;
	network->held[network->held_count++] = (struct listener){ kind, port, fd };
	if (network->handed_over)
		hand_over(network);
	return 0;
}

/* IPv6 may be switched off. */
static int listen_on_loopback(struct sandbox_network *network, enum listener_kind kind,
			      uint32_t port)
{
	if (network_hold(network, kind, port, loopback_listen(AF_INET, port)) < 0)
		return -1;
	network_hold(network, kind, port, loopback_listen(AF_INET6, port));
	return 0;
}

/* Until there are routes, the kernel refuses every connection and only counts them. */
static void report_unrouted(const struct sandbox_network *network)
{
	autoarena struct arena arena = { 0 };
	char table[1024] = { 0 };

	if (read(network->counters, table, sizeof(table) - 1) < 0)
		return;

	strings lines = text_split(&arena, table, "\n");
	if (lines.len < 2)
		return;

	strings names = text_split(&arena, lines.items[0], " ");
	strings values = text_split(&arena, lines.items[1], " ");
	for (size_t i = 0; i < names.len && i < values.len; i++)
		if (text_equal(names.items[i], "OutNoRoutes") && !text_equal(values.items[i], "0"))
			channel_send(network->keeper, MESSAGE_UNROUTED, 0, NULL, 0);
}

static int arm(struct sandbox_network *network)
{
	autoclose int log = firewall_open_log();
	enum redirection what = log < 0                           ? REDIRECT_ALL
				: network->spec->allows_addresses ? REDIRECT_ALL_BUT_DENIED_NAMES
								  : REDIRECT_ALLOWED_NAMES;

	network->arm_ms = 0;
	if (listen_on_loopback(network, LISTENER_REDIRECTED, LINK_GATE_PORT) < 0 ||
	    firewall_arm(what, log, network->spec->contained) < 0)
		return -1;
	network_hold(network, LISTENER_REFUSALS, 0, move_fd(&log));
	network->armed = true;
	network->redirects_all = what == REDIRECT_ALL;
	return 0;
}

static void network_arm(struct sandbox_network *network)
{
	if (!network->arm_ms)
		return;

	int error = network->arm_error;
	if (!error && arm(network) < 0)
		error = errno;
	network->arm_ms = 0;
	if (error)
		channel_send(network->keeper, MESSAGE_UNARMED, (uint32_t)error, NULL, 0);
	else
		report_unrouted(network);
}

void network_start(struct sandbox_network *network)
{
	if (network->spec->lasting)
		network_arm(network);
	else if (network->arm_ms)
		network->arm_ms = clock_now_ms() + ARM_AFTER_MS;
}

void network_begin(struct sandbox_network *network, const struct sandbox_spec *spec,
		   struct channel *keeper)
{
	*network = (struct sandbox_network){
		.spec = spec,
		.keeper = keeper,
		.settings = open("/proc/sys/net", O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
}

int network_open_agent(struct sandbox_network *network, struct err *err)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!*network->spec->ssh_agent)
		return 0;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", network->spec->ssh_agent);

	autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return fail(err, errno, "--ssh-agent: listen at %s in the sandbox",
			    address.sun_path);
	return network_hold(network, LISTENER_SSH_AGENT, 0, move_fd(&fd));
}

static int open_resolver(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(LINK_DNS_PORT),
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	autoclose int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){ DNS_BACKLOG_BYTES }, sizeof(int));
	return move_fd(&fd);
}

/* The supervisor of a container is about to lose the right. A sandbox that is offline can start. */
static int arm_for_good(struct sandbox_network *network)
{
	network->spares[0] = loopback_reserve(AF_INET, LINK_SPARE_PORT);
	network->spares[1] = loopback_reserve(AF_INET6, LINK_SPARE_PORT);
	if (arm(network) == 0)
		return 0;
	network->arm_error = errno;
	network->arm_ms = clock_now_ms() + ARM_AFTER_MS;
	return network->spec->allows_hosts || network->spec->allows_addresses ? -1 : 0;
}

static int arm_as_needed(struct sandbox_network *network)
{
	network->arm_ms = clock_now_ms() + ARM_AFTER_MS;
	if (network->spec->contained)
		return arm_for_good(network);
	/* A lasting sandbox would be armed in a moment anyway, and can still degrade now. */
	if (network->spec->allows_addresses ||
	    (network->spec->lasting && network->spec->allows_hosts))
		return arm(network);
	return network->spec->allows_hosts ? firewall_probe() : 0;
}

int network_open(struct sandbox_network *network, struct err *err)
{
	autoclose int settings = move_fd(&network->settings);
	char first_free[8];

	/* It names the settings of whichever namespace looks. An engine may keep it read-only. */
	snprintf(first_free, sizeof(first_free), "%d", LINK_DNS_PORT + 1);
	file_write_text(settings, "ipv4/ip_unprivileged_port_start", first_free);

	network->counters = open("/proc/1/net/snmp", O_RDONLY | O_CLOEXEC);
	if (network_hold(network, LISTENER_DNS, 0, open_resolver()) < 0)
		return fail(err, errno, "open the sandbox's resolver");
	vec_each(port, &network->spec->host_ports)
		if (listen_on_loopback(network, LISTENER_HOST_PORT, *port) < 0)
			return fail(err, errno, "--host-port: listen on port %u in the sandbox",
				    *port);
	if (arm_as_needed(network) == 0)
		return 0;
	/* A shortage is no reason for a weaker launch, as another sandbox could arrange it. */
	network->lacks_nftables = errno == EPROTONOSUPPORT || errno == EAFNOSUPPORT ||
				  errno == EOPNOTSUPP || errno == ENOENT || errno == EPERM;
	return fail(err, errno, "the allowed hosts cannot be reached; " NETWORK_NEEDS);
}

int network_mediate(struct sandbox_network *network, int listener, pid_t spawner)
{
	autoclose int ours = listener;

	if (!network->mediator) {
		network->mediator = mediator_new(network, spawner);
		if (!network->mediator)
			return -1;
		vec_each(port, &network->spec->host_ports)
			if (mediator_add_host_port(network->mediator, *port) < 0)
				return -1;
	}
	return mediator_add_listener(network->mediator, move_fd(&ours));
}

int network_relink(struct sandbox_network *network, int link, const struct sandbox_spec *spec,
		   struct err *err)
{
	channel_close(&network->link);
	network->link = (struct channel){ .fd = link };
	while (network->held_count)
		close(network->held[--network->held_count].fd);
	network->handed_over = false;
	if (!network->mediator)
		return 0;
	mediator_renew_outlets(network->mediator);
	vec_each(port, &spec->host_ports)
		if (mediator_add_host_port(network->mediator, *port) < 0)
			return fail(err, errno, "--host-port: listen on port %u in the sandbox",
				    *port);
	return 0;
}

/* IPv6 may be switched off. */
static int listen_on_spares(struct sandbox_network *network)
{
	if (listen(network->spares[0], SOMAXCONN) < 0)
		return -1;
	network_hold(network, LISTENER_REDIRECTED, LINK_SPARE_PORT, network->spares[0]);
	if (listen(network->spares[1], SOMAXCONN) == 0)
		network_hold(network, LISTENER_REDIRECTED, LINK_SPARE_PORT, network->spares[1]);
	return 0;
}

static int redirect_all(struct sandbox_network *network)
{
	errno = EOPNOTSUPP;
	if (!network->armed && !network->mediator)
		return -1;
	if (network->armed && !network->redirects_all &&
	    (network->spec->contained ? listen_on_spares(network) : firewall_redirect_all()) < 0)
		return -1;
	network->redirects_all = true;
	return 0;
}

static int carry_out(struct sandbox_network *network, const struct message *request,
		     struct buf *payload, int *fd)
{
	struct mediator *mediator = network->mediator;
	struct holders_query query;

	if (request->type == MESSAGE_FIND_HOLDERS && request->len == sizeof(query)) {
		memcpy(&query, request->payload, sizeof(query));
		if (mediator)
			mediator_find_holders(mediator, query.serial, payload);
		else
			holders_find(&query, payload);
		return 0;
	}
	if (request->type == MESSAGE_CONNECT_IPV4 || request->type == MESSAGE_CONNECT_IPV6) {
		int family = request->type == MESSAGE_CONNECT_IPV4 ? AF_INET : AF_INET6;

		return *fd = mediator ? mediator_connect(mediator, family, request->number)
				      : loopback_connect(family, request->number);
	}
	if (request->type == MESSAGE_LISTEN)
		return mediator ? mediator_add_host_port(mediator, request->number)
				: listen_on_loopback(network, LISTENER_HOST_PORT, request->number);
	errno = EINVAL;
	return request->type == MESSAGE_REDIRECT_ALL ? redirect_all(network) : -1;
}

static void answer(struct sandbox_network *network, const struct message *request)
{
	autobuf struct buf payload = { 0 };
	autoclose int fd = -1;
	/* With neither, the loopback interface would be the host's. */
	bool has_own = network->spec->mounts.len || network->mediator;

	errno = EOPNOTSUPP;
	int result = has_own ? carry_out(network, request, &payload, &fd) : -1;
	if (result < 0)
		channel_send(&network->link, MESSAGE_FAILED, (uint32_t)errno, NULL, 0);
	else
		channel_send_fds(&network->link, MESSAGE_DONE, payload.data, payload.len, &fd,
				 fd >= 0);
	channel_flush(&network->link);
}

size_t network_prepare(const struct sandbox_network *network,
		       struct pollfd polls[NETWORK_POLLS_MAX])
{
	if (!network->spec || network->link.closed)
		return 0;
	polls[0] = (struct pollfd){ network->link.fd, POLLIN, 0 };
	for (size_t i = 0; i < network->held_count; i++)
		polls[i + 1] = (struct pollfd){ network->held[i].fd, POLLIN, 0 };
	return network->held_count + 1;
}

void network_pump(struct sandbox_network *network, const struct pollfd *polls, size_t count)
{
	struct message request;
	bool used = false;

	for (size_t i = 0; i < count; i++)
		used |= polls[i].revents != 0;
	if (!used) {
		if (clock_wait_ms(network->arm_ms) == 0)
			network_arm(network);
		return;
	}

	/* The word goes first, so that the gate starts while we arm. It reads no query until then.
	 */
	if (!network->handed_over) {
		channel_send(&network->link, MESSAGE_GO, 0, NULL, 0);
		channel_flush(&network->link);
		network_arm(network);
		hand_over(network);
	}
	channel_transfer(&network->link, polls[0].revents);
	while (channel_next(&network->link, &request))
		answer(network, &request);
}

void network_finish(struct sandbox_network *network)
{
	struct pollfd polls[NETWORK_POLLS_MAX];

	mediator_finish(network->mediator);
	network->mediator = NULL;

	size_t count = network_prepare(network, polls);
	if (count > 1 && poll(polls + 1, count - 1, 0) > 0)
		hand_over(network);
	if (network->arm_ms)
		report_unrouted(network);
	network->spec = NULL;
	network->arm_ms = 0;
}
