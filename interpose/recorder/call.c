#include "recorder/call.h"

#include <string.h>

#include "cupti/tracer.h"
#include "recorder/collector.h"
#include "recorder/handler.h"

const struct handler handlers[OP_KINDS] = {
	[OP_OTHER] = {NULL, other_after},
	[OP_LAUNCH] = {launch_before, launch_after, true, true},
	[OP_COPY] = {copy_before, copy_after, true, true},
	[OP_MEMSET] = {memset_before, memset_after, true, true},
	[OP_GRAPH_LAUNCH] = {graph_launch_before, graph_launch_after, true, true},
	[OP_HOLD] = {wait_before, wait_after, true, true},
	[OP_EVENT_RECORD] = {event_record_before, event_record_after, true, true},
	[OP_EVENT_WAIT] = {wait_before, wait_after, true, true},
	[OP_STREAM_SYNC] = {stream_sync_before, stream_sync_after, true},
	[OP_EVENT_SYNC] = {NULL, event_sync_after},
	[OP_CONTEXT_SYNC] = {context_sync_before, context_sync_after},
	[OP_ALLOC] = {NULL, alloc_after, false, true},
	[OP_FREE] = {free_before, free_after, false, true},
	[OP_STREAM_CREATE] = {NULL, stream_create_after},
	[OP_STREAM_DESTROY] = {stream_destroy_before, stream_destroy_after},
	[OP_CONTEXT_CREATE] = {NULL, context_create_after},
	[OP_CONTEXT_DESTROY] = {context_destroy_before, context_destroy_after},
	[OP_CAPTURE_BEGIN] = {capture_begin_before, capture_begin_after, true},
	[OP_CAPTURE_END] = {NULL, capture_end_after, true},
	[OP_GRAPH_INSTANTIATE] = {NULL, graph_change_after},
	[OP_GRAPH_UPDATE] = {NULL, graph_change_after},
	[OP_NODE_SET] = {NULL, graph_change_after},
	[OP_NODE_ENABLE] = {NULL, graph_change_after},
	[OP_GRAPH_DESTROY] = {graph_destroy_before, graph_change_after},
	[OP_CODE_UNLOAD] = {code_unload_before, other_after},
	[OP_EVENT_FORGET] = {NULL, event_forget_after},
};

uint32_t call_name_define(struct thread *thread, struct call_name *name)
{
	static uint32_t last_id;
	uint32_t id = shared_load(name->id);
	uint32_t none = 0;

	/* No lock, so that a fork inherits none. Threads that race define the same id twice. */
	if (!id) {
		id = shared_add(last_id, 1);
		if (!shared_replace(name->id, &none, id))
			id = none;
	}
	if (!thread_put(thread, (struct record){.type = RECORD_CALL_NAME,
						RECORD_FIELDS_ARE(id),
						.text = name->text}))
		return 0;
	shared_store(name->generation, session.generation);
	return id;
}

void call_record(struct call *call, enum record_type type, const uint64_t *fields, size_t count)
{
	struct ring_entry *entry = call_stage(call, type, CALL_FIELDS + count, 0);

	if (entry)
		memcpy(&entry->word[CALL_FIELDS], fields, count * sizeof(*fields));
}

static bool op_has_stream(const struct op *op)
{
	if (op->kind == OP_ALLOC || op->kind == OP_FREE)
		return op->memory.on_stream;
	/* Each launch of a batch names its own. */
	return handlers[op->kind].on_stream && !(op->kind == OP_LAUNCH && op->batched);
}

void call_settle(struct call *call)
{
	const struct op *op = call->op;

	call->flags &= FLAG_BLIND;
	if (op->poll && call->status == STATUS_NOT_READY)
		call->flags |= FLAG_NOT_READY;
	else if (!call_succeeded(call))
		call->flags |= FLAG_FAILED;
	if (op->poll)
		call->flags |= FLAG_QUERY;
	if (!call_succeeded(call) || !op_has_stream(op))
		return;
	if (!call->stream)
		call->stream = stream_adopt(call->thread, call->vendor, op, false);
	if (shared_load(collector.open_captures) && handlers[op->kind].capturable && call->stream &&
	    stream_is_capturing(call->stream))
		call->flags |= FLAG_CAPTURED;
}

void call_note_work(struct call *call, enum work work, bool finished)
{
	if (call_ran(call) && call->stream)
		marks_after_work(call->thread, call->stream, work, call->sampled, finished);
}

void call_before(struct call *call, const struct op *op)
{
	struct thread *thread = call->thread;
	int kept_errno = *thread->errno_location;

	call->op = op;
	if (unlikely(session.settings.mark_all))
		tracer_prepare(thread, call->vendor);
	site_offer(call);
	if (op_has_stream(op))
		call->stream = stream_find(thread, call->vendor, op);
	if (handlers[op->kind].before)
		handlers[op->kind].before(call);
	thread->heard_number = 0;
	*thread->errno_location = kept_errno;
}

/* A runtime has no need of the driver to do nothing. */
static bool op_is_empty(const struct op *op)
{
	if (op->batched)
		return false;
	if (op->kind == OP_COPY)
		return !op->copy.bytes;
	if (op->kind == OP_FREE)
		return !op->memory.address;
	return (op->kind == OP_MEMSET || op->kind == OP_ALLOC) && !op->memory.bytes;
}

static bool op_is_one_work(const struct op *op)
{
	return op->kind >= OP_LAUNCH && op->kind <= OP_GRAPH_LAUNCH && !op->batched &&
	       !op_is_empty(op);
}

int call_after(struct call *call, int status)
{
	struct thread *thread = call->thread;
	int kept_errno = *thread->errno_location;
	uint32_t heard = call->unseen ? 0 : thread->heard_number;

	call->status = status;
	call_settle(call);
	if (unlikely(heard) && call_ran(call) && op_is_one_work(call->op))
		call->number = tracer_take_number(thread, heard);
	handlers[call->op->kind].after(call);
	thread_leave(thread, call->depth_outside);
	*thread->errno_location = kept_errno;
	return status;
}

void outer_unseen(struct thread *thread, const struct vendor_api *vendor, const struct op *op,
		  int status)
{
	int kept_errno = *thread->errno_location;
	struct call call = {
		.thread = thread,
		.vendor = vendor,
		.op = op,
		.depth_outside = DEPTH_RUNTIME,
		.flags = status == 0 && !op_is_empty(op) ? FLAG_BLIND : 0,
		.unseen = true,
	};

	thread->depth = DEPTH_DRIVER;
	vendor->load(NULL);
	if (op_has_stream(op))
		call.stream = stream_find(thread, vendor, op);
	*thread->errno_location = kept_errno;
	call_after(&call, status);
}
