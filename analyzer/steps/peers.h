/* Holds a step against the steps on both sides of it. A model runs as many layers in every pass,
 * and uploads its fixed buffers in every pass, so the others show what one pass alone cannot. */
#pragma once

#include "steps/candidate.h"

#define PEERS_A_SIDE 6

struct peer {
	struct witnesses witnesses; /* with a reference to the anatomy */
	uint32_t tokens;
	uint32_t claimed; /* before the other steps were heard */
};

/* The latest steps. Starts as zeros. */
struct peers {
	struct peer earlier[PEERS_A_SIDE];
	uint64_t count;
	uint64_t alike;		 /* so many of the latest have one anatomy */
	struct anatomy *counted; /* a reference: of the latest that got a count, however long ago */
};

/* The step to be judged, and those that follow. */
struct neighbours {
	struct candidate *const *steps;
	size_t count;
	struct counter *counter;
	const struct peers *peers;
};

void peers_clear(struct peers *peers);
void peers_add(struct peers *peers, const struct candidate *step, uint32_t tokens);

/* NULL if there is none. */
const struct anatomy *peers_latest(const struct peers *peers);

/* False for a part of a pass, a draft, or passes that were not told apart. */
bool peers_show_one_pass(const struct neighbours *near);

/* Whether the first step's grids are out of proportion to its count, by most of the others'. */
bool peers_belie_count(const struct neighbours *near);

/* Whether the first step's count rests on an upload or a grid that steps of other sizes have too.
 */
bool peers_share_witness(const struct neighbours *near);
