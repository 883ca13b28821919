/* Analyses one lane: its windows, their ledgers and weights, and what they add up to. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/totals.h"
#include "bandwidth/weigher.h"
#include "kernels/profile.h"
#include "steps/finder.h"
#include "timeline/timeline.h"

struct engine;
struct process;

/* One window with all that is known of it. */
struct step {
	const struct engine *engine;
	const struct window *window;
	const struct split *split;
	const struct statement *statement; /* that split, with the window's stalls */
	struct kernel_count kernels;
	uint64_t index;	       /* among the engine's steps, if it is one */
	int64_t ttft_ns;       /* if it gave a prompt its first token, and that was timed; else 0 */
	uint64_t weight_bytes; /* 0 if not known, or only a bound */
	double context_tokens; /* the mean length of its sequences; 0 if not known */
	const struct weighing *weighing; /* NULL unless the window is a step */
};

struct engine_setup {
	const struct run_options *options; /* outlives the engine */
	const struct process *process;
	struct timeline *timeline;
	struct kernel_table *kernels;
};

struct engine {
	const struct process *process;
	uint32_t lane;
	struct totals totals[PHASE_COUNT];
	struct breakdown breakdowns[PHASE_COUNT]; /* complete after engine_finish() */
	struct books books;
	struct durations ttft;
	uint64_t steps, prompts, speculative_steps;
	int64_t first_ns, last_ns; /* of its steps */
	GPtrArray *devices;	   /* that hold its weights, or else ran its steps */
	/* The engines that run its steps together, itself among them. Set when the run is grouped.
	 */
	GPtrArray *ranks;
	void *state[ANALYSIS_COUNT];

	/* Until engine_finish() */
	struct engine_setup setup;
	struct finder *finder;
	struct profile *profile;
	struct weigher weigher;
	int64_t prompt_start_ns; /* of a prompt that has had no output yet, else NEVER */
};

/* Sequences in a step; 0 if not known. */
static inline uint32_t window_batch(const struct window *step)
{
	if (step->sequences || step->speculative)
		return step->sequences;
	return step->phase == PHASE_DECODE ? step->tokens : step->outputs;
}

struct engine *engine_new(const struct engine_setup *setup, uint32_t lane);
void engine_free(void *data);

/* Takes over the op's references. */
void engine_add(struct engine *engine, const struct op *op);
/* Analyses the windows that wait only for their group to fill. */
void engine_catch_up(struct engine *engine);
void engine_finish(struct engine *engine);
