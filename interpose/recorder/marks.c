#include "recorder/marks.h"

#include "recorder/collector.h"
#include "recorder/session.h"

#define LARGE_COPY_BYTES (64 << 10)
/* Room for one row of float logits over the largest vocabularies. */
#define RESULT_BYTES (2 << 20)
#define FIRST_TWINS 3
#define FIRST_KERNEL_TWINS 6
/* More large copies in a row than any layer's streamed weights make. */
#define LOAD_COPIES 64

enum when { BEFORE_CALL, AFTER_CALL };

struct sweep {
	struct thread *thread;
	const struct context *context;
	enum mark_purpose purpose;
	bool blocking_only;
	bool is_current; /* the context is the calling thread's */
};

static int64_t last_serial;
static uint64_t copies_since_kernel = LOAD_COPIES;
static struct stream *kernel_stream;   /* of the latest kernel that followed other work */
static __thread bool stall_is_sampled; /* the call that the thread is in */

enum work work_of_copy(enum direction direction, uint64_t bytes)
{
	if (direction == DIRECTION_READ_BACK && bytes < LARGE_COPY_BYTES)
		return WORK_SMALL_RESULT;
	if (direction == DIRECTION_READ_BACK)
		return bytes < RESULT_BYTES ? WORK_RESULT : WORK_LARGE_READ_BACK;
	if (bytes >= LARGE_COPY_BYTES)
		return WORK_LARGE_COPY;
	return direction == DIRECTION_ON_DEVICE ? WORK_KERNEL : WORK_SMALL_UPLOAD;
}

bool marks_are_possible(void)
{
	return shared_load(session.marking) && !shared_load(collector.open_captures) &&
	       !shared_load(collector.finished);
}

/* Returns when the mark's submission began, or 0 if there is no mark. A twin is told when the
 * submission of the mark before it did. */
static uint64_t mark_submit(struct thread *thread, struct stream *stream, uint64_t twin_of_ticks)
{
	struct context *context = stream->context;
	struct pool *pool = &context->pool;
	struct mark *mark = pool_take(context);

	if (!mark) {
		session_complain("cannot make a timing event; some device times are missing");
		return 0;
	}

	uint64_t begin = ticks_now();
	int status = VENDOR_CALL(context->vendor, event_record, mark->event, stream->handle);
	uint64_t end = ticks_now();

	mark->stream = stream;
	mark->serial = shared_add(last_serial, 1);
	mark->twin_begin_ticks = twin_of_ticks;
	mark->twin_end_ticks = twin_of_ticks ? end : 0;
	if (status != 0 || !thread_put(thread, (struct record){
						       .type = RECORD_MARK,
						       .begin_ns = begin,
						       .end_ns = end,
						       .serial = mark->serial,
						       RECORD_FIELDS_ARE(0, stream->id, 0),
					       })) {
		pool_give_back(pool, mark);
		return 0;
	}
	pool_submit(pool, mark);
	gauge_add(&pool->host_cost, (end - begin) / session.ticks_per_ns);
	budget_set_host_cost(shared_load(pool->host_cost.median_ns));
	return begin;
}

/* Behind work the stream is likely to be backed up, and then two marks in a row show what one
 * costs the device. */
static bool twin_is_wanted(struct thread *thread, struct stream *stream)
{
	struct pool *pool = &stream->context->pool;
	enum tail tail = shared_load(stream->tail);
	int *wanted = tail == TAIL_KERNELS && shared_load(pool->kernel_twins_wanted) > 0
			      ? &pool->kernel_twins_wanted
			      : &pool->twins_wanted;

	if (tail == TAIL_NOTHING || shared_load(*wanted) <= 0 ||
	    !budget_spend(MARK_RESULT, thread->begin_ticks))
		return false;
	shared_add(*wanted, -1);
	return true;
}

static void mark_submit_with_twin(struct thread *thread, struct stream *stream)
{
	const struct vendor_api *vendor = stream->context->vendor;
	int kept = vendor_error_keep(vendor);
	bool twin = twin_is_wanted(thread, stream);
	uint64_t begin = mark_submit(thread, stream, 0);

	if (begin && twin)
		mark_submit(thread, stream, begin);
	vendor_error_restore(vendor, kept);
	if (begin)
		shared_store(stream->marked_kernels,
			     shared_swap(stream->tail, TAIL_NOTHING) == TAIL_KERNELS);
}

/* The mark's time is kept out of the call's. */
static void mark_place(struct thread *thread, struct stream *stream, enum mark_purpose purpose,
		       enum when when)
{
	struct context *context = stream->context;

	/* The collector could not read a green context's marks without making it current. */
	if (!context->handle || context->green || !shared_load(stream->defined) ||
	    !budget_spend(purpose, thread->begin_ticks))
		return;
	if (when == AFTER_CALL || thread->newest || thread->spill_bytes)
		thread_flush(thread, ticks_now());
	if (!shared_load(context->pool.used) && !shared_swap(context->pool.used, true)) {
		shared_store(context->pool.twins_wanted, FIRST_TWINS);
		shared_store(context->pool.kernel_twins_wanted, FIRST_KERNEL_TWINS);
		collector_watch_exit();
	}
	/* The library is asked too, since a capture may have begun through a call that is not
	 * hooked. */
	if (collector_mark_begin(stream->kind == STREAM_LEGACY) && !stream_is_capturing(stream))
		mark_submit_with_twin(thread, stream);
	collector_mark_end(stream->kind == STREAM_LEGACY);
	thread->begin_ticks = ticks_now();
}

static bool stream_ends_in(const struct stream *stream, enum tail tail)
{
	return shared_load(stream->tail) == tail && !stream_is_drained(stream);
}

/* For a call that puts nothing on the stream, where a mark must add no wait of its own. */
static bool kernels_may_be_closed(const struct stream *stream)
{
	return stream_ends_in(stream, TAIL_KERNELS) && !stream_would_wait_longer(stream);
}

static bool sweep_takes(const struct sweep *sweep, const struct stream *stream)
{
	enum stream_kind kind = shared_load(stream->kind);

	if (shared_load(stream->green))
		return false;
	if (sweep->blocking_only && (kind == STREAM_NON_BLOCKING || kind == STREAM_LEGACY))
		return false;
	/* No handle names another thread's stream, or an implicit one of another context. */
	if (kind == STREAM_PER_THREAD && shared_load(stream->owner) != sweep->thread)
		return false;
	return (sweep->is_current || !stream_is_implicit(shared_load(stream->handle))) &&
	       kernels_may_be_closed(stream);
}

static void sweep_visit(struct stream *stream, void *data)
{
	const struct sweep *sweep = data;

	if (!sweep_takes(sweep, stream))
		return;
	if (stream_hold(stream, sweep->context) && sweep_takes(sweep, stream))
		mark_place(sweep->thread, stream, sweep->purpose, BEFORE_CALL);
	stream_release(stream);
}

static void mark_kernels_of_others(struct thread *thread, struct stream *stream,
				   enum mark_purpose purpose)
{
	if (stream->kind == STREAM_LEGACY)
		streams_visit(stream->context, sweep_visit,
			      &(struct sweep){thread, stream->context, purpose, true, true});
}

/* Ends the runs of kernels that work on this stream will wait for. */
static void mark_kernels(struct thread *thread, struct stream *stream, enum mark_purpose purpose)
{
	mark_kernels_of_others(thread, stream, purpose);
	if (stream_ends_in(stream, TAIL_KERNELS))
		mark_place(thread, stream, purpose, BEFORE_CALL);
}

/* A model's loading takes thousands of copies, which must leave credit for the first steps. */
static enum mark_purpose copy_purpose(void)
{
	return shared_load(copies_since_kernel) < LOAD_COPIES ? MARK_EDGE : MARK_LOAD;
}

static void mark_unfinished(struct thread *thread, struct stream *stream)
{
	if (stream_ends_in(stream, TAIL_UNFINISHED))
		mark_place(thread, stream, copy_purpose(), BEFORE_CALL);
}

static void mark_before_large(struct thread *thread, struct stream *stream)
{
	/* The stream's own last mark says nothing of the streams that it implicitly waits for. */
	if ((shared_load(stream->tail) != TAIL_NOTHING || stream_is_drained(stream)) &&
	    !stream_is_idle(stream))
		mark_place(thread, stream, copy_purpose(), BEFORE_CALL);
}

static bool work_is_read_back(enum work work)
{
	return work == WORK_SMALL_RESULT || work == WORK_RESULT || work == WORK_LARGE_READ_BACK;
}

static void mark_edge(struct thread *thread, struct stream *stream, enum work work)
{
	bool was_unmarked = shared_load(stream->tail) != TAIL_NOTHING;

	if (work != WORK_KERNEL)
		mark_kernels(thread, stream, work_is_read_back(work) ? MARK_RESULT : MARK_EDGE);
	else if (stream_ends_in(stream, TAIL_SMALL_COPY))
		mark_place(thread, stream, MARK_EDGE, BEFORE_CALL);
	mark_unfinished(thread, stream);

	bool just_marked = was_unmarked && shared_load(stream->tail) == TAIL_NOTHING;

	if (!just_marked &&
	    (work == WORK_RESULT || work == WORK_LARGE_READ_BACK || work == WORK_LARGE_COPY))
		mark_before_large(thread, stream);
}

static bool stall_take(struct thread *thread, const struct stream *stream, enum work work)
{
	bool may_stall = work == WORK_WAIT || work == WORK_LARGE_READ_BACK ||
			 (work == WORK_LARGE_COPY && copy_purpose() == MARK_EDGE);

	return may_stall && budget_is_dear() && !session.settings.mark_all &&
	       budget_spend(stream == shared_load(kernel_stream) ? MARK_STALL : MARK_SIDE,
			    thread->begin_ticks);
}

void marks_before_work(struct thread *thread, struct stream *stream, enum work work, bool sampled)
{
	stall_is_sampled = false;
	if (!marks_are_possible() || !stream_id(thread, stream))
		return;
	stall_is_sampled = stall_take(thread, stream, work);
	if (!sampled && !stall_is_sampled && !session.settings.mark_all)
		mark_edge(thread, stream, work);
	else if (shared_load(stream->tail) != TAIL_NOTHING || stream_is_drained(stream))
		mark_place(thread, stream, MARK_FREE, BEFORE_CALL);
}

static enum tail tail_of_work(enum work work)
{
	if (work == WORK_KERNEL)
		return TAIL_KERNELS;
	return work == WORK_SMALL_UPLOAD || work == WORK_SMALL_RESULT ? TAIL_SMALL_COPY
								      : TAIL_UNFINISHED;
}

void marks_after_work(struct thread *thread, struct stream *stream, enum work work, bool sampled,
		      bool finished)
{
	enum tail tail = tail_of_work(work);

	shared_store(stream->tail, tail);
	shared_store(stream->work_ticks, thread->begin_ticks);
	if (work == WORK_KERNEL) {
		shared_store(copies_since_kernel, 0);
		shared_store(kernel_stream, stream);
	} else if (work == WORK_LARGE_COPY) {
		shared_add(copies_since_kernel, 1);
	}
	sampled |= stall_is_sampled && !finished;
	stall_is_sampled = false;
	if (finished)
		stream_note_synced(stream, thread->begin_ticks);
	if (!marks_are_possible())
		return;
	/* A result is mostly followed by a sync, which times it for nothing. */
	if (sampled || session.settings.mark_all)
		mark_place(thread, stream, MARK_FREE, AFTER_CALL);
	else if (tail == TAIL_UNFINISHED && work != WORK_RESULT && !finished)
		mark_place(thread, stream, work == WORK_WAIT ? MARK_EDGE : copy_purpose(),
			   AFTER_CALL);
	if (work_is_read_back(work))
		budget_note_read_back();
}

void marks_before_event(struct thread *thread, struct stream *stream)
{
	if (!marks_are_possible())
		return;
	mark_kernels(thread, stream, MARK_EDGE);
	mark_unfinished(thread, stream);
}

void marks_before_sync(struct thread *thread, struct stream *stream)
{
	if (!marks_are_possible())
		return;
	mark_kernels_of_others(thread, stream, MARK_EDGE);
	if (kernels_may_be_closed(stream))
		mark_place(thread, stream, MARK_EDGE, BEFORE_CALL);
}

void marks_before_context_sync(struct thread *thread, struct context *context)
{
	if (!marks_are_possible())
		return;

	struct sweep sweep = {thread, context, MARK_EDGE, false,
			      context == context_current(thread, context->vendor)};

	streams_visit(context, sweep_visit, &sweep);
}

void marks_after_busy_poll(struct thread *thread, struct stream *stream)
{
	/* On the legacy stream, a mark would order the other streams' work. */
	if (marks_are_possible() && stream->kind != STREAM_LEGACY && kernels_may_be_closed(stream))
		mark_place(thread, stream, MARK_EDGE, AFTER_CALL);
}
