#include "steps/tiler.h"

#define DRAFTS_LIMIT_OPS 524288

/* A pause is between requests if it is this long, and this many times the step after it. */
#define PAUSE_MIN_NS 250000000
#define PAUSE_MIN_RATIO 10

/* An edge is sharp if it is known this closely, with a nanosecond more for each byte read back, or
 * to a hundredth of the step. */
#define SHARP_NS 50000

void tiler_init(struct tiler *tiler, struct op_pool *pool, window_sink *sink, void *data)
{
	*tiler = (struct tiler){.sink = sink, .data = data, .pool = pool, .drafts = op_list_new(0)};
}

void tiler_clear(struct tiler *tiler)
{
	op_list_free(tiler->drafts);
}

void tiler_spend(struct tiler *tiler, struct op_list *ops)
{
	ops->next = tiler->spent;
	tiler->spent = ops;
}

void tiler_flush(struct tiler *tiler)
{
	if (tiler->window_count)
		tiler->sink(tiler->data, tiler->windows, tiler->window_count);
	tiler->window_count = 0;
	while (tiler->spent) {
		struct op_list *ops = tiler->spent;

		tiler->spent = ops->next;
		op_pool_give(tiler->pool, ops);
	}
}

static void emit(struct tiler *tiler, struct window *window)
{
	if (tiler->started)
		window->start_ns = tiler->cursor_ns;
	window->end_ns = MAX(window->end_ns, window->start_ns);
	tiler->started = true;
	tiler->dangling = false;
	tiler->cursor_ns = window->end_ns;
	tiler->windows[tiler->window_count++] = *window;
	if (tiler->window_count == WINDOW_GROUP)
		tiler_flush(tiler);
}

/* A window that is no step, with the pass's ops from `first` to before `end`. */
static void emit_other(struct tiler *tiler, enum phase phase, const struct pass *pass, size_t first,
		       size_t end, int64_t end_ns)
{
	if (first == end && (!tiler->started || end_ns <= tiler->cursor_ns))
		return;
	emit(tiler,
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

size_t tiler_add_load(struct tiler *tiler, const struct pass *pass)
{
	if (pass->load_first == NO_OP)
		return 0;
	emit_other(tiler, PHASE_BETWEEN, pass, 0, pass->load_first,
		   pass_op(pass, pass->load_first)->call_begin_ns);
	emit_other(tiler, PHASE_LOAD, pass, pass->load_first, pass->load_last + 1,
		   work_end(pass, pass->load_first, pass->load_last + 1));
	tiler->chained = false;
	return pass->load_last + 1;
}

static bool follows_pause(const struct tiler *tiler, const struct pass *pass,
			  const struct window *window)
{
	int64_t pause_ns = window->start_ns - tiler->cursor_ns;

	return !tiler->chained || pass->setup_before || window->opens_prompt ||
	       (pause_ns > PAUSE_MIN_NS &&
		pause_ns / PAUSE_MIN_RATIO > window->end_ns - window->start_ns);
}

/* A log may start so late in a pass that the rest of it goes with the next, ahead of the inputs. */
static bool may_follow_chunk(const struct tiler *tiler, const struct candidate *step,
			     const struct window *window)
{
	if (step->pass.setup_before)
		return false;
	if (!tiler->started)
		return step->pass.begin > step->pass.lead &&
		       candidate_anatomy(step)->census.lead_launches;
	return tiler->dangling && window->start_ns - tiler->cursor_ns <= PAUSE_MIN_NS;
}

static void drop_drafts(struct tiler *tiler)
{
	tiler_spend(tiler, tiler->drafts);
	tiler->drafts = op_pool_take(tiler->pool, tiler->drafts->len);
	tiler->drafts_burden = 0;
}

void tiler_end_drafts(struct tiler *tiler)
{
	const struct pass drafts = {.ops = tiler->drafts, .body = NO_OP};

	if (!drafts.ops->len)
		return;
	emit_other(tiler, PHASE_BETWEEN, &drafts, 0, drafts.ops->len,
		   work_end(&drafts, 0, drafts.ops->len));
	drop_drafts(tiler);
}

static void set_ops(struct tiler *tiler, const struct candidate *step, size_t first,
		    struct window *window)
{
	const struct pass *pass = &step->pass;
	size_t head = anatomy_head(candidate_anatomy(step), pass), drafts = tiler->drafts->len;
	size_t sampling = MAX(MIN(head + 1, step->declaration.sampling), first + 1);

	if (step->declaration.sampling <= pass->result)
		sampling = MAX(step->declaration.sampling, first + 1);
	window->sampling = drafts + sampling - first;
	window->op_count = drafts + pass->ops->len - first;
	window->ops = pass_op(pass, first);
	if (drafts) {
		op_list_append(tiler->drafts, window->ops, pass->ops->len - first);
		window->ops = tiler->drafts->data;
	}
}

void tiler_add_step(struct tiler *tiler, const struct candidate *step, size_t first,
		    struct window window)
{
	const struct pass *pass = &step->pass;
	const struct op *result = pass_op(pass, pass->result);

	window.start_sharp = tiler->cursor_sharp;
	window.opening_doubted = window.opens_prompt && may_follow_chunk(tiler, step, &window);
	if (follows_pause(tiler, pass, &window)) {
		tiler_end_drafts(tiler);
		window.start_sharp |= !tiler->started || window.start_ns >= tiler->cursor_ns;
		emit_other(tiler, PHASE_BETWEEN, pass, first, pass->begin, window.start_ns);
		first = pass->begin;
	}

	size_t drafts = tiler->drafts->len;

	set_ops(tiler, step, first, &window);
	window.end_sharp = !(result->flags & OP_UNBOUNDED) &&
			   result->end_high_ns - result->end_low_ns <=
				   MAX(SHARP_NS + (int64_t)pass->output_bytes,
				       (window.end_ns - window.start_ns) / 100);
	emit(tiler, &window);
	tiler->drafts->len = drafts;
	if (drafts)
		drop_drafts(tiler);
	tiler->cursor_sharp = window.end_sharp;
	tiler->chained = !pass->setup_after && !window.warmup;
	tiler->dangling = tiler->chained && window.phase == PHASE_UNKNOWN && !window.has_output;
}

bool tiler_add_draft(struct tiler *tiler, struct pass *pass, size_t first)
{
	if (tiler->drafts_burden >= DRAFTS_LIMIT_OPS)
		return false;
	tiler->drafts_burden += pass->burden;
	op_list_append(tiler->drafts, pass_op(pass, first), pass->ops->len - first);
	pass->ops->len = first;
	return true;
}

void tiler_add_other(struct tiler *tiler, const struct pass *pass, size_t first, bool may_be_cut)
{
	tiler_end_drafts(tiler);
	emit_other(tiler, PHASE_BETWEEN, pass, first, pass->ops->len,
		   work_end(pass, first, pass->ops->len));
	tiler->chained = false;
	tiler->dangling = pass->body != NO_OP && !pass->has_output && !pass->setup_after &&
			  (pass->lossy || may_be_cut);
}
