/* A report as Prometheus series. The run must have been analysed with the option `histograms`. */
#pragma once

#include "analysis/report.h"
#include "live/series.h"

enum finality {
	TOTALS_FINAL,
	TOTALS_OPEN, /* the run goes on, and a counter cannot give back what later readings move */
	TOTALS_PART, /* a term of a sum, in which even the briefest phase has its joules */
};

/* The counters and histograms of all its engines together, and the gauges. */
struct series_set *report_series(const struct report *report, enum finality finality);

/* Those, and every figure of the main engines. */
void report_render_prometheus(const struct report *report, FILE *out);
