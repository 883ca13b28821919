#include "read/record-queue.h"

#include "read/record-copy.h"

/* Above the largest record of a log. */
#define BLOCK_BYTES (256 << 10)

struct entry {
	size_t bytes;
	struct record record; /* and what it points to */
};

struct record_block {
	struct record_block *next;
	size_t head, end;
	char entries[BLOCK_BYTES];
};

static void blocks_free(struct record_block *block)
{
	for (struct record_block *next; block; block = next) {
		next = block->next;
		g_free(block);
	}
}

void record_queue_clear(struct record_queue *queue)
{
	blocks_free(queue->first);
	blocks_free(queue->spare);
}

static void queue_add_block(struct record_queue *queue)
{
	struct record_block *block = queue->spare ?: g_new(struct record_block, 1);

	queue->spare = queue->spare ? block->next : NULL;
	block->next = NULL;
	block->head = block->end = 0;
	*(queue->first ? &queue->last->next : &queue->first) = block;
	queue->last = block;
}

void record_queue_push(struct record_queue *queue, const struct record *record)
{
	size_t bytes = offsetof(struct entry, record) + record_copy_bytes(record);

	if (!queue->first || queue->last->end + bytes > BLOCK_BYTES)
		queue_add_block(queue);

	struct entry *entry = (struct entry *)(queue->last->entries + queue->last->end);

	entry->bytes = bytes;
	record_copy_into(&entry->record, record);
	queue->last->end += bytes;
	queue->bytes += bytes;
	queue->length++;
}

static struct entry *block_head(struct record_block *block)
{
	return (struct entry *)(block->entries + block->head);
}

struct record *record_queue_head(const struct record_queue *queue)
{
	return queue->first ? &block_head(queue->first)->record : NULL;
}

void record_queue_drop(struct record_queue *queue)
{
	struct record_block *block = queue->first;
	size_t bytes = block_head(block)->bytes;

	queue->length--;
	queue->bytes -= bytes;
	block->head += bytes;
	if (block->head < block->end)
		return;
	queue->first = block->next;
	block->next = queue->spare;
	queue->spare = block;
}
