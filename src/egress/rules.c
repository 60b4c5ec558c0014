/* The encoding of rules, and secrets as options name them. That text is untrusted. */
#include "egress/rules.h"

#include <stdlib.h>

#include "base/sha256.h"
#include "base/text.h"

#define TOKEN_LIKE_LEN 16
#define NAME_START "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
#define NAME_BYTES NAME_START "0123456789"

static void network_codec(struct codec *codec, struct network *network)
{
	codec_raw(codec, network->first.bytes, sizeof(network->first.bytes));
	codec_u32(codec, &network->prefix_bits);
	codec->failed |= network->prefix_bits > 8 * sizeof(network->first.bytes);
}

static void target_codec(struct codec *codec, struct target *target)
{
	codec_u32(codec, &target->host.kind);
	codec->failed |= target->host.kind >= HOST_KINDS;
	codec_text(codec, &target->host.text);
	network_codec(codec, &target->host.network);
	codec_list(codec, &target->ports);
	vec_each(port, &target->ports)
		codec_u32(codec, port);
}

static void request_rules_codec(struct codec *codec, request_rules *rules)
{
	codec_list(codec, rules);
	vec_each(rule, rules) {
		codec_text(codec, &rule->method);
		codec_text(codec, &rule->path);
		codec_text(codec, &rule->origin);
		codec_list(codec, &rule->query);
		vec_each(query, &rule->query) {
			codec_text(codec, &query->key);
			codec_strings(codec, &query->globs);
		}
	}
}

static void endpoint_codec(struct codec *codec, struct endpoint *endpoint)
{
	target_codec(codec, &endpoint->target);
	codec_text(codec, &endpoint->origin);
	codec_bool(codec, &endpoint->limits_programs);
	codec_strings(codec, &endpoint->programs);
	codec_list(codec, &endpoint->allowed_ips);
	vec_each(network, &endpoint->allowed_ips)
		network_codec(codec, network);
	codec_bool(codec, &endpoint->inspected);
	codec_bool(codec, &endpoint->audit);
	codec_bool(codec, &endpoint->allow_encoded_slash);
	codec_text(codec, &endpoint->path);
	request_rules_codec(codec, &endpoint->rules);
	request_rules_codec(codec, &endpoint->deny_rules);
	codec_bool(codec, &endpoint->skip_tls);
}

static void secret_codec(struct codec *codec, struct secret *secret)
{
	codec_text(codec, &secret->name);
	codec_text(codec, &secret->placeholder);
	codec_text(codec, &secret->value);
	codec_bool(codec, &secret->only_fetches);
	codec_list(codec, &secret->targets);
	vec_each(target, &secret->targets)
		target_codec(codec, target);
}

void egress_rules_codec(struct codec *codec, struct egress_rules *rules)
{
	codec_list(codec, &rules->endpoints);
	vec_each(endpoint, &rules->endpoints)
		endpoint_codec(codec, endpoint);
	codec_list(codec, &rules->denials);
	vec_each(denial, &rules->denials) {
		target_codec(codec, &denial->target);
		codec_text(codec, &denial->origin);
	}
	codec_list(codec, &rules->secrets);
	vec_each(secret, &rules->secrets)
		secret_codec(codec, secret);
	codec_strings(codec, &rules->secret_headers);
	codec_list(codec, &rules->host_ports);
	vec_each(pair, &rules->host_ports) {
		codec_u32(codec, &pair->host);
		codec_u32(codec, &pair->inside);
	}
}

bool egress_rules_need_authority(const struct egress_rules *rules)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->inspected)
			return true;
	return rules->secrets.len > 0;
}

bool egress_rules_allow_addresses(const struct egress_rules *rules)
{
	vec_each(endpoint, &rules->endpoints)
		if (endpoint->target.host.kind == HOST_NETWORK ||
		    endpoint->target.host.kind == HOST_ANY)
			return true;
	return false;
}

/* What the caller's shell makes of "$TOKEN@HOST" may pass for a name. */
static bool looks_like_a_value(const char *name)
{
	return strlen(name) >= TOKEN_LIKE_LEN && strpbrk(name, "0123456789") &&
	       strpbrk(name, "abcdefghijklmnopqrstuvwxyz") && !getenv(name);
}

int secret_parse(struct arena *arena, const char *text, struct secret *secret, struct err *err)
{
	size_t len = strspn(text, NAME_BYTES);
	struct secret parsed = { .name = arena_copy(arena, text, len) };

	/* No message quotes the text, which may be the value itself. */
	if (strchr(text, '='))
		return fail(err, 0,
			    "expected NAME@HOST and no value, which others could read here: export "
			    "NAME, and hutch takes the value from its environment");
	if (looks_like_a_value(parsed.name))
		return fail(err, 0,
			    "that looks like a token, not the name of a variable: write the name "
			    "without '$'");
	if (!strspn(text, NAME_START) || text[len] != '@' || !text[len + 1])
		return fail(err, 0,
			    "expected the name of a variable without '$', then '@' and the host "
			    "that gets its value, as in GITHUB_TOKEN@api.github.com");
	for (char *rest = arena_strdup(arena, text + len + 1); rest;) {
		struct target target;

		if (target_parse(arena, strsep(&rest, ","), &target, err) < 0 ||
		    host_pattern_check_reachable(&target.host, err) < 0)
			return -1;
		vec_push(arena, &parsed.targets, target);
	}
	parsed.placeholder = secret_placeholder(arena, parsed.name);
	*secret = parsed;
	return 0;
}

/* Only the frame has dashes, so one placeholder cannot start inside another. */
const char *secret_placeholder(struct arena *arena, const char *name)
{
	char *word = arena_strdup(arena, name);

	for (char *at = word; *at; at++)
		if (!strchr(NAME_BYTES, *at))
			*at = '_';
	return arena_printf(arena, "hutch-placeholder-%s-%.16s", word,
			    sha256_hex(arena, name, strlen(name)));
}
