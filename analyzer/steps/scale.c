#include "steps/scale.h"

#include "steps/witness.h"

static const struct grid *least_grid(const GArray *grids, uint32_t kernel)
{
	const struct grid *least = NULL;

	for (size_t i = 0; i < grids->len; i++) {
		const struct grid *grid = grid_at(grids, i);

		if (grid->kernel == kernel && grid->rows && grid->in_layers &&
		    (!least || grid->rows < least->rows))
			least = grid;
	}
	return least;
}

/* A loop over experts runs a kernel for any number of rows. */
static bool has_many_grids(const GArray *grids, uint32_t kernel)
{
	size_t count = 0;

	for (size_t i = 0; i < grids->len; i++)
		count += grid_at(grids, i)->kernel == kernel;
	return count > 2;
}

void scale_init(struct scale *scale, const struct anatomy *anatomy,
		const struct yardstick *yardstick)
{
	scale->count = scale->grown = 0;
	scale->known_rows = yardstick->rows;
	scale->pads_far = yardstick->rows > rows_power_of_two(yardstick->tokens);
	for (size_t i = 0; yardstick->anatomy && i < anatomy->layers->len; i++) {
		const struct grid *own = grid_at(anatomy->layers, i);
		const struct grid *known = least_grid(yardstick->anatomy->layers, own->kernel);

		if (!known || own != least_grid(anatomy->layers, own->kernel) ||
		    scale->count == SCALE_KERNELS)
			continue;
		scale->pairs[scale->count++] = (struct scale_pair){
			.own = own->rows,
			.known = known->rows,
			.known_rows = known->replayed || known->rows != yardstick->tokens
					      ? yardstick->rows
					      : yardstick->tokens,
			.placed = own->place >= PLACE_EDGE && known->place >= PLACE_EDGE,
			.replayed = own->replayed,
			.varies = anatomy->copies_inside &&
				  (has_many_grids(anatomy->layers, own->kernel) ||
				   has_many_grids(yardstick->anatomy->layers, own->kernel)),
			.may_pad = own->replayed || anatomy->replayed ||
				   (!known->replayed && known->rows == yardstick->rows &&
				    yardstick->rows > yardstick->tokens),
		};
		scale->grown += own->rows != known->rows;
	}
}

/* A few kernels grow with the context, or are tuned for each size. */
bool scale_exceeds(const struct scale *scale, uint64_t tokens)
{
	uint64_t padded =
		scale->pads_far || tokens > 4 ? rows_padded(tokens) : rows_power_of_two(tokens);
	size_t excessive = 0;

	for (const struct scale_pair *pair = scale->pairs; pair < scale->pairs + scale->count;
	     pair++) {
		double rows = MAX(pair->may_pad ? padded : tokens, pair->known_rows);
		double most = pair->known * rows / pair->known_rows;

		if (pair->placed && pair->known == pair->known_rows &&
		    pair->own > (pair->known <= COMMON_GRID		       ? most
				 : pair->may_pad && rows_are_bucket(pair->own) ? padded
									       : tokens))
			return true;
		excessive += pair->own >= 1.5 * most + 0.5;
	}
	return excessive > 1 && 4 * excessive >= scale->count;
}

bool scale_falls_short(const struct scale *scale, uint64_t tokens)
{
	bool any_placed = false;

	for (size_t i = 0; i < scale->count; i++)
		any_placed |= scale->pairs[i].placed;
	return any_placed && !scale->grown && tokens > 2 * (uint64_t)scale->known_rows;
}

bool scale_stays_above(const struct scale *scale, uint64_t tokens)
{
	return scale->count > LAYER_MIN_KERNELS && 3 * scale->grown <= scale->count &&
	       rows_padded(tokens) < scale->known_rows;
}

static bool outgrows(uint64_t blocks, uint64_t tokens, uint64_t other_blocks, uint64_t other_tokens)
{
	return (double)(blocks - 1) * other_tokens >=
	       (double)other_blocks * MAX(rows_power_of_two(tokens), other_tokens);
}

bool scale_outruns(const struct scale *scale, uint64_t tokens)
{
	size_t outrunning = 0;
	bool placed = false;

	for (const struct scale_pair *pair = scale->pairs; pair < scale->pairs + scale->count;
	     pair++) {
		if (pair->varies)
			continue;
		if (outgrows(pair->own, tokens, pair->known, pair->known_rows) ||
		    outgrows(pair->known, pair->known_rows, pair->own, tokens)) {
			outrunning++;
			placed |= pair->placed;
		}
	}
	return outrunning + placed > 1 && 3 * outrunning >= 2 * scale->grown;
}

static bool pair_allows(const struct scale_pair *pair, uint64_t tokens)
{
	/* A row takes over (known - 1) / known_rows blocks, and no more than known / known_rows. */
	return (double)(pair->own - 1) * pair->known_rows < (double)pair->known * tokens &&
	       (double)(pair->known - 1) * tokens < (double)pair->own * pair->known_rows;
}

static bool pair_is_exact(const struct scale_pair *pair, uint64_t tokens)
{
	return (uint64_t)pair->own * pair->known_rows == pair->known * tokens;
}

bool scale_bears_out(const struct scale *scale, uint64_t tokens)
{
	size_t allowing = 0, close = 0, exact = 0;

	for (const struct scale_pair *pair = scale->pairs; pair < scale->pairs + scale->count;
	     pair++) {
		if (pair->own == pair->known || !pair_allows(pair, tokens))
			continue;
		allowing++;
		close += pair->known > 1;
		exact += pair_is_exact(pair, tokens);
	}
	if (!(close || exact) || 3 * allowing < 2 * scale->grown)
		return false;
	/* Kernels that run a block a token leave no room. */
	for (const struct scale_pair *pair = scale->pairs; pair < scale->pairs + scale->count;
	     pair++)
		if (pair->known == pair->known_rows && pair->own != pair->known &&
		    pair->own != tokens &&
		    (pair->placed || pair->own == scale_rows(scale, false)) && !exact)
			return false;
	return true;
}

/* Rounding only ever lowers a kernel's ratio, so the highest that several agree on is the true one.
 * One will do if it is the norm's. */
uint32_t scale_rows(const struct scale *scale, bool eager)
{
	uint64_t best = 0;

	for (const struct scale_pair *pair = scale->pairs; pair < scale->pairs + scale->count;
	     pair++) {
		uint64_t rows = (uint64_t)pair->own * pair->known_rows / MAX(pair->known, 1);
		size_t agreeing = 0, higher = 0, squared = 0;

		if (pair->own == pair->known || (eager && pair->replayed) ||
		    !pair_is_exact(pair, rows))
			continue;
		for (const struct scale_pair *other = scale->pairs;
		     other < scale->pairs + scale->count; other++) {
			if (other->own == other->known || (eager && other->replayed))
				continue;
			agreeing += pair_is_exact(other, rows);
			higher += (uint64_t)(other->own - 1) * other->known_rows >=
				  other->known * rows;
			squared +=
				(uint64_t)other->own * other->known_rows >= 2 * rows * other->known;
		}

		bool by_row = pair->known == pair->known_rows && (pair->placed || eager);

		if (higher <= MIN(squared, 1) && (agreeing > 1 || by_row))
			best = MAX(best, rows);
	}
	return best <= UINT32_MAX ? best : 0;
}
