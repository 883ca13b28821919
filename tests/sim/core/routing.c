/* The one exception to "kernels compute nothing". With experts on the CPU, llama.cpp reads the
 * router's choice back and aborts on an id that is out of range, so its two ranking kernels write a
 * pseudo-random ranking of each row. Their time is that of any other kernel. */

#include "core.h"

#define TOP_K "_Z13topk_moe_cudaILi"
#define ARGSORT "_Z17k_argsort_f32_i32"

/* The first 32-bit parameter, or 0. */
static size_t first_count(const struct launch *launch)
{
	GArray *parameters = launch->entry->parameters;
	uint32_t count = 0;

	for (guint i = 0; i < parameters->len; i++) {
		if (g_array_index(parameters, struct parameter, i).size == sizeof count) {
			memcpy(&count, launch_argument(launch, i), sizeof count);
			break;
		}
	}
	return count;
}

static void write_rankings(const struct launch *launch, unsigned index, size_t rows, size_t columns)
{
	static GRand *generator;
	int32_t *ids;

	memcpy(&ids, launch_argument(launch, index), sizeof ids);
	if (!memory_holds(ids, rows * columns * sizeof *ids))
		return;
	if (!generator)
		generator = g_rand_new_with_seed(1);
	for (; rows; rows--, ids += columns) {
		for (size_t i = 0; i < columns; i++) {
			size_t other = g_rand_int_range(generator, 0, i + 1);

			ids[i] = ids[other];
			ids[other] = i;
		}
	}
}

void routing_apply(const struct launch *launch)
{
	const struct entry *entry = launch->entry;

	if (!entry->parameters || entry->parameters->len < 4)
		return;
	if (strncmp(entry->name, TOP_K, strlen(TOP_K)) == 0)
		write_rankings(launch, 2, first_count(launch),
			       strtoul(entry->name + strlen(TOP_K), NULL, 10));
	else if (strncmp(entry->name, ARGSORT, strlen(ARGSORT)) == 0)
		write_rankings(launch, 1, (size_t)launch->grid[0] * launch->grid[1],
			       first_count(launch));
}
