/* How often a pass launches each of its layers' kernels, and whether they all ran for one batch. */
#pragma once

#include "steps/beats.h"

struct census {
	GArray *kernels;		       /* by their number */
	uint32_t lead_launches, tail_launches; /* of those, before and after the layers */
	/* The first layers, or many launches before them, ran for a batch of another size. */
	bool two_batches;
};

/* Indices of beats. Drafts lie before `own_first` and from `own_end` on. */
struct extent {
	size_t own_first, layers_first, layers_end, own_end, count;
	uint32_t depth; /* layers */
};

/* Kernels are numbered below `kernel_limit`. Those of the layers have `least` launches or more. */
struct census census_take(const struct beat *beats, struct extent extent, size_t kernel_limit,
			  uint32_t least);
void census_clear(struct census *census);

/* Of the layers' kernels that run a block for each of some rows: */
struct turnover {
	unsigned leaving;  /* those that start so, and go on with other grids */
	unsigned wavering; /* those that have other grids more often than not */
	unsigned departed; /* those that did so several times before the layers, and not in them */
	unsigned arriving; /* those that ran several times before the layers, with another */
};

struct turnover census_turnover(const struct census *census, uint32_t rows);

enum depth { DEPTH_UNKNOWN, DEPTH_SAME, DEPTH_LESS, DEPTH_MORE };

/* The first's layers against the second's; unknown if they have too few kernels in common. */
enum depth census_compare(const struct census *a, const struct census *b, bool without_drafts);
