/* Kernel launches, other than the usual one of quick.h. */
#include "recorder/event.h"
#include "recorder/handler.h"

static void launch_stage(struct call *call, struct kernel *kernel)
{
	const struct op_launch *launch = &call->op->launch;
	struct arguments arguments = {0};

	if (likely(call_ran(call)))
		arguments = arguments_locate(kernel, call->vendor, launch);

	struct ring_entry *entry =
		call_stage(call, RECORD_LAUNCH, LAUNCH_FIELDS, arguments_most_pointers(&arguments));

	if (entry)
		launch_fill_entry(entry, launch, kernel, &arguments);
}

void launch_before(struct call *call)
{
	if (!call->stream)
		return;
	call->sampled = call_is_sampled(call, launch_shape(&call->op->launch));
	marks_before_work(call->thread, call->stream, WORK_KERNEL, call->sampled);
	if (call->op->may_overlap && stream_ends_in_marked_kernels(call->stream))
		budget_note_lost_overlap();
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
