/* A lesser Landlock for one program, without the one seccomp listener that a process can have. */
#pragma once

#include <stdint.h>

/* The program that this process executes next gets `abi` for an answer, when it first asks. */
int lesser_abi_tell_next(uint64_t abi);
