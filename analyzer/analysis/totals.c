#include "analysis/totals.h"

void totals_init(struct totals *totals)
{
	*totals = (struct totals){0};
}

void totals_clear(struct totals *totals)
{
	durations_clear(&totals->step_times);
	ledger_sum_clear(&totals->ledger);
}

void timed_add(struct timed *sum, const struct timed *timed)
{
	sum->steps += timed->steps;
	sum->tokens += timed->tokens;
	sum->ns += timed->ns;
}

/* A blurred edge between two steps of one phase cancels out of their sum. Anywhere else it would
 * move time from one phase to another, so the steps beside it count in no rate. */
static void add_time(struct totals *totals, const struct window *step)
{
	struct timed own = {1, step->tokens, step->end_ns - step->start_ns};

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
		durations_add(&totals->step_times, own.ns);
}

void totals_add(struct totals *totals, const struct window *window,
		const struct statement *statement)
{
	ledger_sum_add(&totals->ledger, window, statement);
	if (!window_is_step(window))
		return;
	totals->steps++;
	totals->tokens += window->tokens;
	totals->uncounted_steps += !window->tokens;
	add_time(totals, window);
}

void totals_merge(struct totals *sum, const struct totals *totals)
{
	sum->steps += totals->steps;
	sum->tokens += totals->tokens;
	sum->uncounted_steps += totals->uncounted_steps;
	timed_add(&sum->timed, &totals->timed);
	durations_merge(&sum->step_times, &totals->step_times);
	ledger_sum_merge(&sum->ledger, &totals->ledger);
}

void totals_ledger(const struct totals *totals, struct split *ledger)
{
	ledger_sum_complete(&totals->ledger, ledger);
}
