/* Sets of Prometheus series, and their text format. */
#pragma once

#include <stdio.h>

#include "live/histograms.h"

/* docs/watch.md defines each. */
enum family {
	FAMILY_STEP_DURATION,
	FAMILY_TTFT,
	FAMILY_STEP_LEDGER,

	FAMILY_STEPS,
	FAMILY_TOKENS,
	FAMILY_UNCOUNTED_STEPS,
	FAMILY_LEDGER,
	FAMILY_WEIGHT_BYTES,
	FAMILY_COPY_BYTES,
	FAMILY_ENERGY,
	FAMILY_GPU_ENERGY,
	FAMILY_CPU_ENERGY,
	FAMILY_KERNELS,
	FAMILY_LOST_RECORDS,
	FAMILY_ENDED_WORKERS,

	/* Gauges */
	FAMILY_RUN_INFO,
	FAMILY_WORKERS,
	FAMILY_PEAK_BANDWIDTH,
	FAMILY_FIGURE,
	FAMILY_COUNT,
};

struct series_set;

struct series_set *series_set_new(void);
void series_set_free(struct series_set *set);

/* `name="value",...` from names and values in turn, up to a NULL. A value may be any text. */
char *series_labels(const char *name, ...) G_GNUC_NULL_TERMINATED;

/* These add to what is there. NAN, or an empty histogram, makes no series. */
void series_add(struct series_set *set, enum family family, const char *labels, double value);
void series_add_histogram(struct series_set *set, enum family family, const char *labels,
			  const struct histogram *histogram);

/* NAN if there is no such series. Of a histogram, these give the sum and the count. */
double series_value(const struct series_set *set, enum family family, const char *labels);
double series_count(const struct series_set *set, enum family family, const char *labels);

/* Adds `factor` times the other set's counters and histograms. */
void series_set_add(struct series_set *set, const struct series_set *other, double factor);
/* Takes the other set's values, except that no counter or bucket falls. */
void series_set_advance(struct series_set *set, const struct series_set *other);
/* Stops writing the series that the other set lacks, until an advance brings them back. */
void series_set_withdraw(struct series_set *set, const struct series_set *other);

void series_set_write(const struct series_set *set, FILE *out);

/* For passing a set to another process. The variant is floating. */
#define SERIES_VARIANT_TYPE "a(uusd)"
GVariant *series_set_pack(const struct series_set *set);
struct series_set *series_set_unpack(GVariant *packed);
