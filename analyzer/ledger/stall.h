/* Copies over a link, each with the copy wait that it caused. */
#pragma once

#include "ledger/spans.h"
#include "ledger/split.h"
#include "timeline/op.h"

/* One for each copy, so `exposed_ns` is often 0. */
struct stall {
	struct op copy;		/* copy.held is the kernel that it held up */
	enum detail cause;	/* from DETAIL_SAME_STREAM to DETAIL_PEER_COPY */
	int64_t from_ns, to_ns; /* the first and last instant of its exposed time */
	int64_t exposed_ns;	/* its share of the ledger's copy wait */
	int64_t low_ns;
	int64_t open_ns; /* for which it was awaited while kernels may have run */
	uint32_t site;	 /* its own, or else that of the latest like copy */
	bool timed; /* the wait's two ends were seen; if not, the exposed time is only a floor */
};

/* An edge of a copy that is known this closely is not worth a mark. */
#define COPY_EDGE_NS 100000

static inline bool copy_has_end(const struct op *copy)
{
	return copy->end_high_ns - copy->end_low_ns <= COPY_EDGE_NS;
}

static inline bool copy_has_start(const struct op *copy)
{
	return copy->start_high_ns <= MAX(copy->start_low_ns, copy->call_end_ns) + COPY_EDGE_NS;
}

/* Whether `end_ns - start_ns` is the copy's own time, to within a twentieth. */
static inline bool copy_is_measured(const struct op *copy)
{
	int64_t doubt_ns =
		copy->start_high_ns - copy->start_low_ns + copy->end_high_ns - copy->end_low_ns;

	return doubt_ns <= MAX((copy->end_ns - copy->start_ns) / 20, 2 * TIMED_EDGE_NS);
}

/* The copies that a ledger has yet to account for. Starts as zeros. */
struct stall_queue {
	struct stall *all;
	size_t head, count, capacity; /* what lies before `head` is spent */
	/* Between stalls_begin() and stalls_end(): those that can have run, by their ends */
	size_t next, end;
};

enum certainty { STALL_SURE, STALL_LIKELY, STALL_OPEN };

void stalls_clear(struct stall_queue *queue);
struct stall_queue stalls_copy(const struct stall_queue *queue);

void stalls_expect(struct stall_queue *queue, const struct op *copy);

void stalls_begin(struct stall_queue *queue, int64_t until_ns);
/* Shares a span of copy wait among the copies, and their causes. Spans come in order of time. */
void stalls_charge(struct stall_queue *queue, struct span span, enum certainty certainty,
		   int64_t detail_ns[DETAIL_COUNT]);
/* Spends the copies that are over by `until_ns`, and returns them. */
struct stall *stalls_end(struct stall_queue *queue, int64_t until_ns, size_t *count);
