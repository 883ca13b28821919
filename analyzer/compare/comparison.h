/* Compares the runs of two sides, metric by metric, and gives the verdict. */
#pragma once

#include "compare/likeness.h"
#include "compare/match.h"

/* The chance of any false "worse". The primary metric has half of it. */
#define FALSE_ALARMS 0.01

struct gate {
	double least_effect; /* a smaller change is never better or worse */
	double resolution;   /* a slowdown that "same" has to rule out */
	double noise_floor;  /* the deviation of device time from run to run, if runs are too few */
	/* What that is raised to for a time whose change nothing else bears out */
	double machine_floor;
	unsigned allowed; /* bits of enum unlike that do not stop a comparison */
	char **ignored;	  /* patterns of metrics that are shown and decide nothing; may be NULL */
};

#define GATE_DEFAULTS                                                                              \
	((struct gate){.least_effect = 0.01,                                                       \
		       .resolution = 0.05,                                                         \
		       .noise_floor = 0.007,                                                       \
		       .machine_floor = 0.02})

struct change {
	char *name;
	enum unit unit;
	enum series series;
	enum measure measure; /* MEASURE_COUNT if it is not made from cohorts */
	bool gated;
	struct sample *samples; /* the base's runs, then the head's */
	struct test test;
	struct estimate estimate;
};

struct comparison {
	struct gate gate;
	GPtrArray *sides[SIDES]; /* borrowed */
	struct pairing pairings[SERIES_COUNT];
	GArray *changes;	       /* the primary metric first */
	const struct change *decisive; /* what the verdict rests on; NULL if not comparable */
	GPtrArray *reasons;	       /* why the sides are not comparable */
	GPtrArray *notes;
	enum verdict verdict;
};

/* With no run on a side, nothing is compared and no reason is given. */
void comparison_init(struct comparison *comparison, GPtrArray *const sides[SIDES],
		     const struct gate *gate);
void comparison_clear(struct comparison *comparison);

static inline struct change *comparison_change(const struct comparison *comparison, size_t index)
{
	return &g_array_index(comparison->changes, struct change, index);
}

static inline bool change_is_count(const struct change *change)
{
	return change->measure >= MEASURE_TIMES && change->measure < MEASURE_COUNT;
}

/* Whether the matched steps all yield a known number of tokens. */
bool comparison_counts_tokens(const struct comparison *comparison, enum series series);

/* NULL if it was not compared. */
const struct change *comparison_find(const struct comparison *comparison, enum series series,
				     enum measure measure);

/* Any metric of the reports: over matched steps if it is among the changes, else as reported.
 * False if a run has no value for it. */
bool comparison_estimate(const struct comparison *comparison, const char *name,
			 struct estimate *estimate);
