/* Resolves names as the host's own programs do. */
#pragma once

#include "gate/gate.h"

#define LOOKUP_ADDRESSES_MAX 16

struct lookup_result {
	const char *error;                              /* NULL when there are addresses */
	struct address addresses[LOOKUP_ADDRESSES_MAX]; /* the best first, the families in turn */
	size_t count;
};

struct lookup_wait {
	void (*done)(void *owner, const struct lookup_result *result);
	void *owner;
	struct lookup_wait *next, **link; /* `link` is NULL unless it is waiting */
};

int lookups_start(struct gate *gate, struct err *err);
/* Calls `done` later, never within this call. The owner keeps `wait` until then. */
void lookup_ask(struct gate *gate, const char *name, struct lookup_wait *wait);
void lookup_cancel(struct lookup_wait *wait);
