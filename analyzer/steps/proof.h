/* The ways in which a count may be borne out. Among a pass's many sizes and grids some two agree
 * by chance, so the best reading is not yet a count: it has to take one of these forms. */
#pragma once

#include "steps/counter.h"

bool proof_holds(const struct counter *counter, const struct witnesses *witnesses,
		 const struct count *count);
