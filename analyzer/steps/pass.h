/* A run of one lane's ops that holds at most one forward pass. */
#pragma once

#include <glib.h>
#include <stddef.h>

#include "steps/op-list.h"
#include "timeline/graph.h"

#define NO_OP SIZE_MAX

/* This many weights are evidence; fewer may be tables that all layers share. */
#define SWEEP_WEIGHTS 4

/* This many uploads are a pass's inputs, or a sampler's settings. */
#define INPUT_UPLOADS 4

struct pass {
	struct op_list *ops; /* with their references */
	/* The model's layers lie from `body` to `body_last`. NO_OP if there are none. */
	size_t body, body_last;
	bool swept;  /* they were found by their weights, and take in the head */
	bool drafts; /* a layer after them ran several times */

	bool labelled; /* it may have ranges among its ops */
	size_t burden; /* the memory that it holds, in ops */

	/* pass_frame() sets all from here on. The order is load, lead, inputs, body, tail, result,
	 * trail. */
	size_t load_first, load_last; /* uploads of weights, or NO_OP */
	size_t lead;		      /* the first input or kernel after them */
	size_t begin;		      /* the first of its own, should it follow a pause */
	size_t result;		      /* the last copy of its output, or else its last kernel */
	uint64_t output_bytes;
	uint64_t first_output_bytes; /* of the first copy */
	uint64_t output_address;     /* on the host; 0 if not known */
	uint64_t shape;		     /* equal for passes that launch the same */
	uint32_t stray_outputs;	     /* read back on another stream amid its layers */
	uint32_t late_launches;	     /* after its result */
	bool has_output;	     /* whose size a trace may not give */
	bool copies_state;	     /* on the device, a piece at a time, after its result */
	bool setup_before, setup_after, reset_after;
	bool lossy;
};

static inline const struct op *pass_op(const struct pass *pass, size_t index)
{
	return &pass->ops->data[index];
}

static inline bool op_reads_back(const struct op *op)
{
	return op->kind == OP_READ_BACK ||
	       (op->kind == OP_GRAPH && op->graph && op->graph->read_backs);
}

/* If the pass has no output, takes from `next` the read-backs that another thread or stream made of
 * it after `next` had begun. Both are framed, before and after. Only a pass that sampled takes any
 * from further on than the adjacent one. */
void pass_adopt_output(struct pass *pass, struct pass *next, bool adjacent);

/* Has the first pass of a trace begin after any wait for work that the trace does not hold. */
void pass_skip_unseen_work(struct pass *pass);

void pass_frame(struct pass *pass);
