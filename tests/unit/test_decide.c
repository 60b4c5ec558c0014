/* The decisions on names, connections, addresses and secrets. Nothing here connects. */
#include "rules_of.h"

static enum cause cause_of(struct verdict verdict)
{
	assert_int_equal(verdict.outcome,
			 verdict.cause == CAUSE_NONE ? OUTCOME_ALLOWED : OUTCOME_DENIED);
	assert_true(verdict.cause == CAUSE_NONE || *verdict.detail);
	return verdict.cause;
}

static enum cause connecting(const char *policy, const char *to, const char *holders)
{
	autoarena struct arena arena = { 0 };
	struct egress_rules rules = rules_of(&arena, policy);
	struct flow flow = flow_of(&arena, to, holders);

	return cause_of(decide_flow(&arena, &rules, &flow));
}

/* On a host whose own addresses are 203.0.113.1 and 2001:db8::1. */
static enum cause resolving(const char *policy, const char *to, const char *address_text)
{
	autoarena struct arena arena = { 0 };
	struct egress_rules rules = rules_of(&arena, policy);
	struct flow flow = flow_of(&arena, to, "/bin/a");
	struct address address, own[2];

	assert_true(address_parse(address_text, &address) &&
		    address_parse("203.0.113.1", &own[0]) && address_parse("2001:db8::1", &own[1]));
	return cause_of(decide_address(&arena, &rules, &flow, &address, own, 2));
}

static enum cause claiming(const char *policy, const char *to, const char *claimed)
{
	autoarena struct arena arena = { 0 };
	struct egress_rules rules = rules_of(&arena, policy);
	struct flow flow = flow_of(&arena, to, "");

	return cause_of(decide_claimed_name(&arena, &rules, &flow, claimed));
}

static bool holds(bool (*question)(const struct egress_rules *, const struct flow *),
		  const char *policy, const char *to)
{
	autoarena struct arena arena = { 0 };
	struct egress_rules rules = rules_of(&arena, policy);
	struct flow flow = flow_of(&arena, to, "/bin/a");

	return question(&rules, &flow);
}

static void what_no_rule_allows_is_denied(void **state)
{
	const char *policy = "allow: [x.com, y.com:22, 'z.com:*', 10.0.0.0/8:5432]";

	assert_int_equal(connecting("", "x.com:443", ""), CAUSE_NO_RULE);
	assert_int_equal(connecting(policy, "x.com:443", ""), CAUSE_NONE);
	assert_int_equal(connecting(policy, "x.com:80", ""), CAUSE_NONE);
	assert_int_equal(connecting(policy, "x.com:22", ""), CAUSE_NO_RULE);
	assert_int_equal(connecting(policy, "a.x.com:443", ""), CAUSE_NO_RULE);
	assert_int_equal(connecting(policy, "y.com:22", ""), CAUSE_NONE);
	assert_int_equal(connecting(policy, "y.com:443", ""), CAUSE_NO_RULE);
	assert_int_equal(connecting(policy, "z.com:9", ""), CAUSE_NONE);
	assert_int_equal(connecting(policy, "10.1.1.1:5432", ""), CAUSE_NONE);
	assert_int_equal(connecting(policy, "11.1.1.1:5432", ""), CAUSE_NO_RULE);
	assert_int_equal(resolving(policy, "db.com:5432", "10.1.1.1"), CAUSE_NO_RULE);
}

static void a_denial_beats_every_grant(void **state)
{
	const char *policy =
		"allow: [a.x.com, b.y.com, 0.0.0.0/0, '::/0']\n"
		"deny: ['*.x.com:443', 203.0.113.0/28]\n" ENDPOINTS("{host: a.x.com, port: 443}");

	assert_int_equal(connecting(policy, "a.x.com:443", "/bin/a"), CAUSE_DENY_RULE);
	assert_int_equal(connecting(policy, "a.x.com:80", "/bin/a"), CAUSE_NONE);
	assert_int_equal(connecting(policy, "203.0.113.7:443", ""), CAUSE_DENY_RULE);
	assert_int_equal(connecting(policy, "[64:ff9b::203.0.113.7]:443", ""), CAUSE_DENY_RULE);
	assert_int_equal(connecting(policy, "[64:ff9b::203.0.113.77]:443", ""), CAUSE_NONE);
	assert_int_equal(resolving(policy, "b.y.com:443", "203.0.113.7"), CAUSE_DENY_RULE);
	assert_int_equal(resolving(policy, "b.y.com:443", "2002:cb00:7107::1"), CAUSE_DENY_RULE);
	assert_int_equal(resolving(policy, "b.y.com:443", "203.0.113.77"), CAUSE_NONE);
}

static void a_name_counts_while_one_of_its_ports_is_open(void **state)
{
	autoarena struct arena arena = { 0 };
	struct egress_rules rules =
		rules_of(&arena, "allow: ['*.x.com', 'd.com:*', 'e.com:*', 0.0.0.0/0]\n"
				 "deny: [a.x.com, b.x.com:80, d.com, 'e.com:*']");

	assert_false(decide_name(&rules, "a.x.com"));
	assert_true(decide_name(&rules, "b.x.com"));
	assert_true(decide_name(&rules, "d.com"));
	assert_false(decide_name(&rules, "e.com"));
	assert_false(decide_name(&rules, "f.com"));
}

static void some_addresses_are_never_reached(void **state)
{
	static const struct {
		const char *address;
		enum cause cause;
	} cases[] = {
		{ "127.0.0.1", CAUSE_OWN_ADDRESS },
		{ "::1", CAUSE_OWN_ADDRESS },
		{ "203.0.113.1", CAUSE_OWN_ADDRESS },
		{ "2001:db8::1", CAUSE_OWN_ADDRESS },
		{ "64:ff9b::203.0.113.1", CAUSE_OWN_ADDRESS },
		{ "0.0.0.0", CAUSE_NEVER_ADDRESS },
		{ "169.254.169.254", CAUSE_NEVER_ADDRESS },
		{ "fd00:ec2::254", CAUSE_NEVER_ADDRESS },
		{ "203.0.113.2", CAUSE_NONE },
		{ "2001:db8::2", CAUSE_NONE },
	};

	array_each(row, cases) {
		assert_int_equal(resolving("allow: x.com", "x.com:443", row->address), row->cause);
		assert_int_equal(
			resolving(
				ENDPOINTS(
					"{host: x.com, port: 1, allowed_ips: [0.0.0.0/0, '::/0']}"),
				"x.com:1", row->address),
			row->cause);
	}
	assert_int_equal(connecting("allow: 0.0.0.0/0", "169.254.169.254:80", ""),
			 CAUSE_NEVER_ADDRESS);
	assert_int_equal(connecting("", "169.254.169.254:80", ""), CAUSE_NEVER_ADDRESS);
}

static void a_wildcard_does_not_lead_to_private_addresses(void **state)
{
	const char *policy = "allow: ['*.x.com', a.x.com, b.x.com:22]";

	assert_int_equal(resolving(policy, "a.x.com:443", "10.0.0.1"), CAUSE_NONE);
	assert_int_equal(resolving(policy, "b.x.com:443", "10.0.0.1"), CAUSE_PRIVATE);
	assert_int_equal(resolving(policy, "b.x.com:443", "64:ff9b::10.0.0.1"), CAUSE_PRIVATE);
	assert_int_equal(resolving(policy, "b.x.com:443", "203.0.113.7"), CAUSE_NONE);
}

static void allowed_ips_confine_a_name(void **state)
{
	const char *policy = "allow: b.x.com\n" ENDPOINTS(
		"{host: '*.x.com', port: 443, allowed_ips: [10.1.0.0/16]}");

	assert_int_equal(resolving(policy, "a.x.com:443", "10.1.0.1"), CAUSE_NONE);
	assert_int_equal(resolving(policy, "a.x.com:443", "10.2.0.1"), CAUSE_ALLOWED_IPS);
	assert_int_equal(resolving(policy, "a.x.com:443", "203.0.113.7"), CAUSE_ALLOWED_IPS);
	assert_int_equal(resolving(policy, "b.x.com:443", "203.0.113.7"), CAUSE_NONE);
	assert_true(holds(flow_pins_addresses, policy, "a.x.com:443"));
	assert_false(holds(flow_pins_addresses, policy, "b.x.com:443"));
}

static void an_endpoint_without_a_host_is_its_addresses(void **state)
{
	const char *policy = ENDPOINTS("{port: 22, allowed_ips: [10.1.0.0/16]}");

	assert_int_equal(connecting(policy, "any.example:22", "/bin/a"), CAUSE_NONE);
	assert_int_equal(connecting(policy, "any.example:23", "/bin/a"), CAUSE_NO_RULE);
	assert_int_equal(resolving(policy, "any.example:22", "10.1.0.1"), CAUSE_NONE);
	assert_int_equal(resolving(policy, "any.example:22", "203.0.113.7"), CAUSE_ALLOWED_IPS);
	assert_int_equal(connecting(policy, "10.1.0.1:22", "/bin/a"), CAUSE_NONE);
	assert_int_equal(connecting(policy, "10.2.0.1:22", "/bin/a"), CAUSE_NO_RULE);
}

static void every_holder_must_be_listed(void **state)
{
	const char *policy = "network_policies:\n"
			     "  p: {endpoints: [{host: x.com, port: 1}],\n"
			     "      binaries: [{path: /bin/a}, {path: /opt/*/b}]}\n"
			     "  q: {endpoints: [{host: y.com, port: 1}]}\n"
			     "allow: x.com:2";

	assert_int_equal(connecting(policy, "x.com:1", "/bin/a"), CAUSE_NONE);
	assert_int_equal(connecting(policy, "x.com:1", "/bin/c,/opt/1/b /bin/a"), CAUSE_NONE);
	assert_int_equal(connecting(policy, "x.com:1", "/bin/c,/opt/1/2/b"), CAUSE_PROGRAM);
	assert_int_equal(connecting(policy, "x.com:1", "/bin/a /bin/c"), CAUSE_PROGRAM);
	assert_int_equal(connecting(policy, "x.com:1", "/bin/a ,"), CAUSE_PROGRAM);
	assert_int_equal(connecting(policy, "x.com:1", ""), CAUSE_PROGRAM);
	assert_int_equal(connecting(policy, "y.com:1", "/bin/a"), CAUSE_PROGRAM);
	assert_true(holds(flow_needs_holders, policy, "x.com:1"));
	assert_false(holds(flow_needs_holders, policy, "x.com:2"));
}

static void a_claimed_name_must_agree(void **state)
{
	const char *policy = "allow: ['*.x.com', 203.0.113.7]\ndeny: [y.com, '[2001:db8::9]']";

	assert_int_equal(claiming(policy, "a.x.com:443", "A.x.com."), CAUSE_NONE);
	assert_int_equal(claiming(policy, "a.x.com:443", "b.x.com"), CAUSE_OTHER_NAME);
	assert_int_equal(claiming(policy, "a.x.com:443", "203.0.113.7"), CAUSE_OTHER_NAME);
	assert_int_equal(claiming(policy, "a.x.com:443", ""), CAUSE_OTHER_NAME);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "z.com"), CAUSE_NONE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "203.0.113.7"), CAUSE_NONE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "[2001:db8::8]"), CAUSE_NONE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "[2001:db8::9]"), CAUSE_DENY_RULE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "Y.com."), CAUSE_DENY_RULE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "y.com.."), CAUSE_OTHER_NAME);
}

static void an_address_is_no_way_around_request_rules(void **state)
{
	const char *policy = "allow: '203.0.113.7:*'\n" ENDPOINTS(
		"{host: '*.x.com', port: 443, access: read-only}, {host: y.com, port: 443},"
		"{port: 443, access: read-only, allowed_ips: [10.0.0.0/8]}");

	assert_int_equal(claiming(policy, "203.0.113.7:443", "A.x.com."), CAUSE_OTHER_NAME);
	assert_int_equal(claiming(policy, "203.0.113.7:80", "a.x.com"), CAUSE_NONE);
	assert_int_equal(claiming(policy, "203.0.113.7:443", "y.com"), CAUSE_NONE);
	assert_int_equal(claiming(policy, "a.x.com:443", "a.x.com"), CAUSE_NONE);
}

static void fetching_is_told_from_publishing(void **state)
{
	static const struct request_line fetches[] = {
		{ "GET", "/a?b" },
		{ "HEAD", "/a" },
		{ "OPTIONS", "*" },
		{ "POST", "/index.git/git-upload-pack" },
		{ "POST", "/npm/-/npm/v1/security/advisories/bulk" },
		{ "POST", "/-/npm/v1/security/audits/quick" },
	};
	static const struct request_line others[] = {
		{ "PUT", "/a" },
		{ "DELETE", "/a" },
		{ "POST", "/a" },
		{ "get", "/a" },
		{ "GET, PUT", "/a" },
		{ "PUT", "/git-upload-pack" },
		{ "POST", "/git-receive-pack" },
		{ "POST", "/a?/git-upload-pack" },
		{ "POST", "/a#/git-upload-pack" },
		{ "POST", "/a;/git-upload-pack" },
		{ "POST", "/git-upload-pack/../a" },
	};

	array_each(request, fetches)
		assert_true(request_only_fetches(request));
	array_each(request, others)
		assert_false(request_only_fetches(request));
}

static void a_secret_goes_to_its_hosts_and_headers(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *policy =
		"secret: ['K@*.x.com,203.0.113.7:8443']\nsecret-header: X-Token\n" ENDPOINTS(
			"{host: b.x.com, port: 443, tls: skip}");
	struct egress_rules rules = rules_of(&arena, policy);

	assert_true(holds(flow_takes_secrets, policy, "a.x.com:443"));
	assert_true(holds(flow_takes_secrets, policy, "203.0.113.7:8443"));
	assert_false(holds(flow_takes_secrets, policy, "a.x.com:8443"));
	assert_false(holds(flow_takes_secrets, policy, "x.com:443"));
	assert_false(holds(flow_takes_secrets, policy, "b.x.com:443"));
	assert_true(header_takes_secrets(&rules, "AUTHORIZATION"));
	assert_true(header_takes_secrets(&rules, "x-token"));
	assert_false(header_takes_secrets(&rules, "User-Agent"));
}

static void rules_tell_what_must_start_early(void **state)
{
	static const struct {
		const char *policy;
		bool authority, addresses;
	} cases[] = {
		{ "allow: x.com\ndeny: 10.0.0.1", false, false },
		{ "allow: 10.0.0.1", false, true },
		{ "secret: K@x.com", true, false },
		{ ENDPOINTS("{host: x.com, port: 1, access: full}"), true, false },
		{ ENDPOINTS("{host: x.com, port: 1, access: full, tls: skip}"), false, false },
		{ ENDPOINTS("{port: 1, allowed_ips: [10.0.0.1]}"), false, true },
	};
	autoarena struct arena arena = { 0 };

	array_each(row, cases) {
		struct egress_rules rules = rules_of(&arena, row->policy);

		assert_int_equal(egress_rules_need_authority(&rules), row->authority);
		assert_int_equal(egress_rules_allow_addresses(&rules), row->addresses);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_no_rule_allows_is_denied),
		cmocka_unit_test(a_denial_beats_every_grant),
		cmocka_unit_test(a_name_counts_while_one_of_its_ports_is_open),
		cmocka_unit_test(some_addresses_are_never_reached),
		cmocka_unit_test(a_wildcard_does_not_lead_to_private_addresses),
		cmocka_unit_test(allowed_ips_confine_a_name),
		cmocka_unit_test(an_endpoint_without_a_host_is_its_addresses),
		cmocka_unit_test(every_holder_must_be_listed),
		cmocka_unit_test(a_claimed_name_must_agree),
		cmocka_unit_test(an_address_is_no_way_around_request_rules),
		cmocka_unit_test(fetching_is_told_from_publishing),
		cmocka_unit_test(a_secret_goes_to_its_hosts_and_headers),
		cmocka_unit_test(rules_tell_what_must_start_early),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
