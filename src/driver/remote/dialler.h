/* The dialler: a fork of the keeper that starts hutch-ferry, and does what that may not. */
#pragma once

#include "driver/remote/remote.h"

/* Ends when the ferry has. `channel` goes to the ferry, and `news` is as in struct ferry. */
_Noreturn void dialler_become(struct remote *remote, int channel, int news);
