#include "analysis/weights.h"

#include <math.h>

#include "timeline/graph.h"

/* In a forward pass a far larger share of the launches reads weights. Below it, the model was made
 * or repacked on the device, and only some tables were uploaded. */
#define SWEEP_MIN_SHARE 0.05

void weigher_init(struct weigher *weigher, struct memory *memory)
{
	*weigher = (struct weigher){
		.memory = memory,
		.last_use = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
		.devices = g_ptr_array_new(),
	};
	census_init(&weigher->census);
}

void weigher_clear(struct weigher *weigher)
{
	census_clear(&weigher->census);
	g_array_unref(weigher->last_use);
	g_ptr_array_unref(weigher->devices);
}

/* Equal for steps that use the same weights. */
static uint64_t step_shape(const struct weigher *weigher, const struct window *step)
{
	uint64_t hash = memory_revision(weigher->memory);

	for (const struct op *op = step->ops; op < step->ops + step->op_count; op++) {
		if (op->kind == OP_GRAPH)
			hash = hash_mix(hash, op->graph ? ~op->graph->version : 0);
		if (op->kind != OP_KERNEL)
			continue;
		hash = hash_mix(hash, op->flags & OP_OPAQUE);
		for (uint32_t i = 0; i < op->launch.weight_count; i++)
			hash = hash_mix(hash, op->launch.weight[i]);
	}
	return hash;
}

struct sums {
	uint64_t bytes;
	size_t weighted_launches, opaque_launches;
	GHashTable *devices; /* -> one of the weights on it */
};

static void note_device(struct weigher *weigher, struct sums *sums, uint32_t id,
			struct device *device)
{
	if (g_hash_table_insert(sums->devices, device, GUINT_TO_POINTER(id)) &&
	    !g_ptr_array_find(weigher->devices, device, NULL))
		g_ptr_array_add(weigher->devices, device);
}

/* A table that is only gathered from is stamped one lower, so that a tied head can still count it.
 */
static void add_launch(struct weigher *weigher, struct sums *sums, const struct launch *launch)
{
	bool gathers =
		!sums->weighted_launches && census_count(&weigher->census, launch->kernel) == 1;
	bool weighted = false;

	for (uint32_t i = 0; i < launch->weight_count; i++) {
		uint64_t *last_use = &g_array_index(weigher->last_use, uint64_t, launch->weight[i]);
		struct weight weight = memory_weight(weigher->memory, launch->weight[i]);

		weighted |= weight.bytes > 0;
		if (!weight.bytes || *last_use == weigher->serial)
			continue;
		if (!gathers)
			sums->bytes += weight.bytes;
		*last_use = weigher->serial - gathers;
		note_device(weigher, sums, launch->weight[i], weight.device);
	}
	sums->weighted_launches += weighted;
}

static double least_used_share(struct weigher *weigher, GHashTable *devices)
{
	double least = 1;
	GHashTableIter iterator;
	void *weight;

	g_hash_table_iter_init(&iterator, devices);
	while (g_hash_table_iter_next(&iterator, NULL, &weight))
		least = fmin(least, memory_used_share(weigher->memory, GPOINTER_TO_UINT(weight),
						      (const uint64_t *)weigher->last_use->data));
	return least;
}

struct weight_use weigher_weigh(struct weigher *weigher, const struct window *step)
{
	uint64_t shape = step_shape(weigher, step);

	if (shape == weigher->last_shape)
		return weigher->last;

	g_autoptr(GHashTable) devices = g_hash_table_new(NULL, NULL);
	struct sums sums = {.devices = devices};
	const struct census *census = &weigher->census;

	weigher->serial += 2;
	g_array_set_size(weigher->last_use, memory_weight_limit(weigher->memory));
	census_take(&weigher->census, step->ops, step->op_count);
	for (size_t i = 0; i < census->launches->len; i++) {
		sums.opaque_launches += !!(census_launch(census, i)->flags & OP_OPAQUE);
		add_launch(weigher, &sums, &census_launch(census, i)->launch);
	}

	double launches = census->launches->len;

	weigher->last_shape = shape;
	weigher->last = (struct weight_use){.opaque = sums.opaque_launches > launches / 2};
	if (sums.weighted_launches > SWEEP_MIN_SHARE * launches) {
		weigher->last.bytes = sums.bytes;
		weigher->last.coverage = MIN(1 - sums.opaque_launches / launches,
					     least_used_share(weigher, devices));
	}
	return weigher->last;
}
