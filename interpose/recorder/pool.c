#include "recorder/pool.h"

#include <stdlib.h>

#include "recorder/context.h"

#define STOCK_MARKS 32
#define MOST_MARKS (1 << 18)

static struct mark *mark_new(struct context *context)
{
	const struct vendor_api *vendor = context->vendor;
	struct mark *mark = NULL;
	void *previous;

	if (shared_load(context->pool.total_count) >= MOST_MARKS ||
	    vendor->context_enter(context->handle, &previous) != 0)
		return NULL;
	mark = calloc(1, sizeof(*mark));
	if (mark && vendor->event_create(&mark->event) == 0) {
		shared_add(context->pool.total_count, 1);
	} else {
		free(mark);
		mark = NULL;
	}
	vendor->context_leave(previous);
	return mark;
}

static struct mark *pool_take_spare(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);

	struct mark *mark = pool->spare;

	if (mark) {
		pool->spare = mark->next;
		pool->spare_count--;
	}
	pthread_mutex_unlock(&pool->lock);
	return mark;
}

struct mark *pool_take(struct context *context)
{
	struct mark *mark = pool_take_spare(&context->pool);

	return mark ? mark : mark_new(context);
}

void pool_give_back(struct pool *pool, struct mark *mark)
{
	pthread_mutex_lock(&pool->lock);
	*mark = (struct mark){.next = pool->spare, .event = mark->event};
	pool->spare = mark;
	pool->spare_count++;
	pthread_mutex_unlock(&pool->lock);
}

void pool_submit(struct pool *pool, struct mark *mark)
{
	pthread_mutex_lock(&pool->lock);
	mark->next = pool->submitted;
	shared_store(pool->submitted, mark);
	pthread_mutex_unlock(&pool->lock);
}

struct mark *pool_take_submitted(struct pool *pool)
{
	struct mark *oldest = NULL;

	pthread_mutex_lock(&pool->lock);

	struct mark *mark = shared_swap(pool->submitted, NULL);

	pthread_mutex_unlock(&pool->lock);
	while (mark) {
		struct mark *older = mark->next;

		mark->next = oldest;
		oldest = mark;
		mark = older;
	}
	return oldest;
}

void pool_stock(struct context *context)
{
	pthread_mutex_lock(&context->pool.lock);

	uint32_t count = context->pool.spare_count;

	pthread_mutex_unlock(&context->pool.lock);
	for (; count < STOCK_MARKS; count++) {
		struct mark *mark = mark_new(context);

		if (!mark)
			return;
		pool_give_back(&context->pool, mark);
	}
}

void pool_drop(struct pool *pool)
{
	struct mark *mark;

	while ((mark = pool_take_spare(pool)))
		free(mark);
}
