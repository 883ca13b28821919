/* Keeps op lists that have been dealt with, for use again. */
#pragma once

#include "steps/op-list.h"

/* Starts as zeros. */
struct op_pool {
	struct op_list *latest;
	size_t capacity; /* of all its lists */
};

void op_pool_clear(struct op_pool *pool);
/* Keeps only the latest list. */
void op_pool_trim(struct op_pool *pool);

/* An empty list, with room for that many ops and not far more. */
struct op_list *op_pool_take(struct op_pool *pool, size_t count);
/* Drops the references of the list's ops. */
void op_pool_give(struct op_pool *pool, struct op_list *list);
