#include "steps/doubt.h"

/* Any loop may upload a scalar and run a kernel of one block. A model shows more: a sweep over
 * weights, counts that change, a sampler, or else firm counts where no sweep could have been seen.
 */
static bool runs_model(const struct history *history, const struct neighbours *near)
{
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);
	const struct count *count = count_at(near, 0);

	if (!history->any_plain || (count->tokens && !count->narrow && !count->wider))
		return false;
	if (count->sampled && anatomy->motif.period &&
	    (witnesses_return_rows(&near->steps[0]->witnesses, count->outputs)
		     ? count->tokens
		     : !count->wider && (near->count > 1 || history->steps)))
		return true;
	if ((count->reading.uploaded || witnesses_return_flag(&near->steps[0]->witnesses)) &&
	    (count->reading.placed > 1 ||
	     (count->sampled && witnesses_return_flag(&near->steps[0]->witnesses) &&
	      anatomy->low_blocks >= count->tokens / 16)) &&
	    count->tokens > FEW_TOKENS && (count->wider || !count->outputs) &&
	    (count->sampled || !pass_at(near, 0)->has_output ||
	     witnesses_return_rows(&near->steps[0]->witnesses, count->outputs)))
		return true;
	return anatomy->sweeps || history->varied ||
	       (count->reading.firm && (anatomy->opaque || count->tokens > 1)) ||
	       (!anatomy->low_blocks && anatomy->one_graph && count->reading.uploaded &&
		(witnesses_return_rows(&near->steps[0]->witnesses, count->tokens) ||
		 (witnesses_upload_both(&near->steps[0]->witnesses, count->tokens) &&
		  count->outputs == count->tokens && count->row_bytes >= STATE_MAX_BYTES)));
}

/* The run ends before its last pass has sampled, so that pass may lack what would correct a count.
 */
static bool ends_too_soon(const struct history *history, const struct neighbours *near)
{
	const struct count *count = count_at(near, 0);

	if (near->count > 1 || (count->reading.firm && count->reading.placed > 1))
		return false;
	if (history->returns_flag && !witnesses_return_flag(&near->steps[0]->witnesses) &&
	    (count->wider || !count->sampled))
		return true;
	return !pass_at(near, 0)->has_output && !count->measured &&
	       candidate_anatomy(near->steps[0])->tail->len < history->last_tail;
}

/* In an engine that ends its steps with a flag, any other read-back is a layer's. */
static bool ends_amid_layers(const struct history *history, const struct candidate *step)
{
	return history->returns_flag && step->pass.has_output &&
	       !witnesses_return_flag(&step->witnesses) && candidate_anatomy(step)->copies_inside;
}

enum doubt doubt_count(const struct history *history, const struct neighbours *near)
{
	const struct count *count = count_at(near, 0);

	if (pass_at(near, 0)->lossy)
		return DOUBT_LOSS;
	if ((!count->tokens && !count->wider) || ends_too_soon(history, near))
		return DOUBT_TOKENS;
	if (!peers_show_one_pass(near) || ends_amid_layers(history, near->steps[0]))
		return DOUBT_LAYERS;
	if (peers_share_witness(near) || peers_belie_count(near))
		return DOUBT_TOKENS;
	return runs_model(history, near) ? DOUBT_NONE : DOUBT_NO_MODEL;
}
