/* Ops in the order of their submission, which are timed and analysed together. */
#pragma once

#include <stddef.h>

#include "timeline/catalog.h"
#include "timeline/op.h"

/* A batch's own nodes, with their op_burden(). Copies of those around them are timed too: earlier
 * ones for the links to them, and later ones for their syncs. */
#define BATCH_NODES 32768
#define HISTORY_NODES 2048
#define LOOKAHEAD_NODES 6144
/* It ends after this many, once it has a launch and all streams have been seen idle. */
#define LOOKAHEAD_LEAST_NODES 1024
#define BATCH_CAPACITY (HISTORY_NODES + BATCH_NODES + LOOKAHEAD_NODES)

/* An op with what orders it and what was seen of it. */
struct node {
	struct op op;
	struct context *context;
	uint32_t before; /* how many nodes back its stream's previous op is; 0 for none */
	uint32_t cause;	 /* likewise the record that a wait waits for, or that a record replaces */
	int64_t done_by_ns;	 /* the host saw it finished, or NEVER */
	int64_t blocked_till_ns; /* a sync that it alone held up returned, or 0 */
	int64_t wanted_ns;	 /* the host or a kernel began to wait for it, or NEVER */
	int32_t clock_error_ns;
	/* Of a run of unmarked kernels only the first and the last are resolved. The last's
	 * `before` then leads to the first, and this to the latest between them. */
	uint8_t run_behind;
	bool has_link; /* a copy that no earlier one can have kept waiting for the link */

	/* For waiters_find() */
	bool claimed;		 /* a wait whose time has been given to a copy */
	const struct node *held; /* the first launch that cannot start before it */
	struct node *gate; /* the wait at which that launch's stream stands, if it is another */
};

enum standing {
	STANDS_ASIDE, /* in no stream, or inside a run */
	STANDS_SEEN,
	/* A kernel of whose end nothing was seen. What is over this is its `before`, if no copy
	 * was submitted in between. */
	STANDS_UNSEEN,
};

/* The nodes outgrow the caches, so as few as possible are touched. */
struct op_batch {
	uint64_t number;       /* of its first own node; numbers start at 1 */
	size_t history, count; /* nodes ahead of its own, and its own */
	size_t lookahead;      /* and after them */
	size_t telling;	       /* so many of its own are the lookahead of the batch before */
	size_t burden;
	uint64_t lane_merges; /* when it was opened */
	bool lacks_lanes;
	size_t unread_marks, unread_early_marks; /* the latter within another's lookahead */
	int64_t horizon_ns;			 /* the latest time seen when it was sent */

	/* Those that are resolved, from this index on: all that are in a stream, but for the inside
	 * of runs. Their links stay within the batch. */
	size_t first_resolved;
	struct node *resolved[BATCH_CAPACITY];
	uint8_t standings[BATCH_CAPACITY];
	struct node nodes[BATCH_CAPACITY]; /* its own start at HISTORY_NODES */
};

static inline struct node *batch_own(struct op_batch *batch)
{
	return batch->nodes + HISTORY_NODES;
}

/* The node `distance` before `node`; NULL for 0. */
static inline struct node *node_follow(struct node *node, uint32_t distance)
{
	return distance ? node - distance : NULL;
}

static inline struct node *node_before(struct node *node)
{
	return node_follow(node, node->before);
}

/* How far ahead of its use a node is fetched. */
#define PREFETCH_NODES 32

static inline void node_prefetch(const struct node *node, bool to_write)
{
#pragma GCC unroll 4
	for (size_t offset = 0; offset < sizeof(*node); offset += CACHE_LINE_BYTES) {
		if (to_write)
			__builtin_prefetch((const char *)node + offset, 1);
		else
			__builtin_prefetch((const char *)node + offset);
	}
}

/* For a loop over its own ops. */
static inline const struct op *batch_op(const struct op_batch *batch, size_t index)
{
	const struct node *node = &batch->nodes[HISTORY_NODES + index];

	node_prefetch(node + PREFETCH_NODES, false);
	return &node->op;
}

/* For a loop that goes through the resolved nodes in `direction`, 1 or -1. */
static inline struct node *batch_visit(const struct op_batch *batch, size_t index, int direction)
{
	size_t later = index + (ptrdiff_t)direction * PREFETCH_NODES;

	if (direction > 0 ? later < BATCH_CAPACITY
			  : index >= batch->first_resolved + PREFETCH_NODES)
		node_prefetch(batch->resolved[later], true);
	return batch->resolved[index];
}
