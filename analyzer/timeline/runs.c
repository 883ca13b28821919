#include "timeline/runs.h"

/* The index of the kernel that this one carries a run on from; else its own. */
static size_t run_previous(const uint8_t *standings, size_t first, size_t index)
{
	size_t distance = standings[index] - STANDS_UNSEEN;

	return distance <= index - first && standings[index - distance] >= STANDS_UNSEEN
		       ? index - distance
		       : index;
}

static void set_inside_aside(struct op_batch *batch, size_t first, size_t last)
{
	uint8_t *standings = batch->standings;
	size_t latest = run_previous(standings, first, last), at = latest;

	for (size_t next; (next = run_previous(standings, first, at)) != at; at = next)
		standings[at] = STANDS_ASIDE;
	if (at == latest)
		return;
	batch->nodes[last].run_behind = last - latest;
	batch->nodes[last].before = last - at;
}

void runs_find(struct op_batch *batch)
{
	size_t first = HISTORY_NODES - batch->history, count = BATCH_CAPACITY;

	for (size_t i = HISTORY_NODES + batch->count + batch->lookahead; i-- > first;) {
		struct node *node = &batch->nodes[i];

		if (batch->standings[i] == STANDS_ASIDE)
			continue;
		if (i >= PREFETCH_NODES)
			node_prefetch(node - PREFETCH_NODES, true);
		batch->resolved[--count] = node;
		node->before = node->before <= i - first ? node->before : 0;
		node->cause = node->cause <= i - first ? node->cause : 0;
		node->run_behind = 0;
		node->clock_error_ns = 0;
		node->has_link = node->claimed = false;
		node->held = node->gate = NULL;
		if (!(node->op.flags & OP_TRACED))
			node->op.end_high_ns = node->done_by_ns;
		if (batch->standings[i] > STANDS_UNSEEN)
			set_inside_aside(batch, first, i);
	}
	batch->first_resolved = count;
}

/* Each ended by the time that the last did, and nothing shows that it took any time. */
void runs_fill(struct node *last, const struct node *own)
{
	const struct node *start = node_before(last);
	const struct op *first = &start->op;
	int64_t low_ns = first->end_low_ns, high_ns = last->op.end_high_ns;
	int64_t busy_from_ns = first->busy_from_ns, active_from_ns = first->active_from_ns;
	uint32_t flags = (last->op.flags & OP_UNBOUNDED) | OP_COVERED;
	const struct node *least = MAX(start + 1, own);
	struct op *op = NULL;

	for (struct node *node = last - last->run_behind; node >= least; node -= node->before) {
		int64_t arrived_ns = node->op.call_end_ns + LAUNCH_LATENCY_NS;

		op = &node->op;
		node_prefetch(node - PREFETCH_NODES, true);
		op->flags |= flags;
		op->start_low_ns = op->end_low_ns = MIN(MAX(low_ns, op->call_begin_ns), high_ns);
		op->start_high_ns = op->start_ns = op->end_high_ns = op->end_ns = high_ns;
		op->busy_from_ns = MAX(arrived_ns, busy_from_ns);
		op->active_from_ns = MAX(arrived_ns, active_from_ns);
	}
	/* The first went with an earlier batch, which knew less. */
	if (op && start < own)
		op->flags &= ~OP_COVERED;
}
