/* Counts each pass's tokens and outputs, with what the model's other passes have shown. */
#pragma once

#include "steps/reading.h"
#include "steps/rulers.h"

#define ROW_SIZES 8
#define YARDSTICKS 2

struct count {
	uint32_t tokens;  /* 0 if not known */
	uint32_t outputs; /* rows sampled or read back; 0 if none, or not known */
	struct reading reading;
	bool wider;	    /* it has more tokens than outputs, even if neither is known */
	bool sampled;	    /* its kernels show a sampler with that many outputs */
	bool measured;	    /* kernels that ran a block a token in other passes run so many */
	bool by_grids;	    /* its grids alone give the same tokens */
	bool narrow;	    /* its grids are small enough for one token an output */
	uint64_t row_bytes; /* of an output; 0 if they are not told by its size */
};

/* Starts as zeros. */
struct counter {
	uint64_t revision;			 /* changes with whatever may change a count */
	struct yardstick yardsticks[YARDSTICKS]; /* of models of different depth, latest first */
	struct rulers rulers;
	uint32_t row_kernel;
	uint64_t row_bytes[ROW_SIZES]; /* what an output row may take, largest first */
	uint64_t lone_bytes;	       /* that two like passes of one token read back */
	uint32_t id_bytes;
	int id_votes; /* for 8 bytes, less those for 4 */
	/* An output's size says nothing if batches of two sizes have the same. */
	uint64_t batch_bytes;
	uint32_t batch;
	bool fixed_output;
	int upload_votes;  /* decode passes that uploaded their rows, less those that did not */
	bool reads_late;   /* steps sample and read nothing back, so an output may hold many */
	bool exact_inputs; /* they were seen to be no larger under a padded graph */

	uint64_t learnt_hash, repeats;
	uint64_t last_hash, last_revision;
	struct count last;
};

/* The engine reads logits back and samples on the host, so a row that is not read is not sampled.
 */
static inline bool counter_reads_logits(const struct counter *counter)
{
	return counter->row_bytes[0] >= LOGITS_MIN_BYTES && !counter->fixed_output;
}

/* Whether a read-back of that size is something else than the logits that the engine samples from.
 */
static inline bool counter_rules_out_logits(const struct counter *counter, uint64_t bytes)
{
	return counter_reads_logits(counter) && counter->lone_bytes >= LOGITS_MIN_BYTES &&
	       bytes % counter->lone_bytes;
}

void counter_clear(struct counter *counter);

/* Learns from a pass, which may be far ahead of those being counted. */
void counter_learn(struct counter *counter, const struct witnesses *witnesses);

struct count counter_count(struct counter *counter, const struct witnesses *witnesses);
