/* Brings an agent's settings and its login into the private home. */
#pragma once

#include "sandbox/keeper.h"

/* After the private home exists, and before anything is mounted. */
int agent_state_prepare(struct keeper *keeper, struct err *err);
/* Once the sandbox is empty. */
void agent_state_finish(struct keeper *keeper);
