#include "steps/pass.h"

#include <string.h>

#include "steps/beats.h"
#include "steps/flag.h"
#include "timeline/catalog.h"

/* Fewer uploads that are never overwritten are inputs that happened to land in fresh memory. */
#define LOAD_MIN_UPLOADS 4
#define INPUT_MAX_UPLOADS 12
#define INPUT_MAX_OPS 256
#define CACHE_MIN_BYTES 256
#define STATE_PIECES 4
/* The pieces of one output are read back within this time. */
#define OUTPUT_SPREAD_NS 40000
#define PAUSE_MIN_NS 1000000
#define UNSEEN_MIN_NS 5000000
#define IDLE_MIN_NS 250000000

/* Whether one of the uploads is twice another, as cache slots are positions. */
static bool has_two_widths(const struct pass *pass, size_t first, size_t last)
{
	for (size_t i = first; i <= last; i++)
		for (size_t j = first; j <= last && pass_op(pass, i)->flags & OP_LOAD; j++)
			if (pass_op(pass, j)->flags & OP_LOAD &&
			    pass_op(pass, j)->copy.bytes == 2 * pass_op(pass, i)->copy.bytes)
				return true;
	return false;
}

/* An engine with several sets of input buffers may fill one only once. Those uploads are the few
 * that come after the streams are set up. */
static void find_load(struct pass *pass)
{
	size_t limit = MIN(pass->body, pass->ops->len), count = 0, group = 0, group_first = 0,
	       before_group = 0;
	bool set_up = false;

	for (size_t i = 0; i < limit; i++) {
		set_up |= pass_op(pass, i)->flags & OP_SETUP;
		if (!(pass_op(pass, i)->flags & OP_LOAD))
			continue;
		if (!count++)
			pass->load_first = i;
		if (set_up) {
			before_group = pass->load_last;
			group_first = i;
			group = 0;
		}
		set_up = false;
		group++;
		pass->load_last = i;
	}
	if (pass->body != NO_OP && group_first && group <= INPUT_MAX_UPLOADS &&
	    count >= 3 * group && pass->load_last - group_first < INPUT_MAX_OPS &&
	    has_two_widths(pass, group_first, pass->load_last))
		pass->load_last = before_group;
	if (count < LOAD_MIN_UPLOADS)
		pass->load_first = pass->load_last = NO_OP;
}

static void find_lead(struct pass *pass)
{
	size_t i = pass->load_last == NO_OP ? 0 : pass->load_last + 1;

	for (; i < pass->body; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_opens_work(op))
			break;
		pass->setup_before |= op->flags & OP_SETUP;
	}
	pass->lead = i;
	/* Other work was read back, and the engine has stood idle since. */
	for (int64_t read_ns = NEVER; i < pass->body; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_is_plain_upload(op) && op->call_begin_ns - IDLE_MIN_NS > read_ns)
			pass->lead = i;
		if (op_is_work(op))
			read_ns = op->kind == OP_READ_BACK || (read_ns != NEVER && op_launches(op))
					  ? op->end_ns
					  : NEVER;
	}
}

/* The kernels before its first upload, or before a pause, may tidy up after the last request. */
static void find_begin(struct pass *pass)
{
	int64_t until_ns = pass_op(pass, pass->body)->call_begin_ns;
	int64_t busy_ns = pass_op(pass, pass->lead)->call_end_ns;

	pass->begin = pass->lead;
	for (size_t i = pass->lead; i <= pass->body; i++) {
		const struct op *op = pass_op(pass, i);
		int64_t pause_ns = op->call_begin_ns - busy_ns;

		if (op_is_plain_upload(op)) {
			pass->begin = i;
			return;
		}
		if (!op_is_work(op) && !op_opens_graph(op))
			continue;
		if (pause_ns > PAUSE_MIN_NS && pause_ns > until_ns - op->call_begin_ns)
			pass->begin = i;
		busy_ns = op->call_end_ns;
	}
}

void pass_skip_unseen_work(struct pass *pass)
{
	int64_t seen_ns = 0;

	for (size_t i = 0; i < pass->body && pass_op(pass, pass->body)->flags & OP_TRACED; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_is_work(op))
			seen_ns += op->end_ns - op->start_low_ns;
		if ((op->kind == OP_SYNC || op->kind == OP_READ_BACK || op->kind == OP_UPLOAD) &&
		    op->call_end_ns - op->call_begin_ns > 2 * seen_ns + UNSEEN_MIN_NS)
			pass->begin = MAX(pass->begin, i + 1);
	}
}

static void add_output(struct pass *pass, const struct op *op)
{
	size_t count;
	const struct op *parts = op_parts(op, &count);

	for (size_t i = 0; i < count; i++) {
		if (parts[i].kind != OP_READ_BACK)
			continue;
		if (!pass->has_output) {
			pass->output_address = parts[i].copy.host_address;
			pass->first_output_bytes = parts[i].copy.bytes;
		}
		pass->has_output = true;
		pass->output_bytes += parts[i].copy.bytes;
	}
}

/* Whether the read-back at `first` starts saving the KV cache, a piece and a sync at a time. */
static bool saves_state(const struct pass *pass, size_t first)
{
	uint64_t bytes = pass_op(pass, first)->copy.bytes;
	size_t pieces = 1;

	for (size_t i = first + 1; i < pass->ops->len && bytes >= CACHE_MIN_BYTES; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_launches(op))
			break;
		if (op->kind == OP_READ_BACK &&
		    (op->copy.bytes == bytes || ++pieces == STATE_PIECES))
			return true;
	}
	return false;
}

/* A read-back that a trace shows to begin before the layers have ended is of an earlier pass. */
static bool reads_result(const struct pass *pass, const struct op *op)
{
	const struct op *last = pass_op(pass, pass->body_last);

	return op_reads_back(op) &&
	       !(op->flags & last->flags & OP_TRACED && op_strays_from(op, last) &&
		 op->start_low_ns < last->end_low_ns);
}

/* The output is what the host first waits for after the body. Later read-backs are housekeeping. */
static void find_result(struct pass *pass)
{
	bool synced = false;

	pass->result = pass->body_last;
	for (size_t i = pass->body_last; i < pass->ops->len; i++) {
		const struct op *op = pass_op(pass, i);

		if (synced && op->kind == OP_READ_BACK && !pass->has_output && saves_state(pass, i))
			break;
		if (pass->has_output && (op_launches(op) || op->kind == OP_UPLOAD))
			break;
		synced = op->kind == OP_SYNC || (synced && !op_launches(op));
		if (reads_result(pass, op))
			add_output(pass, op);
		if (reads_result(pass, op) || op_launches(op))
			pass->result = i;
		if (pass->has_output && (op->kind == OP_SYNC || op->flags & OP_BLOCKING))
			break;
	}
}

static void follow_to_flag(struct pass *pass)
{
	size_t flag = flag_find(pass_op(pass, 0), pass->body_last, pass->result, pass->ops->len);

	if (flag == pass->result)
		return;
	pass->result = flag;
	pass->first_output_bytes = pass->output_bytes = 1;
	pass->output_address = 0;
}

static void scan_ops(struct pass *pass)
{
	size_t pieces = 0;

	for (size_t i = 0; i < pass->ops->len; i++) {
		const struct op *op = pass_op(pass, i);

		if (op_launches(op) && i >= pass->lead && i <= pass->result) {
			pass->shape = hash_mix(pass->shape, op_outline(op));
			continue;
		}
		if (i >= pass->lead && i < pass->body_last &&
		    (op_opens_graph(op) || (i > pass->body && op_crosses_link(op))))
			pass->shape = hash_mix(pass->shape, op->kind);
		pass->lossy |= op->kind == OP_LOSS;
		pass->stray_outputs += op->kind == OP_READ_BACK && i > pass->body &&
				       i < pass->body_last && op->copy.bytes < CACHE_MIN_BYTES &&
				       op->stream != pass_op(pass, pass->body)->stream;

		if (i > pass->result) {
			pieces += op->kind == OP_DEVICE_COPY;
			pass->late_launches += op_kernel_count(op);
			pass->setup_after |= op->flags & OP_SETUP;
			pass->reset_after |= op->flags & OP_RESET;
		}
	}
	pass->copies_state = pieces >= STATE_PIECES;
}

void pass_frame(struct pass *pass)
{
	memset(&pass->load_first, 0, sizeof(*pass) - offsetof(struct pass, load_first));
	find_load(pass);
	if (pass->body == NO_OP)
		return;
	find_lead(pass);
	find_begin(pass);
	find_result(pass);
	follow_to_flag(pass);
	scan_ops(pass);
}

/* Without device times, a thread that only reads back is taken to do so in order. */
static bool is_late_output(const struct pass *next, size_t index, const struct op *launch,
			   bool sampled)
{
	const struct op *op = pass_op(next, index);

	if (op->kind != OP_READ_BACK)
		return false;
	if (op->thread != launch->thread && !(op->flags & OP_TRACED))
		return sampled;
	if (op->flags & OP_TRACED &&
	    (op->start_low_ns < launch->end_low_ns ||
	     (next->body != NO_OP &&
	      op->start_low_ns > pass_op(next, next->body_last)->end_low_ns)))
		return false;
	if (next->body == NO_OP || index < next->body_last)
		return op_strays_from(op, launch) ||
		       (op->stream != launch->stream && op->copy.bytes <= SMALL_COPY_BYTES &&
			(next->body == NO_OP || index < next->body));
	return op->stream != launch->stream &&
	       op->end_high_ns < pass_op(next, next->body_last)->end_low_ns;
}

static void move_op(struct pass *pass, struct pass *next, size_t index)
{
	op_list_push(pass->ops, pass_op(next, index));
	op_list_remove(next->ops, index, 1);
	if (next->body != NO_OP) {
		next->body -= index < next->body;
		next->body_last -= index < next->body_last;
	}
}

void pass_adopt_output(struct pass *pass, struct pass *next, bool adjacent)
{
	bool sampled = false;

	if (pass->body == NO_OP || pass->has_output)
		return;
	for (size_t i = pass->body_last; i < pass->ops->len; i++) {
		if (reads_result(pass, pass_op(pass, i)))
			return;
		sampled |= i > pass->body_last && op_launches(pass_op(pass, i));
	}

	if (!sampled && !adjacent)
		return;

	const struct op launch = *pass_op(pass, pass->body_last);
	int64_t until_ns = NEVER;

	for (size_t i = 0; i < next->ops->len && next->ops->len > 1 &&
			   pass_op(next, i)->call_begin_ns < until_ns;) {
		if (!is_late_output(next, i, &launch, sampled)) {
			i++;
			continue;
		}
		until_ns = MIN(until_ns, pass_op(next, i)->call_end_ns + OUTPUT_SPREAD_NS);
		move_op(pass, next, i);
	}
	if (until_ns != NEVER) {
		pass_frame(pass);
		pass_frame(next);
	}
}
