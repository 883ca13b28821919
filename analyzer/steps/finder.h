/* Finds one lane's steps. Ops go in, and windows come out a bounded number of passes later. */
#pragma once

#include "steps/window.h"
#include "timeline/timeline.h"

struct finder;

/* The first `skip` steps are flagged as warm-up. */
struct finder *finder_new(const struct timeline *timeline, uint64_t skip, window_sink *sink,
			  void *data);
void finder_free(struct finder *finder);

/* Takes over the op's references. */
void finder_add(struct finder *finder, const struct op *op);
/* Passes on the windows that wait only for their group to fill. */
void finder_catch_up(struct finder *finder);
void finder_finish(struct finder *finder);
