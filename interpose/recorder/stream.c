#include "recorder/stream.h"

#include <sched.h>
#include <stdlib.h>

#include "recorder/collector.h"

struct table streams_by_handle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams;
static uint32_t last_id;

static bool stream_is_held(const struct stream *stream)
{
	return __atomic_load_n(&stream->holders, __ATOMIC_SEQ_CST);
}

static bool stream_is_in(const struct stream *stream, const struct context *context)
{
	return __atomic_load_n(&stream->live, __ATOMIC_SEQ_CST) &&
	       shared_load(stream->context) == context;
}

bool stream_hold(struct stream *stream, const struct context *context)
{
	__atomic_add_fetch(&stream->holders, 1, __ATOMIC_SEQ_CST);
	return stream_is_in(stream, context);
}

void stream_release(struct stream *stream)
{
	shared_add(stream->holders, -1);
}

static void stream_end(struct stream *stream)
{
	if (shared_swap(stream->began_capture, false))
		collector_capture_closed();
	__atomic_store_n(&stream->live, false, __ATOMIC_SEQ_CST);
}

/* Call with the lock held. */
static struct stream *stream_new(struct context *context, void *handle, enum stream_kind kind,
				 struct thread *owner, bool green)
{
	struct stream *stream = streams;

	while (stream && (shared_load(stream->live) || stream_is_held(stream)))
		stream = stream->next;
	if (!stream) {
		stream = calloc(1, sizeof(*stream));
		if (!stream)
			return NULL;
		stream->next = streams;
		shared_store(streams, stream);
	}
	/* One by one, since other threads may still be looking at the stream that this was. */
	shared_store(stream->id, ++last_id);
	shared_store(stream->handle, handle);
	shared_store(stream->context, context);
	shared_store(stream->kind, kind);
	shared_store(stream->owner, owner);
	shared_store(stream->green, green);
	shared_store(stream->defined, false);
	shared_store(stream->marked_kernels, false);
	shared_store(stream->tail, TAIL_NOTHING);
	shared_store(stream->work_ticks, 0);
	shared_store(stream->synced_ticks, 0);
	shared_store(stream->live, true);
	return stream;
}

static bool stream_is_own(const struct stream *stream, const struct thread *thread,
			  const struct context *context)
{
	return stream_is_in(stream, context) && shared_load(stream->owner) == thread;
}

static struct stream *stream_own(struct thread *thread, struct context *context)
{
	struct stream *stream = thread->own_stream;

	if (likely(stream && stream_is_own(stream, thread, context)))
		return stream;
	stream = shared_load(streams);
	while (stream && !stream_is_own(stream, thread, context))
		stream = stream->next;
	if (!stream) {
		pthread_mutex_lock(&lock);
		stream = stream_new(context, (void *)STREAM_HANDLE_PER_THREAD, STREAM_PER_THREAD,
				    thread, context->green);
		pthread_mutex_unlock(&lock);
	}
	return thread->own_stream = stream;
}

struct stream *stream_implicit(struct thread *thread, struct context *context, bool per_thread)
{
	if (!context)
		return NULL;
	if (per_thread)
		return stream_own(thread, context);
	if (unlikely(!shared_load(context->legacy))) {
		pthread_mutex_lock(&lock);
		if (!context->legacy)
			shared_store(context->legacy, stream_new(context, NULL, STREAM_LEGACY, NULL,
								 context->green));
		pthread_mutex_unlock(&lock);
	}
	return shared_load(context->legacy);
}

struct stream *stream_adopt(struct thread *thread, const struct vendor_api *vendor,
			    const struct op *op, bool non_blocking)
{
	void *handle = op->stream;
	void *context_handle = vendor->context_current();

	if (stream_is_implicit(handle))
		return stream_implicit(thread, context_obtain(vendor, context_handle),
				       stream_is_per_thread(op));

	int kept = vendor_error_keep(vendor);
	void *owner = NULL;
	bool green = false;
	int capture = 0;
	unsigned flags;

	/* Other questions about a stream may break its capture. */
	if (VENDOR_CALL(vendor, stream_capture, handle, &capture) != 0 || !capture) {
		owner = vendor->stream_context(handle);
		if (VENDOR_CALL(vendor, stream_flags, handle, &flags) == 0)
			non_blocking = flags & STREAM_FLAG_NON_BLOCKING;
		green = vendor_stream_is_green(vendor, handle);
	}
	vendor_error_restore(vendor, kept);

	struct context *context = context_obtain(vendor, owner ? owner : context_handle);

	if (!context)
		return NULL;
	pthread_mutex_lock(&lock);

	/* Another thread may have adopted it first. */
	struct stream *stream = stream_find_explicit(handle);

	if (!stream) {
		stream = stream_new(context, handle,
				    non_blocking || green ? STREAM_NON_BLOCKING : STREAM_BLOCKING,
				    NULL, green);
		table_set(&streams_by_handle, handle, stream);
	}
	pthread_mutex_unlock(&lock);
	return stream;
}

uint32_t stream_define(struct thread *thread, struct stream *stream)
{
	if (!context_define(thread, stream->context))
		return 0;

	struct record record = {.type = RECORD_STREAM,
				RECORD_FIELDS_ARE(stream->id, stream->context->id, stream->kind)};

	pthread_mutex_lock(&lock);
	if (!stream->defined)
		shared_store(stream->defined, thread_put(thread, record));
	pthread_mutex_unlock(&lock);
	return shared_load(stream->defined) ? stream->id : 0;
}

bool stream_is_capturing(const struct stream *stream)
{
	const struct vendor_api *vendor = stream->context->vendor;
	int status = 0;

	if (stream->kind == STREAM_LEGACY)
		return false;

	int kept = vendor_error_keep(vendor);

	if (VENDOR_CALL(vendor, stream_capture, stream->handle, &status) != 0)
		status = shared_load(stream->began_capture);
	vendor_error_restore(vendor, kept);
	return status != 0;
}

void stream_retire(struct stream *stream)
{
	stream_end(stream);
	while (stream_is_held(stream))
		sched_yield();
}

void streams_retire_owned(const struct thread *owner)
{
	pthread_mutex_lock(&lock);
	for (struct stream *stream = streams; stream; stream = stream->next)
		if (stream->owner == owner)
			stream_end(stream);
	pthread_mutex_unlock(&lock);
}

void streams_visit(const struct context *context, void (*visit)(struct stream *, void *),
		   void *data)
{
	for (struct stream *stream = shared_load(streams); stream; stream = stream->next)
		if (stream_is_in(stream, context))
			visit(stream, data);
}

static void visit_end(struct stream *stream, void *unused)
{
	(void)unused;
	stream_end(stream);
}

void streams_retire_in(const struct context *context)
{
	pthread_mutex_lock(&lock);
	streams_visit(context, visit_end, NULL);
	pthread_mutex_unlock(&lock);
}

bool stream_has_finished(const struct stream *stream, uint64_t ticks)
{
	const struct context *context = shared_load(stream->context);

	return ticks <= shared_load(stream->synced_ticks) ||
	       ticks <= shared_load(context->synced_ticks) ||
	       (shared_load(stream->kind) != STREAM_NON_BLOCKING &&
		ticks <= shared_load(context->blocking_synced_ticks));
}

static bool stream_is_busy_since(const struct stream *stream, uint64_t ticks)
{
	return shared_load(stream->work_ticks) > ticks && !stream_is_drained(stream);
}

/* Whether it implicitly waits for unfinished work that came after `ticks`. */
static bool stream_waits_for_others(const struct stream *stream, uint64_t ticks)
{
	const struct context *context = shared_load(stream->context);
	const struct stream *legacy = shared_load(context->legacy);
	enum stream_kind kind = shared_load(stream->kind);

	if (kind != STREAM_LEGACY)
		return kind != STREAM_NON_BLOCKING && legacy && stream_is_busy_since(legacy, ticks);
	for (const struct stream *other = shared_load(streams); other; other = other->next)
		if (stream_is_in(other, context) &&
		    shared_load(other->kind) != STREAM_NON_BLOCKING &&
		    stream_is_busy_since(other, ticks))
			return true;
	return false;
}

bool stream_is_idle(const struct stream *stream)
{
	return stream_is_drained(stream) && !stream_waits_for_others(stream, 0);
}

bool stream_would_wait_longer(const struct stream *stream)
{
	return stream_waits_for_others(stream, shared_load(stream->work_ticks));
}

void stream_note_synced(struct stream *stream, uint64_t ticks)
{
	if (ticks > shared_load(stream->synced_ticks))
		shared_store(stream->synced_ticks, ticks);
	if (stream->kind == STREAM_LEGACY &&
	    ticks > shared_load(stream->context->blocking_synced_ticks))
		shared_store(stream->context->blocking_synced_ticks, ticks);
}

void streams_forget(void)
{
	pthread_mutex_init(&lock, NULL);
	for (struct stream *stream = streams; stream; stream = stream->next) {
		stream->live = stream->began_capture = false;
		stream->holders = 0;
	}
	last_id = 0;
}
