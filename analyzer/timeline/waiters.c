#include "timeline/waiters.h"

#include "timeline/graph.h"

/* Marks, records and waits lie between an event and the work that it stands for. */
#define EVENT_HOPS 8
/* In a trace, so many ops may be submitted between a copy and the kernel that follows it. */
#define TRACED_REACH 1024

/* When the op's stream had done all before it. A mark there is no work of the program's. */
static void find_reach(struct node *node, int64_t *low_ns, int64_t *high_ns)
{
	const struct node *before = node_before(node);

	*low_ns = node->op.call_begin_ns;
	*high_ns = node->op.call_end_ns + LAUNCH_LATENCY_NS;
	if (!before)
		return;

	int64_t cost_ns = before->op.kind == OP_MARK ? before->op.mark.cost_ns : 0;

	*low_ns = MAX(*low_ns, before->op.end_low_ns - cost_ns);
	*high_ns = MAX(*high_ns, before->op.end_high_ns - cost_ns);
}

/* A pair of marks hides a stall that is shorter than they are. It is a sample all the same, since
 * leaving those out would favour long stalls. */
static int64_t doubt_limit(const struct node *node)
{
	return TIMED_EDGE_NS + node->context->mark_cost_ns + 2 * node->context->mark_host_ns;
}

static void describe_wait(struct node *node)
{
	struct op *op = &node->op;
	struct node *event = node_follow(node, node->cause), *work = event;
	int64_t low_ns, high_ns;

	find_reach(node, &low_ns, &high_ns);
	for (int hops = 0; work && !op_is_work(&work->op) && hops < EVENT_HOPS; hops++)
		work = node_before(work);
	op->wait.low_ns = event ? MAX(event->op.end_low_ns - high_ns, 0) : 0;
	op->wait.high_ns = MAX((event ? &event->op : op)->end_high_ns - low_ns, op->wait.low_ns);
	op->wait.timed = op->wait.high_ns - op->wait.low_ns <= doubt_limit(node);
	op->wait.stream = event ? event->op.stream : UINT32_MAX;
	op->wait.work = work && op_is_work(&work->op) ? work->op.kind : OP_RECORD;
}

/* The earliest kernel is the one that is held up. */
static void pass_back(struct node *to, const struct node *held, struct node *gate)
{
	if (to && !op_launches(&to->op) && (!to->held || held <= to->held)) {
		to->held = held;
		to->gate = gate;
	}
}

static const struct kernel *first_kernel(const struct node *launch)
{
	if (launch->op.kind == OP_KERNEL)
		return launch->op.launch.kernel;
	return launch->op.graph ? launch->op.graph->first_kernel : NULL;
}

/* A tracer does not say what waited, but the kernel that ends the gap is plain to see. */
static const struct node *next_to_start(const struct waiter_search *search, const struct op *copy)
{
	const struct node *node = search->next_launch;

	for (int i = 0; node && node < search->end && i < TRACED_REACH; i++, node++)
		if (op_launches(&node->op) && node->op.start_low_ns >= copy->end_low_ns)
			return node;
	return NULL;
}

static enum waiter waiter_of(const struct node *node, const struct node *held)
{
	if (!held)
		return WAITER_HOST;
	if (node->op.flags & OP_TRACED
		    ? node->op.kind == OP_READ_BACK || node->done_by_ns <= held->op.call_begin_ns
		    : node->wanted_ns < held->op.call_end_ns)
		return WAITER_HOST;
	return held->op.stream == node->op.stream ? WAITER_OWN_STREAM : WAITER_OTHER_STREAM;
}

/* The gate is where the waiter's stream stood: at a wait, or at the copy itself. Of the copies
 * behind one wait, the last has the whole of its time. */
static void time_hold(struct node *node, struct node *gate)
{
	struct op *copy = &node->op;
	int64_t low_ns, high_ns, doubt_ns;

	if (gate) {
		copy->copy.hold_ns = gate->claimed ? 0 : gate->op.wait.high_ns;
		doubt_ns = gate->op.wait.high_ns - gate->op.wait.low_ns;
		gate->claimed = true;
	} else {
		find_reach(node, &low_ns, &high_ns);
		copy->copy.hold_ns = MAX(copy->end_high_ns - low_ns, 0);
		doubt_ns = MAX(high_ns - MAX(low_ns, copy->call_end_ns),
			       copy->end_high_ns - copy->end_low_ns);
	}
	copy->flags &= ~OP_HOLD_TIMED;
	if (doubt_ns <= doubt_limit(node))
		copy->flags |= OP_HOLD_TIMED;
}

static void describe_copy(const struct waiter_search *search, struct node *node)
{
	struct op *copy = &node->op;
	const struct node *held =
		copy->flags & OP_TRACED ? next_to_start(search, copy) : node->held;

	copy->copy.waiter = waiter_of(node, held);
	if (copy->copy.waiter == WAITER_HOST && !(copy->flags & OP_TRACED))
		held = search->next_launch;
	copy->copy.held = held ? first_kernel(held) : NULL;
	if (copy->flags & OP_TRACED) {
		copy->copy.hold_ns = copy->end_ns - copy->start_ns;
		copy->flags |= OP_HOLD_TIMED;
	} else {
		time_hold(node, copy->copy.waiter == WAITER_HOST ? NULL : node->gate);
	}
}

void waiters_find(struct waiter_search *search, struct node *node)
{
	if (op_launches(&node->op)) {
		search->next_launch = node;
		pass_back(node_before(node), node, NULL);
		return;
	}
	if (node->op.kind == OP_WAIT)
		describe_wait(node);
	else if (op_crosses_link(&node->op))
		describe_copy(search, node);
	if (!node->held)
		return;
	pass_back(node_before(node), node->held, node->gate);
	if (node->op.kind == OP_WAIT)
		pass_back(node_follow(node, node->cause), node->held,
			  node->gate ? node->gate : node);
}
