/* One run as a comparison sees it. It is always read from a report's JSON. */
#pragma once

#include "compare/cohort.h"
#include "compare/statistics.h"
#include "compare/tree.h"

/* Weights further apart than this share are those of two models. */
#define MODEL_TOLERANCE 0.02

struct reading {
	double value, low, high;
	enum unit unit;
	char *reason;
};

/* A kernel or a module, in one step of a series. */
struct item {
	double calls;
	double coverage;      /* the share of the calls that are of a kind that was timed */
	double low_s, high_s; /* scaled up from those to all; NAN if there are none */
};

enum item_kind { ITEM_MODULE, ITEM_KERNEL, ITEM_KINDS };

struct items {
	GHashTable *by_name;
	bool whole; /* what is not listed did not run */
};

/* What tells apart devices of one name, such as the slices of a GPU. */
enum trait { TRAIT_PROCESSORS, TRAIT_MEMORY_CLOCK, TRAIT_MEMORY_BUS, TRAIT_COUNT };

static inline const char *trait_key(enum trait trait)
{
	static const char *const keys[] = {"processors", "memory_clock_khz", "memory_bus_bits"};

	return keys[trait];
}

struct digest {
	char *label; /* for people: the path that it came from */
	char *run;
	char *devices;		    /* in words */
	double traits[TRAIT_COUNT]; /* the most of any device; NAN if not known */
	bool simulated;
	bool speculative;	  /* its decode steps yield fewer tokens than enter them */
	bool coarse;		  /* its report has no baseline, so each phase is one cohort */
	double engines, ranks;	  /* side by side; NAN if not known */
	double started_s;	  /* real time; likewise */
	double preemptions_per_s; /* of its process, during its steps; likewise */
	double traced;		  /* the share of its steps' launches that a tracer timed */
	GHashTable *readings;	  /* by metric */
	GArray *cohorts, *rough;  /* the baseline's; and those that the metrics alone give */
	struct items items[ITEM_KINDS][SERIES_COUNT];
	GPtrArray *others; /* of engines that ran before or after, with their readings alone */
};

struct digest *digest_new(const char *label);
void digest_free(void *data);

/* Whether the document claims to be a report. */
bool digest_is_report(const struct tree *root);
struct digest *digest_from_report(const struct tree *root, const char *label, GError **error);

void digest_set(struct digest *digest, const char *name, struct reading reading);
/* Never NULL: a metric that the report lacks has a reason. */
const struct reading *digest_reading(const struct digest *digest, const char *name);

static inline double digest_value(const struct digest *digest, const char *name)
{
	return digest_reading(digest, name)->value;
}

static inline const char *item_kind_key(enum item_kind kind)
{
	return kind == ITEM_KERNEL ? "kernels" : "modules";
}

/* For sorting an array of strings. */
int text_compare(const void *first, const void *second);

/* Each side is a GPtrArray of digests. */
enum side { SIDE_BASE, SIDE_HEAD, SIDES };

/* Over the runs that have a value for the metric. */
struct moments side_moments(const GPtrArray *side, const char *name);

static inline const char *side_name(enum side side)
{
	return side == SIDE_BASE ? "base" : "head";
}
