/* A map from words to words, for lookups that every record needs. A GHashTable takes five times as
 * long, for its division and its calls. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct word_entry {
	uint64_t key, value; /* the value is 0 where there is no entry */
};

struct word_map {
	struct word_entry *entries; /* open addressing */
	size_t mask, count;
};

void word_map_init(struct word_map *map);
void word_map_clear(struct word_map *map);
/* The same, for a map that owns what its values point to. */
void word_map_free_pointers(struct word_map *map, GDestroyNotify release);

static inline size_t word_map_home(const struct word_map *map, uint64_t key)
{
	return (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> 32 & map->mask;
}

/* For a key that will soon be set or taken. */
static inline void word_map_prefetch(const struct word_map *map, uint64_t key)
{
	__builtin_prefetch(&map->entries[word_map_home(map, key)], 1);
}

/* The key's entry, or the empty one where it belongs. */
static inline struct word_entry *word_map_seek(const struct word_map *map, uint64_t key)
{
	size_t at = word_map_home(map, key);

	while (map->entries[at &= map->mask].value && map->entries[at].key != key)
		at++;
	return &map->entries[at];
}

/* 0 if the key has none. */
static inline uint64_t word_map_get(const struct word_map *map, uint64_t key)
{
	return word_map_seek(map, key)->value;
}

/* Keeps the entries that `keeps` accepts, or all if it is NULL, and leaves room for more. */
void word_map_rebuild(struct word_map *map, bool (*keeps)(uint64_t value, void *data), void *data);

/* The value must not be 0. */
static inline void word_map_set(struct word_map *map, uint64_t key, uint64_t value)
{
	struct word_entry *entry = word_map_seek(map, key);
	bool is_new = !entry->value;

	*entry = (struct word_entry){key, value};
	if (is_new && ++map->count > map->mask / 2)
		word_map_rebuild(map, NULL, NULL);
}

/* Removes the key, and returns the value that it had. */
uint64_t word_map_take(struct word_map *map, uint64_t key);

static inline void *word_map_get_pointer(const struct word_map *map, uint64_t key)
{
	return GSIZE_TO_POINTER(word_map_get(map, key));
}

static inline void word_map_set_pointer(struct word_map *map, uint64_t key, const void *value)
{
	word_map_set(map, key, GPOINTER_TO_SIZE(value));
}
