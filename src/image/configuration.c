/* Reads an image's configuration, which is untrusted, into a record. */
#include <jansson.h>
#include <time.h>

#include "base/sha256.h"
#include "base/text.h"
#include "image/layout.h"
#include "image/manifest.h"
#include "image/record.h"
#include "image/reference.h"

#define MAX_VARIABLES 4096

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

static int read_bytes(struct arena *arena, const json_t *object, const char *key, struct bytes *out,
		      struct err *err)
{
	const json_t *value = json_object_get(object, key);

	if (!is_absent(value) && !json_is_string(value))
		return fail(err, 0, "%s is not a string", key);
	out->len = json_string_length(value);
	out->data = arena_copy(arena, json_string_value(value) ?: "", out->len);
	return 0;
}

static int read_list(struct arena *arena, const json_t *object, const char *key, strings *out,
		     struct err *err)
{
	const json_t *list = json_object_get(object, key);

	if (!is_absent(list) && !json_is_array(list))
		return fail(err, 0, "%s is not a list", key);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const char *text = json_string_value(item);

		if (!text || strlen(text) != json_string_length(item))
			return fail(err, 0, "entry %zu of %s is not a string without NUL", i + 1,
				    key);
		vec_push(arena, out, arena_strdup(arena, text));
	}
	return 0;
}

/* RFC 3339. The time is only shown, so a malformed one is no error. */
static int64_t parse_time(const char *text)
{
	struct tm time = { 0 }, zone = { 0 };
	const char *rest = text ? strptime(text, "%Y-%m-%dT%H:%M:%S", &time) : NULL;

	if (!rest || !strptime(rest + strspn(rest, ".0123456789"), "%z", &zone))
		return 0;

	int64_t seconds = timegm(&time) - zone.tm_gmtoff;
	return seconds > 0 ? seconds : 0;
}

/*
 * Unlike in OCI's chain IDs, the lowest is hashed too. Otherwise an image could give a stored chain
 * ID as its first diff ID, and have another image's next layer unpacked over the wrong ones.
 */
static int chain_layers(struct arena *arena, const strings *diff_ids, strings *chains,
			struct err *err)
{
	const char *chain = "";

	if (diff_ids->len > IMAGE_LAYERS_MAX)
		return fail(err, 0, "it has %zu layers, and the limit is %d; squash the image",
			    diff_ids->len, IMAGE_LAYERS_MAX);
	vec_each(id, diff_ids) {
		if (reference_check_digest(*id, err) < 0)
			return fail_context(err, "diff_ids");

		const char *pair = arena_printf(arena, "%s %s", chain, *id);
		chain = sha256_hex(arena, pair, strlen(pair));
		vec_push(arena, chains, chain);
	}
	return 0;
}

static int read_root(struct arena *arena, const json_t *root, struct image_record *record,
		     strings *diff_ids, struct err *err)
{
	const json_t *config = json_object_get(root, "config");
	const json_t *rootfs = json_object_get(root, "rootfs");
	struct bytes os, architecture;

	if (!json_is_object(rootfs))
		return fail(err, 0, "it has no rootfs");
	if (!is_absent(config) && !json_is_object(config))
		return fail(err, 0, "config is not an object");
	if (read_bytes(arena, root, "os", &os, err) < 0 ||
	    read_bytes(arena, root, "architecture", &architecture, err) < 0 ||
	    read_bytes(arena, config, "User", &record->image.user, err) < 0 ||
	    read_bytes(arena, config, "WorkingDir", &record->image.working_dir, err) < 0 ||
	    read_list(arena, config, "Env", &record->image.env, err) < 0 ||
	    read_list(arena, rootfs, "diff_ids", diff_ids, err) < 0)
		return -1;
	if (record->image.env.len > MAX_VARIABLES)
		return fail(err, 0, "its Env has %zu variables, and the limit is %d",
			    record->image.env.len, MAX_VARIABLES);
	record->os = os.data;
	record->architecture = architecture.data;
	record->created_s = parse_time(json_string_value(json_object_get(root, "created")));
	return chain_layers(arena, diff_ids, &record->chains, err);
}

int image_config_parse(struct arena *arena, struct bytes text, struct image_record *record,
		       strings *diff_ids, struct err *err)
{
	json_error_t problem;

	if (text.len > MANIFEST_MAX_CONFIG_BYTES)
		return fail(err, 0, "the image's configuration is larger than %zu MiB",
			    MANIFEST_MAX_CONFIG_BYTES >> 20);

	json_auto_t *root =
		json_loadb(text.data, text.len, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &problem);
	if (!root)
		return fail(err, 0, "the image's configuration is not JSON: line %d, column %d: %s",
			    problem.line, problem.column, problem.text);

	*diff_ids = (strings){ 0 };
	*record = (struct image_record){
		.image = { .id = digest_of(arena, text), .passwd = "", .group = "" },
	};
	if (read_root(arena, root, record, diff_ids, err) < 0)
		return fail_context(err, "the image's configuration");
	return 0;
}

int image_record_check_platform(const struct image_record *record, struct err *err)
{
	struct platform here = platform_of_machine();
	const char *os = *record->os ? record->os : here.os;
	const char *architecture = *record->architecture ? record->architecture : here.architecture;
	bool runs = text_equal(architecture, here.architecture) ||
		    (text_equal(architecture, "386") && text_equal(here.architecture, "amd64"));

	if (runs && text_equal(os, here.os))
		return 0;
	return fail(err, 0,
		    "the image is for %.40s/%.40s, but this machine is %s/%s; get one that was "
		    "built for this architecture",
		    os, architecture, here.os, here.architecture);
}
