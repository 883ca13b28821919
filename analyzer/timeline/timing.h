/* Gives the ops of one batch after another their times and their waiters. It alone touches the
 * contexts' clocks and the costs of their marks. */
#pragma once

#include "timeline/batch.h"
#include "timeline/memory.h"

struct timing {
	const struct catalog *catalog;
	const struct memory *memory;
	int64_t clock_error_ns; /* the largest so far */
};

/* Takes the records that the analyses get. The catalog has seen them. */
void timing_add_record(const struct timing *timing, const struct record *record);
void timing_complete(struct timing *timing, struct op_batch *batch);
