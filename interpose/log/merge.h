/* Reads a ring's entries as records, merging threads by end time. Safe on any ring. */
#pragma once

#include "log/ring-file.h"

struct merge;

/* Starts at the ring's current checkpoint. NULL if memory is short. */
struct merge *merge_new(const struct ring_file *file);
void merge_free(struct merge *merge);

/* Everything that is committed and not yet in the log, copied so that it outlives the mapping. Safe
 * while the ring's process runs. NULL if memory is short or the ring would not hold still. */
struct merge *merge_snapshot(const struct ring_file *file);

/* Looks for new entries. Those that end after `until_ticks`, which the caller read beforehand, wait
 * for the next scan: one that they follow from may have been committed unseen during this one. */
void merge_scan(struct merge *merge, uint64_t until_ticks);

/* The next record of the scan, or NULL; drops come last, as RECORD_LOSS. Valid until the next call.
 */
const struct record *merge_peek(struct merge *merge);

/* Moves past the record last peeked at, and returns how many bytes of the ring it took. */
size_t merge_advance(struct merge *merge);

/* How far the merge has got. It leaves what concerns the log to the caller. */
struct ring_checkpoint *merge_progress(struct merge *merge);
