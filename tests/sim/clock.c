/* libsimclock.so: preloaded, it lets the simulator skip a wait by moving this process's
 * CLOCK_MONOTONIC forward. Deadlines on that clock are moved back for the kernel. */

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <time.h>

#include "clock.h"

#define SECOND_NS INT64_C(1000000000)

/* No monotonic clock has counted this far, and the real-time clock is long past it. */
#define REALTIME_MIN_S 1000000000

#define NEXT(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *_Atomic next;                                             \
		if (!next)                                                                         \
			next = dlsym(RTLD_NEXT, #name);                                            \
		atomic_load(&next);                                                                \
	})

static _Atomic int64_t skipped_ns;

static struct timespec shifted(const struct timespec *time, int64_t by_ns)
{
	struct timespec sum = {time->tv_sec + by_ns / SECOND_NS, time->tv_nsec + by_ns % SECOND_NS};
	int carry = (sum.tv_nsec >= SECOND_NS) - (sum.tv_nsec < 0);

	return (struct timespec){sum.tv_sec + carry, sum.tv_nsec - carry * SECOND_NS};
}

static struct timespec for_kernel(clockid_t clock, const struct timespec *deadline)
{
	if (clock != CLOCK_MONOTONIC || deadline->tv_sec <= skipped_ns / SECOND_NS)
		return *deadline;
	return shifted(deadline, -skipped_ns);
}

void simclock_advance_to(int64_t ns)
{
	struct timespec real;

	NEXT(clock_gettime)(CLOCK_MONOTONIC, &real);

	int64_t wanted_ns = ns - (real.tv_sec * SECOND_NS + real.tv_nsec), seen_ns = skipped_ns;
	while (seen_ns < wanted_ns &&
	       !atomic_compare_exchange_weak(&skipped_ns, &seen_ns, wanted_ns))
		;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved. */

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int status = NEXT(clock_gettime)(clock, time);

	if (status == 0 && clock == CLOCK_MONOTONIC)
		*time = shifted(time, skipped_ns);
	return status;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
	struct timespec real = flags & TIMER_ABSTIME ? for_kernel(clock, time) : *time;

	return NEXT(clock_nanosleep)(clock, flags, &real, left);
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *deadline)
{
	struct timespec real = for_kernel(clock, deadline);

	return NEXT(sem_clockwait)(semaphore, clock, &real);
}

int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
			   const struct timespec *deadline)
{
	struct timespec real = for_kernel(clock, deadline);

	return NEXT(pthread_cond_clockwait)(condition, mutex, clock, &real);
}

/* A condition variable does not tell which clock it uses; the size of the deadline does. */
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
			   const struct timespec *deadline)
{
	clockid_t clock = deadline->tv_sec < REALTIME_MIN_S ? CLOCK_MONOTONIC : CLOCK_REALTIME;

	return pthread_cond_clockwait(condition, mutex, clock, deadline);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
