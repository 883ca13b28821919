#include "steps/witness.h"

/* Larger copies on the device move activations. */
#define MOVE_MAX_WORDS 65536

static uint32_t copy_words(const struct op *op)
{
	if (op->copy.bytes % 4 || op->copy.bytes / 4 > UINT32_MAX || op->flags & OP_INEXACT)
		return 0;
	return op->copy.bytes / 4;
}

static void add_upload(struct witnesses *witnesses, uint32_t words)
{
	/* Before that many, state was being restored. */
	if (witnesses->upload_count == UPLOAD_LIMIT) {
		memmove(witnesses->uploads + UPLOAD_LIMIT / 2,
			witnesses->uploads + UPLOAD_LIMIT / 2 + 1,
			(UPLOAD_LIMIT / 2 - 1) * sizeof(*witnesses->uploads));
		witnesses->upload_count--;
	}
	witnesses->uploads[witnesses->upload_count++] = words;
	witnesses->hash = hash_mix(witnesses->hash, words);
}

static void add_copy(struct witnesses *witnesses, const struct op *op, bool before_layers)
{
	if (before_layers && op_is_plain_upload(op) && copy_words(op)) {
		add_upload(witnesses, copy_words(op));
	} else if (op->kind == OP_DEVICE_COPY && copy_words(op) &&
		   copy_words(op) <= MOVE_MAX_WORDS && witnesses->move_count < MOVE_LIMIT) {
		witnesses->moves[witnesses->move_count++] = copy_words(op);
		witnesses->hash = hash_mix(witnesses->hash, ~copy_words(op));
	}
}

static void add_inputs(struct witnesses *witnesses, const struct op *op)
{
	size_t count = 1;
	const struct op *parts = op;

	if (op->kind == OP_GRAPH && op->graph && op->graph->uploads)
		parts = op_parts(op, &count);
	for (size_t i = 0; i < count; i++)
		add_copy(witnesses, &parts[i], true);
}

/* What comes before a read-back and a whole set of inputs is an earlier pass's. */
static size_t find_inputs(const struct pass *pass, size_t first, size_t layers)
{
	size_t uploads = 0;

	for (size_t i = layers; i > first; i--) {
		if (pass_op(pass, i)->kind == OP_READ_BACK && uploads >= INPUT_UPLOADS &&
		    !op_strays_from(pass_op(pass, i), pass_op(pass, layers)))
			return i;
		uploads += op_is_plain_upload(pass_op(pass, i));
	}
	return first;
}

/* A kernel of a graph whose launch went to the pass before. */
static bool is_orphan(const struct op *op)
{
	return op->kind == OP_KERNEL && op->flags & OP_NO_CALL && !op_is_uncalled(op);
}

void witnesses_collect(struct witnesses *witnesses, const struct pass *pass,
		       struct anatomy *anatomy)
{
	size_t first =
		anatomy->own_first ? anatomy_op(pass, anatomy->own_first - 1) + 1 : pass->lead;
	size_t layers = MAX(anatomy_op(pass, anatomy->layers_first), pass->body);

	witnesses->anatomy = anatomy;
	witnesses->upload_count = witnesses->move_count = 0;
	witnesses->several_passes =
		!pass->swept &&
		(pass->stray_outputs > 2 || is_orphan(pass_op(pass, pass->lead)) ||
		 (anatomy->motif.period && 2 * pass->late_launches >= motif_span(&anatomy->motif)));
	witnesses->output_bytes = pass->output_bytes;
	witnesses->first_output_bytes = pass->first_output_bytes;
	witnesses->hash =
		hash_mix(hash_mix(anatomy->shape + witnesses->several_passes, pass->output_bytes),
			 pass->first_output_bytes);
	for (size_t i = find_inputs(pass, first, layers); i <= layers; i++)
		add_inputs(witnesses, pass_op(pass, i));
	for (size_t i = pass->body_last + 1; i < pass->result; i++)
		add_copy(witnesses, pass_op(pass, i), false);
}

static unsigned count_equal(const uint32_t *sizes, size_t count, uint64_t words)
{
	unsigned equal = 0;

	for (size_t i = 0; i < count; i++)
		equal += sizes[i] == words;
	return equal;
}

unsigned witnesses_uploads_of(const struct witnesses *witnesses, uint64_t words)
{
	return count_equal(witnesses->uploads, witnesses->upload_count, words);
}

unsigned witnesses_moves_of(const struct witnesses *witnesses, uint64_t words)
{
	return count_equal(witnesses->moves, witnesses->move_count, words);
}

bool witnesses_upload_rows(const struct witnesses *witnesses, uint64_t rows)
{
	return witnesses_uploads_of(witnesses, rows) || witnesses_uploads_of(witnesses, 2 * rows);
}

bool witnesses_upload_both(const struct witnesses *witnesses, uint64_t rows)
{
	return witnesses_uploads_of(witnesses, rows) && witnesses_uploads_of(witnesses, 2 * rows);
}

bool witnesses_move_rows(const struct witnesses *witnesses, uint64_t rows)
{
	return witnesses_moves_of(witnesses, rows) || witnesses_moves_of(witnesses, 2 * rows);
}

bool witnesses_return_rows(const struct witnesses *witnesses, uint64_t rows)
{
	return witnesses->first_output_bytes == 4 * rows ||
	       witnesses->first_output_bytes == 8 * rows;
}

bool witnesses_pick_rows(const struct witnesses *witnesses, uint64_t rows)
{
	unsigned uploads = witnesses_uploads_of(witnesses, rows);

	return uploads > 1 || (uploads && witnesses_moves_of(witnesses, rows));
}

bool witnesses_feed_more(const struct witnesses *witnesses, uint64_t rows)
{
	for (size_t i = 0; i < witnesses->upload_count; i++) {
		uint32_t words = witnesses->uploads[i];

		if (words > 2 * rows &&
		    (witnesses_uploads_of(witnesses, words) > 1 ||
		     (words % 2 == 0 && witnesses_uploads_of(witnesses, words / 2))))
			return true;
	}
	return false;
}

bool witnesses_hold_prompt(const struct witnesses *witnesses, uint64_t rows)
{
	for (size_t i = 0; i < witnesses->upload_count && witnesses_return_flag(witnesses); i++)
		if (witnesses->uploads[i] >= 4 * rows && witnesses->uploads[i] % (2 * rows) == 0 &&
		    witnesses_uploads_of(witnesses, witnesses->uploads[i]) > 1)
			return true;
	/* Or it has them on the device, and uploads only its settings. */
	for (size_t i = 0; i < witnesses->move_count && witnesses_return_flag(witnesses); i++)
		if (witnesses->moves[i] >= 4 * rows && witnesses->moves[i] % (2 * rows) == 0 &&
		    witnesses->upload_count && !witnesses_move_rows(witnesses, rows))
			return true;
	return false;
}

bool witnesses_score_more(const struct witnesses *witnesses, uint32_t rows)
{
	const GArray *tail = witnesses->anatomy->tail;

	for (size_t i = 0; i < tail->len; i++)
		if (grid_at(tail, i)->rows > MAX(rows, COMMON_GRID) &&
		    witnesses_uploads_of(witnesses, 2 * (uint64_t)grid_at(tail, i)->rows) > 1)
			return true;
	return false;
}
