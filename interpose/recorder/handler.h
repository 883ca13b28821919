/* What the recorder does for each kind of op. */
#pragma once

#include "recorder/call.h"

struct handler {
	/* Runs before the library is entered, with the call's stream if that is known. Optional. */
	void (*before)(struct call *call);
	/* Stages the call's records and brings the recorder's state up to date. */
	void (*after)(struct call *call);
	bool on_stream;
	bool capturable;
};

extern const struct handler handlers[OP_KINDS];

static inline bool call_succeeded(const struct call *call)
{
	return call->status == 0;
}

static inline bool call_ran(const struct call *call)
{
	return !(call->flags & (FLAG_FAILED | FLAG_CAPTURED));
}

static inline struct ring_entry *call_stage(struct call *call, enum record_type type,
					    uint16_t field_count, uint16_t most_pointers)
{
	struct ring_entry *entry =
		thread_stage_call(call->thread, call->op->kind, type, field_count, most_pointers,
				  stream_id(call->thread, call->stream),
				  call->flags | (call->number ? FLAG_TRACED : 0));

	if (entry)
		entry->serial = call->number;
	return entry;
}

/* Stages a record whose own fields follow as arguments. */
#define CALL_RECORD(call, type, ...)                                                               \
	call_record(call, type, (const uint64_t[]){__VA_ARGS__},                                   \
		    sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

void call_record(struct call *call, enum record_type type, const uint64_t *fields, size_t count);

/* Settles the stream and the flags of a call whose status is set. */
void call_settle(struct call *call);

/* Whether a launch or a graph launch gets a pair of marks, which are then paid for. */
static inline bool call_is_sampled(struct call *call, uint32_t shape)
{
	struct thread *thread = call->thread;

	return !sampler_pass(&thread->sampler, shape) &&
	       sampler_take(&thread->sampler, shape, thread->begin_ticks,
			    marks_are_possible() && !session.settings.mark_all);
}

/* Tells the marks of work that the library has taken, unless it did not run. */
void call_note_work(struct call *call, enum work work, bool finished);

/* launch.c */
void launch_before(struct call *call);
void launch_after(struct call *call);

/* submit.c: other work that is put on a stream, and waiting for it */
void copy_before(struct call *call);
void copy_after(struct call *call);
void memset_before(struct call *call);
void memset_after(struct call *call);
void graph_launch_before(struct call *call);
void graph_launch_after(struct call *call);
void wait_before(struct call *call);
void wait_after(struct call *call);
void event_record_before(struct call *call);
void event_record_after(struct call *call);
void stream_sync_before(struct call *call);
void stream_sync_after(struct call *call);
void event_sync_after(struct call *call);
void context_sync_before(struct call *call);
void context_sync_after(struct call *call);

/* lifetime.c: making and ending things */
void other_after(struct call *call);
void alloc_after(struct call *call);
void free_before(struct call *call);
void free_after(struct call *call);
void stream_create_after(struct call *call);
void stream_destroy_before(struct call *call);
void stream_destroy_after(struct call *call);
void context_create_after(struct call *call);
void context_destroy_before(struct call *call);
void context_destroy_after(struct call *call);
void capture_begin_before(struct call *call);
void capture_begin_after(struct call *call);
void capture_end_after(struct call *call);
void graph_change_after(struct call *call);
void graph_destroy_before(struct call *call);
void code_unload_before(struct call *call);
void event_forget_after(struct call *call);
