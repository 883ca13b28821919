/* Tells prefill from decode, from a pass's tokens and outputs and from its neighbours. */
#pragma once

#include "steps/pass.h"
#include "steps/window.h"
#include "steps/witness.h"

#define ROW_SIZES 8
#define RECENT_BATCHES 4

struct candidate {
	struct pass pass;
	struct testimony testimony;
	bool is_step;
};

/* What one model's earlier passes have shown. Starts as zeros. */
struct history {
	uint64_t row_bytes[ROW_SIZES]; /* what an output row may take, largest first */
	bool loaded;		       /* the run is seen from its start */
	bool any_prompt;
	bool two_models;
	bool varied;		     /* the steps' token counts are not all the same */
	uint32_t previewed_tokens;   /* the latest count; 0 until there is one */
	uint64_t least_output_bytes; /* 0 until there is an output */
	bool forked; /* the cache was copied, so sequences may appear with no prompt */
	uint64_t steps;
	struct window last;
	uint64_t output_end;		  /* host address */
	uint32_t prompt_outputs;	  /* since the last decode step */
	uint32_t joined;		  /* the same, before the decode steps in progress */
	uint32_t batches[RECENT_BATCHES]; /* outputs of the latest decode batches, newest first */
};

/* Learns from a step, which may still be far ahead of those being judged. */
void history_preview(struct history *history, const struct candidate *step);

/* Sets the phase, counts and flags of steps[0]'s window. The others are the steps that follow. */
void history_judge(struct history *history, const struct candidate *const *steps, size_t count,
		   struct window *window);
