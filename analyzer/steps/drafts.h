/* Notices a draft model: a smaller one, whose passes come between those of another that runs more
 * tokens. */
#pragma once

#include "steps/candidate.h"

/* Starts as zeros. */
struct drafter {
	struct anatomy *draft, *target; /* references; NULL until one is noticed */
	unsigned rounds;
	/* Steps with drafts inside them, and the size of the deepest */
	unsigned holders, holder_depth, holder_span;
};

void drafter_clear(struct drafter *drafter);

/* Takes the latest of the `count` candidates, and marks the drafts among them. Returns false if it
 * has surely changed none. */
bool drafter_watch(struct drafter *drafter, struct counter *counter, struct candidate **queue,
		   size_t count);
