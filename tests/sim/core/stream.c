/* Streams and events. A stream is the time at which its last work ends. */

#include "core.h"

static void stream_clear(void *object)
{
	struct stream *stream = object;

	capture_forget_stream(stream);
	g_ptr_array_unref(stream->frontier);
}

struct stream *stream_new(struct context *context, bool is_blocking)
{
	static uint64_t last_id;
	struct stream *stream = object_new(sizeof *stream, OBJECT_STREAM, context, stream_clear);

	stream->id = ++last_id;
	stream->is_blocking = is_blocking;
	stream->frontier = g_ptr_array_new();
	return stream;
}

CUresult stream_create(CUstream *out, unsigned flags)
{
	struct context *context;

	REQUIRE(flags <= CU_STREAM_NON_BLOCKING);
	TRY(context_find(NULL, &context));

	struct stream *stream = stream_new(context, flags != CU_STREAM_NON_BLOCKING);
	stream->green = green_current();
	return GIVE(out, (CUstream)stream);
}

static struct stream *stream_of_thread(struct context *context)
{
	void *key = (void *)core_thread_id();
	struct stream *stream = g_hash_table_lookup(context->thread_streams, key);

	if (!stream) {
		stream = stream_new(context, true);
		g_hash_table_insert(context->thread_streams, key, stream);
	}
	return stream;
}

CUresult stream_find(CUstream handle, struct stream **out)
{
	struct context *context;

	if (handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) {
		*out = object_find(handle, OBJECT_STREAM);
		REQUIRE_OR(*out, CUDA_ERROR_INVALID_HANDLE);
		return !(*out)->green || (*out)->green->is_active ? CUDA_SUCCESS
								  : CUDA_ERROR_CONTEXT_IS_DESTROYED;
	}
	TRY(context_find(NULL, &context));
	context = green_current() ?: context;
	REQUIRE_OR(handle == CU_STREAM_LEGACY || !context->primary, CUDA_ERROR_INVALID_HANDLE);
	*out = handle == CU_STREAM_LEGACY ? context->legacy : stream_of_thread(context);
	return CUDA_SUCCESS;
}

CUresult stream_find_for_work(CUstream handle, struct stream **out)
{
	TRY(stream_find(handle, out));
	if ((*out)->green)
		return green_check_thread((*out)->green);

	struct capture *capture =
		handle == CU_STREAM_LEGACY ? capture_in_context((*out)->object.owner, true) : NULL;
	return capture ? capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) : CUDA_SUCCESS;
}

/* The legacy stream waits for every blocking stream of its context, and they wait for it. */
static int64_t stream_after_ns(const struct stream *stream)
{
	const struct context *context = stream->object.owner;

	if (stream == context->legacy)
		return context->blocking_tail_ns;
	return MAX(stream->tail_ns, stream->is_blocking ? context->legacy->tail_ns : 0);
}

struct slot stream_next_slot(const struct stream *stream)
{
	return (struct slot){core_now_ns(), stream_after_ns(stream), stream->id, 0};
}

void stream_extend(struct stream *stream, int64_t end_ns)
{
	struct context *context = stream->object.owner;

	stream->tail_ns = MAX(stream->tail_ns, end_ns);
	stream->ends_in_kernel = false;
	context->tail_ns = MAX(context->tail_ns, end_ns);
	if (stream->is_blocking)
		context->blocking_tail_ns = MAX(context->blocking_tail_ns, end_ns);
}

CUresult stream_submit(struct stream *stream, const struct work *work, int64_t *end_ns)
{
	if (end_ns)
		*end_ns = 0;
	if (stream->capture)
		return capture_add(stream, work);
	work_apply(work);

	struct slot slot = stream_next_slot(stream);
	bool is_kernel = work->type == CU_GRAPH_NODE_TYPE_KERNEL;
	if (is_kernel && work->launch.may_overlap && stream->ends_in_kernel)
		slot.after_ns -= settings.overlap_ns;

	int64_t done_ns = work_schedule(work, &slot);
	if (work->type != CU_GRAPH_NODE_TYPE_HOST || object_peek(stream, OBJECT_STREAM))
		stream_extend(stream, done_ns);
	if (is_kernel)
		stream->ends_in_kernel = true;
	if (end_ns)
		*end_ns = done_ns;
	return CUDA_SUCCESS;
}

static CUresult poll_until(int64_t done_ns, bool wait)
{
	if (wait)
		core_wait(done_ns);
	return core_now_ns() >= done_ns ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult stream_poll(CUstream handle, bool wait)
{
	struct stream *stream;

	core_spend(settings.query_ns);
	TRY(stream_find_for_work(handle, &stream));
	if (stream->capture)
		return capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	TRY(capture_check_unsafe(false));
	return poll_until(handle == CU_STREAM_LEGACY ? stream_after_ns(stream) : stream->tail_ns,
			  wait);
}

CUresult stream_wait_event(CUstream handle, CUevent event_handle, unsigned flags)
{
	struct stream *stream;

	core_spend(settings.query_ns);
	TRY(stream_find_for_work(handle, &stream));
	FIND(event, event, event_handle, OBJECT_EVENT);
	REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
	REQUIRE_OR(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
	if (!flags && (stream->capture || event->capture_id))
		return capture_wait_event(stream, event);

	struct work work = work_new(CU_GRAPH_NODE_TYPE_WAIT_EVENT, stream->object.owner);
	work.event = event_handle;
	return stream_submit(stream, &work, NULL);
}

CUresult stream_call_back(CUstream handle, CUhostFn function, void *data)
{
	struct stream *stream;

	REQUIRE(function);
	core_spend(settings.call_ns);
	TRY(stream_find_for_work(handle, &stream));

	struct work work = work_new(CU_GRAPH_NODE_TYPE_HOST, stream->object.owner);
	work.host.function = function;
	work.host.data = data;
	return stream_submit(stream, &work, NULL);
}

static void event_clear(void *object)
{
	g_clear_pointer(&((struct event *)object)->frontier, g_ptr_array_unref);
}

CUresult event_create(CUevent *out, unsigned flags)
{
	struct context *context;

	REQUIRE(out && flags < 8);
	TRY(context_find(NULL, &context));

	struct event *event = object_new(sizeof *event, OBJECT_EVENT, context, event_clear);
	event->is_timed = !(flags & CU_EVENT_DISABLE_TIMING);
	*out = (CUevent)event;
	return CUDA_SUCCESS;
}

CUresult event_record(CUevent handle, CUstream stream_handle, unsigned flags)
{
	const struct event *priced = object_peek(handle, OBJECT_EVENT);
	struct stream *stream;

	core_spend(priced && priced->is_timed ? settings.event_host_ns : settings.query_ns);
	FIND(event, event, handle, OBJECT_EVENT);
	TRY(stream_find_for_work(stream_handle, &stream));
	if (event->object.owner != stream->object.owner)
		return core_misuse(CUDA_ERROR_INVALID_HANDLE, "event of another context");
	REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
	REQUIRE_OR(!flags || stream->capture, CUDA_ERROR_ILLEGAL_STATE);
	if (!flags && stream->capture)
		return capture_record_event(stream, event);

	struct work work = work_new(CU_GRAPH_NODE_TYPE_EVENT_RECORD, stream->object.owner);
	work.event = handle;
	return stream_submit(stream, &work, NULL);
}

static CUresult event_find_readable(CUevent handle, const struct event **out)
{
	FIND(event, event, handle, OBJECT_EVENT);
	*out = event;
	if (!event->capture_id)
		return capture_check_unsafe(vendor.polls_ignore_capture_mode);

	struct capture *capture = capture_find(event->capture_id);
	return capture ? capture_break(capture, CUDA_ERROR_CAPTURED_EVENT)
		       : core_misuse(CUDA_ERROR_CAPTURED_EVENT, "event recorded in a capture");
}

CUresult event_poll(CUevent handle, bool wait)
{
	const struct event *event;

	core_spend(settings.query_ns);
	TRY(event_find_readable(handle, &event));
	return poll_until(event->done_ns, wait);
}

/* The device's clock runs at its own rate and moves in steps. */
static int64_t event_device_time_ns(const struct event *event)
{
	int64_t ns = event->stamp_ns + (__int128)event->stamp_ns * settings.drift_ppm / 1000000;

	return ns - ns % settings.tick_ns;
}

CUresult event_elapsed(float *ms, CUevent start, CUevent stop)
{
	const struct event *first, *last;

	core_spend(settings.query_ns);
	TRY(event_find_readable(start, &first));
	TRY(event_find_readable(stop, &last));
	if (first->object.owner != last->object.owner)
		return core_misuse(CUDA_ERROR_INVALID_HANDLE, "events of two contexts");
	if (!first->is_timed || !last->is_timed || !first->is_recorded || !last->is_recorded)
		return core_misuse(CUDA_ERROR_INVALID_HANDLE, "event without a time");
	TRY(poll_until(MAX(first->done_ns, last->done_ns), false));
	return GIVE(ms, (event_device_time_ns(last) - event_device_time_ns(first)) / 1e6);
}
