/* Puts the values of secrets in the place of their placeholders, in one request. */
#pragma once

#include "egress/decide.h"
#include "gate/inspect/head.h"
#include "gate/inspect/mask.h"

/* Bounds what a head can grow to. */
#define SWAPS_MAX 16

struct swap {
	struct arena *arena;
	const struct egress_rules *rules;
	const struct flow *flow;
	const char *obstacle; /* why this request gets no secret at all, or NULL */
	bool only_fetches;
	struct mask *mask; /* learns what was put in */

	size_t count;
	strings names;    /* of the secrets that were put in */
	const char *note; /* why a placeholder stayed, or NULL */
};

/* Has `mask` learn every value that the flow's server may ever have been sent. */
void swap_prepare_mask(const struct egress_rules *rules, const struct flow *flow,
		       struct mask *mask);
/* Only notes a placeholder in the request's target, which stays as it is. */
void swap_note_target(struct swap *swap, const char *target);
/* Adds the field's value to `out`, with whatever secrets it may take. */
void swap_value(struct swap *swap, const struct field *field, struct buf *out);
