#include "export/stream-tracks.h"

#include <inttypes.h>

#include "timeline/graph.h"

#define FIRST_ORDER 1000

/* Untimed operations that run into one another. */
struct stretch {
	int64_t from_ns, to_ns;
	uint64_t count;
};

struct stream_track {
	uint32_t number, device;
	struct track work, bounds;
	struct stretch busy, within;
	int64_t drawn_ns; /* the end of what is on the work track */
};

struct stream_tracks {
	struct events *events;
	GPtrArray *streams; /* by index; NULL for one with no work */
};

struct stream_tracks *stream_tracks_new(struct events *events)
{
	struct stream_tracks *tracks = g_new(struct stream_tracks, 1);

	*tracks = (struct stream_tracks){events, g_ptr_array_new()};
	return tracks;
}

static struct stream_track *stream_for(struct stream_tracks *tracks, const struct export_work *work)
{
	uint32_t index = work->op->stream;

	if (index >= tracks->streams->len)
		g_ptr_array_set_size(tracks->streams, index + 1);
	if (tracks->streams->pdata[index])
		return tracks->streams->pdata[index];

	struct stream_track *stream = tracks->streams->pdata[index] =
		g_new0(struct stream_track, 1);
	g_autofree char *name = g_strdup_printf("GPU %" PRIu32 " stream %" PRIu32,
						work->device->ordinal, index + 1);

	stream->number = index + 1;
	stream->device = work->device->ordinal;
	track_init(&stream->work, g_strdup(name), FIRST_ORDER + 2 * index);
	track_init(&stream->bounds, g_strconcat("not timed: ", name, NULL),
		   FIRST_ORDER + 2 * index + 1);
	return stream;
}

static void put_place(struct events *events, const struct stream_track *stream)
{
	event_put_integer(events, "device", stream->device);
	event_put_integer(events, "stream", stream->number);
}

static void draw_busy(struct events *events, struct stream_track *stream)
{
	const struct stretch *busy = &stream->busy;

	if (!busy->count)
		return;
	event_begin_slice(events, "gpu_busy", "\"busy with work that was not timed\"",
			  track_take_row(&stream->work, events, busy->from_ns, busy->to_ns),
			  busy->from_ns, busy->to_ns);
	put_place(events, stream);
	event_put_text(events, "basis", basis_name(BASIS_INFERRED));
	event_end(events);
	stream->drawn_ns = busy->to_ns;
	stream->busy.count = 0;
}

/* It has no stream argument, so that tools which add up GPU time leave it out. */
static void draw_bounds(struct events *events, struct stream_track *stream)
{
	const struct stretch *within = &stream->within;
	char name[64];

	if (!within->count)
		return;
	g_snprintf(name, sizeof(name), "\"%" PRIu64 " not timed, somewhere in here\"",
		   within->count);
	event_begin_slice(events, "gpu_bounds", name, track_first_row(&stream->bounds, events),
			  within->from_ns, within->to_ns);
	event_put_integer(events, "operations", within->count);
	event_end(events);
	stream->within.count = 0;
}

static void stretch_extend(struct stretch *stretch, int64_t from_ns, int64_t to_ns)
{
	if (!stretch->count++)
		*stretch = (struct stretch){from_ns, to_ns, 1};
	stretch->from_ns = MIN(stretch->from_ns, from_ns);
	stretch->to_ns = MAX(stretch->to_ns, to_ns);
}

static void add_untimed(struct events *events, struct stream_track *stream, const struct op *op)
{
	int64_t sure_ns = MAX(MIN(op->active_from_ns, op->busy_from_ns), stream->drawn_ns);

	if (op->start_low_ns >= stream->within.to_ns)
		draw_bounds(events, stream);
	stretch_extend(&stream->within, op->start_low_ns, op->end_high_ns);
	if (sure_ns >= op->end_low_ns)
		return;
	if (sure_ns > stream->busy.to_ns)
		draw_busy(events, stream);
	stretch_extend(&stream->busy, sure_ns, op->end_low_ns);
}

static const char *category_of(const struct op *op)
{
	if (op_launches(op))
		return op->kind == OP_KERNEL ? "kernel" : "gpu_graph";
	return op->kind == OP_MEMSET ? "gpu_memset" : "gpu_memcpy";
}

static void put_size(struct events *events, const struct op *op)
{
	if (op->kind == OP_KERNEL && op->launch.blocks)
		event_put_integer(events, "blocks", op->launch.blocks);
	if (op->kind == OP_GRAPH && op_kernel_count(op))
		event_put_integer(events, "kernels", op_kernel_count(op));
	if (work_bytes(op) >= 0)
		event_put_integer(events, op->flags & OP_INEXACT ? "rounded_bytes" : "bytes",
				  work_bytes(op));
}

/* Returns its row. */
static uint32_t add_timed(struct events *events, struct stream_track *stream,
			  const struct export_work *work)
{
	const struct op *op = work->op;

	draw_busy(events, stream);

	uint32_t tid = track_take_row(&stream->work, events, op->start_ns, op->end_ns);

	event_begin_slice(events, category_of(op), work->name->spelling, tid, op->start_ns,
			  op->end_ns);
	put_place(events, stream);
	event_put_correlation(events, work->submission);
	put_size(events, op);
	if (!(op->flags & OP_TRACED)) {
		event_put_integer(events, "start_within_ns", op->start_high_ns - op->start_low_ns);
		event_put_integer(events, "end_within_ns", op->end_high_ns - op->end_low_ns);
	}
	event_end(events);
	stream->drawn_ns = MAX(stream->drawn_ns, op->end_ns);
	return tid;
}

/* A point inside the slice that shows the op. */
static int64_t point_in(const struct op *op)
{
	return work_is_measured(op) ? op->start_ns : op->start_low_ns;
}

/* Untimed work is named by an instant within its call, since it has no slice of its own. */
static void name_untimed(struct events *events, const struct export_work *work)
{
	event_begin(events, 'i', "submitted", work->name->spelling, work->call->thread,
		    work->call->begin_ns);
	event_put_correlation(events, work->submission);
	put_size(events, work->op);
	event_end(events);
}

void stream_tracks_add(struct stream_tracks *tracks, const struct export_work *work)
{
	struct events *events = tracks->events;
	struct stream_track *stream = stream_for(tracks, work);
	uint32_t tid;

	if (work->measured) {
		tid = add_timed(events, stream, work);
	} else {
		add_untimed(events, stream, work->op);
		tid = track_first_row(&stream->bounds, events);
	}
	if (!work->call)
		return;
	if (!work->measured)
		name_untimed(events, work);

	/* Just inside the call, past that instant. An arrow cannot point back in time. */
	int64_t from_ns = work->call->begin_ns + (work->call->end_ns > work->call->begin_ns);
	int64_t to_ns = MAX(point_in(work->op), from_ns);

	if (to_ns <= (work->measured ? work->op->end_ns : work->op->end_high_ns))
		events_add_flow(events, "ac2g", "\"ac2g\"", work->call->thread, from_ns, tid,
				to_ns);
}

/* 0 if its stream has nothing drawn. */
static uint32_t row_of(struct stream_tracks *tracks, const struct op *op)
{
	struct stream_track *stream =
		op->stream < tracks->streams->len ? tracks->streams->pdata[op->stream] : NULL;

	if (!stream)
		return 0;
	return track_first_row(work_is_measured(op) ? &stream->work : &stream->bounds,
			       tracks->events);
}

void stream_tracks_link(struct stream_tracks *tracks, const struct op *copy, const struct op *held)
{
	uint32_t from = row_of(tracks, copy), to = row_of(tracks, held);

	if (from && to && point_in(copy) < point_in(held) && (from != to || work_is_measured(copy)))
		events_add_flow(tracks->events, "held_up", "\"held_up\"", from, point_in(copy), to,
				point_in(held));
}

void stream_tracks_finish(struct stream_tracks *tracks)
{
	for (size_t i = 0; i < tracks->streams->len; i++) {
		struct stream_track *stream = tracks->streams->pdata[i];

		if (!stream)
			continue;
		draw_busy(tracks->events, stream);
		draw_bounds(tracks->events, stream);
		track_clear(&stream->work);
		track_clear(&stream->bounds);
		g_free(stream);
	}
	g_ptr_array_unref(tracks->streams);
	g_free(tracks);
}
