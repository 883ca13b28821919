#include "steps/op-list.h"

#include <string.h>

struct op_list *op_list_new(size_t capacity)
{
	struct op_list *list = g_new0(struct op_list, 1);

	op_list_reserve(list, MAX(capacity, 1));
	return list;
}

void op_list_free(struct op_list *list)
{
	g_free(list->data);
	g_free(list);
}

void op_list_reserve(struct op_list *list, size_t count)
{
	if (list->len + count <= list->capacity)
		return;
	list->capacity = MAX(list->len + count, 2 * list->capacity);
	list->data = g_renew(struct op, list->data, list->capacity);
}

void op_list_append(struct op_list *list, const struct op *ops, size_t count)
{
	op_list_reserve(list, count);
	memcpy(list->data + list->len, ops, count * sizeof(*ops));
	list->len += count;
}

void op_list_remove(struct op_list *list, size_t first, size_t count)
{
	list->len -= count;
	memmove(list->data + first, list->data + first + count,
		(list->len - first) * sizeof(*list->data));
}
