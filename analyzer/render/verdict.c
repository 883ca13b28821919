/* What ran, and how it went, in a line each. */
#include "render/report.h"

#include "findings/findings.h"
#include "gputap/order.h"
#include "ranks/ranks.h"
#include "render/words.h"

#define LISTED_NAMES 3
#define LISTED_DETAILS 4
#define LISTED_SHARE 0.01

static void list_add(GPtrArray *list, char *name)
{
	if (!g_ptr_array_find_with_equal_func(list, name, g_str_equal, NULL))
		g_ptr_array_add(list, name);
}

static void list_append(GString *text, const GPtrArray *list)
{
	for (size_t i = 0; i < MIN(list->len, LISTED_NAMES); i++)
		g_string_append_printf(text, i ? ", %s" : "%s", (char *)list->pdata[i]);
	if (list->len > LISTED_NAMES)
		g_string_append_printf(text, " and %u more", list->len - LISTED_NAMES);
}

static void add_process(GPtrArray *programs, GPtrArray *devices, const struct process *process)
{
	list_add(programs, process->label);
	for (size_t i = 0; i < process->devices->len; i++) {
		const struct device *device = process->devices->pdata[i];

		if (device->used)
			list_add(devices, device->name);
	}
}

static void append_ranks(GString *label, const struct engine *engine)
{
	double lag_ns;
	const struct engine *slowest = ranks_slowest(engine, &lag_ns);
	g_autofree char *name = slowest ? rank_label(slowest) : NULL;

	g_string_append_printf(label, "%u ranks ", engine->ranks->len);
	if (name)
		g_string_append_printf(label, "(slowest: %s) ", name);
	g_string_append(label, "in ");
}

char *section_label(const struct report *report, const struct section *section)
{
	g_autoptr(GPtrArray) programs = g_ptr_array_new();
	g_autoptr(GPtrArray) devices = g_ptr_array_new();
	const GPtrArray *all = report->run->processes;
	GString *label = g_string_new(NULL);

	for (size_t i = 0; i < section->engines->len; i++) {
		const GPtrArray *ranks = ((struct engine *)section->engines->pdata[i])->ranks;

		for (size_t j = 0; j < ranks->len; j++)
			add_process(programs, devices, ((struct engine *)ranks->pdata[j])->process);
	}
	for (size_t i = 0; i < all->len && !section->engines->len; i++)
		if (((struct process *)all->pdata[i])->worked)
			add_process(programs, devices, all->pdata[i]);
	if (section->engines->len > 1)
		g_string_append_printf(label, "%u engines side by side in ", section->engines->len);
	else if (section->engines->len &&
		 ((struct engine *)section->engines->pdata[0])->ranks->len > 1)
		append_ranks(label, section->engines->pdata[0]);
	list_append(label, programs);
	g_string_append(label, " on ");
	list_append(label, devices);
	return g_string_free(label, FALSE);
}

static void append_figure(GString *text, const GArray *metrics, const char *prefix,
			  const char *name, const char *before, const char *after)
{
	const struct metric *metric = metrics_find(metrics, prefix, name);

	words_append_if_known(text, before, metric->figure.value, metric->unit, after);
}

static void append_largest_part(GString *text, const GArray *metrics, const char *phase)
{
	static const char *const words[PART_COUNT] = {
		"is compute",	   "waits for copies",	      "is host time",
		"is gputap's own", "could not be attributed",
	};
	g_autofree char *prefix = g_strconcat(phase, ".ledger", NULL);
	double wall = metrics_find(metrics, phase, "time")->figure.value, most = 0;
	int largest = 0;

	for (int part = 0; part < PART_COUNT; part++) {
		double seconds = metrics_find(metrics, prefix, part_name(part))->figure.value;

		if (seconds > most) {
			most = seconds;
			largest = part;
		}
	}
	if (most > 0)
		g_string_append_printf(text, "; %.0f%% of its time %s", 100 * most / wall,
				       words[largest]);
}

char *section_verdict(const struct section *section)
{
	const GArray *metrics = section->metrics;

	if (!section->has_loop && metrics_value(metrics, "warmup", "steps") > 0 &&
	    !(metrics_value(metrics, "unknown", "steps") > 0))
		return g_strdup("no generation loop found: every step is warm-up, or was skipped");
	if (!section->has_loop)
		return g_strdup("no generation loop found");

	bool decodes = metrics_find(metrics, "decode", "steps")->figure.value > 0;
	const char *phase = decodes ? "decode" : "prefill";
	GString *text = g_string_new(decodes ? "decode" : "no decode step; prefill");

	append_figure(text, metrics, phase, "tokens_per_s", " at ", " tokens/s");
	if (isnan(metrics_find(metrics, phase, "tokens_per_s")->figure.value))
		append_figure(text, metrics, phase, "step_time.p50", " at ", " a step");
	append_figure(text, metrics, "decode", "bandwidth_utilization", " and ",
		      " of peak bandwidth");
	append_largest_part(text, metrics, phase);
	return g_string_free(text, FALSE);
}

struct portion {
	const char *words;
	double seconds;
};

static int portion_compare(const void *first, const void *second)
{
	const struct portion *a = first, *b = second;

	return ORDER(b->seconds, a->seconds);
}

char *section_token_time(const struct section *section)
{
	const GArray *metrics = section->metrics;
	double tokens = phase_tokens(metrics, "decode");
	double wall = metrics_find(metrics, "decode", "time")->figure.value;
	struct portion portions[DETAIL_COUNT + 2] = {
		{"gputap", metrics_find(metrics, "decode", "ledger.gputap")->figure.value},
		{"not attributed",
		 metrics_find(metrics, "decode", "ledger.residual")->figure.value},
	};

	if (isnan(tokens))
		return NULL;
	for (int detail = 0; detail < DETAIL_COUNT; detail++) {
		g_autofree char *part =
			g_strconcat("decode.ledger.", part_name(detail_part(detail)), NULL);

		portions[2 + detail] = (struct portion){
			detail_words(detail),
			fmax(metrics_find(metrics, part, detail_name(detail))->figure.value, 0)};
	}
	qsort(portions, G_N_ELEMENTS(portions), sizeof(*portions), portion_compare);

	g_autofree char *whole = words_quantity(wall / tokens, UNIT_SECONDS);
	GString *text = g_string_new(whole);

	for (size_t i = 0; i < LISTED_DETAILS && portions[i].seconds > LISTED_SHARE * wall; i++) {
		g_autofree char *time = words_quantity(portions[i].seconds / tokens, UNIT_SECONDS);

		g_string_append_printf(text, "%s %s %s", i ? "," : ", of which", time,
				       portions[i].words);
	}
	return g_string_free(text, FALSE);
}
