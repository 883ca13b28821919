/* A thread that reads sensors at a steady pace, and gets out of the way of a fork and an exit.
 * It has every signal blocked. Whoever waits for it gives up after a quarter of a second,
 * unless it is opening a library. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "log/ring.h"

struct poller {
	const char *name;
	int64_t period_ns;
	bool own_descriptors; /* it has a table of its own, which the host cannot touch */
	void (*poll)(struct poller *poller, struct ring_thread *writer, bool is_last);
	void *data;
	void (*prepare)(void); /* optional; it comes first, and the start waits a little for it */

	struct poller_state {
		pid_t pid; /* 0 until it is started */
		pthread_t thread;
		struct ring *ring;
		pthread_mutex_t polling;
		sem_t wake, begun, stopped;
		int64_t awaited_until_ns;
		bool stopping, ending;
	} state;
};

bool poller_start(struct poller *poller, struct ring *ring);

/* For its own thread. A library that is half started survives neither an exit nor a fork, and takes
 * seconds to start on a machine with many GPUs. So those wait up to ten for it. */
void poller_set_opening(struct poller *poller, bool is_opening);

/* Whether this process has its thread. Where it does not, the functions below do nothing. */
bool poller_is_started(const struct poller *poller);

void poller_wake(struct poller *poller);

/* True once it is between two polls, where it stays until it is resumed. */
bool poller_pause(struct poller *poller);
void poller_resume(struct poller *poller);

/* Has it poll for the last time. The thread stays, asleep, until it is ended. */
void poller_stop(struct poller *poller);
void poller_end(struct poller *poller);
