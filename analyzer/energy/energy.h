/* What other stages ask about energy, once the run's engines are grouped. */
#pragma once

#include "analysis/metric.h"
#include "analysis/run.h"

/* The joules of an engine's steps between two times of its process's clock, over all its ranks. A
 * GPU that engines share is split among them, so stretches that do not overlap add up. */
struct figure energy_of_stretch(const struct run *run, const struct engine *engine,
				int64_t start_ns, int64_t end_ns);

/* What each phase of the engines has of the joules that were counted; NAN with no sensor. Unlike
 * PHASE.energy it has a value however short the phase, so use it for sums and differences only. */
void energy_shares(const struct run *run, const GPtrArray *engines, double joules[PHASE_COUNT]);
/* The same for gpu.energy. */
double energy_counted(const struct run *run);

/* Of a figure of a run that goes on, the joules that later readings will not take back. */
double energy_settled_joules(struct figure figure);

/* Means from the point before to this one; NAN is "not known". The first has only its time. */
struct power_point {
	int64_t time_ns;
	double watts, core_hz, memory_hz, celsius;
	double throttled;	 /* share of the time */
	double dram_utilization; /* ratio */
};

/* A GPU that the run worked on, however many processes did; or one process's share of the CPU. */
struct power_track {
	char *label;
	const struct process *process; /* whose clock the times are on */
	GArray *points;		       /* struct power_point, in order of time */
};

/* An array of struct power_track with at most `most_points` points each; empty with no sensor. */
GArray *energy_tracks(const struct run *run, size_t most_points);
