/* The description is chosen by whoever made the image. */
#include "driver/engine/description.h"

#include <string.h>

#include "image/reference.h"

static struct bytes bytes_of(struct arena *arena, const json_t *value)
{
	size_t len = json_string_length(value);

	return (struct bytes){ arena_copy(arena, json_string_value(value) ?: "", len), len };
}

int engine_read_image(struct arena *arena, const char *id, const char *reference,
		      const json_t *description, struct image *image, struct err *err)
{
	const json_t *config = json_object_get(description, "Config");
	const json_t *env = json_object_get(config, "Env");
	struct image found = {
		.id = arena_strdup(arena, id),
		.reference = reference,
		.user = bytes_of(arena, json_object_get(config, "User")),
		.working_dir = bytes_of(arena, json_object_get(config, "WorkingDir")),
		.passwd = "",
		.group = "",
	};

	if (!reference_is_digest(id))
		return fail(err, 0, "the engine gives no ID for the image %s", reference);
	for (size_t i = 0; i < json_array_size(env); i++) {
		const json_t *value = json_array_get(env, i);
		struct bytes entry = bytes_of(arena, value);

		if (!json_is_string(value) || strlen(entry.data) != entry.len)
			return fail(err, 0, "entry %zu of Env in %s is not a string without NUL",
				    i + 1, reference);
		vec_push(arena, &found.env, entry.data);
	}
	*image = found;
	return 0;
}
