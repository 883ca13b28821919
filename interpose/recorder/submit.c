/* Copies, memsets, graph launches, events, waits and syncs. */
#include "recorder/event.h"
#include "recorder/graph.h"
#include "recorder/handler.h"

static void call_prepare_work(struct call *call, enum work work)
{
	if (call->stream)
		marks_before_work(call->thread, call->stream, work, call->sampled);
}

static size_t copy_count(const struct op *op)
{
	return op->batched ? op->batch.count : 1;
}

static struct op_copy copy_item(const struct op *op, size_t index)
{
	struct op item = {0};

	if (!op->batched)
		return op->copy;
	if (index < op->batch.count)
		op->batch.read(&op->batch, index, &item);
	return item.copy;
}

/* A batch is one piece of work, which goes the way of its first copy. */
static enum work copy_work(const struct op *op, struct route first)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < copy_count(op); i++)
		bytes += copy_item(op, i).bytes;
	return work_of_copy(first.direction, bytes);
}

void copy_before(struct call *call)
{
	struct op_copy first = copy_item(call->op, 0);

	if (marks_are_possible() && (first.bytes || call->op->batched))
		call_prepare_work(call,
				  copy_work(call->op, route_find(call->vendor, &first, true)));
}

static struct route copy_record(struct call *call, size_t index)
{
	struct op_copy copy = copy_item(call->op, index);
	struct route route = route_find(call->vendor, &copy, call_succeeded(call));

	if (call->op->synchronous && call_ran(call) && route.completes)
		call->flags |= FLAG_BLOCKING;

	struct ring_entry *entry = call_stage(call, RECORD_COPY, COPY_FIELDS, 0);

	if (entry)
		copy_fill(entry->word, &copy, route);
	return route;
}

void copy_after(struct call *call)
{
	const struct op *op = call->op;
	struct route first = copy_record(call, 0);

	for (size_t i = 1; call_succeeded(call) && i < copy_count(op); i++)
		copy_record(call, i);
	if (op->batched || op->copy.bytes)
		call_note_work(call, copy_work(op, first), call->flags & FLAG_BLOCKING);
}

void memset_before(struct call *call)
{
	call_prepare_work(call, WORK_KERNEL);
}

void memset_after(struct call *call)
{
	struct ring_entry *entry = call_stage(call, RECORD_MEMSET, MEMSET_FIELDS, 0);

	if (entry)
		memset_fill(entry->word, &call->op->memory);
	call_note_work(call, WORK_KERNEL, false);
}

void graph_launch_before(struct call *call)
{
	call->sampled = call->stream &&
			call_is_sampled(call, sampler_shape(call->op->graph.executable, 0, 0));
	call_prepare_work(call, WORK_KERNEL);
}

void graph_launch_after(struct call *call)
{
	uint32_t graph = graph_id(call->thread, call->op->graph.executable, call_succeeded(call));

	CALL_RECORD(call, RECORD_GRAPH_LAUNCH, graph);
	call_note_work(call, WORK_KERNEL, false);
}

void wait_before(struct call *call)
{
	const struct op *op = call->op;

	call->harmless = op->kind == OP_EVENT_WAIT && call->stream && !session.settings.mark_all &&
			 !event_may_hold(op->event, call->stream);
	if (!call->harmless)
		call_prepare_work(call, WORK_WAIT);
}

void wait_after(struct call *call)
{
	if (call->op->kind == OP_EVENT_WAIT)
		CALL_RECORD(call, RECORD_EVENT_WAIT, (uintptr_t)call->op->event);
	else
		call_stage(call, RECORD_HOLD, CALL_FIELDS, 0);
	if (!call->harmless)
		call_note_work(call, WORK_WAIT, false);
}

void event_record_before(struct call *call)
{
	if (call->stream)
		marks_before_event(call->thread, call->stream);
}

void event_record_after(struct call *call)
{
	if (event_has_timing(call->op->event))
		call->flags |= FLAG_TIMING;
	CALL_RECORD(call, RECORD_EVENT_RECORD, (uintptr_t)call->op->event);
	if (call_succeeded(call))
		event_note_recorded(call->op->event, call_ran(call) ? call->stream : NULL,
				    call->thread->begin_ticks);
}

void stream_sync_before(struct call *call)
{
	if (call->stream && !call->op->poll)
		marks_before_sync(call->thread, call->stream);
}

void stream_sync_after(struct call *call)
{
	CALL_RECORD(call, RECORD_SYNC, SCOPE_STREAM, 0);
	if (!call->stream)
		return;
	if (call_succeeded(call))
		stream_note_synced(call->stream, call->thread->begin_ticks);
	else if (call->flags & FLAG_NOT_READY && vendor_may_follow(call->vendor, call->status))
		marks_after_busy_poll(call->thread, call->stream);
}

void event_sync_after(struct call *call)
{
	CALL_RECORD(call, RECORD_SYNC, SCOPE_EVENT, (uintptr_t)call->op->event);
	if (call_succeeded(call))
		event_note_complete(call->op->event);
}

void context_sync_before(struct call *call)
{
	void *handle = call->op->context.handle;

	call->context = handle ? context_find(call->vendor, handle)
			       : context_current(call->thread, call->vendor);
	if (call->context)
		marks_before_context_sync(call->thread, call->context);
}

void context_sync_after(struct call *call)
{
	struct context *context = call->context;
	void *handle = call->op->context.handle;

	if (!context && call_succeeded(call))
		context = context_obtain(call->vendor,
					 handle ? handle : call->vendor->context_current());

	uint32_t id = context && context_define(call->thread, context) ? context->id : 0;

	CALL_RECORD(call, RECORD_SYNC, SCOPE_CONTEXT, id);
	if (context && call_succeeded(call))
		shared_store(context->synced_ticks, call->thread->begin_ticks);
}
