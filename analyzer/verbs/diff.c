#include "verbs/diff.h"

#include <string.h>

#include "compare/ruling.h"
#include "compare/sides.h"

static char **rule_options, **budget_options, **allow_options, **ignore_options;
static char *effect_option, *resolution_option, *floor_option;
static gboolean budgets_only_option;

static const GOptionEntry gate_entries[] = {
	{"fail-if", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &rule_options,
	 "A limit, as in 'ttft.p50>200ms' or 'ttft.p50>+5%'", "RULE"},
	{"budget", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &budget_options,
	 "A file of such rules, one a line", "FILE"},
	{"budgets-only", 0, 0, G_OPTION_ARG_NONE, &budgets_only_option,
	 "Let the rules alone decide, not the verdict", NULL},
	{"min-effect", 0, 0, G_OPTION_ARG_FILENAME, &effect_option,
	 "The least change that counts (default: 1%)", "SHARE"},
	{"resolution", 0, 0, G_OPTION_ARG_FILENAME, &resolution_option,
	 "The slowdown that \"same\" rules out (default: 5%)", "SHARE"},
	{"noise-floor", 0, 0, G_OPTION_ARG_FILENAME, &floor_option,
	 "Run-to-run noise, with under 3 runs (default: 0.7% to 2%)", "SHARE"},
	{"ignore", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &ignore_options,
	 "Metrics that decide nothing, as in 'prefill.*'", "PATTERN"},
	{"allow", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &allow_options,
	 "Compare despite: gpu, model, workload, clocks, recording, loss", "WHAT"},
	{0},
};

static bool parse_share(const char *option, const char *text, double *share, GError **error)
{
	char *end;

	if (!text)
		return true;
	*share = g_ascii_strtod(text, &end);

	bool percent = strcmp(end, "%") == 0;

	*share /= percent ? 100 : 1;
	/* A bare 1 could be 1% or 100%. */
	return (end != text && *share >= 0 && (percent ? *share <= 10 : !*end && *share < 1)) ||
	       fail(error, "--%s %s: give a share, as in 2%% or 0.02", option, text);
}

static bool parse_allowed(const char *text, unsigned *allowed, GError **error)
{
	g_auto(GStrv) words = g_strsplit(text, ",", -1);
	g_autofree char *all = g_strjoinv(", ", (char **)unlike_names);

	for (char **word = words; *word; word++) {
		int unlike = 0;

		while (unlike < UNLIKE_COUNT &&
		       g_ascii_strcasecmp(g_strstrip(*word), unlike_names[unlike]) != 0)
			unlike++;
		if (unlike == UNLIKE_COUNT)
			return fail(error, "--allow %s: use any of %s", *word, all);
		*allowed |= 1u << unlike;
	}
	return true;
}

static bool parse_gate(struct judging *judging, GError **error)
{
	struct gate *gate = &judging->gate;

	for (char **each = allow_options; each && *each; each++)
		if (!parse_allowed(*each, &gate->allowed, error))
			return false;
	for (char **each = budget_options; each && *each; each++)
		if (!budgets_add_file(judging->budgets, *each, error))
			return false;
	for (char **each = rule_options; each && *each; each++)
		if (!budgets_add_rule(judging->budgets, *each, "--fail-if", error))
			return false;
	gate->ignored = ignore_options;
	if (floor_option)
		gate->machine_floor = 0;
	judging->budgets_only = budgets_only_option;
	if (judging->budgets_only && !judging->budgets->len)
		return fail(error, "--budgets-only needs a rule: give --budget or --fail-if");
	return parse_share("min-effect", effect_option, &gate->least_effect, error) &&
	       parse_share("resolution", resolution_option, &gate->resolution, error) &&
	       parse_share("noise-floor", floor_option, &gate->noise_floor, error);
}

bool judging_parse(struct judging *judging, struct syntax syntax, int argc, char **argv,
		   GError **error)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(GOptionEntry));

	*judging = (struct judging){.gate = GATE_DEFAULTS, .budgets = budgets_new()};
	for (const GOptionEntry *entry = syntax.entries; entry->long_name; entry++)
		g_array_append_vals(entries, entry, 1);
	g_array_append_vals(entries, gate_entries, G_N_ELEMENTS(gate_entries));
	syntax.entries = (const GOptionEntry *)entries->data;
	syntax.analyses = true;
	if (!options_parse(&judging->options, &syntax, argc, argv, error))
		return false;
	judging->options.run.without_baseline = false;
	return parse_gate(judging, error);
}

void judging_clear(struct judging *judging)
{
	g_array_unref(judging->budgets);
}

static bool check_names(const struct judging *judging, const GPtrArray *digests, bool has_base,
			GError **error)
{
	if (!digests->len)
		return true;
	for (char **each = judging->gate.ignored; each && *each; each++)
		if (!metric_pattern_check(*each, "--ignore", digests, error))
			return false;
	return budgets_check(judging->budgets, digests, has_base, error);
}

bool judging_check(const struct judging *judging, const GPtrArray *paths, GError **error)
{
	g_autoptr(GPtrArray) digests = g_ptr_array_new_with_free_func(digest_free);
	g_autoptr(GPtrArray) remarks = g_ptr_array_new_with_free_func(g_free);

	if (!judging->budgets->len && !judging->gate.ignored)
		return true;
	return side_load(digests, paths, &(struct loading){&judging->options.run, remarks, remarks},
			 error) &&
	       check_names(judging, digests, true, error);
}

/* CSV has a place for the metrics alone. */
static void print_remarks(const struct ruling *ruling)
{
	fflush(stdout);
	if (ruling_is_simulated(ruling))
		message_print("these figures are simulated");
	messages_print(ruling->comparison->reasons);
	messages_print(ruling->comparison->notes);
	for (size_t i = 0; i < ruling->budgets->len; i++) {
		const struct budget *budget = &g_array_index(ruling->budgets, struct budget, i);
		g_autofree char *text =
			g_strdup_printf("budget %s: %s (%s)", outcome_name(budget->outcome),
					budget->rule, budget->finding);

		message_print(text);
	}
}

static int rule(struct judging *judging, GPtrArray *const sides[SIDES], bool has_base,
		const struct loading *loading)
{
	struct comparison comparison;
	struct ruling ruling = {&comparison, judging->budgets, has_base, judging->budgets_only};

	/* The runs that did work would pass for a side of which some did none. */
	if (loading->empties->len)
		g_ptr_array_set_size(sides[SIDE_BASE], 0);
	comparison_init(&comparison, sides, &judging->gate);
	g_ptr_array_extend(comparison.reasons, loading->empties, (GCopyFunc)(void *)g_strdup, NULL);
	g_ptr_array_extend(comparison.notes, loading->notes, (GCopyFunc)(void *)g_strdup, NULL);
	budgets_judge(judging->budgets, &comparison);
	ruling_render(&ruling, judging->options.format, stdout);
	if (judging->options.format == FORMAT_CSV)
		print_remarks(&ruling);

	int status = ruling_status(&ruling);

	comparison_clear(&comparison);
	return status;
}

int judging_run(struct judging *judging, GPtrArray *const paths[SIDES], GError **error)
{
	g_autoptr(GPtrArray) base = g_ptr_array_new_with_free_func(digest_free);
	g_autoptr(GPtrArray) head = g_ptr_array_new_with_free_func(digest_free);
	g_autoptr(GPtrArray) empties = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) both = g_ptr_array_new();
	const struct loading loading = {&judging->options.run, empties, notes};
	bool has_base = paths[SIDE_BASE]->len;

	if (!side_load(base, paths[SIDE_BASE], &loading, error) ||
	    !side_load(head, paths[SIDE_HEAD], &loading, error))
		return EXIT_USAGE;
	g_ptr_array_extend(both, head, NULL, NULL);
	g_ptr_array_extend(both, base, NULL, NULL);
	if (!check_names(judging, both, has_base, error))
		return EXIT_USAGE;
	return rule(judging, (GPtrArray *[]){base, head}, has_base, &loading);
}

/* The paths after --base, those after --head, and those before either. */
static GPtrArray *paths[SIDES + 1];
static int filling = SIDES;

static gboolean take_path(const char *option, const char *path, G_GNUC_UNUSED void *data,
			  G_GNUC_UNUSED GError **error)
{
	if (*option)
		filling = strcmp(option, "--head") == 0 ? SIDE_HEAD : SIDE_BASE;
	g_ptr_array_add(paths[filling], g_strdup(path));
	return TRUE;
}

static bool settle_paths(const struct judging *judging, GError **error)
{
	GPtrArray *bare = paths[SIDES];

	if (filling == SIDES && bare->len && bare->len <= SIDES) {
		g_ptr_array_add(paths[SIDE_HEAD], g_ptr_array_steal_index(bare, bare->len - 1));
		if (bare->len)
			g_ptr_array_add(paths[SIDE_BASE], g_ptr_array_steal_index(bare, 0));
	}
	return (!bare->len && paths[SIDE_HEAD]->len &&
		(paths[SIDE_BASE]->len || judging->budgets->len)) ||
	       fail(error,
		    "usage: gputap diff BASE HEAD, or gputap diff --base PATH... --head PATH...");
}

int verb_diff(int argc, char **argv, GError **error)
{
	static const GOptionEntry entries[] = {
		{"base", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
		 "The runs before the change", "PATH..."},
		{"head", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
		 "The runs after it", "PATH..."},
		{G_OPTION_REMAINING, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_path,
		 NULL, NULL},
		{0},
	};
	static const struct syntax syntax = {
		.arguments = "BASE HEAD",
		.summary = "Compare runs: logs, directories of them, traces or saved JSON reports. "
			   "With HEAD alone,\n"
			   "check the budgets. Exits 0 if fine, 1 on a regression or an exceeded "
			   "budget, and 3 if\n"
			   "inconclusive or not comparable.",
		.optional = true,
		.entries = entries,
	};
	struct judging judging;
	int status = EXIT_USAGE;

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		paths[i] = g_ptr_array_new_with_free_func(g_free);
	if (judging_parse(&judging, syntax, argc, argv, error) && settle_paths(&judging, error))
		status = judging_run(&judging, paths, error);
	judging_clear(&judging);
	return status;
}
