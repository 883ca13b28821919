#include "steps/sampler.h"

/* A block of a kernel over the vocabulary writes this much. */
#define BLOCK_MIN_BYTES 512
#define IDS_LIMIT 8192
#define BUFFER_MIN_BYTES 64
/* A kernel that reduces may follow one that prepares it. */
#define REDUCTION_REACH 2

/* The widest launch is the head or comes after it, unless the head's grid is hidden. */
bool sampler_shows(const struct anatomy *anatomy, uint64_t rows)
{
	bool head_hidden = anatomy->one_graph && !anatomy->low_blocks;

	for (size_t i = anatomy->widest + !head_hidden; i < anatomy->tail->len && rows > 1; i++)
		if (grid_at(anatomy->tail, i)->x == rows &&
		    (head_hidden || grid_at(anatomy->tail, anatomy->widest)->blocks != rows))
			return true;
	return false;
}

static bool layers_have_rows(const struct anatomy *anatomy, uint64_t rows)
{
	for (size_t i = 0; i < anatomy->layers->len; i++)
		if (grid_at(anatomy->layers, i)->place >= PLACE_EDGE &&
		    grid_at(anatomy->layers, i)->rows == rows)
			return true;
	return false;
}

/* transformers copies a prompt or a lone id on the device, and a batch's ids with a kernel. */
static bool is_a_batch(const struct witnesses *witnesses)
{
	for (size_t i = 0; i < witnesses->move_count; i++)
		if (witnesses->moves[i] < IDS_LIMIT)
			return false;
	return witnesses_return_flag(witnesses) && anatomy_prepares_inputs(witnesses->anatomy) &&
	       !witnesses->upload_count;
}

/* Whether the layers may have run that many sequences: some kernel's grid divides by them. */
static bool layers_allow(const struct witnesses *witnesses, uint64_t rows)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	size_t known = 0, dividing = 0, placed = 0, single = 0;

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		known += grid->blocks > 1;
		dividing += grid->blocks && grid->blocks % rows == 0;
		placed += grid->place >= PLACE_EDGE && grid->rows <= VOCABULARY_BLOCKS * rows;
		single += grid->place >= PLACE_EDGE && 2 * (uint64_t)grid->rows < rows;
	}
	if (!known || witnesses_upload_rows(witnesses, rows) || is_a_batch(witnesses))
		return true;
	if (placed && single == placed)
		return false;
	return rows <= 2 * (uint64_t)anatomy->middle_rows &&
	       (rows < VOCABULARY_BLOCKS ? dividing || anatomy->one_graph
					 : dividing > 1 || anatomy->one_graph);
}

/* The narrow grid right after the kernel at `index`, if that one is wide. A collective that gathers
 * the logits comes before the sampler, and the next pass's inputs after it. */
static uint32_t reduced_from(const struct anatomy *anatomy, size_t index)
{
	const GArray *tail = anatomy->tail;
	const struct grid *wide = grid_at(tail, index);
	uint32_t rows = 0;

	for (size_t i = index + 1; i < tail->len && i <= index + REDUCTION_REACH; i++) {
		uint32_t x = grid_at(tail, i)->x;

		if (!x || x > wide->rows / VOCABULARY_BLOCKS)
			continue;
		if (!rows ||
		    (x > rows ? x > COMMON_GRID &&
					(rows <= COMMON_GRID || !layers_have_rows(anatomy, rows))
			      : x > COMMON_GRID || (x > 1 && layers_have_rows(anatomy, x) &&
						    !layers_have_rows(anatomy, rows))))
			rows = x;
	}
	return rows;
}

/* Whether the pass ends while its kernels are still as wide as the one at `index`. */
static bool ends_wide(const GArray *tail, size_t index)
{
	return tail->len > index + REDUCTION_REACH + 1 &&
	       grid_at(tail, tail->len - 1)->x == grid_at(tail, index)->x &&
	       grid_at(tail, tail->len - 2)->x == grid_at(tail, index)->x;
}

static bool follows_head(const struct anatomy *anatomy, size_t index)
{
	for (size_t i = 0; i < index; i++) {
		const struct grid *grid = grid_at(anatomy->tail, i);

		if (!grid->blocks ||
		    (grid->blocks >= HEAD_MIN_BLOCKS && !grids_have_x(anatomy->lead, grid->x) &&
		     grid->blocks != anatomy->middle_rows))
			return true;
	}
	return false;
}

/* A batch of 16 or more is as wide as a small vocabulary, so the reduction before the last is asked
 * too. */
uint32_t sampler_narrowing(const struct witnesses *witnesses)
{
	const GArray *tail = witnesses->anatomy->tail;
	uint32_t last = 0, last_wide = 0;

	for (size_t i = tail->len; i-- > witnesses->anatomy->widest;) {
		/* The last norm is as wide as a prompt. */
		uint32_t rows =
			!i && layers_have_rows(witnesses->anatomy, grid_at(tail, i)->rows) &&
					tail->len == REDUCTION_REACH &&
					grid_at(tail, 1)->blocks <= COMMON_GRID &&
					grid_at(tail, 1)->blocks > 1 && !witnesses->output_bytes
				? 0
				: reduced_from(witnesses->anatomy, i);

		if (!rows || (last && grid_at(tail, i)->x == last_wide))
			continue;
		if (last)
			return rows == last_wide && layers_allow(witnesses, rows) &&
					       witnesses_uploads_of(witnesses, 1) < 2 &&
					       ((follows_head(witnesses->anatomy, i) &&
						 !witnesses_return_flag(witnesses)) ||
						witnesses_upload_rows(witnesses, rows) ||
						witnesses_move_rows(witnesses, rows) ||
						is_a_batch(witnesses))
				       ? rows
				       : last;
		if (ends_wide(tail, i))
			return 0;
		if (rows > 1 && layers_allow(witnesses, rows))
			return rows;
		/* A compiler splits one row's reduction over a few blocks, and then joins them. */
		if (rows > 1 && !layers_have_rows(witnesses->anatomy, 1))
			return 0;
		last = 1;
		last_wide = grid_at(tail, i)->x;
	}
	return last;
}

/* Where the logits come back, the last kernels only finish them. */
uint32_t sampler_reduction(const struct witnesses *witnesses)
{
	uint32_t rows = sampler_narrowing(witnesses);

	return witnesses->first_output_bytes >= BLOCK_MIN_BYTES * (uint64_t)rows &&
			       !witnesses_upload_rows(witnesses, rows)
		       ? 0
		       : rows;
}

static int ids_score(const struct witnesses *witnesses, uint64_t rows, uint32_t reduction)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	int score = 3 * (rows == reduction) + layers_have_rows(anatomy, rows);

	if (rows == 1)
		return score + (!anatomy->low_blocks && anatomy->tail->len &&
				!grids_have_x(anatomy->tail, 2));
	score += 2 * sampler_shows(anatomy, rows);
	if (rows > COMMON_GRID)
		score += grids_have_x(anatomy->lead, rows) +
			 !!witnesses_uploads_of(witnesses, rows + 1);
	return score;
}

uint32_t sampler_ids(const struct witnesses *witnesses, uint32_t id_bytes)
{
	uint64_t bytes = witnesses->first_output_bytes;

	if (!bytes || bytes % 4 || bytes / 8 > IDS_LIMIT)
		return 0;
	uint32_t reduction = sampler_reduction(witnesses);

	/* A buffer for the largest batch comes back whole. */
	if (reduction && bytes > BUFFER_MIN_BYTES && bytes > 8 * (uint64_t)reduction &&
	    witnesses_upload_rows(witnesses, reduction))
		return 0;
	if (id_bytes && bytes % id_bytes == 0)
		return bytes / id_bytes;
	int narrow = ids_score(witnesses, bytes / 4, reduction) + (bytes == 4);
	int wide = bytes % 8 ? 0 : ids_score(witnesses, bytes / 8, reduction);

	if (narrow == wide)
		return 0;
	return narrow > wide ? bytes / 4 : bytes / 8;
}
