/* A run of one lane's ops that holds at most one forward pass. */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "timeline/graph.h"

#define NO_OP SIZE_MAX

/* This many weights are evidence; fewer may be tables that all layers share. */
#define SWEEP_WEIGHTS 4

struct pass {
	GArray *ops; /* with their references */
	/* The model's layers lie from `body` to `body_last`. NO_OP if there are none. */
	size_t body, body_last;

	/* Set by pass_frame(): the order is load, lead, inputs, body, tail, result, trail. */
	size_t load_first, load_last; /* uploads of weights, or NO_OP */
	size_t begin;		      /* the first input or kernel after them */
	size_t result;		      /* the last copy of its output, or else its last kernel */
	uint64_t output_bytes;
	uint64_t output_address; /* on the host; 0 if not known */
	uint64_t inner_bytes;	 /* of the read-back amid its layers, if there is just one */
	bool copies_state;	 /* on the device, a piece at a time, after its result */
	bool setup_before, setup_after, reset_after;
	bool lossy;
};

static inline const struct op *pass_op(const struct pass *pass, size_t index)
{
	return &g_array_index(pass->ops, struct op, index);
}

void pass_frame(struct pass *pass);
void pass_clear(struct pass *pass);
