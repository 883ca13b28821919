/* An array that is filled at its end and spent from its head. */
#pragma once

#include <glib.h>
#include <string.h>

/* For a full one. Returns its items, which may have moved. */
static inline void *queue_make_room(void *items, size_t item_bytes, size_t *head, size_t *end,
				    size_t *capacity)
{
	if (*head > *end - *end / 4) {
		*end -= *head;
		memmove(items, (char *)items + *head * item_bytes, *end * item_bytes);
		*head = 0;
		return items;
	}
	*capacity = MAX(2 * *capacity, 16);
	return g_realloc_n(items, *capacity, item_bytes);
}
