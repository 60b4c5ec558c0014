/* The pure halves of guest_resolve(). In their messages "it" is the image. */
#pragma once

#include "plan/guest/guest.h"

int identity_resolve(struct arena *arena, const struct image *image,
		     const struct openshell *openshell, struct identity *identity, struct err *err);

/* The workspace root for an image's WorkingDir, or NULL. */
const char *root_resolve(struct arena *arena, struct bytes working_dir, struct err *err);
/* The place of every sandbox's own that a normalised `path` is, holds or lies in; else NULL. */
const char *root_overlaps_own(const char *path);
