/* The usual launch, inlined into its hook: a known kernel that follows others on a known stream,
 * with no capture open and no mark due. It records just what call_before() and call_after() would.
 * The hook's struct op must not escape from here, or the compiler has to build it in memory. */
#pragma once

#include "recorder/call.h"
#include "recorder/collector.h"

struct quick {
	struct thread *thread;
	struct stream *stream;
	struct kernel *kernel;
	enum depth depth_outside;
};

/* These keep errno. */
struct stream *quick_implicit_stream(struct thread *thread, const struct vendor_api *vendor,
				     bool per_thread);
void quick_time_begin(struct thread *thread);
void quick_time_end(struct thread *thread);
int quick_failed(struct thread *thread, const struct vendor_api *vendor, const struct op *op,
		 struct stream *stream, enum depth depth_outside, int status);

static ALWAYS_INLINE bool quick_applies(struct quick *quick, const struct vendor_api *vendor,
					const struct op *op)
{
	struct thread *thread = quick->thread;
	struct stream *stream =
		stream_is_implicit(op->stream)
			? quick_implicit_stream(thread, vendor, stream_is_per_thread(op))
			: stream_find_explicit(op->stream);

	quick->stream = stream;
	quick->kernel = kernel_find(op->launch.function);
	return likely(stream && shared_load(stream->tail) == TAIL_KERNELS &&
		      shared_load(stream->defined) && quick->kernel &&
		      !shared_load(collector.open_captures) && !session.settings.mark_all &&
		      sampler_pass(&thread->sampler, launch_shape(&op->launch)));
}

/* False, with nothing done, if this is not the usual launch. */
static ALWAYS_INLINE bool quick_begin(struct quick *quick, const struct vendor_api *vendor,
				      struct call_name *name, const struct op *op)
{
	struct thread *thread = thread_self;

	if (op->batched || unlikely(op->event || !thread || thread->depth == DEPTH_DRIVER))
		return false;
	quick->thread = thread;
	quick->depth_outside = thread->depth;
	if (!quick_applies(quick, vendor, op))
		return false;
	if (quick->depth_outside == DEPTH_PROGRAM)
		call_open(thread, name, OP_LAUNCH);
	thread->depth = DEPTH_DRIVER;
	return true;
}

/* After a launch that succeeded. */
static ALWAYS_INLINE void quick_end(const struct quick *quick, const struct vendor_api *vendor,
				    const struct op *op)
{
	struct thread *thread = quick->thread;

	if (unlikely(--thread->launches_until_timed == 0))
		quick_time_begin(thread);

	struct arguments arguments = arguments_locate(quick->kernel, vendor, &op->launch);
	struct ring_entry *entry =
		thread_stage_call(thread, OP_LAUNCH, RECORD_LAUNCH, LAUNCH_FIELDS,
				  arguments_most_pointers(&arguments), quick->stream->id, 0);

	if (likely(entry))
		launch_fill_entry(entry, &op->launch, quick->kernel, &arguments);
	shared_store(quick->stream->tail, TAIL_KERNELS);
	shared_store(quick->stream->work_ticks, thread->begin_ticks);
	thread_leave(thread, quick->depth_outside);
	if (unlikely(thread->launches_until_timed == 0))
		quick_time_end(thread);
}
