#include "recorder/table.h"

#include <stdlib.h>

#define FIRST_SLOTS 64

static void block_set(struct table_block *block, const void *key, void *value)
{
	size_t i = table_hash((uintptr_t)key) & block->mask;

	while (block->slot[i].key && block->slot[i].key != key)
		i = (i + 1) & block->mask;
	block->count += !block->slot[i].key;
	shared_store(block->slot[i].value, value);
	shared_store(block->slot[i].key, key);
}

static struct table_block *block_new(struct table_block *previous, size_t slots)
{
	struct table_block *block = calloc(1, sizeof(*block) + slots * sizeof(block->slot[0]));

	if (block) {
		block->previous = previous;
		block->mask = slots - 1;
	}
	return block;
}

static bool table_grow(struct table *table)
{
	struct table_block *old = table->block;
	struct table_block *block =
		block_new(old ? old : table->forgotten, old ? 2 * (old->mask + 1) : FIRST_SLOTS);

	if (!block)
		return false;
	for (size_t i = 0; old && i <= old->mask; i++)
		if (old->slot[i].key)
			block_set(block, old->slot[i].key, old->slot[i].value);
	shared_store(table->block, block);
	return true;
}

bool table_set(struct table *table, const void *key, void *value)
{
	bool crowded = !table->block || table->block->count > table->block->mask / 4;

	if (!key || (crowded && !table_grow(table)))
		return false;
	block_set(table->block, key, value);
	return true;
}

void *table_obtain(struct table *table, const void *key, size_t bytes)
{
	void *object = table_find(table, key);

	if (object)
		return object;
	object = calloc(1, bytes);
	if (object && table_set(table, key, object))
		return object;
	free(object);
	return NULL;
}

void table_forget(struct table *table)
{
	if (table->block)
		*table = (struct table){.forgotten = table->block};
}
