#include "steps/encoder.h"

/* More rows than this with no sampler and no prompt in sight are no batch. */
#define BARE_MAX_ROWS 256
#define LOGITS_MAX_ROWS 64
/* Ids, a mask and the types of the tokens. */
#define ENCODER_UPLOADS 3

/* An encoder's last few kernels may narrow as a sampler does. */
static bool has_sampler(const struct neighbours *near)
{
	return count_at(near, 0)->sampled &&
	       candidate_anatomy(near->steps[0])->tail->len > POOL_LAUNCHES;
}

/* Rows that are too large for ids and too small for most vocabularies are logits only in an engine
 * that uploads what a cache needs, and goes on with no more rows. */
static bool returns_states(const struct history *history, const struct neighbours *near)
{
	const struct count *count = count_at(near, 0);
	uint32_t next = decode_width(near, 1);

	if (history->any_decode || count->row_bytes <= ID_ROW_BYTES ||
	    count->row_bytes >= STATE_MAX_BYTES || near->counter->fixed_output)
		return false;
	if (history->last.doubt == DOUBT_ALL_ROWS)
		return true;
	return count->tokens >= FEW_TOKENS && near->count > 1 && (!next || next > count->tokens);
}

/* The logits of a small vocabulary come back for the sequences that the prompts began. */
static bool continues_prompts(const struct history *history, const struct neighbours *near)
{
	const struct count *count = count_at(near, 0);

	return count->row_bytes >= STATE_MIN_BYTES && history->last.phase == PHASE_PREFILL &&
	       count_at(near, 1)->tokens == count->tokens &&
	       (history->last.outputs == count->tokens || history->prompt_outputs == count->tokens);
}

bool encoder_may_pool(const struct history *history, const struct neighbours *near)
{
	const struct witnesses *witnesses = &near->steps[0]->witnesses;
	const struct count *count = count_at(near, 0);
	uint64_t row_bytes = witnesses->first_output_bytes / MAX(count->tokens, 1);

	if (history->any_decode || witnesses->upload_count > ENCODER_UPLOADS ||
	    row_bytes >= STATE_MAX_BYTES || has_sampler(near) || continues_prompts(history, near))
		return false;
	if (witnesses_return_flag(witnesses))
		return witnesses->anatomy->tail->len <= POOL_LAUNCHES;
	if (witnesses->output_bytes && !witnesses_return_rows(witnesses, count->tokens) &&
	    !history->last_unread)
		return true;
	if (count->sampled && witnesses_return_rows(witnesses, count->tokens))
		return false;
	return (!count->sampled && count->tokens > BARE_MAX_ROWS) ||
	       (!count->reading.firm && count_at(near, 1)->tokens != count->tokens);
}

bool encoder_may_score(const struct history *history, const struct neighbours *near)
{
	const struct candidate *step = near->steps[0];
	const struct count *count = count_at(near, 0);

	if (count->tokens == 1)
		return false;
	if (returns_states(history, near))
		return true;
	if (history->any_prompt)
		return !count->sampled && !count->reading.firm &&
		       (count->row_bytes > ID_ROW_BYTES || count->tokens > BARE_MAX_ROWS) &&
		       (count->tokens > LOGITS_MAX_ROWS ||
			(history->last.phase != PHASE_DECODE && !decode_width(near, 1)));
	if (count->sampled)
		return !count->reading.firm && count->reading.uploaded &&
		       !candidate_anatomy(step)->one_graph && count->tokens > BARE_MAX_ROWS;
	if (history->loaded || count->tokens > BARE_MAX_ROWS)
		return true;
	if (count->row_bytes > ID_ROW_BYTES)
		return count->row_bytes < STATE_MAX_BYTES || count->tokens > LOGITS_MAX_ROWS;
	return !count->reading.firm && !candidate_anatomy(step)->one_graph;
}
