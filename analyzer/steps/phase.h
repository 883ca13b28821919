/* Tells prefill from decode, from a pass's tokens and outputs and from its neighbours. */
#pragma once

#include "steps/history.h"

/* Learns from a step, which may still be far ahead of those being judged. */
void history_preview(struct history *history, struct candidate *step, struct counter *counter);

/* Sets the phase, counts and flags of the first step's window, whose times are set. */
void history_judge(struct history *history, const struct neighbours *near, struct window *window);
