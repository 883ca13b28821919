#include "steps/rulers.h"

/* Counts of passes stop here, so that a kernel's standing can still change. */
#define VOTE_LIMIT 16
#define RULER_LIMIT 16

struct ruler {
	uint32_t first_rows, most_rows; /* of the grids that fitted */
	bool proven;			/* it has had two sizes */
	int fits; /* passes whose tokens it ran, padded or not, less twice the others */
	/* Passes that it did not pad though it might have, less those that it did: with no graph,
	 * and between a graph's pieces */
	int unpadded, unpadded_between;
};

struct opinion {
	struct measure measure;
	int weight;
	bool replayed;
	bool sure; /* a kernel with nearly a block a token fits small passes only */
};

void rulers_clear(struct rulers *rulers)
{
	g_clear_pointer(&rulers->kernels, g_array_unref);
}

/* A norm runs again for each head, in more blocks. */
static bool is_least(const GArray *layers, const struct grid *grid)
{
	for (size_t i = 0; i < layers->len; i++) {
		const struct grid *other = grid_at(layers, i);

		if (other->kernel == grid->kernel && other->in_layers && other->x &&
		    (other->x < grid->x || (other->x == grid->x && other < grid)))
			return false;
	}
	return grid->in_layers && grid->x;
}

static void vote(int *votes, int by)
{
	*votes = CLAMP(*votes + by, -VOTE_LIMIT, VOTE_LIMIT);
}

static void ruler_learn(struct ruler *ruler, const struct anatomy *anatomy, const struct grid *grid,
			uint32_t tokens)
{
	bool pads = rows_pad_to(tokens, grid->x), might_pad = !rows_are_bucket(tokens);

	if (grid->x != tokens && !pads) {
		vote(&ruler->fits, -2);
		return;
	}
	if (!grid->replayed && anatomy->replayed)
		vote(&ruler->unpadded_between, pads ? -1 : 2 * might_pad);
	else if (!grid->replayed)
		vote(&ruler->unpadded, pads ? -1 : might_pad && tokens <= GRAPH_MAX_ROWS);
	if (pads && !grid->replayed)
		return;
	vote(&ruler->fits, 1);
	if (!ruler->first_rows)
		ruler->first_rows = grid->x;
	ruler->most_rows = MAX(ruler->most_rows, grid->x);
	ruler->proven |= grid->x != ruler->first_rows &&
			 MAX(grid->x, ruler->first_rows) > (pads ? rows_padded(1) : COMMON_GRID);
}

bool rulers_learn(struct rulers *rulers, const struct anatomy *anatomy, uint32_t tokens)
{
	bool changed = anatomy->replayed && !rulers->sees_graphs;

	rulers->sees_graphs |= anatomy->replayed;
	if (!rulers->kernels)
		rulers->kernels = g_array_new(FALSE, TRUE, sizeof(struct ruler));
	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (!is_least(anatomy->layers, grid))
			continue;
		if (grid->kernel >= rulers->kernels->len)
			g_array_set_size(rulers->kernels, grid->kernel + 1);

		struct ruler *ruler = &g_array_index(rulers->kernels, struct ruler, grid->kernel);
		const struct ruler old = *ruler;

		ruler_learn(ruler, anatomy, grid, tokens);
		changed |= ruler->proven &&
			   (!old.proven || old.most_rows != ruler->most_rows ||
			    old.fits != ruler->fits || old.unpadded != ruler->unpadded ||
			    old.unpadded_between != ruler->unpadded_between);
	}
	return changed;
}

/* Some traces do not tell which kernels a graph ran. */
static bool is_unpadded(const struct rulers *rulers, const struct ruler *ruler,
			const struct anatomy *anatomy, const struct grid *grid)
{
	if (!rows_are_bucket(grid->x))
		return true;
	if (anatomy->replayed)
		return !grid->replayed && ruler->unpadded_between > 0;
	return ruler->unpadded >= (rulers->sees_graphs ? -VOTE_LIMIT / 4 : 0);
}

/* NULL unless the grid is a ruler's least. */
static const struct ruler *ruler_for(const struct rulers *rulers, const struct anatomy *anatomy,
				     const struct grid *grid)
{
	if (!rulers->kernels || grid->kernel >= rulers->kernels->len)
		return NULL;

	const struct ruler *ruler = &g_array_index(rulers->kernels, struct ruler, grid->kernel);

	return ruler->proven && ruler->fits > 0 && is_least(anatomy->layers, grid) ? ruler : NULL;
}

static size_t hear_rulers(const struct rulers *rulers, const struct anatomy *anatomy,
			  struct opinion *opinions)
{
	size_t count = 0;

	for (size_t i = 0; i < anatomy->layers->len && count < RULER_LIMIT; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);
		const struct ruler *ruler = ruler_for(rulers, anatomy, grid);

		if (!ruler)
			continue;
		opinions[count++] = (struct opinion){
			.measure = {grid->x, is_unpadded(rulers, ruler, anatomy, grid)},
			.weight = ruler->fits,
			.replayed = grid->replayed,
			.sure = grid->x <= ruler->most_rows || grid->place >= PLACE_FIRST,
		};
	}
	return count;
}

static bool opinions_agree(const struct opinion *a, const struct opinion *b)
{
	if (a->replayed == b->replayed)
		return a->measure.rows == b->measure.rows;
	return a->replayed ? measure_allows(a->measure, b->measure.rows)
			   : measure_allows(b->measure, a->measure.rows);
}

/* The rows that two thirds of the kernels allow, by their weight; exact ones if there are any. */
struct measure rulers_measure(const struct rulers *rulers, const struct anatomy *anatomy)
{
	struct opinion opinions[RULER_LIMIT], best = {0};
	size_t count = hear_rulers(rulers, anatomy, opinions);

	for (size_t i = 0; i < count; i++) {
		struct measure measure = opinions[i].measure;
		int weight = 0, backing = 0;

		for (size_t j = 0; j < count; j++) {
			bool agrees = opinions_agree(&opinions[i], &opinions[j]);

			weight += opinions[j].weight * (1 + opinions[j].sure) * (agrees ? 1 : -2);
			backing += agrees * (opinions[j].sure ? LAYER_MIN_KERNELS : 1);
		}
		if (weight > 0 && backing >= LAYER_MIN_KERNELS &&
		    (measure.exact == best.measure.exact ? weight > best.weight : measure.exact))
			best = (struct opinion){.measure = measure, .weight = weight};
	}
	return best.measure;
}
