#include "steps/proof.h"

#include "steps/sampler.h"
#include "steps/support.h"

struct claim {
	const struct witnesses *witnesses;
	const struct anatomy *anatomy;
	const struct count *count;
	uint32_t tokens;
	struct support own, common;
	uint32_t narrowed; /* the rows of the sampler; 0 if none is seen */
	bool uploaded, moved, returned;
	bool both_widths; /* were uploaded */
	bool sampled;	  /* the sampler has as many rows */
};

/* Kernels over a hidden state run so many sixteenths of a block a token, rounded up. */
static bool is_in_proportion(uint64_t blocks, uint64_t tokens)
{
	return (16 * blocks / tokens * tokens + 15) / 16 == blocks;
}

/* Most layers have some kernels of one or two blocks. */
static bool layers_agree_on_few(const struct claim *claim)
{
	struct support two = support_of(claim->anatomy, COMMON_GRID, 0);

	if (!support_is_strong(&claim->own))
		return false;
	if (!claim->common.rows)
		return claim->sampled || claim->returned || claim->both_widths ||
		       claim->tokens == COMMON_GRID ||
		       (support_weight(&claim->own) > support_weight(&two) &&
			claim->own.place >= two.place);
	if (claim->own.place >= PLACE_FIRST)
		return claim->uploaded ||
		       (claim->returned && claim->common.rows <= STATE_BLOCKS * claim->tokens);
	return claim->uploaded && claim->sampled &&
	       support_weight(&claim->own) >= support_weight(&claim->common) &&
	       (claim->own.place || claim->common.place < PLACE_EDGE);
}

/* Several kernels of every layer run a block a token; or the norm does, or one kernel that many
 * uploads bear out. */
static bool layers_agree(const struct claim *claim)
{
	const struct reading *reading = &claim->count->reading;
	uint32_t common = claim->common.rows;

	if (common == claim->tokens)
		return true;
	if (claim->tokens <= COMMON_GRID)
		return layers_agree_on_few(claim);
	if (!common && (claim->own.place >= PLACE_FIRST || claim->own.kernels > 1))
		return true;
	if (!claim->own.kernels || !claim->uploaded)
		return false;
	if (claim->both_widths)
		return reading->exact || claim->own.place >= PLACE_FIRST;
	if (!is_in_proportion(common, claim->tokens) ||
	    witnesses_upload_rows(claim->witnesses, common))
		return false;
	return claim->own.place >= PLACE_FIRST ||
	       (reading->multiples >= INPUT_UPLOADS && claim->tokens > FEW_TOKENS);
}

static bool is_gathered(const struct claim *claim)
{
	return support_gathers(claim->anatomy, claim->tokens) && (claim->uploaded || claim->moved);
}

/* Kernels between a graph's pieces are not padded, nor are its inputs and ids. */
static bool runs_between_pieces(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;
	bool found = false;

	if (claim->both_widths && claim->returned && rows_pad_to(claim->tokens, claim->common.rows))
		return true;
	for (size_t i = 0; i < layers->len; i++) {
		const struct grid *grid = grid_at(layers, i);

		if (grid->replayed || !grid->in_layers)
			continue;
		if (rows_pad_to(claim->tokens, grid->rows) &&
		    !(claim->both_widths && grid->rows <= rows_power_of_two(claim->tokens)))
			return false;
		found |= grid->x == claim->tokens;
	}
	return found && (!claim->common.rows || claim->both_widths || claim->tokens > COMMON_GRID ||
			 rows_pad_to(claim->tokens, claim->common.rows));
}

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

/* A whole graph pads its rows or hides them, so what goes in and comes out has to agree. */
static bool frames_a_graph(const struct claim *claim)
{
	/* A kernel of a block a row, and any small one after it, look like one row's sampler. */
	if (claim->tokens == 1 && !claim->anatomy->low_blocks && !claim->uploaded &&
	    !claim->returned && !claim->moved)
		return false;
	if (claim->both_widths)
		return true;
	if (claim->anatomy->low_blocks && !claim->own.kernels && !claim->uploaded &&
	    !witnesses_return_flag(claim->witnesses) &&
	    !support_padded(claim->anatomy, claim->tokens, UINT32_MAX).kernels)
		return false;
	if (claim->common.rows > STATE_BLOCKS * rows_power_of_two(claim->tokens))
		return false;
	if (claim->sampled)
		return true;
	return claim->uploaded && (claim->returned || claim->moved) &&
	       claim->tokens <= GRAPH_MAX_ROWS;
}

/* PyTorch's own kernels run no block a token. What is left is the sampler of a pass that is seen
 * from its start, or a copy of the ids. */
static bool frames_eager_layers(const struct claim *claim)
{
	const struct witnesses *witnesses = claim->witnesses;

	if (!witnesses_return_flag(witnesses))
		return false;
	for (size_t i = 0; i < claim->anatomy->lead->len; i++)
		if (grid_at(claim->anatomy->lead, i)->x > claim->tokens && claim->sampled &&
		    support_gathers(claim->anatomy, grid_at(claim->anatomy->lead, i)->x) &&
		    !witnesses->move_count)
			return false;
	/* A prompt is copied, and no layer has fewer blocks than it has tokens. */
	for (size_t i = 0; i < witnesses->move_count; i++)
		if (witnesses->moves[i] > 2 * claim->tokens &&
		    witnesses->moves[i] <= 2 * claim->common.rows && !claim->moved)
			return false;
	if (claim->narrowed == claim->tokens && anatomy_prepares_inputs(claim->anatomy) &&
	    !claim->anatomy->drafts && !witnesses->upload_count)
		return true;
	return witnesses_moves_of(witnesses, 2 * (uint64_t)claim->tokens) &&
	       (claim->sampled || claim->uploaded || claim->count->reading.tokens == claim->tokens);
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
	return claim->tokens == 1 && claim->returned && claim->own.kernels == 1 &&
	       !claim->anatomy->one_graph && !claim->anatomy->lead->len &&
	       !claim->witnesses->upload_count;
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

/* The layers' first kernel, which no graph pads, runs other rows that have witnesses of their own:
 * ids, more kernels, or its record as the norm. */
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
		if (grid->rows == claim->common.rows && grid->rows % claim->tokens &&
		    claim->tokens == claim->narrowed)
			return true;
		if ((grid->kernel == counter->row_kernel && claim->tokens <= COMMON_GRID &&
		     !claim->count->measured && !claim->both_widths &&
		     grids_have_x(anatomy->lead, grid->rows)) ||
		    (grid->rows > FEW_TOKENS &&
		     witnesses_upload_both(claim->witnesses, grid->rows)))
			return true;
	}
	return false;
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

	if (!at_norm && tokens % 2 == 0 && tokens > FEW_TOKENS && fits_as_well(claim, tokens / 2))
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

/* Where a trace may not tell of graphs, rows that look padded may as well be tokens. */
static bool may_be_one_graph(const struct claim *claim, const struct counter *counter)
{
	const struct anatomy *anatomy = claim->anatomy;

	if (anatomy->one_graph)
		return true;
	if (!anatomy->unsure_of_graphs || counter->rulers.sees_graphs)
		return false;
	if (claim->common.rows)
		return claim->both_widths && rows_pad_to(claim->tokens, claim->common.rows);

	struct support padded =
		support_padded(anatomy, claim->tokens, rows_power_of_two(claim->tokens));

	return !anatomy->low_blocks || claim->both_widths || support_is_strong(&padded);
}

/* A kernel over one row's vocabulary may have as many blocks as a prompt has tokens. */
static bool samples_all(const struct witnesses *witnesses, uint32_t tokens, uint32_t narrowed)
{
	if (narrowed == tokens)
		return true;
	if (!sampler_shows(witnesses->anatomy, tokens) ||
	    (narrowed == 1 && tokens > FEW_TOKENS && witnesses_return_rows(witnesses, 1)))
		return false;
	return narrowed <= 1 || witnesses->anatomy->drafts ||
	       (witnesses_return_rows(witnesses, tokens) &&
		witnesses_upload_rows(witnesses, tokens));
}

bool proof_holds(const struct counter *counter, const struct witnesses *witnesses,
		 const struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	uint32_t tokens = count->tokens, narrowed = sampler_narrowing(witnesses);
	const struct claim claim = {
		witnesses,
		anatomy,
		count,
		tokens,
		.own = support_of(anatomy, tokens, 0),
		.common = support_consensus(anatomy),
		.uploaded = witnesses_return_flag(witnesses)
				    ? witnesses_uploads_of(witnesses, 2 * (uint64_t)tokens)
				    : witnesses_upload_rows(witnesses, tokens),
		.moved = witnesses_move_rows(witnesses, tokens),
		.returned = witnesses_return_rows(witnesses, tokens),
		.both_widths = witnesses_upload_both(witnesses, tokens),
		.narrowed = narrowed,
		.sampled = samples_all(witnesses, tokens, narrowed),
	};

	if (is_padding(&claim) || is_outbid(&claim) || may_be_multiple(&claim) ||
	    may_be_joined(&claim) || rests_on_graph(&claim) || rests_on_stump(&claim) ||
	    samples_twice_as_many(&claim) || overrules_ids(&claim) || norm_disagrees(&claim) ||
	    opens_with_others(&claim, counter))
		return false;
	if (count->measured || layers_agree(&claim) || is_gathered(&claim) ||
	    frames_eager_layers(&claim))
		return true;
	if (may_be_one_graph(&claim, counter))
		return frames_a_graph(&claim);
	return anatomy->replayed && runs_between_pieces(&claim);
}
