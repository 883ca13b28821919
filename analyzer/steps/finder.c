#include "steps/finder.h"

#include "steps/anatomist.h"
#include "steps/cutter.h"
#include "steps/drafts.h"
#include "steps/phase.h"
#include "steps/tiler.h"

/* A pass is judged once this many follow it, or more while none has had an output. */
#define LOOKAHEAD_PASSES 32
#define PENDING_PASSES 4
#define PENDING_LIMIT_OPS 32768
#define QUEUE_LIMIT_PASSES 1024
#define QUEUE_LIMIT_OPS 524288
/* A group of longer passes would only push their ops out of the cache. */
#define GROUP_OPS 1024

/* No model is deeper. */
#define DEPTH_LIMIT 512

struct finder {
	struct cutter *cutter;
	struct anatomist *anatomist;
	struct labels labels;
	struct counter counter;
	struct drafter drafter;
	struct history history;
	struct tiler tiler;
	uint64_t skip;

	struct op_pool pool;
	/* The latest: pending ones, whose outputs may be among later ops, and then fresh ones */
	struct pass passes[WINDOW_GROUP];
	size_t first_pending, first_fresh, pass_count;
	size_t pending_ops, fresh_ops;
	GPtrArray *queue; /* struct candidate, after so many that are released */
	size_t released, queued_ops;
	size_t plain; /* so many of the latest came as steps, with no sign of drafts since */
	struct candidate *spare;
	struct peers peers;
};

static struct candidate **queue_start(const struct finder *finder)
{
	return (struct candidate **)finder->queue->pdata + finder->released;
}

static size_t queue_length(const struct finder *finder)
{
	return finder->queue->len - finder->released;
}

static struct candidate *queued(const struct finder *finder, size_t index)
{
	return queue_start(finder)[index];
}

static size_t pick_steps(const struct finder *finder, struct candidate *steps[LOOKAHEAD_PASSES])
{
	size_t count = 0;

	for (size_t i = 0; i < queue_length(finder) && count < LOOKAHEAD_PASSES; i++) {
		struct candidate *candidate = queued(finder, i);

		if (!candidate->is_step)
			continue;
		candidate->drafted = i && queued(finder, i - 1)->is_draft;
		steps[count++] = candidate;
	}
	return count;
}

static struct window judge(struct finder *finder)
{
	const struct pass *pass = &queued(finder, 0)->pass;
	struct window window = {
		.start_ns = pass_op(pass, pass->begin)->call_begin_ns,
		.end_ns = pass_op(pass, pass->result)->end_ns,
	};
	struct candidate *steps[LOOKAHEAD_PASSES];
	struct neighbours near = {queue_start(finder), MIN(queue_length(finder), LOOKAHEAD_PASSES),
				  &finder->counter, &finder->peers};

	if (finder->plain < queue_length(finder)) {
		near.steps = steps;
		near.count = pick_steps(finder, steps);
	}
	queued(finder, 0)->drafted = finder->tiler.drafts->len > 0;
	history_judge(&finder->history, &near, &window);
	peers_add(&finder->peers, near.steps[0], window.tokens);
	if (finder->skip) {
		finder->skip--;
		window.warmup = true;
	}
	return window;
}

/* A trace that starts or ends amid a pass has fewer of its layers than of its neighbour's. */
static bool is_fragment(const struct anatomy *part, const struct anatomy *whole)
{
	uint32_t period = whole->motif.period;

	if (!period || part->sealed)
		return false;
	if (part->sweeps && whole->sweeps)
		return part->weights < whole->weights * 3 / 4 &&
		       part->least_weight == whole->least_weight;
	if (part->motif.period == period)
		return motif_span(&part->motif) + period <= motif_span(&whole->motif);
	return part->motif.depth + 1 < whole->motif.depth;
}

/* Whether the first step lacks the inputs that would lead up to it, or weights that the next has.
 */
static bool starts_late(struct finder *finder, struct candidate *step, struct candidate *next)
{
	const struct anatomy *anatomy = candidate_anatomy(step), *whole = candidate_anatomy(next);

	if (anatomy->sweeps && whole->sweeps && step->pass.has_output &&
	    anatomy->weights < whole->weights * 3 / 4 &&
	    candidate_count(step, &finder->counter)->tokens ==
		    candidate_count(next, &finder->counter)->tokens)
		return true;
	/* A label's word is taken for a pass with no layers, but not for a part of one. */
	if (!whole->motif.period && step->declaration.label.kind == next->declaration.label.kind &&
	    anatomy->layers->len < whole->layers->len &&
	    !candidate_count(step, &finder->counter)->tokens &&
	    candidate_count(next, &finder->counter)->tokens)
		return true;
	return !finder->history.loaded && !step->witnesses.upload_count &&
	       anatomy->lead->len <= anatomy->motif.period && is_fragment(anatomy, whole);
}

static bool is_cut_off(struct finder *finder, struct candidate *step, bool finished)
{
	const struct anatomy *last = peers_latest(&finder->peers);

	/* Loops over experts, which read back their counts and no flag. */
	if (finder->history.returns_flag && !witnesses_return_flag(&step->witnesses) &&
	    !step->witnesses.upload_count && candidate_anatomy(step)->copies_inside && last &&
	    anatomy_is_shorter(candidate_anatomy(step), last))
		return true;
	if (finished && queue_length(finder) == 1 && last && !step->pass.has_output)
		return is_fragment(candidate_anatomy(step), last);
	return !finder->history.steps && queue_length(finder) > 1 && queued(finder, 1)->is_step &&
	       starts_late(finder, step, queued(finder, 1));
}

static void release_oldest(struct finder *finder, bool finished)
{
	struct candidate *oldest = queued(finder, 0);
	struct pass *pass = &oldest->pass;
	bool is_step = oldest->is_step && !is_cut_off(finder, oldest, finished);

	finder->history.starts_amid |= oldest->is_step && !is_step && !finder->history.steps;
	if (pass->load_first != NO_OP || !(is_step || oldest->is_draft))
		tiler_end_drafts(&finder->tiler);

	size_t first = tiler_add_load(&finder->tiler, pass);
	bool may_be_cut = !finder->history.steps && !finder->history.loaded;

	finder->queued_ops -= pass->burden;
	if (is_step && may_be_cut)
		pass_skip_unseen_work(pass);
	if (is_step)
		tiler_add_step(&finder->tiler, oldest, first, judge(finder));
	else if (!oldest->is_draft || !tiler_add_draft(&finder->tiler, pass, first))
		tiler_add_other(&finder->tiler, pass, first, may_be_cut);
	tiler_spend(&finder->tiler, pass->ops);
	g_clear_pointer(&oldest->witnesses.anatomy, anatomy_unref);
	g_free(finder->spare);
	finder->spare = oldest;
	finder->released++;
}

static void release_all(struct finder *finder, bool finished)
{
	while (queue_length(finder))
		release_oldest(finder, finished);
	tiler_end_drafts(&finder->tiler);
}

/* Another model has been loaded. */
static void start_anew(struct finder *finder)
{
	release_all(finder, false);
	finder->history = (struct history){.loaded = true};
	counter_clear(&finder->counter);
	drafter_clear(&finder->drafter);
	peers_clear(&finder->peers);
}

/* Any loop of a few kernels and a copy looks like layers. */
static bool is_forward_pass(const struct anatomy *anatomy, const struct count *count)
{
	const struct motif *motif = &anatomy->motif;

	if (count->reading.firm || (anatomy->sealed && count->tokens))
		return true;
	if (anatomy->copies_inside && !anatomy->sweeps && motif->kinds < SHORT_PERIOD &&
	    !count->reading.placed)
		return false;
	return motif->period && motif->depth <= DEPTH_LIMIT;
}

static void examine(struct finder *finder, struct candidate *candidate)
{
	const struct pass *pass = &candidate->pass;
	struct anatomy *anatomy = anatomist_examine(finder->anatomist, pass);

	if (!anatomy)
		return;
	witnesses_collect(&candidate->witnesses, pass, anatomy);

	const struct count *count = candidate_count(candidate, &finder->counter);

	candidate->is_step =
		is_forward_pass(anatomy, count) || candidate->declaration.label.kind != LABEL_NONE;
	if (!candidate->is_step)
		return;
	if (!pass->lossy)
		counter_learn(&finder->counter, &candidate->witnesses);
	history_preview(&finder->history, candidate, &finder->counter);
}

/* A range that is around two steps gives neither its counts. */
static void note_shared_range(struct finder *finder, struct candidate *step)
{
	for (size_t i = queue_length(finder) - 1; i-- > 0 && step->declaration.range;) {
		struct candidate *other = queued(finder, i);

		if (!other->is_step)
			continue;
		if (other->declaration.range == step->declaration.range)
			other->declaration.shared = step->declaration.shared = true;
		return;
	}
}

static void enqueue(struct finder *finder, struct pass *pass)
{
	struct candidate *candidate =
		finder->spare ? g_steal_pointer(&finder->spare) : g_new(struct candidate, 1);

	if (pass->load_first != NO_OP)
		start_anew(finder);
	*candidate = (struct candidate){.pass = *pass};
	candidate->declaration = labels_read(&finder->labels, pass);
	if (pass->body != NO_OP)
		examine(finder, candidate);
	g_ptr_array_add(finder->queue, candidate);
	finder->queued_ops += pass->burden;
	finder->plain++;
	if (!candidate->is_step || drafter_watch(&finder->drafter, &finder->counter,
						 queue_start(finder), queue_length(finder)))
		finder->plain = 0;
	if (candidate->is_step)
		note_shared_range(finder, candidate);

	size_t limit = finder->history.any_output ? LOOKAHEAD_PASSES : QUEUE_LIMIT_PASSES;

	/* What is no step has nothing to wait for. */
	while (queue_length(finder) > limit ||
	       (queue_length(finder) && !candidate_anatomy(queued(finder, 0))) ||
	       (finder->queued_ops > QUEUE_LIMIT_OPS && queue_length(finder) > 1))
		release_oldest(finder, false);
}

static void enqueue_pending(struct finder *finder)
{
	struct pass *pass = &finder->passes[finder->first_pending++];

	finder->pending_ops -= pass->burden;
	enqueue(finder, pass);
}

static void add_pending(struct finder *finder)
{
	struct pass *pending = finder->passes + finder->first_pending;
	size_t count = finder->first_fresh++ - finder->first_pending;
	struct pass *pass = pending + count;
	/* With device times an output is the latest finished pass's, and without them the
	 * earliest's. */
	bool timed = pass->body != NO_OP && pass_op(pass, pass->body)->flags & OP_TRACED;

	for (size_t i = 0; i < count; i++) {
		size_t index = timed ? count - 1 - i : i;

		pass_adopt_output(&pending[index], pass, index + 1 == count);
	}
	finder->pending_ops += pass->burden;
	if (count == PENDING_PASSES)
		enqueue_pending(finder);
	while (finder->first_pending < finder->first_fresh &&
	       (finder->passes[finder->first_pending].body == NO_OP ||
		finder->pending_ops > PENDING_LIMIT_OPS))
		enqueue_pending(finder);
}

static void take_group(struct finder *finder)
{
	if (finder->first_fresh == finder->pass_count)
		return;
	for (size_t i = finder->first_fresh; i < finder->pass_count; i++)
		pass_frame(&finder->passes[i]);
	while (finder->first_fresh < finder->pass_count)
		add_pending(finder);
	tiler_flush(&finder->tiler);
	finder->pass_count -= finder->first_pending;
	finder->first_fresh = finder->pass_count;
	memmove(finder->passes, finder->passes + finder->first_pending,
		finder->pass_count * sizeof(*finder->passes));
	g_ptr_array_remove_range(finder->queue, 0, finder->released);
	finder->first_pending = finder->fresh_ops = finder->released = 0;
}

static void take_pass(void *data, struct pass *pass)
{
	struct finder *finder = data;

	finder->passes[finder->pass_count++] = *pass;
	finder->fresh_ops += pass->burden;
	if (finder->pass_count == G_N_ELEMENTS(finder->passes) || finder->fresh_ops >= GROUP_OPS)
		take_group(finder);
}

struct finder *finder_new(const struct timeline *timeline, uint64_t skip, window_sink *sink,
			  void *data)
{
	struct finder *finder = g_new0(struct finder, 1);

	finder->cutter = cutter_new(timeline, &finder->pool, take_pass, finder);
	finder->anatomist = anatomist_new(timeline->memory);
	tiler_init(&finder->tiler, &finder->pool, sink, data);
	finder->skip = skip;
	finder->queue = g_ptr_array_new();
	return finder;
}

void finder_free(struct finder *finder)
{
	cutter_free(finder->cutter);
	anatomist_free(finder->anatomist);
	counter_clear(&finder->counter);
	drafter_clear(&finder->drafter);
	peers_clear(&finder->peers);
	g_ptr_array_unref(finder->queue);
	g_free(finder->spare);
	tiler_clear(&finder->tiler);
	op_pool_clear(&finder->pool);
	g_free(finder);
}

void finder_add(struct finder *finder, const struct op *op)
{
	cutter_add(finder->cutter, op);
}

/* The lane may never run again, and there may be thousands. */
void finder_catch_up(struct finder *finder)
{
	take_group(finder);
	op_pool_trim(&finder->pool);
}

void finder_finish(struct finder *finder)
{
	cutter_finish(finder->cutter);
	take_group(finder);
	while (finder->first_pending < finder->pass_count)
		enqueue_pending(finder);
	release_all(finder, true);
	tiler_flush(&finder->tiler);
}
