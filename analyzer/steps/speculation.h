/* Tells the steps that verify drafted tokens. */
#pragma once

#include "steps/history.h"

/* Whether the first of the steps does, whose window has its counts. If so, flags the window and
 * sets its sequences. */
bool speculation_judge(struct history *history, const struct neighbours *near,
		       struct window *window);

/* Whether a step shows by itself that its engine speculates. */
bool speculation_shows_at(const struct neighbours *near, size_t index);

/* Notes speculation that shows only in how the batch grows, over the steps that are yet to come. */
void speculation_foresee(struct history *history, const struct neighbours *near);
