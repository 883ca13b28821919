#include "live/histograms.h"

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

/* No bound is over a third above the one before, and so no quantile is further off. */
#define FINE(unit)                                                                                 \
	unit, unit * 5 / 4, unit * 3 / 2, unit * 2, unit * 5 / 2, unit * 3, unit * 4, unit * 5,    \
		unit * 6, unit * 8
#define COARSE(unit) unit, unit * 5 / 2, unit * 5

static const int64_t step_bounds_ns[] = {
	FINE(100 * MICROSECOND),
	FINE(MILLISECOND),
	FINE(10 * MILLISECOND),
	FINE(100 * MILLISECOND),
	FINE(SECOND),
	FINE(10 * SECOND),
	100 * SECOND,
};
static const int64_t part_bounds_ns[] = {
	COARSE(MICROSECOND),
	COARSE(10 * MICROSECOND),
	COARSE(100 * MICROSECOND),
	COARSE(MILLISECOND),
	COARSE(10 * MILLISECOND),
	COARSE(100 * MILLISECOND),
	COARSE(SECOND),
	10 * SECOND,
};
G_STATIC_ASSERT(G_N_ELEMENTS(step_bounds_ns) < BUCKET_LIMIT);

const struct scale step_scale = {step_bounds_ns, G_N_ELEMENTS(step_bounds_ns)};
const struct scale part_scale = {part_bounds_ns, G_N_ELEMENTS(part_bounds_ns)};

static void histogram_add(struct histogram *histogram, const struct scale *scale, int64_t ns)
{
	size_t bucket = 0;

	while (bucket < scale->count && ns > scale->bounds_ns[bucket])
		bucket++;
	histogram->counts[bucket]++;
	histogram->count++;
	histogram->sum_ns += ns;
}

static void *histograms_new(struct engine *engine)
{
	return engine->setup.options->histograms ? g_new0(struct histograms, 1) : NULL;
}

static void histograms_add(void *state, struct step *step)
{
	struct histograms *histograms = state;
	const struct window *window = step->window;
	enum phase phase = window_account(window);

	if (phase >= PHASE_WARMUP)
		return;
	histograms->weight_bytes[phase] += step->weight_bytes;
	if (step->ttft_ns)
		histogram_add(&histograms->ttft, &step_scale, step->ttft_ns);
	if (!window_is_sharp(window))
		return;
	histogram_add(&histograms->steps[phase], &step_scale, step->split->wall_ns);
	for (int part = 0; part < PART_COUNT; part++)
		histogram_add(&histograms->parts[phase][part], &part_scale,
			      step->split->part_ns[part]);
}

const struct analysis histograms_analysis = {
	.engine_new = histograms_new,
	.engine_add = histograms_add,
	.engine_free = g_free,
};

const struct histograms *engine_histograms(const struct engine *engine)
{
	return engine->state[ANALYSIS_HISTOGRAMS];
}
