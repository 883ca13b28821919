#include "steps/support.h"

struct support support_of(const struct anatomy *anatomy, uint64_t rows, uint32_t row_kernel)
{
	struct support support = {.rows = rows, .replayed = true};

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);
		int place = MAX(grid->place, grid->kernel == row_kernel ? PLACE_FIRST : 0);

		if (grid->rows != rows)
			continue;
		support.kernels++;
		support.replayed_kernels += grid->replayed;
		support.replayed &= grid->replayed;
		if (place > support.place) {
			support.place = place;
			support.kernel = grid->kernel;
		}
	}
	return support;
}

struct support support_padded(const struct anatomy *anatomy, uint64_t rows, uint64_t most)
{
	struct support best = {0};

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		uint32_t padded = grid_at(anatomy->layers, i)->rows;

		if (padded > most || !rows_pad_to(rows, padded))
			continue;

		struct support support = support_of(anatomy, padded, 0);

		if (support_weight(&support) > support_weight(&best))
			best = support;
	}
	return best;
}

bool support_is_strong(const struct support *support)
{
	return support->place >= PLACE_EDGE ||
	       support->kernels > (support->rows > COMMON_GRID ? 1 : 2);
}

bool support_is_sure(const struct support *support)
{
	return support->place >= PLACE_FIRST ||
	       (support->kernels > 1 && support->place >= PLACE_EDGE) ||
	       (support->kernels >= LAYER_MIN_KERNELS && support->rows > COMMON_GRID);
}

struct support support_consensus(const struct anatomy *anatomy)
{
	struct support best = {0};

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		struct support support = support_of(anatomy, grid_at(anatomy->layers, i)->rows, 0);

		if (support.rows > COMMON_GRID && support.kernels >= LAYER_MIN_KERNELS &&
		    support_weight(&support) > support_weight(&best))
			best = support;
	}
	return best;
}

bool support_gathers(const struct anatomy *anatomy, uint64_t rows)
{
	for (size_t i = 0; i < anatomy->lead->len && rows > FEW_TOKENS; i++)
		if (!grid_at(anatomy->lead, i)->rows && grid_at(anatomy->lead, i)->x == rows &&
		    !anatomy_repeats(anatomy, grid_at(anatomy->lead, i)->kernel))
			return true;
	return false;
}
