#include "steps/pass.h"

/* Fewer uploads that are never overwritten are inputs that happened to land in fresh memory. */
#define LOAD_MIN_UPLOADS 4
#define STATE_MIN_BYTES 256
#define STATE_PIECES 4

static void find_load(struct pass *pass)
{
	size_t limit = MIN(pass->body, pass->ops->len), count = 0;

	for (size_t i = 0; i < limit; i++) {
		if (!(pass_op(pass, i)->flags & OP_LOAD))
			continue;
		if (!count++)
			pass->load_first = i;
		pass->load_last = i;
	}
	if (count < LOAD_MIN_UPLOADS)
		pass->load_first = pass->load_last = NO_OP;
}

static void find_begin(struct pass *pass)
{
	size_t i = pass->load_last == NO_OP ? 0 : pass->load_last + 1;

	for (; i < pass->body; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_launches(op) || op_is_plain_upload(op))
			break;
		pass->setup_before |= op->flags & OP_SETUP;
	}
	pass->begin = i;
}

static bool add_output(struct pass *pass, const struct op *op)
{
	size_t count;
	const struct op *parts = op_parts(op, &count);

	if (op->kind != OP_READ_BACK &&
	    !(op->kind == OP_GRAPH && op->graph && op->graph->read_backs))
		return false;
	for (size_t i = 0; i < count; i++) {
		if (parts[i].kind != OP_READ_BACK)
			continue;
		if (!pass->output_bytes)
			pass->output_address = parts[i].copy.host_address;
		pass->output_bytes += parts[i].copy.bytes;
	}
	return true;
}

/* Whether the read-back at `first` starts saving the KV cache, a piece and a sync at a time. */
static bool saves_state(const struct pass *pass, size_t first)
{
	uint64_t bytes = pass_op(pass, first)->copy.bytes;
	size_t pieces = 1;

	for (size_t i = first + 1; i < pass->ops->len && bytes >= STATE_MIN_BYTES; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_launches(op))
			break;
		if (op->kind == OP_READ_BACK &&
		    (op->copy.bytes == bytes || ++pieces == STATE_PIECES))
			return true;
	}
	return false;
}

/* The output is what the host first waits for after the body. Later read-backs are housekeeping. */
static void find_result(struct pass *pass)
{
	bool synced = false;

	pass->result = pass->body_last;
	for (size_t i = pass->body_last; i < pass->ops->len; i++) {
		const struct op *op = pass_op(pass, i);

		if (synced && op->kind == OP_READ_BACK && !pass->output_bytes &&
		    saves_state(pass, i))
			break;
		synced = op->kind == OP_SYNC || (synced && !op_launches(op));
		if (add_output(pass, op) || (op_launches(op) && !pass->output_bytes))
			pass->result = i;
		if (pass->output_bytes && (op->kind == OP_SYNC || op->flags & OP_BLOCKING))
			break;
	}
}

static void find_other_copies(struct pass *pass)
{
	size_t pieces = 0, read_backs = 0;

	for (size_t i = pass->result; i < pass->ops->len; i++)
		pieces += pass_op(pass, i)->kind == OP_DEVICE_COPY;
	pass->copies_state = pieces >= STATE_PIECES;
	for (size_t i = pass->body; i < pass->body_last; i++)
		if (pass_op(pass, i)->kind == OP_READ_BACK)
			pass->inner_bytes = read_backs++ ? 0 : pass_op(pass, i)->copy.bytes;
}

void pass_frame(struct pass *pass)
{
	find_load(pass);
	if (pass->body == NO_OP)
		return;
	find_begin(pass);
	find_result(pass);
	find_other_copies(pass);
	for (size_t i = 0; i < pass->ops->len; i++) {
		const struct op *op = pass_op(pass, i);

		pass->lossy |= op->kind == OP_LOSS;
		pass->setup_after |= i > pass->result && op->flags & OP_SETUP;
		pass->reset_after |= i > pass->result && op->flags & OP_RESET;
	}
}

void pass_clear(struct pass *pass)
{
	ops_release(pass_op(pass, 0), pass->ops->len);
	g_array_unref(pass->ops);
}
