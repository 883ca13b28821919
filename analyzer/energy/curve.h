/* Turns readings into intervals of known energy. */
#pragma once

#include "energy/meter.h"

/* What keeps an interval's energy from being this run's, as measured. */
enum flaw {
	/* Its energy is not the counter's */
	FLAW_NO_COUNTER,
	FLAW_FROZEN,
	FLAW_STALLED, /* it stood, and then made up for that */
	FLAW_NONSENSE,
	FLAW_UNMOVED,
	FLAW_BREAK,
	FLAW_UNSEEN,
	/* Not all of it may be this run's */
	FLAW_PACKAGE,
	FLAW_PARTITION,
	FLAW_VIRTUAL,
	FLAW_MPS,
	FLAW_TENANT,
	FLAW_UNLISTED,
	FLAW_UNCOUNTED,
	FLAW_COUNT,
};

#define FLAW(flaw) (1u << (flaw))
#define FLAWS_OF_COUNTER (FLAW(FLAW_PACKAGE) - 1)
/* The GPU has a counter, and these joules are not in what it moved. */
#define FLAWS_UNMETERED (FLAW(FLAW_FROZEN) | FLAW(FLAW_UNMOVED) | FLAW(FLAW_UNSEEN))
#define FLAWS_OF_SHARING (~FLAWS_OF_COUNTER)

struct interval {
	int64_t start_ns, end_ns;
	float start_slack_ns, end_slack_ns; /* by which those may be off */
	unsigned flaws;
	double joules; /* NAN if not known */
	struct sample sample;
};

static inline struct interval *interval_at(const GArray *intervals, size_t index)
{
	return &g_array_index(intervals, struct interval, index);
}

static inline double interval_ns(const struct interval *interval)
{
	return interval->end_ns - interval->start_ns;
}

/* Appends what the meter knows of the time after the last interval, with its times moved by
 * `offset_ns`. Meters of one counter go in by the time of their first reading, and no joule comes
 * twice. Only the counter's flaws are set. Returns the time between two moves of the counter. */
double curve_extend(GArray *intervals, const struct meter *meter, int64_t offset_ns);
