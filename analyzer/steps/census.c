#include "steps/census.h"

#include "timeline/catalog.h"
#include "timeline/graph.h"

void census_init(struct census *census)
{
	census->launches = g_ptr_array_new();
	census->counts = g_array_new(FALSE, TRUE, sizeof(uint32_t));
}

void census_clear(struct census *census)
{
	g_ptr_array_unref(census->launches);
	g_array_unref(census->counts);
}

void census_take(struct census *census, const struct op *ops, size_t count)
{
	g_ptr_array_set_size(census->launches, 0);
	g_array_set_size(census->counts, 0);
	for (size_t i = 0; i < count; i++) {
		size_t part_count;
		const struct op *part = op_parts(&ops[i], &part_count);

		for (const struct op *end = part + part_count; part < end; part++) {
			if (part->kind != OP_KERNEL)
				continue;

			uint32_t index = part->launch.kernel->index;

			if (index >= census->counts->len)
				g_array_set_size(census->counts, index + 1);
			g_array_index(census->counts, uint32_t, index)++;
			g_ptr_array_add(census->launches, (void *)part);
		}
	}
}

uint32_t census_count(const struct census *census, const struct kernel *kernel)
{
	return kernel->index < census->counts->len
		       ? g_array_index(census->counts, uint32_t, kernel->index)
		       : 0;
}

/* Input preparation and sampling lie at the ends, so the middle half is judged. In a single layer,
 * attention and its like appear there once; in several, nearly every kernel there recurs. Exact
 * repeats are too much to ask, as quantisation and attention vary from layer to layer. */
bool census_is_layered(const struct census *census)
{
	size_t total = census->launches->len, recurring = 0, single = 0;
	bool *seen = g_new0(bool, census->counts->len);

	for (size_t i = total / 4; i < total - total / 4; i++) {
		const struct kernel *kernel = census_launch(census, i)->launch.kernel;

		if (seen[kernel->index])
			continue;
		seen[kernel->index] = true;
		if (census_count(census, kernel) > 1)
			recurring++;
		else
			single++;
	}
	g_free(seen);
	return recurring >= LAYER_MIN_KERNELS && recurring >= 4 * single;
}
