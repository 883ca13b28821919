/* The energy of some of the work on a supply, with its bounds and its grade. */
#pragma once

#include "energy/supply.h"

#define PHASE_BIT(phase) (1u << (phase))
#define STEP_PHASES (PHASE_BIT(PHASE_UNKNOWN + 1) - 1)

/* What some users did in some of a supply's intervals. */
struct selection {
	const struct supply *supply;
	size_t first, count;
	struct load *loads;
};

/* Of those engines, between two times. False, with nothing to clear, if none of them is a user. */
bool selection_init(struct selection *selection, const struct supply *supply, GHashTable *engines,
		    int64_t start_ns, int64_t end_ns);
void selection_clear(void *data);

/* Time in those phases, in the selection's interval of that index; at most the interval. */
double selection_ns(const struct selection *selection, size_t index, unsigned phases);

/* Charges on several supplies add up. All zeros is nothing. */
struct charge {
	double joules, low, high;
	double cut_joules;  /* that are not in `joules`, to keep within the counter's */
	double idle_joules; /* of an idle GPU in that time; NAN if not known */
	enum basis idle_basis;
	double ns;
	double least_ns;  /* that the counters need */
	double shared_ns; /* in intervals with other work too; that work's, if it is less */
	double brief_ns;  /* in phases that the readings saw too little of */
	double flawed_ns[FLAW_COUNT];
	const char *missing; /* why a supply's part is left out */
};

void charge_add_phases(struct charge *charge, const struct selection *selection, unsigned phases);

/* All that a supply has readings of. Its idle joules are those in which it had no work. */
void charge_add_whole(struct charge *charge, const struct supply *supply);

/* Why the work did not have the supply to itself, or NULL if it did. */
const char *charge_sharing(const struct charge *charge);

/* Whether too little of it was seen for its joules to be more than a guess. */
bool charge_is_brief(const struct charge *charge);

/* Its part of what was counted, however roughly that tells what the work drew. */
struct figure charge_share(const struct charge *charge);
/* The same, with only a range where the value would mislead. */
struct figure charge_figure(const struct charge *charge);
