/* Finds where graphs may have run that a trace has no times for. */
#pragma once

#include "read/trace.h"

/* Adds an op of the type RECORD_HOLD for each such pause of a device. A graph launch among the
 * calls with no op shows one. With `guess`, for a file that lists neither calls nor graphs, the
 * pauses themselves have to. Reorders the ops. */
void unseen_graphs_add(struct traced_process *process, bool guess);
