/* What --hide matches, for those who need no plan. */
#pragma once

#include "plan/plan.h"

/* Sorted. It includes what cannot be examined, and "" if a plan would be refused. */
strings hidden_paths(struct arena *arena, const struct host *host,
		     const struct workspace *workspace, const struct policy *policy);
/*
 * What is hidden in the tree at `top`, a real path: sorted, and relative to that. It fails if `top`
 * is hidden itself.
 */
int hidden_below(struct arena *arena, const struct plan_request *request, const char *top,
		 strings *below, struct err *err);
