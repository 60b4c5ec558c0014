/* Globs, hosts, targets, ports and secrets, as text. */
#include "unit.h"

#include "base/text.h"
#include "egress/glob.h"
#include "egress/rules.h"

/* Each list is separated by spaces. */
static void assert_glob(const char *glob, char separator, const char *matching, const char *others)
{
	autoarena struct arena arena = { 0 };
	strings yes = text_split(&arena, matching, " "), no = text_split(&arena, others, " ");

	vec_each(text, &yes)
		if (!glob_matches(glob, separator, *text))
			assert_string_equal(*text, glob);
	vec_each(text, &no)
		if (glob_matches(glob, separator, *text))
			assert_string_equal(*text, "(something that does not match)");
}

static char *repeat(struct arena *arena, const char *text, size_t count)
{
	char *whole = arena_alloc(arena, strlen(text) * count + 1);

	for (size_t i = 0; i < strlen(text) * count; i++)
		whole[i] = text[i % strlen(text)];
	return whole;
}

static void stars_keep_to_their_segment(void **state)
{
	assert_glob("/a", '/', "/a", "/ /A /a/ /ab");
	assert_glob("/a/*", '/', "/a/ /a/b /a/.b", "/a /a/b/ /a/b/c");
	assert_glob("/a*b*c", '/', "/abc /axbxc /abbcc", "/ac /a/bc /abcd");
	assert_glob("/a/**", '/', "/a/ /a/b /a/b/c/", "/a /ab");
	assert_glob("/a/**/z", '/', "/a/z /a/b/z /a/z/z /a/b/c/z", "/az /a/bz /a/b/z/");
	assert_glob("/**/info/refs*", '/', "/info/refs /o/r.git/info/refs", "/o/xinfo/refs");
	assert_glob("**/node", '/', "/node /usr/bin/node", "node /usr/bin/xnode");
	assert_glob("**", '/', "/ /a/b", "");
	assert_glob("/a**", '/', "/a /ab", "/a/b");
	assert_glob("1.*", '.', "1.2 1.a/b", "1.2.3");
	assert_glob("1.*", '\0', "1.2 1.2.3", "2.1");
}

static void sets_choices_and_quotes_match(void **state)
{
	assert_glob("/v?", '/', "/v1", "/v /v12 /v/");
	assert_glob("/v[1-3x]", '/', "/v1 /v3 /vx", "/v0 /v4 /v-");
	assert_glob("/v[!1-3]", '/', "/v4", "/v2 /v/ /v");
	assert_glob("[]a-]", '/', "] a -", "b");
	assert_glob("/{a,b*,}/z", '/', "/a/z /bcd/z //z", "/c/z /ab/z /a,b/z");
	assert_glob("{a,b}{c,d},}", '/', "ac,} bd,}", "ab,} ac");
	assert_glob("\\*\\[", '/', "*[", "a[");
}

static void two_stars_cross_segments_within_braces(void **state)
{
	static const char *const whole[] = { "**",       "/a/**/b", "/{a/**,**/b}",
					     "/a{,/**}", "/a*\\*",  "/[**]" };
	static const char *const stray[] = { "/**.env",    "/a**",  "/a{**,b}", "/{a/**,b}c",
					     "/**{.a,.b}", "/a,**", "/{a\\,**}" };

	assert_glob("/{a/**,b/**}", '/', "/a/ /a/x/y /b/x/y", "/a /c/x/y /ax/y");
	assert_glob("/{**/z,y}", '/', "/z /a/b/z /y", "/az /a/y");
	assert_glob("/a/{**,x}/z", '/', "/a/z /a/b/c/z", "/az /a/bz");
	assert_glob("/a{,/**}", '/', "/a /a/b/c", "/ab");
	assert_glob("/a/**/**/z", '/', "/a/z /a/b/z /a/b/c/d/z", "/az /z");
	array_each(glob, whole)
		assert_false(glob_has_stray_stars(*glob, '/'));
	array_each(glob, stray)
		assert_true(glob_has_stray_stars(*glob, '/'));
}

static void a_malformed_glob_is_named_and_matches_nothing(void **state)
{
	static const char *const globs[] = { "a[", "a[]", "a[!]", "a\\", "{a", "{a,{b}}" };
	autoarena struct arena arena = { 0 };
	struct err err;

	array_each(glob, globs) {
		assert_int_equal(glob_check(*glob, &err), -1);
		assert_false(glob_matches(*glob, '/', *glob));
	}
	assert_int_equal(glob_check(repeat(&arena, "a", GLOB_LEN_MAX), &err), 0);
	assert_int_equal(glob_check(repeat(&arena, "a", GLOB_LEN_MAX + 1), &err), -1);
}

/* A matcher that backtracks would not end. */
static void hostile_text_is_matched_all_the_same(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *const cases[][2] = { { "*a", "a" }, { "/**/a", "/a" }, { "{a,a*}", "a" } };

	array_each(row, cases) {
		const char *glob = arena_printf(&arena, "%sb", repeat(&arena, (*row)[0], 100));
		const char *text = repeat(&arena, (*row)[1], 5000);

		assert_false(glob_matches(glob, '/', text));
		assert_true(glob_matches(glob, '/', arena_printf(&arena, "%sb", text)));
	}
}

static void spellings_of_a_target_agree(void **state)
{
	static const char *const cases[][2] = {
		{ "example.com", "Example.COM. https://example.com/ HTTP://example.com" },
		{ "example.com:8443", "example.com.:8443 https://example.com:8443/" },
		{ "_a_b.xn--bcher-kva.example:*", "_A_b.xn--bcher-kva.example:*" },
		{ "db", "db. DB" },
		{ "1.0x.example", "1.0x.example" },
		{ "*.example.com:22", "*.Example.com.:22" },
		{ "203.0.113.7", "203.0.113.7/32 ::ffff:203.0.113.7 [::ffff:cb00:7107]" },
		{ "10.0.0.0/8:5432", "10.1.2.3/8:5432" },
		{ "[2001:db8::1]", "2001:DB8:0::1 https://[2001:db8::1]/" },
		{ "[2001:db8::1:443]", "2001:db8::1:443" },
		{ "[2001:db8::1]:443", "[2001:db8::1/128]:443" },
		{ "[2001:db8::/32]", "2001:db8::/32" },
		{ "[2001:db8::/32]:22", "2001:db8::/32:22" },
	};
	autoarena struct arena arena = { 0 };
	struct target target;
	struct err err;

	array_each(row, cases) {
		strings texts = text_split(&arena, (*row)[1], " ");

		vec_push(&arena, &texts, (*row)[0]);
		vec_each(text, &texts) {
			if (target_parse(&arena, *text, &target, &err) < 0)
				assert_string_equal(err.text, "(no error)");
			assert_string_equal(target_text(&arena, &target), (*row)[0]);
		}
	}
}

static void a_bad_target_gets_its_fix(void **state)
{
	static const char *const cases[][2] = {
		{ "", "empty" },
		{ ":443", "empty" },
		{ "*", "as in *.example.com" },
		{ "*.com", "too wide" },
		{ "**.com.", "too wide" },
		{ "a.*.com", "too wide" },
		{ "example.*", "too wide" },
		{ "*example.com", "too wide" },
		{ "a.**.example.com", "whole first label" },
		{ "**a.example.com", "whole first label" },
		{ ".example.com", "write **.example.com" },
		{ "a..example.com", "between two labels" },
		{ "b\303\274cher.example", "xn--" },
		{ "127.1", "four decimal numbers" },
		{ "2130706433", "four decimal numbers" },
		{ "0x7F000001", "four decimal numbers" },
		{ "10.0.*.*", "a wildcard" },
		{ "10.0.0.0/33", "10.0.0.0/8" },
		{ "[example.com]", "only letters" },
		{ "[2001:db8::g]", "IPv6" },
		{ "2001:db8:::1", "IPv6" },
		{ "a.example,b.example", "on its own" },
		{ "example.com:0", "from 1 to 65535" },
		{ "example.com:65536", "from 1 to 65535" },
		{ "example.com:", "from 1 to 65535" },
		{ "example.com:https", "from 1 to 65535" },
		{ "ssh://example.com", "write HOST:PORT" },
		{ "example.com/hidden", "has no path" },
		{ "https://example.com/hidden", "has a path" },
		{ "https://example.com?hidden", "has a path" },
		{ "https://user:hidden@example.com", "no user or password" },
	};
	autoarena struct arena arena = { 0 };
	struct target target;
	struct err err;

	array_each(row, cases) {
		assert_int_equal(target_parse(&arena, (*row)[0], &target, &err), -1);
		assert_contains(err.text, (*row)[1]);
		assert_null(strstr(err.text, "hidden"));
	}
}

static void names_have_their_limits(void **state)
{
	static const char *const others[] = { "",     ".",    "a..",  "a b",     "*.a.b",
					      "a:80", "a.1.", "0x1f", "1.2.3.4", "\xc3\xa9" };
	autoarena struct arena arena = { 0 };
	const char *label = repeat(&arena, "a", 64), *name = repeat(&arena, "a.", 128);

	assert_string_equal(host_name_canonical(&arena, "A-b_c.Example.more", 14), "a-b_c.example");
	array_each(text, others)
		assert_null(host_name_canonical(&arena, *text, strlen(*text)));
	assert_null(host_name_canonical(&arena, "a.example\0.b", 12));
	assert_non_null(host_name_canonical(&arena, label, 63));
	assert_null(host_name_canonical(&arena, label, 64));
	assert_non_null(host_name_canonical(&arena, name, 254));
	assert_null(host_name_canonical(&arena, name, 255));
}

static void wildcards_match_labels(void **state)
{
	static const char *const cases[][3] = {
		{ "x.com", "x.com", "a.x.com" },
		{ "*.x.com", "a.x.com", "x.com" },
		{ "*.x.com", "a-b.x.com", "a.b.x.com" },
		{ "*.x.com", "b.x.com", "b.x.com.evil.example" },
		{ "**.x.com", "a.b.x.com", "x.com" },
		{ "**.x.com", "a.x.com", "a.evilx.com" },
		{ "*-a.x.com", "eu-a.x.com", "b.eu-a.x.com" },
		{ "a.*.x.com", "a.eu.x.com", "a.x.com" },
	};
	autoarena struct arena arena = { 0 };
	struct host_pattern pattern;
	struct err err;

	array_each(row, cases) {
		assert_int_equal(host_pattern_parse(&arena, (*row)[0], &pattern, &err), 0);
		assert_true(host_pattern_matches(&pattern, (*row)[1]));
		assert_false(host_pattern_matches(&pattern, (*row)[2]));
	}
}

static void patterns_meet_and_cover(void **state)
{
	static const struct {
		const char *outer, *inner;
		bool meet, covers;
	} cases[] = {
		{ "api.*.x.com", "*.prod.x.com", true, false },
		{ "api.*.x.com", "w*.prod.x.com", false, false },
		{ "a*.x.com", "*b.x.com", true, false },
		{ "*a.x.com", "*b.x.com", false, false },
		{ "a*.x.com", "ab*c.x.com", true, true },
		{ "*.x.com", "**.x.com", true, false },
		{ "**.x.com", "*.*.x.com", true, true },
		{ "**.a.x.com", "*.x.com", false, false },
		{ "**.x.com", "x.com", false, false },
		{ "_*.x.com", "*.x.com", true, false },
		{ "a.x.com", "*.x.com", true, false },
		{ "10.0.0.0/8", "10.1.0.0/16", true, true },
		{ "10.1.0.0/16", "10.0.0.0/8", true, false },
		{ "10.0.0.0/8", "*.x.com", false, false },
	};
	autoarena struct arena arena = { 0 };
	struct host_pattern outer, inner;
	struct err err;

	array_each(row, cases) {
		assert_int_equal(host_pattern_parse(&arena, row->outer, &outer, &err), 0);
		assert_int_equal(host_pattern_parse(&arena, row->inner, &inner, &err), 0);
		assert_int_equal(host_patterns_meet(&outer, &inner), row->meet);
		assert_int_equal(host_patterns_meet(&inner, &outer), row->meet);
		assert_int_equal(host_pattern_covers(&outer, &inner), row->covers);
	}
}

static void only_the_hosts_port_may_be_zero(void **state)
{
	static const char *const others[] = {
		"", "0", "80:0", ":80", "80:", "1:2:3", "0.0.0.0:80"
	};
	struct port_pair pair;
	struct err err;

	assert_int_equal(port_pair_parse("80", &pair, &err), 0);
	assert_true(pair.host == 80 && pair.inside == 80);
	assert_int_equal(port_pair_parse("0:65535", &pair, &err), 0);
	assert_true(pair.host == 0 && pair.inside == 65535);
	array_each(text, others)
		assert_int_equal(port_pair_parse(*text, &pair, &err), -1);
}

static void a_secret_names_its_hosts_and_never_its_value(void **state)
{
	static const char *const others[] = {
		"hidden",  "KEY=hidden",      "KEY=hidden@x.example", "KEY@x.example=hidden",
		"hidden@", "sk-hidden@x.com", "KEY@hidden@x.example", "KEY@x.example,",
		"@x.com",  "1KEY@x.example",  "KEY@localhost",
	};
	autoarena struct arena arena = { 0 };
	struct secret secret;
	struct err err;

	assert_int_equal(secret_parse(&arena, "K_1@*.x.com,[2001:db8::1]:8443", &secret, &err), 0);
	assert_string_equal(secret.name, "K_1");
	assert_string_equal(secret.placeholder, secret_placeholder(&arena, "K_1"));
	assert_int_equal(secret.targets.len, 2);
	assert_string_equal(target_text(&arena, &secret.targets.items[1]), "[2001:db8::1]:8443");
	array_each(text, others) {
		assert_int_equal(secret_parse(&arena, *text, &secret, &err), -1);
		assert_null(strstr(err.text, "hidden"));
	}
}

static void no_placeholder_is_part_of_another(void **state)
{
	static const char *const names[] = { "K", "k", "KK", "K_K", "K.K", "hutch-placeholder-K" };
	autoarena struct arena arena = { 0 };

	/* Programs store it, so it must not change between versions. */
	assert_string_equal(secret_placeholder(&arena, "abc"),
			    "hutch-placeholder-abc-ba7816bf8f01cfea");
	array_each(name, names) {
		const char *placeholder = secret_placeholder(&arena, *name);

		assert_true(strlen(placeholder) >= 32);
		assert_null(strchr(placeholder, '.'));
		array_each(other, names)
			assert_true(other == name ||
				    !strstr(secret_placeholder(&arena, *other), placeholder));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stars_keep_to_their_segment),
		cmocka_unit_test(sets_choices_and_quotes_match),
		cmocka_unit_test(two_stars_cross_segments_within_braces),
		cmocka_unit_test(a_malformed_glob_is_named_and_matches_nothing),
		cmocka_unit_test(hostile_text_is_matched_all_the_same),
		cmocka_unit_test(spellings_of_a_target_agree),
		cmocka_unit_test(a_bad_target_gets_its_fix),
		cmocka_unit_test(names_have_their_limits),
		cmocka_unit_test(wildcards_match_labels),
		cmocka_unit_test(patterns_meet_and_cover),
		cmocka_unit_test(only_the_hosts_port_may_be_zero),
		cmocka_unit_test(a_secret_names_its_hosts_and_never_its_value),
		cmocka_unit_test(no_placeholder_is_part_of_another),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
