#include "steps/check.h"

#include "steps/proof.h"
#include "steps/sampler.h"

#define DRAFTED_MIN_SPAN 32

uint32_t check_norm_rows(const struct counter *counter, const struct anatomy *anatomy)
{
	for (size_t i = 0; i < anatomy->layers->len && counter->row_kernel; i++) {
		const struct grid *grid = grid_at(anatomy->layers, i);

		if (grid->kernel == counter->row_kernel && grid->place >= PLACE_FIRST &&
		    (!grid->replayed || grid->rows <= COMMON_GRID || !rows_are_bucket(grid->rows)))
			return grid->rows;
	}
	return 0;
}

/* With no output, only a kernel after the graph or unpadded inputs have the rows that count. */
static bool may_be_padded(const struct counter *counter, const struct witnesses *witnesses,
			  const struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	for (size_t i = 0; i < anatomy->tail->len; i++)
		if (grid_at(anatomy->tail, i)->x == count->tokens &&
		    !grid_at(anatomy->tail, i)->replayed)
			return false;
	return !witnesses->output_bytes && anatomy->one_graph && count->tokens > COMMON_GRID &&
	       count->tokens <= GRAPH_MAX_ROWS && rows_are_bucket(count->tokens) &&
	       !(counter->exact_inputs && count->reading.firm);
}

/* The head of one token is no smaller than the kernels that open its layers. */
static bool dwarfs_its_head(const struct anatomy *anatomy)
{
	const GArray *tail = anatomy->tail;
	uint64_t head = 0, opening = 0;

	for (size_t i = 0; i < tail->len; i++)
		head = MAX(head, grid_at(tail, i)->blocks ? grid_at(tail, i)->blocks : UINT32_MAX);
	for (size_t i = 0; i < anatomy->layers->len; i++)
		opening += grid_at(anatomy->layers, i)->place &&
			   grid_at(anatomy->layers, i)->rows > 2 * head;
	return head && opening > 1 && anatomy->middle_rows > MAX(2 * head, 2 * STATE_BLOCKS);
}

/* Any program has grids of one and two, and returns 4 or 8 bytes. */
static bool fits_by_chance(const struct witnesses *witnesses, const struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	if (!count->tokens || count->tokens > COMMON_GRID || count->reading.firm ||
	    count->reading.placed > 1)
		return false;
	return dwarfs_its_head(anatomy) ||
	       (count->tokens > 1 && !anatomy->low_blocks && !sampler_reduction(witnesses) &&
		!witnesses_upload_rows(witnesses, count->tokens));
}

void check_tokens(const struct counter *counter, const struct witnesses *witnesses,
		  struct count *count)
{
	struct measure measure = rulers_measure(&counter->rulers, witnesses->anatomy);

	if (!measure.rows && count->tokens > COMMON_GRID && !count->reading.firm &&
	    !witnesses_return_flag(witnesses))
		measure.rows = check_norm_rows(counter, witnesses->anatomy);
	/* Only a graph would pad a single row. */
	measure.exact |= count->tokens == 1 && measure.rows && !witnesses->anatomy->replayed &&
			 !witnesses->anatomy->unsure_of_graphs;
	if (count->tokens && !measure_allows(measure, count->tokens)) {
		count->tokens = measure.exact && !count->reading.firm ? measure.rows : 0;
		count->wider = count->outputs && count->outputs < measure.rows && measure.exact;
		count->reading = (struct reading){0};
	} else if (!count->tokens && measure.exact &&
		   (witnesses->anatomy->tail->len || !witnesses->output_bytes)) {
		count->tokens = measure.rows;
	} else if (may_be_padded(counter, witnesses, count) || fits_by_chance(witnesses, count)) {
		count->tokens = 0;
	}
	count->measured = measure.exact && count->tokens == measure.rows;
	if (count->tokens && !proof_holds(counter, witnesses, count)) {
		count->tokens = 0;
		count->reading = (struct reading){0};
	}
}

/* Many of the layers' kernels around them are another pass's, or show that the layers are only a
 * part of one. Drafts are much less, and a shallow model has none. */
static bool overflows_its_layers(const struct anatomy *anatomy, const struct reading *reading)
{
	const struct census *census = &anatomy->census;
	uint32_t span = motif_span(&anatomy->motif);
	bool shallow = span < DRAFTED_MIN_SPAN;

	if (!span)
		return false;
	if (anatomy->own_first ? shallow || (span <= 3 * anatomy->motif.period &&
					     3 * census->lead_launches >= span)
			       : (reading->tokens ? 1 : 2) * census->lead_launches >= span)
		return true;
	return census->tail_launches > LAYER_MIN_KERNELS &&
	       (shallow ? 3 : 2) * census->tail_launches >= span;
}

bool check_is_one_pass(const struct witnesses *witnesses, const struct reading *reading)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	if ((anatomy->revisits && !reading->firm) || witnesses->several_passes || anatomy->uneven ||
	    anatomy->census.two_batches)
		return false;
	if (anatomy->sealed || anatomy->sweeps)
		return true;
	if (overflows_its_layers(anatomy, reading))
		return false;
	/* A short loop after much else may be an optimizer's, or one over experts. */
	if (!witnesses->output_bytes && anatomy->motif.depth == 2 &&
	    anatomy->lead->len > 2 * anatomy->motif.period)
		return false;
	/* Where ids come straight from the layers, or inputs go up amid them, each holds a head. */
	if (anatomy->tail->len || witnesses->output_bytes >= LOGITS_MIN_BYTES)
		return true;
	if (!witnesses->output_bytes)
		return !anatomy->copies_inside || reading->firm;
	return reading->firm && reading->placed > 1 && !anatomy->copies_inside &&
	       ((reading->exact &&
		 ((!anatomy->replayed &&
		   (uint64_t)anatomy->low_blocks * FEW_TOKENS >= reading->tokens) ||
		  witnesses->upload_count >= INPUT_UPLOADS)) ||
		witnesses_return_rows(witnesses, reading->tokens));
}
