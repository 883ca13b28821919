/* Interns the part of a record that repeats, for one chunk. */
#pragma once

#include <stdbool.h>

#include "gputap/record.h"
#include "log/model.h"

#define TEMPLATE_SLOTS (2 * MODEL_MAX_TEMPLATES)

struct template_key {
	uint32_t type;
	uint16_t traits;
	uint16_t field_count;
	uint16_t pointer_count;
	uint16_t text_bytes;
};

struct template_entry {
	struct template_key key;
	uint32_t offset;     /* of its fields, pointers and text in `words` */
	uint32_t field_hash; /* of the type and the fields alone */
};

/* Zeroed, it is empty. */
struct templates {
	uint32_t count;
	uint32_t word_count;
	uint16_t slots[TEMPLATE_SLOTS]; /* an entry's index + 1 */
	struct template_entry entries[MODEL_MAX_TEMPLATES];
	uint64_t words[MODEL_MAX_TEMPLATE_WORDS];
};

/* The index of the record's template; -1 if it is new and there is no room. */
int templates_intern(struct templates *templates, const struct record *record, unsigned traits);
void templates_clear(struct templates *templates);

static inline const uint64_t *templates_fields(const struct templates *templates,
					       const struct template_entry *entry)
{
	return templates->words + entry->offset;
}

static inline const uint64_t *templates_pointers(const struct templates *templates,
						 const struct template_entry *entry)
{
	return templates_fields(templates, entry) + entry->key.field_count;
}

/* Not terminated. */
static inline const char *templates_text(const struct templates *templates,
					 const struct template_entry *entry)
{
	return (const char *)(templates_pointers(templates, entry) + entry->key.pointer_count);
}
