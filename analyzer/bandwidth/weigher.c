#include "bandwidth/weigher.h"

#include "bandwidth/cached.h"
#include "bandwidth/experts.h"
#include "bandwidth/made.h"
#include "timeline/graph.h"

/* In a forward pass a far larger share of the launches reads weights. */
#define SWEEP_MIN_SHARE 0.05
#define WEIGHING_LIMIT 512
#define PREFETCHED_OPS 24

#define DECLARE "; give --model or --weight-bytes"

static void weighing_free(void *data)
{
	struct weighing *weighing = data;

	g_hash_table_unref(weighing->launches);
	g_free(weighing);
}

void weigher_init(struct weigher *weigher, struct memory *memory, GPtrArray *devices)
{
	*weigher = (struct weigher){
		.memory = memory,
		.used_bytes = g_array_new(FALSE, TRUE, sizeof(uint64_t)),
		.weighings = g_hash_table_new_full(NULL, NULL, NULL, weighing_free),
		.devices = devices,
	};
	lineage_init(&weigher->lineage);
}

void weigher_clear(struct weigher *weigher)
{
	lineage_clear(&weigher->lineage);
	g_array_unref(weigher->used_bytes);
	g_hash_table_unref(weigher->weighings);
}

/* Equal for steps that read the same weights. Where those are all uploaded, other pointers are left
 * out, since they may move from step to step. */
static uint64_t step_shape(const struct weigher *weigher, const struct window *step)
{
	bool decodes = step->phase == PHASE_DECODE, has_decoded = weigher->lineage.lists_read;
	uint64_t hash = hash_mix(memory_revision(weigher->memory),
				 (uint64_t)step->tokens << 3 | step->speculative << 2 |
					 decodes << 1 | has_decoded);
	bool listed = weigher->any_made;

	for (const struct op *op = step->ops; op < step->ops + step->op_count; op++) {
		/* The step finder looks far ahead, so by now these ops have left the cache. */
		for (size_t line = 0; step->op_count > PREFETCHED_OPS && line < sizeof(*op);
		     line += CACHE_LINE_BYTES)
			__builtin_prefetch((const char *)(op + PREFETCHED_OPS) + line);
		if (op_launches(op))
			hash = hash_mix(hash, op_reading(op, listed));
	}
	return hash;
}

static void note_used(struct weigher *weigher, uint32_t weight, uint64_t bytes)
{
	uint64_t *used = &g_array_index(weigher->used_bytes, uint64_t, weight);

	*used = MAX(*used, bytes);
}

/* A device's share of the step. */
struct holding {
	uint32_t weight; /* any that is on it */
	double made_bytes;
};

static GHashTable *note_uses(struct weigher *weigher, const struct sweep *sweep, struct made made)
{
	GHashTable *holdings = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	GArray *sources = weigher->lineage.sources;

	g_array_set_size(weigher->used_bytes, memory_weight_limit(weigher->memory));
	for (size_t i = 0; i < sweep->uses->len; i++) {
		const struct use *use = sweep_use(sweep, i);

		/* It has turned out to be something else, and so is no weight that was missed. */
		if (!use->bytes.high && use->weight)
			note_used(weigher, use->weight,
				  memory_weight(sweep->memory, use->weight).bytes);
		if (!use->bytes.high)
			continue;

		struct device *device = use->spot
						? spot_device(memory_spot(sweep->memory, use->spot))
						: memory_weight(sweep->memory, use->weight).device;
		struct holding *holding = g_hash_table_lookup(holdings, device);

		if (!holding)
			g_hash_table_insert(holdings, device, holding = g_new0(struct holding, 1));
		if (!g_ptr_array_find(weigher->devices, device, NULL))
			g_ptr_array_add(weigher->devices, device);
		if (use->made) {
			holding->made_bytes += use->bytes.low;
		} else {
			holding->weight = use->weight;
			note_used(weigher, use->weight, use->bytes.high);
		}
	}
	for (size_t i = 0; made.descends && i < sources->len; i++) {
		uint32_t weight = g_array_index(sources, uint32_t, i);

		note_used(weigher, weight, memory_weight(weigher->memory, weight).bytes);
	}
	return holdings;
}

/* `unseen_bytes` may have been used by launches whose arguments are hidden. */
static double least_used_share(struct weigher *weigher, GHashTable *holdings, double unseen_bytes)
{
	double least = 1;
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, holdings);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct holding *holding = value;

		if (!holding->weight)
			continue;

		struct residence all =
			memory_residence(weigher->memory, holding->weight,
					 (const uint64_t *)weigher->used_bytes->data);
		double used = all.used_bytes + holding->made_bytes;

		if (all.used_bytes + unseen_bytes <= all.bytes)
			used += unseen_bytes;
		least = fmin(least, used / (all.bytes + holding->made_bytes));
	}
	return least;
}

/* Whether a library has told the size of every matrix. The uploads that are left over then bound
 * what hidden arguments point to, of which the embedding is as large as the head. */
static bool is_told(const struct sweep *sweep)
{
	for (size_t i = 0; i < sweep->products->len; i++) {
		const struct product *product = sweep_product(sweep, i);

		if (product->largest->made ||
		    (product->bytes > VECTOR_MOST_BYTES && !product->largest->extent_bytes))
			return false;
	}
	return true;
}

static double coverage_of(struct weigher *weigher, const struct sweep *sweep, struct made made)
{
	g_autoptr(GHashTable) holdings = note_uses(weigher, sweep, made);
	bool unlisted = made.any && sweep->unlisted_launches > sweep->opaque_launches &&
			memory_lists_are_full(sweep->memory);
	double hidden = unlisted ? sweep->unlisted_launches : sweep->opaque_launches;

	if (hidden && is_told(sweep))
		return least_used_share(weigher, holdings,
					sweep_product(sweep, sweep->products->len - 1)->bytes);
	return fmin(1 - hidden / sweep_launches(sweep), least_used_share(weigher, holdings, 0));
}

/* A weight counts once, however many launches share it, unless the step is several passes. */
static void add_product(struct weighing *weighing, const struct sweep *sweep,
			const struct product *product, bool *counted)
{
	struct figure share = product->routed
				      ? experts_share(product->experts, product->experts_used,
						      sweep->step->tokens)
				      : amount_of(1, BASIS_INFERRED);
	double launch_bytes = 0;
	size_t count;

	for (const uint32_t *link = sweep_links(sweep, product->index, &count); count--; link++) {
		const struct use *use = sweep_use(sweep, *link);
		struct figure bytes = amount_times(use->bytes, share);

		if (!use->bytes.high)
			continue;
		launch_bytes += bytes.value;
		if (!counted[*link])
			weighing->pointed_bytes += fmax(use->bytes.value, use->bytes.low);
		if (!counted[*link] || sweep->step->speculative)
			amount_add(&weighing->bytes, bytes);
		counted[*link] = true;
	}
	if (launch_bytes > 0)
		g_hash_table_insert(weighing->launches,
				    GSIZE_TO_POINTER(launch_weight_key(product->launch)),
				    GSIZE_TO_POINTER((uint64_t)launch_bytes));
}

static void add_products(struct weighing *weighing, const struct sweep *sweep)
{
	bool *counted = g_new0(bool, sweep->uses->len + 1);
	struct figure *bytes = &weighing->bytes;

	for (size_t i = 0; i < sweep->products->len; i++)
		if (!sweep_product(sweep, i)->gathers)
			add_product(weighing, sweep, sweep_product(sweep, i), counted);
	g_free(counted);
	if (!isnan(bytes->value) && bytes->high > bytes->low * ESTIMATE_RATIO)
		*bytes = amount_between(bytes->low, bytes->high,
					"weights that were made on the device lie among holes");
	if (weighing->coverage < COVERAGE_MIN)
		*bytes = amount_between(bytes->low, INFINITY,
					"under 95% of the weights were traced to kernels");
}

static struct weighing *weighing_new(struct weigher *weigher, const struct window *step)
{
	struct weighing *weighing = g_new0(struct weighing, 1);
	struct sweep sweep;

	weighing->launches = g_hash_table_new(NULL, NULL);
	sweep_init(&sweep, weigher->memory, step);
	lineage_update(&weigher->lineage, &sweep);

	struct made made = made_find(&sweep, &weigher->lineage);

	weigher->any_made |= made.any;
	cached_set_apart(&sweep);
	sweep_find_products(&sweep);
	if (sweep.products->len > MAX(SWEEP_MIN_SHARE * sweep_launches(&sweep), 1)) {
		experts_find(&sweep);
		weighing->coverage = coverage_of(weigher, &sweep, made);
		add_products(weighing, &sweep);
	}
	if (!weighing->bytes.high)
		weighing->bytes =
			amount_unknown(sweep.opaque_launches >= sweep_launches(&sweep) / 2.0
					       ? "the kernels' arguments could not be read" DECLARE
					       : "the kernels' arguments show no weights" DECLARE);
	sweep_clear(&sweep);
	return weighing;
}

static const struct weighing *weighing_for(struct weigher *weigher, const struct window *step,
					   void *shape)
{
	struct weighing *weighing = g_hash_table_lookup(weigher->weighings, shape);

	if (weighing)
		return weighing;
	weighing = weighing_new(weigher, step);
	g_hash_table_insert(weigher->weighings, shape, weighing);
	return weighing;
}

void weigher_forget(struct weigher *weigher)
{
	if (g_hash_table_size(weigher->weighings) < WEIGHING_LIMIT)
		return;
	g_hash_table_remove_all(weigher->weighings);
	weigher->latest = NULL;
}

const struct weighing *weigher_weigh(struct weigher *weigher, const struct window *step)
{
	if (!window_is_step(step))
		return NULL;

	bool any_operands = memory_list_limit(weigher->memory) > 1;
	void *shape = GSIZE_TO_POINTER(any_operands ? step_shape(weigher, step) : 0);

	if (!weigher->latest || shape != weigher->latest_shape)
		weigher->latest = weighing_for(weigher, step, shape);
	weigher->latest_shape = shape;
	return weigher->latest;
}
