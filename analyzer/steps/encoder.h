/* Whether a pass with an output for each token may be an encoder's, and no decode step. */
#pragma once

#include "steps/history.h"

/* An encoder's pooled result may divide by its tokens, into rows that are neither ids nor logits.
 */
bool encoder_may_pool(const struct history *history, const struct neighbours *near);

/* Encoders and scorers return every row too, but nothing leads up to their passes. */
bool encoder_may_score(const struct history *history, const struct neighbours *near);
