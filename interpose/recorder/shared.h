/* Access to variables that several threads touch without a lock. Loads and stores are plain moves
 * on x86-64. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "log/ticks.h"

#define shared_load(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define shared_store(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define shared_add(variable, amount) __atomic_add_fetch(&(variable), amount, __ATOMIC_ACQ_REL)
#define shared_swap(variable, value) __atomic_exchange_n(&(variable), value, __ATOMIC_ACQ_REL)

/* Stores the value if the variable holds `*expected`, and else puts what it holds there. */
#define shared_replace(variable, expected, value)                                                  \
	__atomic_compare_exchange_n(&(variable), expected, value, false, __ATOMIC_ACQ_REL,         \
				    __ATOMIC_ACQUIRE)

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* For a caller that may hold something which the lock's holder is waiting for. False after 1 s. */
static inline bool lock_with_patience(pthread_mutex_t *lock)
{
	struct timespec deadline = clock_deadline(CLOCK_REALTIME, NS_PER_S);

	return pthread_mutex_timedlock(lock, &deadline) == 0;
}
