/*
 * Edits rules on the user's word. A policy's own rules are never taken out: its grants are
 * overruled by a denial, and its denials stand.
 */
#include "sandbox/live_rules.h"

#include <ifaddrs.h>

#include "base/buf.h"
#include "base/text.h"
#include "policy/value.h"

#define BY_ALLOW "hutch allow "
#define BY_REVOKE "hutch revoke "
#define PORT_OPTION "--host-port "
#define DENIALS_NAMED_MAX 3

int rule_change_parse(struct arena *arena, const char *text, bool is_port,
		      struct rule_change *change, struct err *err)
{
	uint64_t unused;

	*change = (struct rule_change){ 0 };
	if (!is_port)
		return target_parse(arena, text, &change->target, err);
	return value_host_port(text, &unused, err) < 0 ? -1
						       : port_pair_parse(text, &change->ports, err);
}

const char *rule_change_value(struct arena *arena, const struct rule_change *change)
{
	const struct port_pair *ports = &change->ports;

	if (!ports->inside)
		return target_text(arena, &change->target);
	return ports->host == ports->inside
		       ? arena_printf(arena, "%u", ports->host)
		       : arena_printf(arena, "%u:%u", ports->host, ports->inside);
}

const char *rule_change_text(struct arena *arena, const struct rule_change *change)
{
	return arena_printf(arena, "%s%s", change->ports.inside ? PORT_OPTION : "",
			    rule_change_value(arena, change));
}

const char *rule_change_origin(struct arena *arena, const struct rule_change *change, bool grants)
{
	return arena_printf(arena, "%s%s", grants ? BY_ALLOW : BY_REVOKE,
			    rule_change_text(arena, change));
}

bool rule_change_of_origin(struct arena *arena, const char *origin, struct rule_change *change,
			   bool *grants)
{
	const char *allowed = text_after(origin, BY_ALLOW);
	const char *text = allowed ? allowed : text_after(origin, BY_REVOKE);
	const char *port = text ? text_after(text, PORT_OPTION) : NULL;
	struct err unused;

	*grants = allowed;
	return text && rule_change_parse(arena, port ? port : text, port, change, &unused) == 0;
}

bool rule_is_revoke(struct arena *arena, const char *origin, struct target *target, bool *saved)
{
	const char *in_file = text_after(origin, "deny: ");
	struct err unused;

	*saved = in_file && strstr(in_file, "/repos/") && strstr(in_file, "/" SAVED_FILE_NAME ":");

	const char *text = *saved ? in_file : text_after(origin, BY_REVOKE);
	return text && target_parse(arena, arena_copy(arena, text, strcspn(text, " ")), target,
				    &unused) == 0;
}

static bool rule_is_adjustable(const char *origin, const char *saved_file)
{
	return text_after(origin, BY_ALLOW) || text_after(origin, BY_REVOKE) ||
	       (saved_file && strstr(origin, saved_file));
}

static bool same_host(const struct target *one, const struct target *other)
{
	return text_equal(one->host.text, other->host.text);
}

/* Whether `outer` has one of the ports of `inner`, or all of them where that is every port. */
static bool ports_meet(const struct target *outer, const struct target *inner)
{
	vec_each(port, &inner->ports)
		if (target_has_port(outer, *port))
			return true;
	return !outer->ports.len;
}

static bool targets_overlap(const struct target *one, const struct target *other)
{
	return host_patterns_meet(&one->host, &other->host) &&
	       (ports_meet(one, other) || ports_meet(other, one));
}

/* Takes the ports of `less` out of `target`, and tells whether any are left. */
static bool subtract(struct arena *arena, struct target *target, const struct target *less)
{
	struct target rest = { .host = target->host };

	if (!target->ports.len)
		return less->ports.len > 0;
	vec_each(port, &target->ports)
		if (!target_has_port(less, *port))
			vec_push(arena, &rest.ports, *port);
	*target = rest;
	return rest.ports.len > 0;
}

struct rules_edit rules_edit_begin(struct arena *arena, const struct egress_rules *rules,
				   const char *saved_file)
{
	struct rules_edit edit = { arena, *rules, saved_file };

	/* A full list moves when it grows, and no item is ever changed in place. */
	edit.rules.endpoints.cap = rules->endpoints.len;
	edit.rules.denials.cap = rules->denials.len;
	edit.rules.host_ports.cap = rules->host_ports.len;
	return edit;
}

static const struct endpoint *find_grant(const struct egress_rules *rules,
					 const struct target *target)
{
	vec_each(endpoint, &rules->endpoints)
		if (targets_overlap(&endpoint->target, target))
			return endpoint;
	return NULL;
}

static bool is_own_address(const struct address *address)
{
	struct ifaddrs *all;
	struct address own;
	uint32_t port;
	bool found = false;

	if (getifaddrs(&all) < 0)
		return false; /* the gate checks this again */
	for (const struct ifaddrs *one = all; one && !found; one = one->ifa_next)
		found = one->ifa_addr && address_from_socket(one->ifa_addr, &own, &port) &&
			address_equal(&own, address);
	freeifaddrs(all);
	return found;
}

static int check_reachable(const struct host_pattern *host, struct err *err)
{
	if (host_pattern_check_reachable(host, err) < 0)
		return -1;
	if (host->kind == HOST_NETWORK && host->network.prefix_bits == 8 * sizeof(struct address) &&
	    is_own_address(&host->network.first))
		return fail(err, 0,
			    "%s is this machine, which no rule opens; for a port of its loopback "
			    "use --host-port PORT",
			    host->text);
	return 0;
}

static bool stands_in_way(const struct denial *denial, const struct target *target)
{
	return host_pattern_covers(&denial->target.host, &target->host) &&
	       ports_meet(&denial->target, target);
}

/* Any name may lead into a network, and a connection to an address may ask for any name. */
static bool may_overrule(const struct egress_rules *rules, const struct target *denied)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->target.host.kind == HOST_NETWORK &&
		    (ports_meet(&endpoint->target, denied) ||
		     ports_meet(denied, &endpoint->target)))
			return true;
	return denied->host.kind == HOST_NETWORK || find_grant(rules, denied);
}

/* Takes `target` out of a denial that `hutch revoke` made, and tells whether any of it is left. */
static bool lift(const struct rules_edit *edit, struct denial *denial, const struct target *target)
{
	if (same_host(&denial->target, target) && !subtract(edit->arena, &denial->target, target))
		return false;
	/* A wider one can go if it overrules nothing. */
	return !stands_in_way(denial, target) || !text_after(denial->origin, BY_REVOKE) ||
	       may_overrule(&edit->rules, &denial->target);
}

static int lift_denials(struct rules_edit *edit, struct rule_change *change, struct err *err)
{
	const struct target *target = &change->target;
	struct egress_rules kept = { 0 };

	vec_each(old, &edit->rules.denials) {
		struct denial denial = *old;
		bool adjustable = rule_is_adjustable(denial.origin, edit->saved_file);
		bool stays = !adjustable || lift(edit, &denial, target);

		change->changed |= !stays || denial.target.ports.len != old->target.ports.len;
		if (!stays)
			continue;
		if (stands_in_way(&denial, target))
			return fail(err, 0, "%s is denied by %s, and a denial beats a grant; %s",
				    target_text(edit->arena, target), denial.origin,
				    adjustable ? "allow the whole of that to lift it"
					       : "take that rule out and start the sandbox again");
		vec_push(edit->arena, &kept.denials, denial);
	}
	edit->rules.denials = kept.denials;
	return 0;
}

static const char *list_denied(const struct rules_edit *edit, const struct target *target)
{
	autobuf struct buf list = { 0 };
	strings parts = { 0 };

	vec_each(denial, &edit->rules.denials)
		if (targets_overlap(&denial->target, target))
			strings_add(edit->arena, &parts, target_text(edit->arena, &denial->target));
	for (size_t i = 0; i < parts.len && i < DENIALS_NAMED_MAX; i++)
		buf_printf(&list, "%s%s", i ? ", " : "", parts.items[i]);
	if (parts.len > DENIALS_NAMED_MAX)
		buf_printf(&list, " and %zu more", parts.len - DENIALS_NAMED_MAX);
	return parts.len ? arena_strdup(edit->arena, list.data) : NULL;
}

static int allow_host_port(struct rules_edit *edit, struct rule_change *change, struct err *err)
{
	vec_each(pair, &edit->rules.host_ports) {
		if (pair->inside != change->ports.inside)
			continue;
		if (pair->host == change->ports.host)
			return 0;
		return fail(
			err, 0,
			"port %u of the sandbox leads to the host's port %u; revoke that first, "
			"or choose another with --host-port %u:PORT",
			pair->inside, pair->host, change->ports.host);
	}
	vec_push(edit->arena, &edit->rules.host_ports, change->ports);
	change->changed = true;
	return 0;
}

static bool is_plain(const struct endpoint *endpoint)
{
	return !endpoint->inspected && !endpoint->limits_programs && !endpoint->allowed_ips.len;
}

int rules_edit_allow(struct rules_edit *edit, struct rule_change *change, struct err *err)
{
	struct target missing = change->target;

	if (change->ports.inside)
		return allow_host_port(edit, change, err);
	if (check_reachable(&change->target.host, err) < 0 || lift_denials(edit, change, err) < 0)
		return -1;
	change->denied = list_denied(edit, &change->target);
	vec_each(endpoint, &edit->rules.endpoints)
		if (endpoint->inspected && targets_overlap(&endpoint->target, &change->target))
			change->limited = endpoint->origin;
	vec_each(endpoint, &edit->rules.endpoints)
		if (is_plain(endpoint) && same_host(&endpoint->target, &missing) &&
		    !subtract(edit->arena, &missing, &endpoint->target))
			return 0;

	const char *origin = rule_change_origin(edit->arena, change, true);
	vec_push(edit->arena, &edit->rules.endpoints,
		 (struct endpoint){ .target = change->target, .origin = origin });
	change->changed = true;
	return 0;
}

/* One number stands for either end, as a user may remember either. */
static void revoke_host_port(struct rules_edit *edit, struct rule_change *change)
{
	const struct port_pair *asked = &change->ports;
	struct egress_rules kept = { 0 };

	vec_each(pair, &edit->rules.host_ports) {
		bool host = pair->host == asked->host, inside = pair->inside == asked->inside;

		if (asked->host == asked->inside ? host || inside : host && inside)
			change->changed = true;
		else
			vec_push(edit->arena, &kept.host_ports, *pair);
	}
	edit->rules.host_ports = kept.host_ports;
}

static void withdraw_grants(struct rules_edit *edit, const struct target *target)
{
	struct egress_rules kept = { 0 };

	vec_each(old, &edit->rules.endpoints) {
		struct endpoint endpoint = *old;

		if (!rule_is_adjustable(endpoint.origin, edit->saved_file) ||
		    !same_host(&endpoint.target, target) ||
		    subtract(edit->arena, &endpoint.target, target))
			vec_push(edit->arena, &kept.endpoints, endpoint);
	}
	edit->rules.endpoints = kept.endpoints;
}

/* Whether some port of `target` is not denied yet; those that are go out of it. */
static bool escapes_denials(const struct rules_edit *edit, struct target *target)
{
	vec_each(denial, &edit->rules.denials)
		if (host_pattern_covers(&denial->target.host, &target->host) &&
		    !subtract(edit->arena, target, &denial->target))
			return false;
	return true;
}

static const char *find_other_port(const struct rules_edit *edit, const struct target *target)
{
	vec_each(endpoint, &edit->rules.endpoints) {
		struct target rest = { target->host, endpoint->target.ports };

		if (!host_pattern_covers(&endpoint->target.host, &target->host) ||
		    !escapes_denials(edit, &rest))
			continue;
		if (rest.ports.len)
			rest.ports.len = 1;
		return target_text(edit->arena, &rest);
	}
	return NULL;
}

void rules_edit_revoke(struct rules_edit *edit, struct rule_change *change)
{
	struct target open = change->target;

	if (change->ports.inside) {
		revoke_host_port(edit, change);
		return;
	}
	change->changed = escapes_denials(edit, &open) &&
			  (open.host.kind == HOST_NETWORK || find_grant(&edit->rules, &open));
	withdraw_grants(edit, &change->target);

	const struct endpoint *grant = find_grant(&edit->rules, &change->target);
	const char *origin = rule_change_origin(edit->arena, change, false);
	change->granted = grant ? grant->origin : NULL;
	/* Even with no grant in sight: an allowed name may lead to a revoked address. */
	vec_push(edit->arena, &edit->rules.denials, (struct denial){ change->target, origin });
	change->remains = find_other_port(edit, &change->target);
}
