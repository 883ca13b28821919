#include "requests/batches.h"

#include "analysis/metric.h"

/* Larger batches are counted with this one. */
#define BATCH_SIZE_LIMIT 4096

struct batches {
	GArray *sizes; /* struct batch_size, by size */
	GArray *spans;
	uint64_t span_steps; /* a span takes steps of any size until it has this many */
};

static void size_clear(void *data)
{
	durations_clear(&((struct batch_size *)data)->times);
}

static GArray *sizes_new(void)
{
	GArray *sizes = g_array_new(FALSE, TRUE, sizeof(struct batch_size));

	g_array_set_clear_func(sizes, size_clear);
	return sizes;
}

static struct batch_size *size_at(GArray *sizes, uint32_t size)
{
	size = MIN(size, BATCH_SIZE_LIMIT);
	if (size >= sizes->len)
		g_array_set_size(sizes, size + 1);

	struct batch_size *entry = &g_array_index(sizes, struct batch_size, size);

	entry->size = size;
	entry->times.coarse = true;
	return entry;
}

static void *batches_new(G_GNUC_UNUSED struct engine *engine)
{
	struct batches *batches = g_new0(struct batches, 1);

	batches->sizes = sizes_new();
	batches->spans = g_array_new(FALSE, FALSE, sizeof(struct batch_span));
	return batches;
}

static void batches_free(void *state)
{
	struct batches *batches = state;

	g_array_unref(batches->sizes);
	g_array_unref(batches->spans);
	g_free(batches);
}

static void span_join(struct batch_span *span, const struct batch_span *next)
{
	span->end_ns = next->end_ns;
	span->steps += next->steps;
	span->sequences += next->sequences;
	span->least = MIN(span->least, next->least);
	span->most = MAX(span->most, next->most);
}

static void spans_append(struct batches *batches, struct batch_span span)
{
	GArray *spans = batches->spans;
	struct batch_span *last =
		spans->len ? &g_array_index(spans, struct batch_span, spans->len - 1) : NULL;

	if (last && (last->steps + span.steps <= batches->span_steps ||
		     (last->least == span.most && last->most == span.least)))
		span_join(last, &span);
	else
		g_array_append_val(spans, span);
}

static void spans_add(struct batches *batches, struct batch_span span)
{
	spans_append(batches, span);
	while (batches->spans->len > BATCH_SPAN_LIMIT) {
		g_autoptr(GArray) old = g_array_copy(batches->spans);

		batches->span_steps = MAX(2 * batches->span_steps, 2);
		g_array_set_size(batches->spans, 0);
		for (size_t i = 0; i < old->len; i++)
			spans_append(batches, g_array_index(old, struct batch_span, i));
	}
}

static void batches_add(void *state, struct step *step)
{
	struct batches *batches = state;
	const struct window *window = step->window;
	uint32_t batch = window_batch(window);

	if (window_account(window) != PHASE_DECODE || !batch)
		return;

	struct batch_size *size = size_at(batches->sizes, batch);

	size->steps++;
	if (window_is_sharp(window)) {
		timed_add(&size->timed,
			  &(struct timed){1, window->tokens, window->end_ns - window->start_ns});
		durations_add(&size->times, window->end_ns - window->start_ns);
	}
	spans_add(batches,
		  (struct batch_span){window->start_ns, window->end_ns, 1, batch, batch, batch});
}

static const struct batches *batches_of(const struct engine *engine)
{
	return engine->state[ANALYSIS_BATCHES];
}

GArray *batch_sizes_of(const GPtrArray *engines)
{
	GArray *sizes = sizes_new();

	for (size_t i = 0; i < engines->len; i++) {
		const GArray *own = batches_of(engines->pdata[i])->sizes;

		for (size_t j = 0; j < own->len; j++) {
			const struct batch_size *more = &g_array_index(own, struct batch_size, j);
			struct batch_size *sum = size_at(sizes, j);

			sum->steps += more->steps;
			timed_add(&sum->timed, &more->timed);
			if (more->steps)
				durations_merge(&sum->times, &more->times);
		}
	}
	for (size_t i = sizes->len; i-- > 0;)
		if (!g_array_index(sizes, struct batch_size, i).steps)
			g_array_remove_index(sizes, i);
	return sizes;
}

const GArray *batch_spans_of(const struct engine *engine)
{
	return batches_of(engine)->spans;
}

static void add_metrics(GArray *metrics, G_GNUC_UNUSED const struct run *run,
			const GPtrArray *engines)
{
	struct batch_span all = {.least = UINT32_MAX};
	struct figure mean = figure_unknown("no decode step shows its batch", BASIS_INFERRED);

	for (size_t i = 0; i < engines->len; i++) {
		const GArray *spans = batch_spans_of(engines->pdata[i]);

		for (size_t j = 0; j < spans->len; j++)
			span_join(&all, &g_array_index(spans, struct batch_span, j));
	}
	if (all.steps)
		mean = figure_of((double)all.sequences / all.steps, BASIS_INFERRED);
	metrics_add(metrics, "decode", "batch_size.mean", UNIT_COUNT, mean);
	metrics_add(metrics, "decode", "batch_size.max", UNIT_COUNT,
		    all.steps ? figure_of(all.most, BASIS_INFERRED) : mean);
}

const struct analysis batches_analysis = {
	.engine_new = batches_new,
	.engine_add = batches_add,
	.engine_free = batches_free,
	.add_metrics = add_metrics,
};
