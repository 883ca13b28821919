/* Most kernels are one of a run, of which nothing was seen but that its stream got past it. Only
 * the ends of such a run need their bounds worked out. */
#pragma once

#include "timeline/batch.h"

/* Fills the batch's `resolved`. */
void runs_find(struct op_batch *batch);
/* Once those have their times, sets those inside the run that ends at `last`, from `own` on. */
void runs_fill(struct node *last, const struct node *own);
