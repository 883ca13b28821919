/* Kernel launches: the hot path. */
#include "recorder/collector.h"
#include "recorder/event.h"
#include "recorder/handler.h"

#define TIMED_PERIOD 4093
#define FIRST_TIMED_PERIOD 7

static uint32_t launch_shape(const struct op_launch *launch)
{
	return sampler_shape(launch->function, launch->grid.x, launch->grid.y);
}

static inline void launch_stage(struct call *call, struct kernel *kernel)
{
	const struct op_launch *launch = &call->op->launch;
	struct arguments arguments = {0};

	if (likely(call_ran(call)))
		arguments = arguments_locate(kernel, call->vendor, launch);

	struct ring_entry *entry =
		call_stage(call, RECORD_LAUNCH, LAUNCH_FIELDS, arguments_most_pointers(&arguments));

	if (unlikely(!entry))
		return;
	launch_fill(entry->word, launch, kernel);
	if (unlikely(arguments.opaque))
		entry->word[CALL_FLAGS] |= FLAG_OPAQUE;
	entry->pointer_count = arguments_scan(&arguments, &entry->word[LAUNCH_FIELDS]);
}

void launch_before(struct call *call)
{
	if (!call->stream)
		return;
	call->sampled = call_is_sampled(call, launch_shape(&call->op->launch));
	marks_before_work(call->thread, call->stream, WORK_KERNEL, call->sampled);
}

static void launch_record(struct call *call)
{
	const struct op *op = call->op;
	struct kernel *kernel = kernel_find(op->launch.function);

	/* The library may crash on a handle that it has not accepted. */
	if (!kernel && call_succeeded(call))
		kernel = kernel_learn(call->thread, call->vendor, op);
	launch_stage(call, kernel);
	if (op->event && call_ran(call)) {
		CALL_RECORD(call, RECORD_EVENT_RECORD, (uintptr_t)op->event);
		event_note_recorded(op->event, call->stream, call->thread->begin_ticks);
	}
	call_note_work(call, WORK_KERNEL, false);
}

void launch_after(struct call *call)
{
	const struct op *op = call->op;

	if (!op->batched) {
		launch_record(call);
		return;
	}
	if (!call_succeeded(call) || !op->batch.count) {
		CALL_RECORD(call, RECORD_LAUNCH, 0);
		return;
	}
	for (size_t i = 0; i < op->batch.count; i++) {
		struct op item = {.kind = OP_LAUNCH, .per_thread = op->per_thread};
		struct call part = *call;

		op->batch.read(&op->batch, i, &item);
		part.op = &item;
		part.stream = stream_find(call->thread, call->vendor, &item);
		call_settle(&part);
		launch_record(&part);
	}
}

static inline bool launch_is_plain(struct call *call)
{
	struct thread *thread = call->thread;
	const struct op *op = call->op;
	struct stream *stream = stream_find(thread, call->vendor, op);
	uint32_t shape = launch_shape(&op->launch);

	if (unlikely(!stream || shared_load(stream->tail) != TAIL_KERNELS || op->event ||
		     session.mark_all || !sampler_pass(&thread->sampler, shape)))
		return false;
	call->stream = stream;
	return true;
}

static __attribute__((noinline)) void launch_time_before(struct call *call)
{
	struct thread *thread = call->thread;
	uint64_t begin = ticks_now();

	thread->launches_until_timed = shared_load(session.hook_cost.count) < GAUGE_SAMPLES
					       ? FIRST_TIMED_PERIOD
					       : TIMED_PERIOD;
	call->plain = launch_is_plain(call);
	call->hook_ticks = call->plain ? ticks_now() - begin : 0;
}

void call_before_launch(struct call *call, const struct op *op)
{
	struct thread *thread = call->thread;
	int kept_errno = *thread->errno_location;

	call->op = op;
	if (unlikely(--thread->launches_until_timed == 0))
		launch_time_before(call);
	else
		call->plain = launch_is_plain(call);
	*thread->errno_location = kept_errno;
	if (unlikely(!call->plain))
		call_before(call, op);
}

int call_after_launch(struct call *call, int status)
{
	uint64_t begin = unlikely(call->hook_ticks) ? ticks_now() : 0;
	struct kernel *kernel = kernel_find(call->op->launch.function);

	if (unlikely(status != 0 || !call->plain || !kernel ||
		     shared_load(collector.open_captures)))
		return call_after(call, status);
	launch_stage(call, kernel);
	shared_store(call->stream->tail, TAIL_KERNELS);
	shared_store(call->stream->work_ticks, call->thread->begin_ticks);
	call_leave(call);
	/* The clock reads of this timing stand in for those of a runtime hook above. */
	if (unlikely(begin))
		gauge_add(&session.hook_cost,
			  (call->hook_ticks + ticks_now() - begin) / session.ticks_per_ns);
	return 0;
}
