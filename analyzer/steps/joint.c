#include "steps/joint.h"

#include "steps/beats.h"
#include "steps/flag.h"

#define IDS_MAX_BYTES 32768
/* The host's pause between two passes is this many times any other. */
#define PAUSE_RATIO 4

struct joint {
	const struct op *ops;
	size_t last, next;
};

static bool is_own(const struct joint *joint, size_t index)
{
	return !op_strays_from(&joint->ops[index], &joint->ops[joint->last]);
}

static size_t count_uploads(const struct joint *joint, size_t first, size_t end,
			    uint64_t *most_bytes)
{
	size_t count = 0;

	for (size_t i = first; i < end; i++) {
		if (joint->ops[i].kind != OP_UPLOAD)
			continue;
		*most_bytes = MAX(*most_bytes, joint->ops[i].copy.bytes);
		count++;
	}
	return count;
}

/* A pass with no output may be followed by the next one's inputs and a read-back of its own. A
 * sampler uploads little, and only for the rows that it returns. */
static bool is_output(const struct joint *joint, size_t index)
{
	const struct op *op = &joint->ops[index];
	uint64_t most_bytes = 0;
	size_t uploads = count_uploads(joint, joint->last, index, &most_bytes), launches = 0;
	bool scalar = op->kind == OP_READ_BACK && op->copy.bytes <= 8 &&
		      most_bytes > (op->copy.bytes == 1 ? 8 * 4 : 8 * 8) &&
		      most_bytes <= IDS_MAX_BYTES * 8;

	if (uploads < INPUT_UPLOADS && !scalar)
		return true;
	for (size_t i = joint->last + 1; joint->ops[i].kind != OP_UPLOAD; i++)
		launches += op_launches(&joint->ops[i]);
	if (launches > 2 && !(scalar && op->copy.bytes == 1))
		return true;
	return op->kind == OP_READ_BACK && op->copy.bytes <= IDS_MAX_BYTES &&
	       (most_bytes <= 2 * op->copy.bytes ||
		count_uploads(joint, index, joint->next, &most_bytes) >= INPUT_UPLOADS);
}

static size_t find_output(const struct joint *joint)
{
	for (size_t i = joint->last; i < joint->next; i++)
		if (op_reads_back(&joint->ops[i]) && is_own(joint, i))
			return is_output(joint, i) ? i : NO_OP;
	return NO_OP;
}

static size_t first_work(const struct joint *joint, size_t from)
{
	while (from < joint->next && !op_opens_work(&joint->ops[from]))
		from++;
	return from;
}

static size_t first_upload(const struct joint *joint)
{
	for (size_t i = joint->last + 1; i < joint->next; i++)
		if (op_is_plain_upload(&joint->ops[i]))
			return i;
	return NO_OP;
}

static size_t after_sync(const struct joint *joint)
{
	for (size_t i = joint->last + 1; i < joint->next; i++)
		if (joint->ops[i].kind == OP_SYNC && is_own(joint, i))
			return first_work(joint, i);
	return NO_OP;
}

static size_t after_pause(const struct joint *joint)
{
	int64_t longest_ns = 0, second_ns = DISPATCH_GAP_NS;
	size_t found = NO_OP;

	for (size_t i = joint->last + 1, previous = joint->last; i <= joint->next; i++) {
		const struct op *op = &joint->ops[i], *before = &joint->ops[previous];
		int64_t pause_ns = op->call_begin_ns -
				   (op_is_uncalled(before) ? before->end_ns : before->call_end_ns);

		if (!(op_is_work(op) || op_opens_graph(op)) || !is_own(joint, i))
			continue;
		second_ns = MAX(second_ns, MIN(pause_ns, longest_ns));
		if (pause_ns > longest_ns) {
			longest_ns = pause_ns;
			found = i;
		}
		previous = i;
	}
	return longest_ns / PAUSE_RATIO > second_ns ? found : NO_OP;
}

/* The layers' graph, or the one launch that feeds them. */
static size_t before_layers(const struct joint *joint)
{
	const struct op *ops = joint->ops;
	size_t found = joint->next, launches = 0;

	while (found > joint->last + 1 && ops[found - 1].call_begin_ns == ops[found].call_begin_ns)
		found--;
	if (found < joint->next || ops[found].kind == OP_GRAPH)
		return found;
	for (size_t i = joint->last + 1; i < joint->next; i++)
		if (op_launches(&ops[i]) && ++launches > 1)
			found = i;
	return found;
}

size_t joint_find(const struct op *ops, size_t last, size_t next)
{
	const struct joint joint = {ops, last, next};
	size_t found = find_output(&joint);

	if (found != NO_OP)
		return first_work(&joint, flag_find(ops, last, found, next) + 1);
	if ((found = first_upload(&joint)) != NO_OP || (found = after_sync(&joint)) != NO_OP ||
	    (found = after_pause(&joint)) != NO_OP)
		return found;
	return before_layers(&joint);
}
