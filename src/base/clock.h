/* Deadlines, in milliseconds on the monotonic clock. Zero is no deadline. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t clock_ns_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t clock_us(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return clock_ns_of(now) / 1000;
}

/* The clock that stamps files: what changes from now on has at least this change time. */
static inline uint64_t clock_file_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return clock_ns_of(now);
}

static inline uint64_t clock_now_ms(void)
{
	return clock_us(CLOCK_MONOTONIC) / 1000;
}

static inline uint64_t clock_earlier(uint64_t one_ms, uint64_t other_ms)
{
	return one_ms && (!other_ms || one_ms < other_ms) ? one_ms : other_ms;
}

/* The timeout to give to poll(). */
static inline int clock_wait_ms(uint64_t deadline_ms)
{
	uint64_t now_ms = clock_now_ms();

	if (!deadline_ms)
		return -1;
	if (deadline_ms <= now_ms)
		return 0;
	return deadline_ms - now_ms > INT_MAX ? INT_MAX : (int)(deadline_ms - now_ms);
}
