/* Counts the launches of each kernel in a run of ops, graphs included. */
#pragma once

#include <glib.h>

#include "timeline/op.h"

/* A norm, a product and attention at the least. */
#define LAYER_MIN_KERNELS 3

struct census {
	GPtrArray *launches; /* const struct op *, in order */
	GArray *counts;	     /* by kernel index */
};

void census_init(struct census *census);
void census_clear(struct census *census);

/* Replaces the previous count. It holds pointers into `ops`. */
void census_take(struct census *census, const struct op *ops, size_t count);

static inline const struct op *census_launch(const struct census *census, size_t index)
{
	return census->launches->pdata[index];
}

uint32_t census_count(const struct census *census, const struct kernel *kernel);

/* Whether the kernels come round again and again, as a model's layers do. */
bool census_is_layered(const struct census *census);
