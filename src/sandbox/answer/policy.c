/*
 * The verb `policy`: what is allowed now, in the sandbox's own terms. It leaves out where a rule
 * comes from, what lies behind a mount or a port, what is hidden, and the values of secrets.
 */
#include "base/text.h"
#include "sandbox/answer/verbs.h"
#include "sandbox/event_json.h"

static const char *joined(struct arena *arena, const strings *list, const char *separator)
{
	return list->len ? text_join(arena, list, separator) : "none";
}

static bool is_denied(const struct egress_rules *rules, const struct target *target, uint32_t port)
{
	vec_each(denial, &rules->denials)
		if (host_pattern_covers(&denial->target.host, &target->host) &&
		    target_has_port(&denial->target, port))
			return true;
	return false;
}

/* `hutch revoke` only overrules a policy's grant. Tells whether any port of it is left. */
static bool drop_denied_ports(const struct reply *reply, struct target *target)
{
	const struct egress_rules *rules = &reply->from->plan->egress;
	struct target rest = { .host = target->host };

	if (!target->ports.len)
		return !is_denied(rules, target, 0); /* only a denial of every port covers port 0 */
	vec_each(port, &target->ports)
		if (!is_denied(rules, target, *port))
			vec_push(reply->arena, &rest.ports, *port);
	*target = rest;
	return rest.ports.len > 0;
}

static json_t *tell_rule(struct reply *reply, const char *label, const struct request_rule *rule)
{
	const char *method = *rule->method ? rule->method : "*";
	const char *path = *rule->path ? rule->path : "**";
	json_t *query = json_object();
	autobuf struct buf conditions = { 0 };

	vec_each(key, &rule->query) {
		json_object_set_new(query, key->key, json_from_strings(&key->globs));
		buf_printf(&conditions, " with %s=%s", key->key,
			   joined(reply->arena, &key->globs, "|"));
	}
	reply_say(reply, "    %s %s %s%s", label, method, path, buf_text(&conditions));
	return json_pack("{s:o, s:o, s:o}", "method", json_from_bytes(method), "path",
			 json_from_bytes(path), "query", query);
}

static json_t *tell_request_rules(struct reply *reply, const struct endpoint *endpoint)
{
	const char *path = endpoint->path && *endpoint->path ? endpoint->path : "**";
	json_t *allow = json_array(), *deny = json_array();

	reply_say(reply, "    HTTP requests for the paths %s are %s:", path,
		  endpoint->audit ? "only audited against these rules" : "limited by these rules");
	vec_each(rule, &endpoint->rules)
		json_array_append_new(allow, tell_rule(reply, "allow", rule));
	vec_each(rule, &endpoint->deny_rules)
		json_array_append_new(deny, tell_rule(reply, "deny", rule));
	return json_pack("{s:b, s:o, s:o, s:o}", "enforced", !endpoint->audit, "path",
			 json_from_bytes(path), "allow", allow, "deny", deny);
}

static json_t *tell_endpoint(struct reply *reply, const struct endpoint *endpoint,
			     const struct target *target)
{
	struct arena *arena = reply->arena;
	json_t *object = json_from_target(target);
	strings networks = { 0 };

	reply_say(reply, "  %s", target_text(arena, target));
	vec_each(network, &endpoint->allowed_ips)
		vec_push(arena, &networks, network_text(arena, network));
	if (networks.len) {
		json_object_set_new(object, "allowed_ips", json_from_strings(&networks));
		reply_say(reply, "    only at the addresses: %s", joined(arena, &networks, ", "));
	}
	if (endpoint->limits_programs) {
		json_object_set_new(object, "binaries", json_from_strings(&endpoint->programs));
		reply_say(reply, "    only for the programs: %s",
			  joined(arena, &endpoint->programs, ", "));
	}
	if (endpoint->inspected)
		json_object_set_new(object, "request_rules", tell_request_rules(reply, endpoint));
	return object;
}

static void add_hosts(struct reply *reply)
{
	const struct egress_rules *rules = &reply->from->plan->egress;
	json_t *allow = json_array(), *deny = json_array();
	strings denied = { 0 };

	reply_say(reply, "Allowed hosts (TCP only; no port means 80 and 443):");
	vec_each(endpoint, &rules->endpoints) {
		struct target target = endpoint->target;

		if (drop_denied_ports(reply, &target))
			json_array_append_new(allow, tell_endpoint(reply, endpoint, &target));
	}
	if (!json_array_size(allow))
		reply_say(reply, "  none");
	vec_each(denial, &rules->denials)
		if (strings_add(reply->arena, &denied, target_text(reply->arena, &denial->target)))
			json_array_append_new(deny, json_from_target(&denial->target));
	if (denied.len)
		reply_say(reply, "Denied in any case: %s", joined(reply->arena, &denied, ", "));
	json_object_set_new(reply->data, "allow", allow);
	json_object_set_new(reply->data, "deny", deny);
}

static void add_secrets(struct reply *reply)
{
	json_t *secrets = json_array();

	vec_each(secret, &reply->from->plan->egress.secrets) {
		json_t *hosts = json_array();
		strings texts = { 0 };

		vec_each(target, &secret->targets) {
			json_array_append_new(hosts, json_from_target(target));
			vec_push(reply->arena, &texts, target_text(reply->arena, target));
		}
		json_array_append_new(secrets,
				      json_pack("{s:o, s:o}", "name", json_from_bytes(secret->name),
						"hosts", hosts));
		reply_say(
			reply,
			"Secret %s: its placeholder becomes the real value in HTTPS requests to %s",
			secret->name, joined(reply->arena, &texts, ", "));
	}
	json_object_set_new(reply->data, "secrets", secrets);
}

static void add_ports(struct reply *reply, const char *key, const port_pairs *pairs,
		      const char *what)
{
	json_t *array = json_array();

	vec_each(pair, pairs) {
		json_array_append_new(array, json_integer(pair->inside));
		reply_say(reply, "localhost:%u %s", pair->inside, what);
	}
	json_object_set_new(reply->data, key, array);
}

/* What Landlock would let be written, but a mount does not. A mask is none of these. */
static bool is_sealed(const struct mount_op *op)
{
	const uint32_t basic_tree = MOUNT_BASIC | MOUNT_DIRECTORY | MOUNT_READ_ONLY;

	return op->kind == MOUNT_PROTECT ? !(op->flags & MOUNT_BASIC)
					 : (op->flags & basic_tree) == basic_tree;
}

static void add_paths(struct reply *reply, const char *key, enum access access, const char *heading)
{
	const struct sandbox_spec *spec = &reply->from->plan->spec;
	strings paths = { 0 };

	vec_each(rule, &spec->rules)
		if (rule->access == access)
			strings_add(reply->arena, &paths, rule->path);
	vec_each(op, &spec->mounts)
		if (access == ACCESS_READ && is_sealed(op))
			strings_add(reply->arena, &paths, op->path);
	strings_sort(&paths);
	reply_say(reply, "%s", heading);
	vec_each(path, &paths)
		reply_say(reply, "  %s", *path);
	json_object_set_new(reply->data, key, json_from_strings(&paths));
}

int answer_policy(struct reply *reply)
{
	const struct plan *plan = reply->from->plan;
	bool ssh_agent = plan->spec.ssh_agent && *plan->spec.ssh_agent;

	json_object_set_new(reply->data, "name", json_from_bytes(reply->from->name));
	reply_say(reply,
		  "This is the hutch sandbox %s. `hutch request HOST[:PORT] REASON` asks the "
		  "user for another host.",
		  reply->from->name);
	add_hosts(reply);
	add_secrets(reply);
	add_ports(reply, "host_ports", &plan->egress.host_ports, "leads to the user's machine");
	add_ports(reply, "published_ports", &plan->published,
		  "can be reached from the user's machine");
	json_object_set_new(reply->data, "ssh_agent", json_boolean(ssh_agent));
	if (ssh_agent)
		reply_say(reply, "The user's SSH agent is at $SSH_AUTH_SOCK");
	add_paths(reply, "write", ACCESS_WRITE, "Writable, except for what is read-only below:");
	add_paths(reply, "read", ACCESS_READ, "Read-only, except for what is writable above:");
	return 0;
}
