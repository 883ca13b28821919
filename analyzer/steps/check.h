/* Throws out the counts whose witnesses may have agreed by chance. */
#pragma once

#include "steps/counter.h"

/* False for passes that were not told apart, and for a loop that is no forward pass. */
bool check_is_one_pass(const struct witnesses *witnesses, const struct reading *reading);

/* The kernels that run a block a token overrule a count, and replace it if they show no padding. */
void check_tokens(const struct counter *counter, const struct witnesses *witnesses,
		  struct count *count);

/* The rows of an earlier pass's norm in this one, if no graph can have padded them; else 0. */
uint32_t check_norm_rows(const struct counter *counter, const struct anatomy *anatomy);
