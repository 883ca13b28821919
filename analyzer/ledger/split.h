/* A stretch of wall time, split into disjoint parts, and three of those into details. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum part {
	PART_COMPUTE,	/* kernels ran, or a stream was backed up with them */
	PART_COPY_WAIT, /* no kernel ran, and a kernel or the host waited for a copy */
	PART_HOST,	/* the device ran nothing */
	PART_GPUTAP,	/* marks, and hooks while the device ran nothing */
	PART_RESIDUAL,	/* the evidence does not say */
	PART_COUNT,
};

/* In the order of their parts. docs/timing.md defines each. */
enum detail {
	DETAIL_KERNELS,
	DETAIL_COLLECTIVE,

	DETAIL_SAME_STREAM,
	DETAIL_CROSS_STREAM,
	DETAIL_BLOCKING,
	DETAIL_PEER_COPY,

	DETAIL_LAUNCH,
	DETAIL_GRAPH_BUILD,
	DETAIL_ALLOCATION,
	DETAIL_SYNC,
	DETAIL_TURNAROUND,
	DETAIL_DISPATCH,
	DETAIL_PEER_WAIT,
	DETAIL_HOST_CODE,
	DETAIL_COUNT,
};

struct split {
	int64_t wall_ns; /* the sum of the parts */
	int64_t part_ns[PART_COUNT];
	int64_t detail_ns[DETAIL_COUNT]; /* those of a part sum to it */
	int64_t low_ns[PART_COUNT], high_ns[PART_COUNT];
	int64_t busy_low_ns, busy_high_ns; /* kernels, copies and memsets together */
	int64_t sampled_ns[PART_COUNT];	   /* what samples gave each out of the residual */

	int64_t blurred_ns;	  /* left open by copies with an unmarked edge */
	int64_t in_graphs_ns;	  /* of that, by copies inside graphs */
	int64_t backlog_ns;	  /* residual in which the device had work waiting */
	bool untimed_collectives; /* their time is among the other kernels' */
};

#define COPIES_UNMARKED "copies ran inside graphs, or too few were marked"

/* Whether unmarked copies leave no more than a fiftieth of the time open. */
static inline bool split_is_marked(const struct split *split)
{
	return split->blurred_ns <= split->wall_ns / 50;
}

/* Whether over a hundredth of the part comes from samples. */
static inline bool split_is_sampled(const struct split *split, enum part part)
{
	return split->sampled_ns[part] > split->part_ns[part] / 100;
}

/* What a device spends on other devices: in collectives and spins, or idle for their work. */
static inline int64_t split_peers_ns(const struct split *split)
{
	return split->detail_ns[DETAIL_COLLECTIVE] + split->detail_ns[DETAIL_PEER_COPY] +
	       split->detail_ns[DETAIL_PEER_WAIT];
}

/* The host time that goes to launch calls and the code between them. */
static inline int64_t split_feeding_ns(const struct split *split)
{
	return split->detail_ns[DETAIL_LAUNCH] + split->detail_ns[DETAIL_HOST_CODE];
}

/* The first of a part's details, which end where the next part's begin. */
static inline enum detail part_details(enum part part)
{
	static const enum detail first[] = {DETAIL_KERNELS, DETAIL_SAME_STREAM, DETAIL_LAUNCH,
					    DETAIL_COUNT};

	return first[part];
}

static inline enum part detail_part(enum detail detail)
{
	if (detail < part_details(PART_COPY_WAIT))
		return PART_COMPUTE;
	return detail < part_details(PART_HOST) ? PART_COPY_WAIT : PART_HOST;
}

/* As in metrics: WINDOW.ledger.PART.DETAIL */
const char *part_name(enum part part);
const char *detail_name(enum detail detail);
/* For people: "launch calls", "copies on other streams". */
const char *detail_words(enum detail detail);

void split_add(struct split *sum, const struct split *split);

/* Gives the split another length. What is cut off is taken to have been idle time, at its ends, and
 * what is added is residual. The details no longer hold. */
void split_fit(struct split *split, int64_t wall_ns);

/* Takes up to `ns` out of the residual, as far as the part's upper bound allows, and shares it
 * among the part's details in proportion to `weights`. Returns how much that was. */
int64_t split_assign(struct split *split, enum part part, double ns,
		     const int64_t weights[DETAIL_COUNT]);
