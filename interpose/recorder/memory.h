/* The program's live allocations. Readers take no lock unless they meet a writer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputap/record.h"
#include "recorder/shared.h"

struct allocation {
	uint64_t address;
	uint64_t bytes;
	uint32_t context; /* whose end frees it; 0 for none */
	uint16_t device;
	uint16_t kind; /* enum memory_kind */
};

/* Sorted by address and disjoint; the capacity is a power of two, and the items past the count are
 * empty. Outgrown lists are kept, for readers that are still in them. */
struct allocation_list {
	struct allocation_list *previous;
	size_t capacity;
	size_t count;
	struct allocation item[];
};

struct allocation_set {
	struct allocation_list *list;
	uint32_t version; /* odd during a change */
	uint64_t lowest;  /* every address that was ever in the set is in lowest + [0, span) */
	uint64_t span;
};

/* Device and managed memory. */
extern struct allocation_set device_memory __attribute__((visibility("hidden")));

/* Replaces whatever it overlaps. */
void memory_add(const struct allocation *allocation);

/* Removes the allocation at `address` if `bytes` is 0, else all in the range. `removed` is left
 * alone if there is none. */
void memory_remove(uint64_t address, uint64_t bytes, struct allocation *removed);

/* Removes one of a context's allocations; false when none is left. */
bool memory_remove_owned(uint32_t context, struct allocation *removed);

bool memory_find(uint64_t address, struct allocation *found);

/* Whether a word points into device memory. `hint` remembers where, for the next time. */
bool memory_is_on_device(uint64_t word, uint32_t *hint);

/* For the child of a fork. */
void memory_forget(void);
