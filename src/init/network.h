/* The supervisor's part in the sandbox's network: it makes the sockets that the gate serves. */
#pragma once

#include <poll.h>

#include "init/mediate/mediator.h"
#include "wire/link.h"
#include "wire/spec.h"

/* Two for each host port, the five that a sandbox can have besides, and the link. */
#define NETWORK_POLLS_MAX (2 * LINK_PORTS_MAX + 6)

struct sandbox_network {
	const struct sandbox_spec *spec; /* NULL once the sandbox is empty */
	struct mediator *mediator;       /* in a degraded launch, if it can have one; else NULL */
	struct channel link, *keeper;
	int counters; /* its /proc/net/snmp, opened early since a short run reads it as it ends */
	int settings; /* the host's /proc/sys/net, until it has been used */
	/* Held until one of them is first used, so that no gate starts for a command that is
	 * offline. */
	struct listener held[NETWORK_POLLS_MAX - 1];
	size_t held_count;
	int spares[2];       /* in a container: LINK_SPARE_PORT for IPv4 and IPv6 */
	int arm_error;       /* in a container: why it could not be armed while that was possible */
	bool lacks_nftables; /* that is why network_open() failed */
	bool armed, redirects_all, handed_over;
	uint64_t arm_ms; /* when to arm in any case; 0 once that was tried */
};

/* The supervisor's steps, in order: before the spec and the link arrive, after the mounts, and in
 * the namespace. */
void network_begin(struct sandbox_network *network, const struct sandbox_spec *spec,
		   struct channel *keeper);
int network_open_agent(struct sandbox_network *network, struct err *err);
int network_open(struct sandbox_network *network, struct err *err);

/* In a degraded launch, in their place: takes over the listener of a spawner. Sets errno. */
int network_mediate(struct sandbox_network *network, int listener, pid_t spawner);
/* For a new keeper of such a launch: takes over its link, and opens the host ports of its spec. */
int network_relink(struct sandbox_network *network, int link, const struct sandbox_spec *spec,
		   struct err *err);
/* Takes over `fd`, for the gate to serve. Fails if that is -1. */
int network_hold(struct sandbox_network *network, enum listener_kind kind, uint32_t port, int fd);

/* As the command starts: arms the firewall, or sets when to. A failure is told to the keeper. */
void network_start(struct sandbox_network *network);

/* Gives the number of entries that it filled. */
size_t network_prepare(const struct sandbox_network *network,
		       struct pollfd polls[NETWORK_POLLS_MAX]);
void network_pump(struct sandbox_network *network, const struct pollfd *polls, size_t count);
/* Once the sandbox is empty: hands over what its last processes left. */
void network_finish(struct sandbox_network *network);
