/* The decisions on requests. */
#include "rules_of.h"

#define AUDITED(keys) "{host: x.com, port: 443, " keys "},"
#define ENFORCED(keys) AUDITED("enforcement: enforce, " keys)

struct trial {
	struct arena arena;
	struct egress_rules rules;
	struct flow flow;
	const char *forward;
};

static int set_up(void **state)
{
	*state = test_calloc(1, sizeof(struct trial));
	return 0;
}

static int tear_down(void **state)
{
	arena_free(&((struct trial *)*state)->arena);
	test_free(*state);
	return 0;
}

static struct trial *given(void **state, const char *policy)
{
	struct trial *trial = *state;

	trial->rules = rules_of(&trial->arena, policy);
	trial->flow = flow_of(&trial->arena, "x.com:443", "/bin/a");
	return trial;
}

static struct verdict ask(struct trial *trial, const char *method, const char *target)
{
	return decide_request(&trial->arena, &trial->rules, &trial->flow,
			      &(struct request_line){ method, target }, &trial->forward);
}

/* Spaces part the targets. A word of capitals among them is the method from there on. */
static void expect(struct trial *trial, enum outcome outcome, const char *requests)
{
	strings words = text_split(&trial->arena, requests, " ");
	const char *method = "GET";

	vec_each(word, &words) {
		if (**word >= 'A' && **word <= 'Z')
			method = *word;
		else if (ask(trial, method, *word).outcome != outcome)
			assert_string_equal(arena_printf(&trial->arena, "%s %s", method, *word),
					    "(a request with that outcome)");
	}
}

static void a_tunnel_leaves_requests_alone(void **state)
{
	struct trial *trial = given(state, "allow: x.com");

	expect(trial, OUTCOME_ALLOWED, "DELETE /a//../%2f\\#");
	assert_string_equal(trial->forward, "/a//../%2f\\#");
}

static void access_stands_for_methods(void **state)
{
	struct trial *trial = given(state, ENDPOINTS(ENFORCED("access: read-only")));

	expect(trial, OUTCOME_ALLOWED, "/ HEAD /a OPTIONS /a/b");
	expect(trial, OUTCOME_DENIED, "POST / PUT / PATCH / DELETE / CONNECT /");
	given(state, ENDPOINTS(ENFORCED("access: read-write")));
	expect(trial, OUTCOME_ALLOWED, "/ POST / PUT / PATCH /");
	expect(trial, OUTCOME_DENIED, "DELETE / MOVE /");
	given(state, ENDPOINTS(ENFORCED("access: full")));
	expect(trial, OUTCOME_ALLOWED, "DELETE / MOVE /");
}

static void a_verdict_names_its_rule_and_not_the_query(void **state)
{
	struct trial *trial =
		given(state, "allow: x.com\n" ENDPOINTS(
				     ENFORCED("access: read-only, deny_rules: [\n {path: /b}]")));
	struct verdict verdict = ask(trial, "POST", "/a?token=1");

	assert_int_equal(verdict.cause, CAUSE_REQUEST_RULE);
	assert_string_equal(verdict.detail, "POST /a is not among the allowed requests");
	assert_contains(verdict.rule, "p at p.yaml:2:");
	assert_string_equal(ask(trial, "GET", "/b").rule, "p at p.yaml:3:2");
}

static void what_is_forwarded_is_what_was_matched(void **state)
{
	static const char *const cases[][2] = {
		{ "/a/./b/../c", "/a/c" },
		{ "/../../a", "/a" },
		{ "/a/%2e%2E/%62%7e", "/b~" },
		{ "//a///b//", "/a/b/" },
		{ "/a/b/..", "/a/" },
		{ "/a//../b", "/b" },
		{ "/.../..a/.a", "/.../..a/.a" },
		{ "/a%20%c3%A9%40%252e;v=1", "/a%20%c3%A9%40%252e;v=1" },
		{ "/a/..?b=/../%2f%0a\\%", "/?b=/../%2f%0a\\%" },
	};
	struct trial *trial = given(state, ENDPOINTS(ENFORCED("access: full")));

	array_each(row, cases) {
		expect(trial, OUTCOME_ALLOWED, (*row)[0]);
		assert_string_equal(trial->forward, (*row)[1]);
	}
}

static void an_ambiguous_target_is_refused(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(AUDITED("access: full, allow_encoded_slash: true")));

	expect(trial, OUTCOME_ALLOWED, "/a%2fb /a%5Cb /a;b");
	expect(trial, OUTCOME_DENIED,
	       "* http://x.com/ /a#b /a?b#c /a\\b /a%00 /a?b=%00 /a%0a /a\t /a% /a%2 /%%32e "
	       "/a/..;/b /a/.;x/b /a/..%3b/b /a/..%2fb /a%2F%2e%2e /a/..%5cb");
}

static void no_spelling_leaves_an_allowed_path(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(ENFORCED("rules: [{allow: {method: get, path: /pub/**}}, "
						"{allow: {method: '*', path: /*.json}}, "
						"{allow: {method: GET, path: /a%20b%2a}}]")));

	expect(trial, OUTCOME_ALLOWED, "/pub/a /%70ub/a;v=1 /x/../pub/ /a%20b* PUT /a.json?b");
	expect(trial, OUTCOME_DENIED,
	       "/pub /Pub/a /pub/../x /pub/%2e%2e/x /pub/a%2fb /x;.json /x?.json /a%20bc PUT "
	       "/pub/a");
}

static void no_spelling_evades_a_deny_rule(void **state)
{
	struct trial *trial = given(
		state,
		ENDPOINTS(ENFORCED("access: full, allow_encoded_slash: true, deny_rules: "
				   "[{method: POST, path: '/@a/b'}]") ENFORCED("access: full")));

	expect(trial, OUTCOME_ALLOWED, "/@a/b POST /@a/bc /@a/b/c /@a%2fc");
	expect(trial, OUTCOME_DENIED,
	       "POST /@a/b /%40a/%62 //@a//b /@a/b/ /@a/b/. /@a;x/b;y /;x/@a/b /@a%2fb /@a%5cb "
	       "/@a/b?c /c/../@a/b");
}

static void a_final_slash_in_a_deny_rule_is_optional(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(ENFORCED("access: full, deny_rules: [{path: /keys/}, {path: "
						"'/{a/,b/**}'}, {path: /users/*}]")));

	expect(trial, OUTCOME_ALLOWED, "/ /keys/1 /keyset /a/1 /users");
	expect(trial, OUTCOME_DENIED, "/keys /keys/ /keys;x /keys?x /a /b/1/2 /users/1");
}

static void a_semicolon_is_read_in_path_and_query_apart(void **state)
{
	struct trial *trial = given(
		state,
		ENDPOINTS(ENFORCED("access: full, deny_rules: [{path: /run, query: {cmd: '*rm*'}}, "
				   "{path: '/a;b', query: {c: d}}]")));

	expect(trial, OUTCOME_ALLOWED, "/run;x?cmd=ls;id /other;x?cmd=ls;rm /a?x;c=d");
	expect(trial, OUTCOME_DENIED, "/run?cmd=ls;rm /run;x?cmd=ls;rm /run;x?y;cmd=rm /a;b?x;c=d");
}

static void an_encoded_slash_stays_within_its_segment(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(ENFORCED("allow_encoded_slash: true, rules: "
						"[{allow: {method: GET, path: /p/*/issues}}, "
						"{allow: {method: GET, path: /a%2fb}}]")));

	expect(trial, OUTCOME_ALLOWED, "/p/a%2Fb/issues /a%2Fb /a%2fb");
	expect(trial, OUTCOME_DENIED, "/p/a/b/issues /p/a%2Fissues /a/b");
}

static void every_value_of_a_query_key_counts(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(ENFORCED("rules: [{allow: {method: GET, query: "
						"{q: 'a *', v: {any: ['1.*', x]}}}}], "
						"deny_rules: [{query: {force: 't*'}}]")));

	expect(trial, OUTCOME_ALLOWED, "/?q=a+b&v=x /?v=1.2&%71=a%20&v=x&z /?q=a+&v=x&force=no");
	expect(trial, OUTCOME_DENIED,
	       "/ /?q=a+b /?q=a+b&v /?q=a%2bb&v=x /?q=a+b&v=1.2.3 /?q=a+b&v=x&v=y "
	       "/?q=a+b&v=x&%76=y "
	       "/?q=a+b&v=x&z=1;v=y /?q=a+&v=x&force=no&force=%74.1 /?q=a+&v=x&z;force=t");
}

static void a_path_chooses_among_endpoints(void **state)
{
	struct trial *trial = given(
		state, "allow: x.com\n" ENDPOINTS(ENFORCED("path: /v1/**, access: read-only")
							  ENFORCED("path: /v2/**, access: full")));

	expect(trial, OUTCOME_ALLOWED, "/v1 /v1/a POST /v2/a");
	expect(trial, OUTCOME_DENIED, "/v10 /v3 POST /v1/a /v2/../v1/a");
}

static void audit_logs_and_lifts_nothing(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(AUDITED("access: read-only, deny_rules: [{path: /a}]")));

	expect(trial, OUTCOME_ALLOWED, "/b");
	expect(trial, OUTCOME_AUDITED, "/a /a;b POST /b");
	given(state, ENDPOINTS(AUDITED("access: read-only, deny_rules: [{path: /a}]")
				       ENFORCED("access: read-only, deny_rules: [{path: /c}]")));
	expect(trial, OUTCOME_ALLOWED, "/b");
	expect(trial, OUTCOME_AUDITED, "/a");
	expect(trial, OUTCOME_DENIED, "/c POST /a /b");
}

static void audit_does_not_confine_to_its_path(void **state)
{
	struct trial *trial = given(state, ENDPOINTS(AUDITED("path: /a/**, access: read-only")));

	expect(trial, OUTCOME_ALLOWED, "/a/1");
	expect(trial, OUTCOME_AUDITED, "/b POST /b");
	expect(trial, OUTCOME_DENIED, "/b%2fc");
	given(state, ENDPOINTS(AUDITED("path: /a/**, access: read-only")
				       ENFORCED("path: /c/**, access: read-only")));
	expect(trial, OUTCOME_AUDITED, "POST /a/1");
	expect(trial, OUTCOME_DENIED, "/b");
}

static void another_programs_rules_grant_nothing(void **state)
{
	struct trial *trial = given(
		state, "network_policies:\n"
		       "  a: {binaries: {path: /bin/a}, endpoints: [" ENFORCED(
			       "access: read-only") "]}\n"
						    "  b: {binaries: {path: /bin/b}, endpoints: "
						    "[" ENFORCED("access: full") "]}");

	expect(trial, OUTCOME_DENIED, "POST /");
	trial->flow = flow_of(&trial->arena, "x.com:443", "/bin/b");
	expect(trial, OUTCOME_ALLOWED, "POST /");
}

static void an_endpoint_without_a_host_grants_only_at_its_addresses(void **state)
{
	struct trial *trial =
		given(state, ENDPOINTS(ENFORCED("access: read-only") "{port: 443, access: full, "
								     "allowed_ips: [10.0.0.0/8]}"));

	expect(trial, OUTCOME_DENIED, "POST /");
	assert_true(address_parse("203.0.113.7", &trial->flow.reached));
	expect(trial, OUTCOME_DENIED, "POST /");
	assert_true(address_parse("10.0.0.1", &trial->flow.reached));
	expect(trial, OUTCOME_ALLOWED, "POST /");
}

#define TRIAL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TRIAL(a_tunnel_leaves_requests_alone),
		TRIAL(access_stands_for_methods),
		TRIAL(a_verdict_names_its_rule_and_not_the_query),
		TRIAL(what_is_forwarded_is_what_was_matched),
		TRIAL(an_ambiguous_target_is_refused),
		TRIAL(no_spelling_leaves_an_allowed_path),
		TRIAL(no_spelling_evades_a_deny_rule),
		TRIAL(a_final_slash_in_a_deny_rule_is_optional),
		TRIAL(a_semicolon_is_read_in_path_and_query_apart),
		TRIAL(an_encoded_slash_stays_within_its_segment),
		TRIAL(every_value_of_a_query_key_counts),
		TRIAL(a_path_chooses_among_endpoints),
		TRIAL(audit_logs_and_lifts_nothing),
		TRIAL(audit_does_not_confine_to_its_path),
		TRIAL(another_programs_rules_grant_nothing),
		TRIAL(an_endpoint_without_a_host_grants_only_at_its_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
