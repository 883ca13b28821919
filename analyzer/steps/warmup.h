/* Tells warm-up from work, on positive evidence alone. */
#pragma once

#include "steps/history.h"

/* Whether the first of the steps is warm-up. Takes every step, in order. */
bool warmup_judge(struct history *history, const struct neighbours *near);
