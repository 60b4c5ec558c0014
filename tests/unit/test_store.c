/* An image's configuration and record, the names in its layers, and the limits on those. */
#include <sys/mman.h>

#include "unit.h"

#include "base/scope.h"
#include "base/text.h"
#include "image/intake/stream.h"
#include "image/intake/unpack.h"
#include "image/record.h"
#include "image/reference.h"

#define HEX_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define HEX_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define ROOTFS "\"rootfs\": {\"diff_ids\": [\"sha256:" HEX_A "\", \"sha256:" HEX_B "\"]}"

static int parse(struct arena *arena, const char *text, struct image_record *record,
		 struct err *err)
{
	strings diff_ids;

	return image_config_parse(arena, (struct bytes){ arena_strdup(arena, text), strlen(text) },
				  record, &diff_ids, err);
}

static void a_configuration_gives_chain_ids_and_keeps_a_nul(void **state)
{
	autoarena struct arena arena = { 0 };
	struct image_record record;
	struct err err;

	assert_int_equal(parse(&arena,
			       "{\"created\": \"2020-09-13T14:26:40.5+02:00\", \"config\": "
			       "{\"WorkingDir\": \"/a\\u0000b\", \"Env\": null}, " ROOTFS "}",
			       &record, &err),
			 0);
	assert_int_equal(record.created_s, 1600000000);
	assert_int_equal(record.image.working_dir.len, 4);
	assert_string_equal(record.chains.items[0],
			    "c877b8c6054e338dc801aa5341d1ee651d7480169148f323fb097de7250b78a6");
	assert_string_equal(record.chains.items[1],
			    "83437bee45e53c5475b63c09852adf14f61ef84f2556d957d50cfd1b28942814");
}

static void a_bad_configuration_is_refused_by_name(void **state)
{
	static const char *const cases[][2] = {
		{ "{", "not JSON" },
		{ "{" ROOTFS ", " ROOTFS "}", "duplicate" },
		{ "[]", "no rootfs" },
		{ "{\"config\": [], " ROOTFS "}", "config is not an object" },
		{ "{\"config\": {\"User\": 5}, " ROOTFS "}", "User is not a string" },
		{ "{\"config\": {\"Env\": [\"A=\\u0000\"]}, " ROOTFS "}", "entry 1 of Env" },
		{ "{\"rootfs\": {\"diff_ids\": [\"sha256:../x\"]}}", "not a sha256 digest" },
		{ "{\"rootfs\": {\"diff_ids\": [\"sha512:0123\"]}}", "it uses a sha512 digest" },
	};
	autoarena struct arena arena = { 0 };
	struct image_record record;
	struct err err;

	array_each(each, cases) {
		assert_int_equal(parse(&arena, (*each)[0], &record, &err), -1);
		assert_contains(err.text, (*each)[1]);
	}
}

static void an_id_is_no_reference(void **state)
{
	static const char *const ids[] = { ("sha256:" HEX_A), HEX_A, "sha256:abcd" };
	static const char *const names[] = { "sha256:latest", "cafe", ("a@sha256:" HEX_A) };
	autoarena struct arena arena = { 0 };
	struct reference reference;
	struct err err;

	array_each(id, ids) {
		assert_int_equal(reference_parse(&arena, *id, &reference, &err), -1);
		assert_contains(err.text, "an image ID");
	}
	array_each(name, names)
		assert_int_equal(reference_parse(&arena, *name, &reference, &err), 0);
}

static void names_stay_within_the_root(void **state)
{
	static const char *const kept[][2] = {
		{ "./", "" },
		{ "/a//b/", "a/b" },
		{ "a/../b/.", "b" },
		{ "..a/...", "..a/..." },
	};
	static const char *const leaving[] = { "..", "/../a", "a/../../a" };
	autoarena struct arena arena = { 0 };
	struct err err;

	array_each(each, kept)
		assert_string_equal(unpack_clean_name(&arena, (*each)[0], &err), (*each)[1]);
	array_each(name, leaving)
		assert_null(unpack_clean_name(&arena, *name, &err));
}

/* Three files of five bytes. */
static int make_layer(void)
{
	static const char *const names[] = { "a", "b", "c" };
	struct archive *archive = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	int fd = memfd_create("layer", 0);

	archive_write_set_format_ustar(archive);
	archive_write_open_fd(archive, fd);
	archive_entry_set_mode(entry, S_IFREG | 0644);
	archive_entry_set_size(entry, 5);
	array_each(name, names) {
		archive_entry_set_pathname(entry, *name);
		archive_write_header(archive, entry);
		archive_write_data(archive, "12345", 5);
	}
	archive_entry_free(entry);
	archive_write_free(archive);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static int64_t unpack_within(struct unpack_limits limits, struct err *err)
{
	char path[] = "layer-XXXXXX";
	autoclose int layer = make_layer();
	autoclose int root = open(mkdtemp(path) ?: "", O_RDONLY | O_DIRECTORY);
	int64_t bytes = unpack_tar(layer, &(struct layers){ { root }, 1 }, &limits, err);

	assert_int_equal(dir_remove_tree(AT_FDCWD, path), 0);
	return bytes;
}

static void limits_are_exact(void **state)
{
	autoclose int layer = make_layer(), output = memfd_create("output", 0);
	struct err err;

	assert_int_equal(unpack_within((struct unpack_limits){ 15, 3 }, &err), 15);
	assert_int_equal(unpack_within((struct unpack_limits){ 14, 3 }, &err), -1);
	assert_contains(err.text, "files pass the limit");
	assert_int_equal(unpack_within((struct unpack_limits){ 15, 2 }, &err), -1);
	assert_contains(err.text, "limit of 2 entries");
	assert_int_equal(stream_inflate(layer, 1000, output, 1000, &err), 0);
	assert_int_equal(stream_inflate(layer, 1000, output, 999, &err), -1);
	assert_contains(err.text, "more than the limit");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_configuration_gives_chain_ids_and_keeps_a_nul),
		cmocka_unit_test(a_bad_configuration_is_refused_by_name),
		cmocka_unit_test(an_id_is_no_reference),
		cmocka_unit_test(names_stay_within_the_root),
		cmocka_unit_test(limits_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
