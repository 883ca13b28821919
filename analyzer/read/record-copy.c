#include "read/record-copy.h"

#include <glib.h>
#include <string.h>

struct record *record_copy(const struct record *record)
{
	size_t fields = MAX(record->field_count, RECORD_FIELDS) * sizeof(uint64_t);
	size_t pointers = record->pointer_count * sizeof(uint64_t);
	size_t text = strlen(record->text) + 1;
	struct record *copy = g_malloc(sizeof(*copy) + fields + pointers + text);
	char *at = (char *)(copy + 1);

	*copy = *record;
	copy->field = memcpy(at, record->field, fields);
	copy->pointers = pointers ? memcpy(at + fields, record->pointers, pointers) : copy->field;
	copy->text = memcpy(at + fields + pointers, record->text, text);
	return copy;
}
