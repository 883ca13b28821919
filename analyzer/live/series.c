#include "live/series.h"

#include "render/words.h"

static const struct {
	const char *name, *help;
} families[FAMILY_COUNT] = {
	[FAMILY_STEP_DURATION] = {"step_duration_seconds",
				  "Time of a forward pass, from the previous result to its own."},
	[FAMILY_TTFT] = {"ttft_seconds", "From a prompt's first upload to its first read-back."},
	[FAMILY_STEP_LEDGER] = {"step_ledger_seconds",
				"A part of one step's time. The parts add up to the step."},
	[FAMILY_STEPS] = {"steps_total", "Forward passes."},
	[FAMILY_TOKENS] = {"tokens_total",
			   "Tokens that entered forward passes, once for all ranks."},
	[FAMILY_UNCOUNTED_STEPS] = {"uncounted_steps_total",
				    "Forward passes whose tokens are not known."},
	[FAMILY_LEDGER] = {"ledger_seconds_total",
			   "Wall time, by phase and by part of the report's ledger."},
	[FAMILY_WEIGHT_BYTES] = {"weight_read_bytes_total",
				 "Weights that forward passes read, on all ranks."},
	[FAMILY_COPY_BYTES] = {"copy_bytes_total", "Bytes copied or set."},
	[FAMILY_ENERGY] = {"energy_joules_total",
			   "Energy by phase: of the GPUs, and of the CPU where that can be read."},
	[FAMILY_GPU_ENERGY] = {"gpu_energy_joules_total", "Energy of the GPUs that the run used."},
	[FAMILY_CPU_ENERGY] = {"cpu_energy_joules_total", "The run's share of CPU energy."},
	[FAMILY_KERNELS] = {"kernels_total", "Kernels run, inside graphs too."},
	[FAMILY_LOST_RECORDS] = {"lost_records_total", "Records that did not reach the analysis."},
	[FAMILY_ENDED_WORKERS] = {"ended_workers_total", "Processes that exited or were killed."},
	[FAMILY_RUN_INFO] = {"run_info", "Always 1. Says whether the GPU is a simulated one."},
	[FAMILY_WORKERS] = {"workers", "Processes whose logs are being followed."},
	[FAMILY_PEAK_BANDWIDTH] = {"peak_bandwidth_bytes_per_second",
				   "Peak memory bandwidth of the devices that hold the weights."},
	[FAMILY_FIGURE] = {"figure", "A figure of the report, under its name there."},
};

/* A histogram's series are its buckets, by their number, and then these. */
enum { SLOT_VALUE = BUCKET_LIMIT, SLOT_COUNT };

struct series {
	uint32_t family, slot;
	char *labels;
	double value;
	bool is_withdrawn; /* it is not written, and keeps its value in case it comes back */
};

struct series_set {
	GTree *tree; /* struct series, as keys; in the order in which they are written */
};

/* The series after `series`, or with NULL the first. */
static const struct series *series_next(const struct series_set *set, const struct series *series)
{
	GTreeNode *node =
		series ? g_tree_upper_bound(set->tree, series) : g_tree_node_first(set->tree);

	return node ? g_tree_node_key(node) : NULL;
}

static bool is_histogram(enum family family)
{
	return family <= FAMILY_STEP_LEDGER;
}

static bool is_gauge(enum family family)
{
	return family >= FAMILY_RUN_INFO;
}

static const struct scale *family_scale(enum family family)
{
	return family == FAMILY_STEP_LEDGER ? &part_scale : &step_scale;
}

static int series_compare(const void *first, const void *second, G_GNUC_UNUSED void *data)
{
	const struct series *a = first, *b = second;
	int order = a->family != b->family ? (int)a->family - (int)b->family
					   : strcmp(a->labels, b->labels);

	return order ? order : (int)a->slot - (int)b->slot;
}

static void series_free(void *series)
{
	g_free(((struct series *)series)->labels);
	g_free(series);
}

struct series_set *series_set_new(void)
{
	struct series_set *set = g_new(struct series_set, 1);

	set->tree = g_tree_new_full(series_compare, NULL, series_free, NULL);
	return set;
}

void series_set_free(struct series_set *set)
{
	g_tree_unref(set->tree);
	g_free(set);
}

char *series_labels(const char *name, ...)
{
	GString *labels = g_string_new(NULL);
	va_list arguments;

	va_start(arguments, name);
	for (; name; name = va_arg(arguments, const char *)) {
		g_autofree char *value = words_printable(va_arg(arguments, const char *));

		g_string_append_printf(labels, "%s%s=\"", labels->len ? "," : "", name);
		for (const char *at = value; *at; at++) {
			if (*at == '"' || *at == '\\')
				g_string_append_c(labels, '\\');
			g_string_append_c(labels, *at);
		}
		g_string_append_c(labels, '"');
	}
	va_end(arguments);
	return g_string_free(labels, FALSE);
}

/* The set's series of the same name and labels; a new one is 0. */
static struct series *series_ensure(struct series_set *set, const struct series *like)
{
	struct series *series = g_tree_lookup(set->tree, like);

	if (!series) {
		series = g_new(struct series, 1);
		*series =
			(struct series){like->family, like->slot, .labels = g_strdup(like->labels)};
		g_tree_insert(set->tree, series, series);
	}
	return series;
}

static void slot_add(struct series_set *set, enum family family, const char *labels, uint32_t slot,
		     double value)
{
	series_ensure(set, &(struct series){family, slot, .labels = (char *)labels})->value +=
		value;
}

void series_add(struct series_set *set, enum family family, const char *labels, double value)
{
	if (isfinite(value))
		slot_add(set, family, labels, SLOT_VALUE, value);
}

void series_add_histogram(struct series_set *set, enum family family, const char *labels,
			  const struct histogram *histogram)
{
	uint64_t below = 0;

	if (!histogram->count)
		return;
	for (uint32_t bucket = 0; bucket <= family_scale(family)->count; bucket++)
		slot_add(set, family, labels, bucket, below += histogram->counts[bucket]);
	slot_add(set, family, labels, SLOT_VALUE, histogram->sum_ns / 1e9);
	slot_add(set, family, labels, SLOT_COUNT, histogram->count);
}

static double slot_value(const struct series_set *set, enum family family, const char *labels,
			 uint32_t slot)
{
	const struct series *series =
		g_tree_lookup(set->tree, &(struct series){family, slot, .labels = (char *)labels});

	return series && !series->is_withdrawn ? series->value : NAN;
}

double series_value(const struct series_set *set, enum family family, const char *labels)
{
	return slot_value(set, family, labels, SLOT_VALUE);
}

double series_count(const struct series_set *set, enum family family, const char *labels)
{
	return slot_value(set, family, labels, SLOT_COUNT);
}

void series_set_add(struct series_set *set, const struct series_set *other, double factor)
{
	const struct series *series = NULL;

	while ((series = series_next(other, series)))
		if (!is_gauge(series->family))
			series_ensure(set, series)->value += factor * series->value;
}

void series_set_advance(struct series_set *set, const struct series_set *other)
{
	const struct series *series = NULL;

	while ((series = series_next(other, series))) {
		struct series *own = series_ensure(set, series);

		own->value = is_gauge(own->family) ? series->value : MAX(own->value, series->value);
		own->is_withdrawn = series->is_withdrawn;
	}
}

void series_set_withdraw(struct series_set *set, const struct series_set *other)
{
	const struct series *series = NULL;

	while ((series = series_next(set, series)))
		if (!g_tree_lookup(other->tree, series))
			series_ensure(set, series)->is_withdrawn = true;
}

static void write_heading(enum family family, FILE *out)
{
	const char *type = is_gauge(family) ? "gauge" : "counter";

	fprintf(out, "# HELP gputap_%s %s\n", families[family].name, families[family].help);
	fprintf(out, "# TYPE gputap_%s %s\n", families[family].name,
		is_histogram(family) ? "histogram" : type);
}

static void write_series(const struct series *series, FILE *out)
{
	const struct scale *scale = family_scale(series->family);

	fprintf(out, "gputap_%s", families[series->family].name);
	if (series->slot < scale->count)
		fprintf(out, "_bucket{%s,le=\"%g\"}", series->labels,
			scale->bounds_ns[series->slot] / 1e9);
	else if (series->slot == scale->count)
		fprintf(out, "_bucket{%s,le=\"+Inf\"}", series->labels);
	else if (is_histogram(series->family))
		fprintf(out, "_%s{%s}", series->slot == SLOT_COUNT ? "count" : "sum",
			series->labels);
	else
		fprintf(out, "{%s}", series->labels);
	fprintf(out, " %.15g\n", series->value);
}

void series_set_write(const struct series_set *set, FILE *out)
{
	enum family family = FAMILY_COUNT;
	const struct series *series = NULL;

	while ((series = series_next(set, series))) {
		if (series->is_withdrawn)
			continue;
		if (series->family != family)
			write_heading(family = series->family, out);
		write_series(series, out);
	}
}

GVariant *series_set_pack(const struct series_set *set)
{
	const struct series *series = NULL;
	GVariantBuilder builder;

	g_variant_builder_init(&builder, G_VARIANT_TYPE(SERIES_VARIANT_TYPE));
	while ((series = series_next(set, series)))
		g_variant_builder_add(&builder, "(uusd)", series->family, series->slot,
				      series->labels, series->value);
	return g_variant_builder_end(&builder);
}

struct series_set *series_set_unpack(GVariant *packed)
{
	struct series_set *set = series_set_new();
	struct series series = {0};
	GVariantIter iterator;

	g_variant_iter_init(&iterator, packed);
	while (g_variant_iter_next(&iterator, "(uu&sd)", &series.family, &series.slot,
				   &series.labels, &series.value))
		series_ensure(set, &series)->value = series.value;
	return set;
}
