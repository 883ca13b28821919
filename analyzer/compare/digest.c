#include "compare/digest.h"

#include <string.h>

#include "compare/baseline.h"
#include "error.h"
#include "render/table.h"

static void reading_free(void *data)
{
	g_free(((struct reading *)data)->reason);
	g_free(data);
}

struct digest *digest_new(const char *label)
{
	struct digest *digest = g_new(struct digest, 1);

	*digest = (struct digest){
		.label = g_strdup(label),
		.traits = {NAN, NAN, NAN},
		.engines = NAN,
		.ranks = NAN,
		.started_s = NAN,
		.preemptions_per_s = NAN,
		.traced = NAN,
		.readings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, reading_free),
		.cohorts = g_array_new(FALSE, FALSE, sizeof(struct cohort)),
		.rough = g_array_new(FALSE, FALSE, sizeof(struct cohort)),
		.others = g_ptr_array_new_with_free_func(digest_free),
	};
	for (int kind = 0; kind < ITEM_KINDS; kind++)
		for (int series = 0; series < SERIES_COUNT; series++)
			digest->items[kind][series].by_name =
				g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return digest;
}

void digest_free(void *data)
{
	struct digest *digest = data;

	for (int kind = 0; kind < ITEM_KINDS; kind++)
		for (int series = 0; series < SERIES_COUNT; series++)
			g_hash_table_unref(digest->items[kind][series].by_name);
	g_array_unref(digest->cohorts);
	g_array_unref(digest->rough);
	g_ptr_array_unref(digest->others);
	g_hash_table_unref(digest->readings);
	g_free(digest->devices);
	g_free(digest->run);
	g_free(digest->label);
	g_free(digest);
}

void digest_set(struct digest *digest, const char *name, struct reading reading)
{
	reading.reason = g_strdup(reading.reason);
	g_hash_table_insert(digest->readings, g_strdup(name), g_memdup2(&reading, sizeof(reading)));
}

const struct reading *digest_reading(const struct digest *digest, const char *name)
{
	static const struct reading missing = {NAN, NAN, NAN, UNIT_COUNT,
					       "its report has no such metric"};
	const struct reading *reading = g_hash_table_lookup(digest->readings, name);

	return reading ? reading : &missing;
}

struct moments side_moments(const GPtrArray *side, const char *name)
{
	struct moments moments = {0};

	for (size_t i = 0; i < side->len; i++)
		if (!isnan(digest_value(side->pdata[i], name)))
			moments_add(&moments, digest_value(side->pdata[i], name));
	return moments;
}

static double series_value(const struct digest *digest, enum series series, const char *name)
{
	g_autofree char *whole = g_strconcat(series_name(series), ".", name, NULL);

	return digest_value(digest, whole);
}

static void read_metrics(struct digest *digest, const struct tree *metrics)
{
	for (size_t i = 0; i < tree_count(metrics); i++) {
		const struct tree *metric = tree_at(metrics, i);

		if (metric->key)
			digest_set(digest, metric->key,
				   (struct reading){
					   .value = tree_number(metric, "value"),
					   .low = tree_number(metric, "low"),
					   .high = tree_number(metric, "high"),
					   .unit = unit_named(tree_text(metric, "unit")),
					   .reason = (char *)tree_text(metric, "reason"),
				   });
	}
}

static void read_others(struct digest *digest, const struct tree *engines)
{
	for (size_t i = 0; i < tree_count(engines); i++) {
		const struct tree *engine = tree_at(engines, i);
		g_autofree char *label =
			g_strjoin(", ", digest->label, tree_text(engine, "engine"), NULL);
		struct digest *other = digest_new(label);

		read_metrics(other, tree_get(engine, "metrics"));
		g_ptr_array_add(digest->others, other);
	}
}

int text_compare(const void *first, const void *second)
{
	return strcmp(*(char *const *)first, *(char *const *)second);
}

/* Each name once, with the most of it that any one process used. */
static void read_devices(struct digest *digest, const struct tree *processes)
{
	g_autoptr(GHashTable) most = g_hash_table_new(g_str_hash, g_str_equal);
	GString *text = g_string_new(NULL);
	unsigned count;

	for (size_t i = 0; i < tree_count(processes); i++) {
		const struct tree *devices = tree_get(tree_at(processes, i), "devices");

		for (size_t j = 0; j < tree_count(devices); j++) {
			char *name = tree_at(devices, j)->text;
			size_t same = 0;

			for (size_t k = 0; k <= j; k++)
				same += g_strcmp0(name, tree_at(devices, k)->text) == 0;
			if (name && same > GPOINTER_TO_SIZE(g_hash_table_lookup(most, name)))
				g_hash_table_insert(most, name, GSIZE_TO_POINTER(same));
		}
	}

	g_autofree char **names = (char **)g_hash_table_get_keys_as_array(most, &count);

	qsort(names, count, sizeof(*names), text_compare);
	for (size_t i = 0; i < count; i++) {
		size_t same = GPOINTER_TO_SIZE(g_hash_table_lookup(most, names[i]));

		g_string_append(text, i ? " and " : "");
		if (same > 1)
			g_string_append_printf(text, "%zu x ", same);
		g_string_append(text, names[i]);
	}
	digest->simulated = strstr(text->str, "simulated");
	digest->devices = g_string_free(text, FALSE);
}

static double positive(double value)
{
	return value > 0 ? value : NAN;
}

static void read_shares(double *share, const struct tree *node)
{
	double rest = 1;

	for (int part = 0; part < PART_COUNT; part++) {
		share[part] = fmin(fmax(tree_number(node, part_name(part)), 0), rest);
		rest -= share[part];
	}
	share[PART_RESIDUAL] += rest;
	for (int slice = PART_COUNT; slice < SLICE_COUNT; slice++)
		share[slice] = fmax(tree_number(node, slice_name(slice)), 0);
}

static bool read_cohort(struct digest *digest, const struct tree *node)
{
	struct cohort cohort = {
		.series = series_named(tree_text(node, "phase")),
		.model = fmin(fmax(tree_number(node, "model"), 0), UINT8_MAX),
		.cold = tree_number(node, "cold_steps") > 0,
		.tokens = fmax(tree_number(node, "tokens"), 0),
		.context = fmax(tree_number(node, "context"), 0),
		.steps = tree_number(node, "steps"),
		.fast_s = fmax(tree_number(node, "fast"), 0),
		.blocks = fmax(tree_number(node, "blocks"), 0),
	};

	for (int measure = 0; measure < MEASURE_COUNT; measure++) {
		const char *key = measure_kinds[measure].key;
		double value = tree_number(node, key);

		cohort.value[measure] = measure < MEASURE_TIMES ? positive(value) : fabs(value);
		cohort.error[measure] = tree_number(tree_get(node, "errors"), key);
		if (measure < MEASURE_TIMES)
			read_shares(cohort.share[measure], tree_get(tree_get(node, "ledger"), key));
	}
	/* A later version may have more series. */
	if (cohort.series != SERIES_COUNT && cohort.steps >= 1)
		cohorts_add(digest->cohorts, &cohort);
	return tree_text(node, "phase") && cohort.steps >= 1;
}

static struct cohort rough_cohort(const struct digest *digest, enum series series, double steps,
				  double median_s)
{
	struct cohort cohort = {.series = series, .steps = steps};
	enum series window = series_of_steps(series);
	double time_s = series_value(digest, window, "time");

	for (int measure = 0; measure < MEASURE_COUNT; measure++)
		cohort.value[measure] = cohort.error[measure] = NAN;
	cohort.value[MEASURE_MEDIAN] = positive(median_s);
	for (int part = 0; part < PART_COUNT; part++) {
		g_autofree char *name = g_strconcat("ledger.", part_name(part), NULL);
		double share = series_value(digest, window, name) / time_s;

		for (int measure = 0; measure < MEASURE_TIMES; measure++)
			cohort.share[measure][part] =
				isfinite(share) ? share : part == PART_RESIDUAL;
	}
	return cohort;
}

static void add_rough_phases(struct digest *digest)
{
	double prompts = digest_value(digest, "ttft.count");

	for (int series = 0; series < SERIES_UNKNOWN; series++) {
		double steps = series_value(digest, series, "steps");
		struct cohort cohort = rough_cohort(digest, series, steps,
						    series_value(digest, series, "step_time.p50"));

		cohort.tokens = fmax(series_value(digest, series, "tokens") / steps, 0);
		if (steps >= 1)
			g_array_append_val(digest->rough, cohort);
	}
	if (prompts >= 1) {
		struct cohort cohort = rough_cohort(digest, SERIES_TTFT, prompts,
						    digest_value(digest, "ttft.p50"));

		cohort.tokens = fmax(digest_value(digest, "prefill.tokens") / prompts, 0);
		g_array_append_val(digest->rough, cohort);
	}
}

static void add_whole_run(const struct digest *digest, GArray *cohorts)
{
	struct cohort cohort =
		rough_cohort(digest, SERIES_RUN, 1, digest_value(digest, "gpu.span"));

	cohort.value[MEASURE_LAUNCHES] = digest_value(digest, "calls.launches") +
					 digest_value(digest, "calls.graph_launches");
	cohort.value[MEASURE_COPIED_BYTES] = digest_value(digest, "uploads.bytes") +
					     digest_value(digest, "read_backs.bytes") +
					     digest_value(digest, "peer_copies.bytes");
	if (!cohorts->len)
		g_array_append_val(cohorts, cohort);
}

/* So that a budget can name all that is compared, as it does any metric of the report. */
static void add_readings(struct digest *digest, enum series series)
{
	for (int measure = series == SERIES_RUN ? MEASURE_TIMES : 0; measure < MEASURE_COUNT;
	     measure++) {
		const struct measure_kind *kind = &measure_kinds[measure];
		g_autofree char *name = g_strconcat(series_name(series), ".", kind->metric, NULL);
		struct reading reading = {0, NAN, NAN, kind->unit, NULL};
		double steps = 0;

		for (size_t i = 0; i < digest->cohorts->len; i++) {
			const struct cohort *cohort =
				&g_array_index(digest->cohorts, struct cohort, i);

			if (cohort->series == series &&
			    (measure >= MEASURE_TIMES || !isnan(cohort->value[measure]))) {
				reading.value += cohort->value[measure] * cohort->steps;
				steps += cohort->steps;
			}
		}
		reading.value = steps ? reading.value / steps : NAN;
		if (!steps)
			reading.reason = digest->coarse ? "its report has no baseline"
							: "there is no such step";
		else if (isnan(reading.value))
			reading.reason = "its trace does not show that";
		if (!g_hash_table_contains(digest->readings, name))
			digest_set(digest, name, reading);
	}
}

/* A baseline's rows are for one step, and a report's top kernels for the whole phase. */
static void read_items(struct digest *digest, enum item_kind kind, const struct tree *rows)
{
	for (size_t i = 0; i < tree_count(rows); i++) {
		const struct tree *row = tree_at(rows, i);
		enum series series = series_named(tree_text(row, "phase"));
		const char *name = tree_text(row, "name");

		if (series == SERIES_COUNT || (digest->coarse && (!name || *name == '(')))
			continue;

		struct items *items = &digest->items[kind][series];
		double steps = digest->coarse ? series_value(digest, series, "steps") : 1;
		double coverage = fmax(tree_number(row, "coverage"), 0);
		double scale = digest->coarse ? 1 / (coverage * steps) : 1;
		struct item item = {
			.calls = fmax(tree_number(row, "calls") / steps, 0),
			.coverage = coverage,
			.low_s = tree_number(row, "time_low") * scale,
			.high_s = tree_number(row, "time_high") * scale,
		};

		if (name)
			g_hash_table_insert(items->by_name, g_strdup(name),
					    g_memdup2(&item, sizeof(item)));
		else
			items->whole = false;
	}
}

static bool read_baseline(struct digest *digest, const struct tree *baseline, GError **error)
{
	const struct tree *cohorts = tree_get(baseline, "cohorts");
	bool whole = cohorts && cohorts->children;

	if (tree_number(baseline, "version") != BASELINE_VERSION)
		return fail(error,
			    "%s: its baseline is not of version %d; save the report again with "
			    "this gputap",
			    digest->label, BASELINE_VERSION);
	for (int trait = 0; trait < TRAIT_COUNT; trait++)
		digest->traits[trait] = tree_number(baseline, trait_key(trait));
	digest->engines = tree_number(baseline, "engines");
	digest->ranks = tree_number(baseline, "ranks");
	digest->started_s = tree_number(baseline, "started");
	digest->preemptions_per_s = tree_number(baseline, "preemptions_per_s");
	digest->traced = tree_number(baseline, "traced");
	for (size_t i = 0; i < tree_count(cohorts) && whole; i++)
		whole = i < SERIES_COUNT * BASELINE_COHORTS &&
			read_cohort(digest, tree_at(cohorts, i));
	for (int kind = 0; kind < ITEM_KINDS; kind++) {
		for (int series = 0; series < SERIES_COUNT; series++)
			digest->items[kind][series].whole = true;
		read_items(digest, kind, tree_get(baseline, item_kind_key(kind)));
	}
	return whole || fail(error, "%s: its baseline's cohorts are damaged; save the report again",
			     digest->label);
}

bool digest_is_report(const struct tree *root)
{
	return tree_get(root, "schema") || tree_get(root, BASELINE_KEY);
}

static bool read_report(struct digest *digest, const struct tree *root, GError **error)
{
	const struct tree *baseline = tree_get(root, BASELINE_KEY);

	if (tree_number(root, "schema") != SCHEMA_VERSION)
		return fail(error, "%s: not of schema %d; save the report again with this gputap",
			    digest->label, SCHEMA_VERSION);
	read_metrics(digest, tree_get(root, "metrics"));
	if (!g_hash_table_contains(digest->readings, "records.lost"))
		return fail(error, "%s: not a report; save one with gputap report --format json",
			    digest->label);
	digest->run = g_strdup(tree_text(root, "run"));
	digest->coarse = !baseline;
	digest->speculative = g_hash_table_contains(digest->readings, "decode.accepted_tokens");
	read_others(digest, tree_get(root, "other_engines"));
	read_devices(digest, tree_get(root, "processes"));
	add_rough_phases(digest);
	add_whole_run(digest, digest->rough);
	if (!baseline)
		read_items(digest, ITEM_KERNEL, tree_get(root, "top_kernels"));
	else if (!read_baseline(digest, baseline, error))
		return false;
	add_whole_run(digest, digest->cohorts);
	for (int series = 0; series < SERIES_COUNT; series++)
		if (series != SERIES_TTFT)
			add_readings(digest, series);
	return true;
}

struct digest *digest_from_report(const struct tree *root, const char *label, GError **error)
{
	struct digest *digest = digest_new(label);

	if (read_report(digest, root, error))
		return digest;
	digest_free(digest);
	return NULL;
}
