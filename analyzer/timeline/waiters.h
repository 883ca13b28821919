/* Finds who waited for each copy and each event, and for how long a stream stood still there. */
#pragma once

#include "timeline/batch.h"

/* Sets `copy.waiter`, `copy.held`, `copy.hold_ns` and `wait` of the batch's own nodes, whose bounds
 * are resolved. */
void waiters_find(struct op_batch *batch);
