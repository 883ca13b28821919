/* A map from handles to objects. Anyone may read at any time; writers hold a lock of their own.
 * Nothing is removed or freed, so that a reader never meets dead memory: objects carry their own
 * sign of life, and are used again when their handle is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "recorder/shared.h"

struct table_block {
	struct table_block *previous;
	size_t mask;
	size_t count;
	struct table_slot {
		const void *key;
		void *value;
	} slot[];
};

struct table {
	struct table_block *block;
	struct table_block *forgotten; /* the parent's, so that no leak checker reports them */
};

static inline uint32_t table_hash(uint64_t key)
{
	return (key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
}

/* A key for some bytes: their 64-bit FNV-1a, which goes on from `before` unless that is NULL. */
static inline const void *table_key(const void *before, const void *data, size_t bytes)
{
	uint64_t hash = before ? (uintptr_t)before : UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < bytes; i++)
		hash = (hash ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
	return (const void *)(uintptr_t)hash;
}

static ALWAYS_INLINE void *table_find(const struct table *table, const void *key)
{
	const struct table_block *block = shared_load(table->block);

	if (unlikely(!block))
		return NULL;
	for (size_t i = table_hash((uintptr_t)key);; i++) {
		const struct table_slot *slot = &block->slot[i & block->mask];
		const void *found = shared_load(slot->key);

		if (likely(found == key))
			return shared_load(slot->value);
		if (!found)
			return NULL;
	}
}

/* False if there is no memory or the key is NULL. */
bool table_set(struct table *table, const void *key, void *value);

/* The key's object; a zeroed one of `bytes` is made if it has none. NULL as table_set() fails. */
void *table_obtain(struct table *table, const void *key, size_t bytes);

/* For the child of a fork. */
void table_forget(struct table *table);
