#include "steps/cutter.h"

#include "steps/census.h"

/* A longer run of ops is no step. */
#define PASS_LIMIT_OPS 131072
/* A read-back after this many uploads is the next pass's, and no output. */
#define INPUT_UPLOADS 4
/* Layers this many times shorter than the model's prepare its input, sample or draft. */
#define MINOR_RATIO 4

struct segment {
	size_t begin;
	uint32_t uploads, loads, streams, kernels, read_backs;
	uint32_t new_weights, old_weights; /* distinct, to this pass */
	size_t first_launch, last_launch;
	size_t first_weight, last_weight;
};

/* What the scan knows of the pass so far. */
struct scan {
	size_t next;
	uint64_t first_serial; /* of its segments */
	uint32_t weights, read_backs;
	size_t swept_first, swept_last; /* segments with new weights */
	size_t layered;			/* the segment with the layers, by structure */
	uint32_t lead[SWEEP_WEIGHTS];	/* its first weights */
	uint32_t lead_matched;
	size_t lead_op;
};

struct cutter {
	const struct memory *memory;
	pass_sink *sink;
	void *data;
	GArray *ops, *segments;
	GArray *last_use; /* weight id -> serial of a segment */
	uint64_t serial, loads;
	struct scan scan;
	struct census census;
};

static struct segment *segment_at(const struct cutter *cutter, size_t index)
{
	return &g_array_index(cutter->segments, struct segment, index);
}

static size_t current_index(const struct cutter *cutter)
{
	return cutter->segments->len - 1;
}

static struct segment *current(const struct cutter *cutter)
{
	return segment_at(cutter, current_index(cutter));
}

static void segment_open(struct cutter *cutter)
{
	struct segment segment = {
		.begin = cutter->scan.next,
		.first_launch = NO_OP,
		.first_weight = NO_OP,
	};

	g_array_append_val(cutter->segments, segment);
	cutter->serial++;
}

static void scan_restart(struct cutter *cutter)
{
	cutter->scan = (struct scan){
		.first_serial = cutter->serial + 1,
		.swept_first = NO_OP,
		.layered = NO_OP,
	};
	g_array_set_size(cutter->segments, 0);
	segment_open(cutter);
}

struct cutter *cutter_new(const struct memory *memory, pass_sink *sink, void *data)
{
	struct cutter *cutter = g_new0(struct cutter, 1);

	cutter->memory = memory;
	cutter->sink = sink;
	cutter->data = data;
	cutter->ops = g_array_new(FALSE, FALSE, sizeof(struct op));
	cutter->segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
	cutter->last_use = g_array_new(FALSE, TRUE, sizeof(uint64_t));
	census_init(&cutter->census);
	scan_restart(cutter);
	return cutter;
}

void cutter_free(struct cutter *cutter)
{
	g_array_unref(cutter->ops);
	g_array_unref(cutter->segments);
	g_array_unref(cutter->last_use);
	census_clear(&cutter->census);
	g_free(cutter);
}

static bool is_swept(const struct cutter *cutter)
{
	return cutter->scan.weights >= SWEEP_WEIGHTS;
}

/* Passes on the ops before `end`, and scans the rest anew. */
static void cut(struct cutter *cutter, size_t end, bool has_body)
{
	const struct scan *scan = &cutter->scan;
	struct pass pass = {.ops = cutter->ops, .body = NO_OP};

	if (has_body && is_swept(cutter)) {
		pass.body = segment_at(cutter, scan->swept_first)->first_weight;
		pass.body_last = MIN(segment_at(cutter, scan->swept_last)->last_weight, end - 1);
	} else if (has_body && scan->layered != NO_OP) {
		pass.body = segment_at(cutter, scan->layered)->first_launch;
		pass.body_last = segment_at(cutter, scan->layered)->last_launch;
	}
	cutter->ops = g_array_sized_new(FALSE, FALSE, sizeof(struct op), pass.ops->len);
	g_array_append_vals(cutter->ops, pass_op(&pass, end), pass.ops->len - end);
	g_array_set_size(pass.ops, end);
	scan_restart(cutter);
	cutter->sink(cutter->data, &pass);
}

/* Between the body that ends in segment `from` and the one in the current segment: at the first
 * upload after the first read-back, or else right after that read-back. */
static void cut_in_joint(struct cutter *cutter, size_t from)
{
	size_t last = current_index(cutter), output = from, uploads = 0;

	while (output < last && !segment_at(cutter, output)->read_backs) {
		output++;
		uploads +=
			segment_at(cutter, output)->uploads + segment_at(cutter, output)->streams;
	}
	if (output == last || uploads >= INPUT_UPLOADS)
		output = from;

	size_t input = output + 1;

	while (input <= last && !segment_at(cutter, input)->uploads)
		input++;
	cut(cutter, segment_at(cutter, input <= last ? input : output + 1)->begin, true);
}

static bool has_output_since(const struct cutter *cutter, size_t from)
{
	for (size_t i = from; i < current_index(cutter); i++)
		if (segment_at(cutter, i)->read_backs)
			return true;
	return false;
}

/* Judges the finished segment by its kernels alone. True if it made a cut. */
static bool segment_close(struct cutter *cutter)
{
	struct scan *scan = &cutter->scan;
	const struct segment *segment = current(cutter);

	/* Streamed layers may run before the resident ones that will show the sweep. */
	if (is_swept(cutter) || !segment->kernels ||
	    (segment->streams && cutter->loads >= SWEEP_WEIGHTS))
		return false;
	census_take(&cutter->census, &g_array_index(cutter->ops, struct op, segment->begin),
		    scan->next - segment->begin);
	if (!census_is_layered(&cutter->census))
		return false;
	if (scan->layered != NO_OP) {
		uint64_t body_kernels = segment_at(cutter, scan->layered)->kernels;
		bool had_output = has_output_since(cutter, scan->layered);

		if (segment->kernels * (uint64_t)MINOR_RATIO < body_kernels &&
		    !(had_output && segment->read_backs))
			return false;
		if (had_output || segment->kernels <= body_kernels * MINOR_RATIO) {
			cut_in_joint(cutter, scan->layered);
			return true;
		}
	}
	scan->layered = current_index(cutter);
	return false;
}

/* Finds a sweep that starts over with no copy before it. */
static bool lead_recurs(struct scan *scan, uint32_t weight)
{
	if (scan->weights <= SWEEP_WEIGHTS)
		return false;
	if (weight == scan->lead[0]) {
		scan->lead_matched = 1;
		scan->lead_op = scan->next;
	} else if (scan->lead_matched && weight == scan->lead[scan->lead_matched]) {
		scan->lead_matched++;
	} else if (scan->lead_matched && weight != scan->lead[scan->lead_matched - 1]) {
		scan->lead_matched = 0;
	}
	return scan->lead_matched == SWEEP_WEIGHTS;
}

static void sweep_extend(struct cutter *cutter)
{
	cutter->scan.swept_first = MIN(cutter->scan.swept_first, current_index(cutter));
	cutter->scan.swept_last = current_index(cutter);
}

static void note_new_weight(struct cutter *cutter, uint32_t weight)
{
	struct scan *scan = &cutter->scan;

	if (scan->weights < SWEEP_WEIGHTS)
		scan->lead[scan->weights] = weight;
	scan->weights++;
	current(cutter)->new_weights++;
}

/* True if it made a cut. */
static bool scan_weights(struct cutter *cutter, const struct op *op)
{
	struct scan *scan = &cutter->scan;
	struct segment *segment = current(cutter);
	size_t count;
	const uint32_t *weights = op_weights(op, &count);

	if (count && cutter->last_use->len < memory_weight_limit(cutter->memory))
		g_array_set_size(cutter->last_use, memory_weight_limit(cutter->memory));
	for (size_t i = 0; i < count; i++) {
		uint64_t *last_use = &g_array_index(cutter->last_use, uint64_t, weights[i]);

		/* A slot is known for one only after a few fills, so its weights look new late. */
		if (!memory_is_resident(cutter->memory, weights[i]))
			continue;
		if (*last_use < scan->first_serial)
			note_new_weight(cutter, weights[i]);
		else if (*last_use < cutter->serial)
			segment->old_weights++;
		*last_use = cutter->serial;
		segment->first_weight = MIN(segment->first_weight, scan->next);
		segment->last_weight = scan->next;

		if (segment->old_weights >= SWEEP_WEIGHTS &&
		    segment->old_weights > segment->new_weights) {
			cut_in_joint(cutter, scan->swept_last);
			return true;
		}
		if (lead_recurs(scan, weights[i]) && scan->lead_op > segment->first_weight) {
			sweep_extend(cutter);
			cut(cutter, scan->lead_op, true);
			return true;
		}
	}
	return false;
}

/* A segment counts as swept once it is over, since until then it may turn out to be the next
 * pass's. */
static bool segment_finish(struct cutter *cutter)
{
	if (current(cutter)->new_weights)
		sweep_extend(cutter);
	return segment_close(cutter);
}

/* Scans the next op, or makes a cut. */
static void scan_op(struct cutter *cutter, const struct op *op)
{
	const struct graph *graph = op->kind == OP_GRAPH ? op->graph : NULL;
	bool uploads = op_is_plain_upload(op) || (graph && graph->uploads);
	struct scan *scan = &cutter->scan;
	struct segment *segment = current(cutter);

	if ((uploads && (segment->kernels || segment->read_backs)) ||
	    (op_launches(op) && segment->read_backs)) {
		if (segment_finish(cutter))
			return;
		segment_open(cutter);
		segment = current(cutter);
	}
	segment->uploads += uploads;
	segment->loads += !!(op->flags & OP_LOAD);
	segment->streams += !!(op->flags & OP_STREAMED);
	/* Another model is being loaded. */
	if (segment->loads == SWEEP_WEIGHTS && scan->read_backs && !segment->kernels &&
	    (is_swept(cutter) || scan->layered != NO_OP)) {
		cut(cutter, segment->begin, true);
		return;
	}
	if (op_launches(op)) {
		if (scan_weights(cutter, op))
			return;
		segment->kernels += op_kernel_count(op);
		segment->first_launch = MIN(segment->first_launch, scan->next);
		segment->last_launch = scan->next;
	}
	if (op->kind == OP_READ_BACK || (graph && graph->read_backs)) {
		segment->read_backs++;
		scan->read_backs++;
	}
	scan->next++;
}

static void scan_all(struct cutter *cutter)
{
	while (cutter->scan.next < cutter->ops->len)
		scan_op(cutter, &g_array_index(cutter->ops, struct op, cutter->scan.next));
}

static void flush(struct cutter *cutter, bool has_body)
{
	while (segment_finish(cutter))
		scan_all(cutter);
	if (cutter->ops->len)
		cut(cutter, cutter->ops->len, has_body);
}

void cutter_add(struct cutter *cutter, const struct op *op)
{
	cutter->loads += !!(op->flags & OP_LOAD);
	g_array_append_vals(cutter->ops, op, 1);
	scan_all(cutter);
	/* A pass that polls or other work have trailed for long is still a pass. */
	if (cutter->ops->len == PASS_LIMIT_OPS)
		flush(cutter, cutter->scan.read_backs > 0);
}

void cutter_finish(struct cutter *cutter)
{
	flush(cutter, true);
}
