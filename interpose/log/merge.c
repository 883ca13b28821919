#include "log/merge.h"
#include "gputap/order.h"

#include <stdlib.h>
#include <string.h>

#define SNAPSHOT_TRIES 50

/* The unread part of a block. */
struct span {
	const char *block;
	uint64_t ticket;
	uint32_t thread;
	uint32_t index;
	uint32_t end;
};

/* A thread's spans, oldest first. */
struct lane {
	uint64_t end_ticks; /* of its next entry */
	const struct ring_entry *entry;
	struct span *span;
	struct span *spans_end;
};

struct merge {
	const struct ring_file *file;
	const struct tick_map *ticks;
	struct tick_line line;
	uint64_t until_ticks;
	uint64_t scanned_ticks; /* an entry that ends later than this has a bad stamp */
	uint64_t dropped[RING_LOSS_CAUSES];
	size_t span_count;
	size_t lane_count;
	struct record record;
	void *copy; /* a snapshot's tick map and blocks */
	struct ring_checkpoint progress;
	struct span spans[RING_BLOCKS];
	struct lane lanes[RING_BLOCKS]; /* a heap, earliest first */
	uint64_t fields[RECORD_FIELDS];
	char text[RING_BLOCK_BYTES];
};

struct merge *merge_new(const struct ring_file *file)
{
	struct merge *merge = calloc(1, sizeof(*merge));

	if (!merge)
		return NULL;
	merge->file = file;
	merge->ticks = &file->ticks;
	merge->progress = file->checkpoints[atomic_load(&file->checkpoint_count) % 2];
	return merge;
}

void merge_free(struct merge *merge)
{
	if (merge)
		free(merge->copy);
	free(merge);
}

struct ring_checkpoint *merge_progress(struct merge *merge)
{
	return &merge->progress;
}

/* Blocks taken after `last_ticket` are left out, since the block before one may have been looked at
 * before it was finished. */
static void merge_find_span(struct merge *merge, uint32_t index, uint64_t last_ticket)
{
	const struct ring_block_state *state = &merge->file->states[index];
	struct ring_position *position = &merge->progress.positions[index];
	struct span span = {.block = merge->file->blocks[index], .index = index};

	span.ticket = atomic_load(&state->ticket);
	span.thread = atomic_load(&state->thread);
	span.end = atomic_load(&state->used);
	if (span.ticket == 0 || span.ticket > last_ticket || span.end > RING_BLOCK_BYTES ||
	    span.ticket != atomic_load(&state->ticket))
		return;
	if (position->ticket != span.ticket)
		*position = (struct ring_position){.ticket = span.ticket};
	if (position->offset < span.end && position->offset % 8 == 0)
		merge->spans[merge->span_count++] = span;
}

static int span_compare(const void *left, const void *right)
{
	const struct span *a = left;
	const struct span *b = right;

	if (a->thread != b->thread)
		return a->thread < b->thread ? -1 : 1;
	return ORDER(a->ticket, b->ticket);
}

static void merge_find_spans(struct merge *merge)
{
	uint64_t last_ticket = atomic_load(&merge->file->tickets);
	uint32_t limit = atomic_load(&merge->file->block_limit);

	for (int cause = 0; cause < RING_LOSS_CAUSES; cause++)
		merge->dropped[cause] = atomic_load(&merge->file->dropped[cause]);
	merge->span_count = 0;
	for (uint32_t i = 0; i < limit && i < RING_BLOCKS; i++)
		merge_find_span(merge, i, last_ticket);
	qsort(merge->spans, merge->span_count, sizeof(*merge->spans), span_compare);
}

/* Finds the lane's next entry; false if it has none. The rest of a block that makes no sense is
 * given up, and counted as one loss. */
static bool merge_load_lane(struct merge *merge, struct lane *lane)
{
	for (; lane->span < lane->spans_end; lane->span++) {
		uint64_t *offset = &merge->progress.positions[lane->span->index].offset;
		size_t left = lane->span->end - *offset;
		const struct ring_entry *entry = (const void *)(lane->span->block + *offset);

		if (left >= sizeof(*entry) && ring_entry_size(entry) <= left &&
		    entry->field_count <= RING_MAX_FIELDS) {
			lane->entry = entry;
			lane->end_ticks = entry->end_ticks;
			return true;
		}
		merge->progress.reported[LOSS_RING_FULL] -= left > 0;
		*offset = lane->span->end;
	}
	return false;
}

static void merge_sift_down(struct merge *merge, size_t at)
{
	struct lane *lanes = merge->lanes;

	for (size_t child; (child = 2 * at + 1) < merge->lane_count; at = child) {
		if (child + 1 < merge->lane_count &&
		    lanes[child + 1].end_ticks < lanes[child].end_ticks)
			child++;
		if (lanes[at].end_ticks <= lanes[child].end_ticks)
			return;

		struct lane lane = lanes[at];

		lanes[at] = lanes[child];
		lanes[child] = lane;
	}
}

static void merge_form_lanes(struct merge *merge)
{
	struct span *end = merge->spans + merge->span_count;

	merge->lane_count = 0;
	for (struct span *span = merge->spans; span < end;) {
		struct lane lane = {.span = span};

		while (span < end && span->thread == lane.span->thread)
			span++;
		lane.spans_end = span;
		if (merge_load_lane(merge, &lane))
			merge->lanes[merge->lane_count++] = lane;
	}
	for (size_t i = merge->lane_count / 2; i-- > 0;)
		merge_sift_down(merge, i);
}

void merge_scan(struct merge *merge, uint64_t until_ticks)
{
	merge_find_spans(merge);
	merge->until_ticks = until_ticks;
	merge->scanned_ticks = tick_point_take().ticks;
	merge->line = (struct tick_line){0};
	merge_form_lanes(merge);
}

static bool merge_copy_spans(struct merge *merge)
{
	merge->copy = malloc(sizeof(struct tick_map) + merge->span_count * RING_BLOCK_BYTES);
	if (!merge->copy)
		return false;

	char *block = mempcpy(merge->copy, merge->ticks, sizeof(struct tick_map));

	merge->ticks = merge->copy;
	for (size_t i = 0; i < merge->span_count; i++, block += RING_BLOCK_BYTES)
		merge->spans[i].block = memcpy(block, merge->spans[i].block, merge->spans[i].end);
	return true;
}

/* A block with unread entries is reused only after a new checkpoint, so a copy made within one is
 * whole. */
struct merge *merge_snapshot(const struct ring_file *file)
{
	for (int i = 0; i < SNAPSHOT_TRIES; i++) {
		uint64_t checkpoint = atomic_load(&file->checkpoint_count);
		struct merge *merge = merge_new(file);

		if (!merge)
			return NULL;
		if (!atomic_load(&file->waiting))
			merge_find_spans(merge);

		bool copied = merge_copy_spans(merge);

		atomic_thread_fence(memory_order_acquire);
		if (copied && checkpoint == atomic_load(&file->checkpoint_count)) {
			merge->file = NULL;
			merge->until_ticks = UINT64_MAX;
			merge_form_lanes(merge);
			return merge;
		}
		merge_free(merge);
	}
	return NULL;
}

static const uint64_t *merge_pad_fields(struct merge *merge, const uint64_t *fields, size_t count)
{
	if (count >= RECORD_FIELDS)
		return fields;
	memset(merge->fields, 0, sizeof(merge->fields));
	return memcpy(merge->fields, fields, count * sizeof(*fields));
}

static const struct record *merge_peek_entry(struct merge *merge, const struct lane *lane)
{
	const struct ring_entry *entry = lane->entry;
	const uint64_t *pointers = entry->word + entry->field_count;
	int64_t end_ns = merge->progress.last_end_ns;

	if (entry->end_ticks)
		end_ns = tick_map_convert(merge->ticks, &merge->line, entry->end_ticks);
	if (entry->text_bytes)
		memcpy(merge->text, pointers + entry->pointer_count, entry->text_bytes);
	merge->text[entry->text_bytes] = '\0';
	merge->record = (struct record){
		.type = entry->type,
		.thread = lane->span->thread,
		.begin_ns = entry->begin_ticks ? tick_map_convert(merge->ticks, &merge->line,
								  entry->begin_ticks)
					       : end_ns,
		.end_ns = end_ns,
		.serial = entry->serial,
		.value = entry->value,
		/* The encoder, which is in a hurry, needs no padding. */
		.field = merge->copy ? merge_pad_fields(merge, entry->word, entry->field_count)
				     : entry->word,
		.pointers = pointers,
		.text = merge->text,
		.field_count = entry->field_count,
		.pointer_count = entry->pointer_count,
	};
	return &merge->record;
}

static const struct record *merge_peek_loss(struct merge *merge)
{
	for (uint64_t cause = 0; cause < RING_LOSS_CAUSES; cause++) {
		if (merge->dropped[cause] == merge->progress.reported[cause])
			continue;
		merge->record = (struct record){
			.type = RECORD_LOSS,
			.begin_ns = merge->progress.last_end_ns,
			.end_ns = merge->progress.last_end_ns,
			.value = merge->dropped[cause] - merge->progress.reported[cause],
			.field = merge_pad_fields(merge, &cause, 1),
			.pointers = merge->fields,
			.text = "",
			.field_count = 1,
		};
		return &merge->record;
	}
	return NULL;
}

const struct record *merge_peek(struct merge *merge)
{
	uint64_t end_ticks = merge->lanes[0].end_ticks;

	if (end_ticks > merge->until_ticks && end_ticks <= merge->scanned_ticks)
		merge->lane_count = 0;
	return merge->lane_count ? merge_peek_entry(merge, merge->lanes) : merge_peek_loss(merge);
}

size_t merge_advance(struct merge *merge)
{
	struct lane *lane = merge->lanes;

	if (merge->lane_count == 0) {
		merge->progress.reported[merge->record.field[LOSS_CAUSE]] += merge->record.value;
		return 0;
	}

	size_t bytes = ring_entry_size(lane->entry);

	merge->progress.last_end_ns = merge->record.end_ns;
	merge->progress.positions[lane->span->index].offset += bytes;
	if (!merge_load_lane(merge, lane))
		*lane = merge->lanes[--merge->lane_count];
	merge_sift_down(merge, 0);
	return bytes;
}
