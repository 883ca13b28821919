#include "read/submissions.h"

#include <stdlib.h>

#include "gputap/order.h"

static int call_compare(const void *first, const void *second)
{
	const struct traced_call *a = first, *b = second;

	return ORDER(a->correlation, b->correlation) ?: ORDER(a->begin_ns, b->begin_ns) ?:
		ORDER(b->end_ns, a->end_ns);
}

static int request_compare(const void *first, const void *second)
{
	const struct traced_op *a = first, *b = second;

	return ORDER(a->correlation, b->correlation);
}

static int op_compare(const void *first, const void *second)
{
	const struct traced_op *a = first, *b = second;

	return request_compare(a, b) ?: ORDER(a->start_ns, b->start_ns);
}

static int target_compare(const void *first, const void *second)
{
	const struct traced_target *a = first, *b = second;

	return ORDER(a->correlation, b->correlation);
}

static int submission_compare(const void *first, const void *second)
{
	const struct submission *a = first, *b = second;

	return ORDER(a->time_ns, b->time_ns);
}

/* Tracers mostly write in order, and a sort would take a second copy. */
static void sort(GArray *array, GCompareFunc compare)
{
	size_t size = g_array_get_element_size(array);

	for (size_t i = 1; i < array->len; i++) {
		if (compare(array->data + (i - 1) * size, array->data + i * size) > 0) {
			g_array_sort(array, compare);
			return;
		}
	}
}

static const void *search(const GArray *array, const void *key, size_t size, GCompareFunc compare)
{
	return array->len ? bsearch(key, array->data, array->len, size, compare) : NULL;
}

const struct traced_target *submissions_target(const struct traced_process *process,
					       const struct traced_call *call)
{
	const struct traced_target key = {.correlation = call->correlation};

	return key.correlation ? search(process->targets, &key, sizeof(key), target_compare) : NULL;
}

/* The driver call beneath a runtime call has its correlation id, and is no call of the program. */
static void drop_inner_calls(GArray *all)
{
	struct traced_call *calls = (struct traced_call *)all->data;
	size_t kept = 0;

	for (size_t i = 0; i < all->len; i++) {
		const struct traced_call *outer = kept ? &calls[kept - 1] : NULL;

		if (!outer || !outer->correlation || outer->correlation != calls[i].correlation ||
		    outer->thread != calls[i].thread || outer->end_ns < calls[i].end_ns)
			calls[kept++] = calls[i];
	}
	g_array_set_size(all, kept);
}

static void op_complete(struct traced_op *op, const struct traced_op *request)
{
	if (op->type == RECORD_LAUNCH) {
		for (int axis = 0; axis < 3; axis++) {
			op->grid[axis] = request->grid[axis];
			op->block[axis] = request->block[axis];
		}
		return;
	}
	if (op->inexact && !request->inexact) {
		op->bytes = request->bytes;
		op->inexact = false;
	}
	/* HIP runs small copies to and from pinned memory as kernels, and labels them as on the
	 * device. */
	if (op->direction == DIRECTION_UNKNOWN ||
	    (op->direction == DIRECTION_ON_DEVICE &&
	     (request->direction == DIRECTION_UPLOAD || request->direction == DIRECTION_READ_BACK)))
		op->direction = request->direction;
}

/* HIP runs small copies as kernels of its own, and rocprofv3 lists them so. */
static bool is_copying_kernel(const struct traced_op *op, const struct traced_op *request)
{
	return op->type == RECORD_LAUNCH && request->type == RECORD_COPY && request->direction &&
	       g_str_has_prefix(op->name, "__amd_rocclr_copyBuffer");
}

static void op_make_copy(struct traced_op *op)
{
	op->type = RECORD_COPY;
	op->name = NULL;
	op->bytes = 0;
	op->inexact = true;
}

static void complete_ops(struct traced_process *process)
{
	struct traced_op *ops = (struct traced_op *)process->ops->data;
	size_t count = process->ops->len;

	for (size_t i = 0; i < count && process->requests->len; i++) {
		const struct traced_op *found =
			search(process->requests, &ops[i], sizeof(*ops), request_compare);
		bool alone = (!i || request_compare(&ops[i - 1], &ops[i])) &&
			     (i + 1 == count || request_compare(&ops[i], &ops[i + 1]));

		if (!found || !found->correlation)
			continue;
		if (is_copying_kernel(&ops[i], found))
			op_make_copy(&ops[i]);
		if (found->type != ops[i].type)
			continue;

		struct traced_op request = *found;

		/* The size of a copy that ran in pieces is not that of each. */
		request.inexact |= !alone;
		op_complete(&ops[i], &request);
	}
}

/* Whether the op can be the call's. Traces that were joined use an id again, and then an op belongs
 * to the last such call before it. */
static bool belongs(const struct traced_op *op, const struct traced_call *call,
		    const struct traced_call *end)
{
	return op->correlation && op->correlation == call->correlation &&
	       (call + 1 == end || call[1].correlation != call->correlation ||
		op->start_ns < call[1].begin_ns);
}

/* Gives them in order of correlation id. */
static GArray *match(const struct traced_process *process)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct submission));
	const struct traced_op *ops = (const struct traced_op *)process->ops->data;
	const struct traced_call *calls = (const struct traced_call *)process->calls->data;
	size_t op_count = process->ops->len, call_count = process->calls->len;

	for (size_t op = 0, call = 0; op < op_count || call < call_count;) {
		struct submission next = {.first_op = op};

		if (call < call_count &&
		    (op == op_count || calls[call].correlation <= ops[op].correlation)) {
			next.call = &calls[call++];
			next.time_ns = next.call->begin_ns;
			while (op < op_count && belongs(&ops[op], next.call, calls + call_count))
				op++;
		} else {
			next.time_ns = ops[op++].start_ns;
			while (op < op_count && ops[op].correlation &&
			       ops[op].correlation == ops[op - 1].correlation)
				op++;
		}
		next.op_count = op - next.first_op;
		g_array_append_val(all, next);
	}
	return all;
}

/* Whether the correlation ids rise along every stream, as they do when one tracer counted them. */
static bool ids_give_order(const GArray *ops)
{
	g_autoptr(GHashTable) latest = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < ops->len; i++) {
		struct traced_op *op = &g_array_index(ops, struct traced_op, i);
		void *stream = traced_op_stream_key(op);
		const struct traced_op *before = g_hash_table_lookup(latest, stream);

		if (before && before->start_ns > op->start_ns)
			return false;
		if (op->correlation)
			g_hash_table_insert(latest, stream, op);
	}
	return true;
}

/* Work with no call was submitted before anything with a higher id was. */
static void bound_by_later_ids(GArray *all, const struct traced_op *ops)
{
	int64_t bound_ns = INT64_MAX;

	for (size_t i = all->len; i-- > 0;) {
		struct submission *one = &g_array_index(all, struct submission, i);

		if (!(one->call ? one->call->correlation : ops[one->first_op].correlation))
			break;
		bound_ns = MIN(bound_ns, one->time_ns);
		if (!one->call)
			one->time_ns = bound_ns;
	}
}

/* Where ids mean nothing, one that recurs is no graph launch either. */
static GArray *part_callless(GArray *all, const struct traced_op *ops)
{
	GArray *parted = g_array_new(FALSE, FALSE, sizeof(struct submission));

	for (size_t i = 0; i < all->len; i++) {
		const struct submission *one = &g_array_index(all, struct submission, i);

		if (one->call)
			g_array_append_vals(parted, one, 1);
		for (uint32_t op = one->first_op; !one->call && op < one->first_op + one->op_count;
		     op++)
			g_array_append_vals(
				parted, (&(struct submission){ops[op].start_ns, NULL, op, 1}), 1);
	}
	g_array_unref(all);
	return parted;
}

static bool has_callless(const GArray *all)
{
	for (size_t i = 0; i < all->len; i++)
		if (!g_array_index(all, struct submission, i).call)
			return true;
	return false;
}

GArray *submissions_order(struct traced_process *process)
{
	sort(process->calls, call_compare);
	sort(process->ops, op_compare);
	sort(process->requests, request_compare);
	sort(process->targets, target_compare);
	drop_inner_calls(process->calls);
	complete_ops(process);

	const struct traced_op *ops = (const struct traced_op *)process->ops->data;
	GArray *all = match(process);

	if (has_callless(all)) {
		if (ids_give_order(process->ops))
			bound_by_later_ids(all, ops);
		else
			all = part_callless(all, ops);
	}
	sort(all, submission_compare);
	return all;
}
