#include "steps/cutter.h"

#include "steps/bodies.h"
#include "steps/joint.h"
#include "steps/lap.h"
#include "steps/rows.h"

/* A longer run of ops is no step. So many of a graph's kernels count as one. */
#define PASS_LIMIT_OPS 131072
#define REPLAYED_AN_OP 8
/* Launches with no weight are surveyed once there are this many, or so many times those that the
 * last survey left. */
#define SURVEY_MIN_LAUNCHES 2048
#define SURVEY_GROWTH 8
#define SURVEY_ENOUGH_LAUNCHES 32768
/* What follows the latest bodies may still change them. */
#define HELD_BODIES 2
#define PROBE_OPS 8192
/* Embeddings, positions, two kinds of slot, a mask and the rows to keep. */
#define MODEL_INPUTS 6
#define EXPERTS_A_TOKEN 16

struct cutter {
	const struct catalog *catalog;
	pass_sink *sink;
	void *data;
	struct op_pool *pool;
	struct op_list list;
	size_t graph_ops; /* what their graphs add toward the limit */
	bool any_range, any_body;
	bool barren;	/* the latest run that was too long had no pass in it */
	size_t scanned; /* by the lap */
	struct lap lap;
	struct survey *survey;
	uint64_t survey_at; /* launches */
};

struct cutter *cutter_new(const struct timeline *timeline, struct op_pool *pool, pass_sink *sink,
			  void *data)
{
	struct cutter *cutter = g_new0(struct cutter, 1);

	cutter->catalog = &timeline->catalog;
	cutter->pool = pool;
	op_list_reserve(&cutter->list, 1);
	cutter->sink = sink;
	cutter->data = data;
	lap_init(&cutter->lap, timeline->memory);
	cutter->survey = survey_new(&timeline->catalog);
	cutter->survey_at = SURVEY_MIN_LAUNCHES;
	return cutter;
}

void cutter_free(struct cutter *cutter)
{
	g_free(cutter->list.data);
	lap_clear(&cutter->lap);
	survey_free(cutter->survey);
	g_free(cutter);
}

static size_t graph_weight(const struct op *op)
{
	return op->kind == OP_GRAPH ? op_burden(op) + op_kernel_count(op) / REPLAYED_AN_OP : 0;
}

static void deliver(struct cutter *cutter, struct pass *pass, bool has_graphs)
{
	pass->labelled = cutter->any_range;
	pass->burden = pass->ops->len;
	for (size_t i = 0; has_graphs && i < pass->ops->len; i++)
		pass->burden += op_burden(pass_op(pass, i));
	cutter->sink(cutter->data, pass);
}

/* Passes on the ops from `first` to before `end`. The pass's indices count from ops[0]. */
static void pass_on(struct cutter *cutter, size_t first, size_t end, struct pass pass)
{
	if (first == end)
		return;
	pass.ops = op_pool_take(cutter->pool, end - first);
	op_list_append(pass.ops, cutter->list.data + first, end - first);
	if (pass.body != NO_OP) {
		pass.body -= first;
		pass.body_last -= first;
	}
	deliver(cutter, &pass, cutter->graph_ops);
}

/* Drops the ops before `end`, and has the rest scanned anew. */
static void drop(struct cutter *cutter, size_t end)
{
	if (end)
		op_list_remove(&cutter->list, 0, end);
	cutter->scanned = cutter->graph_ops = 0;
	for (size_t i = 0; i < cutter->list.len; i++)
		cutter->graph_ops += graph_weight(&cutter->list.data[i]);
	lap_restart(&cutter->lap);
}

/* Passes on the ops before `end` without copying them, and drops them. */
static void hand_over(struct cutter *cutter, size_t end, struct pass *pass)
{
	bool has_graphs = cutter->graph_ops;
	size_t expected = cutter->barren ? cutter->list.len : MIN(cutter->list.len, PROBE_OPS);
	struct op_list whole = cutter->list;

	pass->ops = op_pool_take(cutter->pool, expected);
	cutter->list = *pass->ops;
	op_list_append(&cutter->list, whole.data + end, whole.len - end);
	*pass->ops = (struct op_list){.data = whole.data, .len = end, .capacity = whole.capacity};
	drop(cutter, 0);
	deliver(cutter, pass, has_graphs);
}

/* Where the ops end too early in a pass for its layers to show, that much is no part of the last.
 */
static size_t cut_stump(const struct cutter *cutter, const struct body *body, size_t end)
{
	size_t launches = 0, last = end;

	while (last > body->last && !op_launches(&cutter->list.data[--last]))
		continue;
	if (end < cutter->list.len || !body->period || last <= body->last)
		return end;

	size_t cut = joint_find(cutter->list.data, body->last, last);
	bool read = false;

	for (size_t i = body->last; i < end; i++) {
		read |= i < last && op_reads_back(&cutter->list.data[i]);
		launches += i < cut ? 0 : op_kernel_count(&cutter->list.data[i]);
	}
	return read && 2 * launches >= body->period ? cut : end;
}

/* The same of a first pass whose layers do not show, though its output or the next inputs do. */
static size_t cut_prelude(struct cutter *cutter, const struct body *body)
{
	size_t launches = 0, wide = 0, uploads = 0, inputs = 0, cut = 0;
	bool read = false;

	for (size_t i = 0; i < body->first && !cutter->any_body && body->period; i++) {
		const struct op *op = &cutter->list.data[i];

		if (op_is_plain_upload(op) && !uploads++)
			inputs = i;
		if (op_is_plain_upload(op) && read)
			cut = i;
		if (uploads == INPUT_UPLOADS && 2 * wide >= body->period && launches < body->span)
			cut = MAX(cut, inputs);
		if (op_is_work(op))
			read = op_reads_back(op) && launches >= body->period;
		uploads = op_launches(op) ? 0 : uploads;
		launches += op_kernel_count(op);
		wide += op->kind == OP_KERNEL && op->launch.blocks > STATE_BLOCKS;
	}
	cutter->any_body = true;
	pass_on(cutter, 0, cut, (struct pass){.body = NO_OP});
	return cut;
}

/* Passes on the bodies before `end`: all of them if `whole`. Returns the first op that is left. */
static size_t cut_bodies(struct cutter *cutter, size_t end, bool whole)
{
	const GArray *found = survey_bodies(cutter->survey, cutter->list.data, end, whole);
	const struct body *bodies = (const struct body *)found->data;
	size_t first = found->len > (whole ? 0 : HELD_BODIES) ? cut_prelude(cutter, bodies) : 0;

	for (size_t i = 0; i + (whole ? 0 : HELD_BODIES) < found->len; i++) {
		struct pass pass = {.body = MAX(bodies[i].first, first),
				    .body_last = bodies[i].last};
		size_t cut = i + 1 < found->len ? joint_find(cutter->list.data, bodies[i].last,
							     bodies[i + 1].first)
						: cut_stump(cutter, &bodies[i], end);

		/* A graph launch that ends one body and begins the next goes with the first. */
		cut = MAX(cut, MAX(pass.body_last + 1, first));
		if (pass.body > pass.body_last)
			pass.body = NO_OP;
		pass_on(cutter, first, cut, pass);
		first = cut;
	}
	if (!whole)
		return first;
	pass_on(cutter, first, end, (struct pass){.body = NO_OP});
	return end;
}

/* What is read back after the first part goes up again, whole, for the second: once, or for each
 * expert that the host ran on it. Or it picks the experts, whose weights go up ahead of any input.
 */
static bool hands_over_by_host(const struct cutter *cutter, const struct segment *parts)
{
	uint64_t bytes = 0, uploads = 0;

	for (size_t i = parts[0].last_weight; i < parts[1].first_weight; i++) {
		const struct op *op = &cutter->list.data[i];

		if (op->kind == OP_READ_BACK && !bytes)
			bytes = op->copy.bytes;
		if (op->kind != OP_UPLOAD || !bytes)
			continue;
		if (!uploads++ && op->flags & OP_STREAMED)
			return true;
		if (op->copy.bytes >= STATE_MIN_BYTES && op->copy.bytes % bytes == 0 &&
		    op->copy.bytes / bytes <= EXPERTS_A_TOKEN)
			return true;
	}
	return false;
}

static bool changes_device(const struct cutter *cutter, size_t from, size_t to)
{
	return op_context(&cutter->list.data[from], cutter->catalog)->device !=
	       op_context(&cutter->list.data[to], cutter->catalog)->device;
}

/* A second model's pass goes back to no weight, so it is swept as one with the first model's. So is
 * the first half of a pass with the second half of the one that a log starts in. Layers on another
 * device go on with the pass, unless its output has come first. */
static bool sweeps_two_passes(struct cutter *cutter)
{
	const struct progress *progress = &cutter->lap.pass;
	const struct segment *parts = progress->parts;
	uint64_t weights = parts[0].new_weights + parts[1].new_weights;

	if (progress->part_count != 2 || progress->weights > weights + SWEEP_WEIGHTS)
		return false;
	if (!parts[0].read_backs &&
	    (changes_device(cutter, parts[0].last_weight, parts[1].first_weight) ||
	     changes_device(cutter, parts[0].first_weight, parts[1].first_weight)))
		return false;
	if (hands_over_by_host(cutter, parts))
		return false;
	for (size_t i = 0; i < 2; i++)
		if (!survey_is_layered(cutter->survey, cutter->list.data, parts[i].begin,
				       parts[i].last_weight + 1))
			return false;
	return true;
}

/* Where one of two models copies in every layer, only the other is a part. One read-back and a
 * whole set of inputs lie between them. Returns the first's last launch, or NO_OP. */
static size_t find_change_of_model(const struct cutter *cutter, size_t *next)
{
	const struct progress *progress = &cutter->lap.pass;
	size_t last = progress->first, read_backs = 0, uploads = 0;

	for (size_t i = last + 1; progress->part_count == 1 &&
				  progress->read_backs > SWEEP_WEIGHTS && i <= progress->last;
	     i++) {
		const struct op *op = &cutter->list.data[i];

		read_backs += op->kind == OP_READ_BACK;
		uploads += read_backs && op_is_plain_upload(op);
		if (!op_launches(op))
			continue;
		if (read_backs == 1 && uploads >= MODEL_INPUTS &&
		    (last == progress->parts[0].last_weight ||
		     i == progress->parts[0].first_weight) &&
		    op_context(op, cutter->catalog) ==
			    op_context(&cutter->list.data[last], cutter->catalog)) {
			*next = i;
			return last;
		}
		last = i;
		read_backs = uploads = 0;
	}
	return NO_OP;
}

static void cut_sweep(struct cutter *cutter, size_t end)
{
	const struct progress *progress = &cutter->lap.pass;
	const struct segment *parts = progress->parts;
	struct pass pass = {.body = progress->first, .body_last = progress->last, .swept = true};
	size_t next, last = find_change_of_model(cutter, &next);

	if (last != NO_OP) {
		end = joint_find(cutter->list.data, last, next);
		pass.body_last = last;
	} else if (progress->redrafted >= SWEEP_WEIGHTS) {
		pass.body_last = MAX(progress->draft, pass.body + 1) - 1;
		pass.drafts = true;
	} else if (sweeps_two_passes(cutter)) {
		end = joint_find(cutter->list.data, parts[0].last_weight, parts[1].first_weight);
		pass.body_last = parts[0].last_weight;
	}
	hand_over(cutter, end, &pass);
}

/* Passes on a pass that ends before `end`, or all that do. */
static void cut_at(struct cutter *cutter, size_t end)
{
	const struct progress *progress = &cutter->lap.pass;

	if (lap_is_evident(&cutter->lap) && progress->first < end && progress->last < end)
		cut_sweep(cutter, end);
	else
		drop(cutter, cut_bodies(cutter, end, true));
}

/* Some passes show their weights and others do not, as when a graph's arguments are not known. */
static bool hides_passes(struct cutter *cutter, size_t end)
{
	const struct progress *progress = &cutter->lap.pass;
	size_t launches = 0;

	for (size_t i = progress->last + 1; i < end; i++) {
		if (cutter->list.data[i].flags & OP_STREAMED)
			return false;
		launches += op_kernel_count(&cutter->list.data[i]);
	}
	return !progress->redrafted && launches > 2 * (size_t)progress->weights &&
	       survey_bodies(cutter->survey, cutter->list.data, end, true)->len > 1;
}

static void start_over(struct cutter *cutter)
{
	const struct progress *progress = &cutter->lap.pass;
	size_t end = joint_find(cutter->list.data, progress->last, progress->again);

	if (hides_passes(cutter, progress->again)) {
		const GArray *found =
			survey_bodies(cutter->survey, cutter->list.data, progress->again, true);
		size_t last = g_array_index(found, struct body, found->len - 1).last;

		end = joint_find(cutter->list.data, last, progress->again);
		drop(cutter, cut_bodies(cutter, end, true));
	} else {
		cut_at(cutter, end);
	}
}

static void survey(struct cutter *cutter)
{
	uint64_t launches = cutter->lap.pass.idle_launches, left = 0;
	size_t end = cut_bodies(cutter, cutter->scanned, false);

	for (size_t i = end; i < cutter->scanned; i++)
		left += op_kernel_count(&cutter->list.data[i]);
	cutter->barren &= !end;
	if (end)
		drop(cutter, end);
	else
		left = launches;
	cutter->survey_at = MAX(MIN(SURVEY_GROWTH * left, MAX(2 * left, SURVEY_ENOUGH_LAUNCHES)),
				SURVEY_MIN_LAUNCHES);
}

static void scan(struct cutter *cutter)
{
	while (cutter->scanned < cutter->list.len) {
		size_t index = cutter->scanned++;

		switch (lap_add(&cutter->lap, &cutter->list.data[index], index)) {
		case LAP_STARTS_OVER:
			start_over(cutter);
			break;
		case LAP_MEETS_LOAD:
			cut_at(cutter, cutter->lap.pass.again);
			break;
		case LAP_GOES_ON:
			if (cutter->lap.pass.idle_launches >= cutter->survey_at &&
			    (!cutter->barren || cutter->lap.pass.read_backs))
				survey(cutter);
		}
	}
}

static void flush(struct cutter *cutter)
{
	lap_close(&cutter->lap);
	if (lap_is_evident(&cutter->lap) && hides_passes(cutter, cutter->list.len))
		drop(cutter, cut_bodies(cutter, cutter->list.len, true));
	else
		cut_at(cutter, cutter->list.len);
}

/* After one run with no pass in it, only the end of the next is searched at first. */
static bool may_hold_passes(struct cutter *cutter)
{
	size_t probed = cutter->list.len * PROBE_OPS / (cutter->list.len + cutter->graph_ops);

	if (lap_is_evident(&cutter->lap))
		return false;
	return !cutter->barren || cutter->lap.pass.read_backs ||
	       survey_bodies(cutter->survey, cutter->list.data + cutter->list.len - probed, probed,
			     true)
			       ->len > 1;
}

/* A pass that polls or other work have trailed for long is still a pass. */
static void overflow(struct cutter *cutter)
{
	size_t end = may_hold_passes(cutter) ? cut_bodies(cutter, cutter->list.len, false) : 0;

	cutter->barren = !end && !cutter->lap.pass.read_backs;
	if (end)
		drop(cutter, end);
	else if (cutter->barren)
		hand_over(cutter, cutter->list.len, &(struct pass){.body = NO_OP});
	else
		flush(cutter);
	cutter->survey_at = MIN(cutter->survey_at, SURVEY_ENOUGH_LAUNCHES);
	scan(cutter);
}

void cutter_add(struct cutter *cutter, const struct op *op)
{
	/* One loss says as much as several in a row. */
	if (op->kind == OP_LOSS && cutter->list.len &&
	    cutter->list.data[cutter->list.len - 1].kind == OP_LOSS)
		return;
	op_list_push(&cutter->list, op);
	cutter->any_range |= op->kind == OP_RANGE;
	cutter->graph_ops += graph_weight(op);
	scan(cutter);
	if (cutter->list.len + cutter->graph_ops >= PASS_LIMIT_OPS)
		overflow(cutter);
}

void cutter_finish(struct cutter *cutter)
{
	while (cutter->list.len) {
		flush(cutter);
		scan(cutter);
	}
}
