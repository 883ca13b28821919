#include "gputap/order.h"
#include "timeline/memory-private.h"

/* The most uploads that feed one pass. */
#define INPUT_UPLOADS 16
/* Ids come at most this many uploads ahead of the kernel that looks them up. */
#define FRESH_UPLOADS 4
#define INDEX_MAX_BYTES 64

static int address_compare(const void *a, const void *b, G_GNUC_UNUSED void *data)
{
	return ORDER(a, b);
}

GTree *tree_new(GDestroyNotify value_free)
{
	return g_tree_new_full(address_compare, NULL, NULL, value_free);
}

GTreeNode *tree_floor(GTree *tree, uint64_t address)
{
	if (!tree)
		return NULL;

	GTreeNode *above = tree_above(tree, address);

	return above ? g_tree_node_previous(above) : g_tree_node_last(tree);
}

static void allocation_clear(void *data)
{
	struct allocation *allocation = data;

	g_clear_pointer(&allocation->uploads, g_tree_unref);
	g_clear_pointer(&allocation->cuts, g_tree_unref);
	g_clear_pointer(&allocation->slots, g_tree_unref);
	g_clear_pointer(&allocation->spots, g_tree_unref);
}

void allocation_unref(void *allocation)
{
	g_rc_box_release_full(allocation, allocation_clear);
}

struct memory *memory_new(struct courier *courier)
{
	struct memory *memory = g_new0(struct memory, 1);

	memory->courier = courier;
	memory->allocations = tree_new(allocation_unref);
	memory->loaded = g_ptr_array_new_with_free_func(allocation_unref);
	/* Id 0 is "none" in both. */
	memory->uploads = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct upload)), 1);
	memory->pieces = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct piece)), 1);
	word_map_init(&memory->sources);
	memory->operands = operands_new();
	memory->revision = memory->layout = 1;
	return memory;
}

void memory_free(struct memory *memory)
{
	g_tree_unref(memory->allocations);
	g_ptr_array_unref(memory->loaded);
	g_array_unref(memory->uploads);
	g_array_unref(memory->pieces);
	word_map_clear(&memory->sources);
	operands_free(memory->operands);
	g_free(memory);
}

static struct allocation *allocation_search(const struct memory *memory, uint64_t address)
{
	GTreeNode *node = tree_floor(memory->allocations, address);
	struct allocation *allocation = node ? g_tree_node_value(node) : NULL;

	return allocation && address - allocation->address < allocation->bytes ? allocation : NULL;
}

struct found *address_resolve(struct memory *memory, uint64_t address)
{
	struct found *found = &memory->found[address * 0x9e3779b97f4a7c15 >> (64 - FOUND_BITS)];

	if (found->address != address || found->allocation_changes != memory->allocation_changes)
		*found = (struct found){address, memory->allocation_changes,
					allocation_search(memory, address), 0};
	return found;
}

/* NULL if the address is in none. */
static struct allocation *allocation_find(struct memory *memory, uint64_t address)
{
	return address_resolve(memory, address)->allocation;
}

static bool held_only_inputs(const struct allocation *allocation)
{
	return allocation->uploads && !g_tree_nnodes(allocation->uploads) &&
	       !g_tree_nnodes(allocation->cuts) && !allocation->slots;
}

static void mark_moved(struct memory *memory, const struct allocation *allocation, uint64_t from,
		       uint64_t bytes)
{
	memory_claim(memory);
	for (GTreeNode *node = tree_above(allocation->uploads, from - 1);
	     node && node_address(node) - from < bytes; node = g_tree_node_next(node))
		upload_of(memory, node)->moved |=
			node_address(node) - from + upload_of(memory, node)->bytes <= bytes;
	for (GTreeNode *node = tree_above(allocation->slots, from - 1);
	     node && node_address(node) - from < bytes; node = g_tree_node_next(node)) {
		struct slot *slot = g_tree_node_value(node);

		slot->lasting_bytes = 0;
		slot->weight = 0;
	}
	memory->layout++;
	memory->revision++;
}

void memory_release(struct memory *memory, uint64_t address, uint64_t bytes)
{
	GTreeNode *node;

	while ((node = tree_floor(memory->allocations, address + MAX(bytes, 1) - 1))) {
		struct allocation *allocation = g_tree_node_value(node);

		if (allocation->address + allocation->bytes <= address)
			break;
		if (allocation->uploads)
			memory_claim(memory);
		allocation->died = memory->upload_count;
		if (allocation->feeds_loader && allocation->launches == 1)
			mark_moved(memory, allocation, allocation->address, allocation->bytes);
		if (held_only_inputs(allocation))
			g_ptr_array_remove(memory->loaded, allocation);
		memory->allocation_changes++;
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
	allocation->serial = memory->layout;
	allocation->device = device;
	allocation->died = UINT64_MAX;
	g_tree_insert(memory->allocations, GSIZE_TO_POINTER(address), allocation);
	memory->allocation_changes++;
	memory->layout++;
}

static void upload_retract(struct memory *memory, struct allocation *allocation, GTreeNode *node)
{
	memory_claim(memory);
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
	memory_claim(memory);
	if (allocation->uploads)
		return;
	allocation->first_loaded = memory->upload_count;
	allocation->uploads = tree_new(NULL);
	allocation->cuts = tree_new(NULL);
	g_ptr_array_add(memory->loaded, g_rc_box_acquire(allocation));
}

static uint32_t piece_add(struct memory *memory, struct piece piece)
{
	memory_claim(memory);
	g_array_append_val(memory->pieces, piece);
	memory->revision++;
	return memory->pieces->len - 1;
}

static uint32_t streamed_weight(struct memory *memory, struct allocation *allocation,
				const struct op *op)
{
	uint32_t id = word_map_get(&memory->sources, op->copy.host_address);

	if (!id || piece_get(memory, id)->bytes != op->copy.bytes) {
		keep_loaded(memory, allocation);
		id = piece_add(memory,
			       (struct piece){.allocation = allocation, .bytes = op->copy.bytes});
		word_map_set(&memory->sources, op->copy.host_address, id);
	}
	return id;
}

struct slot *allocation_slot(const struct allocation *allocation, uint64_t address)
{
	GTreeNode *node = tree_floor(allocation->slots, address);
	struct slot *slot = node ? g_tree_node_value(node) : NULL;

	return slot && address - slot->address < slot->bytes ? slot : NULL;
}

/* A slot's first fill passed for a resident weight, which the launches that read it still name. */
static void stream_first_fill(struct memory *memory, const struct allocation *allocation,
			      const struct slot *slot)
{
	uint32_t id = GPOINTER_TO_UINT(
		allocation->cuts ? g_tree_lookup(allocation->cuts, GSIZE_TO_POINTER(slot->address))
				 : NULL);

	if (id && !upload_get(memory, piece_get(memory, id)->upload)->live) {
		memory_claim(memory);
		*piece_get(memory, id) = (struct piece){
			.allocation = piece_get(memory, id)->allocation, .bytes = slot->bytes};
		g_tree_remove(allocation->cuts, GSIZE_TO_POINTER(slot->address));
		memory->revision++;
	}
}

/* All but the one that starts at the address. */
static void drop_overwritten_slots(struct memory *memory, struct allocation *allocation,
				   uint64_t address, uint64_t bytes)
{
	const struct slot *before = allocation_slot(allocation, address);
	GTreeNode *node;

	memory_claim(memory);
	if (before && before->address != address) {
		g_tree_remove(allocation->slots, GSIZE_TO_POINTER(before->address));
		memory->layout++;
	}
	while ((node = tree_above(allocation->slots, address)) &&
	       node_address(node) - address < bytes) {
		g_tree_remove(allocation->slots, g_tree_node_key(node));
		memory->layout++;
	}
}

static struct slot *slot_at(struct memory *memory, struct allocation *allocation, uint64_t address)
{
	struct slot *slot = allocation->slots
				    ? g_tree_lookup(allocation->slots, GSIZE_TO_POINTER(address))
				    : NULL;

	if (slot)
		return slot;
	memory_claim(memory);
	if (!allocation->slots)
		allocation->slots = tree_new(g_free);
	slot = g_new0(struct slot, 1);
	slot->address = address;
	g_tree_insert(allocation->slots, GSIZE_TO_POINTER(address), slot);
	return slot;
}

static void slot_fill(struct memory *memory, struct allocation *allocation, struct op *op,
		      uint64_t address)
{
	if (op->kind != OP_UPLOAD)
		drop_overwritten_slots(memory, allocation, address, op->copy.bytes);

	struct slot *slot = slot_at(memory, allocation, address);

	slot->changes = op->kind == OP_UPLOAD && slot->source != op->copy.host_address
				? slot->changes + 1
				: 0;
	if (slot->changes == 2)
		stream_first_fill(memory, allocation, slot);
	slot->streams |= slot->changes >= 2;
	memory->layout += !allocation->streams && (slot->bytes != op->copy.bytes || slot->streams);
	allocation->streams |= slot->streams;
	if (!slot->streams && slot->lasting_bytes != op->copy.bytes) {
		memory_claim(memory);
		slot->lasting_bytes = op->copy.bytes;
	}
	slot->bytes = op->copy.bytes;
	slot->source = op->copy.host_address;
	slot->first_read = 0;
	slot->weight = slot->changes >= 2 ? streamed_weight(memory, allocation, op) : 0;
	if (slot->weight)
		op->flags |= OP_STREAMED;
}

static void fill(struct memory *memory, struct op *op, uint64_t address)
{
	struct allocation *allocation = allocation_find(memory, address);
	struct upload upload = {address, op->copy.bytes, memory->upload_count, true, false};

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

static struct upload *upload_at(const struct memory *memory, const struct allocation *allocation,
				uint64_t address)
{
	GTreeNode *node = tree_floor(allocation->uploads, address);
	struct upload *upload = node ? upload_of(memory, node) : NULL;

	return upload && address - upload->address < upload->bytes ? upload : NULL;
}

/* Uploads that no kernel has read, and that are copied on, are as good as uploaded to there. */
static bool move_upload(struct memory *memory, uint64_t to, uint64_t from, uint64_t bytes)
{
	struct allocation *source = allocation_find(memory, from);
	struct upload *upload = source ? upload_at(memory, source, from) : NULL;
	const struct slot *slot = source ? allocation_slot(source, from) : NULL;
	bool is_load = upload && !source->in_service && source->launches < IN_USE_LAUNCHES &&
		       (bytes >= STREAMED_MIN_BYTES || bytes == upload->bytes);

	if (!is_load && !(slot && !slot->first_read && bytes >= STREAMED_MIN_BYTES))
		return false;
	mark_moved(memory, source, from, bytes);
	fill(memory, &(struct op){.kind = OP_DEVICE_COPY, .copy.bytes = bytes}, to);
	return true;
}

void memory_copy(struct memory *memory, struct op *op, uint64_t to, uint64_t from)
{
	bool small = op->copy.bytes <= SMALL_COPY_BYTES;

	if (op->kind == OP_UPLOAD) {
		memory->upload_count++;
		memory->fresh = small ? MIN(memory->fresh + 1, FRESH_UPLOADS) : 0;
		fill(memory, op, to);
		if (op->copy.bytes < STREAMED_MIN_BYTES)
			operands_note_copy(memory, to);
	} else if (op->kind == OP_READ_BACK || !move_upload(memory, to, from, op->copy.bytes)) {
		operands_note_copy(memory, from);
	}
}

bool memory_is_reset(struct memory *memory, uint64_t address, uint64_t bytes)
{
	const struct allocation *allocation = allocation_find(memory, address);

	return allocation && allocation->used && bytes == allocation->bytes;
}

static uint32_t resident_weight(struct memory *memory, struct allocation *allocation,
				uint64_t pointer)
{
	const struct upload *found = upload_at(memory, allocation, pointer);

	if (!found || found->moved)
		return 0;

	uint32_t upload = found - upload_get(memory, 0);
	uint32_t id = GPOINTER_TO_UINT(g_tree_lookup(allocation->cuts, GSIZE_TO_POINTER(pointer)));

	if (!id || piece_get(memory, id)->upload != upload) {
		id = piece_add(memory, (struct piece){.allocation = allocation,
						      .address = pointer,
						      .upload = upload});
		g_tree_insert(allocation->cuts, GSIZE_TO_POINTER(pointer), GUINT_TO_POINTER(id));
	}
	return id;
}

void pointer_look_up(struct memory *memory, uint64_t pointer, struct cached *cached)
{
	struct allocation *allocation = allocation_search(memory, pointer);
	uint32_t weight = allocation ? resident_weight(memory, allocation, pointer) : 0;

	*cached = (struct cached){
		.pointer = pointer,
		.layout = memory->layout,
		.allocation = allocation,
		.slot = allocation && !weight ? allocation_slot(allocation, pointer) : NULL,
		.weight = weight,
	};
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
void memory_retract_fresh_inputs(struct memory *memory, const uint64_t *pointers, size_t count)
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

void allocation_note_use(struct memory *memory, struct allocation *allocation, bool again)
{
	if (!allocation->used) {
		if (allocation->uploads)
			memory_claim(memory);
		allocation->used = true;
		allocation->first_used = memory->upload_count;
	}
	allocation->launches += !again;
	/* A lone pass has no later upload to show that it had inputs. */
	if (allocation->has_index && !allocation->in_service &&
	    allocation->launches == IN_USE_LAUNCHES)
		enter_service(memory, allocation);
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
	const struct upload *upload = upload_get(memory, piece_get(memory, id)->upload);

	return upload->live && !upload->moved;
}

uint64_t memory_revision(const struct memory *memory)
{
	return memory->revision;
}
