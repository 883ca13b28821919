/* What memory.c, which follows uploads, shares with operands.c, which follows launches. */
#pragma once

#include <glib.h>

#include "map/word-map.h"
#include "timeline/courier.h"
#include "timeline/memory.h"

#define CACHE_BITS 12
#define FOUND_BITS 8
/* Loading runs a cast or a repack or two on each upload; a forward pass runs many kernels. */
#define IN_USE_LAUNCHES 8

struct upload {
	uint64_t address, bytes;
	uint64_t serial;
	bool live;
	bool moved; /* it was on its way to another place on the device */
};

/* Where a large upload went, whether or not it may be a resident weight. */
struct slot {
	uint64_t address, bytes, source;
	/* The bytes of its last fill before it streamed; 0 if that was on its way elsewhere. */
	uint64_t lasting_bytes;
	unsigned changes;    /* refills in a row from another source */
	uint64_t first_read; /* the number of the first launch since the last fill; else 0 */
	bool streams;	     /* it has had a weight */
	uint32_t weight;
};

struct allocation {
	uint64_t address, bytes;
	uint64_t serial;
	struct device *device;
	uint64_t first_loaded, first_used, died; /* in uploads seen */
	unsigned launches;			 /* since its last upload */
	bool feeds_loader; /* its only launch looked like a cast or a repack */
	bool has_index;	   /* an upload too small to be a weight */
	bool streams; /* a slot of it does, so its slots change all the time, and are never cached
		       */
	bool used, in_service; /* by any kernel; by a pass */
	GTree *uploads;	       /* address -> id, of live ones that may be weights */
	GTree *cuts;	       /* address -> weight id */
	GTree *slots;	       /* address -> struct slot */
	GTree *spots;	       /* address -> spot id */
};

struct piece {
	struct allocation *allocation;
	uint64_t address;
	uint32_t upload; /* that it starts in; 0 if streamed */
	uint64_t bytes, bytes_revision;
};

/* What a pointer led to, while `layout` stays the same. */
struct cached {
	uint64_t pointer, layout;
	struct allocation *allocation;
	struct slot *slot; /* only where there is no resident weight */
	uint32_t weight;
};

/* What the address of a copy led to, while no allocation comes or goes. */
struct found {
	uint64_t address, allocation_changes;
	struct allocation *allocation;
	uint32_t spot; /* 0 until it has one */
};

/* The analyses see the first group, and an allocation once it has uploads or spots: all of it but
 * `launches` and the flags. Of a slot they see `lasting_bytes`. memory_claim()
 * comes before each change to those. */
struct memory {
	GPtrArray *loaded; /* the allocations that ever had weights, which outlive their release */
	GArray *uploads, *pieces;
	uint64_t revision;
	struct operands *operands;

	struct cached cache[1 << CACHE_BITS]; /* here, to keep the groups' cache lines apart */
	struct courier *courier;
	GTree *allocations; /* address -> the live ones */
	struct found found[1 << FOUND_BITS];
	uint64_t allocation_changes;
	struct word_map sources; /* host address -> streamed weight id */
	uint64_t upload_count, launch_count, layout;
	unsigned fresh; /* small uploads in a row, with no launch since */
};

static inline void memory_claim(struct memory *memory)
{
	courier_wait(memory->courier);
}

GTree *tree_new(GDestroyNotify value_free);
/* The last node at or below `address`. The tree may be NULL. */
GTreeNode *tree_floor(GTree *tree, uint64_t address);

static inline GTreeNode *tree_above(GTree *tree, uint64_t address)
{
	return tree ? g_tree_upper_bound(tree, GSIZE_TO_POINTER(address)) : NULL;
}

static inline uint64_t node_address(GTreeNode *node)
{
	return GPOINTER_TO_SIZE(g_tree_node_key(node));
}

static inline uint32_t node_id(GTreeNode *node)
{
	return GPOINTER_TO_UINT(g_tree_node_value(node));
}

static inline struct upload *upload_get(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->uploads, struct upload, id);
}

static inline struct upload *upload_of(const struct memory *memory, GTreeNode *node)
{
	return upload_get(memory, node_id(node));
}

static inline struct piece *piece_get(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->pieces, struct piece, id);
}

void allocation_unref(void *allocation);
struct found *address_resolve(struct memory *memory, uint64_t address);
/* NULL if the address is in none. */
struct slot *allocation_slot(const struct allocation *allocation, uint64_t address);

void pointer_look_up(struct memory *memory, uint64_t pointer, struct cached *cached);

static inline const struct cached *pointer_resolve(struct memory *memory, uint64_t pointer)
{
	struct cached *cached = &memory->cache[pointer * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];

	if (G_UNLIKELY(cached->pointer != pointer || cached->layout != memory->layout))
		pointer_look_up(memory, pointer, cached);
	return cached;
}

/* Ahead of each launch, while `fresh` is not 0. */
void memory_retract_fresh_inputs(struct memory *memory, const uint64_t *pointers, size_t count);
/* A launch points into the allocation; `again` if an earlier pointer of it just did.
 * It makes no difference once `launches` has reached IN_USE_LAUNCHES. */
void allocation_note_use(struct memory *memory, struct allocation *allocation, bool again);

struct operands *operands_new(void);
void operands_free(struct operands *all);
/* A copy reads or writes at this address, as one does with inputs and results. */
void operands_note_copy(struct memory *memory, uint64_t address);
