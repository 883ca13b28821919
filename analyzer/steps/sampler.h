/* Counts the rows that a pass samples: from the ids that come back, and from the kernels after the
 * head, which start as wide as the vocabulary and end with a block a row. */
#pragma once

#include "steps/witness.h"

/* Whether a kernel after the head runs `rows` blocks across, for more rows than one. */
bool sampler_shows(const struct anatomy *anatomy, uint64_t rows);

/* The rows that the last wide kernel is reduced to; 0 if that is not seen. */
uint32_t sampler_narrowing(const struct witnesses *witnesses);
/* The same, unless those rows are too large to come back as ids. */
uint32_t sampler_reduction(const struct witnesses *witnesses);

/* The ids that the output holds, if its size and another witness agree; else 0. `id_bytes` is 0
 * unless earlier passes have shown it. */
uint32_t sampler_ids(const struct witnesses *witnesses, uint32_t id_bytes);
