/*
 * Where sandboxes have been able to write, and when. STATE/written/HASH marks one such place. It
 * holds the time before which none could, and its modification time is when the last one ended. A
 * run holds a hard link to it, which outlasts a kill.
 */
#pragma once

#include "plan/view.h"

#define WRITTEN_DIR "written"
#define WRITTEN_FORMAT "hutch written 1\n"
/* As old as the first marker. What roots/ alone knows of was written before that. */
#define WRITTEN_SINCE "since"

/* The name of the marker for a host path. */
const char *written_name(struct arena *arena, const char *place);
/* Lists in the plan what this sandbox can write on the host. */
void plan_written(struct view *view);

/*
 * NULL if `found` and the links on the way to it are the user's own work. Otherwise a clause for a
 * notice, which says why not and what to do.
 */
const char *written_doubt(const struct view *view, const struct resolved *found);
/* The same for the links alone. */
const char *written_link_doubt(const struct view *view, const struct resolved *found);
/* Whether it or a link on the way lies where a sandbox has ever been able to write. */
bool written_ever(const struct view *view, const struct resolved *found);
