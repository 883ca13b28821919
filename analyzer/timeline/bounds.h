/* Bounds each op's device times from submit times, marks and syncs. Nothing is interpolated. */
#pragma once

#include "timeline/batch.h"

/* A sync that lasts longer really blocked, and returns at most this long after the work ends. */
#define SYNC_SLACK_NS 10000

/* Sets the times of the batch's `resolved`. What is not known to have ended is
 * bounded by its horizon. Returns the largest error of the clock fit. */
int64_t bounds_resolve(struct op_batch *batch);
/* Then for each of them, the latest first: flags the mark before it, if that delayed a kernel. */
void bounds_find_delay(struct node *node);
