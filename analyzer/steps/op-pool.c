#include "steps/op-pool.h"

#include "timeline/graph.h"

/* Beside the latest list, which may have any size. */
#define POOL_LIMIT_OPS 4096
#define SPARE_OPS 16

static struct op_list *pool_pop(struct op_pool *pool)
{
	struct op_list *list = pool->latest;

	pool->latest = list->next;
	pool->capacity -= list->capacity;
	return list;
}

void op_pool_clear(struct op_pool *pool)
{
	while (pool->latest)
		op_list_free(pool_pop(pool));
}

void op_pool_trim(struct op_pool *pool)
{
	struct op_list *latest = pool->latest ? pool_pop(pool) : NULL;

	op_pool_clear(pool);
	if (latest)
		op_pool_give(pool, latest);
}

struct op_list *op_pool_take(struct op_pool *pool, size_t count)
{
	struct op_list *list = pool->latest ? pool_pop(pool) : NULL;

	if (list && list->capacity >= count && list->capacity <= 2 * count + SPARE_OPS)
		return list;
	g_clear_pointer(&list, op_list_free);
	return op_list_new(count + SPARE_OPS);
}

void op_pool_give(struct op_pool *pool, struct op_list *list)
{
	while (pool->capacity > POOL_LIMIT_OPS)
		op_list_free(pool_pop(pool));
	ops_release(list->data, list->len);
	list->len = 0;
	list->next = pool->latest;
	pool->latest = list;
	pool->capacity += list->capacity;
}
