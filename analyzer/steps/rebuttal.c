#include "steps/rebuttal.h"

/* As it does to verify a draft for each sequence. */
static bool samples_twice_as_many(const struct claim *claim)
{
	const GArray *tail = claim->anatomy->tail;
	size_t doubles = 0, singles = 0;

	if (claim->own.kernels || witnesses_return_flag(claim->witnesses))
		return false;
	for (size_t i = 0; i < tail->len; i++) {
		doubles += grid_at(tail, i)->x == 2 * (uint64_t)claim->tokens;
		singles += grid_at(tail, i)->x == claim->tokens;
	}
	return doubles >= LAYER_MIN_KERNELS && (claim->tokens > COMMON_GRID || doubles > singles);
}

static bool runs_eagerly(const GArray *grids, uint32_t x)
{
	for (size_t i = 0; i < grids->len; i++)
		if (grid_at(grids, i)->x == x && !grid_at(grids, i)->replayed)
			return true;
	return false;
}

/* Layers that are cut off may open with any kernel, and most have some of one block. */
static bool rests_on_stump(const struct claim *claim)
{
	return claim->tokens == 1 && claim->returned &&
	       (claim->own.kernels == 1 || claim->common.place >= PLACE_EDGE) &&
	       !claim->anatomy->one_graph && !claim->anatomy->lead->len &&
	       !claim->witnesses->upload_count;
}

/* What follows the layers is no sampler if it is only more of them. */
static bool rests_on_last_layer(const struct claim *claim)
{
	return claim->sampled && !claim->uploaded && !claim->count->measured &&
	       !claim->witnesses->output_bytes && anatomy_ends_in_layer(claim->anatomy);
}

/* Between a graph's pieces, a kernel runs a few more rows, and none runs the count. */
static bool is_exceeded_between_pieces(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;

	if (!claim->anatomy->replayed || claim->anatomy->one_graph || claim->both_widths ||
	    claim->own.kernels || runs_eagerly(layers, claim->tokens))
		return false;
	for (size_t i = 0; i < layers->len; i++) {
		const struct grid *grid = grid_at(layers, i);

		if (!grid->replayed && grid->in_layers && grid->rows > claim->tokens &&
		    grid->rows / 2 < claim->tokens && !rows_pad_to(claim->tokens, grid->rows))
			return true;
	}
	return false;
}

/* A graph's own grids only bound the tokens. */
static bool rests_on_graph(const struct claim *claim)
{
	return claim->anatomy->replayed && claim->tokens > COMMON_GRID &&
	       rows_are_bucket(claim->tokens) && !claim->uploaded && !claim->sampled &&
	       !claim->count->measured && !runs_eagerly(claim->anatomy->layers, claim->tokens);
}

/* Whether that sure grid is rather the tokens' own than `claim`'s. It may be their padding, or a
 * fixed one. */
static bool is_rival(const struct claim *claim, const struct support *rival)
{
	uint32_t tokens = claim->tokens, rows = rival->rows;

	if (!claim->anatomy->replayed && !claim->anatomy->unsure_of_graphs &&
	    rival->place >= PLACE_FIRST &&
	    rival->kernels >= LAYER_MIN_KERNELS * MAX(claim->own.kernels, 1))
		return true;
	if (rows > tokens)
		return !claim->own.place && !claim->anatomy->one_graph &&
		       rows > rows_power_of_two(tokens) && rows_pad_to(tokens, rows);
	return !support_is_sure(&claim->own) || (!claim->own.place && tokens % rows == 0) ||
	       rows == claim->narrowed;
}

/* Only the ids outweigh a grid that is surely the norm's; single words go up for many reasons.
 * PyTorch's own kernels have no such norm. */
static bool norm_disagrees(const struct claim *claim)
{
	const struct anatomy *anatomy = claim->anatomy;

	if ((claim->tokens > COMMON_GRID ? claim->uploaded
					 : claim->both_widths && anatomy->replayed) ||
	    claim->count->measured || witnesses_return_flag(claim->witnesses) ||
	    support_gathers(anatomy, claim->tokens))
		return false;
	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->place < PLACE_EDGE || grid->place <= claim->own.place)
			continue;

		struct support rival = support_of(anatomy, grid->rows, 0);

		if (support_is_sure(&rival) && is_rival(claim, &rival))
			return true;
	}
	return false;
}

/* Small weights that are streamed go up as ids do, and a product may run as many blocks. */
static bool rests_on_streamed_weight(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;

	for (size_t i = 0; i < layers->len && claim->own.place < PLACE_FIRST; i++) {
		const struct grid *grid = grid_at(layers, i);

		if (grid->place == PLACE_AT_WEIGHT && grid->rows > FEW_TOKENS &&
		    grid->rows < claim->tokens &&
		    witnesses_upload_rows(claim->witnesses, grid->rows) &&
		    support_of(claim->anatomy, grid->rows, 0).kernels >= LAYER_MIN_KERNELS)
			return true;
	}
	return false;
}

/* Several kernels may run a block a processor. With no copy to decide, a smaller grid that is as
 * well placed and as widely shared is as likely to be the tokens'. */
static bool ties_with_fewer(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;

	if (claim->uploaded || claim->moved || claim->returned || claim->sampled ||
	    claim->count->measured)
		return false;
	for (size_t i = 0; i < layers->len; i++) {
		struct support rival = support_of(claim->anatomy, grid_at(layers, i)->rows, 0);

		if (rival.rows > COMMON_GRID && rival.rows < claim->tokens &&
		    rival.kernels >= LAYER_MIN_KERNELS && rival.place >= claim->own.place)
			return true;
	}
	return false;
}

/* Layers with no inputs before them and no head after them may be any part of a pass. */
static bool has_no_ends(const struct claim *claim)
{
	const struct anatomy *anatomy = claim->anatomy;

	return !claim->witnesses->upload_count && !claim->witnesses->move_count &&
	       !claim->sampled && !anatomy->sweeps && !anatomy_prepares_inputs(anatomy) &&
	       (!anatomy->tail->len || anatomy->copies_inside);
}

/* The layers' first kernel, which no graph pads, runs other rows that have witnesses of their own:
 * ids, or its record as the norm. */
static bool opens_with_others(const struct claim *claim, const struct counter *counter)
{
	const struct anatomy *anatomy = claim->anatomy;

	if (claim->own.place >= PLACE_FIRST || witnesses_return_flag(claim->witnesses))
		return false;
	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->place < PLACE_FIRST || grid->replayed || !grid->in_layers ||
		    (rows_pad_to(claim->tokens, grid->rows) &&
		     (anatomy->replayed || anatomy->unsure_of_graphs)))
			continue;
		if ((grid->kernel == counter->row_kernel && claim->tokens <= COMMON_GRID &&
		     !claim->count->measured && !claim->both_widths &&
		     grids_have_x(anatomy->lead, grid->rows)) ||
		    (grid->rows > FEW_TOKENS &&
		     witnesses_upload_both(claim->witnesses, grid->rows)))
			return true;
	}
	return false;
}

/* One product's tiles may be as many as the sequences, or as a fixed buffer's words. */
static bool rests_on_one_kernel(const struct claim *claim)
{
	const struct witnesses *witnesses = claim->witnesses;
	const struct support *common = &claim->common;

	if (claim->own.kernels != 1 || claim->own.place >= PLACE_FIRST || claim->count->measured ||
	    witnesses_return_flag(witnesses))
		return false;
	if (claim->tokens == claim->narrowed && common->place >= PLACE_EDGE && !common->replayed &&
	    common->rows % claim->tokens && !rows_pad_to(claim->tokens, common->rows))
		return true;
	for (size_t i = 0; i < witnesses->upload_count && !claim->count->reading.placed; i++)
		if (witnesses->uploads[i] < claim->tokens / 2 &&
		    witnesses_upload_both(witnesses, witnesses->uploads[i]) &&
		    support_of(claim->anatomy, witnesses->uploads[i], 0).kernels > 1 &&
		    rows_are_bucket(claim->tokens))
			return true;
	return false;
}

/* A block or two at the first weight do not take in many tokens. One token's hidden state, where it
 * is uploaded, fits the grid of a product. */
static bool outnumbers_norm(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;
	uint64_t blocks = 0;

	for (size_t i = 0; i < layers->len; i++)
		if (grid_at(layers, i)->place == PLACE_AT_WEIGHT)
			blocks = MAX(blocks, grid_at(layers, i)->rows);
	return blocks && blocks <= COMMON_GRID && claim->tokens > FEW_TOKENS * blocks &&
	       !claim->both_widths;
}

/* The sampler, or a kernel before it, has fewer rows that a graph would pad to the count. */
static bool is_padding(const struct claim *claim)
{
	const GArray *tail = claim->anatomy->tail;
	uint32_t tokens = claim->tokens;

	if (claim->narrowed == tokens ||
	    !(claim->anatomy->one_graph || (claim->anatomy->unsure_of_graphs && !claim->uploaded)))
		return false;
	for (size_t i = 0; i < tail->len; i++) {
		const struct grid *grid = grid_at(tail, i);

		if (!grid->replayed && 2 * (uint64_t)grid->x > tokens &&
		    rows_pad_to(grid->x, tokens) &&
		    (grid->x == claim->narrowed ||
		     witnesses_upload_rows(claim->witnesses, grid->x)))
			return true;
	}
	return false;
}

/* A graph's kernels may run several blocks a padded row, as many as a fixed buffer has ids. */
static bool multiplies_padding(const struct claim *claim)
{
	uint32_t rows = claim->narrowed;

	if (!claim->anatomy->one_graph || claim->both_widths || claim->count->measured ||
	    rows <= COMMON_GRID || !witnesses_upload_rows(claim->witnesses, rows))
		return false;

	struct support padded = support_padded(claim->anatomy, rows, rows_power_of_two(rows));

	return padded.kernels >= LAYER_MIN_KERNELS && padded.place >= claim->own.place &&
	       padded.rows < claim->tokens && claim->tokens % padded.rows == 0;
}

static bool has_as_many_kernels(const struct claim *claim, uint32_t rows)
{
	return support_of(claim->anatomy, rows, 0).kernels >= MAX(claim->own.kernels, 1);
}

static bool fits_as_well(const struct claim *claim, uint32_t rows)
{
	const struct witnesses *witnesses = claim->witnesses;

	return witnesses_uploads_of(witnesses, 2 * (uint64_t)rows) &&
	       (witnesses_uploads_of(witnesses, rows) || witnesses_moves_of(witnesses, rows)) &&
	       has_as_many_kernels(claim, rows);
}

/* Other rows are uploaded in both widths too: fewer with as many kernels, or those of a
 * kernel that no graph pads. */
static bool is_outbid(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;
	uint32_t tokens = claim->tokens;
	bool at_norm = claim->own.place >= PLACE_FIRST;

	/* A norm may run two blocks a token, where most of the layer runs one. */
	if (tokens % 2 == 0 && tokens > FEW_TOKENS && fits_as_well(claim, tokens / 2) &&
	    (!at_norm || (claim->common.rows == tokens / 2 && claim->own.kernels == 1)))
		return true;
	if (!at_norm && tokens <= COMMON_GRID && !claim->sampled && !claim->returned &&
	    !claim->both_widths && !(claim->count->measured && claim->uploaded && claim->moved) &&
	    witnesses_feed_more(claim->witnesses, tokens))
		return true;
	/* There is an offset more than there are sequences. */
	if (!at_norm && tokens > COMMON_GRID && !claim->both_widths &&
	    (fits_as_well(claim, tokens - 1) ||
	     (claim->narrowed == tokens - 1 && has_as_many_kernels(claim, tokens - 1))))
		return true;
	for (size_t i = 0; i < layers->len; i++) {
		uint32_t rows = grid_at(layers, i)->replayed ? 0 : grid_at(layers, i)->rows;
		bool more = rows > tokens && !at_norm && claim->common.rows != tokens;
		bool unpadded = claim->own.replayed && 2 * (uint64_t)rows > tokens &&
				rows_pad_to(rows, tokens);

		if (rows > COMMON_GRID && (more || unpadded) &&
		    witnesses_upload_both(claim->witnesses, rows))
			return true;
	}
	for (size_t i = 0; i < claim->witnesses->upload_count; i++) {
		uint32_t rows = claim->witnesses->uploads[i];

		if (rows == tokens || !witnesses_upload_both(claim->witnesses, rows))
			continue;
		if (rows > tokens && !at_norm && rows_pad_to(rows, claim->common.rows) &&
		    (!rows_are_bucket(rows) || witnesses_return_rows(claim->witnesses, rows)))
			return true;
		if (rows > tokens && tokens <= COMMON_GRID && !at_norm && !claim->returned &&
		    witnesses_return_rows(claim->witnesses, rows) &&
		    support_padded(claim->anatomy, rows, rows_power_of_two(rows)).kernels >=
			    LAYER_MIN_KERNELS)
			return true;
		if (rows == 2 * tokens && !at_norm && !claim->both_widths &&
		    grids_have_x(layers, rows))
			return true;
	}
	return false;
}

/* Another number is uploaded, and has a better claim on the layers than the count has. */
static bool overrules_ids(const struct claim *claim)
{
	const struct reading *reading = &claim->count->reading;
	uint64_t tokens = claim->tokens, common = claim->common.rows;

	if (reading->firm && reading->tokens != tokens && !claim->uploaded)
		return true;
	return common && common != tokens && common != 2 * tokens && !rows_pad_to(tokens, common) &&
	       claim->own.place < PLACE_FIRST && claim->own.kernels < claim->common.kernels &&
	       witnesses_upload_rows(claim->witnesses, common);
}

/* PyTorch's kernels may agree on a multiple of the tokens, which ids of 8 bytes can seem to fit. */
static bool may_be_multiple(const struct claim *claim)
{
	const struct witnesses *witnesses = claim->witnesses;
	uint64_t tokens = claim->tokens;

	if (tokens == 2 * (uint64_t)claim->narrowed && !claim->both_widths &&
	    witnesses_score_more(witnesses, 0))
		return true;
	if (tokens % 2 == 0 && !claim->sampled && !claim->both_widths &&
	    (witnesses_upload_rows(witnesses, tokens / 2) ||
	     witnesses_move_rows(witnesses, tokens / 2)) &&
	    (support_gathers(claim->anatomy, tokens / 2) ||
	     (support_of(claim->anatomy, tokens / 2, 0).place >
		      MAX(claim->own.place, PLACE_EARLY) &&
	      !claim->count->measured)))
		return true;
	/* transformers copies more for a prompt than an id for each sequence. */
	if (witnesses_return_flag(witnesses) && !witnesses->upload_count && claim->narrowed &&
	    claim->narrowed != tokens &&
	    witnesses->move_count == witnesses_moves_of(witnesses, 2 * (uint64_t)claim->narrowed))
		return true;
	if (claim->uploaded || witnesses_moves_of(witnesses, 2 * tokens))
		return false;
	if (claim->moved && !claim->count->measured &&
	    (witnesses_return_flag(witnesses) || tokens == 2 * claim->narrowed))
		return true;
	return !claim->sampled &&
	       (witnesses_hold_prompt(witnesses, MAX(claim->narrowed, 1)) ||
		(claim->anatomy->tail->len <= POOL_LAUNCHES && witnesses->output_bytes &&
		 witnesses_feed_more(witnesses, COMMON_GRID)) ||
		(!claim->count->measured && witnesses_score_more(witnesses, 0)));
}

/* A second run of layers, of other kernels, may be another pass's. Within one sweep over the
 * weights it is the last layer, which keeps only the rows that have an output. */
static bool may_be_joined(const struct claim *claim)
{
	struct turnover turnover = census_turnover(&claim->anatomy->census, claim->tokens);

	if (claim->anatomy->sweeps && claim->both_widths && claim->own.place == PLACE_AT_WEIGHT)
		return false;
	if (claim->count->reading.padded > claim->tokens &&
	    census_turnover(&claim->anatomy->census, claim->count->reading.padded).leaving > 1 &&
	    !claim->anatomy->tail->len)
		return true;
	if (turnover.leaving >= (claim->tokens > COMMON_GRID ? 2 : LAYER_MIN_KERNELS))
		return true;
	if (claim->tokens > COMMON_GRID && turnover.wavering >= LAYER_MIN_KERNELS &&
	    !claim->sampled && !claim->returned)
		return true;
	if (claim->tokens > COMMON_GRID && turnover.leaving && claim->own.kernels == 1 &&
	    claim->anatomy->motif.depth > 2)
		return true;
	if (!claim->anatomy->own_first &&
	    ((turnover.arriving > 1 && !claim->uploaded) ||
	     (turnover.departed && !claim->own.place && claim->tokens > FEW_TOKENS)))
		return true;
	if (claim->anatomy->drafts && !claim->uploaded && !claim->sampled)
		return true;
	return claim->anatomy->lopsided && !claim->uploaded && !claim->count->measured &&
	       claim->anatomy->lead->len > motif_span(&claim->anatomy->motif);
}

bool claim_is_rebutted(const struct claim *claim, const struct counter *counter)
{
	return ties_with_fewer(claim) || has_no_ends(claim) || is_padding(claim) ||
	       multiplies_padding(claim) || is_outbid(claim) || may_be_multiple(claim) ||
	       may_be_joined(claim) || rests_on_graph(claim) || rests_on_stump(claim) ||
	       rests_on_last_layer(claim) || is_exceeded_between_pieces(claim) ||
	       rests_on_one_kernel(claim) || samples_twice_as_many(claim) || overrules_ids(claim) ||
	       norm_disagrees(claim) || outnumbers_norm(claim) || rests_on_streamed_weight(claim) ||
	       opens_with_others(claim, counter);
}
