#include "timeline/timing.h"

#include "timeline/bounds.h"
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

void timing_complete(struct timing *timing, struct op_batch *batch)
{
	int64_t error_ns = bounds_resolve(batch);

	timing->clock_error_ns = MAX(timing->clock_error_ns, error_ns);
	waiters_find(batch);
	for (size_t i = batch->first_resolved; i < BATCH_CAPACITY; i++) {
		struct op *op = &batch->resolved[i]->op;

		if (op->kind == OP_UPLOAD && op->copy.upload &&
		    memory_upload_is_load(timing->memory, op->copy.upload))
			op->flags |= OP_LOAD;
	}
}
