/* The state directory and its format version. */
#pragma once

#include "plan/host.h"

/* Opens the directory, making it if needed. One of another format or owner is refused. */
int state_open(const struct host *host, struct err *err);
/* Before anything in it is believed: refuses the same, but makes none. */
int state_check(const struct host *host, struct err *err);
