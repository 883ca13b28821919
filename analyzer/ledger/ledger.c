#include "ledger/ledger.h"

#include "ledger/layers.h"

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

	/* Field by field: one load of two fields that were just stored stalls. */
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
