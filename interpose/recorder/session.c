#include "recorder/session.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cupti/tracer.h"
#include "gputap/settings.h"
#include "log/write-guard.h"
#include "recorder/anonymous.h"
#include "recorder/budget.h"
#include "recorder/collector.h"
#include "recorder/event.h"
#include "recorder/graph.h"
#include "recorder/kernel.h"
#include "recorder/memory.h"
#include "recorder/rank.h"
#include "recorder/run-id.h"
#include "recorder/stack.h"
#include "recorder/stream.h"
#include "recorder/thread.h"
#include "recorder/window.h"
#include "sensors/sensors.h"

struct session session = {.generation = 1};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool given_up;
static char unhooked[32][64];
static size_t unhooked_count;

static bool topic_is_new(const void *topic)
{
	static const void *said[32];

	for (size_t i = 0; i < ARRAY_LENGTH(said); i++) {
		const void *known = shared_load(said[i]);

		if (!known && shared_replace(said[i], &known, topic))
			return true;
		if (known == topic)
			break;
	}
	return false;
}

void session_complain_of(const void *topic, const char *format, ...)
{
	int kept_errno = errno;
	struct write_guard guard;
	char cause[768];
	va_list arguments;

	if (!topic_is_new(topic))
		return;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	write_guard_begin(&guard);
	dprintf(STDERR_FILENO, "gputap: %s\n", cause);
	write_guard_end(&guard);
	errno = kept_errno;
}

static void report_unhooked(size_t first)
{
	struct ring_thread writer;

	ring_thread_begin(&writer, session.ring);
	for (size_t i = first; i < unhooked_count; i++)
		ring_put(&writer, &(struct record){.type = RECORD_LOSS,
						   .end_ns = ticks_now(),
						   .value = 1,
						   RECORD_FIELDS_ARE(LOSS_UNHOOKED),
						   .text = unhooked[i]});
	ring_thread_end(&writer);
}

void session_note_unhooked(const char *name)
{
	size_t i = 0;

	pthread_mutex_lock(&lock);
	while (i < unhooked_count && strncmp(unhooked[i], name, sizeof(unhooked[i]) - 1) != 0)
		i++;
	if (i == unhooked_count && i < ARRAY_LENGTH(unhooked)) {
		snprintf(unhooked[unhooked_count++], sizeof(unhooked[i]), "%s", name);
		if (session.ring)
			report_unhooked(i);
	}
	pthread_mutex_unlock(&lock);
}

static void fork_begin(void)
{
	tracer_fork_begin();
	collector_fork_begin();
	stacks_fork_begin();
}

static void fork_end(void)
{
	stacks_fork_end();
	collector_fork_end();
	tracer_fork_end();
}

/* Nothing here may use the heap, which the host's allocator may still have locked. */
static void fork_child(void)
{
	pthread_mutex_init(&lock, NULL);
	if (session.ring)
		ring_forget(session.ring);
	session = (struct session){.generation = session.generation + 1};
	threads_forget();
	collector_forget();
	contexts_forget();
	streams_forget();
	events_forget();
	kernels_forget();
	graphs_forget();
	memory_forget();
	stacks_forget();
}

static void session_watch_forks(void)
{
	pthread_atfork(fork_begin, fork_end, fork_child);
}

static void session_start(void)
{
	const char *directory = getenv("GPUTAP_OUT");
	char run[256];
	char error[512];

	run_id_find(run, sizeof(run));
	session.settings = settings_read();
	anonymous_prepare();

	struct rank rank = rank_find();
	struct ring_options options = {
		.directory = directory && *directory ? directory : SETTING_DEFAULT_OUT,
		.run = run,
		.rank = rank.index,
		.rank_count = rank.count,
		.most_bytes = session.settings.most_bytes,
		.waiting = session.settings.delay_ns > 0,
	};
	struct ring *ring = ring_open(&options, error, sizeof(error));

	if (!ring) {
		session_complain("%s; recording nothing", error);
		shared_store(given_up, true);
		return;
	}
	session.ticks_per_ns = ticks_per_ns();
	budget_start();
	shared_store(session.ring, ring);
	report_unhooked(0);
	window_start();
	if (shared_load(session.closed) || !collector_start())
		shared_store(session.marking, false);
}

bool session_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int cancel_state;

	if (shared_load(given_up) || shared_load(session.stopped))
		return false;
	/* Before the lock is first taken, or another thread's child would inherit it held. */
	pthread_once(&once, session_watch_forks);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_mutex_lock(&lock);
	if (!session.ring && !given_up)
		session_start();
	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
	return !shared_load(given_up);
}

static void session_end_log(void)
{
	struct ring *ring = shared_load(session.ring);
	int kept_errno = errno;
	char error[512];

	if (ring && !ring_close(ring, error, sizeof(error)))
		session_complain("%s", error);
	errno = kept_errno;
}

bool session_write_out(void)
{
	if (shared_load(session.stopped))
		return false;
	session_end_log();
	return true;
}

static void session_finish(bool for_good)
{
	bool recording = shared_load(session.ring) && !shared_load(session.closed);

	(for_good ? sensors_end_threads : sensors_stop)();
	if (recording)
		collector_close();
	if (recording && window_is_ahead())
		session_complain("the process ended before GPUTAP_DELAY did; nothing was recorded");
	if (for_good)
		shared_store(session.stopped, true);
	shared_store(session.closed, true);
	if (recording || !shared_load(session.stopped))
		session_end_log();
}

void session_close(void)
{
	session_finish(false);
}

void session_stop(void)
{
	session_finish(true);
}

static void session_close_at_exit(int status, void *unused)
{
	(void)status;
	(void)unused;
	session_close();
}

/* A preloaded library's destructor runs before those of the engine's libraries, which still make
 * calls. A handler that is registered now runs after them all. */
__attribute__((destructor)) static void session_close_last(void)
{
	if (on_exit(session_close_at_exit, NULL) != 0)
		session_close();
}
