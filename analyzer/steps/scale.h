/* Holds a pass's grids against those of a pass whose tokens are known. Kernels that work on every
 * token have grids in proportion to them, rounded up. */
#pragma once

#include "steps/anatomy.h"

#define SCALE_KERNELS 32

struct yardstick {
	struct anatomy *anatomy; /* a reference; NULL if there is none */
	uint32_t tokens, rows;	 /* its graphs run the rows */
};

/* The least flat grid of each kernel that both passes' layers run. */
struct scale {
	struct scale_pair {
		uint32_t own, known, known_rows;
		bool placed, replayed, may_pad, varies;
	} pairs[SCALE_KERNELS];
	size_t count, grown;
	bool pads_far;	     /* the yardstick was padded past a power of two */
	uint32_t known_rows; /* at the most */
};

void scale_init(struct scale *scale, const struct anatomy *anatomy,
		const struct yardstick *yardstick);

/* Whether the grids are too large for so many tokens, or too small. */
bool scale_exceeds(const struct scale *scale, uint64_t tokens);
bool scale_falls_short(const struct scale *scale, uint64_t tokens);

/* Whether most grids are the yardstick's, though so few tokens would have shrunk them. */
bool scale_stays_above(const struct scale *scale, uint64_t tokens);

/* Whether the grids changed by more than the tokens did, padding and all. */
bool scale_outruns(const struct scale *scale, uint64_t tokens);

/* Whether most grids that changed did so in proportion to the tokens. */
bool scale_bears_out(const struct scale *scale, uint64_t tokens);

/* The rows that the grids show with no other witness, or 0. With `eager`, graphs' grids are not
 * asked. */
uint32_t scale_rows(const struct scale *scale, bool eager);
