/* Finds who waited for each copy and each event, and for how long a stream stood still there. */
#pragma once

#include "timeline/batch.h"

struct waiter_search {
	const struct node *end;	  /* of the batch's nodes */
	struct node *next_launch; /* in order of submission */
};

/* Takes the resolved nodes, the latest first. Sets `copy.waiter`, `copy.held`, `copy.hold_ns` and
 * `wait`. */
void waiters_find(struct waiter_search *search, struct node *node);
