/*
 * A scheduler that packs tasks together runs a launch's processes in turn, which adds a tenth to
 * it. These move one of them away for a moment. A failure costs only that time.
 */
#pragma once

#include <sched.h>

static inline void cpu_send_away(pid_t pid)
{
	cpu_set_t others;
	int own = sched_getcpu();

	if (own < 0 || sched_getaffinity(0, sizeof(others), &others) < 0)
		return;
	CPU_CLR((size_t)own, &others);
	sched_setaffinity(pid, sizeof(others), &others);
}

/* It may run wherever the caller may. */
static inline void cpu_set_free(pid_t pid)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		sched_setaffinity(pid, sizeof(allowed), &allowed);
}
