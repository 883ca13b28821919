/* What the GPUs' other sensors showed while steps ran. */
#include "analysis/phase-sum.h"
#include "energy/bill.h"

/* The hardware's window of a mean lies within this of the interval that it is given to. */
#define WINDOW_REACH_NS 300000000
/* A window that holds this much of a phase is that phase's. */
#define PURE_SHARE 0.98

struct mean {
	double sum, ns;
};

static const struct interval *selected_interval(const struct selection *gpu, size_t index)
{
	return interval_at(gpu->supply->intervals, gpu->first + index);
}

static void mean_add(struct mean *mean, double value, double ns)
{
	if (isnan(value))
		return;
	mean->sum += value * ns;
	mean->ns += ns;
}

static const char *why_none(const GArray *gpus, const char *otherwise)
{
	for (size_t i = 0; i < gpus->len; i++)
		if (!selection_at(gpus, i)->supply->intervals->len)
			return selection_at(gpus, i)->supply->missing;
	return gpus->len ? otherwise : NO_READINGS;
}

static struct figure sampled_figure(double value, const GArray *gpus)
{
	return isnan(value) ? figure_unknown(why_none(gpus, NOT_GIVEN), BASIS_SAMPLED)
			    : figure_of(value, BASIS_SAMPLED);
}

void conditions_add(GArray *metrics, const GArray *gpus)
{
	static const struct {
		const char *name;
		enum gauge gauge;
		enum unit unit;
	} rows[] = {
		{"core_clock", GAUGE_CORE_MHZ, UNIT_HERTZ},
		{"memory_clock", GAUGE_MEMORY_MHZ, UNIT_HERTZ},
		{"temperature", GAUGE_CELSIUS, UNIT_CELSIUS},
		{"throttled", GAUGE_THROTTLED, UNIT_RATIO},
		{"throttled_by_power", GAUGE_POWER_THROTTLED, UNIT_RATIO},
		{"throttled_by_heat", GAUGE_HEAT_THROTTLED, UNIT_RATIO},
	};
	struct mean means[G_N_ELEMENTS(rows)] = {0};
	double hottest = NAN;

	for (size_t i = 0; i < gpus->len; i++) {
		const struct selection *gpu = selection_at(gpus, i);

		for (size_t at = 0; at < gpu->count; at++) {
			const struct sample *sample = &selected_interval(gpu, at)->sample;
			double ns = selection_ns(gpu, at, STEP_PHASES);

			for (size_t row = 0; row < G_N_ELEMENTS(rows); row++)
				mean_add(&means[row], sample->gauge[rows[row].gauge], ns);
			hottest = ns > 0 ? fmax(hottest, sample->hottest) : hottest;
		}
	}
	for (size_t row = 0; row < G_N_ELEMENTS(rows); row++) {
		double mean = means[row].sum / means[row].ns;

		metrics_add(metrics, "gpu", rows[row].name, rows[row].unit,
			    sampled_figure(rows[row].unit == UNIT_HERTZ ? round(mean * 1e6) : mean,
					   gpus));
	}
	metrics_add(metrics, "gpu", "peak_temperature", UNIT_CELSIUS,
		    sampled_figure(hottest, gpus));
}

static bool is_pure(const struct selection *gpu, size_t index, enum phase phase)
{
	const struct interval *interval = selected_interval(gpu, index);
	size_t from = supply_find(gpu->supply, interval->start_ns - WINDOW_REACH_NS);
	size_t to = supply_find(gpu->supply, interval->end_ns + WINDOW_REACH_NS);
	double own_ns = 0, all_ns = 0;

	if (from < gpu->first || to >= gpu->first + gpu->count)
		return false;
	for (size_t i = from; i <= to; i++) {
		own_ns += gpu->loads[i - gpu->first].ns[phase];
		all_ns += gpu->supply->usages[i].busy_ns + gpu->supply->usages[i].idle_ns;
	}
	return own_ns >= PURE_SHARE * all_ns;
}

/* The sum of the GPUs' means over windows that hold the phase alone; of a ratio, their mean. */
static struct figure traffic_figure(const GArray *gpus, enum phase phase, enum gauge gauge)
{
	struct charge charge = selections_charge(gpus, PHASE_BIT(phase));
	double sum = gpus->len ? 0 : NAN;
	bool is_given = false;

	for (size_t i = 0; i < gpus->len; i++) {
		const struct selection *gpu = selection_at(gpus, i);
		struct mean mean = {0};

		for (size_t at = 0; at < gpu->count; at++) {
			const struct interval *interval = selected_interval(gpu, at);
			double value = interval->sample.gauge[gauge];

			is_given |= !isnan(value);
			if (!isnan(value) && gpu->loads[at].ns[phase] > 0 &&
			    is_pure(gpu, at, phase))
				mean_add(&mean, value, interval_ns(interval));
		}
		sum += mean.sum / mean.ns / (gauge == GAUGE_DRAM ? gpus->len : 1);
	}

	const char *sharing = charge_sharing(&charge);

	if (!charge.missing && !(charge.ns > 0))
		return figure_unknown(NO_STEP, BASIS_MEASURED);
	if (!isnan(sum))
		return (struct figure){sum, NAN, NAN, sharing ? BASIS_ESTIMATED : BASIS_MEASURED,
				       sharing};
	return figure_unknown(
		why_none(gpus, is_given ? "no window of the counter holds this phase alone"
					: "no such counter was read"),
		BASIS_MEASURED);
}

void conditions_add_traffic(GArray *metrics, const GArray *gpus, enum phase phase)
{
	const char *prefix = phase_name(phase);

	metrics_add(metrics, prefix, "dram_utilization", UNIT_RATIO,
		    traffic_figure(gpus, phase, GAUGE_DRAM));
	metrics_add(metrics, prefix, "pcie_to_gpu", UNIT_BYTES_PER_S,
		    traffic_figure(gpus, phase, GAUGE_TO_GPU));
	metrics_add(metrics, prefix, "pcie_from_gpu", UNIT_BYTES_PER_S,
		    traffic_figure(gpus, phase, GAUGE_FROM_GPU));
}
