#include "timeline/operands.h"

#include "timeline/catalog.h"
#include "timeline/memory-private.h"
#include "timeline/told.h"

/* About 40 MiB when all is full. An engine has its weights' lists long before. */
#define LIST_LIMIT (1 << 18)
#define OPERAND_LIMIT (1 << 20)
#define SPOT_LIMIT (1 << 16)
#define RECENT_BITS 14
#define RECENT_COUNT (1 << RECENT_BITS)

/* A streamed weight is read by launches that lie this close. Then its slot may be anything's. */
#define SLOT_LAUNCHES 16

/* What a launch came to, where the same again would change nothing. */
struct recent {
	uint64_t key; /* of its kernel, its pointers and the layout */
	uint32_t operands, weight_count, reading;
	uint32_t weight[OP_WEIGHTS];
};

struct operands {
	char apart[CACHE_LINE_BYTES];
	GArray *lists, *operands, *spots;
	struct word_map by_hash;
	struct foresight foresight;
	/* A ring in the order of first sight, in which the next step needs them too. */
	struct recent recent[RECENT_COUNT];
	uint16_t recent_by_key[RECENT_COUNT];
	unsigned last_found, last_added;
};

/* A launch's pointers, as they are looked up. */
struct draft {
	uint64_t hash;
	uint32_t count;
	bool whole, settled;
	const struct allocation *previous;
	struct {
		struct allocation *allocation;
		struct slot *fresh_slot;
		uint64_t address;
		uint32_t weight;
	} item[OPERANDS_MOST];
};

static void spot_clear(void *data)
{
	struct spot *spot = data;

	g_clear_pointer(&spot->allocation, allocation_unref);
}

struct operands *operands_new(void)
{
	struct operands *all = g_new0(struct operands, 1);

	all->lists = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct operand_list)), 1);
	all->operands = g_array_sized_new(FALSE, FALSE, sizeof(struct operand), 1);
	all->spots = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct spot)), 1);
	g_array_set_clear_func(all->spots, spot_clear);
	word_map_init(&all->by_hash);
	foresight_init(&all->foresight);
	return all;
}

void operands_free(struct operands *all)
{
	g_array_unref(all->lists);
	g_array_unref(all->operands);
	g_array_unref(all->spots);
	word_map_clear(&all->by_hash);
	foresight_clear(&all->foresight);
	g_free(all);
}

static struct spot *spot_get(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->operands->spots, struct spot, id);
}

static uint32_t spot_find(const struct allocation *allocation, uint64_t address)
{
	return allocation && allocation->spots
		       ? GPOINTER_TO_UINT(
				 g_tree_lookup(allocation->spots, GSIZE_TO_POINTER(address)))
		       : 0;
}

static uint32_t spot_make(struct operands *all, struct allocation *allocation, uint64_t address)
{
	uint32_t id = spot_find(allocation, address);

	if (id)
		return id;
	if (!allocation->spots)
		allocation->spots = tree_new(NULL);
	g_tree_insert(allocation->spots, GSIZE_TO_POINTER(address),
		      GUINT_TO_POINTER(all->spots->len));
	g_array_append_vals(
		all->spots,
		&(struct spot){.allocation = g_rc_box_acquire(allocation), .address = address}, 1);
	return all->spots->len - 1;
}

void operands_note_copy(struct memory *memory, uint64_t address)
{
	struct found *found = address_resolve(memory, address);

	if (!found->spot)
		found->spot = spot_find(found->allocation, address);

	uint32_t id = found->spot;

	if (!id || spot_get(memory, id)->copied == memory_list_limit(memory))
		return;
	memory_claim(memory);
	spot_get(memory, id)->copied = memory_list_limit(memory);
}

void memory_foresee(struct memory *memory, const struct record *record)
{
	foresight_add(&memory->operands->foresight, record);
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

static void draft_add(struct memory *memory, struct draft *draft, struct launch *launch,
		      uint64_t pointer)
{
	const struct cached *found = pointer_resolve(memory, pointer);
	struct allocation *allocation = found->allocation;
	struct slot *slot = found->slot;
	uint32_t weight = found->weight;

	if (!allocation)
		return;
	if (allocation->streams && !weight)
		slot = allocation_slot(allocation, pointer);
	if (allocation->launches < IN_USE_LAUNCHES)
		allocation_note_use(memory, allocation, allocation == draft->previous);
	draft->previous = allocation;
	draft->settled &= (allocation->in_service || allocation->launches == IN_USE_LAUNCHES) &&
			  !allocation->streams && !(slot && !slot->first_read);
	if (slot && !slot->first_read)
		slot->first_read = memory->launch_count;
	if (slot && memory->launch_count - slot->first_read < SLOT_LAUNCHES)
		weight = slot->weight;
	if (weight)
		draft->whole &= launch_add_weight(launch, weight);
	if (draft->count == OPERANDS_MOST)
		return;
	draft->hash = hash_mix(draft->hash, pointer + (allocation->serial + weight) * 0x1f3d5b79a3);
	draft->item[draft->count].allocation = allocation;
	draft->item[draft->count].fresh_slot =
		slot && slot->first_read == memory->launch_count ? slot : NULL;
	draft->item[draft->count].address = pointer;
	draft->item[draft->count++].weight = weight;
}

/* A tensor map is in the launch's arguments, where its address is found, or it is not this
 * launch's. A product's operands are those of the call that made the launch, seen or not. */
static void draft_add_told(struct memory *memory, struct draft *draft, struct launch *launch,
			   const struct told *told)
{
	for (const struct extent *extent = told->extent; extent < told->extent + told->count;
	     extent++) {
		uint32_t i = 0;

		while (i < draft->count && draft->item[i].address != extent->address)
			i++;
		if (i == draft->count && extent->kind != OPERANDS_TENSOR_MAP)
			draft_add(memory, draft, launch, extent->address);
		draft->hash = hash_mix(draft->hash, extent->bytes);
	}
}

/* A tensor that came in chunks fills slots end to end, and a launch that reads the first reads all.
 * Returns their bytes. */
static uint64_t read_chunks(const struct memory *memory, const struct allocation *allocation,
			    struct slot *slot)
{
	uint64_t start = slot->address, end = start + slot->bytes;

	while ((slot = allocation_slot(allocation, end)) && slot->address == end &&
	       !slot->first_read) {
		slot->first_read = memory->launch_count;
		end += slot->bytes;
	}
	return end - start;
}

static struct operand operand_make(struct memory *memory, const struct draft *draft, size_t index,
				   const struct told *told)
{
	uint32_t weight = draft->item[index].weight;
	uint32_t id = spot_make(memory->operands, draft->item[index].allocation,
				draft->item[index].address);
	struct spot *spot = spot_get(memory, id);
	const struct upload *upload = upload_get(memory, piece_get(memory, weight)->upload);
	struct operand operand = {
		.spot = id,
		.weight = weight,
		.fresh = draft->item[index].fresh_slot ||
			 (spot->weight != weight && upload->address == spot->address),
	};

	spot->weight = weight;
	for (uint32_t i = 0; i < told->count; i++) {
		if (told->extent[i].address == spot->address) {
			operand.extent_bytes =
				MIN(told->extent[i].bytes,
				    spot->allocation->bytes -
					    (spot->address - spot->allocation->address));
			operand.kind = told->extent[i].kind;
		}
	}
	return operand;
}

static bool draft_has_earlier(const struct draft *draft, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (draft->item[i].address == draft->item[index].address)
			return true;
	return false;
}

bool memory_lists_are_full(const struct memory *memory)
{
	const struct operands *all = memory->operands;

	return all->lists->len == LIST_LIMIT ||
	       all->operands->len > OPERAND_LIMIT - OPERANDS_MOST ||
	       all->spots->len > SPOT_LIMIT - OPERANDS_MOST;
}

static void note_loader(struct memory *memory, const struct operand_list *list)
{
	const struct operand *operands = memory_operands(memory, list);

	for (uint32_t i = 0; i < list->count; i++) {
		struct allocation *allocation = spot_get(memory, operands[i].spot)->allocation;

		allocation->feeds_loader = list->count == 2 && operands[i].fresh &&
					   !operands[1 - i].fresh && allocation->launches == 1;
	}
}

static uint32_t list_make(struct memory *memory, const struct draft *draft,
			  const struct kernel *kernel, const struct told *told)
{
	struct operands *all = memory->operands;
	struct operand_list list = {.kernel = kernel, .first = all->operands->len};

	if (memory_lists_are_full(memory))
		return 0;
	memory_claim(memory);
	for (size_t i = 0; i < draft->count; i++) {
		if (draft_has_earlier(draft, i))
			continue;

		struct operand operand = operand_make(memory, draft, i, told);
		uint64_t bytes = draft->item[i].fresh_slot
					 ? read_chunks(memory, draft->item[i].allocation,
						       draft->item[i].fresh_slot)
					 : 0;

		list.source_bytes = MAX(list.source_bytes, bytes);
		g_array_append_val(all->operands, operand);
		list.count++;
	}
	note_loader(memory, &list);
	g_array_append_val(all->lists, list);
	word_map_set(&all->by_hash, draft->hash, all->lists->len - 1);
	return all->lists->len - 1;
}

static uint32_t list_for(struct memory *memory, const struct draft *draft,
			 const struct kernel *kernel, const struct told *told)
{
	uint32_t id = word_map_get(&memory->operands->by_hash, draft->hash);

	return id || !draft->count ? id : list_make(memory, draft, kernel, told);
}

static uint32_t reading_of(const struct launch *launch)
{
	uint64_t hash = hash_mix(0, launch->kernel->index + 1);

	for (uint32_t i = 0; i < launch->weight_count; i++)
		hash = hash_mix(hash, launch->weight[i]);
	return hash >> 32;
}

/* `settled` is set if the answer holds while the layout does. */
G_GNUC_NO_INLINE static bool launch_look_up(struct memory *memory, struct launch *launch,
					    const struct record *record, const struct told *told,
					    bool *settled)
{
	struct draft draft = {.hash = launch->kernel->index + 1, .whole = true, .settled = true};

	for (size_t i = 0; i < record->pointer_count; i++)
		draft_add(memory, &draft, launch, record->pointers[i]);
	draft_add_told(memory, &draft, launch, told);
	launch->reading = reading_of(launch);
	launch->operands = list_for(memory, &draft, launch->kernel, told);
	/* A node stands for any number of launches. */
	for (size_t i = 0; record->field[CALL_FLAGS] & FLAG_NODE && i < draft.count; i++)
		draft.item[i].allocation->feeds_loader = false;
	*settled = draft.settled && draft.whole;
	return draft.whole;
}

static uint64_t recent_key(const struct memory *memory, const struct launch *launch,
			   const struct record *record, const struct told *told)
{
	uint64_t key = hash_mix(memory->layout << 24, launch->kernel->index);

	/* No multiplication waits for another. */
	for (size_t i = 0; i < record->pointer_count; i++)
		key = (key << 21 | key >> 43) + hash_mix(record->pointers[i], 0);
	for (size_t i = 0; i < told->count; i++)
		key = hash_mix(hash_mix(key, told->extent[i].address), told->extent[i].bytes);
	return key;
}

static const struct recent *recent_find(struct operands *all, uint64_t key)
{
	unsigned at = (all->last_found + 1) % RECENT_COUNT;

	if (all->recent[at].key != key)
		at = all->recent_by_key[key >> (64 - RECENT_BITS)];
	if (all->recent[at].key != key)
		return NULL;
	all->last_found = at;
	return &all->recent[at];
}

static void recent_add(struct operands *all, uint64_t key, const struct launch *launch)
{
	unsigned at = all->last_added = (all->last_added + 1) % RECENT_COUNT;

	all->recent_by_key[key >> (64 - RECENT_BITS)] = at;
	all->recent[at] = (struct recent){.key = key,
					  .operands = launch->operands,
					  .weight_count = launch->weight_count,
					  .reading = launch->reading};
	memcpy(all->recent[at].weight, launch->weight, sizeof(launch->weight));
}

bool memory_refer(struct memory *memory, struct launch *launch, const struct record *record,
		  uint64_t *layout)
{
	struct operands *all = memory->operands;
	struct told told;
	bool settled;

	memory->launch_count++;
	told.count = 0;
	if (memory->fresh)
		memory_retract_fresh_inputs(memory, record->pointers, record->pointer_count);
	if (record->field[CALL_FLAGS] & FLAG_NODE)
		captured_take(&all->foresight, record->field[LAUNCH_KERNEL], &told);
	else if (all->foresight.told->len)
		told_take(&all->foresight, record->thread, &told);

	uint64_t key = recent_key(memory, launch, record, &told);
	const struct recent *recent = recent_find(all, key);

	*layout = told.count ? 0 : memory->layout;
	if (G_LIKELY(recent)) {
		launch->reading = recent->reading;
		launch->operands = recent->operands;
		launch->weight_count = recent->weight_count;
		memcpy(launch->weight, recent->weight, sizeof(launch->weight));
		return true;
	}

	bool whole = launch_look_up(memory, launch, record, &told, &settled);

	if (settled)
		recent_add(all, key, launch);
	else
		*layout = 0;
	return whole;
}

bool memory_refer_again(struct memory *memory, uint64_t layout)
{
	bool same = layout == memory->layout && !memory->fresh &&
		    !memory->operands->foresight.told->len;

	memory->launch_count += same;
	return same;
}

uint32_t memory_list_limit(const struct memory *memory)
{
	return memory->operands->lists->len;
}

uint32_t memory_spot_limit(const struct memory *memory)
{
	return memory->operands->spots->len;
}

const struct operand_list *memory_list(const struct memory *memory, uint32_t id)
{
	return &g_array_index(memory->operands->lists, struct operand_list, id);
}

const struct operand *memory_operands(const struct memory *memory, const struct operand_list *list)
{
	return &g_array_index(memory->operands->operands, struct operand, list->first);
}

const struct spot *memory_spot(const struct memory *memory, uint32_t id)
{
	return spot_get(memory, id);
}

struct device *spot_device(const struct spot *spot)
{
	return spot->allocation->device;
}

struct room memory_room(const struct memory *memory, uint32_t id,
			bool (*is_edge)(void *data, uint32_t spot), void *data)
{
	const struct spot *spot = spot_get(memory, id);
	const struct allocation *allocation = spot->allocation;
	uint64_t offset = spot->address - allocation->address;

	for (GTreeNode *node = tree_above(allocation->spots, spot->address); node;
	     node = g_tree_node_next(node))
		if (is_edge(data, node_id(node)))
			return (struct room){.bytes = node_address(node) - spot->address};
	return (struct room){allocation->bytes - offset, offset > 0, offset == 0};
}

uint64_t memory_filled_bytes(const struct memory *memory, uint32_t id, uint64_t most_bytes)
{
	const struct spot *spot = spot_get(memory, id);
	GTree *slots = spot->allocation->slots;
	const struct slot *slot;
	uint64_t bytes = 0;

	while (slots && bytes < most_bytes &&
	       (slot = g_tree_lookup(slots, GSIZE_TO_POINTER(spot->address + bytes))) &&
	       slot->lasting_bytes)
		bytes += slot->lasting_bytes;
	return MIN(bytes, most_bytes);
}
