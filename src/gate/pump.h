/* Moves bytes from one socket to another without holding them in our memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PUMP_UNTIL_END UINT64_MAX

struct pump {
	int from, to;
	uint64_t left;     /* bytes still to take from `from` */
	struct pipe *pipe; /* borrowed while it holds bytes that `to` has not taken */
	bool refused;      /* it broke in writing, not in reading */
};

enum pump_state {
	PUMP_BROKEN,
	PUMP_WANTS_READ,  /* call again when `from` is readable */
	PUMP_WANTS_WRITE, /* or when `to` is writable */
	PUMP_ENDED,       /* `from` has ended, and all of it was passed on */
	PUMP_DONE,        /* `left` bytes were passed on */
};

struct pipes *pipes_new(void);
/* Moves a bounded amount, so that other connections get their turn. */
enum pump_state pump_move(struct pipes *pipes, struct pump *pump);
/* For a pump that is given up. */
void pump_release(struct pump *pump);
