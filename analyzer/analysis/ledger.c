#include "analysis/ledger.h"

#include "ledger/host.h"
#include "timeline/catalog.h"

/* Each layer is a set of times at which one thing held. */
enum layer {
	KERNEL_SURE,
	KERNEL_OPEN,  /* the bounds of one that was not timed */
	KERNEL_NEAR,  /* and of one that was */
	KERNEL_WORKS, /* a timed one, from its likeliest start to its likeliest end */
	KERNEL_WAITS, /* likewise a collective or a spin */
	COPY_SURE,    /* an awaited copy */
	COPY_AWAITED, /* from its likeliest start to its likeliest end */
	COPY_MAYBE,
	COPY_BLURRED,
	COPY_IN_GRAPH, /* a graph with kernels and large copies, or one that a trace left out */
	WORK_SURE,
	WORK_PENDING, /* a stream had something that it had not reached */
	WORK_QUEUED,  /* from the return of its call to the end of work that was timed */
	PEER_WORKS,
	HOLD_MAYBE,
	MARK_DELAYS, /* a kernel */
	MARK_ON_DEVICE,
	MARK_ON_HOST,
	LAYER_COUNT,
};

struct ledger {
	struct spans layer[LAYER_COUNT];
	struct host host;
	struct stall_queue stalls;
};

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

/* When a layer next begins or ceases to hold. */
struct change {
	int64_t at_ns;
	int layer;
};

/* Where a sweep stands. */
struct front {
	unsigned layers; /* that hold */
	/* The last of an array of the changes before `end_ns`, which starts with a sentinel */
	struct change *soonest;
	int64_t end_ns;
};

/* One pass over a stretch of time. */
struct sweep {
	struct ledger *ledger;
	struct account *account;
	int64_t hook_ns;
	enum detail rest; /* for host time outside calls */

	struct span open; /* residual without a break, which is yet to be explained by the host */
};

#define HAS(layer) ((layers & 1u << (layer)) != 0)

static enum detail compute_detail(unsigned layers)
{
	return HAS(KERNEL_WAITS) && !HAS(KERNEL_WORKS) ? DETAIL_COLLECTIVE : DETAIL_KERNELS;
}

static enum part part_for(unsigned layers)
{
	if (HAS(KERNEL_SURE) || HAS(KERNEL_WORKS) || HAS(KERNEL_WAITS))
		return PART_COMPUTE;
	if (HAS(KERNEL_OPEN) || HAS(COPY_IN_GRAPH))
		return PART_RESIDUAL;
	if (HAS(MARK_DELAYS))
		return PART_GPUTAP;
	if (HAS(COPY_SURE) || HAS(COPY_AWAITED))
		return PART_COPY_WAIT;
	if (HAS(MARK_ON_DEVICE))
		return PART_GPUTAP;
	if (HAS(COPY_BLURRED) || HAS(HOLD_MAYBE))
		return PART_RESIDUAL;
	return HAS(MARK_ON_HOST) && !HAS(WORK_QUEUED) ? PART_GPUTAP : PART_HOST;
}

static void add_sure_compute(struct split *split, unsigned layers, int64_t ns)
{
	split->detail_ns[compute_detail(layers)] += ns;
	split->part_ns[PART_COMPUTE] += ns;
	split->low_ns[PART_COMPUTE] += ns;
	split->high_ns[PART_COMPUTE] += ns;
	split->busy_low_ns += ns;
	split->busy_high_ns += ns;
}

/* Where no kernel is sure to have run. */
static void add_bounds(struct split *split, unsigned layers, enum part part, int64_t ns)
{
	bool kernel_maybe = HAS(KERNEL_OPEN) || HAS(KERNEL_NEAR) || HAS(COPY_IN_GRAPH);
	bool copy_maybe = HAS(COPY_MAYBE) || HAS(COPY_IN_GRAPH);

	if (HAS(WORK_SURE))
		split->busy_low_ns += ns;
	if (kernel_maybe || copy_maybe)
		split->busy_high_ns += ns;
	else if (part == PART_HOST)
		split->low_ns[PART_HOST] += ns;
	if (copy_maybe)
		split->high_ns[PART_COPY_WAIT] += ns;
	if (kernel_maybe) {
		split->high_ns[PART_COMPUTE] += ns;
	} else if (HAS(COPY_SURE) && part == PART_COPY_WAIT) {
		split->low_ns[PART_COPY_WAIT] += ns;
		return;
	}
	split->high_ns[PART_HOST] += ns;
	if (HAS(COPY_BLURRED) || HAS(COPY_IN_GRAPH))
		split->blurred_ns += ns;
	if (HAS(COPY_IN_GRAPH))
		split->in_graphs_ns += ns;
}

static void explain_open(struct sweep *sweep)
{
	struct host *host = &sweep->ledger->host;
	struct span span = sweep->open;

	if (span.from_ns == span.to_ns)
		return;
	host_skip(host, span.from_ns);
	host_explain(host, span, span.to_ns - span.from_ns, sweep->rest, sweep->account->open_ns);
	sweep->open.from_ns = span.to_ns;
}

/* Returns what is left for the host once the hooks have had their share. */
static int64_t explain_idle(struct sweep *sweep, unsigned layers, struct span span)
{
	struct host *host = &sweep->ledger->host;
	struct split *split = sweep->account->split;
	int64_t ns = span.to_ns - span.from_ns;

	if (HAS(WORK_QUEUED) || HAS(PEER_WORKS)) {
		split->detail_ns[HAS(PEER_WORKS) ? DETAIL_PEER_WAIT : DETAIL_DISPATCH] += ns;
		return ns;
	}
	explain_open(sweep);
	host_skip(host, span.from_ns);
	ns -= MIN((int64_t)host_count_calls(host, span.to_ns) * sweep->hook_ns, ns);
	host_explain(host, span, ns, sweep->rest, split->detail_ns);
	return ns;
}

static void explain_residual(struct sweep *sweep, unsigned layers, struct span span)
{
	struct account *account = sweep->account;
	int64_t ns = span.to_ns - span.from_ns;

	if (HAS(HOLD_MAYBE) || HAS(COPY_IN_GRAPH))
		return;
	account->split->backlog_ns += HAS(WORK_PENDING) ? ns : 0;
	if (!HAS(KERNEL_OPEN))
		return;
	if (HAS(COPY_SURE) || (HAS(COPY_AWAITED) && !HAS(COPY_BLURRED))) {
		stalls_charge(&sweep->ledger->stalls, span, STALL_OPEN, account->open_ns);
		return;
	}
	if (sweep->open.to_ns != span.from_ns) {
		explain_open(sweep);
		sweep->open.from_ns = span.from_ns;
	}
	sweep->open.to_ns = span.to_ns;
}

static void add_segment(struct sweep *sweep, unsigned layers, struct span span)
{
	struct split *split = sweep->account->split;
	enum part part = part_for(layers);
	int64_t whole_ns = span.to_ns - span.from_ns, ns = whole_ns;

	if (HAS(KERNEL_SURE)) {
		add_sure_compute(split, layers, ns);
		return;
	}
	if (part == PART_COMPUTE)
		split->detail_ns[compute_detail(layers)] += ns;
	else if (part == PART_COPY_WAIT)
		stalls_charge(&sweep->ledger->stalls, span,
			      HAS(COPY_SURE) ? STALL_SURE : STALL_LIKELY, split->detail_ns);
	else if (part == PART_HOST)
		ns = explain_idle(sweep, layers, span);
	else if (part == PART_RESIDUAL)
		explain_residual(sweep, layers, span);
	split->part_ns[part] += ns;
	split->part_ns[PART_GPUTAP] += whole_ns - ns;
	add_bounds(split, layers, part, ns);
}

/* A wait shows nothing of what was exposed if kernels of other streams may have run meanwhile. */
static void doubt_stalls(struct ledger *ledger)
{
	for (size_t i = ledger->stalls.head; i < ledger->stalls.end; i++) {
		struct stall *stall = &ledger->stalls.all[i];
		const struct op *copy = &stall->copy;
		struct span hold = {copy->end_ns - copy->copy.hold_ns, copy->end_ns};

		if (stall->timed && copy->copy.hold_ns > TIMED_EDGE_NS)
			stall->timed = spans_overlap(&ledger->layer[KERNEL_OPEN], hold) -
					       spans_overlap(&ledger->layer[KERNEL_SURE], hold) <=
				       TIMED_EDGE_NS;
	}
}

static inline void front_expect(struct front *front, int layer, int64_t change_ns)
{
	if (change_ns >= front->end_ns)
		return;

	struct change *at = ++front->soonest;

	for (; at[-1].at_ns < change_ns; at--) {
		at->at_ns = at[-1].at_ns;
		at->layer = at[-1].layer;
	}
	at->at_ns = change_ns;
	at->layer = layer;
}

static inline void front_open(struct front *front, struct spans *spans, int layer, int64_t start_ns)
{
	const struct span *span = spans_seek(spans, start_ns);

	if (!span)
		return;

	bool holds = span->from_ns <= start_ns;

	front->layers |= (unsigned)holds << layer;
	front_expect(front, layer, holds ? span->to_ns : span->from_ns);
}

static inline void front_flip(struct front *front, struct ledger *ledger)
{
	int layer = (front->soonest--)->layer;
	struct spans *spans = &ledger->layer[layer];

	front->layers ^= 1u << layer;
	if (front->layers & 1u << layer)
		front_expect(front, layer, spans->all[spans->head].to_ns);
	else if (++spans->head < spans->end)
		front_expect(front, layer, spans->all[spans->head].from_ns);
}

static inline void sweep_run(struct sweep *sweep, struct front *front, struct span part)
{
	for (int64_t now_ns = part.from_ns, next_ns; now_ns < part.to_ns; now_ns = next_ns) {
		while (front->soonest->at_ns <= now_ns)
			front_flip(front, sweep->ledger);
		next_ns = MIN(part.to_ns, front->soonest->at_ns);
		add_segment(sweep, front->layers, (struct span){now_ns, next_ns});
	}
	explain_open(sweep);
}

void ledger_take(struct ledger *ledger, struct period period, int64_t hook_ns,
		 struct account *account)
{
	struct change changes[1 + LAYER_COUNT];
	struct front front = {.soonest = changes, .end_ns = period.end_ns};
	struct sweep sweep = {.ledger = ledger, .account = account, .hook_ns = hook_ns};
	const int64_t edges_ns[] = {period.start_ns, period.inputs_ns, period.forward_ns,
				    period.end_ns};
	struct split *split = account->split;

	changes[0].at_ns = NEVER;
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		front_open(&front, &ledger->layer[layer], layer, period.start_ns);
	stalls_begin(&ledger->stalls, period.end_ns);
	if (account->keeps_stalls)
		doubt_stalls(ledger);
	for (size_t i = 0; i + 1 < G_N_ELEMENTS(edges_ns); i++) {
		sweep.rest = i ? DETAIL_HOST_CODE : DETAIL_TURNAROUND;
		account->lead_ns = split_feeding_ns(split);
		sweep_run(&sweep, &front, (struct span){edges_ns[i], edges_ns[i + 1]});
	}
	host_skip(&ledger->host, period.end_ns);
	account->stalls = stalls_end(&ledger->stalls, period.end_ns, &account->stall_count);
	split->wall_ns += period.end_ns - period.start_ns;
	for (int part = PART_GPUTAP; part < PART_COUNT; part++)
		split->low_ns[part] = split->high_ns[part] = split->part_ns[part];
}
