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

/* Several kernels of every layer, or the norm alone, run a block a token. */
static bool layers_agree(const struct claim *claim)
{
	if (claim->common.rows == claim->tokens)
		return true;
	if (claim->tokens <= COMMON_GRID)
		return support_is_strong(&claim->own) &&
		       (!claim->common.rows || (claim->uploaded && claim->sampled) ||
			(claim->own.place >= PLACE_FIRST && (claim->uploaded || claim->returned)));
	if (claim->own.place >= PLACE_FIRST)
		return !claim->common.rows || claim->both_widths ||
		       (claim->uploaded &&
			!witnesses_upload_rows(claim->witnesses, claim->common.rows));
	if (claim->own.kernels > 1 && !claim->common.rows)
		return true;
	return claim->own.kernels && claim->both_widths && claim->count->reading.exact;
}

static bool is_gathered(const struct claim *claim)
{
	return support_gathers(claim->anatomy, claim->tokens) && (claim->uploaded || claim->moved);
}

/* Kernels between a graph's pieces are not padded. */
static bool runs_between_pieces(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;
	bool found = false;

	for (size_t i = 0; i < layers->len; i++) {
		const struct grid *grid = grid_at(layers, i);

		if (grid->replayed || !grid->in_layers)
			continue;
		if (rows_pad_to(claim->tokens, grid->rows) && !claim->both_widths)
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
	if (claim->both_widths || claim->sampled)
		return true;
	return claim->uploaded && (claim->returned || claim->moved);
}

/* PyTorch's own kernels run no block a token. What is left is the sampler of a pass that is seen
 * from its start, or a copy of the ids. */
static bool frames_eager_layers(const struct claim *claim)
{
	const struct witnesses *witnesses = claim->witnesses;

	if (!witnesses_return_flag(witnesses))
		return false;
	if (claim->narrowed == claim->tokens && claim->anatomy->lead->len &&
	    !claim->anatomy->drafts)
		return true;
	return witnesses_moves_of(witnesses, 2 * (uint64_t)claim->tokens) &&
	       (claim->sampled || claim->uploaded || claim->count->reading.tokens == claim->tokens);
}

/* The sampler, or a kernel before it, has fewer rows that a graph would pad to the count. */
static bool is_padding(const struct claim *claim)
{
	const GArray *tail = claim->anatomy->tail;
	uint32_t tokens = claim->tokens;

	if (!claim->anatomy->one_graph || claim->narrowed == tokens)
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

/* Other rows are uploaded in both widths too: half as many with as many kernels, or more with a
 * kernel that no graph pads. */
static bool is_outbid(const struct claim *claim)
{
	const GArray *layers = claim->anatomy->layers;

	if (claim->own.place < PLACE_FIRST && claim->tokens % 2 == 0 &&
	    claim->tokens > FEW_TOKENS &&
	    witnesses_upload_both(claim->witnesses, claim->tokens / 2) &&
	    support_of(claim->anatomy, claim->tokens / 2, 0).kernels >= MAX(claim->own.kernels, 1))
		return true;
	for (size_t i = 0; i < layers->len && claim->own.place < PLACE_FIRST; i++) {
		const struct grid *grid = grid_at(layers, i);

		if (!grid->replayed && grid->rows > MAX(claim->tokens, COMMON_GRID) &&
		    claim->common.rows != claim->tokens &&
		    witnesses_upload_both(claim->witnesses, grid->rows))
			return true;
	}
	return false;
}

/* With nothing uploaded for them, PyTorch's kernels may agree on a multiple of the tokens. */
static bool may_be_multiple(const struct claim *claim)
{
	const struct witnesses *witnesses = claim->witnesses;
	uint64_t tokens = claim->tokens;

	if (claim->uploaded || claim->count->measured || witnesses_moves_of(witnesses, 2 * tokens))
		return false;
	return (witnesses_return_flag(witnesses) && !claim->sampled &&
		(claim->moved || witnesses_hold_prompt(witnesses, MAX(claim->narrowed, 1)))) ||
	       (claim->moved && tokens == 2 * claim->narrowed) ||
	       (!claim->sampled && witnesses_score_more(witnesses, 0));
}

/* A second run of layers, of other kernels, may be another pass's. */
static bool may_be_joined(const struct claim *claim)
{
	return claim->anatomy->lopsided && !claim->uploaded && !claim->count->measured &&
	       claim->anatomy->lead->len > motif_span(&claim->anatomy->motif);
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
		.sampled = narrowed == tokens || (sampler_shows(anatomy, tokens) &&
						  (narrowed <= 1 || anatomy->drafts ||
						   witnesses_return_rows(witnesses, tokens))),
	};

	if (is_padding(&claim) || is_outbid(&claim) || may_be_multiple(&claim) ||
	    may_be_joined(&claim))
		return false;
	if (count->measured || layers_agree(&claim) || is_gathered(&claim) ||
	    frames_eager_layers(&claim))
		return true;
	if (anatomy->one_graph || (anatomy->unsure_of_graphs && !counter->rulers.sees_graphs &&
				   (!claim.common.rows || rows_pad_to(tokens, claim.common.rows))))
		return frames_a_graph(&claim);
	return anatomy->replayed && (runs_between_pieces(&claim) ||
				     (claim.both_widths && claim.returned && claim.common.rows &&
				      rows_pad_to(tokens, claim.common.rows)));
}
