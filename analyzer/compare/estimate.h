/* The change in one figure from the base's runs to the head's, its interval and its verdict. */
#pragma once

#include <stdbool.h>

#include "compare/statistics.h"

/* With fewer runs on a side, their scatter says too little and a noise floor is assumed. */
#define RUNS_ENOUGH 3
/* The chance that a slowdown of just the resolution passes for "same". */
#define MISSES 0.05

static inline bool runs_are_scarce(const size_t runs[2])
{
	return runs[0] < RUNS_ENOUGH || runs[1] < RUNS_ENOUGH;
}

enum verdict {
	VERDICT_SAME,
	VERDICT_BETTER,
	VERDICT_WORSE,
	VERDICT_INCONCLUSIVE,
	VERDICT_NOT_COMPARABLE,
};

enum method {
	METHOD_FLOOR, /* too few runs: blocks of steps, and an assumed noise floor */
	METHOD_WELCH,
	METHOD_TURNS, /* the sides took turns, so a steady drift is fitted and taken out */
};

/* One run. Its noise and floor are on the test's scale, and count only with too few runs. */
struct sample {
	double value;
	double turn;	     /* its place among all runs, by when they began */
	struct spread noise; /* seen within the run */
	double floor;	     /* the deviation from run to run that is assumed */
	double bias;	     /* a deviation that a side's runs share: it counts however many */
};

struct test {
	double alpha; /* the chance of a false "worse" */
	double least_effect, resolution;
	bool more_is_better;
	/* Values are compared by their logarithms; or if this is positive, by their difference as a
	 * share of the base or of this, whichever is larger. */
	double least_base;
	struct spread discord; /* stands for the runs' noise where it is larger */
	/* Of each run, assumed on top of its floor. It makes "worse" inconclusive, and never
	 * "same". */
	double machine_variance;
};

struct estimate {
	double base, head;	  /* the means, geometric for logarithms */
	double change, low, high; /* head over base, less one; infinite from a base of 0 */
	double difference_low, difference_high;
	double p_value, degrees; /* of the one-sided test for "worse" */
	double ruled_out; /* the least change for the worse that the runs rule out, as a share */
	int sign;	  /* of the change if it is significant, else 0 */
	enum verdict verdict;
	bool suspect; /* it is inconclusive, and would be worse but for the machine's variance */
	bool hopeful; /* it is the same, and would be better but for that */
	enum method method;
};

/* The samples are the base's, then the head's. */
struct estimate estimate_of(const struct sample *samples, const size_t runs[2],
			    const struct test *test);

const char *verdict_name(enum verdict verdict);
const char *method_name(enum method method);
