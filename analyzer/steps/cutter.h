/* Cuts one lane's ops into forward passes.
 *
 * Where kernels' pointers are known, a pass is one sweep over the weights. Elsewhere it is one body
 * of layers. Either way the cut is made in the joint between two of them. Names play no part. */
#pragma once

#include "steps/op-pool.h"
#include "steps/pass.h"
#include "timeline/timeline.h"

/* Takes over the pass. */
typedef void pass_sink(void *data, struct pass *pass);

struct cutter;

/* The passes' lists come from `pool`. */
struct cutter *cutter_new(const struct timeline *timeline, struct op_pool *pool, pass_sink *sink,
			  void *data);
void cutter_free(struct cutter *cutter);

/* Takes over the op's references. */
void cutter_add(struct cutter *cutter, const struct op *op);
void cutter_finish(struct cutter *cutter);
