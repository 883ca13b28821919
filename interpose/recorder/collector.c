#include "recorder/collector.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cupti/tracer.h"
#include "log/own-thread.h"
#include "recorder/session.h"
#include "recorder/usage.h"
#include "recorder/window.h"
#include "sensors/sensors.h"

/* The first passes come sooner, so that a short run learns what its marks cost. */
#define FIRST_PERIOD_NS 1000000
#define PERIOD_NS 50000000
/* A program that captures all the time leaves only short gaps, so the first retries come soon. */
#define FIRST_RETRY_NS 50000
#define RETRY_NS 5000000
#define DRAIN_POLL_NS 200000
#define DRAIN_PATIENCE_NS 20000000
/* Page faults are read, and the recording starts and ends, to within this. */
#define TICK_NS 10000000
/* A reader holds every call between a mark and its reading. These are some 16,000. */
#define MOST_BLOCKS_A_NAP 128
#define OWN_THREADS 2 /* this one and the log's writer */

struct collector collector;

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static int waiting_at_gate;
static int legacy_marks; /* being submitted */
static bool started;
static sigset_t program_signal_mask;
static __thread bool paused_for_fork;

void collector_pause(void)
{
	shared_add(waiting_at_gate, 1);
	pthread_mutex_lock(&gate);
	shared_add(waiting_at_gate, -1);
}

void collector_resume(void)
{
	pthread_mutex_unlock(&gate);
}

bool collector_try_pause(void)
{
	shared_add(waiting_at_gate, 1);

	bool paused = lock_with_patience(&gate);

	shared_add(waiting_at_gate, -1);
	return paused;
}

void collector_fork_begin(void)
{
	paused_for_fork = collector_try_pause();
}

void collector_fork_end(void)
{
	if (paused_for_fork)
		collector_resume();
}

void collector_capture_opening(void)
{
	collector_pause();
	__atomic_add_fetch(&collector.open_captures, 1, __ATOMIC_SEQ_CST);
	collector_resume();
	while (__atomic_load_n(&legacy_marks, __ATOMIC_SEQ_CST))
		sched_yield();
}

bool collector_mark_begin(bool on_legacy)
{
	if (on_legacy)
		__atomic_add_fetch(&legacy_marks, 1, __ATOMIC_SEQ_CST);
	return !__atomic_load_n(&collector.open_captures, __ATOMIC_SEQ_CST);
}

void collector_mark_end(bool on_legacy)
{
	if (on_legacy)
		shared_add(legacy_marks, -1);
}

void collector_capture_closed(void)
{
	shared_add(collector.open_captures, -1);
}

static bool wants_collecting(const struct context *context)
{
	return shared_load(context->live) && shared_load(context->pool.used) &&
	       !shared_load(collector.finished);
}

static bool may_collect(const struct context *context)
{
	return wants_collecting(context) && !shared_load(collector.open_captures);
}

void collector_drain(struct thread *thread, struct context *context)
{
	static const int never;

	/* No capture opens while the gate is shut, and most that are open soon end. */
	for (long waited_ns = 0; shared_load(collector.open_captures) &&
				 wants_collecting(context) && waited_ns < DRAIN_PATIENCE_NS;
	     waited_ns += DRAIN_POLL_NS)
		nanosleep(&(struct timespec){.tv_nsec = DRAIN_POLL_NS}, NULL);
	if (may_collect(context))
		timer_collect(thread, context, &never);
}

/* Returns how long to sleep. */
static long collector_pass(struct thread *thread, long *period_ns, long *retry_ns)
{
	bool in_use = false;

	pthread_mutex_lock(&gate);
	*retry_ns = 2 * *retry_ns < RETRY_NS ? 2 * *retry_ns : RETRY_NS;
	if (!shared_load(collector.open_captures))
		*retry_ns = FIRST_RETRY_NS;
	for (struct context *context = contexts_first(); context; context = context->next) {
		in_use |= shared_load(context->pool.used);
		if (!may_collect(context))
			continue;
		VENDOR_CALL(context->vendor, capture_mode, &(int){CAPTURE_MODE_RELAXED});
		timer_collect(thread, context, &waiting_at_gate);
	}

	if (!shared_load(collector.open_captures))
		tracer_flush();

	bool put_off = shared_load(collector.open_captures) || shared_load(waiting_at_gate);

	pthread_mutex_unlock(&gate);
	if (put_off)
		return *retry_ns;
	if (!in_use)
		return contexts_first() && shared_load(session.marking) ? 2 * RETRY_NS : PERIOD_NS;
	*period_ns = 2 * *period_ns < PERIOD_NS ? 2 * *period_ns : PERIOD_NS;
	return *period_ns;
}

/* A process whose main thread has called pthread_exit() ends with its last thread, and gputap's
 * must not keep it alive. Opens no file, whose descriptor the program might have counted on. */
static bool only_own_threads_are_left(void)
{
	struct stat tasks;
	char first;

	return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT &&
	       stat("/proc/self/task", &tasks) == 0 &&
	       tasks.st_nlink == 2u + OWN_THREADS + sensors_thread_count() + 1;
}

static void collector_nap(struct thread *thread, long nap_ns)
{
	const struct ring *ring = shared_load(session.ring);
	uint64_t most_blocks = ring_blocks_begun(ring) + MOST_BLOCKS_A_NAP;

	for (; nap_ns > 0 && !shared_load(collector.finished); nap_ns -= TICK_NS) {
		nanosleep(&(struct timespec){.tv_nsec = nap_ns < TICK_NS ? nap_ns : TICK_NS}, NULL);
		tracer_start_if_wanted(thread);
		if (window_is_open())
			usage_poll(thread);
		if (window_advance(thread)) {
			tracer_stop(NULL);
			thread->depth = DEPTH_PROGRAM;
			session_stop();
		}
		if (ring_blocks_begun(ring) >= most_blocks)
			return;
	}
}

static void *collector_run(void *unused)
{
	struct thread *thread = thread_get();
	long period_ns = FIRST_PERIOD_NS;
	long nap_ns = FIRST_PERIOD_NS;
	long retry_ns = FIRST_RETRY_NS;

	(void)unused;
	if (!thread)
		return NULL;
	pthread_setname_np(pthread_self(), "gputap-marks");
	thread->depth = DEPTH_DRIVER;
	while (!shared_load(collector.finished)) {
		collector_nap(thread, nap_ns);
		nap_ns = collector_pass(thread, &period_ns, &retry_ns);
		if (only_own_threads_are_left()) {
			/* With the writer gone, glibc runs the program's exit handlers on this
			 * thread. */
			tracer_stop(NULL);
			thread->depth = DEPTH_PROGRAM;
			sensors_end_threads();
			session_close();
			pthread_sigmask(SIG_SETMASK, &program_signal_mask, NULL);
		}
	}
	return NULL;
}

bool collector_start(void)
{
	pthread_t id;

	pthread_sigmask(SIG_SETMASK, NULL, &program_signal_mask);
	shared_store(started, own_thread_start(&id, collector_run, NULL) == 0);
	if (started)
		pthread_detach(id);
	else
		session_complain("cannot start a thread to read marks; there are no device times");
	return started;
}

static void collector_finish(void)
{
	struct thread *thread = shared_load(started) ? thread_get() : NULL;
	int kept_errno = errno;

	if (!thread)
		return;

	/* Exit may come from a signal handler or a callback. */
	bool entered = collector_try_pause();

	if (entered && thread->depth == DEPTH_PROGRAM) {
		thread->depth = DEPTH_DRIVER;
		for (struct context *context = contexts_first(); context; context = context->next)
			collector_drain(thread, context);
		tracer_stop(NULL);
		thread->depth = DEPTH_PROGRAM;
	}
	shared_store(collector.finished, true);
	if (entered)
		collector_resume();
	errno = kept_errno;
}

void collector_watch_exit(void)
{
	atexit(collector_finish);
}

void collector_close(void)
{
	struct thread *thread = thread_get();

	shared_store(collector.finished, true);
	if (!thread || thread->depth != DEPTH_PROGRAM || !collector_try_pause())
		return;
	for (struct context *context = contexts_first(); context; context = context->next)
		if (shared_load(context->live))
			timer_close(thread, context);
	collector_resume();
}

void collector_forget(void)
{
	pthread_mutex_init(&gate, NULL);
	collector = (struct collector){0};
	waiting_at_gate = legacy_marks = 0;
	started = false;
	usage_forget();
	tracer_forget();
}
