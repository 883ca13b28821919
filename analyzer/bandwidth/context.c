#include "bandwidth/context.h"

#include "analysis/engine.h"

#define MOST_SEQUENCES 16384
/* llama.cpp uploads a token's embedding, its position, where its keys and its values go, and then a
 * mask over the cache, which it rounds up to this many cells. */
#define MASK_CELLS 256
#define MASK_ROWS 64

void sequences_init(struct sequences *sequences)
{
	*sequences = (struct sequences){.lengths = g_array_new(FALSE, TRUE, sizeof(double))};
}

void sequences_clear(struct sequences *sequences)
{
	g_array_unref(sequences->lengths);
}

static double *length_at(const struct sequences *sequences, size_t index)
{
	return &g_array_index(sequences->lengths, double, index);
}

static double length_mean(const struct sequences *sequences)
{
	double sum = 0;

	for (size_t i = 0; i < sequences->lengths->len; i++)
		sum += *length_at(sequences, i);
	return sequences->lengths->len ? sum / sequences->lengths->len : 0;
}

/* The oldest are taken to end first, and sequences from nowhere to be copies of the others, unless
 * they may be older than the record. */
static void keep_live(struct sequences *sequences, size_t count)
{
	GArray *lengths = sequences->lengths;
	double mean = count > lengths->len && sequences->from_start ? length_mean(sequences) : NAN;

	if (count < lengths->len)
		g_array_remove_range(lengths, 0, lengths->len - count);
	while (lengths->len < MIN(count, MOST_SEQUENCES))
		g_array_append_val(lengths, mean);
}

static void grow(struct sequences *sequences, double tokens)
{
	for (size_t i = 0; i < sequences->lengths->len; i++)
		*length_at(sequences, i) += tokens;
}

static void open_sequences(struct sequences *sequences, size_t count)
{
	double length = sequences->prompt_tokens / count;

	for (size_t i = 0; i < MIN(count, MOST_SEQUENCES); i++)
		g_array_append_val(sequences->lengths, length);
	keep_live(sequences, MIN(sequences->lengths->len, MOST_SEQUENCES));
	sequences->prompt_tokens = 0;
}

/* 0 if the step's uploads are not those of llama.cpp. A cache with a sliding window
 * has a second mask, which is no larger. */
static uint64_t mask_bytes(const struct window *step)
{
	uint64_t most = 0, keys = 0, values = 0;
	uint64_t positions = step->tokens * sizeof(int32_t);
	bool embedded = false, placed = false;

	for (const struct op *op = step->ops; op < step->ops + step->op_count && !op_launches(op);
	     op++) {
		if (op->kind != OP_UPLOAD)
			continue;
		if (keys == step->tokens * sizeof(int64_t) && values % sizeof(int64_t) == 0 &&
		    embedded && placed && op->copy.bytes % (2 * MASK_CELLS) == 0)
			most = MAX(most, op->copy.bytes);
		embedded |= !values && op->copy.bytes >= MASK_CELLS;
		placed |= op->copy.bytes == positions || op->copy.bytes == 4 * positions;
		keys = values;
		values = op->copy.bytes;
	}
	return most;
}

/* The bytes of the mask for each cell, if it fits a sequence of that length; else 0. Older versions
 * pad it to 64 tokens. */
static uint32_t mask_fit(double bytes, double length)
{
	double cell = bytes / (ceil(length / MASK_CELLS) * MASK_CELLS);

	return cell == 2 || cell == 4 || cell == 2 * MASK_ROWS || cell == 4 * MASK_ROWS ? cell : 0;
}

static size_t leading_uploads(const struct window *window)
{
	size_t count = 0;

	for (size_t i = 0; i < window->op_count && !op_launches(&window->ops[i]); i++)
		count += window->ops[i].kind == OP_UPLOAD;
	return count;
}

static void count_anew(struct sequences *sequences, bool is_sure)
{
	sequences->doubted_tokens = sequences_doubt(sequences);
	sequences->pending_tokens = sequences->cells = 0;
	sequences->is_sure = is_sure;
}

/* A mask that grows shows the very position. One that shrinks shows a restart, and so that there
 * was none before it. Keys and values that are uploaded are a saved state, of any length that fits.
 */
static void judge_count(struct sequences *sequences, double cells, bool fits)
{
	bool grew = sequences->cells && cells == sequences->cells + MASK_CELLS;
	bool restored = sequences->cells && sequences->uploads >= sequences->usual_uploads + 2;

	if (grew && fits)
		sequences->is_sure = true;
	else if (!fits && cells >= sequences->cells && !restored)
		sequences->is_sure = false;
	if (grew || restored || !fits)
		count_anew(sequences, grew && !restored);
	sequences->cells = cells;
	sequences->pending_tokens += sequences->high - sequences->low;
}

/* A count that does not fit the mask has missed a restart, a cached prefix or a restored state. */
static void heed_mask(struct sequences *sequences, const struct window *step)
{
	double *length = length_at(sequences, 0), bytes = mask_bytes(step);

	if (!bytes)
		return;
	if (!sequences->cell_bytes)
		sequences->cell_bytes = mask_fit(bytes, *length);
	if (!sequences->cell_bytes)
		sequences->cell_bytes = sequences->prompt_cell_bytes;
	if (!sequences->cell_bytes) {
		*length = NAN;
		return;
	}

	double cells = bytes / sequences->cell_bytes, least = fmax(cells - MASK_CELLS + 1, 1);

	sequences->low = fmin(*length, least);
	sequences->high = cells;

	bool fits = *length >= least && *length <= cells;
	size_t uploads = leading_uploads(step);

	sequences->uploads += uploads;
	judge_count(sequences, cells, fits);
	sequences->usual_uploads = uploads;
	sequences->uploads = 0;
	if (!fits)
		*length = least;
}

static void add_prompt(struct sequences *sequences, const struct window *step)
{
	uint32_t live =
		step->phase == PHASE_MIXED ? MIN(sequences->lengths->len, step->outputs) : 0;

	count_anew(sequences, true);
	if (live)
		grow(sequences, 1);
	if (step->opens_prompt)
		sequences->prompt_tokens = step->opening_doubted ? NAN : 0;
	sequences->prompt_tokens += step->tokens - MIN(live, step->tokens);
	if (!sequences->prompt_cell_bytes)
		sequences->prompt_cell_bytes =
			mask_fit((double)mask_bytes(step) / step->tokens, sequences->prompt_tokens);
	if (step->outputs > live)
		open_sequences(sequences, step->outputs - live);
}

/* Sequences that began with no prompt may do so again at any step. */
static void bound_by_count(struct sequences *sequences)
{
	sequences->low = 1;
	sequences->high = length_mean(sequences);
	sequences->pending_tokens += fmax(sequences->high - sequences->low, 0);
}

static void add_decode(struct sequences *sequences, const struct window *step)
{
	uint32_t batch = window_batch(step);

	if (sequences->prompt_tokens && batch > sequences->lengths->len)
		open_sequences(sequences, batch - sequences->lengths->len);
	if (isnan(sequences->prompt_tokens))
		open_sequences(sequences, 1);
	keep_live(sequences, batch);
	grow(sequences, 1);
	if (step->tokens == 1 && batch == 1)
		heed_mask(sequences, step);
	else
		sequences->cells = 0;
	if (!sequences->is_sure && isnan(sequences->high))
		bound_by_count(sequences);
}

static void forget(struct sequences *sequences)
{
	count_anew(sequences, false);
	g_array_set_size(sequences->lengths, 0);
	sequences->prompt_tokens = 0;
}

/* Until a prompt opens, whatever follows may belong to this step's sequences. */
static void lose_count(struct sequences *sequences, const struct window *step)
{
	keep_live(sequences, MAX(sequences->lengths->len, 1));
	grow(sequences, step->phase == PHASE_PREFILL ? 0 : NAN);
	if (step->phase != PHASE_DECODE)
		sequences->prompt_tokens = NAN;
}

/* A wiped cache or the end of a stream ends all sequences, unless every step does that. */
static bool ends_sequences(struct sequences *sequences, const struct window *window)
{
	bool ends = false, did_before = sequences->ended;

	for (size_t i = window->op_count; i-- && !op_launches(&window->ops[i]);) {
		const struct op *op = &window->ops[i];

		ends |= op->flags & OP_RESET ||
			(op->flags & OP_SETUP && (op->purpose == PURPOSE_STREAM_DESTROY ||
						  op->purpose == PURPOSE_CONTEXT_DESTROY));
	}
	if (window_is_step(window))
		sequences->ended = ends;
	return ends && !(did_before && window->phase == PHASE_DECODE);
}

void sequences_add(struct sequences *sequences, const struct window *window)
{
	sequences->from_start |= window->phase == PHASE_LOAD;
	if (sequences->are_over)
		forget(sequences);
	sequences->are_over = ends_sequences(sequences, window);
	if (!window_is_step(window)) {
		sequences->uploads += leading_uploads(window);
		return;
	}
	sequences->low = sequences->high = NAN;
	if (window->warmup && window->phase == PHASE_UNKNOWN)
		return;
	if (!window->tokens || window->phase == PHASE_UNKNOWN || window->speculative)
		lose_count(sequences, window);
	else if (window->phase == PHASE_DECODE)
		add_decode(sequences, window);
	else
		add_prompt(sequences, window);
}

static struct figure length_amount(const struct sequences *sequences, double length)
{
	if (isnan(length))
		return amount_unknown(UNCOUNTED);
	if (isnan(sequences->high))
		return amount_of(length, BASIS_ESTIMATED);
	return (struct figure){length, sequences->low, sequences->high, BASIS_ESTIMATED, NULL};
}

struct figure sequences_context(const struct sequences *sequences, const struct window *step)
{
	bool of_prompt = sequences->prompt_tokens && step->phase != PHASE_DECODE;

	return length_amount(sequences,
			     of_prompt ? sequences->prompt_tokens : length_mean(sequences));
}

static double cache_elements(const struct model_cache *cache, double tokens, bool either_full)
{
	double near = fmin(tokens, cache->window);

	return (cache->full ? cache->full * tokens : 0) + cache->windowed * near +
	       (cache->either ? cache->either * (either_full ? tokens : near) : 0);
}

struct figure cache_bytes(const struct model_cache *cache, struct figure tokens)
{
	struct figure bytes = {
		.value = isnan(tokens.value) ? NAN : cache_elements(cache, tokens.value, true),
		.low = cache_elements(cache, tokens.low, false),
		.high = cache_elements(cache, tokens.high, true),
		.basis = tokens.basis,
		.reason = tokens.reason,
	};

	if (cache->either && tokens.value > cache->window) {
		bytes.value = NAN;
		bytes.reason = "the model's files do not say which layers have a sliding window";
	}
	bytes = figure_scaled(bytes, cache->element_bytes);
	amount_add(&bytes, amount_of(cache->state_bytes, BASIS_DECLARED));
	return bytes;
}

struct figure sequences_cache_bytes(const struct sequences *sequences,
				    const struct model_cache *cache)
{
	struct figure sum = {0};

	for (size_t i = 0; i < MAX(sequences->lengths->len, 1); i++)
		amount_add(&sum, cache_bytes(cache, length_amount(sequences,
								  sequences->lengths->len
									  ? *length_at(sequences, i)
									  : 0)));
	return sum;
}
