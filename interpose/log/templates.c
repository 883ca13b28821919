#include "log/templates.h"

#include <string.h>

static uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	return ((hash << 23 | hash >> 41) ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t hash_words(uint64_t hash, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hash = hash_mix(hash, words[i]);
	return hash;
}

static struct template_key key_of(const struct record *record, unsigned traits)
{
	return (struct template_key){
		.type = record->type,
		.traits = traits,
		.field_count = record->field_count,
		.pointer_count = record->pointer_count,
		.text_bytes = record->text && record->text[0] ? strlen(record->text) : 0,
	};
}

/* Either pointer may be NULL where there are no bytes. */
static bool bytes_equal(const void *a, const void *b, size_t bytes)
{
	return bytes == 0 || memcmp(a, b, bytes) == 0;
}

static void *bytes_append(void *to, const void *from, size_t bytes)
{
	return bytes ? mempcpy(to, from, bytes) : to;
}

static bool entry_matches(const struct templates *templates, const struct template_entry *entry,
			  const struct template_key *key, const struct record *record)
{
	return bytes_equal(&entry->key, key, sizeof(*key)) &&
	       bytes_equal(templates_fields(templates, entry), record->field,
			   key->field_count * sizeof(uint64_t)) &&
	       bytes_equal(templates_pointers(templates, entry), record->pointers,
			   key->pointer_count * sizeof(uint64_t)) &&
	       bytes_equal(templates_text(templates, entry), record->text, key->text_bytes);
}

static bool templates_append(struct templates *templates, const struct template_key *key,
			     uint32_t field_hash, const struct record *record)
{
	size_t words = model_template_words(key->field_count, key->pointer_count, key->text_bytes);
	void *to = templates->words + templates->word_count;

	if (templates->count == MODEL_MAX_TEMPLATES ||
	    words > MODEL_MAX_TEMPLATE_WORDS - templates->word_count)
		return false;
	to = bytes_append(to, record->field, key->field_count * sizeof(uint64_t));
	to = bytes_append(to, record->pointers, key->pointer_count * sizeof(uint64_t));
	bytes_append(to, record->text, key->text_bytes);
	templates->entries[templates->count++] =
		(struct template_entry){*key, templates->word_count, field_hash};
	templates->word_count += words;
	return true;
}

int templates_intern(struct templates *templates, const struct record *record, unsigned traits)
{
	struct template_key key = key_of(record, traits);
	uint64_t field_hash = hash_words(hash_mix(0, key.type), record->field, key.field_count);
	uint64_t hash = hash_words(field_hash, record->pointers, key.pointer_count);

	for (size_t i = 0; i < key.text_bytes; i++)
		hash = hash_mix(hash, (uint8_t)record->text[i]);

	size_t slot = (hash >> 48) % TEMPLATE_SLOTS;

	for (; templates->slots[slot]; slot = (slot + 1) % TEMPLATE_SLOTS) {
		int index = templates->slots[slot] - 1;

		if (entry_matches(templates, &templates->entries[index], &key, record))
			return index;
	}
	if (!templates_append(templates, &key, field_hash >> 32, record))
		return -1;
	templates->slots[slot] = templates->count;
	return templates->count - 1;
}

void templates_clear(struct templates *templates)
{
	templates->count = 0;
	templates->word_count = 0;
	memset(templates->slots, 0, sizeof(templates->slots));
}
