#include "timeline/told.h"

#define FORESEEN_LIMIT (1 << 15)

void foresight_init(struct foresight *all)
{
	all->told = g_array_new(FALSE, TRUE, sizeof(struct told));
}

void foresight_clear(struct foresight *all)
{
	g_array_unref(all->told);
	g_queue_clear_full(&all->captured, g_free);
}

static struct told *told_find(struct foresight *all, uint32_t thread)
{
	for (size_t i = 0; i < all->told->len; i++)
		if (g_array_index(all->told, struct told, i).thread == thread)
			return &g_array_index(all->told, struct told, i);
	return NULL;
}

bool told_take(struct foresight *all, uint32_t thread, struct told *taken)
{
	struct told *told = told_find(all, thread);

	if (!told)
		return false;
	*taken = *told;
	g_array_remove_index_fast(all->told, told - (struct told *)all->told->data);
	return true;
}

/* A graph's nodes come in the order of their launches, as far as the edges allow. */
void captured_take(struct foresight *all, uint64_t kernel, struct told *taken)
{
	GList *link = all->captured.head;

	for (int tries = OPERANDS_MOST; link && tries; link = link->next, tries--) {
		if (((struct told *)link->data)->kernel == kernel) {
			*taken = *(struct told *)link->data;
			g_free(link->data);
			g_queue_delete_link(&all->captured, link);
			return;
		}
	}
}

static void told_add(struct foresight *all, const struct record *record)
{
	struct told *told = told_find(all, record->thread);

	if (!told) {
		g_array_set_size(all->told, MIN(all->told->len + 1, OPERANDS_MOST));
		told = &g_array_index(all->told, struct told, all->told->len - 1);
		*told = (struct told){.thread = record->thread};
	}
	for (uint32_t i = 0; i < MIN(record->pointer_count, OPERANDS_PER_RECORD); i++) {
		/* Tensor maps that are encoded in a row at load belong to no one launch. */
		told->count %= G_N_ELEMENTS(told->extent);
		told->extent[told->count++] =
			(struct extent){record->pointers[i], record->field[OPERANDS_BYTES + i],
					record->field[OPERANDS_KIND]};
	}
}

void foresight_add(struct foresight *all, const struct record *record)
{
	struct told told;

	if (record->type == RECORD_OPERANDS) {
		told_add(all, record);
	} else if (record->type == RECORD_CALL &&
		   record->field[OTHER_PURPOSE] == PURPOSE_CAPTURE_BEGIN) {
		g_queue_clear_full(&all->captured, g_free);
	} else if (record->type == RECORD_LAUNCH && told_take(all, record->thread, &told) &&
		   all->captured.length < FORESEEN_LIMIT) {
		told.kernel = record->field[LAUNCH_KERNEL];
		g_queue_push_tail(&all->captured, g_memdup2(&told, sizeof(told)));
	}
}
