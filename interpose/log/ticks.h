/* The clock that stamps ring entries. Its ticks become CLOCK_MONOTONIC ns on the way to the log. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_S INT64_C(1000000000)

extern bool ticks_are_cycles __attribute__((visibility("hidden")));

/* Chooses the clock, once however often it is called. Ticks read earlier mean nothing. Starts no
 * thread and makes no file; ring_open() calls it too. Keeps errno. */
void ticks_init(void);

/* Good to about 0.1%: for budgets and calibration. The first call may spin for 100 us. */
double ticks_per_ns(void);

static inline int64_t timespec_ns(struct timespec time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline int64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline struct timespec clock_deadline(clockid_t clock, int64_t in_ns)
{
	int64_t ns = clock_read_ns(clock) + in_ns;

	return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

/* The processor may take this reading ahead of the few hundred instructions before it. */
static inline uint64_t ticks_now(void)
{
#ifdef __x86_64__
	if (__builtin_expect(ticks_are_cycles, 1))
		return __builtin_ia32_rdtsc();
#endif
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* Dearer, and taken exactly where it stands in the program. */
static inline uint64_t ticks_now_in_order(void)
{
#ifdef __x86_64__
	__builtin_ia32_lfence();
#endif
	uint64_t ticks = ticks_now();
#ifdef __x86_64__
	__builtin_ia32_lfence();
#endif
	return ticks;
}
