/* Splits wall time into disjoint parts, from the bounds on when each op ran. */
#pragma once

#include <glib.h>

#include "timeline/op.h"

enum part {
	PART_COMPUTE,	/* a stream was surely backed up with kernels */
	PART_COPY_WAIT, /* no kernel ran, and a kernel or the host waited for a copy */
	PART_HOST,	/* the device had nothing to do */
	PART_GPUTAP,	/* marks, and hooks while the device had nothing to do */
	PART_RESIDUAL,	/* the evidence does not say */
	PART_COUNT,
};

struct split {
	int64_t wall_ns; /* the sum of the parts */
	int64_t part_ns[PART_COUNT];
	int64_t low_ns[PART_COUNT], high_ns[PART_COUNT];
	int64_t busy_low_ns, busy_high_ns; /* kernels, copies and memsets together */
	int64_t blurred_ns;		   /* left open by copies with an unmarked edge */
};

/* Whether unmarked copies leave no more than a fiftieth of the time open. */
static inline bool split_is_marked(const struct split *split)
{
	return split->blurred_ns <= split->wall_ns / 50;
}

const char *part_name(enum part part);
void split_add(struct split *sum, const struct split *split);

struct ledger;

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct op *op);
size_t ledger_backlog(const struct ledger *ledger);

/* Accounts for a stretch of time, and forgets all before its end. Every op submitted by then must
 * have been added. `hook_ns` is what the shim adds to a call. */
struct split ledger_take(struct ledger *ledger, int64_t start_ns, int64_t end_ns, int64_t hook_ns);
