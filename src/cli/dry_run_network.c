/* Prints what a plan lets in and out. Its text may be a file's; a secret's value is never read. */
#include "cli/dry_run_network.h"

#include "base/buf.h"
#include "base/text.h"
#include "cli/say.h"
#include "sandbox/event_json.h"

static bool shares_ssh_agent(const struct plan *plan)
{
	return plan->gate.ssh_agent && *plan->gate.ssh_agent;
}

static bool is_closed(const struct plan *plan)
{
	return !plan->egress.endpoints.len && !plan->egress.host_ports.len &&
	       !plan->published.len && !shares_ssh_agent(plan);
}

static const char *requests_of(const struct endpoint *endpoint)
{
	return !endpoint->inspected ? NULL : endpoint->audit ? "audit" : "enforce";
}

static strings allowed_ips_of(struct arena *arena, const struct endpoint *endpoint)
{
	strings texts = { 0 };

	vec_each(network, &endpoint->allowed_ips)
		vec_push(arena, &texts, network_text(arena, network));
	return texts;
}

static void print_line(struct arena *arena, const char *label, const char *text)
{
	printf("%-10s %s\n", label, text_escape(arena, text));
}

static void add_words(struct buf *line, const char *lead, const strings *words)
{
	vec_each(word, words)
		buf_printf(line, "%s %s", word == words->items ? lead : "", *word);
}

static void print_endpoint(struct arena *arena, const struct endpoint *endpoint)
{
	strings allowed_ips = allowed_ips_of(arena, endpoint);
	autobuf struct buf line = { 0 };

	buf_add_text(&line, target_text(arena, &endpoint->target));
	add_words(&line, ", at", &allowed_ips);
	add_words(&line, ", for", &endpoint->programs);
	if (endpoint->limits_programs && !endpoint->programs.len)
		buf_add_text(&line, ", for no program");
	if (endpoint->inspected)
		buf_printf(&line, ", request rules %s", endpoint->audit ? "audited" : "enforced");
	buf_printf(&line, " (%s)", endpoint->origin);
	print_line(arena, "allow", line.data);
}

static void print_secret(struct arena *arena, const struct secret *secret)
{
	autobuf struct buf line = { 0 };

	buf_printf(&line, "%s for", secret->name);
	vec_each(target, &secret->targets)
		buf_printf(&line, " %s", target_text(arena, target));
	print_line(arena, "secret", line.data);
}

static void print_ports(struct arena *arena, const struct plan *plan)
{
	vec_each(pair, &plan->published)
		printf("%-10s %s on the host -> %u inside\n", "publish",
		       pair->host ? arena_printf(arena, "%u", pair->host) : "a free port",
		       pair->inside);
	vec_each(pair, &plan->egress.host_ports)
		printf("%-10s %u inside -> %u on the host\n", "host-port", pair->inside,
		       pair->host);
	if (shares_ssh_agent(plan))
		print_line(arena, "ssh-agent", plan->gate.ssh_agent);
}

void dry_run_print_network(struct arena *arena, const struct plan *plan)
{
	print_line(arena, "network",
		   is_closed(plan) ? "its own loopback only"
				   : "its own loopback, and what follows");
	vec_each(endpoint, &plan->egress.endpoints)
		print_endpoint(arena, endpoint);
	vec_each(denial, &plan->egress.denials)
		print_line(arena, "deny",
			   arena_printf(arena, "%s (%s)", target_text(arena, &denial->target),
					denial->origin));
	vec_each(secret, &plan->egress.secrets)
		print_secret(arena, secret);
	vec_each(header, &plan->egress.secret_headers)
		print_line(arena, "header", arena_printf(arena, "%s takes secrets", *header));
	print_ports(arena, plan);
}

static json_t *rule_json(const struct target *target, const char *origin)
{
	json_t *whole = json_from_target(target);

	json_object_set_new(whole, "rule", say_json_text(origin));
	return whole;
}

static json_t *endpoint_json(struct arena *arena, const struct endpoint *endpoint)
{
	json_t *whole = rule_json(&endpoint->target, endpoint->origin);
	strings allowed_ips = allowed_ips_of(arena, endpoint);

	json_object_set_new(whole, "binaries",
			    endpoint->limits_programs ? json_from_strings(&endpoint->programs)
						      : json_null());
	json_object_set_new(whole, "allowed_ips",
			    allowed_ips.len ? json_from_strings(&allowed_ips) : json_null());
	json_object_set_new(whole, "requests", say_json_text(requests_of(endpoint)));
	return whole;
}

static json_t *secret_json(const struct secret *secret)
{
	json_t *hosts = json_array();

	vec_each(target, &secret->targets)
		json_array_append_new(hosts, json_from_target(target));
	return json_pack("{s:o, s:o}", "name", say_json_text(secret->name), "hosts", hosts);
}

json_t *dry_run_ports_json(const port_pairs *pairs)
{
	json_t *array = json_array();

	vec_each(pair, pairs)
		json_array_append_new(array, json_pack("{s:i, s:i}", "host_port", (int)pair->host,
						       "port", (int)pair->inside));
	return array;
}

json_t *dry_run_network_json(struct arena *arena, const struct plan *plan)
{
	const struct egress_rules *rules = &plan->egress;
	json_t *allow = json_array(), *deny = json_array(), *secrets = json_array();

	vec_each(endpoint, &rules->endpoints)
		json_array_append_new(allow, endpoint_json(arena, endpoint));
	vec_each(denial, &rules->denials)
		json_array_append_new(deny, rule_json(&denial->target, denial->origin));
	vec_each(secret, &rules->secrets)
		json_array_append_new(secrets, secret_json(secret));
	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:b}", "allow", allow, "deny", deny, "secrets",
		secrets, "secret_headers", json_from_strings(&rules->secret_headers), "publish",
		dry_run_ports_json(&plan->published), "host_ports",
		dry_run_ports_json(&rules->host_ports), "ssh_agent", shares_ssh_agent(plan));
}
