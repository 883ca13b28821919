/* Holds a step's count against the run as a whole. */
#pragma once

#include "steps/history.h"

/* What keeps the first step's count from being taken for tokens. */
enum doubt doubt_count(const struct history *history, const struct neighbours *near);
