/* What an engine's windows show of the faults that findings name, summed by phase. */
#pragma once

#include "analysis/engine.h"

/* A storm is this many launches of one kernel in a step, and more than its layers explain. */
#define STORM_LAUNCHES 1000

enum clue_kind {
	CLUE_STARVED, /* the device idled between launches, for no other reason below */
	CLUE_TURNAROUND,
	CLUE_SYNC,	 /* amid a pass, with nothing read back */
	CLUE_ROUND_TRIP, /* amid a pass, for a read-back */
	CLUE_ALLOCATION,
	CLUE_RECAPTURE,
	CLUE_TIMING,
	CLUE_STORM,
	CLUE_COUNT,
};

struct clue {
	double ns;			  /* the most that it cost */
	uint64_t count;			  /* of the calls that it is about */
	uint64_t windows, costly_windows; /* that had it; in which it took over a tenth */
	uint32_t site;
	bool sampled;
};

/* Decode steps with one count of tokens, since the engine first replayed a graph. */
struct graph_use {
	uint64_t replayed, eager;
	double replayed_ns, eager_ns, starved_ns; /* the last of the eager ones */
};

/* The launches of one kernel from one stack, as far as stacks were taken. */
struct launch_site {
	uint64_t key; /* the kernel's index, and the site */
	uint64_t hits;
};

/* A kernel that was launched in a storm. */
struct storm {
	char *name;
	uint64_t launches;
};

struct clues {
	struct clue clue[PHASE_COUNT][CLUE_COUNT];
	GHashTable *graph_uses;	  /* tokens -> struct graph_use */
	GHashTable *launch_sites; /* struct launch_site */
	GHashTable *storms;	  /* kernel index -> struct storm */
	bool replays, after_decode;
};

static inline const struct clues *engine_clues(const struct engine *engine)
{
	return engine->state[ANALYSIS_FINDINGS];
}

void *clues_new(struct engine *engine);
void clues_add(void *state, struct step *step);
void clues_free(void *state);
