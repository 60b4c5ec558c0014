/* The limits on YAML, each from both sides. */
#include "unit.h"

#include "base/buf.h"
#include "base/clock.h"
#include "policy/document.h"

/* Generous: without the limits, the slow inputs take most of a minute. */
#define AT_ONCE_MS 3000

/* `message` is NULL where the text must load. */
static void check(const char *text, const char *message)
{
	autoarena struct arena arena = { 0 };
	struct bytes bytes = { arena_strdup(&arena, text), strlen(text) };
	uint64_t start_ms = clock_now_ms();
	const struct node *root;
	struct err err;
	bool loaded = document_parse(&arena, "p.yaml", bytes, &root, &err) == 0;

	assert_contains(loaded ? "(loaded)" : err.text, message ? message : "(loaded)");
	assert_in_range(clock_now_ms() - start_ms, 0, AT_ONCE_MS);
}

/* `before`, a running number and `after`, so many times. Without `after` there is no number. */
static const char *repeat(struct arena *arena, size_t times, const char *before, const char *after)
{
	autobuf struct buf text = { 0 };

	for (size_t i = 0; i < times; i++) {
		buf_add_text(&text, before);
		if (after)
			buf_printf(&text, "%zu%s", i, after);
	}
	return arena_strdup(arena, buf_text(&text));
}

static const char *nest(struct arena *arena, size_t depth, const char *inner)
{
	return arena_printf(arena, "%s%s%s", repeat(arena, depth, "[", NULL), inner,
			    repeat(arena, depth, "]", NULL));
}

static void depth_is_limited(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *anchor = nest(&arena, 16, "x");

	check(nest(&arena, DOCUMENT_DEPTH_MAX, "x"), NULL);
	check(nest(&arena, DOCUMENT_DEPTH_MAX + 1, "x"), "p.yaml:1:33: nested more than 32");
	check(nest(&arena, 500000, "x"), "nested more than 32");
	check(repeat(&arena, 500000, "- ", NULL), "nested more than 32");
	check(arena_printf(&arena, "[&a %s, %s]", anchor, nest(&arena, 15, "*a")), NULL);
	check(arena_printf(&arena, "[&a %s, %s]", anchor, nest(&arena, 16, "*a")), "nested");
}

static void aliases_count_as_what_they_stand_for(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *many = arena_printf(&arena, "- &a [%s]\n", repeat(&arena, 999, "x,", NULL));
	const char *large = arena_printf(&arena, "- &a %0100000d\n", 0);

	check(arena_printf(&arena, "%s%s", many, repeat(&arena, 98, "- *a\n", NULL)), NULL);
	check(arena_printf(&arena, "%s%s", many, repeat(&arena, 99, "- *a\n", NULL)),
	      "more than 100000 values");
	check(arena_printf(&arena, "%s%s", large, repeat(&arena, 9, "- *a\n", NULL)), NULL);
	check(arena_printf(&arena, "%s%s", large, repeat(&arena, 10, "- *a\n", NULL)),
	      "larger than 1 MiB");
	check("&a [*a]", "unknown alias");
}

static void quadratic_inputs_are_cut_short(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *directives = repeat(&arena, 65000, "%TAG !", "! x\n");

	check(repeat(&arena, DOCUMENT_KEYS_MAX, "k", ": v\n"), NULL);
	check(repeat(&arena, 90000, "k", ": v\n"), "p.yaml:1025:1: more than 1024 keys");
	check(repeat(&arena, DOCUMENT_ANCHORS_MAX, "- &a", " v\n"), NULL);
	check(repeat(&arena, 70000, "- &a", " v\n"), "more than 256 anchors");
	check("%YAML 1.1\n---\na: b\n", NULL);
	check(arena_printf(&arena, "a: b\n...\n%s---\n", directives), "p.yaml:3:1: %TAG");
}

static void ambiguous_documents_are_refused(void **state)
{
	check("a: {b: 1}\nb: !!str 2\n", NULL);
	check("a: 1\na: 2\n", "p.yaml:2:1: duplicate key 'a', first on line 1");
	check("a: 1\n---\nb: 2\n", "p.yaml:2:1: a second document");
	check("a: \"x\\0y\"", "NUL");
	check("a: 1\nb: \xff", "p.yaml:2:4: invalid leading UTF-8 octet");
	check("a: !!binary eA==", "unsupported tag");
	check("a: !custom [x]", "unsupported tag");
	check("a:\n\t- b", "p.yaml:2:1: a tab");
	check("[a]: b", "a key cannot be");
	check("hide: [*.pem]", "quote a value that starts with '*'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(depth_is_limited),
		cmocka_unit_test(aliases_count_as_what_they_stand_for),
		cmocka_unit_test(quadratic_inputs_are_cut_short),
		cmocka_unit_test(ambiguous_documents_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
