/* What became of each kernel or module from the base to the head. */
#pragma once

#include "compare/match.h"

struct fate {
	const char *name; /* the digests' */
	/* "new", "gone", "more calls", "fewer calls", "slower" or "faster"; NULL if none of them */
	const char *kind;
	double calls[SIDES];  /* for each step */
	double time_s[SIDES]; /* likewise; NAN unless the sides timed it alike */
	double coverage;      /* the head's */
	double call_change;   /* in a call's time, as a share, that both of its bounds show */
	bool recounted;	      /* its calls changed */
};

/* An array of struct fate, for all that both sides list or are known not to have run. */
GArray *fates_find(GPtrArray *const sides[SIDES], const struct pairing *pairings,
		   enum item_kind kind, enum series series);

/* Whether the kernels show a change that no machine makes from one run to the next. */
bool fates_show_change(const GArray *kernels);
