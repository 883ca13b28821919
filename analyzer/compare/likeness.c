#include "compare/likeness.h"

#include <string.h>

#include "error.h"
#include "render/words.h"

/* With less in common, the matched steps would not speak for either side. */
#define OVERLAP_LEAST 0.5
#define OVERLAP_FULL 0.9
#define KERNELS_SHARED_LEAST 0.25

const char *const unlike_names[] = {"gpu",	 "model", "workload", "clocks",
				    "recording", "loss",  NULL};

G_GNUC_PRINTF(3, 4)
static void differ(const struct likeness *likeness, enum unlike unlike, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	if (likeness->allowed & 1u << unlike)
		note(likeness->notes, "allowed: %s", text);
	else
		note(likeness->reasons, "%s (--allow %s compares all the same)", text,
		     unlike_names[unlike]);
}

bool digest_has_loss(const struct digest *digest)
{
	return digest_value(digest, "records.lost") != 0;
}

static void check_loss(const struct likeness *likeness, const struct digest *digest)
{
	double lost = digest_value(digest, "records.lost");

	if (isnan(lost))
		differ(likeness, UNLIKE_LOSS, "%s lost records: it is truncated", digest->label);
	else if (digest_has_loss(digest))
		differ(likeness, UNLIKE_LOSS, "%s lost records: %.0f of them", digest->label, lost);
}

/* The weights of the two runs: all of them or those of a step, whichever agree better, since
 * inputs that are uploaded can pass for weights in one of those. NAN if they have neither. */
static void weigh_models(const struct digest *first, const struct digest *other, double bytes[2])
{
	static const char *const names[] = {"gpu.weight_bytes", "decode.weight_bytes_per_step"};
	double least = INFINITY;

	bytes[0] = bytes[1] = NAN;
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		double one = digest_value(first, names[i]), two = digest_value(other, names[i]);

		if (fabs(log(two / one)) < least) {
			least = fabs(log(two / one));
			bytes[0] = one;
			bytes[1] = two;
		}
	}
}

/* The share of the first's kernel calls whose kernels the second has too; 1 if either has none. */
static double kernels_shared(const struct items *first, const struct items *second)
{
	GHashTableIter iterator;
	void *name, *item;
	double calls = 0, shared = 0;

	g_hash_table_iter_init(&iterator, first->by_name);
	while (g_hash_table_iter_next(&iterator, &name, &item)) {
		calls += ((struct item *)item)->calls;
		if (g_hash_table_contains(second->by_name, name))
			shared += ((struct item *)item)->calls;
	}
	return calls && g_hash_table_size(second->by_name) ? shared / calls : 1;
}

static bool check_model(const struct likeness *likeness, const struct digest *first,
			const struct digest *other)
{
	double bytes[2];
	enum series series = series_of_steps(likeness->primary);
	const struct items *kernels[] = {&first->items[ITEM_KERNEL][series],
					 &other->items[ITEM_KERNEL][series]};

	weigh_models(first, other, bytes);
	if (fabs(bytes[1] / bytes[0] - 1) > MODEL_TOLERANCE) {
		g_autofree char *one = words_quantity(bytes[0], UNIT_BYTES);
		g_autofree char *two = words_quantity(bytes[1], UNIT_BYTES);

		differ(likeness, UNLIKE_MODEL,
		       "the model differs: %s of weights in %s, and %s in %s", one, first->label,
		       two, other->label);
		return false;
	}
	if (!isnan(bytes[0] + bytes[1]) ||
	    fmax(kernels_shared(kernels[0], kernels[1]), kernels_shared(kernels[1], kernels[0])) >=
		    KERNELS_SHARED_LEAST)
		return true;
	differ(likeness, UNLIKE_MODEL, "the model differs: %s and %s have few kernels in common",
	       first->label, other->label);
	return false;
}

static bool check_traits(const struct likeness *likeness, const struct digest *first,
			 const struct digest *other)
{
	for (int trait = 0; trait < TRAIT_COUNT; trait++) {
		if (!islessgreater(first->traits[trait], other->traits[trait]))
			continue;
		differ(likeness, UNLIKE_GPU, "the GPU differs: %s is %.0f in %s, and %.0f in %s",
		       trait_key(trait), first->traits[trait], first->label, other->traits[trait],
		       other->label);
		return false;
	}
	return true;
}

static bool check_gpu(const struct likeness *likeness, const struct digest *first,
		      const struct digest *other)
{
	if (g_strcmp0(first->devices, other->devices) != 0)
		differ(likeness, UNLIKE_GPU, "the GPU differs: %s in %s, and %s in %s",
		       *first->devices ? first->devices : "none named", first->label,
		       *other->devices ? other->devices : "none named", other->label);
	else if (first->engines == other->engines && first->ranks != other->ranks)
		differ(likeness, UNLIKE_GPU, "the GPUs differ: %.0f ranks in %s, and %.0f in %s",
		       first->ranks, first->label, other->ranks, other->label);
	else
		return check_traits(likeness, first, other);
	return false;
}

static bool check_engines(const struct likeness *likeness, const struct digest *first,
			  const struct digest *other)
{
	if (!islessgreater(first->engines, other->engines))
		return true;
	differ(likeness, UNLIKE_WORKLOAD,
	       "the workload differs: engines side by side are %.0f in %s, and %.0f in %s",
	       first->engines, first->label, other->engines, other->label);
	return false;
}

static bool check_recording(const struct likeness *likeness, const struct digest *first,
			    const struct digest *other)
{
	if (!(fabs(first->traced - other->traced) > 0.5))
		return true;
	differ(likeness, UNLIKE_RECORDING,
	       "the recording differs: a tracer, which slows a run, timed the kernels of %s and "
	       "not of %s",
	       (first->traced > other->traced ? first : other)->label,
	       (first->traced > other->traced ? other : first)->label);
	return false;
}

/* Holds every run against the first, and gives each kind of difference once. */
static void check_runs(const struct likeness *likeness)
{
	static bool (*const checks[])(const struct likeness *, const struct digest *,
				      const struct digest *) = {
		check_gpu,
		check_model,
		check_engines,
		check_recording,
	};
	const struct digest *first = likeness->sides[SIDE_BASE]->pdata[0];
	bool failed[G_N_ELEMENTS(checks)] = {0}, weighed = true;

	for (int side = 0; side < SIDES; side++) {
		for (size_t i = 0; i < likeness->sides[side]->len; i++) {
			const struct digest *other = likeness->sides[side]->pdata[i];
			double bytes[2];

			check_loss(likeness, other);
			weigh_models(first, other, bytes);
			weighed &= !isnan(bytes[0] + bytes[1]);
			for (size_t j = 0; j < G_N_ELEMENTS(checks); j++)
				failed[j] = failed[j] || !checks[j](likeness, first, other);
		}
	}
	if (!weighed && !likeness->reasons->len && likeness->primary != SERIES_RUN)
		note(likeness->notes, "not every run shows its weights, so the model may differ");
}

/* Clocks that wander from run to run are noise like any other. Only a shift between the
 * sides counts. */
static void check_clock(const struct likeness *likeness, const char *name, const char *what,
			double tolerance)
{
	struct moments base = side_moments(likeness->sides[SIDE_BASE], name);
	struct moments head = side_moments(likeness->sides[SIDE_HEAD], name);

	if (!base.count || !head.count)
		return;

	double error = sqrt(base.variance / base.count + head.variance / head.count);

	if (fabs(head.mean - base.mean) > MAX(tolerance * base.mean, 3 * error))
		differ(likeness, UNLIKE_CLOCKS,
		       "the clocks differ: %s at %.0f MHz in the base, and %.0f MHz in the head",
		       what, base.mean / 1e6, head.mean / 1e6);
}

/* The first run of the side, in words. */
static char *describe_steps(const struct pairing *pairing, enum side side)
{
	const GArray *cohorts = pairing->cohorts->pdata[side * pairing->runs[SIDE_BASE]];
	double steps = 0, tokens = 0, context = 0;

	for (size_t i = 0; i < cohorts->len; i++) {
		const struct cohort *cohort = &g_array_index(cohorts, struct cohort, i);

		steps += cohort->steps;
		tokens += cohort->steps * cohort->tokens;
		context += cohort->steps * cohort->context;
	}
	if (!steps)
		return g_strdup("none");
	if (!context)
		return g_strdup_printf("%.0f of size %.4g", steps, tokens / steps);
	return g_strdup_printf("%.0f of size %.4g at a context of %.0f", steps, tokens / steps,
			       context / steps);
}

static void report_workload(const struct likeness *likeness, enum series series)
{
	g_autofree char *base = describe_steps(&likeness->pairings[series], SIDE_BASE);
	g_autofree char *head = describe_steps(&likeness->pairings[series], SIDE_HEAD);

	differ(likeness, UNLIKE_WORKLOAD,
	       "the workload differs: %s%s are %s in the base, and %s in the head",
	       series == SERIES_TTFT ? "prompts" : series_name(series),
	       series == SERIES_TTFT ? "" : " steps", base, head);
}

static bool is_present(const struct pairing *pairing)
{
	return pairing->steps[SIDE_BASE] || pairing->steps[SIDE_HEAD];
}

static void check_workload(const struct likeness *likeness)
{
	const struct pairing *primary = &likeness->pairings[likeness->primary];
	const struct pairing *prefill = &likeness->pairings[SERIES_PREFILL];
	const struct pairing *prompts = &likeness->pairings[SERIES_TTFT];

	if (primary->overlap < OVERLAP_LEAST &&
	    !(primary == prompts && prefill->overlap >= OVERLAP_FULL))
		report_workload(likeness, likeness->primary);
	/* Under continuous batching, chance decides which prompts get a step to themselves. */
	else if (is_present(prefill) && !prefill->overlap && !prompts->overlap &&
		 !is_present(&likeness->pairings[SERIES_MIXED]))
		report_workload(likeness, SERIES_PREFILL);
	for (int series = 0; series < SERIES_COUNT && !likeness->reasons->len; series++) {
		const struct pairing *pairing = &likeness->pairings[series];

		if (is_present(pairing) && pairing->overlap < OVERLAP_FULL)
			note(likeness->notes, "%.0f%% of the %s %s are alike on both sides",
			     floor(pairing->overlap * 100), series_name(series),
			     series == SERIES_TTFT ? "prompts" : "steps");
	}
}

void likeness_check(const struct likeness *likeness)
{
	check_runs(likeness);
	check_clock(likeness, "gpu.core_clock", "cores", 0.02);
	check_clock(likeness, "gpu.memory_clock", "memory", 0.01);
	check_workload(likeness);
}
