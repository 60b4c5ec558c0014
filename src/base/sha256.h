/* SHA-256 (FIPS 180-4). It is here because loading a crypto library costs more than a launch. */
#pragma once

#include "base/arena.h"

/* The digest as 64 lower-case hexadecimal digits. */
const char *sha256_hex(struct arena *arena, const void *data, size_t len);
