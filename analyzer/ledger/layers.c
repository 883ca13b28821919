#include "ledger/layers.h"

#include "ledger/ledger.h"
#include "timeline/catalog.h"

struct ledger *ledger_new(void)
{
	return g_new0(struct ledger, 1);
}

struct ledger *ledger_copy(const struct ledger *ledger)
{
	struct ledger *copy = g_new(struct ledger, 1);

	for (int layer = 0; layer < LAYER_COUNT; layer++)
		copy->layer[layer] = spans_copy(&ledger->layer[layer]);
	copy->host = host_copy(&ledger->host);
	copy->stalls = stalls_copy(&ledger->stalls);
	return copy;
}

struct ledger *ledger_new_beside(const struct ledger *ledger)
{
	static const enum layer working[] = {KERNEL_SURE, KERNEL_OPEN, KERNEL_WORKS, COPY_MAYBE};
	struct ledger *peer = ledger_new();

	peer->host = host_copy(&ledger->host);
	for (size_t i = 0; i < G_N_ELEMENTS(working); i++)
		spans_paint_all(&peer->layer[PEER_WORKS], &ledger->layer[working[i]]);
	return peer;
}

void ledger_free(struct ledger *ledger)
{
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		spans_clear(&ledger->layer[layer]);
	host_clear(&ledger->host);
	stalls_clear(&ledger->stalls);
	g_free(ledger);
}

static inline void paint(struct ledger *ledger, enum layer layer, int64_t from_ns, int64_t to_ns)
{
	spans_paint(&ledger->layer[layer], from_ns, to_ns);
}

static void paint_timed_kernel(struct ledger *ledger, const struct op *op)
{
	bool waits = op->kind == OP_KERNEL && kernel_waits(op->launch.kernel);

	if (!(op->flags & OP_TRACED))
		paint(ledger, KERNEL_NEAR, op->start_low_ns, op->end_high_ns);
	paint(ledger, waits ? KERNEL_WAITS : KERNEL_WORKS, op->start_ns, op->end_ns);
	paint(ledger, WORK_QUEUED, op->call_end_ns, op->end_ns);
}

static inline void paint_kernel(struct ledger *ledger, const struct op *op)
{
	paint(ledger, KERNEL_SURE, op->busy_from_ns, op->end_low_ns);
	if (op->active_from_ns < op->busy_from_ns)
		paint(ledger, WORK_SURE, op->active_from_ns, op->end_low_ns);
	if (op_is_timed(op) && !(op->flags & OP_BRIEF))
		paint_timed_kernel(ledger, op);
	else
		paint(ledger, KERNEL_OPEN, op->start_low_ns, op->end_high_ns);
}

static void paint_copy(struct ledger *ledger, const struct op *op)
{
	stalls_expect(&ledger->stalls, op);
	paint(ledger, COPY_MAYBE, op->start_low_ns, op->end_high_ns);
	if (!copy_has_end(op) || !copy_has_start(op))
		paint(ledger, COPY_BLURRED, op->start_low_ns, op->end_high_ns);
	if (op->flags & OP_TRACED)
		paint(ledger, WORK_QUEUED, op->call_end_ns, op->end_ns);
	if (!(op->flags & OP_AWAITED))
		return;
	paint(ledger, COPY_SURE, op->busy_from_ns, op->end_low_ns);
	if (copy_has_end(op))
		paint(ledger, COPY_AWAITED, MAX(op->start_low_ns, op_handed_over_ns(op)),
		      op->end_ns);
}

static void paint_other(struct ledger *ledger, const struct op *op)
{
	if (op_is_work(op))
		paint(ledger, WORK_SURE, op->active_from_ns, op->end_low_ns);
	if (!(op->flags & OP_TRACED))
		paint(ledger, WORK_PENDING, op_handed_over_ns(op) + LAUNCH_LATENCY_NS,
		      op->end_low_ns);
	if (op->flags & OP_WITH_COPIES) {
		paint(ledger, COPY_IN_GRAPH, op->start_low_ns, op->end_high_ns);
	} else if (op_crosses_link(op)) {
		paint_copy(ledger, op);
	} else if (op->kind == OP_HOLD) {
		paint(ledger,
		      op->record_type == RECORD_HOLD && op->flags & OP_TRACED ? COPY_IN_GRAPH
									      : HOLD_MAYBE,
		      op->start_low_ns, op->end_high_ns);
	} else if (op->kind == OP_MARK) {
		paint(ledger, op->flags & OP_AWAITED ? MARK_DELAYS : MARK_ON_DEVICE,
		      op->end_ns - op->mark.cost_ns, op->end_ns);
		paint(ledger, MARK_ON_HOST, op->call_begin_ns, op->call_end_ns);
	}
}

static void add_uncovered(struct ledger *ledger, const struct op *op)
{
	host_add(&ledger->host, op);
	if (op_computes(op) && !(op->flags & OP_WITH_COPIES))
		paint_kernel(ledger, op);
	else if (op_in_stream(op))
		paint_other(ledger, op);
}

void ledger_add(struct ledger *ledger, const struct op *op)
{
	if (op->flags & OP_COVERED && host_has_room(&ledger->host))
		host_add_call(&ledger->host, op, true);
	else
		add_uncovered(ledger, op);
}

void ledger_add_peer(struct ledger *ledger, const struct op *op)
{
	host_add(&ledger->host, op);
	if (op_is_work(op))
		paint(ledger, PEER_WORKS, op_is_timed(op) ? op->start_ns : op->start_low_ns,
		      op->end_ns);
}

size_t ledger_backlog(const struct ledger *ledger)
{
	return ledger->host.end - ledger->host.head;
}
