/* A GPU, however many processes read it, or one process's part of the CPU: its energy over time,
 * and how that divides among the phases of those that used it. Times are on the run's clock. */
#pragma once

#include "analysis/metric.h"
#include "energy/curve.h"
#include "energy/occupancy.h"

#define NO_READINGS "the log holds no energy readings"

struct engine;
struct process;

/* The offsets take a process's times to the run's. */
struct reader {
	const struct meter *meter;
	int64_t offset_ns;
	bool starts_late; /* work that is not in the log may be under way at first */
};

struct user {
	const struct engine *engine;
	const struct occupancy *occupancy;
	int64_t offset_ns;
};

/* What all users did in an interval, and what of its energy is theirs to divide. */
struct usage {
	struct load load;
	float busy_ns; /* the load's sum, which is more than the interval where users overlap */
	float idle_ns;
	float owned, least_owned;
	double weight; /* the load and the idle time, each by its usual power */
};

struct supply {
	const struct process *process; /* the first to read or use it */
	const struct device *device;   /* NULL for the CPU */
	uint64_t identity;	       /* 0 if not known */
	GArray *readers, *users;

	/* From supply_settle() on */
	const char *missing; /* why nothing is known of its energy; else NULL */
	GArray *intervals;   /* with no gaps, from the first reading or use to the last */
	struct usage *usages;
	double period_ns;
	double phase_watts[PHASE_COUNT], unused_watts; /* as fitted */
	double seen_ns[PHASE_COUNT];		       /* the time that each fit rests on */
	double least_watts, most_watts, limit_watts;
	struct figure idle_watts;
	double idle_joules;
	double cut; /* the share of the uncounted energy that goes, to keep within the counter's */
};

struct supply *supply_new(const struct process *process, const struct device *device);
void supply_free(void *data);

/* Once it has all its readers and users. */
void supply_settle(struct supply *supply);

/* The joules that its counter moved, or that stand in for a counter, and that are the run's. */
double supply_joules(const struct supply *supply);

/* When its users' work began and ended. */
void supply_find_use(const struct supply *supply, int64_t *start_ns, int64_t *end_ns);

/* The first interval that ends after that time. */
size_t supply_find(const struct supply *supply, int64_t time_ns);

/* Adds what the user did between two times to `loads`, which starts at interval `first`. */
void supply_spread(const struct supply *supply, const struct user *user, int64_t start_ns,
		   int64_t end_ns, struct load *loads, size_t first);

/* Sets the usual power of each phase, the usages' weights, and the energy of unseen intervals. */
void supply_fit(struct supply *supply);

/* Sets idle_watts and least_watts. */
void supply_find_idle(struct supply *supply);
