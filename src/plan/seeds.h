/* Finds the files of the host's home that `seed` names. */
#pragma once

#include "plan/agent_state.h"
#include "plan/view.h"

struct seed_search {
	struct view *view;
	struct agent_state *state; /* its logins are known */
	strings secrets;           /* where each of home_secrets leads */
	size_t visited;
	uint64_t bytes;
};

struct seed_search seeds_begin(struct view *view, struct agent_state *state);
/* Adds the file at `path` below the home, or those in the directory there. */
void seeds_find(struct seed_search *search, const char *path, strings keys);
/* Leaves one seed for each path. */
void seeds_settle(struct seed_search *search);
