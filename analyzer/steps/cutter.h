/* Cuts one lane's ops into forward passes.
 *
 * Copies to and from the host split the ops into segments: uploads, then kernels, then read-backs.
 * A pass begins anew with a segment that goes back to weights which the pass has used already or,
 * where pointers are not known, with a second segment that holds a model's layers. The cut is made
 * in the joint between the two bodies, after the old one's output. Names play no part. */
#pragma once

#include "steps/pass.h"
#include "timeline/memory.h"

/* Takes over the pass. */
typedef void pass_sink(void *data, struct pass *pass);

struct cutter;

struct cutter *cutter_new(const struct memory *memory, pass_sink *sink, void *data);
void cutter_free(struct cutter *cutter);

/* Takes over the op's references. */
void cutter_add(struct cutter *cutter, const struct op *op);
void cutter_finish(struct cutter *cutter);
