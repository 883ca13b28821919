#include "log/write-guard.h"

#include <pthread.h>

void write_guard_begin(struct write_guard *guard)
{
	sigset_t pending;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
	sigpending(&pending);
	sigemptyset(&guard->own);
	if (!sigismember(&pending, SIGPIPE))
		sigaddset(&guard->own, SIGPIPE);
	if (!sigismember(&pending, SIGXFSZ))
		sigaddset(&guard->own, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &guard->own, &guard->saved_mask);
}

void write_guard_end(const struct write_guard *guard)
{
	while (sigtimedwait(&guard->own, NULL, &(struct timespec){0}) > 0)
		continue;
	pthread_sigmask(SIG_SETMASK, &guard->saved_mask, NULL);
	pthread_setcancelstate(guard->cancel_state, NULL);
}
