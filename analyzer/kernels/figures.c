/* The metrics of modules and conversions. */
#include "kernels/figures.h"

#include "analysis/engine.h"

/* Below this, the calls that were timed do not stand for the whole. */
#define TIMED_SHARE_MIN 0.95

void breakdown_of_engines(struct breakdown *sum, const GPtrArray *engines, enum phase phase)
{
	breakdown_init(sum);
	for (size_t i = 0; i < engines->len; i++)
		breakdown_merge(sum,
				&((const struct engine *)engines->pdata[i])->breakdowns[phase]);
}

bool breakdown_is_placed(const struct breakdown *breakdown)
{
	return breakdown->placed_steps[PLACED_NOWHERE] < breakdown->steps;
}

static enum basis breakdown_basis(const struct breakdown *breakdown)
{
	return breakdown->placed_steps[PLACED_BY_NAMES] ? BASIS_INFERRED : BASIS_DECLARED;
}

static struct figure whole_time(const struct kernel_sum *sum)
{
	struct figure time = kernel_sum_time(sum);

	if (!sum->calls || kernel_sum_coverage(sum) >= TIMED_SHARE_MIN)
		return time;

	struct figure unknown = figure_unknown(
		sum->in_graphs > sum->calls / 2
			? "kernels inside graphs are timed only by --detail all"
			: "too few kernels were sampled; run longer, or with --detail all",
		time.basis);

	unknown.low = time.low;
	return unknown;
}

static void add_modules(GArray *metrics, enum phase phase, const struct breakdown *breakdown)
{
	g_autofree char *prefix = g_strconcat(phase_name(phase), ".module", NULL);

	for (int module = 0; module < MODULE_COUNT; module++) {
		struct kernel_sum sum = breakdown_module(breakdown, module);
		struct figure time = whole_time(&sum);

		if (breakdown_is_placed(breakdown))
			time.basis = MAX(time.basis, breakdown_basis(breakdown));
		else
			time = figure_unknown("neither ranges nor kernel names show the modules",
					      BASIS_INFERRED);
		metrics_add(metrics, prefix, module_name(module), UNIT_SECONDS, time);
	}
}

static void add_conversions(GArray *metrics, enum phase phase, const struct breakdown *breakdown)
{
	g_autofree char *prefix = g_strconcat(phase_name(phase), ".conversions", NULL);
	struct kernel_sum sum = {0};

	for (int kind = 0; kind < CONVERSION_COUNT; kind++)
		kernel_sum_add(&sum, &breakdown->conversions[kind]);

	struct figure time = whole_time(&sum);

	time.basis = MAX(time.basis, BASIS_INFERRED);
	metrics_add(metrics, prefix, "count", UNIT_COUNT, figure_of(sum.calls, BASIS_INFERRED));
	metrics_add(metrics, prefix, "time", UNIT_SECONDS, time);
	metrics_add(metrics, prefix, "bytes", UNIT_BYTES,
		    sum.bytes || !sum.calls
			    ? figure_of(sum.bytes, BASIS_INFERRED)
			    : figure_unknown("they point to no known weights", BASIS_INFERRED));
}

static void add_metrics(GArray *metrics, G_GNUC_UNUSED const struct run *run,
			const GPtrArray *engines)
{
	for (int phase = 0; phase < PHASE_UNKNOWN; phase++) {
		struct breakdown breakdown;

		breakdown_of_engines(&breakdown, engines, phase);
		if (breakdown.steps) {
			add_modules(metrics, phase, &breakdown);
			add_conversions(metrics, phase, &breakdown);
		}
		breakdown_clear(&breakdown);
	}
}

const struct analysis modules_analysis = {.add_metrics = add_metrics};
