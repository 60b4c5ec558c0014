/* Brings the private home into step with the user's settings, instructions and skills. */
#pragma once

#include "plan/plan.h"
#include "sandbox/agent/home.h"

/* A file that cannot be brought in is no failure: it gets a notice in the plan. */
int seed_home(struct arena *arena, const struct home *home, struct plan *plan, struct err *err);
