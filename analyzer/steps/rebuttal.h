/* The ways in which a pass's witnesses are known to agree on a wrong count. */
#pragma once

#include "steps/counter.h"
#include "steps/support.h"

/* A count, and which witnesses speak for it. */
struct claim {
	const struct witnesses *witnesses;
	const struct anatomy *anatomy;
	const struct count *count;
	uint32_t tokens;
	struct support own, common;
	uint32_t narrowed; /* the rows of the sampler; 0 if none is seen */
	bool uploaded, moved, returned;
	bool both_widths; /* were uploaded */
	bool sampled;	  /* the sampler has as many rows */
};

bool claim_is_rebutted(const struct claim *claim, const struct counter *counter);
