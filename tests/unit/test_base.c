/* Text, paths, hashing and file trees. */
#include "unit.h"

#include <stdio.h>

#include "base/file.h"
#include "base/listing.h"
#include "base/path.h"
#include "base/scope.h"
#include "base/sha256.h"
#include "base/text.h"

static void sha256_matches_the_published_vectors(void **state)
{
	autoarena struct arena arena = { 0 };
	const char *two_blocks = "abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq";
	char *million = memset(arena_alloc(&arena, 1000000), 'a', 1000000);

	assert_string_equal(sha256_hex(&arena, "", 0),
			    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
	assert_string_equal(sha256_hex(&arena, two_blocks, strlen(two_blocks)),
			    "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
	assert_string_equal(sha256_hex(&arena, million, 1000000),
			    "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

static void escaping_keeps_letters_and_disarms_the_rest(void **state)
{
	autoarena struct arena arena = { 0 };

	assert_string_equal(text_escape(&arena, "caf\xc3\xa9"), "caf\xc3\xa9");
	assert_string_equal(text_escape(&arena, "\033[2J\n"), "\\x1b[2J\\x0a");
	assert_string_equal(text_escape(&arena, "\xc2\x9b"), "\\xc2\\x9b");
	assert_string_equal(text_escape(&arena, "\xc0\xaf\xe2"), "\\xc0\\xaf\\xe2");
	assert_string_equal(text_to_utf8(&arena, "a\n\xff"), "a\n\\xff");
}

static void numbers_are_strict(void **state)
{
	uint64_t value = 0;

	assert_true(text_to_u64("18446744073709551615", &value));
	assert_true(value == UINT64_MAX);
	assert_false(text_to_u64("18446744073709551616", &value));
	assert_false(text_to_u64("", &value));
	assert_false(text_to_u64("-1", &value));
}

static void paths_compare_by_component(void **state)
{
	autoarena struct arena arena = { 0 };

	assert_string_equal(path_normalise(&arena, "//a/./b/../c/"), "/a/c");
	assert_string_equal(path_normalise(&arena, "/../.."), "/");
	assert_string_equal(path_below("/sandbox", "/sandbox/x"), "x");
	assert_string_equal(path_below("/", "/x"), "x");
	assert_null(path_below("/sandbox", "/sandboxed/x"));
	assert_string_equal(path_expand(&arena, "/home/a", "/w", "~/x"), "/home/a/x");
	assert_string_equal(path_expand(&arena, "/home/a", "/w", "~x"), "/w/~x");
}

static void resolving_lists_the_links_that_file_open_refuses(void **state)
{
	autoarena struct arena arena = { 0 };
	char top[] = "/tmp/hutch-unit-XXXXXX";
	struct resolved found;

	assert_non_null(mkdtemp(top));
	autoclose int inner = dir_make(AT_FDCWD, path_join(&arena, top, "real/inner"));
	assert_int_equal(symlink("real/inner", path_join(&arena, top, "link")), 0);
	assert_int_equal(symlinkat("loop", inner, "loop"), 0);

	assert_int_equal(path_resolve(&arena, path_join(&arena, top, "link/.."), &found), 0);
	assert_string_equal(found.path, path_join(&arena, top, "real"));
	assert_int_equal(found.links.len, 1);
	assert_int_equal(file_open(AT_FDCWD, path_join(&arena, top, "link"), O_PATH), -1);
	assert_int_equal(path_resolve(&arena, path_join(&arena, top, "link/loop"), &found), -1);
	assert_int_equal(errno, ELOOP);
	assert_int_equal(dir_remove_tree(AT_FDCWD, top), 0);
}

static void removal_copes_with_depth_and_modes_and_spares_link_targets(void **state)
{
	char top[] = "/tmp/hutch-unit-XXXXXX", kept[] = "/tmp/hutch-unit-XXXXXX";

	assert_non_null(mkdtemp(top));
	assert_non_null(mkdtemp(kept));
	autoclose int at = open(top, O_RDONLY | O_CLOEXEC);
	assert_int_equal(symlinkat(kept, at, "link"), 0);
	for (int depth = 0; depth < 3000; depth++) {
		autoclose int parent = move_fd(&at);

		assert_int_equal(mkdirat(parent, "deep", 0700), 0);
		at = openat(parent, "deep", O_RDONLY | O_CLOEXEC);
		assert_int_equal(fchmod(parent, 0), 0);
	}
	assert_int_equal(dir_remove_tree(AT_FDCWD, top), 0);
	assert_int_equal(access(top, F_OK), -1);
	assert_int_equal(rmdir(kept), 0);
}

static bool lacks_after_adding(struct arena *arena, const char *top, const char *name,
			       const char *asked)
{
	struct listing listing;

	assert_int_equal(mkdir(path_join(arena, top, name), 0700), 0);
	listing_take(top, &listing);
	return listing_lacks(&listing, path_join(arena, top, asked));
}

static void a_listing_lacks_only_what_no_spelling_could_find(void **state)
{
	autoarena struct arena arena = { 0 };
	char made[] = "/tmp/hutch-test-XXXXXX";
	const char *top = path_resolve_partly(&arena, mkdtemp(made));

	assert_true(lacks_after_adding(&arena, top, ".vscodex", ".vscode/tasks.json"));
	assert_false(lacks_after_adding(&arena, top, ".VSCode", ".vscode/tasks.json"));
	assert_false(lacks_after_adding(&arena, top, "a", "/elsewhere/.envrc"));
	assert_false(lacks_after_adding(&arena, top, ".hu\xc5\xbfky", ".husky"));
	assert_int_equal(rmdir(path_join(&arena, top, ".hu\xc5\xbfky")), 0);
	assert_true(lacks_after_adding(&arena, top, "b", ".husky"));
	for (int i = 0; i < LISTING_BYTES / 200; i++)
		lacks_after_adding(&arena, top, arena_printf(&arena, "%0200d", i), "");
	assert_false(lacks_after_adding(&arena, top, "c", ".husky"));
	assert_int_equal(dir_remove_tree(AT_FDCWD, top), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sha256_matches_the_published_vectors),
		cmocka_unit_test(escaping_keeps_letters_and_disarms_the_rest),
		cmocka_unit_test(numbers_are_strict),
		cmocka_unit_test(paths_compare_by_component),
		cmocka_unit_test(resolving_lists_the_links_that_file_open_refuses),
		cmocka_unit_test(removal_copes_with_depth_and_modes_and_spares_link_targets),
		cmocka_unit_test(a_listing_lacks_only_what_no_spelling_could_find),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
