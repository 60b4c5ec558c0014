/* --publish: the listeners on the host's loopback. */
#pragma once

#include "sandbox/keeper.h"

/* Opens them, and hands them to the gate, which must be running. */
int publish_ports(struct keeper *keeper, struct err *err);
