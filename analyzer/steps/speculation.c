#include "steps/speculation.h"

#include "steps/sampler.h"

/* No sequence brings more tokens to be verified. */
#define VERIFY_MAX_TOKENS 17
#define VERIFY_MIN_STEPS 4
#define VERIFY_UPLOADS 3

/* Several uploads for fewer sequences than there are tokens, and a kernel after the head for them
 * or an upload of the rows to verify. */
static uint32_t shown_sequences(const struct candidate *step, uint32_t tokens)
{
	for (uint32_t each = 2; each <= MIN(tokens, VERIFY_MAX_TOKENS); each++) {
		uint32_t sequences = tokens / each;

		if (tokens % each == 0 &&
		    witnesses_uploads_of(&step->witnesses, sequences) >= VERIFY_UPLOADS &&
		    (sequences == 1 || witnesses_pick_rows(&step->witnesses, tokens) ||
		     sampler_shows(candidate_anatomy(step), sequences)))
			return sequences;
	}
	return 0;
}

static bool has_drafts(const struct candidate *step)
{
	return step->drafted || step->pass.drafts || candidate_anatomy(step)->drafts;
}

/* Whether the rows of the steps from here on come in runs of that many. */
static bool rows_come_in(const struct neighbours *near, uint32_t each)
{
	for (size_t i = 0; i < near->count; i++)
		if (decode_width(near, i) % each)
			return false;
	return each > 1;
}

/* There is an offset more than there are sequences. */
static bool has_offsets(const struct candidate *step, uint32_t sequences)
{
	return witnesses_uploads_of(&step->witnesses, sequences + 1) ||
	       (grids_have_x(candidate_anatomy(step)->lead, sequences + 1) &&
		!grids_have_x(candidate_anatomy(step)->layers, sequences + 1));
}

/* A step that returns more rows than there are sequences. In a run that is not seen from its start,
 * other sequences may have been waiting. */
static uint32_t sequences_of_even(const struct history *history, const struct neighbours *near,
				  uint32_t tokens)
{
	uint32_t live = MAX(MAX(history->live, history->prompt_outputs),
			    MAX(widest_batch(history), history->joined));
	uint32_t shown = shown_sequences(near->steps[0], tokens), alike = 0;

	if (shown &&
	    shown_sequences(near->steps[near->count > 1], count_at(near, near->count > 1)->tokens))
		return shown;
	if (!live || history->forked || witnesses_return_flag(&near->steps[0]->witnesses) ||
	    !history->any_prompt || tokens <= live || tokens > live * VERIFY_MAX_TOKENS)
		return 0;
	if (history->prompt_outputs && tokens <= history->before_prompts + history->prompt_outputs)
		return 0;
	if (!history->loaded && !widest_batch(history) &&
	    (history->starts_amid || tokens % live || !rows_come_in(near, tokens / live) ||
	     has_offsets(near->steps[0], tokens)))
		return 0;
	if (tokens == live + 1 && !history->prompt_outputs)
		return 0;
	for (size_t i = 0; i < 2 * VERIFY_MIN_STEPS; i++)
		alike += decode_width(near, i) > live;
	return alike >= VERIFY_MIN_STEPS ? live : 0;
}

/* Step after step runs the same few tokens for each id that it returns. */
static uint32_t sequences_of_uneven(const struct history *history, const struct neighbours *near,
				    const struct window *window)
{
	uint32_t each = window->outputs ? window->tokens / window->outputs : 0, alike = 0;

	if (!history->any_prompt || each > VERIFY_MAX_TOKENS ||
	    each * window->outputs != window->tokens || window->tokens >= history->most_tokens)
		return 0;
	/* A second run of layers that holds no drafts is a backward pass. */
	if (candidate_anatomy(near->steps[0])->lopsided && !has_drafts(near->steps[0]))
		return 0;
	/* A classifier's few scores are no ids, nor is a loss. */
	if (!(count_at(near, 0)->sampled &&
	      witnesses_return_rows(&near->steps[0]->witnesses, window->outputs)) &&
	    near->steps[0]->witnesses.upload_count < INPUT_UPLOADS)
		return 0;
	while (alike < VERIFY_MIN_STEPS && count_at(near, alike)->outputs &&
	       count_at(near, alike)->tokens == each * count_at(near, alike)->outputs &&
	       count_at(near, alike)->row_bytes <= ID_ROW_BYTES)
		alike++;
	return alike == VERIFY_MIN_STEPS || (history->speculates && each == history->verified_each)
		       ? window->outputs
		       : 0;
}

/* The most rows that the widths of all decode steps in sight come in; 0 if they do not differ. */
static uint32_t common_rows(const struct neighbours *near)
{
	uint32_t first = 0, each = VERIFY_MAX_TOKENS;
	bool differ = false;

	for (size_t i = 0; i < near->count; i++) {
		first = first ? first : decode_width(near, i);
		differ |= decode_width(near, i) && decode_width(near, i) != first;
	}
	while (differ && each > 1 && !rows_come_in(near, each))
		each--;
	return differ && each > 1 ? each : 0;
}

/* A prompt that joins speculating sequences returns one row beside theirs, and then has `each`. The
 * step after is thus wider than the prompt's, as if the sequences had waited for it; but either it
 * is wider by just that much, or far too narrow to hold what all the prompts' passes returned. */
static bool prompts_grow_by(const struct neighbours *near, uint32_t each)
{
	uint32_t before = 0, returned = 0, final = 0;

	for (size_t i = 0; i < near->count; i++) {
		uint32_t width = decode_width(near, i);

		if (!width) {
			returned -= returned > 0;
			final = count_at(near, i)->outputs;
			returned += final;
			continue;
		}
		if (final > before && width > final && (width - final) % (each - 1) == 0 &&
		    (returned > width || (before && width - before == each * (final - before))))
			return true;
		before = width;
		returned = final = 0;
	}
	return false;
}

void speculation_foresee(struct history *history, const struct neighbours *near)
{
	uint32_t each = history->speculates || history->forked ? 0 : common_rows(near);

	if (!each || !prompts_grow_by(near, each))
		return;
	history->speculates = history->verifies_evenly = true;
	history->verified_each = each;
}

/* Drafts are seen in two steps at least, so that a stray layer is not taken for them. */
static bool is_drafted(const struct history *history, const struct neighbours *near)
{
	if (!has_drafts(near->steps[0]))
		return false;
	for (size_t i = 1; i < MIN(near->count, VERIFY_MIN_STEPS); i++)
		if (has_drafts(near->steps[i]))
			return true;
	return history->last.speculative || near->steps[0]->drafted;
}

/* An engine that speculates goes on doing so, though a step may have no drafts. */
bool speculation_judge(struct history *history, const struct neighbours *near,
		       struct window *window)
{
	bool drafted = is_drafted(history, near), even = window->outputs == window->tokens;
	uint32_t sequences = 0;

	if (!window->has_output)
		return false;
	if (!window->tokens)
		return window->speculative =
			       drafted && candidate_anatomy(near->steps[0])->one_graph;
	if (!even && (history->verifies_evenly || counter_reads_logits(near->counter)))
		return false;
	if (!even)
		sequences = sequences_of_uneven(history, near, window);
	else if (!history->speculates)
		sequences = sequences_of_even(history, near, window->tokens);
	else if (history->verified_each && rows_come_in(near, history->verified_each))
		sequences = window->tokens / history->verified_each;
	if (!even && !sequences && drafted &&
	    window->tokens <= window->outputs * VERIFY_MAX_TOKENS &&
	    count_at(near, 1)->tokens == window->tokens)
		sequences = window->outputs;
	if (!sequences && !(even && (drafted || history->speculates)))
		return false;
	if (sequences && window->tokens % sequences == 0)
		history->verified_each = window->tokens / sequences;
	history->speculates = true;
	history->verifies_evenly = even;
	window->sequences = sequences;
	return window->speculative = true;
}

bool speculation_shows_at(const struct neighbours *near, size_t index)
{
	return index < near->count &&
	       (has_drafts(near->steps[index]) ||
		shown_sequences(near->steps[index], decode_width(near, index)));
}
