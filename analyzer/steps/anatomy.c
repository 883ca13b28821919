#include "steps/anatomy.h"

#define PREPARING_LAUNCHES 3

static void anatomy_clear(void *data)
{
	struct anatomy *anatomy = data;

	g_array_unref(anatomy->lead);
	g_array_unref(anatomy->layers);
	g_array_unref(anatomy->tail);
	census_clear(&anatomy->census);
}

struct anatomy *anatomy_ref(struct anatomy *anatomy)
{
	return g_rc_box_acquire(anatomy);
}

void anatomy_unref(struct anatomy *anatomy)
{
	g_rc_box_release_full(anatomy, anatomy_clear);
}

size_t anatomy_op(const struct pass *pass, uint32_t ordinal)
{
	size_t index = pass->lead;

	while (index < pass->result && (!op_launches(pass_op(pass, index)) || ordinal--))
		index++;
	return index;
}

size_t anatomy_head(const struct anatomy *anatomy, const struct pass *pass)
{
	size_t index = pass->result;

	for (uint32_t left = anatomy->after_head;
	     index > pass->lead && (!op_launches(pass_op(pass, index)) || left--);)
		index--;
	return index;
}

bool anatomy_leads_narrowly(const struct anatomy *anatomy, uint64_t rows)
{
	for (size_t i = 0; i < anatomy->lead->len; i++)
		if (grid_at(anatomy->lead, i)->blocks > STATE_BLOCKS * rows_power_of_two(rows))
			return false;
	return true;
}

bool anatomy_repeats(const struct anatomy *anatomy, uint32_t kernel)
{
	for (size_t i = 0; i < anatomy->layers->len; i++)
		if (grid_at(anatomy->layers, i)->kernel == kernel &&
		    grid_at(anatomy->layers, i)->in_layers)
			return true;
	return false;
}

bool anatomy_prepares_inputs(const struct anatomy *anatomy)
{
	size_t small = 0;

	for (size_t i = 0; i < anatomy->lead->len; i++) {
		const struct grid *grid = grid_at(anatomy->lead, i);

		small += grid->blocks == 1 && !grid->replayed &&
			 !anatomy_repeats(anatomy, grid->kernel);
	}
	return small >= PREPARING_LAUNCHES;
}

bool anatomy_lacks_head(const struct anatomy *anatomy)
{
	for (size_t i = 0; i < anatomy->tail->len; i++)
		if (!grid_at(anatomy->tail, i)->blocks ||
		    grid_at(anatomy->tail, i)->blocks >= HEAD_MIN_BLOCKS)
			return false;
	return anatomy->tail->len > 1 && anatomy->low_blocks && !anatomy->weighs_tail;
}

static bool layers_have(const struct anatomy *anatomy, const struct grid *grid)
{
	for (size_t i = 0; i < anatomy->layers->len; i++)
		if (grid_at(anatomy->layers, i)->kernel == grid->kernel &&
		    grid_at(anatomy->layers, i)->blocks == grid->blocks)
			return grid->blocks;
	return false;
}

bool anatomy_ends_in_layer(const struct anatomy *anatomy)
{
	for (size_t i = 0; i < anatomy->tail->len; i++)
		if (!layers_have(anatomy, grid_at(anatomy->tail, i)))
			return false;
	return true;
}

bool anatomy_ends_wide(const struct anatomy *anatomy)
{
	const GArray *tail = anatomy->tail;

	return !anatomy->low_blocks && tail->len &&
	       grid_at(tail, tail->len - 1)->rows > STATE_BLOCKS;
}

bool grids_have_x(const GArray *grids, uint64_t x)
{
	for (size_t i = 0; i < grids->len; i++)
		if (grid_at(grids, i)->x == x)
			return true;
	return false;
}

uint32_t grids_widest(const GArray *grids, size_t first)
{
	size_t widest = first;

	for (size_t i = first; i < grids->len; i++)
		if (grid_at(grids, i)->rows > grid_at(grids, widest)->rows)
			widest = i;
	return widest;
}

bool anatomy_is_shorter(const struct anatomy *a, const struct anatomy *b)
{
	return a->motif.period && 5 * motif_span(&a->motif) <= 3 * motif_span(&b->motif);
}

bool anatomy_is_shallower(const struct anatomy *a, const struct anatomy *b)
{
	return anatomy_is_shorter(a, b) && a->motif.period == b->motif.period &&
	       motif_span(&a->motif) + 2 * a->motif.period <= motif_span(&b->motif);
}

/* A pass whose first launches went to the one before lacks a few. */
static bool sweep_the_same(const struct anatomy *a, const struct anatomy *b)
{
	return a->least_weight == b->least_weight ||
	       (a->greatest_weight == b->greatest_weight &&
		8 * (uint64_t)MIN(a->weights, b->weights) >=
			7 * (uint64_t)MAX(a->weights, b->weights));
}

bool anatomy_is_kin(const struct anatomy *a, const struct anatomy *b)
{
	uint32_t deeper = MAX(a->motif.depth, b->motif.depth);

	if (a->sweeps && b->sweeps)
		return sweep_the_same(a, b);
	if (anatomy_is_shallower(a, b) || anatomy_is_shallower(b, a))
		return false;
	/* Where layers vary in one phase only, its depth counts groups of them. */
	uint32_t longer = MAX(motif_span(&a->motif), motif_span(&b->motif));

	return deeper - MIN(a->motif.depth, b->motif.depth) <= 1 + deeper / 16 ||
	       longer - MIN(motif_span(&a->motif), motif_span(&b->motif)) <=
		       (a->motif.period == b->motif.period ? a->motif.period : longer / 5);
}
