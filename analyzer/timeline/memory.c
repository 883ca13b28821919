#include "timeline/memory.h"

#include <glib.h>

/* Loading runs a cast or a repack or two on each upload; a forward pass runs many kernels. */
#define IN_USE_LAUNCHES 8
/* The most uploads that feed one pass. */
#define INPUT_UPLOADS 16
/* Ids come at most this many uploads ahead of the kernel that looks them up. */
#define FRESH_UPLOADS 4
#define INDEX_MAX_BYTES 64
#define STREAMED_MIN_BYTES 32768
#define CACHE_BITS 12

struct upload {
	uint64_t address, bytes;
	uint64_t serial;
	bool live;
};

struct slot {
	uint64_t address, bytes, source;
	unsigned changes; /* refills in a row from another source */
	uint32_t weight;
};

struct allocation {
	uint64_t address, bytes;
	struct device *device;
	uint64_t first_loaded, first_used, died; /* in uploads seen */
	unsigned launches;			 /* since its last upload */
	bool has_index;				 /* an upload too small to be a weight */
	bool used, in_service;			 /* by any kernel; by a pass */
	GTree *uploads; /* address -> id, of live ones that may be weights */
	GTree *cuts;	/* address -> weight id */
	GTree *slots;	/* address -> struct slot */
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
	uint32_t weight;
};

struct memory {
	GTree *allocations; /* address -> the live ones */
	GPtrArray *loaded;  /* those that ever had weights, which outlive their release */
	GArray *uploads, *pieces;
	GHashTable *sources; /* host address -> streamed weight id */
	uint64_t upload_count, revision, layout;
	unsigned fresh; /* small uploads in a row, with no launch since */
	struct cached cache[1 << CACHE_BITS];
};

static int address_compare(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return (a > b) - (a < b);
}

static GTree *tree_new(GDestroyNotify value_free)
{
	return g_tree_new_full(address_compare, NULL, NULL, value_free);
}

/* The last node at or below `address`. */
static GTreeNode *tree_floor(GTree *tree, uint64_t address)
{
	if (!tree)
		return NULL;

	GTreeNode *above = g_tree_upper_bound(tree, GSIZE_TO_POINTER(address));

	return above ? g_tree_node_previous(above) : g_tree_node_last(tree);
}

static void allocation_clear(void *data)
{
	struct allocation *allocation = data;

	g_clear_pointer(&allocation->uploads, g_tree_unref);
	g_clear_pointer(&allocation->cuts, g_tree_unref);
	g_clear_pointer(&allocation->slots, g_tree_unref);
}

static void allocation_unref(void *allocation)
{
	g_rc_box_release_full(allocation, allocation_clear);
}

struct memory *memory_new(void)
{
	struct memory *memory = g_new0(struct memory, 1);

	memory->allocations = tree_new(allocation_unref);
	memory->loaded = g_ptr_array_new_with_free_func(allocation_unref);
	/* Id 0 is "none" in both. */
	memory->uploads = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct upload)), 1);
	memory->pieces = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct piece)), 1);
	memory->sources = g_hash_table_new(NULL, NULL);
	memory->revision = memory->layout = 1;
	return memory;
}

void memory_free(struct memory *memory)
{
	g_tree_unref(memory->allocations);
	g_ptr_array_unref(memory->loaded);
	g_array_unref(memory->uploads);
	g_array_unref(memory->pieces);
	g_hash_table_unref(memory->sources);
	g_free(memory);
}

static struct upload *upload_get(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->uploads, struct upload, id);
}

static struct upload *upload_of(const struct memory *memory, GTreeNode *node)
{
	return upload_get(memory, GPOINTER_TO_UINT(g_tree_node_value(node)));
}

static struct piece *piece_get(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->pieces, struct piece, id);
}

static struct allocation *allocation_find(const struct memory *memory, uint64_t address)
{
	GTreeNode *node = tree_floor(memory->allocations, address);
	struct allocation *allocation = node ? g_tree_node_value(node) : NULL;

	return allocation && address - allocation->address < allocation->bytes ? allocation : NULL;
}

static bool held_only_inputs(const struct allocation *allocation)
{
	return allocation->uploads && !g_tree_nnodes(allocation->uploads) &&
	       !g_tree_nnodes(allocation->cuts) && !allocation->slots;
}

void memory_release(struct memory *memory, uint64_t address, uint64_t bytes)
{
	GTreeNode *node;

	while ((node = tree_floor(memory->allocations, address + MAX(bytes, 1) - 1))) {
		struct allocation *allocation = g_tree_node_value(node);

		if (allocation->address + allocation->bytes <= address)
			break;
		allocation->died = memory->upload_count;
		if (held_only_inputs(allocation))
			g_ptr_array_remove(memory->loaded, allocation);
		g_tree_remove(memory->allocations, g_tree_node_key(node));
		memory->layout++;
	}
}

void memory_allocate(struct memory *memory, uint64_t address, uint64_t bytes, struct device *device)
{
	struct allocation *allocation = g_rc_box_new0(struct allocation);

	memory_release(memory, address, bytes);
	allocation->address = address;
	allocation->bytes = bytes;
	allocation->device = device;
	allocation->died = UINT64_MAX;
	g_tree_insert(memory->allocations, GSIZE_TO_POINTER(address), allocation);
	memory->layout++;
}

static void upload_retract(struct memory *memory, struct allocation *allocation, GTreeNode *node)
{
	upload_of(memory, node)->live = false;
	g_tree_remove(allocation->uploads, g_tree_node_key(node));
	memory->revision++;
	memory->layout++;
}

static bool retract_overwritten(struct memory *memory, struct allocation *allocation,
				uint64_t address, uint64_t bytes)
{
	bool found = false;
	GTreeNode *node;

	while ((node = tree_floor(allocation->uploads, address + bytes - 1)) &&
	       upload_of(memory, node)->address + upload_of(memory, node)->bytes > address) {
		upload_retract(memory, allocation, node);
		found = true;
	}
	return found;
}

/* The allocation takes inputs. If it got nothing until just ahead of its first kernel, all that it
 * got were the first pass's inputs. */
static void enter_service(struct memory *memory, struct allocation *allocation)
{
	GTreeNode *node = allocation->uploads ? g_tree_node_first(allocation->uploads) : NULL;

	allocation->in_service = true;
	if (!node)
		return;
	for (; node; node = g_tree_node_next(node))
		if (upload_of(memory, node)->serial + INPUT_UPLOADS <= allocation->first_used)
			return;
	while ((node = g_tree_node_first(allocation->uploads)))
		upload_retract(memory, allocation, node);
}

static void keep_loaded(struct memory *memory, struct allocation *allocation)
{
	if (allocation->uploads)
		return;
	allocation->first_loaded = memory->upload_count;
	allocation->uploads = tree_new(NULL);
	allocation->cuts = tree_new(NULL);
	g_ptr_array_add(memory->loaded, g_rc_box_acquire(allocation));
}

static uint32_t piece_add(struct memory *memory, struct piece piece)
{
	g_array_append_val(memory->pieces, piece);
	memory->revision++;
	return memory->pieces->len - 1;
}

static uint32_t streamed_weight(struct memory *memory, struct allocation *allocation,
				const struct op *op)
{
	void *source = GSIZE_TO_POINTER(op->copy.host_address);
	uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(memory->sources, source));

	if (!id || piece_get(memory, id)->bytes != op->copy.bytes) {
		keep_loaded(memory, allocation);
		id = piece_add(memory,
			       (struct piece){.allocation = allocation, .bytes = op->copy.bytes});
		g_hash_table_insert(memory->sources, source, GUINT_TO_POINTER(id));
	}
	return id;
}

static void slot_fill(struct memory *memory, struct allocation *allocation, struct op *op,
		      uint64_t address)
{
	if (!allocation->slots)
		allocation->slots = tree_new(g_free);

	struct slot *slot = g_tree_lookup(allocation->slots, GSIZE_TO_POINTER(address));

	if (!slot) {
		slot = g_new0(struct slot, 1);
		g_tree_insert(allocation->slots, GSIZE_TO_POINTER(address), slot);
	}
	slot->changes = slot->source != op->copy.host_address ? slot->changes + 1 : 0;
	slot->address = address;
	slot->bytes = op->copy.bytes;
	slot->source = op->copy.host_address;
	slot->weight = slot->changes >= 2 ? streamed_weight(memory, allocation, op) : 0;
	if (slot->weight)
		op->flags |= OP_STREAMED;
}

void memory_upload(struct memory *memory, struct op *op, uint64_t address)
{
	struct allocation *allocation = allocation_find(memory, address);
	struct upload upload = {address, op->copy.bytes, ++memory->upload_count, true};

	memory->fresh =
		upload.bytes <= SMALL_COPY_BYTES ? MIN(memory->fresh + 1, FRESH_UPLOADS) : 0;
	if (!allocation || !upload.bytes ||
	    upload.bytes > allocation->bytes - (address - allocation->address))
		return;

	bool refill = retract_overwritten(memory, allocation, address, upload.bytes);

	if (!allocation->in_service &&
	    (allocation->launches >= IN_USE_LAUNCHES || (refill && allocation->used)))
		enter_service(memory, allocation);
	allocation->launches = 0;
	allocation->has_index |= upload.bytes <= INDEX_MAX_BYTES;
	if (upload.bytes >= STREAMED_MIN_BYTES)
		slot_fill(memory, allocation, op, address);
	if (allocation->in_service)
		return;

	keep_loaded(memory, allocation);
	op->copy.upload = memory->uploads->len;
	g_array_append_val(memory->uploads, upload);
	g_tree_insert(allocation->uploads, GSIZE_TO_POINTER(address),
		      GUINT_TO_POINTER(op->copy.upload));
	memory->revision++;
	memory->layout++;
}

bool memory_is_reset(struct memory *memory, uint64_t address, uint64_t bytes)
{
	const struct allocation *allocation = allocation_find(memory, address);

	return allocation && allocation->used && bytes == allocation->bytes;
}

static uint32_t resident_weight(struct memory *memory, struct allocation *allocation,
				uint64_t pointer)
{
	GTreeNode *node = tree_floor(allocation->uploads, pointer);

	if (!node || pointer - upload_of(memory, node)->address >= upload_of(memory, node)->bytes)
		return 0;

	uint32_t upload = GPOINTER_TO_UINT(g_tree_node_value(node));
	uint32_t id = GPOINTER_TO_UINT(g_tree_lookup(allocation->cuts, GSIZE_TO_POINTER(pointer)));

	if (!id || piece_get(memory, id)->upload != upload) {
		id = piece_add(memory, (struct piece){.allocation = allocation,
						      .address = pointer,
						      .upload = upload});
		g_tree_insert(allocation->cuts, GSIZE_TO_POINTER(pointer), GUINT_TO_POINTER(id));
	}
	return id;
}

static uint32_t slot_weight(const struct allocation *allocation, uint64_t pointer)
{
	GTreeNode *node = tree_floor(allocation->slots, pointer);
	const struct slot *slot = node ? g_tree_node_value(node) : NULL;

	return slot && pointer - slot->address < slot->bytes ? slot->weight : 0;
}

static const struct cached *pointer_resolve(struct memory *memory, uint64_t pointer)
{
	struct cached *cached = &memory->cache[pointer * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];

	if (cached->pointer != pointer || cached->layout != memory->layout) {
		struct allocation *allocation = allocation_find(memory, pointer);

		*cached = (struct cached){
			.pointer = pointer,
			.layout = memory->layout,
			.allocation = allocation,
			.weight = allocation ? resident_weight(memory, allocation, pointer) : 0,
		};
	}
	return cached;
}

static bool launch_add_weight(struct launch *launch, uint32_t weight)
{
	for (uint32_t i = 0; i < launch->weight_count; i++)
		if (launch->weight[i] == weight)
			return true;
	if (launch->weight_count == OP_WEIGHTS)
		return false;
	launch->weight[launch->weight_count++] = weight;
	return true;
}

static bool upload_holds_any(const struct upload *upload, const uint64_t *pointers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (pointers[i] - upload->address < upload->bytes)
			return true;
	return false;
}

/* Ids that go to a place of their own are never overwritten. They show as a small upload that the
 * very next kernel reads, and whatever came up after them is an input too. */
static void retract_fresh_inputs(struct memory *memory, const uint64_t *pointers, size_t count)
{
	uint32_t id = memory->uploads->len;
	bool found = false;

	while (id > 1 && upload_get(memory, id - 1)->serial + memory->fresh > memory->upload_count)
		id--;
	for (; id < memory->uploads->len; id++) {
		const struct upload *upload = upload_get(memory, id);
		struct allocation *allocation = allocation_find(memory, upload->address);

		found = found || upload_holds_any(upload, pointers, count);
		if (!found || !upload->live || !allocation)
			continue;
		retract_overwritten(memory, allocation, upload->address, upload->bytes);
		/* The second time, it is clear that the allocation is there for inputs. */
		allocation->in_service |= allocation->used && held_only_inputs(allocation);
	}
	memory->fresh = 0;
}

bool memory_refer(struct memory *memory, struct launch *launch, const uint64_t *pointers,
		  size_t count)
{
	const struct allocation *previous = NULL;
	bool whole = true;

	if (memory->fresh)
		retract_fresh_inputs(memory, pointers, count);
	for (size_t i = 0; i < count; i++) {
		const struct cached *found = pointer_resolve(memory, pointers[i]);
		struct allocation *allocation = found->allocation;
		uint32_t weight = found->weight;

		if (!allocation)
			continue;
		if (!allocation->used) {
			allocation->used = true;
			allocation->first_used = memory->upload_count;
		}
		allocation->launches += allocation != previous && allocation->launches < UINT_MAX;
		previous = allocation;
		/* A lone pass has no later upload to show that it had inputs. */
		if (allocation->has_index && !allocation->in_service &&
		    allocation->launches == IN_USE_LAUNCHES)
			enter_service(memory, allocation);
		if (!weight && allocation->slots)
			weight = slot_weight(allocation, pointers[i]);
		if (weight)
			whole &= launch_add_weight(launch, weight);
	}
	return whole;
}

bool memory_upload_is_load(const struct memory *memory, uint32_t upload)
{
	return upload_get(memory, upload)->live;
}

uint32_t memory_weight_limit(const struct memory *memory)
{
	return memory->pieces->len;
}

bool memory_is_resident(const struct memory *memory, uint32_t id)
{
	return upload_get(memory, piece_get(memory, id)->upload)->live;
}

static uint64_t uploaded_bytes(const struct memory *memory, const struct allocation *allocation,
			       uint64_t from, uint64_t to)
{
	GTreeNode *node = tree_floor(allocation->uploads, from);
	uint64_t bytes = 0;

	for (node = node ? node : g_tree_node_first(allocation->uploads);
	     node && upload_of(memory, node)->address < to; node = g_tree_node_next(node)) {
		const struct upload *upload = upload_of(memory, node);
		uint64_t first = MAX(upload->address, from);
		uint64_t end = MIN(upload->address + upload->bytes, to);

		bytes += end > first ? end - first : 0;
	}
	return bytes;
}

struct weight memory_weight(struct memory *memory, uint32_t id)
{
	struct piece *piece = piece_get(memory, id);

	if (piece->upload && !memory_is_resident(memory, id))
		return (struct weight){0};
	if (piece->upload && piece->bytes_revision != memory->revision) {
		GTreeNode *next = g_tree_upper_bound(piece->allocation->cuts,
						     GSIZE_TO_POINTER(piece->address));
		uint64_t end = next ? GPOINTER_TO_SIZE(g_tree_node_key(next)) : UINT64_MAX;

		piece->bytes = uploaded_bytes(memory, piece->allocation, piece->address, end);
		piece->bytes_revision = memory->revision;
	}
	return (struct weight){piece->bytes, piece->allocation->device};
}

double memory_used_share(struct memory *memory, uint32_t id, const uint64_t *used)
{
	const struct allocation *own = piece_get(memory, id)->allocation;
	uint64_t all_bytes = 0, used_bytes = 0;

	for (size_t i = 0; i < memory->loaded->len; i++) {
		const struct allocation *other = memory->loaded->pdata[i];

		if (other->first_loaded > MAX(own->first_loaded, own->first_used))
			break;
		if (other->device != own->device || other->died < own->first_used)
			continue;
		all_bytes += uploaded_bytes(memory, other, 0, UINT64_MAX);
		for (GTreeNode *cut = g_tree_node_first(other->cuts); cut;
		     cut = g_tree_node_next(cut)) {
			uint32_t weight = GPOINTER_TO_UINT(g_tree_node_value(cut));

			used_bytes += used[weight] ? memory_weight(memory, weight).bytes : 0;
		}
	}
	return all_bytes ? (double)used_bytes / all_bytes : 1;
}

uint64_t memory_revision(const struct memory *memory)
{
	return memory->revision;
}
