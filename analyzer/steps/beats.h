/* The kernel launches in a run of ops, graphs included, and what came between them. */
#pragma once

#include <glib.h>

#include "gputap/record.h"
#include "timeline/op.h"

/* Stands for a graph whose nodes are not known. Kernels are numbered from 1. */
#define SEALED_GRAPH 0

enum between {
	AFTER_UPLOAD = 1 << 0,
	AFTER_READ_BACK = 1 << 1,
	AFTER_LABEL = 1 << 2, /* the start of a range that names a step */
	AFTER_COPY = 1 << 3,  /* on the device, or to another */
	AFTER_SYNC = 1 << 4,
	AFTER_GRAPH_LAUNCH = 1 << 5,
	AFTER_HOST = AFTER_UPLOAD | AFTER_READ_BACK | AFTER_LABEL,
};

struct beat {
	const struct op *launch;
	uint32_t kernel;
	uint32_t blocks; /* 0 if not known */
	uint32_t op;	 /* the index of the launch, or of its graph's */
	uint8_t before;	 /* enum between */
	uint8_t inputs;	 /* small uploads before it; those that are surely ids count twice */
	bool replayed;	 /* by a graph */
};

struct beats {
	struct beat *all;
	size_t count, capacity;
	bool ends_read; /* a read-back follows the last */
};

void beats_clear(struct beats *beats);

/* Replaces the beats by those of the ops from `first` to before `end`, and points into
 * them. */
void beats_take(struct beats *beats, const struct op *ops, size_t first, size_t end);

/* A trace has it with no call, at the time that it ran. */
static inline bool op_is_uncalled(const struct op *op)
{
	return op->flags & OP_TRACED && op->flags & OP_NO_CALL && !op->call;
}

/* A copy that another thread makes, or a trace's copy on another stream that no call is known for,
 * has no place among the launches around it. */
static inline bool op_strays_from(const struct op *op, const struct op *launch)
{
	return op->thread != launch->thread || (op_is_uncalled(op) && op->stream != launch->stream);
}

/* A graph's launch. In a trace the kernels that it ran follow, with the same call_begin_ns. */
static inline bool op_opens_graph(const struct op *op)
{
	return op->kind == OP_GRAPH || op->record_type == RECORD_GRAPH_LAUNCH;
}

/* Whether a pass can start with it. */
static inline bool op_opens_work(const struct op *op)
{
	return op_launches(op) || op_is_plain_upload(op) || op_opens_graph(op);
}

/* The grid of a launch that may run a block a row; else 0. */
static inline uint32_t beat_rows(const struct beat *beat)
{
	return beat->kernel != SEALED_GRAPH && beat->launch->launch.flat ? beat->blocks : 0;
}

/* 0 if not known. */
static inline uint32_t beat_grid_x(const struct beat *beat)
{
	if (beat->kernel == SEALED_GRAPH)
		return 0;
	return beat->launch->launch.flat ? beat->blocks : beat->launch->launch.grid_x;
}

static inline bool beat_reads_weight(const struct beat *beat)
{
	return beat->kernel != SEALED_GRAPH && beat->launch->launch.weight_count;
}
