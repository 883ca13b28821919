#include "html/sketch.h"

#include "gputap/order.h"
#include "render/held-launch.h"
#include "timeline/graph.h"

#define BAR_LIMIT 1200
/* Bounds of two ops that overlap by no more than this still tell them apart. */
#define OVERLAP_NS 1000
/* A copy gets an arrow if the device waited for it this share of the step. */
#define ARROW_SHARE 0.002

static const char *work_name(const struct op *op)
{
	static const char *const names[] = {
		[OP_GRAPH] = "graph",
		[OP_MEMSET] = "memset",
		[OP_DEVICE_COPY] = "device copy",
		[OP_UPLOAD] = "upload",
		[OP_READ_BACK] = "read-back",
		[OP_PEER_COPY] = "peer copy",
	};

	return op->kind == OP_KERNEL ? op->launch.kernel->name : names[op->kind];
}

static struct bar work_bar(const struct op *op)
{
	bool is_timed = op_is_timed(op);

	return (struct bar){
		.kind = op_computes(op) ? BAR_KERNEL : BAR_COPY,
		.track = op->stream,
		.name = work_name(op),
		.count = MAX(op_kernel_count(op), 1),
		.bytes = op_crosses_link(op) ? op->copy.bytes : 0,
		.from_ns = is_timed ? op->start_ns : op->start_low_ns,
		.to_ns = is_timed ? op->end_ns : op->end_high_ns,
		.sure_from_ns = is_timed ? op->start_ns : op->busy_from_ns,
		.sure_to_ns = is_timed ? op->end_ns : op->end_low_ns,
	};
}

static struct bar call_bar(const struct op *op, const struct catalog *catalog)
{
	const char *name = catalog_call_name(catalog, op->call);

	return (struct bar){
		.kind = op->kind == OP_SYNC ? BAR_SYNC_CALL : BAR_CALL,
		.track = op->thread,
		.name = name ? name : "call",
		.count = 1,
		.from_ns = op->call_begin_ns,
		.to_ns = op->call_end_ns,
		.sure_from_ns = op->call_begin_ns,
		.sure_to_ns = op->call_end_ns,
	};
}

/* Calls of all kinds share their thread's track. */
static int64_t bar_row(const struct bar *bar)
{
	return (int64_t)MIN(bar->kind, BAR_CALL) << 32 | bar->track;
}

static int bar_compare(const void *first, const void *second)
{
	const struct bar *a = first, *b = second;

	if (bar_row(a) != bar_row(b))
		return bar_row(a) < bar_row(b) ? -1 : 1;
	return ORDER(a->from_ns, b->from_ns);
}

/* Only an unbroken stretch stays sure, so that a gap between two ops is never drawn as work. */
static void bar_absorb(struct bar *bar, const struct bar *next)
{
	bool unbroken = next->sure_from_ns <= bar->sure_to_ns + DISPATCH_GAP_NS &&
			bar->sure_from_ns < bar->sure_to_ns &&
			next->sure_from_ns < next->sure_to_ns;

	if (unbroken) {
		bar->sure_from_ns = MIN(bar->sure_from_ns, next->sure_from_ns);
		bar->sure_to_ns = MAX(bar->sure_to_ns, next->sure_to_ns);
	} else if (next->sure_to_ns - next->sure_from_ns > bar->sure_to_ns - bar->sure_from_ns) {
		bar->sure_from_ns = next->sure_from_ns;
		bar->sure_to_ns = next->sure_to_ns;
	}
	if (bar->kind != next->kind)
		bar->kind = BAR_CALL;
	bar->to_ns = MAX(bar->to_ns, next->to_ns);
	bar->count += next->count;
	bar->bytes += next->bytes;
}

/* Joins neighbours that may have run at any time in each other's bounds, or that together are no
 * longer than `grain_ns`. */
static void bars_join(GArray *bars, int64_t grain_ns)
{
	struct bar *all = (struct bar *)bars->data;
	size_t kept = 0;

	for (size_t i = 0; i < bars->len; i++) {
		struct bar *last = kept ? &all[kept - 1] : NULL;

		if (last && bar_row(last) == bar_row(&all[i]) &&
		    (all[i].from_ns < last->sure_to_ns - OVERLAP_NS ||
		     all[i].from_ns < (last->from_ns + last->to_ns) / 2 - OVERLAP_NS ||
		     all[i].to_ns - last->from_ns <= grain_ns))
			bar_absorb(last, &all[i]);
		else
			all[kept++] = all[i];
	}
	g_array_set_size(bars, kept);
}

/* An engine that runs ahead makes a step's calls during the step before. */
static void bars_add(GArray *bars, const struct window *window, struct bar bar)
{
	if (bar.from_ns <= window->end_ns && bar.to_ns >= 2 * window->start_ns - window->end_ns)
		g_array_append_val(bars, bar);
}

static void sketch_add_bars(struct sketch *sketch, const struct step *step, GStringChunk *names)
{
	const struct window *window = step->window;
	GArray *bars = sketch->bars;

	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		if (op_is_work(op))
			bars_add(bars, window, work_bar(op));
		if (!(op->flags & OP_NO_CALL))
			bars_add(bars, window,
				 call_bar(op, &step->engine->setup.timeline->catalog));
	}
	g_array_sort(bars, bar_compare);
	bars_join(bars, 0);
	for (int parts = 16 * BAR_LIMIT; parts && bars->len > BAR_LIMIT; parts /= 2)
		bars_join(bars, sketch_time_ns(sketch) / parts);
	g_array_set_size(bars, MIN(bars->len, BAR_LIMIT));
	sketch->bars = g_array_copy(bars);
	g_array_unref(bars);
	for (size_t i = 0; i < sketch->bars->len; i++) {
		struct bar *bar = &g_array_index(sketch->bars, struct bar, i);

		bar->name = g_string_chunk_insert_const(names, bar->name);
	}
}

static void sketch_add_arrows(struct sketch *sketch, const struct step *step)
{
	for (size_t i = 0, first = 0; i < step->statement->stall_count; i++) {
		const struct stall *stall = &step->statement->stalls[i];
		const struct op *copy = &stall->copy, *launch;

		if (stall->exposed_ns <= ARROW_SHARE * sketch_time_ns(sketch) ||
		    !(launch = held_launch(step->window, &first, copy)))
			continue;

		struct arrow arrow = {
			.copy_track = copy->stream,
			.kernel_track = launch->stream,
			.copy_end_ns = copy->end_ns,
			.kernel_start_ns = MAX(work_bar(launch).from_ns, copy->end_ns),
			.exposed_ns = stall->exposed_ns,
		};

		g_array_append_val(sketch->arrows, arrow);
	}
}

struct sketch *sketch_new(const struct step *step, GStringChunk *names)
{
	struct sketch *sketch = g_new(struct sketch, 1);

	*sketch = (struct sketch){
		.index = step->index,
		.window = *step->window,
		.split = *step->split,
		.bars = g_array_new(FALSE, FALSE, sizeof(struct bar)),
		.arrows = g_array_new(FALSE, FALSE, sizeof(struct arrow)),
	};
	sketch->window.ops = NULL;
	sketch_add_bars(sketch, step, names);
	sketch_add_arrows(sketch, step);
	return sketch;
}

void sketch_free(struct sketch *sketch)
{
	g_array_unref(sketch->bars);
	g_array_unref(sketch->arrows);
	g_free(sketch);
}
