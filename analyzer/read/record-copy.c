#include "read/record-copy.h"

#include <glib.h>
#include <string.h>

static size_t field_words(const struct record *record)
{
	return MAX(record->field_count, RECORD_FIELDS);
}

size_t record_copy_bytes(const struct record *record)
{
	size_t text_words = *record->text ? strlen(record->text) / sizeof(uint64_t) + 1 : 0;

	return sizeof(*record) +
	       (field_words(record) + record->pointer_count + text_words) * sizeof(uint64_t);
}

struct record *record_copy_into(void *block, const struct record *record)
{
	struct record *copy = block;
	uint64_t *field = (uint64_t *)(copy + 1), *pointers = field + field_words(record);

	*copy = *record;
	copy->likeness = 0; /* a copy may be changed */
	copy->field = memcpy(field, record->field, field_words(record) * sizeof(*field));
	copy->pointers = pointers;
	if (record->pointer_count)
		memcpy(pointers, record->pointers, record->pointer_count * sizeof(*pointers));
	copy->text = *record->text ? memcpy(pointers + record->pointer_count, record->text,
					    strlen(record->text) + 1)
				   : "";
	return copy;
}

struct record *record_copy(const struct record *record)
{
	return record_copy_into(g_malloc(record_copy_bytes(record)), record);
}
