#include "cupti/tracer.h"

#include <errno.h>
#include <stdio.h>

#include "cupti/buffers.h"
#include "recorder/collector.h"
#include "recorder/window.h"

#define START_PATIENCE_NS INT64_C(5000000000)
#define STOP_TRIES 5

enum state { STATE_UNTRIED, STATE_WANTED, STATE_ON, STATE_OFF };

/* Copies and memsets are always traced with the kernels: some versions leak memory otherwise. */
static const int kinds[] = {TRACER_KIND_COPY, TRACER_KIND_MEMSET, TRACER_KIND_PEER_COPY,
			    TRACER_KIND_OVERHEAD, TRACER_KIND_KERNEL};

struct tracer_costs tracer_costs;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* around calls to CUPTI */
static __thread bool holds_lock;
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static __thread bool locked_for_fork;
static enum state state;
static const char *reason; /* that it is off */
static void *subscriber;
static int64_t waited_since_ns;
static bool reported, watching_exit;
static bool released; /* CUPTI is free for others */

static bool tracer_is_on(void)
{
	return shared_load(state) == STATE_ON;
}

void tracer_report(struct thread *thread)
{
	const char *why = shared_load(reason);
	bool timing = shared_load(subscriber) && !why;

	thread_put(thread, (struct record){
				   .type = RECORD_DETAIL,
				   RECORD_FIELDS_ARE(timing ? TIMER_CUPTI : TIMER_MARKS,
						     shared_load(tracer_costs.start_ns),
						     shared_load(tracer_costs.read_ns),
						     shared_load(tracer_costs.overhead_ns),
						     shared_load(tracer_costs.dropped)),
				   .text = why,
			   });
}

static void on_driver_call(void *data, int domain, uint32_t id, const void *call)
{
	struct thread *thread = thread_self;

	(void)data, (void)id;
	if (thread && domain == TRACER_DOMAIN_DRIVER && !thread->heard_number)
		thread->heard_number = ((const struct tracer_call *)call)->correlation;
}

static void tracer_detach(void)
{
	for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
		cupti.disable(kinds[i]);
	cupti.flush(TRACER_FLUSH_FORCED);
	cupti.enable_domain(0, subscriber, TRACER_DOMAIN_DRIVER);
	cupti.unsubscribe(subscriber);
}

/* NULL, or why it failed. Subscribing comes first, as the way to find that CUPTI is taken. */
static const char *tracer_attach(void)
{
	static char failure[64];
	void *handle = NULL;
	int status = cupti.subscribe(&handle, on_driver_call, NULL);
	bool subscribed = status == 0;

	shared_store(subscriber, subscribed ? handle : NULL);
	if (status == 0)
		status = cupti.register_buffers(buffer_provide, buffer_read);
	if (status == 0)
		status = cupti.enable_domain(1, handle, TRACER_DOMAIN_DRIVER);
	for (size_t i = 0; status == 0 && i < ARRAY_LENGTH(kinds); i++)
		status = cupti.enable(kinds[i]);
	if (status == 0)
		return NULL;
	if (subscribed)
		tracer_detach();
	snprintf(failure, sizeof(failure), "CUPTI refused to start, with error %d", status);
	return status == TRACER_STATUS_TAKEN ? TRACER_TAKEN : failure;
}

void tracer_start_if_wanted(struct thread *thread)
{
	if (shared_load(state) != STATE_WANTED || !window_is_open())
		return;

	pthread_mutex_lock(&loading);

	int64_t begin_ns = clock_read_ns(CLOCK_MONOTONIC);
	const char *failure = cupti_load();
	enum state wanted = STATE_WANTED;

	pthread_mutex_lock(&lock);
	holds_lock = true;
	if (shared_load(state) == STATE_WANTED) {
		shared_store(reason, failure ? failure : tracer_attach());
		shared_store(tracer_costs.start_ns, clock_read_ns(CLOCK_MONOTONIC) - begin_ns);
		tracer_report(thread);
		shared_store(session.marking, reason != NULL);
		shared_replace(state, &wanted, reason ? STATE_OFF : STATE_ON);
	}
	holds_lock = false;
	pthread_mutex_unlock(&lock);
	pthread_mutex_unlock(&loading);
}

static void tracer_await(struct thread *thread)
{
	int64_t since_ns = 0;
	int cancel_state;

	shared_replace(waited_since_ns, &since_ns, clock_read_ns(CLOCK_MONOTONIC));
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (shared_load(state) == STATE_WANTED && !shared_load(collector.finished) &&
	       clock_read_ns(CLOCK_MONOTONIC) - shared_load(waited_since_ns) < START_PATIENCE_NS) {
		nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
		thread->begin_ticks = ticks_now();
	}
	pthread_setcancelstate(cancel_state, NULL);
}

void tracer_prepare(struct thread *thread, const struct vendor_api *vendor)
{
	enum state untried = STATE_UNTRIED;

	if (!shared_load(reported) && !shared_swap(reported, true))
		tracer_report(thread);
	if (vendor->id == VENDOR_CUDA && shared_load(state) == STATE_UNTRIED)
		shared_replace(state, &untried, STATE_WANTED);
	if (shared_load(state) == STATE_WANTED && window_is_open() && shared_load(session.marking))
		tracer_await(thread);
}

/* The driver calls under one runtime call may share a number, and the first gets all their time. */
uint32_t tracer_take_number(struct thread *thread, uint32_t heard)
{
	if (heard == thread->last_number || !tracer_is_on())
		return 0;
	if (!shared_load(watching_exit) && !shared_swap(watching_exit, true))
		collector_watch_exit();
	return thread->last_number = heard;
}

void tracer_flush(void)
{
	if (!tracer_is_on() || pthread_mutex_trylock(&lock) != 0)
		return;
	holds_lock = true;
	if (tracer_is_on())
		cupti.flush(0);
	holds_lock = false;
	pthread_mutex_unlock(&lock);
}

void tracer_stop(const char *why)
{
	int kept_errno = errno;
	bool locked = false;

	/* CUPTI may call its own exports. */
	if (holds_lock || shared_load(released))
		return;
	for (int i = 0; !locked && i < STOP_TRIES; i++)
		locked = lock_with_patience(&lock);
	holds_lock = true;

	enum state before = shared_swap(state, STATE_OFF);

	if (before == STATE_ON && locked)
		tracer_detach();
	if (before != STATE_OFF)
		shared_store(reason, why);
	shared_store(released, true);
	holds_lock = false;
	if (locked)
		pthread_mutex_unlock(&lock);
	if (why && shared_load(reported) && shared_load(session.ring) && thread_get())
		tracer_report(thread_self);
	if (why && session.settings.mark_all)
		shared_store(session.marking, window_is_open());
	errno = kept_errno;
}

void tracer_fork_begin(void)
{
	locked_for_fork = lock_with_patience(&loading);
}

void tracer_fork_end(void)
{
	if (locked_for_fork)
		pthread_mutex_unlock(&loading);
}

void tracer_forget(void)
{
	pthread_mutex_init(&loading, NULL);
	pthread_mutex_init(&lock, NULL);
	if (subscriber) {
		state = STATE_OFF;
		reason = "CUPTI was started before a fork";
	}
	tracer_costs = (struct tracer_costs){0};
	waited_since_ns = 0;
	reported = watching_exit = false;
}
