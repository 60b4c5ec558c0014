/*
 * Tells when to look at some directories again: soon after one changed, and once a second anyway.
 * The owner blocks SIGIO and calls notify_signalled() when it arrives.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct notify {
	struct arena arena;
	VEC(int) dirs;
	bool blind; /* a directory could not be watched */
	uint64_t began_us, not_before_ms;
	uint64_t due_ms; /* when to look next; 0 before notify_start() */
};

void notify_start(struct notify *notify);
void notify_signalled(struct notify *notify);

/* One look: begin, name each directory before reading it, end. Begin is false until one is due. */
bool notify_begin(struct notify *notify);
void notify_watch(struct notify *notify, int dir, const char *path, bool contents_too);
void notify_end(struct notify *notify);
