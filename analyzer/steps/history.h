/* What a step is judged by: the steps before it, and those that follow. */
#pragma once

#include "steps/peers.h"

#define RECENT_BATCHES 4

/* What one model's earlier passes have shown. Starts as zeros. */
struct history {
	bool loaded;	  /* the run is seen from its start */
	bool starts_amid; /* or from amid a pass */
	enum {
		START_UP_NONE,
		START_UP_BEFORE,
		START_UP_LADDER,
		START_UP_AFTER,
		START_UP_OVER
	} start_up;
	uint32_t rung;
	bool any_decode, any_prompt, any_output;
	bool varied;		   /* the steps' token counts are not all the same */
	uint32_t previewed_tokens; /* the latest count; 0 until there is one */
	uint32_t most_tokens;	   /* the engine's budget, if prompts are cut to it */
	uint32_t head_weight;	   /* the final one of the latest sweep that was read back; or 0 */
	bool returns_flag;	   /* a step read back only whether to stop */
	bool any_plain;		   /* a pass was seen that has one kind of layer throughout */
	bool mute_chunks;	   /* an unfinished prompt gives no output */
	bool mixes,
		separates; /* prompts were seen to join live sequences, or to leave them waiting */
	bool forked;	   /* the cache was copied, so sequences may appear with no prompt */
	bool speculates, verifies_evenly; /* with an output for each token */
	uint32_t verified_each; /* tokens a sequence in the latest verifying step; 0 if not known */
	uint64_t steps;
	struct window last;
	int64_t last_ns;		  /* from its first call to its result */
	uint32_t last_tail;		  /* its launches after the layers */
	bool last_unread;		  /* it was sampled, but not read back */
	uint64_t output_end;		  /* host address */
	uint32_t live;			  /* sequences that were generating after it */
	uint32_t prompt_outputs;	  /* since the last decode step */
	uint32_t lone_prompt;		  /* tokens of the latest that had a pass to itself */
	uint32_t before_prompts;	  /* sequences of that step */
	uint32_t joined;		  /* the same, before the decode steps in progress */
	uint32_t batches[RECENT_BATCHES]; /* outputs of the latest decode batches, newest first */
};

static inline const struct count *count_at(const struct neighbours *near, size_t index)
{
	static const struct count none;

	if (index >= near->count || near->steps[index]->pass.lossy)
		return &none;
	return candidate_count(near->steps[index], near->counter);
}

static inline const struct pass *pass_at(const struct neighbours *near, size_t index)
{
	return &near->steps[index]->pass;
}

/* The sequences of the step at `index`, if it looks like decode; else 0. */
static inline uint32_t decode_width(const struct neighbours *near, size_t index)
{
	const struct count *count = count_at(near, index);

	return count->outputs == count->tokens ? count->tokens : 0;
}

static inline uint32_t widest_batch(const struct history *history)
{
	uint32_t widest = 0;

	for (size_t i = 0; i < RECENT_BATCHES; i++)
		widest = MAX(widest, history->batches[i]);
	return widest;
}
