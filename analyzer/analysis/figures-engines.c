#include "analysis/figures.h"

#define NO_STEP "there is no such step"
#define NOT_TIMED "no step's start and end were both seen"

/* Steps whose weights differ by more than this share did not run one model in one way. */
#define WEIGHT_SPREAD_LIMIT 0.01

/* One phase of several engines. Rates add up, so they are summed engine by engine. */
struct phase_sum {
	struct totals totals;
	double tokens_per_s, bytes_per_s;
	bool all_timed;
	const char *hidden; /* why some of its steps are among the unknown ones; else NULL */
};

static void phase_sum_init(struct phase_sum *sum, const GPtrArray *engines, enum phase phase)
{
	*sum = (struct phase_sum){.all_timed = true};
	totals_init(&sum->totals);
	for (size_t i = 0; i < engines->len; i++) {
		const struct engine *engine = engines->pdata[i];
		const struct totals *own = &engine->totals[phase];

		if (engine->two_models && phase < PHASE_UNKNOWN)
			sum->hidden = doubt_reason(DOUBT_TWO_MODELS);
		totals_merge(&sum->totals, own);
		if (own->timed.ns > 0) {
			sum->tokens_per_s += own->timed.tokens * 1e9 / own->timed.ns;
			sum->bytes_per_s += own->timed.weight_bytes * 1e9 / own->timed.ns;
		} else if (own->steps) {
			sum->all_timed = false;
		}
	}
}

static int time_compare(const void *first, const void *second)
{
	int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

	return (a > b) - (a < b);
}

/* Interpolates between the two nearest ranks. */
static double percentile(const GArray *sorted_ns, double share)
{
	double place = share * (sorted_ns->len - 1);
	size_t below = place, above = MIN(below + 1, sorted_ns->len - 1);
	double low = g_array_index(sorted_ns, int64_t, below);

	return low + (g_array_index(sorted_ns, int64_t, above) - low) * (place - below);
}

static void add_percentiles(GArray *metrics, const char *prefix, GArray *times_ns, enum basis basis,
			    const char *reason)
{
	g_array_sort(times_ns, time_compare);
	metrics_add(metrics, prefix, "p50", UNIT_SECONDS,
		    times_ns->len ? figure_of(percentile(times_ns, 0.5) * 1e-9, basis)
				  : figure_unknown(reason, basis));
	metrics_add(metrics, prefix, "p99", UNIT_SECONDS,
		    times_ns->len ? figure_of(percentile(times_ns, 0.99) * 1e-9, basis)
				  : figure_unknown(reason, basis));
}

/* Why a figure of the phase is missing: `reason`, if it has steps. */
static const char *missing(const struct phase_sum *sum, const char *reason)
{
	if (sum->totals.steps)
		return reason;
	return sum->hidden ? sum->hidden : NO_STEP;
}

static struct figure rate_figure(const struct phase_sum *sum, double rate)
{
	if (!sum->totals.steps || !sum->all_timed)
		return figure_unknown(missing(sum, NOT_TIMED), BASIS_INFERRED);
	return figure_of(rate, BASIS_INFERRED);
}

static void add_steps(GArray *metrics, enum phase phase, const struct phase_sum *sum)
{
	const struct totals *totals = &sum->totals;
	const char *prefix = phase_name(phase);
	g_autofree char *step_time = g_strconcat(prefix, ".step_time", NULL);
	struct figure tokens = figure_of(totals->tokens, BASIS_INFERRED);

	if (totals->uncounted_steps || sum->hidden) {
		tokens = figure_unknown(sum->hidden ? sum->hidden
						    : "nothing shows the tokens of some steps",
					BASIS_INFERRED);
		tokens.low = totals->tokens;
	}
	metrics_add(metrics, prefix, "steps", UNIT_COUNT, figure_of(totals->steps, BASIS_INFERRED));
	metrics_add(metrics, prefix, "tokens", UNIT_COUNT, tokens);
	if (phase >= PHASE_UNKNOWN)
		return;
	metrics_add(metrics, prefix, "tokens_per_s", UNIT_TOKENS_PER_S,
		    rate_figure(sum, sum->tokens_per_s));
	add_percentiles(metrics, step_time, totals->step_ns,
			totals->step_ns->len == totals->steps ? BASIS_MEASURED : BASIS_SAMPLED,
			missing(sum, NOT_TIMED));
}

static struct figure weight_figure(const struct phase_sum *sum, const GPtrArray *engines)
{
	const struct totals *totals = &sum->totals;
	const char *unweighed = totals->opaque_steps
					? "the kernels' arguments could not be read"
					: "the kernels' arguments show no uploaded weights";

	if (!totals->weighed_steps || totals->weighed_steps < totals->steps)
		return figure_unknown(missing(sum, unweighed), BASIS_INFERRED);

	double bytes = totals->weight_bytes / totals->weighed_steps;
	struct figure figure = figure_of(bytes, BASIS_INFERRED);
	bool experts = false, partial = totals->least_coverage < COVERAGE_MIN;

	for (size_t i = 0; i < engines->len; i++)
		experts |= ((const struct engine *)engines->pdata[i])->expert_steps > 0;
	if (experts) {
		figure = figure_unknown("a step reads only the experts that it routes to",
					BASIS_INFERRED);
		figure.high = partial ? NAN : bytes;
	} else if (partial) {
		figure = figure_unknown("under 95% of the weights were traced to kernels",
					BASIS_INFERRED);
		figure.low = bytes;
	}
	return figure;
}

static struct figure with_spread(struct figure weights, const struct totals *totals)
{
	if (!weights.reason &&
	    totals->most_weight_bytes > totals->least_weight_bytes * (1 + WEIGHT_SPREAD_LIMIT)) {
		weights.low = totals->least_weight_bytes;
		weights.high = totals->most_weight_bytes;
		weights.reason =
			"a mean over steps that read different weights, as of several models";
	}
	return weights;
}

static bool is_same_device(const struct engine *a, const struct device *first,
			   const struct engine *b, const struct device *second)
{
	return first->pci_address == second->pci_address && first->vendor == second->vendor &&
	       (first->pci_address || first->ordinal == second->ordinal) &&
	       g_str_equal(a->process->host, b->process->host);
}

static bool is_counted(const GPtrArray *engines, size_t index, const struct device *device)
{
	for (size_t i = 0; i < index; i++) {
		const struct engine *other = engines->pdata[i];

		for (size_t j = 0; j < other->devices->len; j++)
			if (is_same_device(engines->pdata[index], device, other,
					   other->devices->pdata[j]))
				return true;
	}
	return false;
}

/* Memory moves data on both edges of its clock. AMD's attributes miss a further factor that depends
 * on the kind of memory. */
static double device_peak(const struct device *device)
{
	if (device->vendor != VENDOR_CUDA && !device_is_simulated(device))
		return NAN;

	double peak = 2e3 * device->memory_clock_khz * device->memory_bus_bits / 8;

	return peak > 0 ? peak : NAN;
}

/* Of the devices that hold the weights, together. */
static struct figure peak_figure(const struct run *run, const GPtrArray *engines)
{
	double declared = run->options.peak_bandwidth, peak = 0;

	for (size_t i = 0; i < engines->len; i++) {
		const GPtrArray *devices = ((const struct engine *)engines->pdata[i])->devices;

		for (size_t j = 0; j < devices->len; j++)
			if (!is_counted(engines, i, devices->pdata[j]))
				peak += declared ? declared : device_peak(devices->pdata[j]);
	}
	if (declared)
		return figure_of(MAX(peak, declared), BASIS_DECLARED);
	if (peak > 0)
		return figure_of(peak, BASIS_INFERRED);
	return figure_unknown("the device's peak is not known; give --peak-bandwidth",
			      BASIS_INFERRED);
}

static struct figure utilization_figure(struct figure bandwidth, struct figure peak)
{
	struct figure figure = figure_scaled(bandwidth, 1 / peak.value);

	figure.basis = MAX(bandwidth.basis, peak.basis);
	if (!figure.reason)
		figure.reason = peak.reason;
	if (figure.value > 1)
		figure.reason = "over 100%: the weights fit the cache, not all are read, or the "
				"peak is wrong";
	return figure;
}

static void add_bandwidth(GArray *metrics, const struct run *run, const GPtrArray *engines,
			  const struct phase_sum *decode)
{
	const struct totals *totals = &decode->totals;
	struct figure weights = weight_figure(decode, engines), peak = peak_figure(run, engines);
	struct figure bandwidth = rate_figure(decode, decode->bytes_per_s);

	if (!bandwidth.reason)
		bandwidth = figure_scaled(weights,
					  bandwidth.value * totals->steps / totals->weight_bytes);
	metrics_add(metrics, "decode", "weight_bytes_per_step", UNIT_BYTES,
		    with_spread(weights, totals));
	metrics_add(metrics, "decode", "weight_coverage", UNIT_RATIO,
		    totals->weighed_steps ? figure_of(totals->least_coverage, BASIS_INFERRED)
					  : weights);
	metrics_add(metrics, "decode", "bandwidth", UNIT_BYTES_PER_S, bandwidth);
	metrics_add(metrics, "gpu", "peak_bandwidth", UNIT_BYTES_PER_S, peak);
	metrics_add(metrics, "decode", "bandwidth_utilization", UNIT_RATIO,
		    utilization_figure(bandwidth, peak));
	metrics_add(metrics, "decode", "energy_per_token", UNIT_JOULES,
		    figure_unknown("the log holds no energy readings", BASIS_MEASURED));
}

static void add_ttft(GArray *metrics, const GPtrArray *engines)
{
	g_autoptr(GArray) times_ns = g_array_new(FALSE, FALSE, sizeof(int64_t));
	uint64_t prompts = 0;

	for (size_t i = 0; i < engines->len; i++) {
		const struct engine *engine = engines->pdata[i];

		g_array_append_vals(times_ns, engine->ttft_ns->data, engine->ttft_ns->len);
		prompts += engine->prompts;
	}
	metrics_add(metrics, "ttft", "count", UNIT_COUNT, figure_of(times_ns->len, BASIS_INFERRED));
	add_percentiles(metrics, "ttft", times_ns,
			times_ns->len == prompts ? BASIS_MEASURED : BASIS_SAMPLED,
			"no prompt was seen from its first upload to its first read-back");
}

void figures_add_engines(GArray *metrics, const struct run *run, const GPtrArray *engines)
{
	add_ttft(metrics, engines);
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct phase_sum sum;
		struct split ledger;

		phase_sum_init(&sum, engines, phase);

		bool sampled = totals_ledger(&sum.totals, &ledger);

		if (phase <= PHASE_WARMUP)
			add_steps(metrics, phase, &sum);
		metrics_add(metrics, phase_name(phase), "time", UNIT_SECONDS,
			    figure_of(ledger.wall_ns * 1e-9, BASIS_MEASURED));
		figures_add_ledger(metrics, phase_name(phase), &ledger, sampled);
		if (phase == PHASE_DECODE)
			add_bandwidth(metrics, run, engines, &sum);
		totals_clear(&sum.totals);
	}
}
