#include "export/exporter.h"

#define POWER_POINTS_LIMIT 100000

/* A small copy's bounds can be close and still leave its length open. */
bool work_is_measured(const struct op *op)
{
	int64_t doubt_ns = op->start_high_ns - op->start_low_ns + op->end_high_ns - op->end_low_ns;

	return op_is_timed(op) &&
	       (!op_crosses_link(op) || doubt_ns <= (op->end_ns - op->start_ns) / 10);
}

const char *work_kind_name(const struct op *op)
{
	static const char *const names[] = {
		[OP_KERNEL] = "kernel",	      [OP_GRAPH] = "graph",
		[OP_MEMSET] = "memset",	      [OP_DEVICE_COPY] = "device_copy",
		[OP_UPLOAD] = "upload",	      [OP_READ_BACK] = "read_back",
		[OP_PEER_COPY] = "peer_copy",
	};

	return names[op->kind];
}

int64_t work_bytes(const struct op *op)
{
	return op_launches(op) || (op->flags & OP_INEXACT && !op->copy.bytes)
		       ? -1
		       : (int64_t)op->copy.bytes;
}

void export_power(const struct run *run, const GArray *spans, power_sink *sink, void *data)
{
	g_autoptr(GArray) tracks = energy_tracks(run, POWER_POINTS_LIMIT);

	for (size_t i = 0; i < tracks->len; i++) {
		const struct power_track *track = &g_array_index(tracks, struct power_track, i);
		const struct power_point *points = (const struct power_point *)track->points->data;
		guint process = 0;

		g_ptr_array_find(run->processes, track->process, &process);

		struct export_span span = g_array_index(spans, struct export_span, process);

		for (size_t j = 1; j < track->points->len; j++)
			if (span_meets(span, points[j - 1].time_ns, points[j].time_ns))
				sink(data, process, track, MAX(points[j - 1].time_ns, span.from_ns),
				     &points[j]);
	}
}
