/* An executable graph as it stood at a launch: a template that many ops share. */
#pragma once

#include <glib.h>

#include "timeline/op.h"

struct graph {
	uint64_t version; /* unique in the process */
	GArray *nodes;	  /* struct op, without times; a node that does not run is an OP_CALL */
	bool incomplete;
	bool launched; /* it no longer changes */

	/* Set at its first launch */
	uint32_t kernels, uploads, read_backs;
	uint64_t shape;	  /* equal for graphs with the same kernels on like grids */
	uint64_t reading; /* and for those that read the same weights */
	uint64_t listing; /* and for those with all the same operands */
	const struct kernel *first_kernel; /* or NULL */
	bool hides_waits;		   /* it has a collective or a spin */
	uint32_t large_copies;		   /* over a link */
	GArray *weights;		   /* uint32_t, in the order of use */
	uint64_t outline;		   /* equal for graphs whose nodes have the same outlines */

	/* Each launch changes the count, while another thread reads the rest. */
	char apart[CACHE_LINE_BYTES];
	int references; /* atomic; in sight of the thread sanitizer, unlike a GLib box */
};

struct graph *graph_new(uint64_t version, size_t expected_nodes);
struct graph *graph_ref(struct graph *graph);
void graph_unref(void *data);

/* Sets or appends a node. Takes the reference, and returns one to the graph that has the change. */
struct graph *graph_set_node(struct graph *graph, uint64_t index, const struct op *node,
			     uint64_t version);
/* At its first launch. */
void graph_seal(struct graph *graph);

/* The nodes of a graph launch, or else the op itself. */
static inline const struct op *op_parts(const struct op *op, size_t *count)
{
	if (op->kind != OP_GRAPH || !op->graph) {
		*count = 1;
		return op;
	}
	*count = op->graph->nodes->len;
	return (const struct op *)op->graph->nodes->data;
}

/* The memory that holding the op takes, beyond its own, counted in ops. It is large where a program
 * changes a graph before each launch, so whatever holds ops limits this too. */
static inline size_t op_burden(const struct op *op)
{
	return op->flags & OP_NEW_GRAPH ? op->graph->nodes->len : 0;
}

static inline uint32_t op_kernel_count(const struct op *op)
{
	return op->kind == OP_GRAPH && op->graph ? op->graph->kernels : op->kind == OP_KERNEL;
}

static inline const uint32_t *op_weights(const struct op *op, size_t *count)
{
	if (op->kind == OP_GRAPH && op->graph) {
		*count = op->graph->weights->len;
		return (const uint32_t *)op->graph->weights->data;
	}
	*count = op->kind == OP_KERNEL ? op->launch.weight_count : 0;
	return op->launch.weight;
}

/* Grids of one class differ by an eighth at most. */
static inline uint32_t grid_class(uint32_t blocks)
{
	int shift = MAX((int)g_bit_storage(blocks) - 4, 0);

	return blocks >> shift << shift;
}

/* Equal for launches of the same kernels on like grids. */
static inline uint64_t op_shape(const struct op *op)
{
	if (op->kind == OP_GRAPH)
		return op->graph ? op->graph->shape : 1;
	return hash_mix((uintptr_t)op->launch.kernel, grid_class(op->launch.blocks));
}

/* Equal for launches of the same kernels and weights; with `listed`, of all the same operands. */
static inline uint64_t op_reading(const struct op *op, bool listed)
{
	if (op->kind == OP_GRAPH)
		return !op->graph ? 0 : listed ? op->graph->listing : op->graph->reading;
	return op->launch.reading + ((uint64_t)(op->flags & OP_OPAQUE) << 32) +
	       (listed ? (uint64_t)op->launch.operands << 40 : 0);
}

/* Equal for launches that play the same part in a pass: the same kernels on the same grids and
 * weights, with the same copies between them. */
static inline uint64_t op_outline(const struct op *op)
{
	if (op->kind == OP_GRAPH)
		return op->graph ? op->graph->outline : 0;
	return (uint64_t)op->launch.reading << 32 ^ (uint64_t)op->launch.grid_x << 24 ^
	       (uint64_t)(op->flags & OP_NO_CALL) << 48 ^ op->launch.blocks;
}

/* Drops the references that ops hold. */
void ops_release(const struct op *ops, size_t count);
