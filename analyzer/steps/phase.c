#include "steps/phase.h"

#include <string.h>

#include "steps/doubt.h"
#include "steps/encoder.h"
#include "steps/speculation.h"
#include "steps/warmup.h"

#define BUDGET_GRAIN 128
/* Smaller outputs are ids, which may lie end to end by chance. */
#define ADJOINING_MIN_BYTES 256
/* A batch's passes that each give one output a token are no more than its sequences. */
#define BATCH_MAX_PASSES 16
/* A server may take this long to make room for a request. */
#define ADMISSION_MAX_NS 250000000

void history_preview(struct history *history, struct candidate *step, struct counter *counter)
{
	uint32_t tokens = step->pass.lossy ? 0 : candidate_count(step, counter)->tokens;

	history->any_output |= step->pass.has_output;
	if (step->pass.has_output && candidate_anatomy(step)->sweeps)
		history->head_weight = candidate_anatomy(step)->final_weight;
	history->any_plain |= !candidate_anatomy(step)->lopsided;
	if (!tokens)
		return;
	history->varied |= history->previewed_tokens && tokens != history->previewed_tokens;
	history->previewed_tokens = tokens;
	history->most_tokens = MAX(history->most_tokens, tokens);
}

static uint64_t output_end(const struct pass *pass)
{
	return pass->output_address ? pass->output_address + pass->output_bytes : 0;
}

/* An engine that splits a batch into passes lays their logits end to end, then starts over. */
static bool continues_batch(uint64_t end, const struct neighbours *near, size_t from)
{
	if (!end || pass_at(near, from)->output_address != end ||
	    pass_at(near, from)->output_bytes < ADJOINING_MIN_BYTES)
		return false;
	for (size_t i = from; i < MIN(near->count, from + BATCH_MAX_PASSES); i++) {
		const struct pass *pass = pass_at(near, i);

		if (pass->output_bytes && pass->output_address != end)
			return true;
		end += pass->output_bytes;
	}
	return near->count - from <= 2;
}

static bool batch_goes_on(const struct neighbours *near)
{
	for (size_t i = 1; i < near->count; i++)
		if (pass_at(near, i)->output_bytes)
			return continues_batch(output_end(pass_at(near, 0)), near, i);
	return false;
}

static bool is_prompt(enum phase phase)
{
	return phase == PHASE_PREFILL || phase == PHASE_MIXED;
}

/* An engine with live sequences does not stand idle for longer than a step takes, unless it is to
 * let one more join them. */
static uint32_t live_sequences(const struct history *history, const struct window *window)
{
	int64_t idle_ns = window->start_ns - history->last.end_ns;

	bool joins = history->last.phase == PHASE_DECODE && window->outputs > 1 &&
		     window->outputs <= history->live + 1 && window->tokens % window->outputs;

	return idle_ns > MAX(2 * history->last_ns, joins ? ADMISSION_MAX_NS : 0) ? 0
										 : history->live;
}

/* An engine with more prompt than fits cuts it to a round number, or a token short of that. */
static bool fills_budget(const struct history *history, const struct window *window)
{
	return window->tokens + 1 >= history->most_tokens &&
	       (window->tokens + 1) % BUDGET_GRAIN <= 1;
}

/* The first step after the prompts that start here, or near->count. */
static size_t next_decode(const struct neighbours *near)
{
	size_t index = 1;

	while (index < near->count && !decode_width(near, index))
		index++;
	return index;
}

/* A pass with more tokens than outputs holds decode tokens too if it carries the live sequences
 * into the next decode step. If they wait for it instead, that step is wider than the pass. */
static enum phase judge_prompt(struct history *history, const struct neighbours *near,
			       const struct window *window)
{
	const struct window *last = &history->last;
	uint32_t live = live_sequences(history, window), outputs = window->outputs;
	size_t next = next_decode(near);
	uint32_t width = decode_width(near, next), final = count_at(near, next - 1)->outputs;

	if (witnesses_return_flag(&near->steps[0]->witnesses))
		return PHASE_PREFILL;
	speculation_foresee(history, near);
	/* A benchmark starts over with more prompts of the same length. */
	if (!live ||
	    (outputs > 1 && history->lone_prompt &&
	     window->tokens == (uint64_t)outputs * history->lone_prompt && !history->mixes))
		return PHASE_PREFILL;
	/* Each live sequence has several rows. */
	if (history->speculates && last->outputs >= last->tokens)
		return outputs > MAX(history->verified_each, 2) - history->mute_chunks
			       ? PHASE_MIXED
			       : PHASE_PREFILL;
	if (history->speculates ? is_prompt(last->phase)
				: speculation_shows_at(near, 0) || speculation_shows_at(near, next))
		return outputs > 1 ? PHASE_MIXED : PHASE_PREFILL;
	if (last->phase == PHASE_DECODE && outputs <= last->outputs && batch_goes_on(near))
		return PHASE_MIXED;
	if (width > final && final) {
		history->separates |= !history->mixes;
		return history->mixes && outputs > live ? PHASE_MIXED : PHASE_PREFILL;
	}
	if (history->separates && !history->mixes)
		return PHASE_PREFILL;
	/* A prompt that is not finished may have no output of its own. */
	if (outputs == live && last->phase != PHASE_PREFILL && fills_budget(history, window) &&
	    next > 1 && final >= outputs && (final > 1 || history->mute_chunks)) {
		history->mute_chunks |= outputs == 1 && last->phase == PHASE_DECODE;
		return PHASE_MIXED;
	}
	if (outputs <= 1)
		return history->mute_chunks && last->phase != PHASE_DECODE &&
				       fills_budget(history, window) && outputs
			       ? PHASE_MIXED
			       : PHASE_PREFILL;
	if (!width && !history->mixes && last->phase != PHASE_DECODE && outputs <= last->outputs)
		return PHASE_PREFILL;
	/* Equal prompts that start together look the same. */
	if (window->tokens && window->tokens % outputs == 0 && outputs != live + 1 &&
	    !history->mixes && last->phase == PHASE_DECODE && !fills_budget(history, window))
		return PHASE_PREFILL;
	if (window->tokens && window->tokens % outputs == 0 && outputs == live && !history->mixes)
		return PHASE_PREFILL;
	history->mixes |= width && outputs > live && last->phase == PHASE_DECODE;
	return PHASE_MIXED;
}

/* A pass with one output a token is decode, unless it brings a sequence that was not live. */
static enum phase judge_even(const struct history *history, const struct neighbours *near,
			     const struct window *window)
{
	uint32_t widest = widest_batch(history), next = decode_width(near, 1);
	uint32_t live = MAX(widest, history->joined);

	/* Rows that are gone again in the next step were no sequences. */
	if (widest && window->tokens > live && !history->forked)
		return window->tokens > live + 1 && next && next <= live ? PHASE_UNKNOWN
									 : PHASE_MIXED;
	if (history->steps && history->last.phase == PHASE_PREFILL && !history->last.warmup &&
	    history->prompt_outputs && next == history->prompt_outputs + window->outputs)
		return PHASE_PREFILL;
	return encoder_may_score(history, near) ? PHASE_UNKNOWN : PHASE_DECODE;
}

/* The end of its last layer may look like a head and a sampler all the same. */
static bool stops_short_of_head(const struct history *history, const struct anatomy *anatomy)
{
	return anatomy->sweeps && !anatomy->drafts && history->head_weight &&
	       anatomy->final_weight != history->head_weight;
}

/* Whether the first step samples on the device, for a read-back that comes steps later. */
static bool is_read_later(const struct history *history, const struct neighbours *near)
{
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);
	const struct count *count = count_at(near, 0);

	if (!history->any_output || !count->tokens || near->count < 2 ||
	    counter_reads_logits(near->counter) || stops_short_of_head(history, anatomy))
		return false;
	if (count->sampled)
		return count->outputs == count->tokens && count->narrow &&
		       (history->any_prompt || !anatomy_ends_wide(anatomy));
	/* A prompt's chunks are followed by no more rows than they have, and skip the head. */
	return anatomy->tail->len > 1 && !anatomy_ends_in_layer(anatomy) && history->any_prompt &&
	       count->tokens < history->most_tokens &&
	       (history->last_unread || count_at(near, 1)->tokens == count->tokens);
}

static enum phase judge_unread(struct history *history, const struct neighbours *near,
			       const struct window *window)
{
	const struct count *count = count_at(near, 0);
	bool sampled =
		count->sampled && !stops_short_of_head(history, candidate_anatomy(near->steps[0]));

	if (!history->any_output || window->tokens == 1 || (sampled && !count->wider) ||
	    (history->steps && history->last.phase == PHASE_DECODE &&
	     history->last.tokens == window->tokens))
		return PHASE_UNKNOWN;
	/* The run may end before a decode step's read-back. */
	if (near->count == 1 && !count->wider && window->tokens <= GRAPH_MAX_ROWS)
		return PHASE_UNKNOWN;
	/* An engine's trial runs upload nothing. */
	if (!count->reading.uploaded && !(sampled && decode_width(near, 1)))
		return PHASE_UNKNOWN;
	history->mute_chunks |= !sampled && near->count > 1;
	return PHASE_PREFILL;
}

static void remember_batch(struct history *history, const struct window *window, bool same_batch)
{
	uint32_t sequences =
		window->speculative && window->sequences ? window->sequences : window->outputs;

	if (window->phase != PHASE_DECODE) {
		memset(history->batches, 0, sizeof(history->batches));
	} else if (same_batch) {
		history->batches[0] += sequences;
	} else {
		memmove(history->batches + 1, history->batches,
			sizeof(history->batches) - sizeof(*history->batches));
		history->batches[0] = sequences;
	}
	if (window->phase == PHASE_DECODE)
		history->before_prompts = history->batches[0];
	if (window->phase == PHASE_DECODE && history->prompt_outputs)
		history->joined = history->prompt_outputs;
	if (window->phase == PHASE_DECODE || window->warmup)
		history->prompt_outputs = 0;
	else
		history->prompt_outputs += window->outputs;
	history->live = window->warmup			? 0
			: window->phase == PHASE_DECODE ? history->batches[0]
							: sequences;
	/* A pass that fills the budget ends amid a prompt, whose sample is thrown away. */
	if (is_prompt(window->phase) && !history->mute_chunks && history->live &&
	    fills_budget(history, window) && history->live > (window->phase == PHASE_MIXED))
		history->live--;
}

static void remember(struct history *history, const struct candidate *step,
		     const struct window *window)
{
	const struct pass *pass = &step->pass;

	history->starts_amid |= !history->steps && candidate_anatomy(step)->own_first;
	history->returns_flag |= witnesses_return_flag(&step->witnesses);
	history->last_tail = candidate_anatomy(step)->tail->len;
	if (pass->output_bytes)
		history->output_end = output_end(pass);
	if (window->opens_prompt && window->outputs == 1 && !fills_budget(history, window))
		history->lone_prompt = window->tokens;
	history->any_prompt |= is_prompt(window->phase) && !window->warmup;
	history->forked = pass->copies_state || (history->forked && window->tokens == 1);
	history->last_unread = !pass->has_output && window->has_output;
	history->last_ns = window->end_ns - window->start_ns;
	history->last = *window;
	history->any_decode |= window->phase == PHASE_DECODE && !window->warmup;
	history->steps++;
}

/* Where the first layers' weights are streamed, what the next pass reads back among them may go
 * with a chunk that has no output. */
static bool ends_in_next_pass(const struct neighbours *near)
{
	if (count_at(near, 0)->tokens == 1 || near->count < 2 ||
	    !counter_rules_out_logits(near->counter, pass_at(near, 0)->output_bytes))
		return false;
	return !decode_width(near, 1) ||
	       counter_rules_out_logits(near->counter, pass_at(near, 1)->output_bytes);
}

/* The read-back that ends a run of unread steps holds the results of them all. */
static void take_counts(const struct history *history, const struct neighbours *near,
			struct window *window)
{
	const struct count *count = count_at(near, 0);

	window->doubt = doubt_count(history, near);
	window->has_output = pass_at(near, 0)->has_output && !ends_in_next_pass(near);
	if (window->doubt)
		return;
	window->tokens = count->tokens;
	window->outputs = window->has_output ? count->outputs : 0;
	if ((!window->has_output && is_read_later(history, near)) ||
	    (history->last_unread && history->last.phase == PHASE_DECODE &&
	     window->tokens == history->last.tokens)) {
		window->has_output = true;
		window->outputs = window->tokens;
	}
	window->sequences = window->outputs;
}

static enum phase infer_phase(struct history *history, const struct neighbours *near,
			      struct window *window, bool continues_prompt)
{
	if (window->doubt == DOUBT_TOKENS && speculation_judge(history, near, window))
		return PHASE_DECODE;
	if (window->doubt)
		return PHASE_UNKNOWN;
	if (continues_prompt)
		return window->has_output && (window->outputs > 1 || window->tokens == 1)
			       ? history->last.phase
			       : PHASE_PREFILL;
	if (window->tokens > 1 && window->outputs == window->tokens &&
	    encoder_may_pool(history, near))
		return PHASE_UNKNOWN;
	if (speculation_judge(history, near, window))
		return PHASE_DECODE;
	if (!window->has_output)
		return judge_unread(history, near, window);
	if (!window->outputs && !count_at(near, 0)->wider)
		return PHASE_UNKNOWN;
	if (window->outputs < window->tokens || !window->tokens)
		return judge_prompt(history, near, window);
	return judge_even(history, near, window);
}

/* A prompt's pass that samples and is not read is whole, if the steps after it are not read either.
 */
static void note_unread_prompt(const struct neighbours *near, struct window *window)
{
	const struct count *count = count_at(near, 0), *next = count_at(near, 1);
	const struct anatomy *anatomy = candidate_anatomy(near->steps[0]);

	if (window->phase != PHASE_PREFILL || window->has_output || near->count < 3 ||
	    pass_at(near, 1)->has_output || anatomy->tail->len < 2)
		return;
	if (next->tokens && (next->tokens < count->tokens || !count->tokens) &&
	    (next->sampled ? !next->wider : count_at(near, 2)->tokens == next->tokens)) {
		window->has_output = true;
		window->outputs = window->sequences = next->tokens;
	}
}

/* With no result to show what the program is, a count needs more behind it. */
static bool stands_unread(const struct history *history, const struct count *count)
{
	if (count->measured)
		return true;
	if (!count->reading.uploaded)
		return history->varied && (count->by_grids || count->reading.exact);
	return count->reading.placed && (history->varied || count->tokens > FEW_TOKENS);
}

void history_judge(struct history *history, const struct neighbours *near, struct window *window)
{
	const struct window *last = &history->last;
	const struct candidate *step = near->steps[0];
	bool same_batch = continues_batch(history->output_end, near, 0);
	bool continues_prompt = history->steps && is_prompt(last->phase) && !last->warmup &&
				(!last->has_output || same_batch);

	take_counts(history, near, window);
	window->warmup = warmup_judge(history, near);
	window->phase = infer_phase(history, near, window, continues_prompt);
	note_unread_prompt(near, window);
	if (declaration_apply(&step->declaration, window) && !window->tokens && !step->pass.lossy &&
	    (window->phase == PHASE_DECODE) != count_at(near, 0)->wider)
		window->tokens = count_at(near, 0)->tokens;
	if (window->phase != PHASE_UNKNOWN)
		window->doubt = window->tokens ? DOUBT_NONE : DOUBT_TOKENS;
	else if (!window->doubt)
		window->doubt = !window->has_output ? DOUBT_UNREAD
				: window->outputs   ? DOUBT_ALL_ROWS
						    : DOUBT_OUTPUTS;
	if (window->phase == PHASE_UNKNOWN && !count_at(near, 0)->reading.firm &&
	    !(window->doubt == DOUBT_UNREAD && stands_unread(history, count_at(near, 0))))
		window->tokens = window->outputs = window->sequences = 0;
	window->opens_prompt =
		window->phase == PHASE_PREFILL && !continues_prompt &&
		(window->outputs < window->tokens || !window->tokens || window->declared);
	remember_batch(history, window, same_batch);
	remember(history, step, window);
}
