/* What the metrics and the tables of modules share. */
#pragma once

#include "kernels/breakdown.h"
#include "steps/window.h"

/* `sum` is the caller's to clear. */
void breakdown_of_engines(struct breakdown *sum, const GPtrArray *engines, enum phase phase);

/* Whether the modules of any step are known. */
bool breakdown_is_placed(const struct breakdown *breakdown);
