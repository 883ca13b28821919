/* How far a pass's grids bear out a number of rows. */
#pragma once

#include "steps/anatomy.h"

/* The layers' kernels that run some number of blocks. */
struct support {
	uint32_t rows, kernel;
	int place, kernels, replayed_kernels;
	bool replayed;
};

/* `row_kernel` is an earlier pass's norm, or 0. */
struct support support_of(const struct anatomy *anatomy, uint64_t rows, uint32_t row_kernel);

static inline int support_weight(const struct support *support)
{
	return 2 * support->kernels + support->place;
}

/* The best of the grids, up to `most`, that the rows may have been padded to. */
struct support support_padded(const struct anatomy *anatomy, uint64_t rows, uint64_t most);

/* The grid that the most kernels share, if several do and one of them may be the norm. */
struct support support_consensus(const struct anatomy *anatomy);

/* Whether they may be the norm's rows, and whether they surely are. */
bool support_is_strong(const struct support *support);
bool support_is_sure(const struct support *support);

/* An embedding may be gathered a row at a time, in several blocks each. */
bool support_gathers(const struct anatomy *anatomy, uint64_t rows);
