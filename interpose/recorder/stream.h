/* Streams, explicit and implicit, and what is known of the work on each.
 *
 * A struct stream is never freed: one that ends is used again for the next new stream. Its identity
 * changes under the streams' lock, which is never held across a call to the library. The rest is
 * written by whichever thread submits work, and a race there costs a mark at worst. */
#pragma once

#include "recorder/context.h"
#include "recorder/table.h"

/* What the stream was given after its last mark. */
enum tail {
	TAIL_NOTHING,
	TAIL_KERNELS,
	TAIL_SMALL_COPY,
	TAIL_UNFINISHED, /* a wait or a large copy, whose end has no mark */
};

struct stream {
	void *handle; /* valid in calls with legacy semantics */
	struct context *context;
	uint32_t id;
	int holders; /* see stream_hold() */
	bool live;
	bool defined;
	bool began_capture;
	bool green;	     /* so only calls that name it may mark it */
	bool marked_kernels; /* its last mark came right after a kernel */
	enum stream_kind kind;
	enum tail tail;
	uint64_t work_ticks;   /* when work was last submitted */
	uint64_t synced_ticks; /* work submitted up to then is finished */
	struct thread *owner;  /* of a per-thread stream */
	struct stream *next;
	uint64_t stalled_pass; /* the collector's: its last pass that met an unfinished mark here */
};

extern struct table streams_by_handle __attribute__((visibility("hidden")));

static inline bool stream_is_implicit(const void *handle)
{
	return (uintptr_t)handle <= STREAM_HANDLE_PER_THREAD;
}

/* The legacy or the calling thread's stream. NULL if there is no context or no memory. */
struct stream *stream_implicit(struct thread *thread, struct context *context, bool per_thread);

static inline bool stream_is_per_thread(const struct op *op)
{
	return op->stream ? (uintptr_t)op->stream == STREAM_HANDLE_PER_THREAD : op->per_thread;
}

static ALWAYS_INLINE struct stream *stream_find_explicit(const void *handle)
{
	struct stream *stream = table_find(&streams_by_handle, handle);

	return likely(stream && shared_load(stream->live) && shared_load(stream->handle) == handle)
		       ? stream
		       : NULL;
}

/* The stream that a call names; NULL if it is not known, and so may be invalid. */
static inline struct stream *stream_find(struct thread *thread, const struct vendor_api *vendor,
					 const struct op *op)
{
	if (!stream_is_implicit(op->stream))
		return stream_find_explicit(op->stream);
	return stream_implicit(thread, context_current(thread, vendor), stream_is_per_thread(op));
}

/* Makes the stream of a handle that the library has just made or accepted. `non_blocking` is used
 * if the library will not say. */
struct stream *stream_adopt(struct thread *thread, const struct vendor_api *vendor,
			    const struct op *op, bool non_blocking);

uint32_t stream_define(struct thread *thread, struct stream *stream);

/* The id for a record; 0 if there is no stream or its definition found the ring full. */
static inline uint32_t stream_id(struct thread *thread, struct stream *stream)
{
	if (unlikely(!stream))
		return 0;
	return likely(shared_load(stream->defined)) ? stream->id : stream_define(thread, stream);
}

/* Whether its work goes into a capture, which it may have joined through an event. */
bool stream_is_capturing(const struct stream *stream);

/* Once it returns, no other thread is marking the stream or will. */
void stream_retire(struct stream *stream);
void streams_retire_owned(const struct thread *owner);
void streams_retire_in(const struct context *context);

/* Keeps a stream that the caller's call does not name from being destroyed. False if it is no
 * longer one of the context's. Each call is paired with stream_release(). */
bool stream_hold(struct stream *stream, const struct context *context);
void stream_release(struct stream *stream);

/* Calls `visit` on the context's streams. Any of them may end meanwhile. */
void streams_visit(const struct context *context, void (*visit)(struct stream *, void *),
		   void *data);

/* Whether a sync has shown that what the stream had been given by `ticks` is finished. */
bool stream_has_finished(const struct stream *stream, uint64_t ticks);

static inline bool stream_is_drained(const struct stream *stream)
{
	return stream_has_finished(stream, shared_load(stream->work_ticks));
}

static inline bool stream_ends_in_marked_kernels(const struct stream *stream)
{
	return shared_load(stream->tail) == TAIL_NOTHING && shared_load(stream->marked_kernels) &&
	       !stream_is_drained(stream);
}

/* Drained, and so are the streams that it implicitly waits for. */
bool stream_is_idle(const struct stream *stream);

/* Whether anything that is put on it now would wait for more than its own work does: for later work
 * on the streams that it is implicitly ordered with. */
bool stream_would_wait_longer(const struct stream *stream);

void stream_note_synced(struct stream *stream, uint64_t ticks);

/* For the child of a fork. */
void streams_forget(void);
