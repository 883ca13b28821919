#include "steps/finder.h"

#include "steps/anatomist.h"
#include "steps/cutter.h"
#include "steps/drafts.h"
#include "steps/phase.h"

/* A pass is judged once this many follow it, or more while none has had an output. */
#define LOOKAHEAD_PASSES 32
#define PENDING_PASSES 4
#define PENDING_LIMIT_OPS 32768
#define QUEUE_LIMIT_PASSES 1024
#define QUEUE_LIMIT_OPS 524288

/* A pause is between requests if it is this long, and this many times the step after it. */
#define PAUSE_MIN_NS 250000000
#define PAUSE_MIN_RATIO 10

/* An edge is sharp if it is known this closely, with a nanosecond more for each byte read back, or
 * to a hundredth of the step. */
#define SHARP_NS 50000

/* No model is deeper. */
#define DEPTH_LIMIT 512

struct finder {
	struct cutter *cutter;
	struct anatomist *anatomist;
	struct labels labels;
	struct counter counter;
	struct drafter drafter;
	struct history history;
	window_sink *sink;
	void *data;
	uint64_t skip;

	struct pass pending[PENDING_PASSES]; /* the latest, whose outputs may be among later ops */
	size_t pending_count;
	GPtrArray *queue; /* struct candidate */
	size_t queued_ops;
	size_t plain; /* so many of the latest came as steps, and nothing was seen of drafts since
		       */
	struct candidate *spare;
	struct op_list
		*drafts; /* the ops of draft passes, with their references, for the next step */
	size_t drafts_burden;
	struct peers peers;

	bool started;
	int64_t cursor_ns; /* the end of the last window */
	bool cursor_sharp;
	bool chained;  /* that window was a step, and nothing was set up after it */
	bool dangling; /* it was a pass with no output and no phase, or what a log has of one */
};

static void emit(struct finder *finder, struct window *window)
{
	if (finder->started)
		window->start_ns = finder->cursor_ns;
	window->end_ns = MAX(window->end_ns, window->start_ns);
	finder->started = true;
	finder->dangling = false;
	finder->cursor_ns = window->end_ns;
	finder->sink(finder->data, window);
}

/* A window that is no step, with the pass's ops from `first` to before `end`. */
static void emit_other(struct finder *finder, enum phase phase, const struct pass *pass,
		       size_t first, size_t end, int64_t end_ns)
{
	if (first == end && (!finder->started || end_ns <= finder->cursor_ns))
		return;
	emit(finder,
	     &(struct window){
		     .phase = phase,
		     .start_ns = pass_op(pass, MIN(first, pass->ops->len - 1))->call_begin_ns,
		     .end_ns = end_ns,
		     .ops = pass_op(pass, first),
		     .op_count = end - first,
	     });
}

/* Work that is no step yields to whatever is submitted after it. */
static int64_t work_end(const struct pass *pass, size_t first, size_t end)
{
	int64_t end_ns = 0;

	for (size_t i = first; i < end; i++)
		if (op_is_work(pass_op(pass, i)))
			end_ns = MAX(end_ns, pass_op(pass, i)->end_ns);
	if (pass->body != NO_OP && end <= pass->begin)
		return MIN(end_ns, pass_op(pass, pass->begin)->call_begin_ns);
	return MIN(end_ns, pass_op(pass, pass->ops->len - 1)->call_end_ns);
}

/* Returns the first op that is left. */
static size_t emit_load(struct finder *finder, const struct pass *pass)
{
	if (pass->load_first == NO_OP)
		return 0;
	emit_other(finder, PHASE_BETWEEN, pass, 0, pass->load_first,
		   pass_op(pass, pass->load_first)->call_begin_ns);
	emit_other(finder, PHASE_LOAD, pass, pass->load_first, pass->load_last + 1,
		   work_end(pass, pass->load_first, pass->load_last + 1));
	finder->chained = false;
	return pass->load_last + 1;
}

static struct candidate *queued(const struct finder *finder, size_t index)
{
	return finder->queue->pdata[index];
}

static size_t pick_steps(const struct finder *finder, struct candidate *steps[LOOKAHEAD_PASSES])
{
	size_t count = 0;

	for (size_t i = 0; i < finder->queue->len && count < LOOKAHEAD_PASSES; i++) {
		struct candidate *candidate = queued(finder, i);

		if (!candidate->is_step)
			continue;
		candidate->drafted = i && queued(finder, i - 1)->is_draft;
		steps[count++] = candidate;
	}
	return count;
}

static void judge(struct finder *finder, struct window *window)
{
	struct candidate *steps[LOOKAHEAD_PASSES];
	struct neighbours near = {(struct candidate **)finder->queue->pdata,
				  MIN(finder->queue->len, LOOKAHEAD_PASSES), &finder->counter,
				  &finder->peers};

	if (finder->plain < finder->queue->len) {
		near.steps = steps;
		near.count = pick_steps(finder, steps);
	}
	queued(finder, 0)->drafted = finder->drafts->len > 0;
	history_judge(&finder->history, near, window);
	peers_add(&finder->peers, near.steps[0], window->tokens);
	if (finder->skip) {
		finder->skip--;
		window->warmup = true;
	}
}

static bool follows_pause(const struct finder *finder, const struct pass *pass,
			  const struct window *window)
{
	int64_t pause_ns = window->start_ns - finder->cursor_ns;

	return !finder->chained || pass->setup_before || window->opens_prompt ||
	       (pause_ns > PAUSE_MIN_NS &&
		pause_ns / PAUSE_MIN_RATIO > window->end_ns - window->start_ns);
}

/* A log may start so late in a pass that the rest of it goes with the next, ahead of the inputs. */
static bool may_follow_chunk(const struct finder *finder, const struct candidate *step,
			     const struct window *window)
{
	if (step->pass.setup_before)
		return false;
	if (!finder->started && !finder->history.loaded)
		return step->pass.begin > step->pass.lead &&
		       candidate_anatomy(step)->census.lead_launches;
	return finder->dangling && window->start_ns - finder->cursor_ns <= PAUSE_MIN_NS;
}

static void drop_drafts(struct finder *finder)
{
	ops_release(finder->drafts->data, finder->drafts->len);
	finder->drafts->len = 0;
	finder->drafts_burden = 0;
}

/* Drafts that no step verifies. */
static void emit_drafts(struct finder *finder)
{
	const struct pass drafts = {.ops = finder->drafts, .body = NO_OP};

	if (!drafts.ops->len)
		return;
	emit_other(finder, PHASE_BETWEEN, &drafts, 0, drafts.ops->len,
		   work_end(&drafts, 0, drafts.ops->len));
	drop_drafts(finder);
}

static void set_ops(struct finder *finder, const struct candidate *step, size_t first,
		    struct window *window)
{
	const struct pass *pass = &step->pass;
	size_t head = anatomy_head(candidate_anatomy(step), pass), drafts = finder->drafts->len;
	size_t sampling = MAX(MIN(head + 1, step->declaration.sampling), first + 1);

	if (step->declaration.sampling <= pass->result)
		sampling = MAX(step->declaration.sampling, first + 1);
	for (head = sampling - 1; head > first && !op_launches(pass_op(pass, head));)
		head--;
	window->forward_end_ns =
		CLAMP(pass_op(pass, head)->end_ns,
		      finder->started ? finder->cursor_ns : window->start_ns, window->end_ns);
	window->sampling = drafts + sampling - first;
	window->op_count = drafts + pass->ops->len - first;
	window->ops = pass_op(pass, first);
	if (drafts) {
		op_list_append(finder->drafts, window->ops, pass->ops->len - first);
		window->ops = finder->drafts->data;
	}
}

static void emit_step(struct finder *finder, const struct candidate *step, size_t first)
{
	const struct pass *pass = &step->pass;
	const struct op *result = pass_op(pass, pass->result);
	struct window window = {
		.start_ns = pass_op(pass, pass->begin)->call_begin_ns,
		.end_ns = result->end_ns,
		.start_sharp = finder->cursor_sharp,
	};

	judge(finder, &window);
	window.opening_doubted = window.opens_prompt && may_follow_chunk(finder, step, &window);
	if (follows_pause(finder, pass, &window)) {
		emit_drafts(finder);
		window.start_sharp |= !finder->started || window.start_ns >= finder->cursor_ns;
		emit_other(finder, PHASE_BETWEEN, pass, first, pass->begin, window.start_ns);
		first = pass->begin;
	}

	size_t drafts = finder->drafts->len;

	set_ops(finder, step, first, &window);
	window.end_sharp = !(result->flags & OP_UNBOUNDED) &&
			   result->end_high_ns - result->end_low_ns <=
				   MAX(SHARP_NS + (int64_t)pass->output_bytes,
				       (window.end_ns - window.start_ns) / 100);
	emit(finder, &window);
	finder->drafts->len = drafts;
	drop_drafts(finder);
	finder->cursor_sharp = window.end_sharp;
	finder->chained = !pass->setup_after && !window.warmup;
	finder->dangling = finder->chained && window.phase == PHASE_UNKNOWN && !window.has_output;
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
	if (finished && finder->queue->len == 1 && last && !step->pass.has_output)
		return is_fragment(candidate_anatomy(step), last);
	return !finder->history.steps && finder->queue->len > 1 && queued(finder, 1)->is_step &&
	       starts_late(finder, step, queued(finder, 1));
}

static void release_oldest(struct finder *finder, bool finished)
{
	struct candidate *oldest = queued(finder, 0);
	struct pass *pass = &oldest->pass;
	bool is_step = oldest->is_step && !is_cut_off(finder, oldest, finished);

	finder->history.starts_amid |= oldest->is_step && !is_step && !finder->history.steps;
	if (pass->load_first != NO_OP || !(is_step || oldest->is_draft))
		emit_drafts(finder);

	size_t first = emit_load(finder, pass);

	finder->queued_ops -= pass->burden;
	if (is_step) {
		if (!finder->history.steps && !finder->history.loaded)
			pass_skip_unseen_work(pass);
		emit_step(finder, oldest, first);
	} else if (oldest->is_draft && finder->drafts_burden < QUEUE_LIMIT_OPS) {
		finder->drafts_burden += pass->burden;
		op_list_append(finder->drafts, pass_op(pass, first), pass->ops->len - first);
		pass->ops->len = first;
	} else {
		emit_drafts(finder);
		emit_other(finder, PHASE_BETWEEN, pass, first, pass->ops->len,
			   work_end(pass, first, pass->ops->len));
		finder->chained = false;
		finder->dangling =
			pass->body != NO_OP && !pass->has_output && !pass->setup_after &&
			(pass->lossy || (!finder->history.steps && !finder->history.loaded));
	}
	cutter_release(finder->cutter, pass);
	g_clear_pointer(&oldest->witnesses.anatomy, anatomy_unref);
	g_free(finder->spare);
	finder->spare = g_ptr_array_remove_index(finder->queue, 0);
}

static void release_all(struct finder *finder, bool finished)
{
	while (finder->queue->len)
		release_oldest(finder, finished);
	emit_drafts(finder);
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
	for (size_t i = finder->queue->len - 1; i-- > 0 && step->declaration.range;) {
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
	if (!candidate->is_step ||
	    drafter_watch(&finder->drafter, &finder->counter,
			  (struct candidate **)finder->queue->pdata, finder->queue->len))
		finder->plain = 0;
	if (candidate->is_step)
		note_shared_range(finder, candidate);

	size_t limit = finder->history.any_output ? LOOKAHEAD_PASSES : QUEUE_LIMIT_PASSES;

	/* What is no step has nothing to wait for. */
	while (finder->queue->len > limit ||
	       (finder->queue->len && !candidate_anatomy(queued(finder, 0))) ||
	       (finder->queued_ops > QUEUE_LIMIT_OPS && finder->queue->len > 1))
		release_oldest(finder, false);
}

static void enqueue_pending(struct finder *finder)
{
	enqueue(finder, &finder->pending[0]);
	memmove(finder->pending, finder->pending + 1,
		--finder->pending_count * sizeof(*finder->pending));
}

static size_t pending_ops(const struct finder *finder)
{
	size_t count = 0;

	for (size_t i = 0; i < finder->pending_count; i++)
		count += finder->pending[i].burden;
	return count;
}

static void take_pass(void *data, struct pass *pass)
{
	struct finder *finder = data;

	/* With device times an output is the latest finished pass's, and without them the
	 * earliest's. */
	bool timed = pass->body != NO_OP && pass_op(pass, pass->body)->flags & OP_TRACED;

	pass_frame(pass);
	for (size_t i = 0; i < finder->pending_count; i++) {
		size_t index = timed ? finder->pending_count - 1 - i : i;

		pass_adopt_output(&finder->pending[index], pass,
				  index + 1 == finder->pending_count);
	}
	if (finder->pending_count == PENDING_PASSES)
		enqueue_pending(finder);
	finder->pending[finder->pending_count++] = *pass;
	while (finder->pending_count &&
	       (finder->pending[0].body == NO_OP || pending_ops(finder) > PENDING_LIMIT_OPS))
		enqueue_pending(finder);
}

struct finder *finder_new(const struct timeline *timeline, uint64_t skip, window_sink *sink,
			  void *data)
{
	struct finder *finder = g_new0(struct finder, 1);

	finder->cutter = cutter_new(timeline, take_pass, finder);
	finder->anatomist = anatomist_new(timeline->memory);
	finder->sink = sink;
	finder->data = data;
	finder->skip = skip;
	finder->queue = g_ptr_array_new();
	finder->drafts = op_list_new(0);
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
	op_list_free(finder->drafts);
	g_free(finder);
}

void finder_add(struct finder *finder, const struct op *op)
{
	cutter_add(finder->cutter, op);
}

void finder_finish(struct finder *finder)
{
	cutter_finish(finder->cutter);
	while (finder->pending_count)
		enqueue_pending(finder);
	release_all(finder, true);
}
