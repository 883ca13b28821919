/* Steps that are alike in phase, batch size and context length, and what is kept of them. */
#pragma once

#include <glib.h>

#include "analysis/metric.h"
#include "ledger/ledger.h"
#include "steps/window.h"

/* The phases of steps, and two more things that are compared as steps are. */
enum series {
	SERIES_PREFILL = PHASE_PREFILL,
	SERIES_DECODE = PHASE_DECODE,
	SERIES_MIXED = PHASE_MIXED,
	SERIES_UNKNOWN = PHASE_UNKNOWN,
	SERIES_TTFT, /* prompts */
	SERIES_RUN,  /* all of a run that has no steps, as one step */
	SERIES_COUNT,
};

/* Each is for one step. */
enum measure {
	MEASURE_MEDIAN, /* seconds */
	MEASURE_MEAN,
	MEASURE_LAUNCHES, /* of kernels and graphs */
	MEASURE_SYNCS,
	MEASURE_ALLOCATIONS,
	MEASURE_CAPTURES,     /* of graphs */
	MEASURE_COPIED_BYTES, /* over a link */
	MEASURE_PAGEABLE_BYTES,
	MEASURE_IN_GRAPH, /* 1 if most of its kernels ran in graphs */
	MEASURE_AHEAD,	  /* 1 if it was submitted before the last one ended */
	MEASURE_COUNT,
};

#define MEASURE_TIMES (MEASURE_MEAN + 1)

/* A ledger's parts, and after them its details, which split three of those again. */
#define SLICE_COUNT (PART_COUNT + DETAIL_COUNT)

static inline const char *slice_name(int slice)
{
	return slice < PART_COUNT ? part_name(slice) : detail_name(slice - PART_COUNT);
}

struct cohort {
	enum series series;
	uint32_t model; /* counts the models of a run, from 0 */
	bool cold;	/* these are the first steps of their size, and there were no others */
	double tokens, context; /* means; 0 if not known */
	double steps, blocks;
	double fast_s;		     /* the tenth percentile of their times; 0 if not known */
	double value[MEASURE_COUNT]; /* NAN if not known */
	double error[MEASURE_COUNT]; /* the value's standard error; NAN with too few blocks */
	double share[MEASURE_TIMES][SLICE_COUNT]; /* of a typical step's time, and of all steps' */
};

struct measure_kind {
	const char *key;    /* in a baseline */
	const char *metric; /* after the series' name */
	double least_base;  /* a count under this is judged as if it were this */
	enum unit unit;
	bool more_is_better;
};

extern const struct measure_kind measure_kinds[MEASURE_COUNT];

const char *series_name(enum series series);
/* SERIES_COUNT if there is none. */
enum series series_named(const char *name);

/* The series whose steps make up those of `series`. */
static inline enum series series_of_steps(enum series series)
{
	return series == SERIES_TTFT ? SERIES_PREFILL : series;
}

/* Steps have one key if their tokens lie within an eighth, and their contexts within a half. */
uint64_t cohort_key(enum series series, uint32_t model, double tokens, double context);

static inline uint64_t cohort_key_of(const struct cohort *cohort)
{
	return cohort_key(cohort->series, cohort->model, cohort->tokens, cohort->context);
}

/* Adds to an array of cohorts, into the one with the same key if there is any. */
void cohorts_add(GArray *cohorts, const struct cohort *cohort);
/* Keeps the `limit` cohorts of each series that took the most time, in order of their keys. */
void cohorts_trim(GArray *cohorts, size_t limit);
