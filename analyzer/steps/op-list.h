/* A growing array of ops. Unlike a GArray, it takes one without a call and tells its capacity. It
 * leaves the ops' references to its owner. */
#pragma once

#include "timeline/op.h"

struct op_list {
	struct op *data;
	size_t len, capacity;
	struct op_list *next; /* for an owner of several */
};

struct op_list *op_list_new(size_t capacity);
void op_list_free(struct op_list *list);

/* Makes room for so many more. */
void op_list_reserve(struct op_list *list, size_t count);
void op_list_append(struct op_list *list, const struct op *ops, size_t count);
void op_list_remove(struct op_list *list, size_t first, size_t count);

static inline void op_list_push(struct op_list *list, const struct op *op)
{
	if (list->len == list->capacity)
		op_list_reserve(list, 1);
	list->data[list->len++] = *op;
}
