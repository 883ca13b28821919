/* Bounds each op's device times from submit times, marks and syncs. Nothing is interpolated. */
#pragma once

#include <stddef.h>

#include "timeline/catalog.h"
#include "timeline/op.h"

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
	/* Of a run of unmarked kernels only the first and the last are resolved. On the last, this
	 * is how many lie between them. */
	uint32_t run_behind;
	bool has_link; /* a copy that no earlier one can have kept waiting for the link */

	/* For waiters_find() */
	bool claimed;		 /* a wait whose time has been given to a copy */
	const struct node *held; /* the first launch that cannot start before it */
	struct node *gate; /* the wait at which that launch's stream stands, if it is another */
};

/* The node `distance` before `node`; NULL for 0, or if that lies before `first`. */
static inline struct node *node_follow(const struct node *first, struct node *node,
				       uint32_t distance)
{
	return distance && distance <= node - first ? node - distance : NULL;
}

/* The stream's previous node that is resolved. */
static inline struct node *node_previous(const struct node *first, struct node *node)
{
	return node_follow(first, node, node->before + node->run_behind);
}

enum standing {
	STANDS_OUTSIDE, /* any stream */
	STANDS_SEEN,
	STANDS_UNSEEN,	    /* a kernel of whose end nothing was seen */
	STANDS_UNSEEN_NEXT, /* likewise, and its stream's previous op is the previous node */
};

/* Nodes in submission order; links may reach outside. They outgrow the caches, so as few as
 * possible are touched. */
struct nodes {
	struct node *first, *end;
	uint8_t *standings; /* enum standing, of each */
	/* Those that are resolved: all that are in a stream, but for the inside of runs. */
	struct node **resolved;
	size_t resolved_count;
	GPtrArray *timed_marks; /* those of them whose device time is known */
};

/* How far ahead of its use a node is fetched. */
#define PREFETCH_NODES 12

static inline void node_prefetch(const struct node *node, bool to_write)
{
#pragma GCC unroll 4
	for (size_t offset = 0; offset < sizeof(*node); offset += 64) {
		if (to_write)
			__builtin_prefetch((const char *)node + offset, 1);
		else if (offset < sizeof(node->op))
			__builtin_prefetch((const char *)node + offset);
	}
}

/* For a loop that goes through the resolved nodes in `direction`, 1 or -1. */
static inline struct node *nodes_visit(const struct nodes *window, size_t index, int direction)
{
	size_t later = index + (ptrdiff_t)direction * PREFETCH_NODES;

	if (later < window->resolved_count)
		node_prefetch(window->resolved[later], true);
	return window->resolved[index];
}

/* A sync that lasts longer really blocked, and returns at most this long after the work ends. */
#define SYNC_SLACK_NS 10000

/* Fills `resolved`, which must have room for all nodes, and sets the times of those. What is not
 * known to have ended is bounded by `horizon_ns`. Returns the largest error of the clock fit. */
int64_t bounds_resolve(struct nodes *window, int64_t horizon_ns);

/* Sets the times of an op inside the run that ends with `last`. It ended by the time that the last
 * did, and nothing shows that it took any time. */
static inline void bounds_fill(struct op *op, const struct node *last)
{
	const struct op *first = &(last - last->run_behind - 1)->op;
	int64_t high_ns = last->op.end_high_ns, arrived_ns = op->call_end_ns + LAUNCH_LATENCY_NS;

	op->flags &= ~(OP_AWAITED | OP_UNBOUNDED | OP_ISOLATED);
	op->flags |= last->op.flags & OP_UNBOUNDED;
	op->start_low_ns = op->end_low_ns = MIN(MAX(first->end_low_ns, op->call_begin_ns), high_ns);
	op->start_high_ns = op->start_ns = op->end_high_ns = op->end_ns = high_ns;
	op->busy_from_ns = MAX(arrived_ns, first->busy_from_ns);
	op->active_from_ns = MAX(arrived_ns, first->active_from_ns);
}
