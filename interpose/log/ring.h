/* How a process records: threads commit entries to a shared file mapping, and a writer thread moves
 * them to the log. A committed entry survives SIGKILL, _exit and exec.
 *
 * A ring_thread and the block it holds are written by one thread alone. The writer reads a block up
 * to its `used`, and takes it back once it is sealed and in the log.
 *
 *	struct ring_entry *entry = ring_reserve(&thread, RECORD_LAUNCH, fields, most_pointers, 0);
 *	if (entry) {
 *		entry->begin_ticks = ...; entry->end_ticks = ...; entry->word[CALL_NAME] = ...;
 *		entry->pointer_count = pointers_found;
 *		ring_commit(&thread, entry);
 *	}
 *
 * Threads are merged by end_ticks. An entry is sure to follow another thread's if its end_ticks was
 * read after that one was committed: so look ids up before reading the end time, and where no
 * call into a driver lies between the two, read it with ticks_now_in_order(). */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputap/record.h"
#include "log/faults.h"
#include "log/ticks.h"

/* Also the largest entry. */
#define RING_BLOCK_BYTES 16384
/* For the caller of ring_reserve() to keep to. */
#define RING_MAX_FIELDS 64
#define RING_MAX_POINTERS 1024

struct ring_entry {
	uint16_t type;
	uint16_t field_count;
	uint16_t pointer_count; /* may be lowered before the commit if there is no text */
	uint16_t text_bytes;	/* with no NUL */
	uint64_t begin_ticks;	/* from ticks_now(); 0 means "the same as end_ticks" */
	uint64_t end_ticks;	/* 0 means "when the record before it in the log ended" */
	int64_t serial;
	int64_t value;
	uint64_t word[]; /* the fields, then the pointers, then the text */
};

struct ring;

/* Zeroed, it drops everything and counts nothing. */
struct ring_thread {
	char *block;
	_Atomic uint32_t *published;
	uint32_t used;
	uint32_t capacity;
	struct ring *ring;
	uint32_t id;
	uint32_t block_index;
};

struct ring_options {
	const char *directory; /* made if it is missing, with its parents */
	const char *run;       /* the run id for the log's header */
	uint32_t rank;
	uint32_t rank_count;
	uint64_t most_bytes; /* unless 0, the log is rotated under this size */
	bool waiting;	     /* entries up to a RECORD_GAP go only into a recap */
};

/* Creates the log and its ring, and starts the writer. NULL on failure, with a one-line cause that
 * names the path in `error`. Holds no descriptor afterwards. May change errno. */
struct ring *ring_open(const struct ring_options *options, char *error, size_t error_size);

/* The page faults of the writer's thread. False while it is at work and they may be out of date. */
bool ring_writer_faults(const struct ring *ring, struct faults *faults);

/* How many blocks threads have begun to fill, ever. */
uint64_t ring_blocks_begun(const struct ring *ring);

/* The absolute path of the log, or of its first part. */
const char *ring_log_path(const struct ring *ring);

/* Moves what is committed to the log, ends it with RECORD_END, removes the ring's file and stops
 * the writer. `ring` stays valid for ever: threads may go on, and a later call appends their
 * entries and another RECORD_END, on the calling thread. False, with a one-line cause, if the log
 * could not be written; if that was the first call, the ring's file stays, for the reader. Calls
 * after a failure, and calls in a forked child, do nothing. */
bool ring_close(struct ring *ring, char *error, size_t error_size);

/* For the child of a fork: lets go of the parent's ring and changes no file. Async-signal-safe.
 * Every ring_thread must be zeroed or begun again before its next use. */
void ring_forget(struct ring *ring);

/* Call on the thread itself. Takes nothing from the ring until the first entry. */
void ring_thread_begin(struct ring_thread *thread, struct ring *ring);

/* Gives the thread's block back; call it when the thread exits, or the block is lost for good. The
 * thread may record again afterwards, and then needs another call. */
void ring_thread_end(struct ring_thread *thread);

/* ring_reserve()'s slow path. */
bool ring_thread_refill(struct ring_thread *thread, size_t bytes);

static inline size_t ring_entry_bytes(size_t words, size_t text_bytes)
{
	return sizeof(struct ring_entry) + 8 * words + ((text_bytes + 7) & ~(size_t)7);
}

/* Room for one entry, with its words unset and its times, serial and value 0. NULL if the ring is
 * full or the entry too large: that is counted as a loss, and a definition has to be sent again.
 * Never blocks, and keeps errno. Not reentrant: nothing else may be recorded on the thread before
 * the commit. An entry that is not committed is simply forgotten. */
static inline struct ring_entry *ring_reserve(struct ring_thread *thread, uint16_t type,
					      uint16_t field_count, uint16_t pointer_count,
					      uint16_t text_bytes)
{
	size_t bytes = ring_entry_bytes((size_t)field_count + pointer_count, text_bytes);

	if (__builtin_expect(thread->used + bytes > thread->capacity, 0) &&
	    !ring_thread_refill(thread, bytes))
		return NULL;

	struct ring_entry *entry = (struct ring_entry *)(thread->block + thread->used);

	*entry = (struct ring_entry){
		.type = type,
		.field_count = field_count,
		.pointer_count = pointer_count,
		.text_bytes = text_bytes,
	};
	return entry;
}

static inline size_t ring_entry_size(const struct ring_entry *entry)
{
	return ring_entry_bytes((size_t)entry->field_count + entry->pointer_count,
				entry->text_bytes);
}

static inline void ring_commit(struct ring_thread *thread, const struct ring_entry *entry)
{
	thread->used += ring_entry_size(entry);
	atomic_store_explicit(thread->published, thread->used, memory_order_release);
}

/* Reserves, copies and commits, away from the hot path. The record's begin_ns and end_ns hold
 * ticks, its thread is ignored, and its text may be NULL. Text is cut to what fits in a block.
 * False if it was dropped. */
bool ring_put(struct ring_thread *thread, const struct record *record);
