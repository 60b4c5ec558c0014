/* Manifests and the choice of a platform, with blobs in memory. */
#include "unit.h"

#include "base/text.h"
#include "image/manifest.h"

#define DIGEST "\"sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\""
#define BLOB(type) "{\"mediaType\": \"" type "\", \"size\": 1, \"digest\": " DIGEST "}"
#define CONFIG "application/vnd.oci.image.config.v1+json"
#define IMAGE(config, layers) \
	"{\"schemaVersion\": 2, \"config\": " config ", \"layers\": [" layers "]}"
#define PLATFORM(os, architecture, variant)                                      \
	", \"platform\": {\"os\": \"" os "\", \"architecture\": \"" architecture \
	"\", \"variant\": \"" variant "\"}"

struct shelf {
	struct arena arena;
	VEC(struct bytes) blobs;
	struct err err;
};

static struct bytes bytes_of(struct shelf *shelf, const char *text)
{
	return (struct bytes){ arena_strdup(&shelf->arena, text), strlen(text) };
}

static int read_blob(void *context, const struct descriptor *wanted, struct bytes *out,
		     struct err *err)
{
	struct shelf *shelf = context;

	vec_each(blob, &shelf->blobs)
		if (text_equal(digest_of(&shelf->arena, *blob), wanted->digest))
			*out = *blob;
	return 0;
}

/* Shelves `text`, and gives an index's entry for it with `more` members. */
static const char *entry(struct shelf *shelf, const char *text, const char *more)
{
	struct bytes blob = bytes_of(shelf, text);

	vec_push(&shelf->arena, &shelf->blobs, blob);
	return arena_printf(&shelf->arena, "{\"digest\": \"%s\", \"size\": %zu%s}",
			    digest_of(&shelf->arena, blob), blob.len, more);
}

/* The size of its configuration tells one image from another. */
static const char *image_entry(struct shelf *shelf, int number, const char *more)
{
	return entry(shelf,
		     arena_printf(&shelf->arena,
				  IMAGE("{\"mediaType\": \"" CONFIG
					"\", \"size\": %d, \"digest\": " DIGEST "}",
					""),
				  number),
		     more);
}

static const char *index_of(struct shelf *shelf, const char *first, const char *second)
{
	return arena_printf(&shelf->arena, "{\"schemaVersion\": 2, \"manifests\": [%s%s%s]}", first,
			    second ? ", " : "", second ?: "");
}

/* The number of the image, or -1. */
static int choose(struct shelf *shelf, const char *text, const char *architecture,
		  const char *variant)
{
	struct manifest_source source = { read_blob, shelf };
	struct platform platform = { "linux", architecture, variant };
	struct manifest manifest;

	if (manifest_parse(&shelf->arena, bytes_of(shelf, text), &manifest, &shelf->err) < 0 ||
	    manifest_resolve(&shelf->arena, &source, &platform, &manifest, &shelf->err) < 0)
		return -1;
	return (int)manifest.config.size;
}

static void the_newest_variant_that_runs_is_chosen(void **state)
{
	static const struct {
		const char *first, *second, *architecture, *variant;
		int chosen;
	} cases[] = {
		{ PLATFORM("linux", "arm64", ""), PLATFORM("linux", "amd64", ""), "amd64", "v3",
		  2 },
		{ PLATFORM("windows", "amd64", ""), PLATFORM("linux", "amd64", ""), "amd64", "v1",
		  2 },
		{ PLATFORM("linux", "amd64", "v4"), PLATFORM("linux", "amd64", ""), "amd64", "v3",
		  2 },
		{ PLATFORM("linux", "arm", "v6"), PLATFORM("linux", "arm", "v7"), "arm", "v7", 2 },
		{ PLATFORM("linux", "arm", "v7"), PLATFORM("linux", "arm", "v5"), "arm", "v6", 2 },
		{ PLATFORM("linux", "arm64", "v8.4"), PLATFORM("linux", "arm64", "v8"), "arm64",
		  "v8", 2 },
		{ "", PLATFORM("linux", "arm64", "v8.0"), "arm64", "v8", 2 },
		{ "", PLATFORM("linux", "ppc64le", "power8"), "ppc64le", "", 2 },
		{ "", PLATFORM("linux", "ppc64le", "power10"), "ppc64le", "", 1 },
		{ "", PLATFORM("linux", "riscv64", "rva20u64"), "riscv64", "", 2 },
		{ PLATFORM("linux", "arm64", ""), PLATFORM("linux", "arm64", ""), "arm64", "v8",
		  1 },
		{ "", PLATFORM("linux", "amd64", ""), "amd64", "v1", 2 },
		{ "", PLATFORM("linux", "amd64", ""), "s390x", "", 1 },
		{ ", \"artifactType\": \"application/spdx+json\"", "", "amd64", "v1", 2 },
		{ ", \"mediaType\": \"text/plain\"", "", "amd64", "v1", 2 },
		{ ", \"annotations\": {\"vnd.docker.reference.type\": \"a\"}", "", "amd64", "v1",
		  2 },
	};
	struct shelf shelf = { 0 };

	array_each(each, cases) {
		const char *index = index_of(&shelf, image_entry(&shelf, 1, each->first),
					     image_entry(&shelf, 2, each->second));

		assert_int_equal(choose(&shelf, index, each->architecture, each->variant),
				 each->chosen);
	}
	arena_free(&shelf.arena);
}

static void nested_indexes_are_searched_and_their_platforms_listed(void **state)
{
	struct shelf shelf = { 0 };
	const char *arm = index_of(&shelf, image_entry(&shelf, 1, PLATFORM("linux", "arm", "v7")),
				   image_entry(&shelf, 2, PLATFORM("unknown", "unknown", "")));
	const char *x86 =
		index_of(&shelf, image_entry(&shelf, 3, PLATFORM("linux", "amd64", "")), NULL);
	const char *top = index_of(&shelf, entry(&shelf, arm, ""), entry(&shelf, x86, ""));

	assert_int_equal(choose(&shelf, top, "amd64", "v1"), 3);
	assert_int_equal(choose(&shelf, top, "s390x", ""), -1);
	assert_string_equal(
		shelf.err.text,
		"there is no image for this machine's linux/s390x, only "
		"for linux/arm/v7, linux/amd64; get one that was built for this architecture");

	for (int depth = 0; depth < 16; depth++)
		top = index_of(&shelf, entry(&shelf, top, ""), NULL);
	assert_int_equal(choose(&shelf, top, "amd64", "v1"), -1);
	assert_contains(shelf.err.text, "more than 16 nested");
	arena_free(&shelf.arena);
}

static void what_is_no_usable_image_is_refused_by_name(void **state)
{
	static const char *const cases[][2] = {
		{ "<html>", "not JSON: line 1" },
		{ "[]", "schemaVersion" },
		{ "{\"schemaVersion\": 1, \"fsLayers\": []}", "schema 1" },
		{ "{\"schemaVersion\": 2, \"schemaVersion\": 2}", "duplicate" },
		{ "{\"schemaVersion\": 2}", "neither" },
		{ "{\"schemaVersion\": 2, \"manifests\": [], \"layers\": []}", "both" },
		{ "{\"schemaVersion\": 2, \"manifests\": []}", "lists no image" },
		{ IMAGE("{\"digest\": \"sha256:../x\", \"size\": 1}", ""), "not a sha256 digest" },
		{ IMAGE(BLOB(CONFIG), "{\"digest\": \"sha512:0123\", \"size\": 1}"),
		  "layer 1 of the manifest: it uses a sha512 digest, and hutch verifies only "
		  "sha256" },
		{ IMAGE("{\"digest\": " DIGEST ", \"size\": -1}", ""), "no valid size" },
		{ IMAGE(BLOB("application/vnd.cncf.helm.config.v1+json"), ""),
		  "not a container image" },
		{ IMAGE(BLOB(CONFIG),
			BLOB("application/vnd.docker.image.rootfs.foreign.diff.tar.gzip")),
		  "layer 1 of the manifest: it is a foreign layer" },
		{ IMAGE(BLOB(CONFIG),
			BLOB("application/vnd.oci.image.layer.v1.tar+gzip+encrypted")),
		  "decrypt" },
		{ IMAGE(BLOB(CONFIG), BLOB("text/plain")), "not a tar archive" },
	};
	static const char *const usable[] = {
		IMAGE(BLOB(CONFIG), BLOB("application/vnd.oci.image.layer.v1.tar")),
		IMAGE(BLOB(CONFIG),
		      BLOB("application/vnd.oci.image.layer.nondistributable.v1.tar+gzip")),
	};
	struct shelf shelf = { 0 };

	array_each(each, usable)
		assert_int_equal(choose(&shelf, *each, "amd64", ""), 1);
	array_each(each, cases) {
		assert_int_equal(choose(&shelf, (*each)[0], "amd64", ""), -1);
		assert_contains(shelf.err.text, (*each)[1]);
	}
	arena_free(&shelf.arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_variant_that_runs_is_chosen),
		cmocka_unit_test(nested_indexes_are_searched_and_their_platforms_listed),
		cmocka_unit_test(what_is_no_usable_image_is_refused_by_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
