#include "steps/counter.h"

#include "steps/check.h"
#include "steps/proof.h"
#include "steps/sampler.h"

/* Hidden states come in multiples of this. */
#define STATE_GRAIN_BYTES 128
#define BATCH_MAX_ROWS 4096
#define IDS_BUFFER_BYTES 8192
#define ID_VOTES 2
#define UPLOAD_VOTES 1

void counter_clear(struct counter *counter)
{
	for (size_t i = 0; i < YARDSTICKS; i++)
		g_clear_pointer(&counter->yardsticks[i].anatomy, anatomy_unref);
	rulers_clear(&counter->rulers);
	*counter = (struct counter){.revision = counter->revision + 1};
}

/* That of the same model, or else the latest. */
static const struct yardstick *yardstick_for(const struct counter *counter,
					     const struct anatomy *anatomy)
{
	for (size_t i = 0; i < YARDSTICKS && counter->yardsticks[i].anatomy; i++)
		if (anatomy_is_kin(counter->yardsticks[i].anatomy, anatomy))
			return &counter->yardsticks[i];
	return &counter->yardsticks[0];
}

/* Some kernel of a layer runs no more than a block a row, and many not much more. */
static bool is_narrow(const struct anatomy *anatomy, uint64_t rows)
{
	bool any_narrow = false;

	if (!anatomy->low_blocks)
		return anatomy->one_graph || grids_have_x(anatomy->layers, rows);
	for (size_t i = 0; i < anatomy->layers->len; i++)
		any_narrow |= grid_at(anatomy->layers, i)->rows &&
			      grid_at(anatomy->layers, i)->rows <= rows_padded(rows);
	return any_narrow && anatomy->low_blocks <= STATE_BLOCKS * rows_power_of_two(rows);
}

/* The norm's last grid bounds the outputs, where the last layer drops the other rows. */
static uint32_t most_outputs(const struct anatomy *anatomy, const struct reading *reading)
{
	return anatomy->closing_rows && anatomy->closing_kernel == reading->row_kernel
		       ? MIN(anatomy->closing_rows, reading->tokens)
		       : reading->tokens;
}

static bool output_tells_rows(const struct counter *counter, const struct witnesses *witnesses)
{
	return witnesses->first_output_bytes >= 4 && !counter->fixed_output;
}

/* The rows that its kernels show it to sample. */
static uint32_t sampled_rows(const struct counter *counter, const struct witnesses *witnesses)
{
	uint32_t ids = 0;

	if (output_tells_rows(counter, witnesses) && counter->row_bytes[0] <= ID_ROW_BYTES)
		ids = sampler_ids(witnesses, counter->id_bytes);
	return ids ? ids : sampler_reduction(witnesses);
}

/* With no grid in common, a pass that is not replayed as the known one is cannot be taken for it.
 */
static bool is_wider(const struct witnesses *witnesses, const struct yardstick *yardstick,
		     const struct scale *scale, uint32_t rows)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	if (scale_exceeds(scale, rows) || witnesses_hold_prompt(witnesses, rows) ||
	    reading_is_too_few(witnesses, rows))
		return true;
	if (anatomy->low_blocks && !is_narrow(anatomy, rows))
		return true;
	return yardstick->anatomy && yardstick->anatomy->one_graph && !anatomy->one_graph &&
	       4 * scale->count < anatomy->layers->len && !scale_bears_out(scale, rows);
}

/* A graph's grids may be padded, and so may those of the kernels between its pieces. Those of a
 * loop over experts are as large as chance has it, and PyTorch's own agree on a multiple of the
 * tokens. */
static uint32_t tokens_by_grids(const struct witnesses *witnesses, const struct scale *scale,
				bool sampled)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	uint32_t rows = scale_rows(scale, true);
	bool doubtful = anatomy->copies_inside;

	if (!rows && !scale->grown && sampled) {
		rows = reading_of_grids(anatomy);
		doubtful |= witnesses_return_flag(witnesses);
	}
	if (reading_of_grids(anatomy) && rows > reading_of_grids(anatomy))
		return 0;
	if (doubtful && !witnesses_upload_rows(witnesses, rows) &&
	    !witnesses_move_rows(witnesses, rows) && !grids_have_x(anatomy->lead, rows))
		return 0;
	return anatomy->replayed && rows_are_bucket(rows) ? 0 : rows;
}

/* Some engines pad the inputs too before they upload them. */
static bool inputs_are_padded(const struct witnesses *witnesses, uint32_t tokens, uint32_t rows)
{
	return witnesses->anatomy->one_graph && rows && rows_pad_to(rows, tokens) &&
	       tokens <= rows_power_of_two(rows);
}

static bool is_sampled(const struct witnesses *witnesses, uint32_t rows)
{
	return sampler_shows(witnesses->anatomy, rows) || rows == sampler_reduction(witnesses);
}

/* The rows that reach the head, where fewer were uploaded for it than for the layers; else 0. */
static uint32_t unpadded_rows(const struct witnesses *witnesses, uint32_t tokens)
{
	const GArray *tail = witnesses->anatomy->tail;

	for (size_t i = 0; i < MIN(tail->len, witnesses->anatomy->widest); i++)
		if (inputs_are_padded(witnesses, tokens, grid_at(tail, i)->x) &&
		    witnesses_upload_rows(witnesses, grid_at(tail, i)->x))
			return grid_at(tail, i)->x;
	return 0;
}

/* A sampler returns its ids, a flag or nothing; or more, where its rows are uploaded. */
static bool output_fits(const struct counter *counter, const struct witnesses *witnesses,
			uint32_t rows)
{
	return counter->fixed_output || counter->reads_late || witnesses->first_output_bytes <= 1 ||
	       witnesses_return_rows(witnesses, rows) ||
	       witnesses_uploads_of(witnesses, rows) > (rows > COMMON_GRID ? 0 : 2);
}

static bool only_uploads_more(const struct witnesses *witnesses, uint32_t rows)
{
	for (size_t i = 0; i < witnesses->upload_count; i++)
		if (witnesses->uploads[i] <= 2 * rows)
			return false;
	return witnesses->upload_count && rows;
}

/* An engine that decodes in one graph runs in pieces only for a prompt. */
static bool hides_prompt(const struct counter *counter, const struct witnesses *witnesses,
			 const struct reading *reading, uint32_t rows)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	const struct anatomy *decoding = yardstick_for(counter, anatomy)->anatomy;

	if (!decoding || !decoding->one_graph || !anatomy->replayed || anatomy->one_graph ||
	    reading->exact || (reading->firm && witnesses->upload_count > LAYER_MIN_KERNELS))
		return false;
	return MAX(reading->padded, rulers_measure(&counter->rulers, anatomy).rows) > rows ||
	       (rows && reading_is_too_few(witnesses, rows));
}

/* Whether the layers ran no more rows than the sampler shows. */
static bool samples_each_row(const struct counter *counter, const struct witnesses *witnesses,
			     const struct scale *scale, uint32_t rows)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	return is_sampled(witnesses, rows) &&
	       (anatomy->low_blocks || anatomy_leads_narrowly(anatomy, rows)) &&
	       output_fits(counter, witnesses, rows) && !witnesses_score_more(witnesses, rows) &&
	       !scale_stays_above(scale, rows) && is_narrow(anatomy, rows) &&
	       !is_wider(witnesses, yardstick_for(counter, anatomy), scale, rows);
}

/* Whether a graph whose grids are hidden takes in as many ids as it is known to return. */
static bool feeds_each_row(const struct counter *counter, const struct witnesses *witnesses,
			   uint32_t rows)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	return anatomy->one_graph && !anatomy->low_blocks && counter->id_bytes &&
	       witnesses_upload_rows(witnesses, rows) && grids_have_x(anatomy->tail, rows) &&
	       anatomy_leads_narrowly(anatomy, rows);
}

static void count_tokens(const struct counter *counter, const struct witnesses *witnesses,
			 struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	const struct yardstick *yardstick = yardstick_for(counter, anatomy);
	uint32_t rows = sampled_rows(counter, witnesses);
	struct scale scale;

	scale_init(&scale, anatomy, yardstick);
	count->reading = reading_find(witnesses, &scale, counter->row_kernel);
	count->tokens = count->reading.tokens;
	count->outputs = rows;
	if (counter->upload_votes >= UPLOAD_VOTES && !count->reading.uploaded &&
	    !anatomy->one_graph && !scale.grown && !sampler_shows(anatomy, rows) &&
	    !sampler_reduction(witnesses) && count->tokens <= rows &&
	    only_uploads_more(witnesses, rows)) {
		*count = (struct count){.outputs = rows};
	} else if (count->tokens && !count->reading.placed && rows == count->tokens &&
		   !count->reading.firm && is_wider(witnesses, yardstick, &scale, rows)) {
		count->tokens = tokens_by_grids(witnesses, &scale, true);
		count->reading = (struct reading){0};
		count->wider = true;
	} else if (count->tokens == rows &&
		   hides_prompt(counter, witnesses, &count->reading, rows)) {
		*count = (struct count){.outputs = rows, .wider = true};
	} else if (count->tokens) {
		if (inputs_are_padded(witnesses, count->tokens, rows) &&
		    !(count->reading.firm && anatomy->drafts &&
		      sampler_reduction(witnesses) == count->tokens))
			count->tokens = rows;
		else if (!witnesses->output_bytes && unpadded_rows(witnesses, count->tokens))
			count->tokens = unpadded_rows(witnesses, count->tokens);
	} else if (rows && (samples_each_row(counter, witnesses, &scale, rows) ||
			    feeds_each_row(counter, witnesses, rows))) {
		count->tokens = rows;
	} else {
		count->tokens = tokens_by_grids(witnesses, &scale,
						rows && witnesses_upload_rows(witnesses, rows));
		if (!count->tokens)
			count->tokens = check_norm_rows(counter, anatomy);
		count->wider = rows &&
			       (yardstick->anatomy || witnesses_hold_prompt(witnesses, rows)) &&
			       is_wider(witnesses, yardstick, &scale, rows);
	}
}

/* What the read-back's size says, once passes with one output a token have shown a row's. */
static uint32_t outputs_by_size(const struct counter *counter, uint64_t bytes, struct count *count)
{
	for (size_t i = 0; i < ROW_SIZES && counter->row_bytes[i]; i++) {
		if (bytes % counter->row_bytes[i] == 0 &&
		    bytes / counter->row_bytes[i] <= count->tokens) {
			count->row_bytes = counter->row_bytes[i];
			return bytes / counter->row_bytes[i];
		}
	}
	return 0;
}

static void count_outputs(const struct counter *counter, const struct witnesses *witnesses,
			  struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;
	uint64_t bytes = witnesses->output_bytes;
	uint32_t rows = count->outputs, tokens = count->tokens;

	if (tokens && sampler_shows(anatomy, tokens) &&
	    (bytes >= 4 * (uint64_t)tokens || bytes < 4) &&
	    (!rows || rows == tokens ||
	     (tokens > COMMON_GRID && witnesses_return_rows(witnesses, tokens) &&
	      (anatomy->drafts || witnesses_uploads_of(witnesses, rows) > 2))))
		rows = tokens;
	/* Drafts may hide the sampler, but the rows to verify are uploaded beside the ids. */
	if (count->reading.firm && tokens > COMMON_GRID && bytes == 4 * (uint64_t)tokens &&
	    witnesses_pick_rows(witnesses, tokens))
		rows = tokens;
	count->sampled = rows && is_sampled(witnesses, rows);
	count->outputs = tokens && rows > tokens ? 0 : rows;
	if (!tokens || !output_tells_rows(counter, witnesses))
		return;

	uint32_t most =
		count->reading.tokens == tokens ? most_outputs(anatomy, &count->reading) : tokens;
	uint32_t sized = outputs_by_size(counter, bytes, count);
	bool pieces = bytes > 4 * witnesses->first_output_bytes;

	/* Kernels that only finish the logits or the hidden states are no sampler. */
	count->sampled &= !sized || count->row_bytes <= (anatomy->tail->len > 2 ? IDS_BUFFER_BYTES
										: ID_ROW_BYTES);
	if (count->outputs && (rows == tokens ? count->sampled || bytes == 4 * (uint64_t)rows
					      : count->sampled && (!pieces || !sized)))
		return;
	if (sized)
		count->outputs = MIN(sized, most);
	else if (!count->outputs)
		count->outputs = bytes / 4 < most && bytes % 4 == 0 ? bytes / 4 : 1;
}

/* Where the outputs are not known, a pass much wider than a decode step holds a prompt. */
static uint64_t most_sequences(const struct counter *counter, const struct anatomy *anatomy)
{
	const struct yardstick *yardstick = yardstick_for(counter, anatomy);

	return yardstick->anatomy ? 2 * (uint64_t)yardstick->rows : GRAPH_MAX_ROWS;
}

struct count counter_count(struct counter *counter, const struct witnesses *witnesses)
{
	struct count count = {0};

	if (witnesses->hash == counter->last_hash && counter->revision == counter->last_revision)
		return counter->last;
	count_tokens(counter, witnesses, &count);
	if (check_is_one_pass(witnesses, &count.reading))
		check_tokens(counter, witnesses, &count);
	else
		count = (struct count){0};
	count_outputs(counter, witnesses, &count);

	bool headless =
		!count.reading.uploaded && !count.sampled && anatomy_lacks_head(witnesses->anatomy);

	if (headless)
		count.outputs = 0;
	else if (count.tokens == 1 && witnesses->output_bytes)
		count.outputs = 1;
	if (count.tokens)
		count.wider =
			count.tokens > (count.outputs ? count.outputs
					: headless    ? GRAPH_MAX_ROWS
						   : most_sequences(counter, witnesses->anatomy));
	count.by_grids = count.tokens && reading_of_grids(witnesses->anatomy) == count.tokens;
	count.narrow =
		count.tokens &&
		((count.reading.firm && count.reading.placed) || count.reading.row_kernel ||
		 (count.reading.placed > 1 && count.sampled) ||
		 is_narrow(witnesses->anatomy, count.tokens) || !witnesses->anatomy->low_blocks);
	counter->last_hash = witnesses->hash;
	counter->last_revision = counter->revision;
	return counter->last = count;
}

/* No pass has more outputs than tokens, so each bounds a row's size, and decode attains it. */
static void learn_row_size(struct counter *counter, const struct witnesses *witnesses,
			   const struct count *count)
{
	uint64_t bytes = witnesses->output_bytes, rows = count->tokens;

	if (count->sampled && count->outputs && bytes <= 4 * witnesses->first_output_bytes)
		rows = count->outputs;
	else if (count->reading.tokens == count->tokens)
		rows = most_outputs(witnesses->anatomy, &count->reading);
	if (!rows || bytes % rows)
		return;

	uint64_t row_bytes = bytes / rows;

	if (row_bytes % (row_bytes < LOGITS_MIN_BYTES ? 4 : 2) ||
	    (rows > FEW_TOKENS && row_bytes > ID_ROW_BYTES && row_bytes < LOGITS_MIN_BYTES &&
	     row_bytes % STATE_GRAIN_BYTES))
		return;
	for (size_t i = 0; i < ROW_SIZES && row_bytes && row_bytes != counter->row_bytes[i]; i++) {
		uint64_t smaller = MIN(row_bytes, counter->row_bytes[i]);

		counter->revision += row_bytes > counter->row_bytes[i];
		counter->row_bytes[i] = MAX(row_bytes, counter->row_bytes[i]);
		row_bytes = smaller;
	}
}

static void learn_id_size(struct counter *counter, const struct witnesses *witnesses)
{
	uint32_t ids = sampler_ids(witnesses, 0);

	if (!ids)
		return;
	/* Nothing but 4 bytes an id explains an odd number of words. */
	if (witnesses->first_output_bytes % 8)
		counter->id_votes = -2 * ID_VOTES;
	else
		counter->id_votes += witnesses->first_output_bytes == 8 * (uint64_t)ids ? 1 : -1;
	counter->id_votes = CLAMP(counter->id_votes, -2 * ID_VOTES, 2 * ID_VOTES);

	uint32_t id_bytes = ABS(counter->id_votes) < ID_VOTES ? 0 : counter->id_votes > 0 ? 8 : 4;

	counter->revision += id_bytes != counter->id_bytes;
	counter->id_bytes = id_bytes;
}

static void learn_fixed_output(struct counter *counter, const struct witnesses *witnesses,
			       const struct count *count)
{
	uint64_t bytes = witnesses->output_bytes;

	if (!count->sampled || count->outputs != count->tokens || counter->fixed_output ||
	    witnesses->first_output_bytes <= 8 * (uint64_t)count->outputs)
		return;
	counter->fixed_output = bytes == counter->batch_bytes && count->outputs != counter->batch;
	counter->revision += counter->fixed_output;
	counter->batch_bytes = bytes;
	counter->batch = count->outputs;
}

/* A pass that seems to have one token an output is the yardstick, until a narrower one has too. */
static void learn_yardstick(struct counter *counter, struct anatomy *anatomy,
			    const struct count *count)
{
	struct yardstick fresh = {anatomy, count->tokens,
				  MAX(count->reading.padded, count->tokens)};
	struct yardstick *old = (struct yardstick *)yardstick_for(counter, anatomy);
	struct scale scale;

	if (old->anatomy == anatomy)
		return;
	if (old->anatomy) {
		scale_init(&scale, old->anatomy, &fresh);
		if (scale.count && 4 * scale.count >= anatomy->layers->len / 2 &&
		    !scale_exceeds(&scale, old->rows) &&
		    (old->anatomy->one_graph || !anatomy->one_graph) &&
		    anatomy_is_kin(old->anatomy, anatomy))
			return;
		if (!anatomy_is_kin(old->anatomy, anatomy)) {
			g_clear_pointer(&counter->yardsticks[1].anatomy, anatomy_unref);
			counter->yardsticks[1] = *old;
		} else if (old->anatomy->one_graph && !anatomy->low_blocks) {
			return;
		} else {
			anatomy_unref(old->anatomy);
		}
	}
	anatomy_ref(anatomy);
	*old = fresh;
	counter->revision++;
}

/* Behind a graph, the rows that its grids were made for have to be seen. */
static bool shows_its_rows(const struct witnesses *witnesses, const struct count *count)
{
	const struct anatomy *anatomy = witnesses->anatomy;

	if (!anatomy->replayed || !anatomy->low_blocks || witnesses_return_flag(witnesses))
		return true;
	if (count->reading.padded)
		return rows_are_bucket(count->reading.padded) ||
		       (count->reading.row_kernel && anatomy->one_graph);
	return rows_power_of_two(count->tokens) == count->tokens;
}

/* The count is taken unchecked, or the kernels would only confirm themselves. */
static void learn_rulers(struct counter *counter, const struct witnesses *witnesses)
{
	struct count count = {0};

	count_tokens(counter, witnesses, &count);
	if (count.tokens && (count.reading.tokens || count.tokens == count.outputs) &&
	    check_is_one_pass(witnesses, &count.reading) && !witnesses->anatomy->lopsided &&
	    proof_holds(counter, witnesses, &count))
		counter->revision +=
			rulers_learn(&counter->rulers, witnesses->anatomy, count.tokens);
}

void counter_learn(struct counter *counter, const struct witnesses *witnesses)
{
	struct anatomy *anatomy = witnesses->anatomy;

	/* Like passes have nothing more to teach once their votes are in. */
	counter->repeats = witnesses->hash == counter->learnt_hash ? counter->repeats + 1 : 0;
	counter->learnt_hash = witnesses->hash;
	if (counter->repeats > 4 * ID_VOTES)
		return;
	if (!counter->repeats)
		learn_rulers(counter, witnesses);

	struct count count = counter_count(counter, witnesses);

	if (count.reading.row_kernel && count.tokens > COMMON_GRID && !counter->row_kernel) {
		counter->row_kernel = count.reading.row_kernel;
		counter->revision++;
	}
	if (anatomy->one_graph && !counter->exact_inputs && count.reading.uploaded &&
	    !rows_are_bucket(count.reading.tokens)) {
		counter->exact_inputs = true;
		counter->revision++;
	}
	if (!counter->reads_late && !witnesses->output_bytes && count.sampled &&
	    count.tokens == count.outputs && count.reading.tokens == 0) {
		counter->reads_late = true;
		counter->revision++;
	}
	if (witnesses->first_output_bytes >= 4) {
		learn_id_size(counter, witnesses);
		if (count.tokens == 1 && counter->repeats)
			counter->lone_bytes = witnesses->output_bytes;
		if (count.tokens)
			learn_row_size(counter, witnesses, &count);
		learn_fixed_output(counter, witnesses, &count);
		count = counter_count(counter, witnesses);
	}
	if (count.tokens && count.outputs == count.tokens) {
		int votes = CLAMP(counter->upload_votes + (count.reading.uploaded ? 1 : -1),
				  -2 * UPLOAD_VOTES, 2 * UPLOAD_VOTES);

		counter->revision +=
			(votes >= UPLOAD_VOTES) != (counter->upload_votes >= UPLOAD_VOTES);
		counter->upload_votes = votes;
	}

	if (count.tokens && count.tokens <= BATCH_MAX_ROWS && count.narrow &&
	    (count.outputs == count.tokens || count.tokens == 1) &&
	    (count.sampled || count.reading.firm || count.tokens == 1 ||
	     (count.reading.tokens && witnesses_return_rows(witnesses, count.tokens))) &&
	    shows_its_rows(witnesses, &count))
		learn_yardstick(counter, anatomy, &count);
}
