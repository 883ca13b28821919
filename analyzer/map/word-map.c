#include "map/word-map.h"

#define LEAST_ENTRIES 16

static void make_empty(struct word_map *map, size_t expected)
{
	size_t size = (size_t)1 << g_bit_storage(MAX(3 * expected, LEAST_ENTRIES - 1));

	*map = (struct word_map){.entries = g_new0(struct word_entry, size), .mask = size - 1};
}

void word_map_init(struct word_map *map)
{
	make_empty(map, 0);
}

void word_map_clear(struct word_map *map)
{
	g_clear_pointer(&map->entries, g_free);
}

void word_map_free_pointers(struct word_map *map, GDestroyNotify release)
{
	for (size_t i = 0; i <= map->mask; i++)
		if (map->entries[i].value)
			release(GSIZE_TO_POINTER(map->entries[i].value));
	word_map_clear(map);
}

void word_map_rebuild(struct word_map *map, bool (*keeps)(uint64_t value, void *data), void *data)
{
	struct word_entry *old = map->entries;
	size_t kept = 0;

	for (size_t i = 0; i <= map->mask; i++)
		if (old[i].value && (!keeps || keeps(old[i].value, data)))
			old[kept++] = old[i];
	make_empty(map, kept);
	for (; map->count < kept; map->count++)
		*word_map_seek(map, old[map->count].key) = old[map->count];
	g_free(old);
}

uint64_t word_map_take(struct word_map *map, uint64_t key)
{
	struct word_entry *entry = word_map_seek(map, key);
	uint64_t value = entry->value;

	if (!value)
		return 0;
	entry->value = 0;
	map->count--;
	/* Those behind it may have been pushed past its place. */
	for (size_t at = entry - map->entries + 1; map->entries[at &= map->mask].value; at++) {
		struct word_entry moved = map->entries[at];

		map->entries[at].value = 0;
		*word_map_seek(map, moved.key) = moved;
	}
	return value;
}
