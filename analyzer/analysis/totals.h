/* What the windows of one phase add up to. */
#pragma once

#include "analysis/durations.h"
#include "ledger/sum.h"
#include "steps/window.h"

/* Steps from one sharp edge to another. */
struct timed {
	uint64_t steps, tokens;
	int64_t ns;
};

void timed_add(struct timed *sum, const struct timed *timed);

struct totals {
	uint64_t steps, tokens;
	uint64_t uncounted_steps; /* whose tokens are not known */
	struct timed timed, open;
	int64_t open_end_ns;
	struct durations step_times; /* of steps with two sharp edges */

	struct ledger_sum ledger;
};

void totals_init(struct totals *totals);
void totals_clear(struct totals *totals);
void totals_add(struct totals *totals, const struct window *window,
		const struct statement *statement);
void totals_merge(struct totals *sum, const struct totals *totals);

/* The ledger of all windows, completed from samples. */
void totals_ledger(const struct totals *totals, struct split *ledger);
