/* Keeps the logins in a private home in step with the one copy that all repositories share. */
#pragma once

#include "plan/agent_state.h"
#include "plan/host.h"
#include "sandbox/agent/home.h"

/* Puts the logins in the home, and starts the process that looks after them. NULL on failure. */
struct login_keeper *login_start(struct arena *arena, const struct host *host,
				 const struct home *home, const struct agent_state *state,
				 struct err *err);
/* Waits until it has stored the last change. It does the same when the caller dies. */
int login_stop(struct login_keeper *keeper, struct err *err);
