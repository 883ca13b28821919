/* Calls that make and end things. Whatever a call ends is let go before the library is entered:
 * afterwards, another thread may already have been given the same handle or address. */
#include <string.h>

#include "recorder/collector.h"
#include "recorder/event.h"
#include "recorder/graph.h"
#include "recorder/handler.h"

void other_after(struct call *call)
{
	CALL_RECORD(call, RECORD_CALL, PURPOSE_OTHER);
}

static void memory_record(struct call *call, enum record_type type,
			  const struct allocation *allocation)
{
	CALL_RECORD(call, type, allocation->kind, allocation->address, allocation->bytes,
		    allocation->device);
}

/* For memory that another process allocated. 0 if it is not known. */
static uint64_t bytes_from(const struct vendor_api *vendor, uint64_t address)
{
	int kept = vendor_error_keep(vendor);
	uint64_t base;
	size_t bytes;
	int status = VENDOR_CALL(vendor, address_range, &base, &bytes, address);

	vendor_error_restore(vendor, kept);
	return status == 0 ? base + bytes - address : 0;
}

void alloc_after(struct call *call)
{
	const struct op_memory *memory = &call->op->memory;
	struct allocation allocation = {
		.address = memory->address, .bytes = memory->bytes, .kind = memory->kind};

	if (call_succeeded(call)) {
		struct context *context = call->stream
						  ? call->stream->context
						  : context_current(call->thread, call->vendor);

		if (memory->result)
			memcpy(&allocation.address, memory->result, sizeof(allocation.address));
		if (memory->pitch_result)
			allocation.bytes *= *memory->pitch_result;
		if (context && context->device && context_define(call->thread, context))
			allocation.device = context->device->id;
		/* What is made in a green context belongs to the primary one. */
		if (context && !context->green && !memory->outlives_context)
			allocation.context = context->id;
		if (!allocation.bytes && allocation.address)
			allocation.bytes = bytes_from(call->vendor, allocation.address);
		memory_add(&allocation);
	}
	memory_record(call, RECORD_ALLOC, &allocation);
}

void free_before(struct call *call)
{
	const struct op_memory *memory = &call->op->memory;

	/* A range may hold many mappings, and its addresses stay reserved. */
	if (!memory->bytes)
		memory_remove(memory->address, 0, &call->freed);
}

void free_after(struct call *call)
{
	const struct op_memory *memory = &call->op->memory;
	struct allocation *freed = &call->freed;

	/* A captured free leaves the memory for the graph's kernels to point into. */
	if (!call_ran(call))
		memory_add(freed);
	else if (memory->bytes || call->unseen)
		memory_remove(memory->address, memory->bytes, freed);
	memory_record(call, RECORD_FREE,
		      &(struct allocation){.address = memory->address,
					   .bytes = memory->bytes,
					   .device = freed->device,
					   .kind = freed->bytes ? freed->kind : memory->kind});
}

void stream_create_after(struct call *call)
{
	if (call_succeeded(call)) {
		struct op named = {.stream = *call->op->new_stream.result};
		struct stream *stale = stream_find_explicit(named.stream);

		if (stale)
			stream_retire(stale);
		call->stream = stream_adopt(call->thread, call->vendor, &named,
					    call->op->new_stream.non_blocking);
	}
	CALL_RECORD(call, RECORD_CALL, PURPOSE_STREAM_CREATE);
}

/* If the call then fails, the stream is adopted again at its next use. */
void stream_destroy_before(struct call *call)
{
	struct stream *stream = stream_find_explicit(call->op->stream);

	if (!stream)
		return;
	if (!call->unseen)
		marks_before_sync(call->thread, stream);
	call->ended_stream = stream_id(call->thread, stream);
	stream_retire(stream);
}

static void ending_record(struct call *call, enum purpose purpose, uint32_t stream)
{
	struct ring_entry *entry = call_stage(call, RECORD_CALL, OTHER_PURPOSE + 1, 0);

	if (entry) {
		entry->word[CALL_STREAM] = stream;
		entry->word[OTHER_PURPOSE] = purpose;
	}
}

void stream_destroy_after(struct call *call)
{
	if (call->unseen && call_succeeded(call))
		stream_destroy_before(call);
	ending_record(call, PURPOSE_STREAM_DESTROY, call->ended_stream);
}

/* A handle that is known may be that of a context which another thread is ending. */
static struct context *context_find_settled(const struct vendor_api *vendor, void *handle)
{
	if (!context_find(vendor, handle))
		return NULL;
	if (collector_try_pause())
		collector_resume();
	return context_find(vendor, handle);
}

/* A context's own records name it by its legacy stream. */
void context_create_after(struct call *call)
{
	const struct op_context *made = &call->op->context;
	enum purpose purpose = PURPOSE_CONTEXT_CREATE;

	if (call_succeeded(call)) {
		struct context *context = context_find_settled(call->vendor, *made->result);

		if (context)
			purpose = PURPOSE_OTHER;
		else
			context = context_obtain(call->vendor, *made->result);
		if (context)
			shared_store(context->created, !made->primary);
		call->stream = stream_implicit(call->thread, context, false);
	}
	CALL_RECORD(call, RECORD_CALL, purpose);
}

static bool context_is_named(const struct call *call, const struct context *context)
{
	const struct op_context *ending = &call->op->context;

	return (ending->ending == ENDS_HANDLE || ending->ending == ENDS_GREEN) &&
	       context->handle == ending->handle;
}

static bool context_is_at_risk(const struct call *call, const struct context *context)
{
	const struct op_context *ending = &call->op->context;

	if (!shared_load(context->live) || context->vendor != call->vendor)
		return false;
	if (context_is_named(call, context))
		return true;
	if (ending->ending == ENDS_HANDLE || shared_load(context->created))
		return false;
	return ending->ending == ENDS_CURRENT_DEVICE || ending->ending == ENDS_GREEN ||
	       !context->device || context->device->ordinal == ending->device;
}

static bool context_has_ended(const struct call *call, const struct context *context)
{
	enum context_ending ending = call->op->context.ending;

	if (context_is_named(call, context) || ending == ENDS_PRIMARY || !context->device)
		return true;
	if (ending == ENDS_CURRENT_DEVICE && call->context &&
	    call->context->device == context->device)
		return true;
	/* Another thread may have made it active again, under the same handle. */
	return !call->vendor->primary_is_active(context->device->ordinal) ||
	       (!context->green &&
		context_identity(call->vendor, context->handle) != context->identity);
}

void context_destroy_before(struct call *call)
{
	if (call->op->context.ending == ENDS_CURRENT_DEVICE)
		call->context = context_current(call->thread, call->vendor);
	collector_pause();
	kernels_doubt();
	for (struct context *context = contexts_first(); context; context = context->next)
		if (context_is_at_risk(call, context))
			collector_drain(call->thread, context);
}

/* The library has destroyed the recorder's events and private stream with it. */
static void context_end(struct call *call, struct context *context)
{
	struct thread *thread = call->thread;
	struct allocation allocation;

	timer_close(thread, context);
	ending_record(call, PURPOSE_CONTEXT_DESTROY,
		      stream_id(thread, stream_implicit(thread, context, false)));
	shared_store(context->live, false);
	streams_retire_in(context);
	kernels_doubt();
	while (memory_remove_owned(context->id, &allocation)) {
		allocation.bytes = 0;
		memory_record(call, RECORD_FREE, &allocation);
	}
}

void context_destroy_after(struct call *call)
{
	bool ended = false;

	for (struct context *context = contexts_first(); context; context = context->next) {
		if (call_succeeded(call) && context_is_at_risk(call, context) &&
		    context_has_ended(call, context)) {
			context_end(call, context);
			ended = true;
		}
	}
	collector_resume();
	if (!ended)
		CALL_RECORD(call, RECORD_CALL,
			    call_succeeded(call) ? PURPOSE_OTHER : PURPOSE_CONTEXT_DESTROY);
}

void capture_begin_before(struct call *call)
{
	(void)call;
	collector_capture_opening();
}

void capture_begin_after(struct call *call)
{
	if (call->unseen)
		collector_capture_opening();
	if (!call_succeeded(call) || !call->stream ||
	    shared_swap(call->stream->began_capture, true))
		collector_capture_closed();
	CALL_RECORD(call, RECORD_CALL, PURPOSE_CAPTURE_BEGIN);
}

/* A capture that went wrong is ended by a call that fails, but not every such call ends one. */
static bool capture_has_ended(const struct call *call)
{
	if (call_succeeded(call))
		return true;
	if (vendor_may_follow(call->vendor, call->status))
		return !stream_is_capturing(call->stream);
	return call->status == STATUS_CAPTURE_INVALIDATED ||
	       call->status == STATUS_CAPTURE_UNJOINED;
}

void capture_end_after(struct call *call)
{
	struct stream *stream = call->stream;

	if (stream && shared_load(stream->began_capture) && capture_has_ended(call) &&
	    shared_swap(stream->began_capture, false))
		collector_capture_closed();
	CALL_RECORD(call, RECORD_CALL, PURPOSE_CAPTURE_END);
}

void graph_destroy_before(struct call *call)
{
	call->ended_graph = graph_destroyed(call->op->graph.executable);
}

static void graph_follow(struct call *call)
{
	const struct op_graph *graph = &call->op->graph;

	if (call->op->kind == OP_GRAPH_INSTANTIATE)
		graph_instantiated(call->thread, call->vendor, *graph->result, graph->source);
	else if (call->op->kind == OP_GRAPH_UPDATE)
		graph_updated(call->thread, call->vendor, graph->executable, graph->source);
	else if (call->op->kind == OP_NODE_SET)
		graph_node_set(call->thread, call->vendor, graph);
	else if (call->op->kind == OP_NODE_ENABLE)
		graph_node_enabled(call->thread, graph);
	else if (call->unseen)
		graph_destroy_before(call);
}

void graph_change_after(struct call *call)
{
	enum purpose purpose = PURPOSE_GRAPH_UPDATE;

	if (call->op->kind == OP_GRAPH_INSTANTIATE)
		purpose = PURPOSE_GRAPH_INSTANTIATE;
	else if (call->op->kind == OP_GRAPH_DESTROY)
		purpose = PURPOSE_GRAPH_DESTROY;
	if (call_succeeded(call))
		graph_follow(call);
	CALL_RECORD(call, RECORD_CALL, purpose, call->ended_graph);
}

void code_unload_before(struct call *call)
{
	(void)call;
	kernels_doubt();
}

void event_forget_after(struct call *call)
{
	event_note_recorded(call->op->event, NULL, 0);
	other_after(call);
}
