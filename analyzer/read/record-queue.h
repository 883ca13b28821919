/* Holds copies of records in order, in large blocks that are used again. */
#pragma once

#include <glib.h>

#include "gputap/record.h"

/* Empty when all zeros. */
struct record_queue {
	size_t length, bytes;
	struct record_block *first, *last, *spare;
};

void record_queue_clear(struct record_queue *queue);
void record_queue_push(struct record_queue *queue, const struct record *record);
/* The oldest, which may be changed and stays in place until it is dropped. NULL if there is none.
 */
struct record *record_queue_head(const struct record_queue *queue);
void record_queue_drop(struct record_queue *queue);
