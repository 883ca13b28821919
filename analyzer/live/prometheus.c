#include "live/prometheus.h"

#include "energy/energy.h"

/* Where series go, and the run that labels them. */
struct sink {
	struct series_set *set;
	const char *run;
};

/* `label` may be NULL. */
static void sink_add(struct sink sink, enum family family, const char *label, const char *text,
		     double value)
{
	g_autofree char *labels = series_labels("run", sink.run, label, text, NULL);

	series_add(sink.set, family, labels, value);
}

static void add_run(struct sink sink, const struct run *run, const GArray *metrics)
{
	static const char *const copies[] = {
		"uploads", "read_backs", "device_copies", "peer_copies", "memsets",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(copies); i++)
		sink_add(sink, FAMILY_COPY_BYTES, "kind", copies[i],
			 metrics_value(metrics, copies[i], "bytes"));
	sink_add(sink, FAMILY_KERNELS, NULL, NULL, metrics_value(metrics, "gpu", "kernels"));
	sink_add(sink, FAMILY_LOST_RECORDS, NULL, NULL, run->lost_records);
	sink_add(sink, FAMILY_RUN_INFO, "simulated", run->simulated ? "true" : "false", 1);
}

static void add_ledger(struct sink sink, const GArray *metrics, const char *phase, double joules)
{
	g_autofree char *ledger = g_strconcat(phase, ".ledger", NULL);

	if (!(metrics_value(metrics, phase, "time") > 0))
		return;
	for (int part = 0; part < PART_COUNT; part++) {
		g_autofree char *labels = series_labels("run", sink.run, "phase", phase, "part",
							part_name(part), NULL);

		series_add(sink.set, FAMILY_LEDGER, labels,
			   metrics_value(metrics, ledger, part_name(part)));
	}
	sink_add(sink, FAMILY_ENERGY, "phase", phase, joules);
}

/* One step whose tokens are not known must not stop a counter that runs for weeks, so such steps
 * have a counter of their own. */
static void add_counts(struct sink sink, const struct totals *totals, const char *phase)
{
	if (!totals->steps)
		return;
	sink_add(sink, FAMILY_STEPS, "phase", phase, totals->steps);
	if (totals->tokens)
		sink_add(sink, FAMILY_TOKENS, "phase", phase, totals->tokens);
	if (totals->uncounted_steps)
		sink_add(sink, FAMILY_UNCOUNTED_STEPS, "phase", phase, totals->uncounted_steps);
}

static void add_phase(struct sink sink, const struct engine *engine, enum phase phase)
{
	const struct histograms *histograms = engine_histograms(engine);
	g_autofree char *labels = series_labels("run", sink.run, "phase", phase_name(phase), NULL);

	series_add_histogram(sink.set, FAMILY_STEP_DURATION, labels, &histograms->steps[phase]);
	for (int part = 0; part < PART_COUNT; part++) {
		g_autofree char *with_part = series_labels(
			"run", sink.run, "phase", phase_name(phase), "part", part_name(part), NULL);

		series_add_histogram(sink.set, FAMILY_STEP_LEDGER, with_part,
				     &histograms->parts[phase][part]);
	}
	for (size_t i = 0; i < engine->ranks->len; i++) {
		double bytes = engine_histograms(engine->ranks->pdata[i])->weight_bytes[phase];

		if (bytes > 0)
			series_add(sink.set, FAMILY_WEIGHT_BYTES, labels, bytes);
	}
}

static void add_engine(struct sink sink, const struct engine *engine)
{
	g_autofree char *labels = series_labels("run", sink.run, NULL);

	series_add_histogram(sink.set, FAMILY_TTFT, labels, &engine_histograms(engine)->ttft);
	for (int phase = 0; phase <= PHASE_WARMUP; phase++)
		add_counts(sink, &engine->totals[phase], phase_name(phase));
	for (int phase = 0; phase < PHASE_WARMUP; phase++)
		add_phase(sink, engine, phase);
}

static void find_joules(const struct run *run, const struct section *section,
			enum finality finality, double joules[PHASE_COUNT])
{
	if (finality == TOTALS_PART) {
		energy_shares(run, section->engines, joules);
		return;
	}
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct figure figure =
			metrics_find(section->metrics, phase_name(phase), "energy")->figure;

		joules[phase] =
			finality == TOTALS_OPEN ? energy_settled_joules(figure) : figure.value;
	}
}

struct series_set *report_series(const struct report *report, enum finality finality)
{
	const GArray *latest = report_section(report, report->sections->len - 1)->metrics;
	struct sink sink = {series_set_new(), report->run->id};

	for (size_t i = 0; i < report->sections->len; i++) {
		const struct section *section = report_section(report, i);
		double joules[PHASE_COUNT];

		for (size_t j = 0; j < section->engines->len; j++)
			add_engine(sink, section->engines->pdata[j]);
		find_joules(report->run, section, finality, joules);
		for (int phase = 0; phase < PHASE_COUNT; phase++)
			add_ledger(sink, section->metrics, phase_name(phase), joules[phase]);
	}
	add_run(sink, report->run, latest);
	sink_add(sink, FAMILY_GPU_ENERGY, NULL, NULL,
		 finality == TOTALS_PART ? energy_counted(report->run)
					 : metrics_value(latest, "gpu", "energy"));
	sink_add(sink, FAMILY_CPU_ENERGY, NULL, NULL, metrics_value(latest, "cpu", "energy"));
	sink_add(sink, FAMILY_PEAK_BANDWIDTH, NULL, NULL,
		 metrics_value(latest, "gpu", "peak_bandwidth"));
	return sink.set;
}

void report_render_prometheus(const struct report *report, FILE *out)
{
	const GArray *metrics = report_section(report, report->main)->metrics;
	struct series_set *set = report_series(report, TOTALS_FINAL);

	for (size_t i = 0; i < metrics->len; i++) {
		const struct metric *metric = &g_array_index(metrics, struct metric, i);
		g_autofree char *labels = series_labels(
			"run", report->run->id, "metric", metric->name, "unit",
			unit_name(metric->unit), "basis", basis_name(metric->figure.basis), NULL);

		if (metric_has_window(metrics, metric))
			series_add(set, FAMILY_FIGURE, labels, metric->figure.value);
	}
	series_set_write(set, out);
	series_set_free(set);
}
