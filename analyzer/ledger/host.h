/* What the host was doing, for the times at which the device ran nothing. */
#pragma once

#include "ledger/spans.h"
#include "ledger/split.h"
#include "timeline/op.h"

struct host_call {
	int64_t end_ns;
	int64_t launch_ns; /* its length, if it gave a stream something */
};

/* Starts as zeros. Must be asked in order of time. */
struct host {
	struct host_call *calls;
	size_t head, end, capacity;
	struct spans building, allocating, syncing;
	unsigned captures;  /* that are open */
	int64_t capture_ns; /* when the first of them began */
};

void host_clear(struct host *host);
struct host host_copy(const struct host *host);

static inline bool host_is_blocked(const struct op *op)
{
	return op->flags & OP_BLOCKING || op_is_staged(op);
}

void host_make_room(struct host *host);
void host_add_other(struct host *host, const struct op *op);

static inline bool host_has_room(const struct host *host)
{
	return host->end < host->capacity;
}

static inline void host_add_call(struct host *host, const struct op *op, bool submits)
{
	if (!(op->flags & OP_NO_CALL))
		host->calls[host->end++] = (struct host_call){
			op->call_end_ns, submits ? op->call_end_ns - op->call_begin_ns : 0};
}

static inline void host_add(struct host *host, const struct op *op)
{
	bool submits = op_in_stream(op) && !host_is_blocked(op);

	if (!host_has_room(host))
		host_make_room(host);
	host_add_call(host, op, submits);
	if (!submits && !(op->flags & OP_NO_CALL))
		host_add_other(host, op);
}

/* Forgets what is over at `now_ns`. */
void host_skip(struct host *host, int64_t now_ns);
/* Of the calls that are left, how many return before `until_ns`. */
size_t host_count_calls(const struct host *host, int64_t until_ns);

/* Shares `ns` of the span among the details of host time, by what the host did then. What was in no
 * call goes to `rest`, and under DETAIL_TURNAROUND so do launches and syncs. */
void host_explain(const struct host *host, struct span span, int64_t ns, enum detail rest,
		  int64_t detail_ns[DETAIL_COUNT]);
