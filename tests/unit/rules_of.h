/* Rules and flows from text, for the tests of decisions. */
#pragma once

#include "unit.h"

#include "base/text.h"
#include "egress/decide.h"
#include "policy/load.h"
#include "policy/merge.h"

/* A file with these endpoints, for every program. */
#define ENDPOINTS(list) "network_policies: {p: {binaries: [{path: /**}], endpoints: [" list "]}}\n"

static inline struct target target_of(struct arena *arena, const char *text)
{
	struct target target;
	struct err err;

	assert_int_equal(target_parse(arena, text, &target, &err), 0);
	return target;
}

/* Gives them as the gate gets them, after their encoding. */
static inline struct egress_rules as_received(struct arena *arena, struct egress_rules *rules)
{
	autobuf struct buf bytes = { 0 };
	struct egress_rules received = { 0 };
	struct codec codec = codec_writer(&bytes);

	egress_rules_codec(&codec, rules);
	codec = codec_reader(arena, bytes.data, bytes.len);
	egress_rules_codec(&codec, &received);
	assert_true(codec_done(&codec));
	return received;
}

static inline struct egress_rules rules_of(struct arena *arena, const char *text)
{
	struct bytes bytes = { arena_strdup(arena, text), strlen(text) };
	struct egress_rules rules = { 0 };
	struct merged merged = { 0 };
	entries list = { 0 };
	struct secret secret = { 0 };
	struct err err;

	if (load_entries(arena, "p.yaml", bytes, LAYER_FILE, &list, &err) < 0 ||
	    merge_layers(arena, "/nonexistent", &list, &merged, &err) < 0)
		assert_string_equal(err.text, "(no error)");
	vec_each(value, &merged.policy.allow)
		vec_push(arena, &rules.endpoints,
			 (struct endpoint){ target_of(arena, value->text), .origin = value->text });
	vec_each(endpoint, &merged.policy.openshell.endpoints)
		vec_push(arena, &rules.endpoints, *endpoint);
	vec_each(value, &merged.policy.deny)
		vec_push(arena, &rules.denials,
			 (struct denial){ target_of(arena, value->text), value->text });
	vec_each(value, &merged.policy.secret) {
		assert_int_equal(secret_parse(arena, value->text, &secret, &err), 0);
		vec_push(arena, &rules.secrets, secret);
	}
	vec_each(value, &merged.policy.secret_header)
		vec_push(arena, &rules.secret_headers, value->text);
	return as_received(arena, &rules);
}

/* A flow to HOST:PORT. Spaces part the holders, and commas the programs of one's chain. */
static inline struct flow flow_of(struct arena *arena, const char *text, const char *holders)
{
	struct target target = target_of(arena, text);
	struct flow flow = { .name = target.host.kind == HOST_NAME ? target.host.text : NULL,
			     .address = target.host.network.first,
			     .port = target.ports.items[0] };
	strings chains = text_split(arena, holders, " ");

	vec_each(chain, &chains)
		vec_push(arena, &flow.holders, text_split(arena, *chain, ","));
	return flow;
}
