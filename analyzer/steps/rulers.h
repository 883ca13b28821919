/* Learns which of a model's kernels run one block a token, and holds each pass's count against
 * them. In one pass a size and a grid may agree by chance; over passes of several sizes they do
 * not.
 */
#pragma once

#include "steps/anatomy.h"

/* Starts as zeros. */
struct rulers {
	GArray *kernels; /* what each has shown so far, by its number */
	bool sees_graphs;
};

/* What those kernels say of one pass. */
struct measure {
	uint32_t rows; /* 0 if none of them ran, or they differ */
	bool exact;    /* else the rows may be padded */
};

void rulers_clear(struct rulers *rulers);

/* Takes a pass whose tokens two witnesses gave. Returns whether any measure may have changed. */
bool rulers_learn(struct rulers *rulers, const struct anatomy *anatomy, uint32_t tokens);

struct measure rulers_measure(const struct rulers *rulers, const struct anatomy *anatomy);

static inline bool measure_allows(struct measure measure, uint32_t tokens)
{
	return !measure.rows || measure.rows == tokens ||
	       (!measure.exact && rows_pad_to(tokens, measure.rows));
}
