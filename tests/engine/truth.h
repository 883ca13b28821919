#pragma once

#include "worker.h"

/* Writes what each of options->threads workers did to options->truth, if that is set. */
void truth_write(const struct options *options, const struct worker *workers);
/* Says the same in a line for each worker, on stdout. */
void truth_summarize(const struct options *options, const struct worker *workers);
