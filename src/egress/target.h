/* Hosts and ports as rules name them. All text is untrusted. */
#pragma once

#include "base/err.h"
#include "egress/address.h"

#define HOST_NAME_LEN_MAX 253

enum host_kind {
	HOST_NAME,
	HOST_WILDCARD,
	HOST_NETWORK,
	HOST_ANY, /* an endpoint that has only `allowed_ips`; no text parses to this */
	HOST_KINDS,
};

struct host_pattern {
	uint32_t kind;
	const char *text; /* canonical: lower case, no final dot, no brackets */
	struct network network;
};

struct target {
	struct host_pattern host;
	VEC(uint32_t) ports; /* empty for every port */
};

/* A host's port and the sandbox's, for --publish and --host-port. */
struct port_pair {
	uint32_t host, inside;
};

typedef VEC(struct port_pair) port_pairs;

/* Lower case and without a final dot. NULL unless it is a host name, which an address is not. */
const char *host_name_canonical(struct arena *arena, const char *text, size_t len);
/* A name, a wildcard, an address or a CIDR. */
int host_pattern_parse(struct arena *arena, const char *text, struct host_pattern *pattern,
		       struct err *err);
/* `name` is canonical. False for a network. */
bool host_pattern_matches(const struct host_pattern *pattern, const char *name);
/* Whether some name or address is in both. */
bool host_patterns_meet(const struct host_pattern *one, const struct host_pattern *other);
/* Whether all of `inner` is in `outer`. */
bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner);
/* Refuses what no rule can open: localhost, loopback, link-local and unroutable addresses. */
int host_pattern_check_reachable(const struct host_pattern *pattern, struct err *err);

/* From 1 to 65535. */
int port_parse(const char *text, uint32_t *port, struct err *err);
/* HOST[:PORT], HOST:* or an http or https URL without a path. No port means 80 and 443. */
int target_parse(struct arena *arena, const char *text, struct target *target, struct err *err);
bool target_has_port(const struct target *target, uint32_t port);
/* Text that parses to the same target again, for one that target_parse() made. */
const char *target_text(struct arena *arena, const struct target *target);
/* "HOST:PORT", with brackets around an IPv6 address. */
const char *host_port_text(struct arena *arena, const char *host, uint32_t port);

/* [HOSTPORT:]PORT. Only HOSTPORT may be 0. */
int port_pair_parse(const char *text, struct port_pair *pair, struct err *err);
