/* The bytes of weights that a step's kernels point to. */
#pragma once

#include <glib.h>

#include "steps/census.h"
#include "steps/window.h"
#include "timeline/memory.h"

struct weight_use {
	uint64_t bytes; /* 0 if the step shows no sweep over weights */
	/* The lesser of: launches whose arguments were read; resident bytes that any step has used
	 */
	double coverage;
	bool opaque; /* the arguments of most launches were not read */
};

struct weigher {
	struct memory *memory;
	struct census census;
	GArray *last_use;   /* weight id -> serial of a step */
	GPtrArray *devices; /* that held the weights of any step so far */
	uint64_t serial;
	uint64_t last_shape;
	struct weight_use last;
};

void weigher_init(struct weigher *weigher, struct memory *memory);
void weigher_clear(struct weigher *weigher);

struct weight_use weigher_weigh(struct weigher *weigher, const struct window *step);
