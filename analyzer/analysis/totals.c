#include "analysis/totals.h"

#include <math.h>

#define SAMPLE_MIN_STEPS 5

void totals_init(struct totals *totals)
{
	*totals = (struct totals){
		.step_ns = g_array_new(FALSE, FALSE, sizeof(int64_t)),
		.least_weight_bytes = UINT64_MAX,
		.least_coverage = 1,
	};
}

void totals_clear(struct totals *totals)
{
	g_array_unref(totals->step_ns);
}

static void timed_add(struct timed *sum, const struct timed *timed)
{
	sum->steps += timed->steps;
	sum->tokens += timed->tokens;
	sum->ns += timed->ns;
	sum->weight_bytes += timed->weight_bytes;
}

/* A blurred edge between two steps of one phase cancels out of their sum. Anywhere else it would
 * move time from one phase to another, so the steps beside it count in no rate. */
static void add_time(struct totals *totals, const struct window *step, uint64_t weight_bytes)
{
	struct timed own = {1, step->tokens, step->end_ns - step->start_ns, weight_bytes};

	if (step->start_sharp)
		totals->open = own;
	else if (totals->open.steps && totals->open_end_ns == step->start_ns)
		timed_add(&totals->open, &own);
	else
		totals->open.steps = 0;
	totals->open_end_ns = step->end_ns;
	if (!step->end_sharp || !totals->open.steps)
		return;
	timed_add(&totals->timed, &totals->open);
	totals->open.steps = 0;
	if (step->start_sharp)
		g_array_append_val(totals->step_ns, own.ns);
}

void totals_add(struct totals *totals, const struct window *window, const struct split *split,
		struct weight_use weights)
{
	split_add(&totals->all, split);
	if (!window_is_step(window))
		return;
	totals->steps++;
	totals->tokens += window->tokens;
	totals->uncounted_steps += !window->tokens;
	add_time(totals, window, weights.bytes);
	totals->opaque_steps += weights.opaque;
	if (weights.bytes) {
		totals->least_weight_bytes = MIN(totals->least_weight_bytes, weights.bytes);
		totals->most_weight_bytes = MAX(totals->most_weight_bytes, weights.bytes);
		totals->weight_bytes += weights.bytes;
		totals->weighed_steps++;
		totals->least_coverage = MIN(totals->least_coverage, weights.coverage);
	}
	if (split_is_marked(split)) {
		double wait = split->part_ns[PART_COPY_WAIT];

		split_add(&totals->marked, split);
		totals->marked_steps++;
		totals->wait_squares += wait * wait;
	}
}

void totals_merge(struct totals *sum, const struct totals *totals)
{
	sum->steps += totals->steps;
	sum->tokens += totals->tokens;
	sum->uncounted_steps += totals->uncounted_steps;
	timed_add(&sum->timed, &totals->timed);
	g_array_append_vals(sum->step_ns, totals->step_ns->data, totals->step_ns->len);
	split_add(&sum->all, &totals->all);
	split_add(&sum->marked, &totals->marked);
	sum->marked_steps += totals->marked_steps;
	sum->wait_squares += totals->wait_squares;
	sum->weight_bytes += totals->weight_bytes;
	sum->least_weight_bytes = MIN(sum->least_weight_bytes, totals->least_weight_bytes);
	sum->most_weight_bytes = MAX(sum->most_weight_bytes, totals->most_weight_bytes);
	sum->opaque_steps += totals->opaque_steps;
	sum->weighed_steps += totals->weighed_steps;
	sum->least_coverage = MIN(sum->least_coverage, totals->least_coverage);
}

static void move_residual(struct split *ledger, enum part part, double ns)
{
	int64_t room_ns =
		MIN(ledger->high_ns[part] - ledger->part_ns[part], ledger->part_ns[PART_RESIDUAL]);
	int64_t moved_ns = CLAMP(ns, 0, MAX(room_ns, 0));

	ledger->part_ns[part] += moved_ns;
	ledger->part_ns[PART_RESIDUAL] -= moved_ns;
	ledger->low_ns[PART_RESIDUAL] = ledger->high_ns[PART_RESIDUAL] =
		ledger->part_ns[PART_RESIDUAL];
}

/* Gives each unmarked step, out of its residual, what it has less of than the mean marked step.
 * That goes by steps and not by time, since a step that runs long copies no more. */
static void fill_in(const struct totals *totals, double scale, struct split *ledger)
{
	static const enum part order[] = {PART_COPY_WAIT, PART_COMPUTE, PART_HOST};

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		move_residual(ledger, order[i],
			      totals->marked.part_ns[order[i]] * scale - ledger->part_ns[order[i]]);
}

/* The marked steps' own bounds, scaled up, with two standard errors and the cost of their marks. */
static void narrow_copy_wait(const struct totals *totals, double scale, struct split *ledger)
{
	const struct split *marked = &totals->marked;
	double count = totals->marked_steps, wait = marked->part_ns[PART_COPY_WAIT];
	double variance = MAX(totals->wait_squares - wait * wait / count, 0) / (count - 1);
	double margin = 2 * sqrt(variance * count * scale * (scale - 1)) +
			marked->part_ns[PART_GPUTAP] * (scale - 1);
	double value = ledger->part_ns[PART_COPY_WAIT];
	double low = MIN(value, marked->low_ns[PART_COPY_WAIT] * scale) - margin;
	double high = MAX(value, marked->high_ns[PART_COPY_WAIT] * scale) + margin;

	ledger->low_ns[PART_COPY_WAIT] = MAX(ledger->low_ns[PART_COPY_WAIT], low);
	ledger->high_ns[PART_COPY_WAIT] = MIN(ledger->high_ns[PART_COPY_WAIT], high);
}

bool totals_ledger(const struct totals *totals, struct split *ledger)
{
	*ledger = totals->all;
	if (totals->marked_steps < SAMPLE_MIN_STEPS || totals->marked_steps == totals->steps)
		return false;

	double scale = (double)totals->steps / totals->marked_steps;

	fill_in(totals, scale, ledger);
	narrow_copy_wait(totals, scale, ledger);
	return true;
}
