#include "log/history.h"

#include <search.h>
#include <stdlib.h>

#include "gputap/order.h"

/* As many as show the analyzer that a pass, and not a loader, has used an allocation. */
#define LAUNCHES_PER_WRITE 8
#define MOST_ROUNDS 4
#define MOST_REWRITES 256
/* A loader's staging buffers are freed early, and tell where weights came from. */
#define MOST_FREED_RECORDS 8192
#define CHUNK_BYTES (1 << 20)
#define CACHE_SLOTS 1024

struct region {
	uint64_t address, bytes;
	struct shelved *newest; /* its records are linked from here */
	void *writes;		/* a tree of the addresses written to */
	uint32_t record_count;
	uint32_t launches; /* since its last write, up to LAUNCHES_PER_WRITE */
	uint32_t rounds;   /* writes that came after that many */
	uint32_t rewrites;
};

struct history {
	struct shelf *shelf;
	void *regions;
	uint64_t last_number;
	uint32_t freed_records;
	struct region *cache[CACHE_SLOTS]; /* by the hash of a pointer into it */
};

/* Regions that overlap are equal. */
static int region_compare(const void *first, const void *second)
{
	const struct region *a = first;
	const struct region *b = second;

	if (a->address < b->address)
		return b->address - a->address < a->bytes ? 0 : -1;
	return a->address - b->address >= b->bytes;
}

static int address_compare(const void *a, const void *b)
{
	return ORDER((uintptr_t)a, (uintptr_t)b);
}

static void address_free(void *address)
{
	(void)address;
}

static void region_free(void *data)
{
	struct region *region = data;

	tdestroy(region->writes, address_free);
	free(region);
}

struct history *history_new(struct shelf *shelf)
{
	struct history *history = calloc(1, sizeof(*history));

	if (history)
		history->shelf = shelf;
	return history;
}

void history_free(struct history *history)
{
	if (history)
		tdestroy(history->regions, region_free);
	free(history);
}

static struct region *history_find(const struct history *history, uint64_t address, uint64_t bytes)
{
	struct region **node =
		tfind(&(struct region){.address = address, .bytes = bytes ? bytes : 1},
		      &history->regions, region_compare);

	return node ? *node : NULL;
}

static struct region *history_find_cached(struct history *history, uint64_t pointer)
{
	struct region **slot =
		&history->cache[(pointer * UINT64_C(0x9e3779b97f4a7c15) >> 32) % CACHE_SLOTS];

	if (!*slot || pointer - (*slot)->address >= (*slot)->bytes)
		*slot = history_find(history, pointer, 1);
	return *slot;
}

static bool history_keep(struct history *history, struct region *region,
			 const struct record *record)
{
	struct shelved *kept =
		shelf_put(history->shelf,
			  (struct shelf_key){SECTION_MEMORY, ++history->last_number, 0}, record);

	if (!kept)
		return false;
	shelved_mark_recapped(kept);
	kept->link = region->newest;
	region->newest = kept;
	region->record_count++;
	return true;
}

/* `record` is its free, or NULL if that was not seen. */
static void history_end_region(struct history *history, struct region *region,
			       const struct record *record)
{
	if (record && region->writes &&
	    history->freed_records + region->record_count < MOST_FREED_RECORDS) {
		history_keep(history, region, record);
		history->freed_records += region->record_count;
		region->newest = NULL;
	}
	while (region->newest) {
		struct shelf_key key = region->newest->key;

		region->newest = region->newest->link;
		shelf_remove(history->shelf, key);
	}
	for (size_t i = 0; i < CACHE_SLOTS; i++)
		history->cache[i] = history->cache[i] == region ? NULL : history->cache[i];
	tdelete(region, &history->regions, region_compare);
	region_free(region);
}

static void history_add_memory(struct history *history, const struct record *record)
{
	uint64_t address = record_field(record, MEMORY_ADDRESS);
	uint64_t bytes = record_field(record, MEMORY_BYTES);
	struct region *region;

	while ((region = history_find(history, address, bytes)))
		history_end_region(history, region, record->type == RECORD_FREE ? record : NULL);
	if (record->type == RECORD_FREE || !bytes)
		return;
	region = malloc(sizeof(*region));
	if (region)
		*region = (struct region){.address = address, .bytes = bytes};
	if (region && tsearch(region, &history->regions, region_compare)) {
		history_keep(history, region, record);
		return;
	}
	free(region);
	history->shelf->refused++;
}

/* Loaders stream a large tensor in chunks, which are kept as one copy. */
static bool region_extend_upload(const struct region *region, const uint64_t *field)
{
	uint64_t *last = region->newest && region->newest->record.type == RECORD_COPY
				 ? region->newest->word
				 : NULL;

	if (!last || field[COPY_DIRECTION] != DIRECTION_UPLOAD ||
	    last[COPY_DIRECTION] != DIRECTION_UPLOAD || region->rewrites ||
	    field[COPY_BYTES] < CHUNK_BYTES || last[COPY_BYTES] < CHUNK_BYTES ||
	    last[COPY_TO] + last[COPY_BYTES] != field[COPY_TO] || region->record_count < 64)
		return false;
	last[COPY_BYTES] += field[COPY_BYTES];
	return true;
}

static void history_add_copy(struct history *history, const struct record *record)
{
	const uint64_t *field = record->field;
	struct region *region = record->field_count > COPY_FROM &&
						field[COPY_DIRECTION] != DIRECTION_READ_BACK &&
						field[COPY_DIRECTION] != DIRECTION_ON_HOST
					? history_find_cached(history, field[COPY_TO])
					: NULL;

	if (!region || region->rounds == MOST_ROUNDS || region->rewrites == MOST_REWRITES)
		return;

	const void *address = (const void *)(uintptr_t)field[COPY_TO];

	region->rounds += region->launches == LAUNCHES_PER_WRITE;
	region->launches = 0;
	if (tfind(address, &region->writes, address_compare)) {
		region->rewrites++;
	} else if (region_extend_upload(region, field)) {
		return;
	}
	if (history_keep(history, region, record))
		tsearch(address, &region->writes, address_compare);
}

static void history_add_launch(struct history *history, const struct record *record)
{
	const struct region *previous = NULL;
	struct region *keeper = NULL;

	for (uint32_t i = 0; i < record->pointer_count; i++) {
		struct region *region = history_find_cached(history, record->pointers[i]);

		if (region && region != previous && region->writes &&
		    region->launches < LAUNCHES_PER_WRITE) {
			region->launches++;
			keeper = region;
		}
		previous = region;
	}
	/* Nodes are restated with their graph. */
	if (keeper && !(record->field[CALL_FLAGS] & FLAG_NODE))
		history_keep(history, keeper, record);
}

void history_add(struct history *history, const struct record *record)
{
	if (record->type == RECORD_LAUNCH)
		history_add_launch(history, record);
	else if (record->field[CALL_FLAGS] & FLAG_NODE)
		return;
	else if (record->type == RECORD_COPY)
		history_add_copy(history, record);
	else if (record->type == RECORD_ALLOC || record->type == RECORD_FREE)
		history_add_memory(history, record);
}
