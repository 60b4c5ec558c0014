/* Hosts, targets, ports and secrets: what parses has one spelling, which means the same. */
#include <arpa/inet.h>

#include "base/scope.h"
#include "base/text.h"
#include "egress/rules.h"
#include "fuzz.h"

static void check_name(struct arena *arena, const char *text, size_t len)
{
	const char *name = host_name_canonical(arena, text, len);
	struct host_pattern pattern;
	struct in_addr address;
	struct err err;

	if (!name)
		return;
	require(strlen(name) <= HOST_NAME_LEN_MAX && !inet_aton(name, &address));
	require(text_equal(host_name_canonical(arena, name, strlen(name)), name));
	require(host_pattern_parse(arena, name, &pattern, &err) == 0);
	require(pattern.kind == HOST_NAME && host_pattern_matches(&pattern, name));
}

static void check_host(struct arena *arena, const struct host_pattern *host)
{
	const struct network *network = &host->network;
	char *name = arena_strdup(arena, host->text);

	if (host->kind == HOST_NETWORK) {
		require(network_contains(network, &network->first));
		require(address_classify(&network->first) <= network_classify(network));
		return;
	}
	for (char *star = name; (star = strchr(star, '*'));)
		*star = 'w';
	require(host_name_canonical(arena, name, strlen(name)) && host_pattern_matches(host, name));
	require(!host_pattern_matches(host, arena_printf(arena, "%s.other.example", name)) ||
		text_ends_with(name, ".other.example"));
}

static void check_target(struct arena *arena, const struct target *target)
{
	const char *text = target_text(arena, target);
	struct target again;
	struct err err;

	require(target_parse(arena, text, &again, &err) == 0);
	require(again.host.kind == target->host.kind && again.ports.len == target->ports.len);
	require(again.host.network.prefix_bits == target->host.network.prefix_bits);
	require(address_equal(&again.host.network.first, &target->host.network.first));
	require(text_equal(target_text(arena, &again), text));
	check_host(arena, &target->host);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	autoarena struct arena arena = { 0 };
	autofree char *text = fuzz_text(data, size);
	struct port_pair pair;
	struct target target;
	struct secret secret;
	struct err err;

	check_name(&arena, (const char *)data, size);
	if (target_parse(&arena, text, &target, &err) == 0)
		check_target(&arena, &target);
	if (port_pair_parse(text, &pair, &err) == 0)
		require(pair.host <= UINT16_MAX && pair.inside && pair.inside <= UINT16_MAX);
	if (secret_parse(&arena, text, &secret, &err) == 0) {
		require(secret.targets.len && strstr(secret.placeholder, secret.name));
		vec_each(each, &secret.targets)
			check_target(&arena, each);
	}
	return 0; /* NOLINT(clang-analyzer-unix.Malloc): autofree */
}
