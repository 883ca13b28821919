/* Finds the layers of each pass in a run of ops, from the order of kernels and copies alone.
 *
 * A copy to or from the host divides passes, unless its like comes again less than two layers
 * away. What lies between such copies is searched for layers, and for seams. */
#pragma once

#include "steps/motif.h"
#include "timeline/catalog.h"

struct body {
	size_t first, last; /* ops */
	uint32_t span, period, depth;
	uint32_t widest; /* grid */
	bool has_inputs, after_read_back, before_read_back;
	bool at_edge;  /* of the ops: it may be a part of more */
	bool labelled; /* and no layers were found in it */
	bool minor;
};

struct survey;

struct survey *survey_new(const struct catalog *catalog);
void survey_free(struct survey *survey);

/* The bodies, as struct body, valid until the next call. Unless `whole`, more ops will follow, so
 * the last body or two may yet change. */
const GArray *survey_bodies(struct survey *survey, const struct op *ops, size_t count, bool whole);

/* Whether the ops from `first` to before `end` hold layers. */
bool survey_is_layered(struct survey *survey, const struct op *ops, size_t first, size_t end);
