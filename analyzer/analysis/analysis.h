/* An analysis follows each process and engine with a state of its own, and adds metrics. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "gputap/record.h"
#include "model/model.h"

struct engine;
struct op;
struct process;
struct run;
struct step;

typedef void step_sink(void *data, const struct step *step);

/* Sees each process as it begins, then its ops, and the records that an analysis's process_add
 * gets. */
struct observer {
	void (*process)(void *data, const struct process *process);
	void (*op)(void *data, const struct op *op);
	void (*record)(void *data, const struct record *record);
};

/* What the user declared; 0 or NULL where nothing was. */
struct run_options {
	uint64_t skip;		    /* steps of each engine that count as warm-up */
	uint64_t accepted_tokens;   /* that speculative passes produced in all */
	double peak_bandwidth;	    /* bytes/s of one device */
	double weight_bytes;	    /* that a decode step reads */
	uint64_t context_tokens;    /* of each sequence in decode */
	double cache_element_bytes; /* of the KV cache */
	struct model model;
	const char *kernel_names; /* a file */

	bool charts;	       /* keep what the HTML page draws */
	bool histograms;       /* and what Prometheus is given */
	bool without_baseline; /* which only a JSON report has */
	step_sink *sink;       /* gets each step after all analyses have */
	bool all_windows;      /* and what lies between the steps too */
	const struct observer *observer;
	void *data;
};

/* Any member may be NULL. The states are kept in the `state` of the process and the engine, under
 * the analysis's id. The timeline, with all that ops point to, is gone after the finish. */
struct analysis {
	void *(*process_new)(struct process *process);
	/* Each record that is no call and no mark, as it is read: ahead of the windows around it.
	 */
	void (*process_add)(void *state, const struct record *record);
	void (*process_finish)(void *state); /* after its engines' */
	void (*process_free)(void *state);

	void *(*engine_new)(struct engine *engine); /* gives NULL to be left out */
	/* Each window, in order of time. What it sets in `step`, later analyses see. The engine
	 * and the other analyses may be up to WINDOW_GROUP windows ahead or behind. */
	void (*engine_add)(void *state, struct step *step);
	void (*engine_finish)(void *state);
	void (*engine_free)(void *state);

	/* For engines that ran side by side; there may be none. A watch calls it again and again
	 * before the finish, so it changes no state. Earlier analyses' metrics are there. */
	void (*add_metrics)(GArray *metrics, const struct run *run, const GPtrArray *engines);
};

/* In the order in which they run. */
#define ANALYSES(X)                                                                                \
	X(BANDWIDTH, bandwidth)                                                                    \
	X(MODULES, modules)                                                                        \
	X(GAIT, gait)                                                                              \
	X(COURSE, course)                                                                          \
	X(HISTOGRAMS, histograms)                                                                  \
	X(REQUESTS, requests)                                                                      \
	X(BATCHES, batches)                                                                        \
	X(ENERGY, energy)                                                                          \
	X(SITES, sites)                                                                            \
	X(WAITS, waits)                                                                            \
	X(DECODE, decode)                                                                          \
	X(FINDINGS, findings)                                                                      \
	X(BASELINE, baseline)

#define X(ID, name) ANALYSIS_##ID,
enum analysis_id { ANALYSES(X) ANALYSIS_COUNT };
#undef X

#define X(ID, name) extern const struct analysis name##_analysis;
ANALYSES(X)
#undef X

extern const struct analysis *const analyses[ANALYSIS_COUNT];
