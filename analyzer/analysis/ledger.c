#include "analysis/ledger.h"

/* An edge of a copy that is known this closely is not worth a mark. */
#define COPY_EDGE_NS 100000

/* Each layer is a set of times at which one thing held. */
enum layer {
	KERNEL_SURE,
	KERNEL_MAYBE,
	COPY_SURE,    /* an awaited copy */
	COPY_AWAITED, /* from its likeliest start to its likeliest end */
	COPY_MAYBE,
	COPY_BLURRED,
	WORK_SURE,
	HOLD_MAYBE,
	MARK_DELAYS, /* a kernel */
	MARK_ON_DEVICE,
	MARK_ON_HOST,
	LAYER_COUNT,
};

struct span {
	int64_t from_ns, to_ns;
};

/* A queue: what lies before `head` is spent. */
struct spans {
	GArray *array; /* sorted and disjoint */
	size_t head;
};

struct ledger {
	struct spans layer[LAYER_COUNT];
	GArray *calls; /* int64_t, when each returned */
	size_t calls_head;
};

const char *part_name(enum part part)
{
	static const char *const names[PART_COUNT] = {
		"compute", "copy_wait", "host", "gputap", "residual",
	};

	return names[part];
}

void split_add(struct split *sum, const struct split *split)
{
	sum->wall_ns += split->wall_ns;
	for (int part = 0; part < PART_COUNT; part++) {
		sum->part_ns[part] += split->part_ns[part];
		sum->low_ns[part] += split->low_ns[part];
		sum->high_ns[part] += split->high_ns[part];
	}
	sum->busy_low_ns += split->busy_low_ns;
	sum->busy_high_ns += split->busy_high_ns;
	sum->blurred_ns += split->blurred_ns;
}

struct ledger *ledger_new(void)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	for (int layer = 0; layer < LAYER_COUNT; layer++)
		ledger->layer[layer].array = g_array_new(FALSE, FALSE, sizeof(struct span));
	ledger->calls = g_array_new(FALSE, FALSE, sizeof(int64_t));
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		g_array_unref(ledger->layer[layer].array);
	g_array_unref(ledger->calls);
	g_free(ledger);
}

/* New spans nearly always fall at the end, so the search starts there. */
static void paint(struct ledger *ledger, enum layer layer, int64_t from_ns, int64_t to_ns)
{
	if (from_ns >= to_ns)
		return;

	struct spans *spans = &ledger->layer[layer];
	struct span *all = (struct span *)spans->array->data, span = {from_ns, to_ns};
	size_t end = spans->array->len;

	while (end > spans->head && all[end - 1].from_ns > to_ns)
		end--;

	size_t first = end;

	while (first > spans->head && all[first - 1].to_ns >= from_ns)
		first--;
	if (first == end) {
		g_array_insert_val(spans->array, first, span);
		return;
	}
	all[first].from_ns = MIN(all[first].from_ns, from_ns);
	all[first].to_ns = MAX(all[end - 1].to_ns, to_ns);
	if (end > first + 1)
		g_array_remove_range(spans->array, first + 1, end - first - 1);
}

static void paint_copy(struct ledger *ledger, const struct op *op)
{
	bool end_known = op->end_high_ns - op->end_low_ns <= COPY_EDGE_NS;
	bool start_known =
		op->start_high_ns <= MAX(op->start_low_ns, op->call_end_ns) + COPY_EDGE_NS;

	paint(ledger, COPY_MAYBE, op->start_low_ns, op->end_high_ns);
	if (!end_known || !start_known)
		paint(ledger, COPY_BLURRED, op->start_low_ns, op->end_high_ns);
	if (!(op->flags & OP_AWAITED))
		return;
	paint(ledger, COPY_SURE, op->busy_from_ns, op->end_low_ns);
	if (end_known)
		paint(ledger, COPY_AWAITED, MAX(op->start_low_ns, op_handed_over_ns(op)),
		      op->end_ns);
}

void ledger_add(struct ledger *ledger, const struct op *op)
{
	if (!(op->flags & OP_NO_CALL))
		g_array_append_val(ledger->calls, op->call_end_ns);
	if (op_is_work(op))
		paint(ledger, WORK_SURE, op->active_from_ns, op->end_low_ns);
	if (op->flags & OP_WITH_COPIES) {
		paint(ledger, KERNEL_MAYBE, op->start_low_ns, op->end_high_ns);
		paint(ledger, COPY_MAYBE, op->start_low_ns, op->end_high_ns);
		paint(ledger, COPY_BLURRED, op->start_low_ns, op->end_high_ns);
	} else if (op_computes(op)) {
		paint(ledger, KERNEL_SURE, op->busy_from_ns, op->end_low_ns);
		paint(ledger, KERNEL_MAYBE, op->start_low_ns, op->end_high_ns);
	} else if (op_crosses_link(op)) {
		paint_copy(ledger, op);
	} else if (op->kind == OP_HOLD) {
		paint(ledger, HOLD_MAYBE, op->start_low_ns, op->end_high_ns);
	} else if (op->kind == OP_MARK) {
		paint(ledger, op->flags & OP_AWAITED ? MARK_DELAYS : MARK_ON_DEVICE,
		      op->end_ns - op->mark.cost_ns, op->end_ns);
		paint(ledger, MARK_ON_HOST, op->call_begin_ns, op->call_end_ns);
	}
}

size_t ledger_backlog(const struct ledger *ledger)
{
	return ledger->calls->len - ledger->calls_head;
}

#define HAS(layer) (layers & 1u << (layer))

static enum part part_for(unsigned layers)
{
	if (HAS(KERNEL_SURE))
		return PART_COMPUTE;
	if (HAS(KERNEL_MAYBE))
		return PART_RESIDUAL;
	if (HAS(MARK_DELAYS))
		return PART_GPUTAP;
	if (HAS(COPY_SURE) || HAS(COPY_AWAITED))
		return PART_COPY_WAIT;
	if (HAS(MARK_ON_DEVICE))
		return PART_GPUTAP;
	if (HAS(COPY_BLURRED) || HAS(HOLD_MAYBE))
		return PART_RESIDUAL;
	return HAS(MARK_ON_HOST) ? PART_GPUTAP : PART_HOST;
}

static void account(struct split *split, unsigned layers, int64_t ns, int64_t hooks_ns)
{
	enum part part = part_for(layers);
	bool work_maybe = HAS(KERNEL_MAYBE) || HAS(COPY_MAYBE);
	bool copy_sure = HAS(COPY_SURE) && part == PART_COPY_WAIT;
	int64_t own_ns = part == PART_HOST ? MIN(hooks_ns, ns) : 0;

	split->part_ns[part] += ns - own_ns;
	split->part_ns[PART_GPUTAP] += own_ns;
	split->low_ns[PART_COMPUTE] += HAS(KERNEL_SURE) ? ns : 0;
	split->high_ns[PART_COMPUTE] += HAS(KERNEL_MAYBE) ? ns : 0;
	split->low_ns[PART_COPY_WAIT] += copy_sure ? ns : 0;
	split->high_ns[PART_COPY_WAIT] += HAS(COPY_MAYBE) && !HAS(KERNEL_SURE) ? ns : 0;
	split->low_ns[PART_HOST] += part == PART_HOST && !work_maybe ? ns - own_ns : 0;
	split->high_ns[PART_HOST] += !HAS(KERNEL_SURE) && !copy_sure ? ns - own_ns : 0;
	split->busy_low_ns += HAS(WORK_SURE) ? ns : 0;
	split->busy_high_ns += work_maybe ? ns : 0;
	split->blurred_ns += HAS(COPY_BLURRED) && !HAS(KERNEL_SURE) && !copy_sure ? ns : 0;
}

/* Whether the layer holds at `now_ns`. Returns when that next changes. */
static int64_t layer_seek(struct spans *spans, int64_t now_ns, bool *holds)
{
	const struct span *all = (const struct span *)spans->array->data;

	while (spans->head < spans->array->len && all[spans->head].to_ns <= now_ns)
		spans->head++;
	*holds = spans->head < spans->array->len && all[spans->head].from_ns <= now_ns;
	if (spans->head == spans->array->len)
		return NEVER;
	return *holds ? all[spans->head].to_ns : all[spans->head].from_ns;
}

static size_t calls_take(struct ledger *ledger, int64_t end_ns)
{
	size_t first = ledger->calls_head;

	while (ledger->calls_head < ledger->calls->len &&
	       g_array_index(ledger->calls, int64_t, ledger->calls_head) < end_ns)
		ledger->calls_head++;
	return ledger->calls_head - first;
}

static void queue_compact(GArray *array, size_t *head)
{
	if (*head > 1024 && *head > array->len / 2) {
		g_array_remove_range(array, 0, *head);
		*head = 0;
	}
}

struct split ledger_take(struct ledger *ledger, int64_t start_ns, int64_t end_ns, int64_t hook_ns)
{
	struct split split = {.wall_ns = end_ns - start_ns};
	int64_t change_ns[LAYER_COUNT];
	unsigned layers = 0;

	calls_take(ledger, start_ns);
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		change_ns[layer] = start_ns;
	for (int64_t now_ns = start_ns, next_ns; now_ns < end_ns; now_ns = next_ns) {
		next_ns = end_ns;
		for (int layer = 0; layer < LAYER_COUNT; layer++) {
			if (change_ns[layer] == now_ns) {
				bool holds;

				change_ns[layer] =
					layer_seek(&ledger->layer[layer], now_ns, &holds);
				layers = (layers & ~(1u << layer)) | holds << layer;
			}
			next_ns = MIN(next_ns, change_ns[layer]);
		}
		account(&split, layers, next_ns - now_ns, calls_take(ledger, next_ns) * hook_ns);
	}
	for (int part = PART_GPUTAP; part < PART_COUNT; part++)
		split.low_ns[part] = split.high_ns[part] = split.part_ns[part];
	for (int layer = 0; layer < LAYER_COUNT; layer++)
		queue_compact(ledger->layer[layer].array, &ledger->layer[layer].head);
	queue_compact(ledger->calls, &ledger->calls_head);
	return split;
}
