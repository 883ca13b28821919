#include "timeline/bounds.h"

#define MARK_JITTER_NS 1000
/* A copy with the link to itself takes no longer than this for each byte. A result is held to a
 * usual link, so that a late sync cannot blur a step's end; weights may come over a riser or from a
 * disk. */
#define RESULT_SLOWEST_NS 1
#define BULK_SLOWEST_NS 20
/* A sync that returns later than this fraction of that would explain was itself late. */
#define COPY_SLOW_FRACTION 5
#define TYPICAL_LATENCY_NS 4000
#define LATENCY_JITTER_NS 200

static struct node *node_awaited(struct node *node)
{
	return node->op.kind == OP_WAIT ? node_follow(node, node->cause) : NULL;
}

static int64_t add_saturating(int64_t time_ns, int64_t span_ns)
{
	return time_ns > NEVER - span_ns ? NEVER : time_ns + span_ns;
}

static int64_t end_high(const struct node *node)
{
	return node ? node->op.end_high_ns : 0;
}

static int64_t end_low(const struct node *node)
{
	return node ? node->op.end_low_ns : 0;
}

/* The program's own timing events hold a stream up as long as gputap's do. */
static int64_t mark_cost(const struct node *node)
{
	return node->op.kind == OP_MARK || node->op.flags & OP_TIMING ? node->context->mark_cost_ns
								      : 0;
}

/* By then the device knew of the op. */
static int64_t arrived_by(const struct node *node)
{
	return op_handed_over_ns(&node->op) + LAUNCH_LATENCY_NS;
}

static bool is_fixed(const struct node *node)
{
	return node->op.flags & (OP_TRACED | OP_PINNED);
}

static void limit_cause(struct node *cause, int64_t high_ns, int64_t wanted_ns)
{
	if (!cause)
		return;
	if (!is_fixed(cause))
		cause->op.end_high_ns = MIN(cause->op.end_high_ns, high_ns);
	cause->wanted_ns = MIN(cause->wanted_ns, wanted_ns);
}

/* Whatever an op follows ended before it did, and was wanted when it was. Adds to `marks` those
 * whose device time is known but not yet pinned, latest first. */
static void limit_backwards(const struct op_batch *batch, GPtrArray *marks)
{
	for (size_t i = BATCH_CAPACITY; i-- > batch->first_resolved;) {
		struct node *node = batch_visit(batch, i, -1);
		const struct op *op = &node->op;
		int64_t high_ns = op->flags & OP_TRACED ? op->start_low_ns : op->end_high_ns;

		if (op->flags & OP_PINNED)
			high_ns -= mark_cost(node);
		else if (op->kind == OP_MARK && op->mark.device_ns != NEVER)
			g_ptr_array_add(marks, node);
		if (op_launches(op))
			node->wanted_ns = MIN(node->wanted_ns, op->call_end_ns);
		limit_cause(node_before(node), high_ns, node->wanted_ns);
		limit_cause(node_awaited(node), high_ns, node->wanted_ns);
	}
}

static void observe_marks(const GPtrArray *marks)
{
	for (size_t i = marks->len; i-- > 0;) {
		const struct node *node = marks->pdata[i];

		device_clock_observe(&node->context->clock, node->op.mark.device_ns,
				     node->op.call_begin_ns, node->op.end_high_ns);
	}
}

static int64_t pin_marks(const GPtrArray *marks)
{
	int64_t worst_ns = 0;

	for (size_t i = marks->len; i-- > 0;) {
		struct node *node = marks->pdata[i];
		struct op *op = &node->op;
		int64_t error_ns;

		op->end_low_ns = op->end_high_ns = device_clock_to_host(
			&node->context->clock, op->mark.device_ns, mark_cost(node), &error_ns);
		node->clock_error_ns = MIN(error_ns, INT32_MAX);
		op->flags |= OP_PINNED;
		worst_ns = MAX(worst_ns, error_ns);
	}
	return worst_ns;
}

static int64_t copy_slowest_ns(const struct op *op)
{
	bool is_bulk = op->kind != OP_READ_BACK && op->copy.bytes > SMALL_COPY_BYTES;

	return op->copy.bytes * (is_bulk ? BULK_SLOWEST_NS : RESULT_SLOWEST_NS);
}

static int64_t copy_limit(const struct op *op)
{
	return COPY_SETUP_LIMIT_NS + copy_slowest_ns(op);
}

/* Ops that take no time, or little, end soon after they could start. */
static void limit_forwards(const struct op_batch *batch)
{
	int64_t link_taken_till_ns[OP_PEER_COPY + 1] = {0};

	for (size_t i = batch->first_resolved; i < BATCH_CAPACITY; i++) {
		struct node *node = batch_visit(batch, i, 1);
		struct op *op = &node->op;

		if (op->flags & OP_TRACED)
			continue;

		int64_t free_ns = MAX(end_high(node_before(node)), end_high(node_awaited(node)));
		int64_t high_ns = NEVER;

		op->start_high_ns = MAX(free_ns, arrived_by(node));
		if (op->kind > OP_HOLD) {
			high_ns = add_saturating(op->start_high_ns, mark_cost(node));
		} else if (op_crosses_link(op)) {
			int64_t *taken_ns = &link_taken_till_ns[op->kind];

			node->has_link = *taken_ns <= op->call_begin_ns;
			high_ns = MAX(op->start_high_ns,
				      MAX(*taken_ns, op_is_staged(op) ? op->call_end_ns : 0));
			high_ns = add_saturating(high_ns, copy_limit(op));
			if (op->copy.bytes > SMALL_COPY_BYTES)
				*taken_ns = MAX(*taken_ns, MIN(high_ns, op->end_high_ns));
		}
		if (!is_fixed(node))
			op->end_high_ns = MIN(op->end_high_ns, high_ns);
	}
}

static void raise_cause(struct node *cause, int64_t low_ns, int32_t clock_error_ns)
{
	if (cause && !is_fixed(cause)) {
		cause->op.end_low_ns =
			MAX(cause->op.end_low_ns, MIN(low_ns, cause->op.end_high_ns));
		cause->clock_error_ns = clock_error_ns;
	}
}

/* What the host's own wait shows of the op's end: nothing, if the host came back later than the op
 * can explain. */
static int64_t held_host_till(const struct node *node)
{
	const struct op *op = &node->op;
	int64_t low_ns = node->blocked_till_ns - SYNC_SLACK_NS, latest_ns = op->end_high_ns;

	if (op_is_staged(op) && !node->blocked_till_ns)
		return MIN(op->call_end_ns - SYNC_SLACK_NS, latest_ns);
	if (op_crosses_link(op) && !(op->flags & OP_PAGEABLE))
		latest_ns = MIN(latest_ns,
				add_saturating(op->start_high_ns,
					       COPY_SETUP_LIMIT_NS +
						       copy_slowest_ns(op) / COPY_SLOW_FRACTION));
	return low_ns <= latest_ns ? low_ns : 0;
}

/* A small copy is soon over once its turn has come, so a late end shows when that was. */
static void raise_before_copy(struct node *node)
{
	const struct op *op = &node->op;
	int64_t low_ns = op->end_low_ns - copy_limit(op);

	if (node->has_link && !(op->flags & (OP_PAGEABLE | OP_TRACED)) &&
	    low_ns > op->call_end_ns + LAUNCH_LATENCY_NS)
		raise_cause(node_before(node), low_ns, node->clock_error_ns);
}

/* A mark, record or wait that ended long after it arrived was held up, and so shows when the one
 * thing that can have held it ended. */
static void raise_backwards(const struct op_batch *batch)
{
	for (size_t i = BATCH_CAPACITY; i-- > batch->first_resolved;) {
		struct node *node = batch_visit(batch, i, -1);
		struct op *op = &node->op;

		if (!is_fixed(node))
			op->end_low_ns = MAX(op->end_low_ns, held_host_till(node));
		if (op_crosses_link(op))
			raise_before_copy(node);
		if (op->kind <= OP_HOLD)
			continue;

		int64_t low_ns = op->end_low_ns - mark_cost(node);
		struct node *before = node_before(node);
		struct node *awaited = node_awaited(node);

		if (low_ns <= arrived_by(node) + node->clock_error_ns)
			continue;
		if (op->kind == OP_MARK)
			op->mark.cost_ns = mark_cost(node);
		if (end_high(awaited) < low_ns - SYNC_SLACK_NS)
			raise_cause(before, low_ns, node->clock_error_ns);
		else if (end_high(before) < low_ns - SYNC_SLACK_NS)
			raise_cause(awaited, low_ns, node->clock_error_ns);
	}
}

/* A small copy that nothing saw end, and that no unknown work can have held up, takes a typical
 * time. Several in a row do too, though their bounds add up. */
static int64_t best_end(const struct node *node, const struct node *before)
{
	const struct op *op = &node->op;

	if (!op_crosses_link(op) || op->end_low_ns > op->start_high_ns ||
	    node->done_by_ns <= MIN(op->end_high_ns, op->start_high_ns + COPY_SETUP_LIMIT_NS))
		return op->end_high_ns;

	bool follows_typical = before && before->op.end_ns < before->op.end_high_ns &&
			       op->copy.bytes <= SMALL_COPY_BYTES;
	int64_t from_ns = MAX(op->start_low_ns, op->call_end_ns);

	if (follows_typical)
		from_ns = MAX(from_ns, before->op.end_ns);
	else if (op->end_high_ns - op->start_low_ns >
		 2 * (COPY_SETUP_LIMIT_NS + (int64_t)op->copy.bytes))
		return op->end_high_ns;
	return CLAMP(from_ns + copy_typical_ns(op->copy.bytes), op->end_low_ns, op->end_high_ns);
}

/* A mark that met an idle stream shows how long work takes to get there, by the fitted clock. */
static int64_t best_start(const struct node *node, const struct node *before)
{
	const struct op *op = &node->op;
	int64_t latency_ns = TYPICAL_LATENCY_NS, free_ns = before ? before->op.end_ns : 0;

	if (before && before->op.flags & OP_PINNED) {
		int64_t seen_ns = free_ns - mark_cost(before) - before->op.call_end_ns;

		if (seen_ns <= LAUNCH_LATENCY_NS)
			latency_ns = MAX(seen_ns, 0);
	}
	return CLAMP(MAX(free_ns, op_handed_over_ns(op) + latency_ns), op->start_low_ns,
		     MIN(op->start_high_ns, op->end_ns));
}

/* Once a run of ops has arrived and what came before it has ended, the stream works without a break
 * to the run's end. Records and waits that hold nothing up do not break a run. */
static void find_busy_stretch(struct node *node, struct node *before, const struct node *awaited)
{
	struct op *op = &node->op;
	struct node *work = before;
	int64_t from_ns = MAX(arrived_by(node), end_high(awaited));

	for (int hops = 0; work && work->op.kind > OP_HOLD && hops < 8; hops++)
		work = is_fixed(work) ? NULL : node_before(work);

	bool in_run = work && op_is_work(&work->op);
	bool same_class = in_run && !(work->op.flags & OP_WITH_COPIES) &&
			  (!op_is_work(op) || op_computes(op) == op_computes(&work->op));

	op->busy_from_ns = MAX(from_ns, same_class ? before->op.busy_from_ns : end_high(before));
	op->active_from_ns = MAX(from_ns, in_run ? before->op.active_from_ns : end_high(before));
}

/* Work is isolated if the stream's earlier work was seen to end before it, and it is seen to end
 * before any later work. */
static void find_isolation(struct node *node, struct node *before)
{
	bool alone =
		!before || is_fixed(before) || before->op.end_high_ns <= node->op.call_begin_ns;

	if (op_is_work(&node->op) && alone && !(node->op.flags & OP_UNBOUNDED))
		node->op.flags |= OP_ISOLATED;
	if (!alone && !is_fixed(node))
		before->op.flags &= ~OP_ISOLATED;
}

/* A mark that was no longer on its way than the kernel before it met an idle stream. */
static void find_brief(const struct node *mark, struct node *before)
{
	struct op *kernel = &before->op;
	int64_t own_ns = mark->op.end_ns - mark_cost(mark) - mark->op.call_end_ns;

	if (kernel->kind == OP_KERNEL && !is_fixed(before) && own_ns <= LAUNCH_LATENCY_NS &&
	    own_ns <= kernel->start_ns - kernel->call_end_ns + LATENCY_JITTER_NS &&
	    kernel->start_ns - kernel->call_end_ns <= LAUNCH_LATENCY_NS)
		kernel->flags |= OP_BRIEF;
}

static void settle(struct node *node, int64_t horizon_ns)
{
	struct op *op = &node->op;
	struct node *before = node_before(node), *awaited = node_awaited(node);

	if (op->flags & OP_TRACED) {
		op->busy_from_ns = op->active_from_ns = op->start_high_ns = op->start_low_ns;
		op->start_ns = op->start_low_ns;
		op->end_ns = op->end_high_ns;
		op->flags |= OP_ISOLATED;
		return;
	}
	if (op->end_high_ns > horizon_ns && !is_fixed(node)) {
		op->flags |= op->end_high_ns == NEVER ? OP_UNBOUNDED : 0;
		op->end_high_ns = horizon_ns;
	}
	if (op->flags & OP_TIMING)
		op->mark.cost_ns = mark_cost(node);
	op->start_low_ns = MAX(end_low(before), end_low(awaited));
	op->start_low_ns = MIN(MAX(op->start_low_ns, op->call_begin_ns), op->end_high_ns);
	op->start_high_ns = CLAMP(op->start_high_ns, op->start_low_ns, op->end_high_ns);
	op->end_low_ns = CLAMP(op->end_low_ns, op->start_low_ns, op->end_high_ns);
	op->end_ns = best_end(node, before);
	op->start_ns = best_start(node, before);
	find_busy_stretch(node, before, awaited);
	find_isolation(node, before);
	if (op->flags & OP_PINNED && before)
		find_brief(node, before);
}

/* A mark delays a kernel if nothing but marks takes time between the two. */
void bounds_find_delay(struct node *node)
{
	struct node *before = node_before(node);
	const struct op *op = &node->op;

	if (!before || before->op.kind <= OP_HOLD)
		return;
	if (op_computes(op) ||
	    (op->kind > OP_HOLD && op->flags & OP_AWAITED &&
	     op->end_high_ns - mark_cost(node) <= end_high(before) + MARK_JITTER_NS))
		before->op.flags |= OP_AWAITED;
}

/* Later batches have no use for them. */
static void forget_marks(const GPtrArray *marks, const struct node *end)
{
	for (size_t i = 0; i < marks->len; i++) {
		const struct node *node = marks->pdata[i];

		if (node < end)
			device_clock_forget(&node->context->clock, node->op.mark.device_ns);
	}
}

int64_t bounds_resolve(struct op_batch *batch)
{
	g_autoptr(GPtrArray) marks = g_ptr_array_new();
	int64_t clock_error_ns = 0;

	/* First from syncs alone, which is what the clocks are fitted to. */
	limit_backwards(batch, marks);
	if (marks->len) {
		observe_marks(marks);
		clock_error_ns = pin_marks(marks);
		forget_marks(marks, batch_own(batch) + batch->count - HISTORY_NODES);
		limit_backwards(batch, marks);
	}
	limit_forwards(batch);
	raise_backwards(batch);
	for (size_t i = batch->first_resolved; i < BATCH_CAPACITY; i++) {
		struct node *node = batch_visit(batch, i, 1);

		settle(node, batch->horizon_ns);
		if (op_crosses_link(&node->op) && node->wanted_ns < node->op.end_ns)
			node->op.flags |= OP_AWAITED;
	}
	return clock_error_ns;
}
