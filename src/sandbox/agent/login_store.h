/* One login, in the store and in a private home. The caller holds the store's lock. */
#pragma once

#include "base/err.h"
#include "plan/agent_state.h"
#include "sandbox/agent/home.h"

#define LOGIN_BYTES_MAX (256 << 10)

struct login_sides {
	struct home home;
	int store;
};

/* Before a run: the home gets the stored login, unless a killed run has left a newer one. */
int login_lend(const struct login_sides *sides, const struct kept_login *login, struct err *err);
/* Carries a change on either side to the other. */
int login_sync(const struct login_sides *sides, const struct kept_login *login, struct err *err);
/* Takes the login out of the home, where later commands could read it. */
int login_take_back(const struct login_sides *sides, const struct kept_login *login,
		    struct err *err);
