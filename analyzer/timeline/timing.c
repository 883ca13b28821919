#include "timeline/timing.h"

#include "timeline/bounds.h"
#include "timeline/runs.h"
#include "timeline/waiters.h"

void timing_add_record(const struct timing *timing, const struct record *record)
{
	const struct catalog_register *contexts = &timing->catalog->contexts;
	const uint64_t *field = record->field;

	if (record->type == RECORD_ANCHOR) {
		struct context *context = register_find(contexts, field[CLOCK_CONTEXT]);

		device_clock_observe(&context->clock, device_time_limited(record->value),
				     time_limited(record->begin_ns), time_limited(record->end_ns));
	} else if (record->type == RECORD_CALIBRATION) {
		struct context *context = register_find(contexts, field[CALIBRATION_CONTEXT]);

		context->mark_cost_ns = MIN(field[CALIBRATION_MARK_DEVICE_NS], COST_LIMIT_NS);
		context->mark_host_ns = MIN(field[CALIBRATION_MARK_HOST_NS], COST_LIMIT_NS);
	}
}

/* The nodes outgrow the caches, so all that follows from their bounds is found in one pass. */
static void draw_conclusions(const struct timing *timing, struct op_batch *batch)
{
	const struct node *own = batch_own(batch), *own_end = own + batch->count;
	struct waiter_search search = {own_end + batch->lookahead, NULL};

	for (size_t i = BATCH_CAPACITY; i-- > batch->first_resolved && batch->resolved[i] >= own;) {
		struct node *node = batch_visit(batch, i, -1);
		struct op *op = &node->op;

		bounds_find_delay(node);
		if (node->run_behind && node_before(node) < own_end)
			runs_fill(node, own);
		waiters_find(&search, node);
		if (op->kind == OP_UPLOAD && op->copy.upload &&
		    memory_upload_is_load(timing->memory, op->copy.upload))
			op->flags |= OP_LOAD;
	}
}

void timing_complete(struct timing *timing, struct op_batch *batch)
{
	runs_find(batch);

	int64_t error_ns = bounds_resolve(batch);

	timing->clock_error_ns = MAX(timing->clock_error_ns, error_ns);
	draw_conclusions(timing, batch);
}
