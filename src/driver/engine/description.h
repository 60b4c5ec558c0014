/* What an engine says of an image, in the JSON that Podman and Docker have in common. */
#pragma once

#include <jansson.h>

#include "driver/engine/engine.h"

/* From the description's "Config". `id` is what the engine gave, as a digest. */
int engine_read_image(struct arena *arena, const char *id, const char *reference,
		      const json_t *description, struct image *image, struct err *err);
