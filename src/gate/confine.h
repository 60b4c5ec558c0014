/* The gate's own confinement. */
#pragma once

#include "base/err.h"
#include "wire/gate.h"

/* One-way. It must come before the first thread, and before the first byte from the sandbox. */
int gate_confine(const struct gate_setup *setup, struct err *err);
