#include "recorder/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/session.h"

#define FIRST_CAPACITY 64

struct allocation_set device_memory;
static struct allocation_set pinned_memory;
static struct allocation_set *const sets[] = {&device_memory, &pinned_memory};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Items are read and written member by member, in order with the version: a reader that has seen
 * any part of a change then sees that the version has moved. */
static struct allocation item_load(const struct allocation *item)
{
	return (struct allocation){shared_load(item->address), shared_load(item->bytes),
				   shared_load(item->context), shared_load(item->device),
				   shared_load(item->kind)};
}

static void item_store(struct allocation *item, const struct allocation *value)
{
	shared_store(item->address, value->address);
	shared_store(item->bytes, value->bytes);
	shared_store(item->context, value->context);
	shared_store(item->device, value->device);
	shared_store(item->kind, value->kind);
}

/* The index of the first allocation that ends after `address`. */
static size_t list_search(const struct allocation_list *list, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = (low + count) / 2;
		const struct allocation *item = &list->item[middle];

		if (shared_load(item->address) + shared_load(item->bytes) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static bool set_peek(const struct allocation_set *set, uint64_t address, struct allocation *found,
		     uint32_t *index)
{
	const struct allocation_list *list = shared_load(set->list);
	size_t count = list ? shared_load(list->count) : 0;
	size_t at = list_search(list, count, address);

	if (at == count || shared_load(list->item[at].address) > address)
		return false;
	*found = item_load(&list->item[at]);
	*index = at;
	return true;
}

static bool set_find(const struct allocation_set *set, uint64_t address, struct allocation *found,
		     uint32_t *index)
{
	uint32_t version = shared_load(set->version);
	bool exists = set_peek(set, address, found, index);

	if (likely(version % 2 == 0 && version == shared_load(set->version)))
		return exists;
	pthread_mutex_lock(&lock);
	exists = set_peek(set, address, found, index);
	pthread_mutex_unlock(&lock);
	return exists;
}

bool memory_find(uint64_t address, struct allocation *found)
{
	uint32_t index;

	return set_find(&device_memory, address, found, &index) ||
	       set_find(&pinned_memory, address, found, &index);
}

bool memory_is_on_device(uint64_t word, uint32_t *hint)
{
	struct allocation found;
	uint32_t index;

	if (word - shared_load(device_memory.lowest) >= shared_load(device_memory.span) ||
	    !set_find(&device_memory, word, &found, &index))
		return false;
	shared_store(*hint, index);
	return true;
}

/* Puts `added`, which may be NULL, in the place of items [first, end). There is room for it. */
static void set_splice(struct allocation_set *set, size_t first, size_t end,
		       const struct allocation *added)
{
	struct allocation_list *list = set->list;
	struct allocation *from = &list->item[end], *to = &list->item[first + !!added];
	size_t tail = list->count - end, count = first + !!added + tail;

	shared_add(set->version, 1);
	for (size_t moved = 0; moved < tail; moved++) {
		size_t i = to < from ? moved : tail - 1 - moved;

		item_store(&to[i], &from[i]);
	}
	if (added)
		item_store(&list->item[first], added);
	for (size_t i = count; i < list->count; i++)
		shared_store(list->item[i].bytes, 0);
	shared_store(list->count, count);
	shared_add(set->version, 1);
}

static void set_remove(struct allocation_set *set, uint64_t address, uint64_t bytes,
		       struct allocation *removed)
{
	struct allocation_list *list = set->list;

	if (!list)
		return;

	size_t first = list_search(list, list->count, address);
	size_t end = first;

	while (end < list->count && list->item[end].address < address + bytes)
		end++;
	if (end == first)
		return;
	*removed = list->item[first];
	set_splice(set, first, end, NULL);
}

static bool set_make_room(struct allocation_set *set)
{
	struct allocation_list *old = set->list;

	if (old && old->count < old->capacity)
		return true;

	size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
	struct allocation_list *list = calloc(1, sizeof(*list) + capacity * sizeof(list->item[0]));

	if (!list)
		return false;
	if (old)
		memcpy(list, old, sizeof(*old) + old->count * sizeof(old->item[0]));
	list->previous = old;
	list->capacity = capacity;
	shared_store(set->list, list);
	return true;
}

/* The span grows before its start moves, so that a reader between the two misses less. */
static void set_widen(struct allocation_set *set, const struct allocation *allocation)
{
	uint64_t lowest = allocation->address;
	uint64_t end = allocation->address + allocation->bytes;

	if (set->span && set->lowest < lowest)
		lowest = set->lowest;
	if (set->span && set->lowest + set->span > end)
		end = set->lowest + set->span;
	shared_store(set->span, end - lowest);
	shared_store(set->lowest, lowest);
}

void memory_add(const struct allocation *allocation)
{
	struct allocation_set *set =
		allocation->kind == MEMORY_PINNED ? &pinned_memory : &device_memory;
	struct allocation stale;

	if (!allocation->address || !allocation->bytes)
		return;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < ARRAY_LENGTH(sets); i++)
		set_remove(sets[i], allocation->address, allocation->bytes, &stale);
	if (set_make_room(set)) {
		size_t at = list_search(set->list, set->list->count, allocation->address);

		set_widen(set, allocation);
		set_splice(set, at, at, allocation);
	} else {
		session_complain("no memory to track an allocation; pointers into it are missed");
	}
	pthread_mutex_unlock(&lock);
}

void memory_remove(uint64_t address, uint64_t bytes, struct allocation *removed)
{
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < ARRAY_LENGTH(sets); i++)
		set_remove(sets[i], address, bytes ? bytes : 1, removed);
	pthread_mutex_unlock(&lock);
}

static bool set_remove_owned(struct allocation_set *set, uint32_t context,
			     struct allocation *removed)
{
	for (size_t end = set->list ? set->list->count : 0; end > 0; end--) {
		if (set->list->item[end - 1].context != context)
			continue;
		*removed = set->list->item[end - 1];
		set_splice(set, end - 1, end, NULL);
		return true;
	}
	return false;
}

bool memory_remove_owned(uint32_t context, struct allocation *removed)
{
	pthread_mutex_lock(&lock);

	bool found = set_remove_owned(&device_memory, context, removed) ||
		     set_remove_owned(&pinned_memory, context, removed);

	pthread_mutex_unlock(&lock);
	return found;
}

void memory_forget(void)
{
	pthread_mutex_init(&lock, NULL);
	for (size_t i = 0; i < ARRAY_LENGTH(sets); i++) {
		if (sets[i]->list)
			set_splice(sets[i], 0, sets[i]->list->count, NULL);
		*sets[i] = (struct allocation_set){.list = sets[i]->list};
	}
}
