#include "recorder/quick.h"

#define TIMED_PERIOD 4093
#define FIRST_TIMED_PERIOD 7

struct stream *quick_implicit_stream(struct thread *thread, const struct vendor_api *vendor,
				     bool per_thread)
{
	int kept_errno = *thread->errno_location;
	struct stream *stream =
		stream_implicit(thread, context_current(thread, vendor), per_thread);

	*thread->errno_location = kept_errno;
	return stream;
}

void quick_time_begin(struct thread *thread)
{
	thread->timed_ticks = ticks_now();
}

/* The writing of the record is timed, and the clock reads here stand for the call's own two. */
void quick_time_end(struct thread *thread)
{
	ticks_now();
	gauge_add(&session.hook_cost, (ticks_now() - thread->timed_ticks) / session.ticks_per_ns);
	thread->launches_until_timed = shared_load(session.hook_cost.count) < GAUGE_SAMPLES
					       ? FIRST_TIMED_PERIOD
					       : TIMED_PERIOD;
}

int quick_failed(struct thread *thread, const struct vendor_api *vendor, const struct op *op,
		 struct stream *stream, enum depth depth_outside, int status)
{
	return call_after(&(struct call){.thread = thread,
					 .vendor = vendor,
					 .op = op,
					 .stream = stream,
					 .depth_outside = depth_outside},
			  status);
}
