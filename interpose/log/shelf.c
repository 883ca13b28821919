#include "log/shelf.h"
#include "gputap/order.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* The graphs of a large vLLM server take about 20 MiB. */
#define MOST_BYTES (128u << 20)

struct visitor {
	void (*visit)(const struct shelved *, void *);
	void *data;
};

static int key_compare(const void *first, const void *second)
{
	const struct shelf_key *a = first;
	const struct shelf_key *b = second;

	if (a->section != b->section)
		return a->section < b->section ? -1 : 1;
	if (a->major != b->major)
		return a->major < b->major ? -1 : 1;
	return ORDER(a->minor, b->minor);
}

static size_t shelved_bytes(const struct record *record)
{
	return sizeof(struct shelved) + 8 * ((size_t)record->field_count + record->pointer_count) +
	       strlen(record->text) + 1;
}

static void shelved_fill(struct shelved *copy, struct shelf_key key, const struct record *record)
{
	uint64_t *pointers = mempcpy(copy->word, record->field, 8 * (size_t)record->field_count);
	char *text = mempcpy(pointers, record->pointers, 8 * (size_t)record->pointer_count);

	copy->key = key;
	copy->link = NULL;
	copy->record = *record;
	copy->record.field = copy->word;
	copy->record.pointers = pointers;
	copy->record.text = memcpy(text, record->text, strlen(record->text) + 1);
}

struct shelved *shelf_put(struct shelf *shelf, struct shelf_key key, const struct record *record)
{
	size_t bytes = shelved_bytes(record);

	shelf_remove(shelf, key);

	struct shelved *copy = shelf->bytes + bytes <= MOST_BYTES ? malloc(bytes) : NULL;

	if (copy)
		shelved_fill(copy, key, record);
	if (!copy || !tsearch(copy, &shelf->root, key_compare)) {
		free(copy);
		shelf->refused++;
		return NULL;
	}
	shelf->bytes += bytes;
	return copy;
}

struct shelved *shelf_find(const struct shelf *shelf, struct shelf_key key)
{
	struct shelved **node = tfind(&key, &shelf->root, key_compare);

	return node ? *node : NULL;
}

bool shelf_remove(struct shelf *shelf, struct shelf_key key)
{
	struct shelved *found = shelf_find(shelf, key);

	if (!found)
		return false;
	tdelete(&key, &shelf->root, key_compare);
	shelf->bytes -= shelved_bytes(&found->record);
	free(found);
	return true;
}

static void node_visit(const void *node, VISIT when, void *data)
{
	const struct visitor *visitor = data;

	if (when == postorder || when == leaf)
		visitor->visit(*(const struct shelved *const *)node, visitor->data);
}

void shelf_visit(const struct shelf *shelf, void (*visit)(const struct shelved *, void *),
		 void *data)
{
	twalk_r(shelf->root, node_visit, &(struct visitor){visit, data});
}

void shelf_clear(struct shelf *shelf)
{
	tdestroy(shelf->root, free);
	*shelf = (struct shelf){0};
}
