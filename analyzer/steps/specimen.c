#include "steps/specimen.h"

static struct grid grid_of(const struct beat *beat)
{
	return (struct grid){
		.kernel = beat->kernel,
		.rows = beat_rows(beat),
		.x = beat_grid_x(beat),
		.blocks = beat->blocks,
		.replayed = beat->replayed,
	};
}

GArray *specimen_grids(const struct specimen *specimen, size_t first, size_t end)
{
	GArray *grids = g_array_new(FALSE, FALSE, sizeof(struct grid));

	for (size_t i = first; i < end; i++) {
		struct grid grid = grid_of(&specimen->beats[i]);

		g_array_append_val(grids, grid);
	}
	return grids;
}

static void layers_add(GArray *layers, const struct beat *beat, enum place place, bool in_layers)
{
	struct grid *grids = (struct grid *)layers->data, grid = grid_of(beat);

	for (size_t i = 0; i < layers->len; i++) {
		if (grids[i].kernel == grid.kernel && grids[i].blocks == grid.blocks &&
		    grids[i].rows == grid.rows) {
			grids[i].place = MAX(grids[i].place, place);
			grids[i].in_layers |= in_layers;
			return;
		}
	}
	grid.place = place;
	grid.in_layers = in_layers;
	if (layers->len < GRID_LIMIT || place)
		g_array_append_val(layers, grid);
}

static bool runs_per_layer(const struct specimen *specimen, size_t index)
{
	return specimen->counts[specimen->beats[index].kernel] >= specimen->layer_launches;
}

/* A send or an embedding comes again where passes are joined, or drafts follow. */
static bool may_open_layers(const struct specimen *specimen, size_t index, uint32_t depth)
{
	return runs_per_layer(specimen, index) &&
	       2 * specimen->counts[specimen->beats[index].kernel] > depth;
}

/* Whether most flat launches of the kernel in the first layers have this one's grid. */
static bool keeps_its_grid(const struct specimen *specimen, const struct beat *beat)
{
	size_t same = 0, other = 0;

	for (size_t i = specimen->first; i < specimen->end - (specimen->end - specimen->first) / 3;
	     i++) {
		const struct beat *like = &specimen->beats[i];

		if (like->kernel == beat->kernel && beat_rows(like))
			*(beat_rows(like) == beat_rows(beat) ? &same : &other) += 1;
	}
	return same >= other;
}

static void place_launch(struct anatomy *anatomy, const struct specimen *specimen, size_t index,
			 enum place place)
{
	const struct beat *beat = &specimen->beats[index];

	if (beat_rows(beat) && keeps_its_grid(specimen, beat))
		layers_add(anatomy->layers, beat, place, runs_per_layer(specimen, index));
}

/* Whether the kernel at `index` is followed by the same kernel every time. */
static bool has_fixed_successor(const struct specimen *specimen, size_t index)
{
	return specimen->pairs[index + 1].count ==
		       specimen->counts[specimen->beats[index].kernel] &&
	       runs_per_layer(specimen, index);
}

/* The norm that opens the first layer reads the layer's first weight, or comes just before the
 * kernel that scales by it. Returns the beat after it, or 0 if no weight is known. */
static size_t place_by_weight(struct anatomy *anatomy, const struct specimen *specimen)
{
	for (size_t i = 0; i < specimen->count && specimen->pass->swept; i++) {
		if (specimen->beats[i].op < specimen->pass->body ||
		    !beat_reads_weight(&specimen->beats[i]) ||
		    !may_open_layers(specimen, i, anatomy->motif.depth))
			continue;
		if (i && has_fixed_successor(specimen, i - 1))
			place_launch(anatomy, specimen, i - 1, PLACE_AT_WEIGHT);
		place_launch(anatomy, specimen, i, PLACE_AT_WEIGHT);
		return i + 1;
	}
	return 0;
}

/* Compilers fuse the first norm and the last differently, so those lie just outside the layers. */
static void place_neighbour(struct anatomy *anatomy, const struct specimen *specimen, size_t index)
{
	uint32_t rows = beat_rows(&specimen->beats[index]);

	for (size_t i = 0; i < anatomy->layers->len && rows > 2; i++) {
		if (grid_at(anatomy->layers, i)->rows == rows &&
		    grid_at(anatomy->layers, i)->in_layers) {
			place_launch(anatomy, specimen, index, PLACE_EDGE);
			return;
		}
	}
}

static void place_openings(struct anatomy *anatomy, const struct specimen *specimen)
{
	size_t from = place_by_weight(anatomy, specimen), tried = from > 0;

	for (size_t i = from ? from : specimen->first; i < specimen->end && tried < OPENING_KERNELS;
	     i++)
		if (may_open_layers(specimen, i, anatomy->motif.depth))
			place_launch(anatomy, specimen, i, tried++ ? PLACE_EARLY : PLACE_FIRST);
	if (specimen->first)
		place_neighbour(anatomy, specimen, specimen->first - 1);
	if (specimen->end < specimen->count)
		place_neighbour(anatomy, specimen, specimen->end);
	place_launch(anatomy, specimen, specimen->end - 1, PLACE_EDGE);
}

static void find_closing(struct anatomy *anatomy, const struct specimen *specimen)
{
	const struct grid *best = NULL;

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->place >= PLACE_FIRST &&
		    (!best || grid->place > best->place ||
		     (grid->place == best->place && grid->rows < best->rows)))
			best = grid;
	}
	for (size_t i = specimen->count; best && i-- > 0;) {
		if (specimen->beats[i].kernel == best->kernel) {
			anatomy->closing_kernel = best->kernel;
			anatomy->closing_rows = beat_rows(&specimen->beats[i]);
			return;
		}
	}
}

void specimen_list_layers(const struct specimen *specimen, struct anatomy *anatomy)
{
	size_t span = specimen->end - specimen->first, period = anatomy->motif.period;
	size_t count =
		period ? MIN(span - span / 3, SAMPLED_LAYERS * period) : MIN(span, GRID_LIMIT);
	uint32_t *blocks = g_new(uint32_t, 2 * count), *rows = blocks + count;
	size_t known = 0, hidden = 0, flat = 0;

	anatomy->layers = g_array_new(FALSE, FALSE, sizeof(struct grid));
	for (size_t i = specimen->first; i < specimen->first + count; i++) {
		const struct beat *beat = &specimen->beats[i];

		if (!runs_per_layer(specimen, i))
			continue;
		layers_add(anatomy->layers, beat, PLACE_NONE, true);
		anatomy->replayed |= beat->replayed;
		hidden += !beat->blocks;
		if (beat->blocks)
			blocks[known++] = beat->blocks;
		if (beat_rows(beat))
			rows[flat++] = beat->blocks;
	}
	anatomy->low_blocks = hidden > known ? 0 : values_quantile(blocks, known, 0.25);
	anatomy->middle_rows = values_quantile(rows, flat, 0.5);
	g_free(blocks);
	place_openings(anatomy, specimen);
	find_closing(anatomy, specimen);
}
