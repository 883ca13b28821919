/* The record fields of launches, copies and memsets, whether they are calls or a graph's nodes. */
#pragma once

#include "recorder/arguments.h"

#define LAUNCH_FIELDS (LAUNCH_SHARED_BYTES + 1)
#define COPY_FIELDS (COPY_FROM + 1)
#define MEMSET_FIELDS (MEMSET_TO + 1)

/* A copy, with its ends looked up. */
struct route {
	enum direction direction;
	bool pageable;
	bool completes; /* a synchronous call is sure to return only once it is done */
};

/* `may_ask` allows a question to the library about an address that is in no known allocation. */
struct route route_find(const struct vendor_api *vendor, const struct op_copy *copy, bool may_ask);

static ALWAYS_INLINE void launch_fill(uint64_t *field, const struct op_launch *launch,
				      const struct kernel *kernel)
{
	field[LAUNCH_KERNEL] = kernel ? kernel->id : 0;
	field[LAUNCH_GRID_X] = launch->grid.x;
	field[LAUNCH_GRID_Y] = launch->grid.y;
	field[LAUNCH_GRID_Z] = launch->grid.z;
	field[LAUNCH_BLOCK_X] = launch->block.x;
	field[LAUNCH_BLOCK_Y] = launch->block.y;
	field[LAUNCH_BLOCK_Z] = launch->block.z;
	field[LAUNCH_SHARED_BYTES] = launch->shared_bytes;
}

/* The entry has its call fields, and room for arguments_most_pointers(). */
static ALWAYS_INLINE void launch_fill_entry(struct ring_entry *entry,
					    const struct op_launch *launch,
					    const struct kernel *kernel,
					    const struct arguments *arguments)
{
	launch_fill(entry->word, launch, kernel);
	if (unlikely(arguments->opaque))
		entry->word[CALL_FLAGS] |= FLAG_OPAQUE;
	entry->pointer_count = arguments_scan(arguments, &entry->word[LAUNCH_FIELDS]);
}

static inline uint32_t launch_shape(const struct op_launch *launch)
{
	return sampler_shape(launch->function, launch->grid.x, launch->grid.y);
}

/* Adds to the flags, which must be set. */
void copy_fill(uint64_t *field, const struct op_copy *copy, struct route route);
void memset_fill(uint64_t *field, const struct op_memory *memory);
