/* The keeper's part in the agent's configuration: it has the supervisor install one, and stores it.
 */
#pragma once

#include <jansson.h>

#include "sandbox/keeper.h"

/* Installs what the plan names, if anything, while the supervisor waits for the word. */
int config_deliver_first(struct keeper *keeper, struct err *err);
/* Takes the answer to a delivery that was given up on. */
void config_hear_late(struct keeper *keeper, const struct message *answer);
/* Serves the control socket's "agent-config". */
int config_deliver_asked(void *keeper, const json_t *request, json_t *answer, struct err *err);
