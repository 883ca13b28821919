/* Splits wall time into disjoint parts, from the bounds on when each op ran. */
#pragma once

#include "ledger/split.h"
#include "ledger/stall.h"

/* A stretch of time. In a step, host time is turnaround until the first work is submitted; both
 * inner times are `start_ns` elsewhere. */
struct period {
	int64_t start_ns;
	int64_t inputs_ns,
		forward_ns; /* when its first work, and its first kernel, was submitted */
	int64_t end_ns;
};

/* What ledger_take() adds to. */
struct account {
	struct split *split;
	/* The residual in which only kernels are in doubt, by the copy awaited or else by what the
	 * host was doing */
	int64_t open_ns[DETAIL_COUNT];
	int64_t lead_ns; /* split_feeding_ns() before the first kernel */
	bool keeps_stalls;
	/* Those of the copies that ended. They hold until the next op is added. */
	struct stall *stalls;
	size_t stall_count;
};

struct ledger;

struct ledger *ledger_new(void);
struct ledger *ledger_copy(const struct ledger *ledger);
/* For a device that has had no work yet, while `ledger` has that of the others. */
struct ledger *ledger_new_beside(const struct ledger *ledger);
void ledger_free(struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct op *op);
/* For a ledger of one device: an op of another. */
void ledger_add_peer(struct ledger *ledger, const struct op *op);
size_t ledger_backlog(const struct ledger *ledger);

/* Accounts for a stretch of time, and forgets all before its end. Every op submitted by then must
 * have been added. `hook_ns` is what the shim adds to a call. */
void ledger_take(struct ledger *ledger, struct period period, int64_t hook_ns,
		 struct account *account);
