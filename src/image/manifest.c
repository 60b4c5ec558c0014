/* Reads manifests and indexes. Their text is untrusted, whether from a registry or an archive. */
#include "image/manifest.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/sha256.h"
#include "base/text.h"
#include "image/reference.h"

#define OCI_LAYER "application/vnd.oci.image.layer.v1.tar"
#define OCI_RESTRICTED "application/vnd.oci.image.layer.nondistributable.v1.tar"
#define DOCKER_LAYER "application/vnd.docker.image.rootfs.diff.tar"
#define DOCKER_SCHEMA_1 "application/vnd.docker.distribution.manifest.v1+"
#define MAX_FIELD_BYTES 512

static bool is_one_of(const char *text, const char *const *list)
{
	while (*list && !text_equal(text, *list))
		list++;
	return *list;
}

/* A non-distributable layer is fetched as any other: from the registry, never from its `urls`. */
static const char *const layer_types[] = {
	OCI_LAYER,      OCI_LAYER "+gzip",      OCI_LAYER "+zstd",
	OCI_RESTRICTED, OCI_RESTRICTED "+gzip", OCI_RESTRICTED "+zstd",
	DOCKER_LAYER,   DOCKER_LAYER ".gzip",   DOCKER_LAYER ".zstd",
	NULL,
};

/* Docker 1.10 pushed its configurations as octet streams. */
static const char *const config_types[] = {
	"application/vnd.oci.image.config.v1+json",
	"application/vnd.docker.container.image.v1+json",
	"application/octet-stream",
	NULL,
};

/* Schema 1 is among them so that it is refused by name. */
static const char *const entry_types[] = {
	MANIFEST_OCI,
	MANIFEST_OCI_INDEX,
	MANIFEST_DOCKER,
	MANIFEST_DOCKER_INDEX,
	DOCKER_SCHEMA_1 "json",
	DOCKER_SCHEMA_1 "prettyjws",
	"",
	NULL,
};

static const char *field(struct arena *arena, const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key)) ?: "";

	return arena_copy(arena, text, strnlen(text, MAX_FIELD_BYTES));
}

static const char *name_of(struct arena *arena, const json_t *annotations)
{
	const char *whole = field(arena, annotations, "io.containerd.image.name");

	return *whole ? whole : field(arena, annotations, "org.opencontainers.image.ref.name");
}

static int parse_descriptor(struct arena *arena, const json_t *json, struct descriptor *out,
			    struct err *err)
{
	const json_t *size = json_object_get(json, "size");
	const json_t *platform = json_object_get(json, "platform");
	const char *digest = field(arena, json, "digest");

	if (reference_check_digest(digest, err) < 0)
		return -1;
	if (!json_is_integer(size) || json_integer_value(size) < 0)
		return fail(err, 0, "it states no valid size");

	*out = (struct descriptor){
		.media_type = field(arena, json, "mediaType"),
		.digest = digest,
		.size = (uint64_t)json_integer_value(size),
		.platform = { field(arena, platform, "os"), field(arena, platform, "architecture"),
			      field(arena, platform, "variant") },
		.name = name_of(arena, json_object_get(json, "annotations")),
	};
	return 0;
}

/* Attestations, signatures and the like travel in indexes beside the images that they describe. */
static bool leads_to_image(struct arena *arena, const json_t *entry)
{
	const json_t *annotations = json_object_get(entry, "annotations");
	const char *artifact = field(arena, entry, "artifactType");

	return is_one_of(field(arena, entry, "mediaType"), entry_types) &&
	       (!*artifact || is_one_of(artifact, config_types)) &&
	       !json_object_get(annotations, "vnd.docker.reference.type") &&
	       !text_equal(field(arena, json_object_get(entry, "platform"), "os"), "unknown");
}

static int parse_index(struct arena *arena, const json_t *entries, struct manifest *manifest,
		       struct err *err)
{
	manifest->is_index = true;
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *json = json_array_get(entries, i);
		struct descriptor entry;

		if (!leads_to_image(arena, json))
			continue;
		if (parse_descriptor(arena, json, &entry, err) < 0)
			return fail_context(err, "entry %zu of the index", i + 1);
		vec_push(arena, &manifest->entries, entry);
	}
	return 0;
}

static int check_layer_type(struct arena *arena, const char *type, struct err *err)
{
	if (is_one_of(type, layer_types))
		return 0;
	if (strstr(type, ".foreign."))
		return fail(err, 0,
			    "it is a foreign layer, which lies outside the registry as those "
			    "of Windows images do; hutch does not fetch those");
	if (text_ends_with(type, "+encrypted"))
		return fail(err, 0, "it is encrypted; decrypt the image with `skopeo copy` first");
	return fail(err, 0, "its type \"%.100s\" is not a tar archive, plain or under gzip or zstd",
		    text_escape(arena, type));
}

static int parse_image(struct arena *arena, const json_t *root, struct manifest *manifest,
		       struct err *err)
{
	const json_t *layers = json_object_get(root, "layers");
	struct descriptor *config = &manifest->config;

	if (parse_descriptor(arena, json_object_get(root, "config"), config, err) < 0)
		return fail_context(err, "the manifest's config");
	if (!is_one_of(config->media_type, config_types))
		return fail(err, 0,
			    "this is not a container image, but an artifact of type \"%.100s\"",
			    text_escape(arena, config->media_type));
	if (config->size > MANIFEST_MAX_CONFIG_BYTES)
		return fail(err, 0, "the image's configuration is larger than %zu MiB",
			    MANIFEST_MAX_CONFIG_BYTES >> 20);

	for (size_t i = 0; i < json_array_size(layers); i++) {
		struct descriptor layer;

		if (parse_descriptor(arena, json_array_get(layers, i), &layer, err) < 0 ||
		    check_layer_type(arena, layer.media_type, err) < 0)
			return fail_context(err, "layer %zu of the manifest", i + 1);
		vec_push(arena, &manifest->layers, layer);
	}
	return 0;
}

static int parse_root(struct arena *arena, const json_t *root, struct manifest *manifest,
		      struct err *err)
{
	json_int_t version = json_integer_value(json_object_get(root, "schemaVersion"));
	const json_t *entries = json_object_get(root, "manifests");
	const json_t *config = json_object_get(root, "config");

	if (version == 1)
		return fail(err, 0,
			    "the manifest has Docker's retired schema 1; push the image again "
			    "with a current tool, such as `skopeo copy --format oci`");
	if (version != 2)
		return fail(err, 0, "the manifest's schemaVersion is not 2");
	/* One digest would stand for two images, depending on who reads it (CVE-2021-41190). */
	if (entries && (config || json_object_get(root, "layers")))
		return fail(err, 0, "the manifest is both an index and an image");
	if (json_is_array(entries))
		return parse_index(arena, entries, manifest, err);
	if (config)
		return parse_image(arena, root, manifest, err);
	return fail(err, 0, "the manifest is neither an index nor an image");
}

int manifest_parse(struct arena *arena, struct bytes text, struct manifest *manifest,
		   struct err *err)
{
	struct manifest parsed = { 0 };
	json_error_t problem;

	if (text.len > MANIFEST_MAX_BYTES)
		return fail(err, 0, "the manifest is larger than %zu MiB",
			    MANIFEST_MAX_BYTES >> 20);

	json_auto_t *root = json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES, &problem);
	if (!root)
		return fail(err, 0, "the manifest is not JSON: line %d, column %d: %s",
			    problem.line, problem.column, text_escape(arena, problem.text));
	if (parse_root(arena, root, &parsed, err) < 0)
		return -1;
	*manifest = parsed;
	return 0;
}

int descriptor_match(const struct descriptor *descriptor, uint64_t size, const char *digest,
		     struct err *err)
{
	if (size != descriptor->size)
		return fail(err, 0,
			    "wrong size: %s should have %" PRIu64 " bytes, but has %" PRIu64,
			    descriptor->digest, descriptor->size, size);
	if (!text_equal(digest, descriptor->digest))
		return fail(err, 0, "wrong digest: expected %s, but the content has %s",
			    descriptor->digest, digest);
	return 0;
}

const char *digest_of(struct arena *arena, struct bytes content)
{
	return arena_printf(arena, "sha256:%s", sha256_hex(arena, content.data, content.len));
}

int descriptor_verify(struct arena *arena, const struct descriptor *descriptor,
		      struct bytes content, struct err *err)
{
	return descriptor_match(descriptor, content.len, digest_of(arena, content), err);
}
