/* What an engine's steps read and copied. */
#pragma once

#include "analysis/engine.h"
#include "bandwidth/context.h"

/* Amounts, summed over the decode steps. */
struct traffic {
	uint64_t steps;
	struct figure traced, declared; /* weights: by the launches, and by the model's files */
	uint64_t counted_steps;
	struct figure context, cache;	/* of those, whose context is known */
	double least_bytes, most_bytes; /* traced, of any step */
	double coverage;		/* the least; NAN if no step showed weights */
};

struct link_traffic {
	double upload_bytes, read_back_bytes;
	bool inexact;
};

struct bandwidth {
	const struct run_options *options;
	struct model_cache cache;
	struct traffic decode;
	struct link_traffic links[PHASE_UNKNOWN];
	double pointed_bytes; /* the most of any step */
	bool has_collectives;
	struct sequences sequences;
	struct engine *engine;
};

static inline const struct bandwidth *bandwidth_of(const struct engine *engine)
{
	return engine->state[ANALYSIS_BANDWIDTH];
}

/* Whether the model's files speak of the weights that were traced, or might have been. */
bool model_fits(struct figure declared, struct figure traced);

void bandwidth_add_metrics(GArray *metrics, const struct run *run, const GPtrArray *engines);
