#include "steps/proof.h"

#include "steps/rebuttal.h"
#include "steps/sampler.h"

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

/* A whole graph pads its rows or hides them, so what goes in and comes out has to agree. */
static bool frames_a_graph(const struct claim *claim)
{
	/* A kernel of a block a row, and any small one after it, look like one row's sampler. */
	if (claim->tokens == 1 && !claim->anatomy->low_blocks && !claim->uploaded &&
	    !claim->returned && !claim->moved)
		return false;
	if (claim->both_widths)
		return claim->anatomy->one_graph || claim->tokens <= GRAPH_MAX_ROWS;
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

	if (claim_is_rebutted(&claim, counter))
		return false;
	if (count->measured || layers_agree(&claim) || is_gathered(&claim) ||
	    frames_eager_layers(&claim))
		return true;
	if (may_be_one_graph(&claim, counter))
		return frames_a_graph(&claim);
	return anatomy->replayed && runs_between_pieces(&claim);
}
