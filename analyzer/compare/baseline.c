#include "compare/baseline.h"

#include "compare/digest.h"
#include "compare/preemptions.h"
#include "compare/sorter.h"
#include "kernels/figures.h"
#include "render/words.h"
#include "timeline/graph.h"

#define ITEM_LIMIT 100 /* of each series */
#define DETAIL_SHARE_LEAST 0.002

struct collector {
	struct sorter *sorter;
	uint64_t launches, traced;
	/* Of the prompt under way */
	uint32_t prompt_tokens;
	struct split prompt_split;
};

static void *collector_new(G_GNUC_UNUSED struct engine *engine)
{
	struct collector *collector = g_new0(struct collector, 1);

	collector->sorter = sorter_new();
	return collector;
}

static void collector_free(void *state)
{
	sorter_free(((struct collector *)state)->sorter);
	g_free(state);
}

static void count_copies(double *count, const struct op *op)
{
	size_t parts;

	for (const struct op *part = op_parts(op, &parts), *end = part + parts; part < end;
	     part++) {
		if (!op_crosses_link(part))
			continue;

		double bytes = part->flags & OP_INEXACT ? NAN : (double)part->copy.bytes;

		count[MEASURE_COPIED_BYTES] += bytes;
		count[MEASURE_PAGEABLE_BYTES] += part->flags & OP_PAGEABLE ? bytes : 0;
	}
}

static void count_ops(struct collector *collector, const struct step *step, double *count)
{
	const struct window *window = step->window;
	uint64_t kernels = 0, by_hand = 0, graphs = 0, traced = 0;
	int64_t first_launch_ns = NEVER;

	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		if (op_launches(op))
			first_launch_ns = MIN(first_launch_ns, op->call_end_ns);
		if (op->kind == OP_KERNEL) {
			kernels++;
			by_hand += !(op->flags & OP_NO_CALL);
			traced += !!(op->flags & OP_TRACED);
			continue;
		}
		graphs += op->record_type == RECORD_GRAPH_LAUNCH && !(op->flags & OP_NO_CALL);
		count[MEASURE_SYNCS] +=
			op->kind == OP_SYNC && !(op->flags & (OP_POLL | OP_NO_CALL));
		count[MEASURE_ALLOCATIONS] += op->record_type == RECORD_ALLOC;
		count[MEASURE_CAPTURES] += op->record_type == RECORD_CALL && op->kind == OP_CALL &&
					   op->purpose == PURPOSE_CAPTURE_END;
		if (op_crosses_link(op) || (op->kind == OP_GRAPH && op->graph &&
					    op->graph->uploads + op->graph->read_backs))
			count_copies(count, op);
	}
	count[MEASURE_LAUNCHES] = by_hand + graphs;
	count[MEASURE_IN_GRAPH] = graphs && by_hand * 2 <= MAX(step->kernels.total, 1);
	count[MEASURE_AHEAD] = first_launch_ns < window->start_ns;
	/* Some traces hold what the device did, and none of the calls. */
	if (kernels && !by_hand && !graphs)
		count[MEASURE_LAUNCHES] = count[MEASURE_SYNCS] = count[MEASURE_ALLOCATIONS] =
			count[MEASURE_CAPTURES] = count[MEASURE_IN_GRAPH] = count[MEASURE_AHEAD] =
				NAN;
	collector->launches += kernels;
	collector->traced += traced;
}

static void follow_prompt(struct collector *collector, const struct step *step)
{
	if (step->window->opens_prompt) {
		collector->prompt_tokens = 0;
		collector->prompt_split = (struct split){0};
	}
	collector->prompt_tokens += step->window->tokens;
	split_add(&collector->prompt_split, step->split);
	if (step->ttft_ns)
		sorter_add(collector->sorter, &(struct observation){
						      .series = SERIES_TTFT,
						      .tokens = collector->prompt_tokens,
						      .time_s = step->ttft_ns * 1e-9,
						      .split = &collector->prompt_split,
					      });
}

static void collector_add(void *state, struct step *step)
{
	struct collector *collector = state;
	const struct window *window = step->window;

	if (!window_is_step(window) || window->warmup ||
	    step->engine->setup.options->without_baseline)
		return;

	struct observation observation = {
		.series = (enum series)window->phase,
		.tokens = window->tokens,
		.context = step->context_tokens,
		.time_s =
			window_is_sharp(window) ? (window->end_ns - window->start_ns) * 1e-9 : NAN,
		.split = step->split,
	};

	count_ops(collector, step, observation.count);
	sorter_add(collector->sorter, &observation);
	if (window->phase == PHASE_PREFILL)
		follow_prompt(collector, step);
}

static void *usage_new(G_GNUC_UNUSED struct process *process)
{
	return preemptions_new();
}

static void usage_add(void *state, const struct record *record)
{
	preemptions_add(state, record);
}

static void usage_free(void *state)
{
	g_array_unref(state);
}

const struct analysis baseline_analysis = {
	.process_new = usage_new,
	.process_add = usage_add,
	.process_free = usage_free,
	.engine_new = collector_new,
	.engine_add = collector_add,
	.engine_free = collector_free,
};

/* Seven digits are finer than any clock here, and keep a committed file short. */
static void put_rounded(struct json_writer *json, const char *key, double value)
{
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	if (isfinite(value))
		json_put_number(
			json, key,
			g_ascii_strtod(g_ascii_formatd(text, sizeof(text), "%.7g", value), NULL));
}

static void put_measures(struct json_writer *json, enum series series, const double *values)
{
	for (int measure = 0; measure < (series == SERIES_TTFT ? MEASURE_TIMES : MEASURE_COUNT);
	     measure++)
		put_rounded(json, measure_kinds[measure].key, values[measure]);
}

static void put_cohort(struct json_writer *json, const struct cohort *cohort)
{
	json_open_object(json, NULL);
	json_put_text(json, "phase", series_name(cohort->series));
	json_put_integer(json, "model", cohort->model);
	/* Rounding up could carry one of these into the next cohort's range. */
	json_put_number(json, "tokens", floor(cohort->tokens * 100) / 100);
	json_put_number(json, "context", floor(cohort->context));
	json_put_number(json, "steps", cohort->steps);
	json_put_number(json, "cold_steps", cohort->cold ? cohort->steps : 0);
	json_put_number(json, "blocks", cohort->blocks);
	put_rounded(json, "fast", cohort->fast_s ? cohort->fast_s : NAN);
	put_measures(json, cohort->series, cohort->value);
	json_open_object(json, "errors");
	put_measures(json, cohort->series, cohort->error);
	json_close_object(json);
	json_open_object(json, "ledger");
	for (int measure = 0; measure < MEASURE_TIMES; measure++) {
		json_open_object(json, measure_kinds[measure].key);
		for (int slice = 0; slice < SLICE_COUNT; slice++)
			if (cohort->share[measure][slice] >=
			    (slice < PART_COUNT ? 0 : DETAIL_SHARE_LEAST))
				put_rounded(json, slice_name(slice),
					    round(cohort->share[measure][slice] * 1e5) / 1e5);
		json_close_object(json);
	}
	json_close_object(json);
	json_close_object(json);
}

/* Engines that ran one after another are told apart only where their weights differ. */
static uint32_t model_of(const struct section *section, GArray *weights)
{
	double bytes = metrics_find(section->metrics, "gpu", "weight_bytes")->figure.value;

	if (isnan(bytes))
		return 0;
	for (size_t i = 0; i < weights->len; i++)
		if (fabs(bytes / g_array_index(weights, double, i) - 1) <= MODEL_TOLERANCE)
			return i;
	g_array_append_val(weights, bytes);
	return weights->len - 1;
}

static void put_cohorts(struct json_writer *json, const struct report *report)
{
	g_autoptr(GArray) cohorts = g_array_new(FALSE, FALSE, sizeof(struct cohort));
	g_autoptr(GArray) weights = g_array_new(FALSE, FALSE, sizeof(double));
	double launches = 0, traced = 0;

	for (size_t i = 0; i < report->sections->len; i++) {
		const struct section *section = report_section(report, i);
		uint32_t model = model_of(section, weights);

		for (size_t j = 0; j < section->engines->len; j++) {
			const struct engine *engine = section->engines->pdata[j];
			const struct collector *collector = engine->state[ANALYSIS_BASELINE];

			sorter_summarise(collector->sorter, model, cohorts);
			launches += collector->launches;
			traced += collector->traced;
		}
	}
	cohorts_trim(cohorts, BASELINE_COHORTS);
	put_rounded(json, "traced", launches ? traced / launches : 0);
	json_open_array(json, "cohorts");
	for (size_t i = 0; i < cohorts->len; i++)
		put_cohort(json, &g_array_index(cohorts, struct cohort, i));
	json_close_array(json);
}

/* A kernel or a module. Without a name, it says that the list goes on. */
static void put_item(struct json_writer *json, enum phase phase, const char *name,
		     const struct kernel_sum *sum, double steps)
{
	double coverage = kernel_sum_coverage(sum);

	json_open_object(json, NULL);
	json_put_text(json, "phase",
		      series_name(phase == PHASE_BETWEEN ? SERIES_RUN : (enum series)phase));
	json_put_text(json, "name", name);
	put_rounded(json, "calls", sum->calls / steps);
	if (sum->covered) {
		put_rounded(json, "coverage", coverage);
		put_rounded(json, "time_low", sum->low_ns * 1e-9 / coverage / steps);
		put_rounded(json, "time_high", sum->high_ns * 1e-9 / coverage / steps);
	}
	json_close_object(json);
}

/* By their short names, which a change of signature leaves alone. */
static void put_kernels(struct json_writer *json, const GArray *kernels, enum phase phase,
			double steps)
{
	g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	struct kernel_sum rest = {0};

	for (size_t i = 0; i < kernels->len; i++) {
		const struct kernel_row *row = &g_array_index(kernels, struct kernel_row, i);

		if (row->phase != phase || !row->name)
			continue;

		g_autofree char *name = words_short_name(row->name);
		struct kernel_sum *sum = g_hash_table_lookup(sums, name);

		if (!sum && names->len < ITEM_LIMIT) {
			g_hash_table_insert(sums, name, sum = g_new0(struct kernel_sum, 1));
			g_ptr_array_add(names, g_steal_pointer(&name));
		}
		kernel_sum_add(sum ? sum : &rest, row->sum);
	}
	for (size_t i = 0; i < names->len; i++)
		put_item(json, phase, names->pdata[i], g_hash_table_lookup(sums, names->pdata[i]),
			 steps);
	if (rest.calls)
		put_item(json, phase, NULL, &rest, steps);
}

static void put_modules(struct json_writer *json, const struct breakdown *breakdown,
			enum phase phase)
{
	bool placed = breakdown_is_placed(breakdown);

	for (int module = 0; module < MODULE_COUNT; module++) {
		struct kernel_sum sum = breakdown_module(breakdown, module);

		if (sum.calls)
			put_item(json, phase, placed ? module_name(module) : NULL, &sum,
				 breakdown->steps);
	}
}

/* Over every rank, so that each is the mean of one rank's step. */
static void put_items(struct json_writer *json, const struct report *report, enum item_kind kind)
{
	g_autoptr(GPtrArray) engines = g_ptr_array_new();

	for (size_t i = 0; i < report->run->processes->len; i++)
		g_ptr_array_extend(engines,
				   ((struct process *)report->run->processes->pdata[i])->engines,
				   NULL, NULL);
	json_open_array(json, item_kind_key(kind));
	for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) {
		struct breakdown breakdown;

		breakdown_init(&breakdown);
		for (size_t i = 0; i < engines->len; i++)
			breakdown_merge(&breakdown,
					&((struct engine *)engines->pdata[i])->breakdowns[phase]);
		if (breakdown.steps && kind == ITEM_KERNEL)
			put_kernels(json, report->kernels, phase, breakdown.steps);
		else if (breakdown.steps)
			put_modules(json, &breakdown, phase);
		breakdown_clear(&breakdown);
	}
	if (kind == ITEM_KERNEL && !report->run->groups->len)
		put_kernels(json, report->kernels, PHASE_BETWEEN, 1);
	json_close_array(json);
}

static void put_traits(struct json_writer *json, const GPtrArray *processes)
{
	uint64_t most[TRAIT_COUNT] = {0};

	for (size_t i = 0; i < processes->len; i++) {
		const GPtrArray *devices = ((const struct process *)processes->pdata[i])->devices;

		for (size_t j = 0; j < devices->len; j++) {
			const struct device *device = devices->pdata[j];
			const uint64_t own[] = {device->processors, device->memory_clock_khz,
						device->memory_bus_bits};

			for (int trait = 0; trait < TRAIT_COUNT && device->used; trait++)
				most[trait] = MAX(most[trait], own[trait]);
		}
	}
	for (int trait = 0; trait < TRAIT_COUNT; trait++)
		if (most[trait])
			json_put_number(json, trait_key(trait), most[trait]);
}

/* The real time of the first GPU work; NAN if there was none. */
static double start_s(const GPtrArray *processes)
{
	double first_ns = NAN;

	for (size_t i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];

		if (process->worked)
			first_ns = fmin(first_ns, process->realtime_offset_ns + process->first_ns);
	}
	return first_ns * 1e-9;
}

void baseline_put(struct json_writer *json, const struct report *report)
{
	const GPtrArray *engines = report_section(report, report->main)->engines;
	const GPtrArray *processes = report->run->processes;
	double preemptions = NAN;
	size_t ranks = 0;

	for (size_t i = 0; i < engines->len; i++) {
		const struct engine *engine = engines->pdata[i];

		ranks += engine->ranks->len;
		preemptions = fmax(preemptions,
				   preemptions_per_s(engine->process->state[ANALYSIS_BASELINE],
						     engine->first_ns, engine->last_ns));
	}
	json_open_object(json, BASELINE_KEY);
	json_put_integer(json, "version", BASELINE_VERSION);
	json_put_number(json, "started", start_s(processes));
	put_traits(json, processes);
	json_put_integer(json, "engines", engines->len);
	json_put_integer(json, "ranks", ranks);
	put_rounded(json, "preemptions_per_s", round(preemptions));
	put_cohorts(json, report);
	for (int kind = 0; kind < ITEM_KINDS; kind++)
		put_items(json, report, kind);
	json_close_object(json);
}
