/* A thread's state, and the records of the call that it is in. Only that thread touches it.
 *
 * A call's records are staged until its outermost hook returns, because their end time is not
 * known before. The usual single one waits uncommitted in the ring; more go to `spill`. */
#pragma once

#include <sys/types.h>

#include "log/ring.h"
#include "recorder/op.h"
#include "recorder/sampler.h"
#include "recorder/session.h"
#include "recorder/shared.h"
#include "recorder/site.h"

/* For the initializer of a struct record. */
#define RECORD_FIELDS_ARE(...)                                                                     \
	.field = (const uint64_t[]){__VA_ARGS__},                                                  \
	.field_count = sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

enum depth {
	DEPTH_PROGRAM,
	DEPTH_RUNTIME, /* in a runtime call: driver calls are its parts */
	DEPTH_DRIVER,  /* in a driver call or in gputap: hooks pass calls through */
};

struct thread {
	struct ring_thread ring;
	enum depth depth;
	int *errno_location;

	/* The outermost call */
	uint64_t begin_ticks;
	uint32_t name;
	enum op_kind kind;
	bool counted; /* it has its record without FLAG_PART */

	uint32_t launches_until_timed; /* the hook times itself now and then */
	uint64_t timed_ticks;

	struct ring_entry *newest; /* staged, and not yet counted in `spill_bytes` */
	bool newest_in_ring;
	size_t spill_bytes;

	/* CUPTI's numbers for calls: the first heard since this was cleared; the last recorded */
	uint32_t heard_number;
	uint32_t last_number;

	struct context *context;   /* the last that was current */
	struct stream *own_stream; /* the last per-thread stream used */
	struct sampler sampler;
	struct site_ration sites;
	uint64_t spill[RING_BLOCK_BYTES / sizeof(uint64_t)];
};

extern __thread struct thread *thread_self
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Makes the calling thread's state, and the session if need be. NULL if nothing is being recorded.
 * Keeps errno. */
struct thread *thread_begin(void);

static inline struct thread *thread_get(void)
{
	struct thread *thread = thread_self;

	return likely(thread) ? thread : thread_begin();
}

struct ring_entry *thread_stage_in_spill(struct thread *thread, enum record_type type,
					 uint16_t field_count, uint16_t most_pointers);
/* FLAG_PART, unless this record takes the counting one's place. */
uint32_t thread_part_flag(struct thread *thread, enum op_kind kind, uint32_t flags);
void thread_flush_spill(struct thread *thread, uint64_t end_ticks);

/* Room for one of the call's records, to be filled in before anything else is recorded. NULL if
 * the ring is full. */
static ALWAYS_INLINE struct ring_entry *thread_stage(struct thread *thread, enum record_type type,
						     uint16_t field_count, uint16_t most_pointers)
{
	if (unlikely(thread->newest || thread->spill_bytes))
		return thread_stage_in_spill(thread, type, field_count, most_pointers);
	thread->newest_in_ring = true;
	return thread->newest = ring_reserve(&thread->ring, type, field_count, most_pointers, 0);
}

/* The same, with the call fields set. The call's first record of the kind that the program asked
 * for is the one that counts, and the others are its parts. */
static ALWAYS_INLINE struct ring_entry *
thread_stage_call(struct thread *thread, enum op_kind kind, enum record_type type,
		  uint16_t field_count, uint16_t most_pointers, uint32_t stream, uint32_t flags)
{
	struct ring_entry *entry = thread_stage(thread, type, field_count, most_pointers);

	if (likely(!thread->counted && kind == thread->kind))
		thread->counted = true;
	else
		flags |= thread_part_flag(thread, kind, flags);
	if (likely(entry)) {
		entry->word[CALL_NAME] = thread->name;
		entry->word[CALL_STREAM] = stream;
		entry->word[CALL_FLAGS] = flags;
	}
	return entry;
}

/* Commits the staged records, with the call's times. */
static ALWAYS_INLINE void thread_flush(struct thread *thread, uint64_t end_ticks)
{
	struct ring_entry *entry = thread->newest;

	if (unlikely(!entry || !thread->newest_in_ring)) {
		thread_flush_spill(thread, end_ticks);
		return;
	}
	entry->begin_ticks = thread->begin_ticks;
	entry->end_ticks = end_ticks;
	ring_commit(&thread->ring, entry);
	thread->newest = NULL;
}

/* Ends a hook's part in the call. */
static ALWAYS_INLINE void thread_leave(struct thread *thread, enum depth depth_outside)
{
	if (depth_outside == DEPTH_PROGRAM) {
		thread_flush(thread, ticks_now());
		if (unlikely(shared_load(session.closed)) && !session_write_out())
			depth_outside = DEPTH_DRIVER;
	}
	thread->depth = depth_outside;
}

/* Commits a record now, ahead of the staged ones. Its times are ticks; an end of 0 means now.
 * False if it was dropped. */
bool thread_put(struct thread *thread, struct record record);

/* For the child of a fork. */
void threads_forget(void);
