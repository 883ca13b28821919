#include "log/own-thread.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack these. */
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE 2
#endif

int own_thread_start(pthread_t *id, void *(*run)(void *), void *data)
{
	sigset_t all;
	sigset_t saved;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved);

	int failure = pthread_create(id, NULL, run, data);

	pthread_sigmask(SIG_SETMASK, &saved, NULL);
	return failure;
}

bool own_thread_unshare_descriptors(void)
{
	return syscall(SYS_close_range, 0u, ~0u, CLOSE_RANGE_UNSHARE) == 0;
}
