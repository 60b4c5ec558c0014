/* The decisions on names, connections and addresses. It trusts the rules, and nothing in a flow. */
#include "egress/decide.h"

#include "base/text.h"
#include "egress/glob.h"

static struct verdict allowed(const char *rule)
{
	return (struct verdict){ OUTCOME_ALLOWED, CAUSE_NONE, rule, NULL };
}

static struct verdict denied(enum cause cause, const char *rule, const char *detail)
{
	return (struct verdict){ OUTCOME_DENIED, cause, rule, detail };
}

static bool target_matches(const struct target *target, const struct flow *flow)
{
	if (!target_has_port(target, flow->port))
		return false;
	if (flow->name)
		return host_pattern_matches(&target->host, flow->name);
	return target->host.kind == HOST_NETWORK &&
	       network_contains(&target->host.network, &flow->address);
}

static bool in_allowed_ips(const struct endpoint *endpoint, const struct address *address)
{
	vec_each(network, &endpoint->allowed_ips)
		if (network_contains(network, address))
			return true;
	return false;
}

/* An endpoint without a host is about every name, until it is known where the name leads. */
static bool place_matches(const struct endpoint *endpoint, const struct flow *flow)
{
	const struct address *address = flow->name ? &flow->reached : &flow->address;

	if (endpoint->target.host.kind != HOST_ANY)
		return target_matches(&endpoint->target, flow);
	return target_has_port(&endpoint->target, flow->port) &&
	       ((flow->name && address_equal(address, &(struct address){ 0 })) ||
		in_allowed_ips(endpoint, address));
}

static bool chain_is_listed(const struct endpoint *endpoint, const strings *chain)
{
	vec_each(program, chain)
		vec_each(glob, &endpoint->programs)
			if (text_equal(*glob, *program) || glob_matches(*glob, '/', *program))
				return true;
	return false;
}

/* The first holder that the endpoint does not list, or NULL. */
static const strings *find_stranger(const struct endpoint *endpoint, const struct flow *flow)
{
	vec_each(chain, &flow->holders)
		if (!chain_is_listed(endpoint, chain))
			return chain;
	return NULL;
}

bool endpoint_matches(const struct endpoint *endpoint, const struct flow *flow)
{
	return place_matches(endpoint, flow) &&
	       (!endpoint->limits_programs ||
		(flow->holders.len && !find_stranger(endpoint, flow)));
}

static bool holds_or_carries(const struct network *network, const struct address *address)
{
	struct address embedded[2];

	for (size_t i = address_embedded(address, embedded); i > 0; i--)
		if (network_contains(network, &embedded[i - 1]))
			return true;
	return network_contains(network, address);
}

static const struct denial *find_name_denial(const struct egress_rules *rules, const char *name,
					     uint32_t port)
{
	vec_each(denial, &rules->denials)
		if (target_has_port(&denial->target, port) &&
		    host_pattern_matches(&denial->target.host, name))
			return denial;
	return NULL;
}

static const struct denial *find_address_denial(const struct egress_rules *rules,
						const struct address *address, uint32_t port)
{
	vec_each(denial, &rules->denials)
		if (denial->target.host.kind == HOST_NETWORK &&
		    target_has_port(&denial->target, port) &&
		    holds_or_carries(&denial->target.host.network, address))
			return denial;
	return NULL;
}

static bool has_open_port(const struct egress_rules *rules, const struct target *target,
			  const char *name)
{
	vec_each(port, &target->ports)
		if (!find_name_denial(rules, name, *port))
			return true;
	/* Only a denial of every port covers port 0. */
	return !target->ports.len && !find_name_denial(rules, name, 0);
}

bool decide_name(const struct egress_rules *rules, const char *name)
{
	vec_each(endpoint, &rules->endpoints)
		if (host_pattern_matches(&endpoint->target.host, name) &&
		    has_open_port(rules, &endpoint->target, name))
			return true;
	return false;
}

bool flow_needs_holders(const struct egress_rules *rules, const struct flow *flow)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->limits_programs && place_matches(endpoint, flow))
			return true;
	return false;
}

/* What holds for an address whichever endpoint leads to it. */
static struct verdict screen_address(struct arena *arena, const struct egress_rules *rules,
				     const struct address *address, uint32_t port)
{
	static const struct {
		enum cause cause;
		const char *what;
	} barred[ADDRESS_PUBLIC + 1] = {
		[ADDRESS_UNROUTABLE] = { CAUSE_NEVER_ADDRESS, "not routable" },
		[ADDRESS_LOOPBACK] = { CAUSE_OWN_ADDRESS, "a loopback address" },
		[ADDRESS_LINK_LOCAL] = { CAUSE_NEVER_ADDRESS, "link-local or a metadata service" },
	};
	enum address_class class = address_classify(address);
	const struct denial *denial = find_address_denial(rules, address, port);

	if (barred[class].what)
		return denied(barred[class].cause, NULL,
			      arena_printf(arena, "%s is %s", address_text(arena, address),
					   barred[class].what));
	if (denial)
		return denied(
			CAUSE_DENY_RULE, denial->origin,
			arena_printf(arena, "a rule denies %s", address_text(arena, address)));
	return allowed(NULL);
}

static struct verdict screen_name(const struct egress_rules *rules, const char *name, uint32_t port)
{
	const struct denial *denial = find_name_denial(rules, name, port);

	return denial ? denied(CAUSE_DENY_RULE, denial->origin, "a rule denies it") : allowed(NULL);
}

static struct verdict refuse_program(struct arena *arena, const struct endpoint *endpoint,
				     const struct flow *flow)
{
	const strings *chain = find_stranger(endpoint, flow);

	if (!chain || !chain->len)
		return denied(CAUSE_PROGRAM, endpoint->origin,
			      "the program that connected could not be identified");
	return denied(CAUSE_PROGRAM, endpoint->origin,
		      arena_printf(arena, "%s is not among the allowed binaries", chain->items[0]));
}

struct verdict decide_flow(struct arena *arena, const struct egress_rules *rules,
			   const struct flow *flow)
{
	struct verdict verdict = flow->name
					 ? screen_name(rules, flow->name, flow->port)
					 : screen_address(arena, rules, &flow->address, flow->port);

	if (verdict.outcome == OUTCOME_DENIED)
		return verdict;
	vec_each(endpoint, &rules->endpoints)
		if (endpoint_matches(endpoint, flow))
			return allowed(endpoint->origin);
	vec_each(endpoint, &rules->endpoints)
		if (place_matches(endpoint, flow))
			return refuse_program(arena, endpoint, flow);
	vec_each(secret, &rules->secrets)
		vec_each(target, &secret->targets)
			if (flow->name && host_pattern_matches(&target->host, flow->name))
				return denied(
					CAUSE_NO_RULE, NULL,
					arena_printf(arena,
						     "no rule allows it, and the secret %s goes "
						     "there only if --secret names this port",
						     secret->name));
	return denied(CAUSE_NO_RULE, NULL, "no rule allows it");
}

/* Anyone can get a name under some wildcard, and point it into the user's network. */
static struct verdict admit(struct arena *arena, const struct endpoint *endpoint,
			    const struct address *address)
{
	if (endpoint->allowed_ips.len && !in_allowed_ips(endpoint, address))
		return denied(CAUSE_ALLOWED_IPS, endpoint->origin,
			      arena_printf(arena, "%s is outside allowed_ips",
					   address_text(arena, address)));
	if (!endpoint->allowed_ips.len && endpoint->target.host.kind == HOST_WILDCARD &&
	    address_classify(address) != ADDRESS_PUBLIC)
		return denied(CAUSE_PRIVATE, endpoint->origin,
			      arena_printf(arena,
					   "%s is private, and only a wildcard allows the name",
					   address_text(arena, address)));
	return allowed(endpoint->origin);
}

struct verdict decide_address(struct arena *arena, const struct egress_rules *rules,
			      const struct flow *flow, const struct address *address,
			      const struct address *own, size_t own_count)
{
	struct verdict verdict = screen_address(arena, rules, address, flow->port);
	struct flow undialled = *flow;

	if (verdict.outcome == OUTCOME_DENIED)
		return verdict;
	for (size_t i = 0; i < own_count; i++)
		if (holds_or_carries(&(struct network){ own[i], 8 * sizeof(own[i]) }, address))
			return denied(CAUSE_OWN_ADDRESS, NULL,
				      arena_printf(arena, "%s is this machine",
						   address_text(arena, address)));
	undialled.reached = (struct address){ 0 };
	verdict = denied(CAUSE_NO_RULE, NULL, "no rule allows it");
	vec_each(endpoint, &rules->endpoints)
		if (verdict.outcome == OUTCOME_DENIED && endpoint_matches(endpoint, &undialled))
			verdict = admit(arena, endpoint, address);
	return verdict;
}

bool flow_pins_addresses(const struct egress_rules *rules, const struct flow *flow)
{
	bool pinned = false;

	vec_each(endpoint, &rules->endpoints) {
		if (!endpoint_matches(endpoint, flow))
			continue;
		if (!endpoint->allowed_ips.len)
			return false;
		pinned = true;
	}
	return pinned;
}

/* The rules on requests to a name do not match a flow to its address. */
static struct verdict screen_claim(struct arena *arena, const struct egress_rules *rules,
				   const char *name, uint32_t port)
{
	struct verdict verdict = screen_name(rules, name, port);

	vec_each(endpoint, &rules->endpoints)
		if (verdict.outcome != OUTCOME_DENIED && endpoint->inspected &&
		    endpoint->target.host.kind != HOST_ANY &&
		    target_matches(&endpoint->target, &(struct flow){ .name = name, .port = port }))
			verdict = denied(CAUSE_OTHER_NAME, endpoint->origin,
					 arena_printf(arena,
						      "it asked the server for %s, which has "
						      "request rules; connect to that name",
						      name));
	return verdict;
}

struct verdict decide_claimed_name(struct arena *arena, const struct egress_rules *rules,
				   const struct flow *flow, const char *claimed)
{
	const char *name = host_name_canonical(arena, claimed, strlen(claimed));
	struct host_pattern host;
	struct err unused;

	if (flow->name && name && text_equal(name, flow->name))
		return allowed(NULL);
	if (flow->name)
		return denied(CAUSE_OTHER_NAME, NULL,
			      arena_printf(arena, "it asked the server for '%.*s'",
					   HOST_NAME_LEN_MAX, claimed));
	if (name)
		return screen_claim(arena, rules, name, flow->port);
	if (!strchr(claimed, '/') && host_pattern_parse(arena, claimed, &host, &unused) == 0 &&
	    host.kind == HOST_NETWORK)
		return screen_address(arena, rules, &host.network.first, flow->port);
	return denied(CAUSE_OTHER_NAME, NULL,
		      arena_printf(arena, "it asked the server for '%.*s', which is no host",
				   HOST_NAME_LEN_MAX, claimed));
}

bool flow_is_inspected(const struct egress_rules *rules, const struct flow *flow)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->inspected && endpoint_matches(endpoint, flow))
			return true;
	return false;
}

static bool flow_skips_tls(const struct egress_rules *rules, const struct flow *flow)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->skip_tls && endpoint_matches(endpoint, flow))
			return true;
	return false;
}

bool flow_takes_secret(const struct egress_rules *rules, const struct flow *flow,
		       const struct secret *secret)
{
	vec_each(target, &secret->targets)
		if (target_matches(target, flow))
			return !flow_skips_tls(rules, flow);
	return false;
}

bool flow_takes_secrets(const struct egress_rules *rules, const struct flow *flow)
{
	vec_each(secret, &rules->secrets)
		if (flow_takes_secret(rules, flow, secret))
			return true;
	return false;
}

bool header_takes_secrets(const struct egress_rules *rules, const char *name)
{
	static const char *const usual[] = { "authorization", "x-api-key", "x-goog-api-key" };

	array_each(header, usual)
		if (strcasecmp(*header, name) == 0)
			return true;
	vec_each(header, &rules->secret_headers)
		if (strcasecmp(*header, name) == 0)
			return true;
	return false;
}

bool request_only_fetches(const struct request_line *request)
{
	static const char *const methods[] = { "GET", "HEAD", "OPTIONS" };
	/* Questions that are too long for a URL. */
	static const char *const posted[] = {
		"/git-upload-pack",
		"/-/npm/v1/security/advisories/bulk",
		"/-/npm/v1/security/audits",
		"/-/npm/v1/security/audits/quick",
	};

	array_each(method, methods)
		if (text_equal(request->method, *method))
			return true;
	array_each(ending, posted)
		if (text_equal(request->method, "POST") && text_ends_with(request->target, *ending))
			return !strpbrk(request->target, "?#;");
	return false;
}
