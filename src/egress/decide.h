/* The decisions on what may leave: pure, and denying by default. */
#pragma once

#include "egress/event.h"
#include "egress/rules.h"

/* One connection out of the sandbox. */
struct flow {
	const char *name;       /* canonical; NULL when it went to an address */
	struct address address; /* that address */
	uint32_t port;
	/* For each process that holds the socket: its executable, then those of its ancestors. */
	VEC(strings) holders;
	/* What a name was dialled at. Zero before that, and when a proxy resolves it. */
	struct address reached;
};

/* Zeroed, it denies. Its text lives as long as the rules and the arena that made it. */
struct verdict {
	enum outcome outcome;
	enum cause cause;
	const char *rule, *detail; /* as in an event */
};

/* A request, as the client sent it. */
struct request_line {
	const char *method;
	const char *target; /* in origin form: the path, and the query if there is one */
};

/* Whether an endpoint is about this flow: its host, its port and its programs. */
bool endpoint_matches(const struct endpoint *endpoint, const struct flow *flow);

/* Whether some rule may let a connection to this name out. */
bool decide_name(const struct egress_rules *rules, const char *name);
/* Whether the verdicts on this flow depend on its `holders`. */
bool flow_needs_holders(const struct egress_rules *rules, const struct flow *flow);
/* Before anything is looked up or dialled. */
struct verdict decide_flow(struct arena *arena, const struct egress_rules *rules,
			   const struct flow *flow);
/* On an address that an allowed flow leads to. `own` lists the host's addresses. */
struct verdict decide_address(struct arena *arena, const struct egress_rules *rules,
			      const struct flow *flow, const struct address *address,
			      const struct address *own, size_t own_count);
/* Whether the flow may only go to `allowed_ips`, so that a proxy cannot be left to resolve it. */
bool flow_pins_addresses(const struct egress_rules *rules, const struct flow *flow);
/*
 * On a TLS server name, or on a Host without its port, as the client wrote it. A flow to a name
 * must give that name; one to an address may give any that is neither denied nor inspected.
 */
struct verdict decide_claimed_name(struct arena *arena, const struct egress_rules *rules,
				   const struct flow *flow, const char *claimed);

/* Whether request rules govern the flow, which must then be HTTP/1. */
bool flow_is_inspected(const struct egress_rules *rules, const struct flow *flow);
/* Whether this secret, or any, may be put into the flow's requests. */
bool flow_takes_secret(const struct egress_rules *rules, const struct flow *flow,
		       const struct secret *secret);
bool flow_takes_secrets(const struct egress_rules *rules, const struct flow *flow);
/*
 * Allows every request of a flow that is not inspected, and leaves its target as it is. Otherwise
 * `forward` is the target that the rules were matched against, with its dot segments resolved.
 */
struct verdict decide_request(struct arena *arena, const struct egress_rules *rules,
			      const struct flow *flow, const struct request_line *request,
			      const char **forward);

/* Whether a package manager that only installs would send this request. */
bool request_only_fetches(const struct request_line *request);
/* Whether a secret may go into a header of this name, in any case. */
bool header_takes_secrets(const struct egress_rules *rules, const char *name);
