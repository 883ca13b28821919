/* Stream capture and what it forbids. */

#include "core.h"

static GSList *captures;
static __thread CUstreamCaptureMode thread_mode;

static bool mode_is_valid(CUstreamCaptureMode mode)
{
	return mode >= CU_STREAM_CAPTURE_MODE_GLOBAL && mode <= CU_STREAM_CAPTURE_MODE_RELAXED;
}

CUresult capture_exchange_mode(CUstreamCaptureMode *mode)
{
	REQUIRE(mode && mode_is_valid(*mode));

	CUstreamCaptureMode previous = thread_mode;
	thread_mode = *mode;
	*mode = previous;
	return CUDA_SUCCESS;
}

struct capture *capture_find(uint64_t id)
{
	for (GSList *link = captures; link; link = link->next)
		if (((struct capture *)link->data)->id == id)
			return link->data;
	return NULL;
}

struct capture *capture_in_context(const struct context *context, bool only_blocking)
{
	for (GSList *link = captures; link; link = link->next) {
		struct capture *capture = link->data;

		for (guint i = 0; i < capture->streams->len; i++) {
			const struct stream *stream = capture->streams->pdata[i];

			if (stream->object.owner == context &&
			    (stream->is_blocking || !only_blocking))
				return capture;
		}
	}
	return NULL;
}

CUresult capture_break(struct capture *capture, CUresult error)
{
	capture->is_invalid = true;
	return core_misuse(error, "broke a capture");
}

static bool capture_forbids(const struct capture *capture, CUstreamCaptureMode mode)
{
	if (mode == CU_STREAM_CAPTURE_MODE_RELAXED)
		return false;
	if (capture->thread_id == core_thread_id())
		return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
	return mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
	       capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe(bool ignore_thread_mode)
{
	CUresult status = CUDA_SUCCESS;

	for (GSList *link = captures; link; link = link->next)
		if (capture_forbids(link->data, ignore_thread_mode ? CU_STREAM_CAPTURE_MODE_GLOBAL
								   : thread_mode))
			status = capture_break(link->data, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	return status;
}

static void capture_join(struct capture *capture, struct stream *stream)
{
	stream->capture = capture;
	g_ptr_array_set_size(stream->frontier, 0);
	g_ptr_array_add(capture->streams, stream);
}

CUresult capture_begin(CUstream handle, CUstreamCaptureMode mode)
{
	static uint64_t last_id;
	struct stream *stream;

	REQUIRE(mode_is_valid(mode));
	TRY(stream_find(handle, &stream));
	REQUIRE_OR(handle != CU_STREAM_LEGACY, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	REQUIRE_OR(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);

	struct capture *capture = g_new(struct capture, 1);
	*capture = (struct capture){
		.id = ++last_id,
		.thread_id = core_thread_id(),
		.mode = mode,
		.graph = graph_new(),
		.streams = g_ptr_array_new(),
	};
	capture_join(capture, stream);
	captures = g_slist_prepend(captures, capture);
	return CUDA_SUCCESS;
}

static void capture_close(struct capture *capture)
{
	for (guint i = 0; i < capture->streams->len; i++)
		((struct stream *)capture->streams->pdata[i])->capture = NULL;
	if (capture->graph)
		object_destroy(capture->graph);
	captures = g_slist_remove(captures, capture);
	g_ptr_array_unref(capture->streams);
	g_free(capture);
}

void capture_forget_stream(struct stream *stream)
{
	struct capture *capture = stream->capture;

	if (capture && capture->streams->pdata[0] == stream)
		capture_close(capture);
	else if (capture)
		g_ptr_array_remove(capture->streams, stream);
}

static void add_nodes(GHashTable *set, const GPtrArray *nodes)
{
	for (guint i = 0; i < nodes->len; i++)
		g_hash_table_add(set, nodes->pdata[i]);
}

/* Whether the first stream has waited for the last work of every other. */
static bool capture_is_joined(const struct capture *capture)
{
	const GPtrArray *nodes = capture->graph->nodes;
	g_autoptr(GHashTable) awaited = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) last = g_hash_table_new(NULL, NULL);

	for (guint i = 0; i < capture->streams->len; i++) {
		const struct stream *stream = capture->streams->pdata[i];

		add_nodes(i ? last : awaited, stream->frontier);
	}
	for (guint i = nodes->len; i--;) {
		const struct node *node = nodes->pdata[i];

		if (g_hash_table_contains(awaited, node))
			add_nodes(awaited, node->dependencies);
		else if (g_hash_table_contains(last, node))
			return false;
	}
	return true;
}

static CUresult capture_verdict(struct capture *capture)
{
	if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
	    capture->thread_id != core_thread_id())
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
	REQUIRE_OR(!capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
	if (!capture_is_joined(capture))
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
	return CUDA_SUCCESS;
}

CUresult capture_end(CUstream handle, CUgraph *out)
{
	struct stream *stream;

	TRY(GIVE(out, NULL));
	TRY(stream_find(handle, &stream));

	struct capture *capture = stream->capture;
	REQUIRE_OR(capture, CUDA_ERROR_ILLEGAL_STATE);
	if (capture->streams->pdata[0] != stream)
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

	CUresult verdict = capture_verdict(capture);
	if (verdict == CUDA_SUCCESS)
		*out = (CUgraph)g_steal_pointer(&capture->graph);
	capture_close(capture);
	return verdict;
}

CUresult capture_add(struct stream *stream, const struct work *work)
{
	GPtrArray *frontier = stream->frontier;

	REQUIRE_OR(!stream->capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);

	struct node *node =
		graph_append(stream->capture->graph, work, frontier->pdata, frontier->len);
	g_ptr_array_set_size(frontier, 0);
	g_ptr_array_add(frontier, node);
	return CUDA_SUCCESS;
}

CUresult capture_record_event(struct stream *stream, struct event *event)
{
	REQUIRE_OR(!stream->capture->is_invalid, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
	g_clear_pointer(&event->frontier, g_ptr_array_unref);
	event->frontier = g_ptr_array_copy(stream->frontier, NULL, NULL);
	event->capture_id = stream->capture->id;
	return CUDA_SUCCESS;
}

CUresult capture_wait_event(struct stream *stream, const struct event *event)
{
	if (!event->capture_id)
		return event->is_recorded
			       ? capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION)
			       : CUDA_SUCCESS;

	struct capture *capture = capture_find(event->capture_id);
	if (!capture)
		return core_misuse(CUDA_ERROR_INVALID_VALUE, "event recorded in a capture");
	if (stream == stream->object.owner->legacy)
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	if (stream->capture && stream->capture != capture) {
		stream->capture->is_invalid = true;
		return capture_break(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
	}
	if (!stream->capture)
		capture_join(capture, stream);
	for (guint i = 0; i < event->frontier->len; i++)
		if (!g_ptr_array_find(stream->frontier, event->frontier->pdata[i], NULL))
			g_ptr_array_add(stream->frontier, event->frontier->pdata[i]);
	return CUDA_SUCCESS;
}
