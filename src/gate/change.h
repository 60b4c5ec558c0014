/* A change of the rules while the sandbox runs. */
#pragma once

#include "gate/gate.h"

/* Answers the keeper with DONE once the rules in `message` hold, or with FAILED and keeps the old.
 */
void change_start(struct gate *gate, const struct message *message);
