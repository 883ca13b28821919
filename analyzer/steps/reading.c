#include "steps/reading.h"

#include "steps/sampler.h"
#include "steps/support.h"

/* A kernel between a graph's pieces may run a block a token for each of so many. */
#define MIN_HEADS 8

/* What each kind of witness adds to a reading, beside its grid's place. Further uploads of a
 * matching size add one each, and so do further kernels. */
enum score {
	SCORE_GRID = 1,	 /* some kernel of every layer has that grid */
	SCORE_ECHO = 1,	 /* a copy on the device or a read-back has its size */
	SCORE_WIDTH = 2, /* an upload of 4 bytes a token; again for one of 8 */
	SCORE_SCALE = 3, /* the grids grew in proportion, or an earlier pass's norm has it */
	SCORE_FURTHER = 2,
};

/* Rows that were uploaded are tokens and no padding. There is an offset more than sequences. */
static bool may_be_padding(const struct witnesses *witnesses, uint64_t tokens,
			   const struct support *support)
{
	int widths = !!witnesses_uploads_of(witnesses, support->rows) +
		     !!witnesses_uploads_of(witnesses, 2 * (uint64_t)support->rows);
	bool far = support->rows > rows_power_of_two(tokens);

	for (uint64_t rows = MAX(tokens, 2); far && rows < support->rows; rows++)
		if (support_of(witnesses->anatomy, rows, 0).replayed_kernels > (rows > tokens))
			return false;
	if (widths == 2 || (widths && far))
		return false;
	if (far && !support->replayed && support->place < PLACE_FIRST)
		return false;
	if (far && support_consensus(witnesses->anatomy).kernels > support->kernels)
		return false;
	return !widths || support->replayed || support->rows == tokens + 1;
}

/* The best of the grids that the tokens may have been padded to. */
static struct support padded_support(const struct witnesses *witnesses, uint64_t tokens,
				     uint32_t row_kernel)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	struct support best = {0};

	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (!rows_pad_to(tokens, grid->rows))
			continue;

		struct support support = support_of(anatomy, grid->rows, row_kernel);

		if (support_is_strong(&support) && may_be_padding(witnesses, tokens, &support) &&
		    support.place + support.kernels > best.place + best.kernels)
			best = support;
	}
	return best;
}

/* The least flat grid of the kernels between a graph's pieces; 0 if there is none. */
static uint32_t rows_between_pieces(const struct anatomy *anatomy)
{
	uint32_t least = 0;

	for (size_t i = 0; i < anatomy->layers->len && anatomy->replayed; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->in_layers && !grid->replayed && grid->rows > 1 &&
		    (!least || grid->rows < least))
			least = grid->rows;
	}
	return least;
}

static bool has_eager_rows(const struct anatomy *anatomy, uint64_t x)
{
	for (size_t i = 0; i < anatomy->layers->len; i++)
		if (!grid_at(anatomy->layers, i)->replayed &&
		    grid_at(anatomy->layers, i)->rows == x)
			return true;
	return false;
}

bool reading_is_too_few(const struct witnesses *witnesses, uint64_t tokens)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	uint32_t between = rows_between_pieces(anatomy);

	uint32_t common = support_consensus(anatomy).rows;

	if (common > rows_padded(tokens) && support_gathers(anatomy, common))
		return true;
	if (between > tokens && !rows_pad_to(tokens, between) &&
	    (between >= STATE_BLOCKS * tokens || !has_eager_rows(anatomy, tokens) ||
	     (tokens == 1 && anatomy->copies_inside) ||
	     (between > COMMON_GRID && tokens == 1 && witnesses_uploads_of(witnesses, between))))
		return true;
	for (size_t i = 0; i < anatomy->layers->len; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->place < PLACE_EDGE || grid->replayed ||
		    grid->rows <= (rows_are_bucket(grid->rows) ? rows_padded(tokens) : tokens) ||
		    ((grid->rows % tokens == 0 || witnesses_return_flag(witnesses)) &&
		     grid->rows / tokens <= STATE_BLOCKS))
			continue;
		if (support_of(anatomy, grid->rows, 0).kernels >
		    MAX(support_of(anatomy, tokens, 0).kernels, 1) + 1)
			return true;
	}
	return false;
}

/* Between a graph's pieces kernels run on the tokens, and within them on those padded. */
static uint32_t tokens_between_pieces(const struct anatomy *anatomy)
{
	uint32_t rows = rows_between_pieces(anatomy);

	if (support_of(anatomy, rows, 0).replayed_kernels > 1)
		return 0;
	for (size_t i = 0; i < anatomy->layers->len && rows > COMMON_GRID; i++) {
		struct support padded = support_of(anatomy, grid_at(anatomy->layers, i)->rows, 0);

		if (padded.replayed && support_is_strong(&padded) &&
		    rows_pad_to(rows, padded.rows) && padded.rows <= rows_power_of_two(rows))
			return rows;
	}
	return 0;
}

static unsigned count_multiples(const struct witnesses *witnesses, uint64_t tokens)
{
	unsigned multiples = 0;

	for (size_t i = 0; i < witnesses->upload_count; i++)
		multiples += witnesses->uploads[i] % tokens == 0;
	return multiples;
}

/* Where the layers' grids are not known, those around them have to do. */
static bool edge_has_rows(const struct anatomy *anatomy, uint64_t rows)
{
	return rows > COMMON_GRID
		       ? grids_have_x(anatomy->layers, rows) || grids_have_x(anatomy->tail, rows) ||
				 grids_have_x(anatomy->lead, rows)
		       : sampler_shows(anatomy, rows);
}

struct hearing {
	const struct witnesses *witnesses;
	const struct scale *scale;
	uint32_t row_kernel;
	uint32_t ids; /* that a sampler is seen to return; 0 if none is */
};

/* Adds what the grids say to the reading. Returns whether they bear it out at all. */
static bool hear_grids(const struct hearing *hearing, struct reading *reading)
{
	const struct anatomy *anatomy = hearing->witnesses->anatomy;
	struct support exact = support_of(anatomy, reading->tokens, hearing->row_kernel);
	struct support padded = {0};
	bool scaled = scale_bears_out(hearing->scale, reading->tokens);

	if (exact.place < PLACE_FIRST)
		padded = padded_support(hearing->witnesses, reading->tokens, hearing->row_kernel);
	if (padded.replayed ? exact.replayed_kernels >= MAX(padded.kernels, 2)
			    : exact.kernels > padded.kernels)
		padded = (struct support){0};

	int place = MAX(MAX(exact.place, padded.place - 1), scaled ? SCORE_SCALE : 0);

	reading->placed = support_is_strong(&exact) || padded.rows || scaled ||
			  support_gathers(anatomy, reading->tokens);
	reading->placed +=
		support_is_sure(&exact) || scaled ||
		(exact.kernels >= LAYER_MIN_KERNELS &&
		 exact.kernels > support_consensus(anatomy).kernels + (exact.rows == 1) &&
		 exact.rows == hearing->ids) ||
		(padded.rows > rows_power_of_two(reading->tokens) ? padded.place >= PLACE_FIRST
								  : support_is_sure(&padded));
	reading->placed += exact.place == PLACE_AT_WEIGHT &&
			   witnesses_upload_both(hearing->witnesses, reading->tokens) &&
			   reading->placed > 1;
	reading->exact = exact.kernels || scaled;
	reading->padded = support_is_strong(&exact) ? exact.rows : padded.rows;
	reading->row_kernel = exact.place >= PLACE_FIRST ? exact.kernel : 0;
	if (!exact.kernels && !reading->placed &&
	    (anatomy->low_blocks || !edge_has_rows(anatomy, reading->tokens)))
		return false;
	reading->score += SCORE_GRID + place + (exact.kernels && padded.rows) +
			  (exact.place == PLACE_AT_WEIGHT && exact.kernel == hearing->row_kernel);
	if (reading->tokens > COMMON_GRID)
		reading->score += CLAMP(exact.kernels - 1, 0, SCORE_FURTHER + 1);
	return true;
}

/* The copies whose sizes fit a number of tokens. */
struct sizes {
	int narrow, wide,
		widths; /* uploads of 4 bytes a token, of 8, and how many of the two kinds */
	bool returned, moved;
};

static struct sizes hear_sizes(const struct hearing *hearing, uint32_t tokens)
{
	const struct witnesses *witnesses = hearing->witnesses;
	struct sizes sizes = {
		.narrow = witnesses_uploads_of(witnesses, tokens),
		.wide = witnesses_uploads_of(witnesses, 2 * (uint64_t)tokens),
		.returned = witnesses_return_rows(witnesses, tokens) &&
			    (!hearing->ids || hearing->ids == tokens),
	};

	sizes.widths = !!sizes.narrow + !!sizes.wide;
	sizes.returned &= sizes.widths || !anatomy_lacks_head(witnesses->anatomy);
	if (!witnesses_return_flag(witnesses)) {
		sizes.moved = witnesses_move_rows(witnesses, tokens);
		return sizes;
	}
	/* Engines that read back only a flag upload ids of 8 bytes and their mask, unless those are
	 * on the device already. */
	sizes.narrow = sizes.wide ? sizes.narrow : 0;
	sizes.widths =
		tokens <= FEW_TOKENS && sizes.wide < 2 ? 0 : MIN(sizes.wide + !!sizes.narrow, 2);
	sizes.moved = tokens > FEW_TOKENS &&
		      support_gathers(witnesses->anatomy, tokens) +
				      !!witnesses_moves_of(witnesses, 2 * (uint64_t)tokens) +
				      scale_bears_out(hearing->scale, tokens) >
			      1;
	return sizes;
}

static bool has_two_witnesses(const struct hearing *hearing, const struct sizes *sizes,
			      const struct reading *reading, bool grid)
{
	const struct witnesses *witnesses = hearing->witnesses;
	const struct anatomy *anatomy = witnesses->anatomy;
	uint32_t tokens = reading->tokens;

	if (!sizes->widths)
		return reading->placed &&
		       (sizes->moved ||
			(sizes->returned && !witnesses_feed_more(witnesses, tokens) &&
			 (tokens <= FEW_TOKENS || sampler_shows(anatomy, tokens))));
	if (grid)
		return true;
	if (sizes->widths == 1)
		return sizes->returned && !anatomy->low_blocks &&
		       anatomy_leads_narrowly(anatomy, tokens);
	/* Buffers come in round sizes, one twice another. */
	return !anatomy->low_blocks || sizes->returned || sizes->narrow + sizes->wide > 2 ||
	       !rows_are_bucket(tokens) || witnesses_return_flag(witnesses);
}

/* One upload may be a whole prompt's ids, of which the pass takes a part, or leave out the
 * sequences that the prompt joins. It may also be the half of another. */
static bool lone_upload_misleads(const struct hearing *hearing, const struct reading *reading)
{
	const struct anatomy *anatomy = hearing->witnesses->anatomy;
	uint32_t tokens = reading->tokens;

	if (reading->padded && !support_of(anatomy, tokens, 0).kernels &&
	    (!reading->exact || !anatomy->replayed) && reading->padded != tokens)
		return hearing->ids != 1 || reading->padded >= tokens + FEW_TOKENS ||
		       !anatomy->replayed;
	if (tokens <= FEW_TOKENS || witnesses_return_flag(hearing->witnesses))
		return false;
	if (!reading->placed && witnesses_uploads_of(hearing->witnesses, 4 * (uint64_t)tokens))
		return true;

	struct support common = support_consensus(anatomy);

	return common.rows && tokens % common.rows == 0 &&
	       common.kernels > support_of(anatomy, tokens, 0).kernels &&
	       !support_gathers(anatomy, tokens) && !scale_bears_out(hearing->scale, tokens) &&
	       common.place;
}

/* Whether uploads of one width fit only a grid by the way, while the layers agree on another: one
 * that is too small for the tokens, or large enough for ids of the other width. */
static bool lacks_norm(const struct hearing *hearing, const struct sizes *sizes,
		       const struct reading *reading)
{
	const struct witnesses *witnesses = hearing->witnesses;
	const struct anatomy *anatomy = witnesses->anatomy;
	uint32_t tokens = reading->tokens;
	struct support own = support_of(anatomy, tokens, 0), common = support_consensus(anatomy);

	if (!anatomy->low_blocks)
		return anatomy->one_graph && !reading->placed && tokens > GRAPH_MAX_ROWS;
	if (witnesses_return_flag(witnesses) || own.place >= PLACE_EDGE ||
	    support_gathers(anatomy, tokens) || common.kernels <= own.kernels ||
	    rows_pad_to(tokens, common.rows))
		return false;
	if (common.rows < tokens)
		return !own.kernels;
	return sizes->wide ? witnesses_uploads_of(witnesses, 4 * (uint64_t)tokens)
			   : tokens % 2 == 0;
}

static bool is_contradicted(const struct hearing *hearing, const struct sizes *sizes,
			    const struct reading *reading)
{
	const struct anatomy *anatomy = hearing->witnesses->anatomy;
	uint32_t tokens = reading->tokens;

	if (tokens < hearing->ids)
		return true;
	if (!(reading->firm && (reading->padded || support_gathers(anatomy, tokens))) &&
	    !(sizes->widths && sizes->returned && reading->padded > tokens) &&
	    (scale_exceeds(hearing->scale, tokens) || scale_falls_short(hearing->scale, tokens)))
		return true;
	if (sizes->widths == 1 && !sizes->returned && !sizes->moved &&
	    lone_upload_misleads(hearing, reading))
		return true;
	if (sizes->widths == 1 && !sizes->returned && !sizes->moved &&
	    lacks_norm(hearing, sizes, reading))
		return true;

	uint32_t between = rows_between_pieces(anatomy);

	if (between > rows_padded(tokens) && witnesses_upload_both(hearing->witnesses, between))
		return true;
	if (!reading->exact && !reading->padded && between > rows_padded(tokens) &&
	    (between % tokens || between / tokens < MIN_HEADS))
		return true;
	if (reading->placed > 1 || reading->firm)
		return false;
	/* Among many grids, some one fits a size. */
	if (!reading->placed && anatomy->low_blocks && sizes->widths == 1 && sizes->wide < 2 &&
	    !sizes->returned && !sizes->moved && tokens > FEW_TOKENS)
		return true;
	if (tokens > COMMON_GRID &&
	    anatomy->middle_rows > 4 * STATE_BLOCKS * rows_power_of_two(tokens))
		return true;
	return anatomy->low_blocks > STATE_BLOCKS * rows_power_of_two(tokens) ||
	       (!support_gathers(anatomy, tokens) &&
		reading_is_too_few(hearing->witnesses, tokens));
}

static struct reading weigh(const struct hearing *hearing, uint32_t tokens)
{
	const struct witnesses *witnesses = hearing->witnesses;
	struct sizes sizes = hear_sizes(hearing, tokens);
	struct reading reading = {.tokens = tokens, .uploaded = sizes.widths};
	bool grid = hear_grids(hearing, &reading);

	if (!witnesses->anatomy->low_blocks && grid && sizes.widths + sizes.returned > 1)
		reading.placed = MAX(reading.placed, 1);
	reading.firm = grid && (sizes.widths == 2 || (sizes.wide && tokens > COMMON_GRID &&
						      witnesses_moves_of(witnesses, tokens)));
	if (!has_two_witnesses(hearing, &sizes, &reading, grid) ||
	    is_contradicted(hearing, &sizes, &reading))
		return (struct reading){0};
	reading.score += SCORE_WIDTH * sizes.widths + SCORE_ECHO * (sizes.returned + sizes.moved);
	if (tokens == hearing->ids && (reading.exact || !witnesses->anatomy->low_blocks))
		reading.score += SCORE_ECHO;
	if (sizes.widths == 2 || tokens <= FEW_TOKENS)
		reading.score += CLAMP(sizes.narrow + sizes.wide - sizes.widths, 0, SCORE_FURTHER);
	reading.multiples = count_multiples(witnesses, tokens);
	return reading;
}

/* Sequences are counted in as many uploads as tokens are, but no norm runs a block for each. */
static int reading_compare(const struct reading *a, const struct reading *b)
{
	if (a->placed != b->placed)
		return a->placed - b->placed;
	return a->score != b->score ? a->score - b->score : (int)a->multiples - (int)b->multiples;
}

static uint64_t candidate_words(const struct witnesses *witnesses, size_t index)
{
	if (index < witnesses->upload_count)
		return witnesses->uploads[index];
	index -= witnesses->upload_count;
	if (index < witnesses->move_count)
		return witnesses->moves[index];
	for (size_t i = witnesses->anatomy->lead->len; witnesses_return_flag(witnesses) && i-- > 0;)
		if (!grid_at(witnesses->anatomy->lead, i)->rows &&
		    support_gathers(witnesses->anatomy, grid_at(witnesses->anatomy->lead, i)->x))
			return grid_at(witnesses->anatomy->lead, i)->x;
	return witnesses->first_output_bytes % 4 ? 0 : witnesses->first_output_bytes / 4;
}

/* Ids of 8 bytes and a kernel of two blocks a token would look like twice as many of 4. Other
 * passes can tell only in a program that has a head. */
static bool may_be_doubled(const struct hearing *hearing, const struct reading *reading)
{
	const struct witnesses *witnesses = hearing->witnesses;
	const struct anatomy *anatomy = witnesses->anatomy;
	uint64_t tokens = reading->tokens;
	struct support half = support_of(anatomy, tokens / 2, 0);

	if (reading->firm || !reading->uploaded || tokens <= 4 * COMMON_GRID || tokens % 2 ||
	    witnesses_uploads_of(witnesses, 2 * tokens) ||
	    !support_of(anatomy, 2 * tokens, 0).kernels)
		return false;
	if (!witnesses_return_rows(witnesses, sampler_narrowing(witnesses)) ||
	    !witnesses->output_bytes)
		return half.kernels;
	return tokens > FEW_TOKENS && !witnesses_return_rows(witnesses, tokens) &&
	       !scale_bears_out(hearing->scale, tokens) &&
	       !(hearing->row_kernel && reading->row_kernel == hearing->row_kernel) &&
	       half.kernels > (half.place > 0);
}

/* Uploads of 4 and 8 bytes fit half or twice the tokens in one of their widths. */
static struct reading settle_width(const struct hearing *hearing, struct reading best)
{
	const struct witnesses *witnesses = hearing->witnesses;
	uint64_t tokens = best.tokens;

	/* Sequences that bring two tokens each are uploaded in both widths too. */
	if (tokens && witnesses_uploads_of(witnesses, 2 * tokens) &&
	    witnesses_uploads_of(witnesses, 4 * tokens) > 1 &&
	    support_of(witnesses->anatomy, tokens, 0).place < PLACE_FIRST)
		return weigh(hearing, 2 * tokens);
	/* A kernel of two blocks a token may sit where the norm does. */
	if (!best.firm && tokens && tokens % 2 == 0) {
		struct reading half = weigh(hearing, tokens / 2);
		bool firm =
			half.firm || (half.uploaded && witnesses_moves_of(witnesses, tokens / 2));

		if (firm &&
		    (tokens > FEW_TOKENS
			     ? half.placed
			     : half.padded == half.tokens ||
				       support_of(witnesses->anatomy, tokens / 2, 0).kernels >=
					       MAX(support_of(witnesses->anatomy, tokens, 0)
							   .kernels,
						   2)))
			return half;
	}
	return best;
}

struct reading reading_find(const struct witnesses *witnesses, const struct scale *scale,
			    uint32_t row_kernel)
{
	uint32_t rows = sampler_reduction(witnesses);
	bool confirmed = witnesses_return_rows(witnesses, rows) ||
			 (!witnesses->anatomy->low_blocks && rows > COMMON_GRID &&
			  witnesses->first_output_bytes > 4 * (uint64_t)rows &&
			  witnesses_uploads_of(witnesses, rows));
	const struct hearing hearing = {witnesses, scale, row_kernel, confirmed ? rows : 0};
	struct reading best = {0};
	bool tied = false;

	for (size_t i = 0; i < 2 * ((size_t)witnesses->upload_count + witnesses->move_count + 1);
	     i++) {
		uint64_t words = candidate_words(witnesses, i / 2),
			 tokens = i % 2 ? words / 2 : words;

		if (!tokens || (i % 2 && words % 2) || tokens > UINT32_MAX || tokens == best.tokens)
			continue;

		struct reading reading = weigh(&hearing, tokens);
		int order = reading_compare(&reading, &best);

		if (!reading.score || order < 0)
			continue;
		tied = order == 0;
		best = reading;
	}
	best = settle_width(&hearing, best);

	bool unpadded =
		has_eager_rows(witnesses->anatomy, best.tokens) &&
		(best.tokens > COMMON_GRID || support_of(witnesses->anatomy, best.tokens, 0).place);
	uint32_t between = (best.firm && best.placed > 1) || unpadded
				   ? 0
				   : tokens_between_pieces(witnesses->anatomy);

	if (between && between != best.tokens)
		return (struct reading){.tokens = between, .placed = 1, .exact = true};
	return tied || may_be_doubled(&hearing, &best) ? (struct reading){0} : best;
}

uint32_t reading_of_grids(const struct anatomy *anatomy)
{
	struct support best = support_consensus(anatomy);

	if (best.place < PLACE_EDGE)
		return 0;
	if (support_gathers(anatomy, best.rows))
		return best.rows;
	for (size_t i = 0; i < anatomy->layers->len; i++) {
		uint32_t rows = grid_at(anatomy->layers, i)->rows;

		if (rows > COMMON_GRID && rows < best.rows && best.rows % rows == 0)
			return 0;
	}
	return best.rows;
}
