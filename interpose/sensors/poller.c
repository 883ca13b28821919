#include "sensors/poller.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "log/own-thread.h"
#include "recorder/shared.h"

#define PATIENCE_NS (NS_PER_S / 4)
#define OPENING_PATIENCE_NS (10 * NS_PER_S)
#define PREPARE_NS (NS_PER_S / 50)
#define STOPPED_NAP_NS (3600 * NS_PER_S)

static void poller_sleep(struct poller *poller, int64_t sleep_ns)
{
	struct timespec until = clock_deadline(CLOCK_MONOTONIC, sleep_ns);

	sem_clockwait(&poller->state.wake, CLOCK_MONOTONIC, &until);
}

static bool await(sem_t *semaphore, int64_t most_ns)
{
	struct timespec deadline = clock_deadline(CLOCK_REALTIME, most_ns);

	while (sem_timedwait(semaphore, &deadline) != 0)
		if (errno != EINTR)
			return false;
	return true;
}

void poller_set_opening(struct poller *poller, bool is_opening)
{
	shared_store(poller->state.awaited_until_ns,
		     clock_read_ns(CLOCK_MONOTONIC) +
			     (is_opening ? OPENING_PATIENCE_NS : PATIENCE_NS));
}

static bool poller_is_awaited(const struct poller *poller)
{
	return clock_read_ns(CLOCK_MONOTONIC) < shared_load(poller->state.awaited_until_ns);
}

/* Slow sensors are still left alone for half a period. */
static void poller_poll(struct poller *poller, struct ring_thread *writer, bool is_last)
{
	int64_t due_ns = clock_read_ns(CLOCK_MONOTONIC) + poller->period_ns;

	pthread_mutex_lock(&poller->state.polling);
	poller->poll(poller, writer, is_last);
	pthread_mutex_unlock(&poller->state.polling);

	int64_t left_ns = due_ns - clock_read_ns(CLOCK_MONOTONIC);

	if (!is_last)
		poller_sleep(poller,
			     left_ns > poller->period_ns / 2 ? left_ns : poller->period_ns / 2);
}

/* What a library prints must not land in a file that it opens. */
static void descriptors_unshare(void)
{
	if (own_thread_unshare_descriptors())
		for (int fd = 0; fd <= STDERR_FILENO; fd++)
			open("/dev/null", O_RDWR);
}

static void *poller_run(void *data)
{
	struct poller *poller = data;
	struct ring_thread writer;

	pthread_setname_np(pthread_self(), poller->name);
	if (poller->own_descriptors)
		descriptors_unshare();
	/* A fork waits for this: a child cannot finish a dlopen() that another thread began. */
	pthread_mutex_lock(&poller->state.polling);
	sem_post(&poller->state.begun);
	if (poller->prepare) {
		poller_set_opening(poller, true);
		poller->prepare();
	}
	pthread_mutex_unlock(&poller->state.polling);
	sem_post(&poller->state.begun);
	ring_thread_begin(&writer, poller->state.ring);
	while (!shared_load(poller->state.stopping))
		poller_poll(poller, &writer, false);
	poller_poll(poller, &writer, true);
	ring_thread_end(&writer);
	sem_post(&poller->state.stopped);
	/* A thread's end runs the destructors of what libraries keep for it, and before glibc 2.34
	 * those of a library in another namespace are mixed up with the program's. */
	while (!shared_load(poller->state.ending))
		poller_sleep(poller, STOPPED_NAP_NS);
	return NULL;
}

bool poller_start(struct poller *poller, struct ring *ring)
{
	struct poller_state *state = &poller->state;

	*state = (struct poller_state){.ring = ring, .polling = PTHREAD_MUTEX_INITIALIZER};
	sem_init(&state->wake, 0, 0);
	sem_init(&state->begun, 0, 0);
	sem_init(&state->stopped, 0, 0);

	bool started = own_thread_start(&state->thread, poller_run, poller) == 0;

	/* On a busy machine the first work would otherwise be over before the thread had run. */
	while (started && sem_wait(&state->begun) != 0)
		continue;
	if (started)
		await(&state->begun, PREPARE_NS);
	shared_store(state->pid, started ? getpid() : 0);
	return started;
}

bool poller_is_started(const struct poller *poller)
{
	return shared_load(poller->state.pid) == getpid();
}

void poller_wake(struct poller *poller)
{
	if (poller_is_started(poller))
		sem_post(&poller->state.wake);
}

bool poller_pause(struct poller *poller)
{
	if (!poller_is_started(poller))
		return false;
	do {
		struct timespec deadline = clock_deadline(CLOCK_REALTIME, PATIENCE_NS);

		if (pthread_mutex_timedlock(&poller->state.polling, &deadline) == 0)
			return true;
	} while (poller_is_awaited(poller));
	return false;
}

void poller_resume(struct poller *poller)
{
	pthread_mutex_unlock(&poller->state.polling);
}

void poller_stop(struct poller *poller)
{
	if (!poller_is_started(poller) || shared_swap(poller->state.stopping, true))
		return;
	poller_wake(poller);
	while (!await(&poller->state.stopped, PATIENCE_NS) && poller_is_awaited(poller))
		continue;
}

void poller_end(struct poller *poller)
{
	if (!poller_is_started(poller))
		return;
	shared_store(poller->state.ending, true);
	poller_wake(poller);

	struct timespec deadline = clock_deadline(CLOCK_REALTIME, PATIENCE_NS);

	if (pthread_timedjoin_np(poller->state.thread, NULL, &deadline) == 0)
		shared_store(poller->state.pid, 0);
}
