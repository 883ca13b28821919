#include "compare/comparison.h"

#include <string.h>

#include "compare/fates.h"
#include "compare/samples.h"
#include "error.h"

/* The CPU's share is a model, and not every machine has it. */
#define ENERGY_METRIC "decode.gpu_energy_per_token"

bool comparison_counts_tokens(const struct comparison *comparison, enum series series)
{
	const struct pairing *pairing = &comparison->pairings[series];

	for (size_t run = 0; series == SERIES_DECODE && run < pairing_runs(pairing); run++)
		if (sides_run(comparison->sides, run)->speculative)
			return false;
	for (size_t i = 0; i < pairing->matches->len; i++)
		if (!g_array_index(pairing->matches, struct match, i).cohorts[0]->tokens)
			return false;
	return true;
}

static void change_clear(void *data)
{
	struct change *change = data;

	g_free(change->name);
	g_free(change->samples);
}

/* How many runs are known to have begun before this one. */
static double turn_of(const struct comparison *comparison, size_t run)
{
	size_t runs = pairing_runs(comparison->pairings), turn = 0;

	for (size_t other = 0; other < runs; other++)
		turn += sides_run(comparison->sides, other)->started_s <
			sides_run(comparison->sides, run)->started_s;
	return turn;
}

/* False if some run has no value. */
static bool change_fill(const struct comparison *comparison, struct change *change)
{
	size_t runs = pairing_runs(comparison->pairings);
	bool whole = true;

	change->test.least_effect = comparison->gate.least_effect;
	change->test.resolution = comparison->gate.resolution;
	change->samples = g_new(struct sample, runs);
	for (size_t run = 0; run < runs; run++) {
		struct sample *sample = &change->samples[run];

		*sample = sample_of(comparison, change, run);
		sample->turn = turn_of(comparison, run);
		whole &= isfinite(sample->value) && (sample->value > 0 || change->test.least_base);
	}
	return whole;
}

static void add_change(struct comparison *comparison, struct change change)
{
	for (char **pattern = comparison->gate.ignored; pattern && *pattern; pattern++)
		change.gated &= !g_pattern_match_simple(*pattern, change.name);
	if (change_fill(comparison, &change))
		g_array_append_val(comparison->changes, change);
	else
		change_clear(&change);
}

static void add_time(struct comparison *comparison, enum series series, enum measure measure,
		     const char *name)
{
	bool is_rate = measure == MEASURE_MEAN && comparison_counts_tokens(comparison, series);

	add_change(comparison,
		   (struct change){
			   .name = g_strconcat(series_name(series), ".",
					       is_rate ? "tokens_per_s" : name, NULL),
			   .unit = is_rate ? UNIT_TOKENS_PER_S : UNIT_SECONDS,
			   .series = series,
			   .measure = measure,
			   .gated = true,
			   .test.more_is_better = is_rate,
			   .test.discord = pairing_discord(&comparison->pairings[series], measure),
		   });
}

static void add_counts(struct comparison *comparison, enum series series)
{
	for (int measure = MEASURE_TIMES; measure < MEASURE_COUNT; measure++) {
		const struct measure_kind *kind = &measure_kinds[measure];

		add_change(
			comparison,
			(struct change){
				.name = g_strconcat(series_name(series), ".", kind->metric, NULL),
				.unit = kind->unit,
				.series = series,
				.measure = measure,
				/* What a mixed step holds depends on when requests arrive. */
				.gated = series != SERIES_MIXED,
				.test.more_is_better = kind->more_is_better,
				.test.least_base = kind->least_base,
			});
	}
}

/* In the order in which they would be the primary one. */
static const enum series series_order[] = {SERIES_DECODE, SERIES_UNKNOWN, SERIES_MIXED,
					   SERIES_TTFT,	  SERIES_PREFILL, SERIES_RUN};

/* Stray steps of unknown phase have nothing in common but that. */
static bool is_compared(const struct comparison *comparison, enum series series,
			enum series leading)
{
	return comparison->pairings[series].matches->len &&
	       (series != SERIES_UNKNOWN || leading == SERIES_UNKNOWN);
}

static void add_changes(struct comparison *comparison, enum series leading)
{
	static const char *const medians[SERIES_COUNT] = {
		[SERIES_TTFT] = "p50", [SERIES_RUN] = "span"};

	for (size_t i = 0; i < G_N_ELEMENTS(series_order); i++) {
		enum series series = series_order[i];

		if (!is_compared(comparison, series, leading))
			continue;
		add_time(comparison, series, MEASURE_MEDIAN,
			 medians[series] ? medians[series] : measure_kinds[MEASURE_MEDIAN].metric);
		if (series == SERIES_DECODE)
			add_time(comparison, series, MEASURE_MEAN,
				 measure_kinds[MEASURE_MEAN].metric);
	}
	if (!comparison->changes->len)
		return;
	add_change(comparison, (struct change){g_strdup(ENERGY_METRIC), UNIT_JOULES, SERIES_DECODE,
					       MEASURE_COUNT, .gated = true});
	for (size_t i = 0; i < G_N_ELEMENTS(series_order); i++)
		if (series_order[i] != SERIES_TTFT &&
		    is_compared(comparison, series_order[i], leading))
			add_counts(comparison, series_order[i]);
}

/* The counts, which seldom vary at all, take one share of the second half between them. */
static void share_false_alarms(struct comparison *comparison)
{
	size_t times = 0, counts = 0;

	for (size_t i = 1; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		*(change_is_count(change) ? &counts : &times) += change->gated;
	}
	for (size_t i = 0; i < comparison->changes->len; i++) {
		struct change *change = comparison_change(comparison, i);
		double shares =
			MAX(times + !!counts, 1) * (change_is_count(change) ? MAX(counts, 1) : 1);

		change->test.alpha = FALSE_ALARMS / 2 / (i ? shares : 1);
	}
}

/* Whether the counts or the kernels of the series show that the sides ran different code. */
static bool code_differs(const struct comparison *comparison, enum series series)
{
	g_autoptr(GArray) kernels =
		fates_find(comparison->sides, comparison->pairings, ITEM_KERNEL, series);

	for (int measure = MEASURE_TIMES; measure < MEASURE_COUNT; measure++) {
		const struct change *count =
			comparison_find(comparison, series_of_steps(series), measure);

		if (count && count->estimate.sign)
			return true;
	}
	return fates_show_change(kernels);
}

/* From the last, since the counts come after the times and bear on them. */
static void estimate_changes(struct comparison *comparison)
{
	const size_t *runs = comparison->pairings->runs;
	const struct gate *gate = &comparison->gate;

	share_false_alarms(comparison);
	for (size_t i = comparison->changes->len; i-- > 0;) {
		struct change *change = comparison_change(comparison, i);

		if (runs_are_scarce(runs) && !change_is_count(change) &&
		    !code_differs(comparison, change->series))
			change->test.machine_variance =
				fmax(pow(gate->machine_floor, 2) - pow(gate->noise_floor, 2), 0);
		change->estimate = estimate_of(change->samples, runs, &change->test);
	}
}

static bool is_better(const struct change *change)
{
	return change && change->estimate.verdict == VERDICT_BETTER;
}

/* More launches, syncs or bytes are no fault where the steps got faster by them. */
static bool is_regression(const struct comparison *comparison, const struct change *change)
{
	const struct change *time = comparison_find(comparison, change->series, MEASURE_MEDIAN);

	if (change_is_count(change) &&
	    (is_better(time) || is_better(comparison_change(comparison, 0))))
		return false;
	return change->gated && change->estimate.verdict == VERDICT_WORSE;
}

static void decide(struct comparison *comparison)
{
	const struct change *primary = comparison_change(comparison, 0);

	comparison->decisive = primary;
	comparison->verdict = primary->gated ? primary->estimate.verdict : VERDICT_SAME;
	for (size_t i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		if (is_regression(comparison, change)) {
			comparison->decisive = change;
			comparison->verdict = VERDICT_WORSE;
			return;
		}
		if (change->gated && change->estimate.suspect &&
		    comparison->verdict != VERDICT_INCONCLUSIVE) {
			comparison->decisive = change;
			comparison->verdict = VERDICT_INCONCLUSIVE;
		}
	}
}

/* The series that ought to be the primary one: that which either side has first in the order. Steps
 * of unknown phase count only where they are the larger part. */
static enum series leading_series(const struct comparison *comparison)
{
	const double *unknown = comparison->pairings[SERIES_UNKNOWN].steps;
	const double *prefill = comparison->pairings[SERIES_PREFILL].steps;

	for (size_t i = 0; i < G_N_ELEMENTS(series_order); i++) {
		const double *steps = comparison->pairings[series_order[i]].steps;

		if (series_order[i] == SERIES_UNKNOWN &&
		    unknown[0] + unknown[1] < prefill[0] + prefill[1])
			continue;
		if (steps[SIDE_BASE] || steps[SIDE_HEAD])
			return series_order[i];
	}
	return SERIES_RUN;
}

static void note_method(struct comparison *comparison)
{
	const size_t *runs = comparison->pairings->runs;
	const struct gate *gate = &comparison->gate;
	bool raised = comparison->decisive->test.machine_variance;

	if (runs_are_scarce(runs))
		note(comparison->notes,
		     "run-to-run noise is %s: the intervals come from blocks of steps and an "
		     "assumed --noise-floor of %g%%%s; give %d or more runs a side",
		     runs[SIDE_BASE] + runs[SIDE_HEAD] > 2 ? "barely measured" : "unmeasured",
		     100 * (raised ? gate->machine_floor : gate->noise_floor),
		     raised ? ", as no count or kernel shows a change in the code" : "",
		     RUNS_ENOUGH);
	for (size_t run = 0; run < pairing_runs(comparison->pairings); run++)
		if (sides_run(comparison->sides, run)->coarse)
			note(comparison->notes,
			     "%s has no baseline, so whole phases are compared, with no counts; "
			     "save it again with this gputap",
			     sides_run(comparison->sides, run)->label);
}

static void check_primary(struct comparison *comparison, enum series series)
{
	/* The time of a prompt's chunks is in that of the prompt. */
	if (comparison->changes->len &&
	    (comparison_change(comparison, 0)->series == series || series == SERIES_TTFT))
		return;
	note(comparison->reasons, "no %s steps were matched and timed in every run",
	     series_name(series));
}

void comparison_init(struct comparison *comparison, GPtrArray *const sides[SIDES],
		     const struct gate *gate)
{
	*comparison = (struct comparison){
		.gate = *gate,
		.sides = {sides[SIDE_BASE], sides[SIDE_HEAD]},
		.changes = g_array_new(FALSE, FALSE, sizeof(struct change)),
		.reasons = g_ptr_array_new_with_free_func(g_free),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.verdict = VERDICT_NOT_COMPARABLE,
	};
	g_array_set_clear_func(comparison->changes, change_clear);
	if (!sides[SIDE_BASE]->len || !sides[SIDE_HEAD]->len)
		return;
	for (int series = 0; series < SERIES_COUNT; series++)
		pairing_init(&comparison->pairings[series], sides, series);

	enum series leading = leading_series(comparison);

	likeness_check(&(struct likeness){sides, comparison->pairings, leading, gate->allowed,
					  comparison->reasons, comparison->notes});
	if (comparison->reasons->len)
		return;
	add_changes(comparison, leading);
	check_primary(comparison, leading);
	if (comparison->reasons->len) {
		g_array_set_size(comparison->changes, 0);
		return;
	}
	estimate_changes(comparison);
	decide(comparison);
	note_method(comparison);
	samples_note_load(comparison, leading);
}

void comparison_clear(struct comparison *comparison)
{
	for (int series = 0; series < SERIES_COUNT; series++)
		pairing_clear(&comparison->pairings[series]);
	g_array_unref(comparison->changes);
	g_ptr_array_unref(comparison->reasons);
	g_ptr_array_unref(comparison->notes);
}

const struct change *comparison_find(const struct comparison *comparison, enum series series,
				     enum measure measure)
{
	for (size_t i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);

		if (change->series == series && change->measure == measure)
			return change;
	}
	return NULL;
}

bool comparison_estimate(const struct comparison *comparison, const char *name,
			 struct estimate *estimate)
{
	for (size_t i = 0; i < comparison->changes->len; i++) {
		if (strcmp(comparison_change(comparison, i)->name, name) == 0) {
			*estimate = comparison_change(comparison, i)->estimate;
			return true;
		}
	}

	struct change change = {
		.name = g_strdup(name),
		.measure = MEASURE_COUNT,
		.test = {.alpha = FALSE_ALARMS / 2, .least_base = DBL_MIN},
	};
	bool whole = change_fill(comparison, &change);

	if (whole)
		*estimate = estimate_of(change.samples, comparison->pairings->runs, &change.test);
	change_clear(&change);
	return whole;
}
