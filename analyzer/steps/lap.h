/* Follows a pass through the weights that its kernels point to, until it starts over.
 *
 * Copies to and from the host split the ops into segments: uploads, then kernels, then read-backs.
 * A pass starts over with a segment that goes back to weights which it has used already, or where
 * its first weights come again in order. */
#pragma once

#include "steps/pass.h"
#include "timeline/memory.h"

enum lap_event {
	LAP_GOES_ON,
	LAP_STARTS_OVER,
	LAP_MEETS_LOAD, /* of another model */
};

struct segment {
	size_t begin;
	size_t first_weight, last_weight; /* ops */
	uint32_t loads, read_backs;
	uint32_t new_weights, old_weights; /* distinct, to this pass */
	bool launched;
};

/* What is known of the pass so far. */
struct progress {
	size_t first, last; /* the ops with its first and last weights */
	size_t again;	    /* where it starts over, or the load begins */
	size_t draft;	    /* where a last layer begins that it ran again, or NO_OP */
	uint32_t weights, read_backs;
	uint32_t thread;	/* of the latest launch */
	uint32_t idle_launches; /* since the latest weight */
	/* The first two segments with a model's worth of weights, and how many such there are */
	struct segment parts[2];
	uint32_t part_count;

	struct segment segment;
	uint64_t first_serial; /* of its segments */
	uint32_t lead[SWEEP_WEIGHTS], lead_matched;
	size_t before_lead, latest;
	uint32_t redrafted;

	/* Where the known graph brought the first weights. Each is noted only when it comes again.
	 */
	uint64_t replay_serial; /* 0 if it did not */
	size_t replay_op;
};

struct lap {
	const struct memory *memory;
	GArray *uses;	   /* by weight id */
	uint64_t revision; /* of the memory, when it had that many weights */
	uint64_t serial;
	/* The reading of the latest graph whose many weights were all resident and distinct */
	uint64_t known_graph;
	struct progress pass;
};

void lap_init(struct lap *lap, const struct memory *memory);
void lap_clear(struct lap *lap);

/* Forgets the pass. Indices start at 0 again. */
void lap_restart(struct lap *lap);

/* After any event but LAP_GOES_ON, the lap has to be restarted. */
enum lap_event lap_add(struct lap *lap, const struct op *op, size_t index);

/* Takes the last op added for the pass's last. */
void lap_close(struct lap *lap);

static inline bool lap_is_evident(const struct lap *lap)
{
	return lap->pass.weights >= SWEEP_WEIGHTS;
}
