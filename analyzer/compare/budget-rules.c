/* Reads rules, and holds them against the metrics that exist. */
#include "compare/budget.h"

#include <string.h>

#include "error.h"
#include "read/text-file.h"

#define LINE_LIMIT 10000
#define NAME_LIMIT 128
#define EXAMPLES "as in 'ttft.p50 > 200ms' or 'decode.tokens_per_s < -5%%'"

static void budget_clear(void *data)
{
	struct budget *budget = data;

	g_free(budget->rule);
	g_free(budget->origin);
	g_free(budget->metric);
	g_free(budget->finding);
}

GArray *budgets_new(void)
{
	GArray *budgets = g_array_new(FALSE, FALSE, sizeof(struct budget));

	g_array_set_clear_func(budgets, budget_clear);
	return budgets;
}

static bool apply_suffix(struct budget *budget, const char *suffix)
{
	static const struct {
		const char *name;
		double factor;
	} prefixes[] = {
		{"", 1},     {"n", 1e-9},    {"u", 1e-6},    {"\u00b5", 1e-6}, {"\u03bc", 1e-6},
		{"m", 1e-3}, {"k", 1e3},     {"K", 1e3},     {"M", 1e6},       {"G", 1e9},
		{"T", 1e12}, {"Ki", 0x1p10}, {"Mi", 0x1p20}, {"Gi", 0x1p30},   {"Ti", 0x1p40},
	};
	static const struct {
		const char *symbol;
		enum unit unit;
	} units[] = {
		{"s", UNIT_SECONDS},
		{"B", UNIT_BYTES},
		{"B/s", UNIT_BYTES_PER_S},
		{"J", UNIT_JOULES},
		{"W", UNIT_WATTS},
		{"Hz", UNIT_HERTZ},
		{"tokens/s", UNIT_TOKENS_PER_S},
		{"C", UNIT_CELSIUS},
	};

	budget->unit = -1;
	budget->percent = strcmp(suffix, "%") == 0;
	budget->limit /= budget->percent ? 100 : 1;
	for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(units); j++) {
			bool of_bytes = units[j].symbol[0] == 'B';

			if (!g_str_has_prefix(suffix, prefixes[i].name) ||
			    strcmp(suffix + strlen(prefixes[i].name), units[j].symbol) != 0 ||
			    (of_bytes && prefixes[i].factor < 1))
				continue;
			budget->limit *= prefixes[i].factor;
			budget->unit = units[j].unit;
		}
	}
	return !*suffix || budget->percent || budget->unit >= 0;
}

bool budgets_add_rule(GArray *budgets, const char *rule, const char *origin, GError **error)
{
	g_autofree char *valid = g_utf8_make_valid(rule, -1);
	g_autoptr(GRegex) form = g_regex_new(
		"^\\s*([^\\s<>=]+)\\s*([<>])(=?)\\s*([-+]?)\\s*"
		"((?:[0-9]+\\.?[0-9]*|\\.[0-9]+)(?:[eE][-+]?[0-9]+)?)\\s*([^\\s0-9,.]*)\\s*$",
		0, 0, NULL);
	g_auto(GStrv) part = g_regex_split(form, valid, 0);

	if (g_strv_length(part) < 8)
		return fail(error,
			    "%s: '%s' is no rule; give a metric, < or >, and a number, " EXAMPLES,
			    origin, g_strstrip(valid));

	struct budget budget = {
		.above = *part[2] == '>',
		.or_equal = *part[3],
		.relative = *part[4],
		.limit = g_ascii_strtod(part[5], NULL) * (*part[4] == '-' ? -1 : 1),
	};

	if (!apply_suffix(&budget, part[6]) || !isfinite(budget.limit))
		return fail(error,
			    "%s: %s%s is no limit; units are such as ms, GB, GiB/s, J and %%",
			    origin, part[5], part[6]);
	budget.rule = g_strdup(g_strstrip(valid));
	budget.origin = g_strdup(origin);
	budget.metric = g_strdup(part[1]);
	g_array_append_val(budgets, budget);
	return true;
}

bool budgets_add_file(GArray *budgets, const char *path, GError **error)
{
	g_autofree char *text = text_file_read(path, error);
	size_t before = budgets->len;

	if (!text)
		return false;

	g_autofree char *plain = g_utf8_normalize(text, -1, G_NORMALIZE_NFKC);
	g_auto(GStrv) lines = g_regex_split_simple("\\R", plain, 0, 0);

	for (size_t i = 0; lines[i]; i++) {
		g_autofree char *origin = g_strdup_printf("%s:%zu", path, i + 1);

		if (i == LINE_LIMIT)
			return fail(error, "%s: has over %d lines", path, LINE_LIMIT);
		*strchrnul(lines[i], '#') = '\0';
		if (*g_strstrip(lines[i]) && !budgets_add_rule(budgets, lines[i], origin, error))
			return false;
	}
	return budgets->len > before ||
	       fail(error, "%s: holds no rule; write one a line, " EXAMPLES, path);
}

/* Insertions, deletions and changes of a letter, whatever its case. */
static size_t edit_distance(const char *from, const char *to)
{
	size_t length = MIN(strlen(to), NAME_LIMIT), row[NAME_LIMIT + 1];

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (size_t i = 0; from[i] && i < NAME_LIMIT; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t changed = diagonal + (g_ascii_tolower(from[i]) != to[j - 1]);

			diagonal = row[j];
			row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

/* A name that holds all that was typed is nearer than its length suggests; and decode is the phase
 * that is meant where none is given. */
static double remoteness(const char *typed, const char *name)
{
	double distance = edit_distance(typed, name);
	bool favoured = g_str_has_prefix(name, "decode.") || g_str_has_suffix(name, ".p50");

	if (strstr(name, typed))
		distance = 1 + distance / NAME_LIMIT;
	return distance - (favoured ? 0.25 : 0);
}

/* The reading of a metric that the pattern matches; else NULL, with the nearest name in `error`. */
static const struct reading *find_metric(const char *pattern, bool literal, const char *origin,
					 const GPtrArray *digests, GError **error)
{
	const char *nearest = "";
	double least = INFINITY;

	for (size_t i = 0; i < digests->len; i++) {
		GHashTableIter iterator;
		void *name, *reading;

		g_hash_table_iter_init(&iterator, ((struct digest *)digests->pdata[i])->readings);
		while (g_hash_table_iter_next(&iterator, &name, &reading)) {
			double distance = remoteness(pattern, name);

			if (literal ? g_str_equal(pattern, name)
				    : g_pattern_match_simple(pattern, name))
				return reading;
			if (distance < least || (distance == least && strcmp(name, nearest) < 0)) {
				least = distance;
				nearest = name;
			}
		}
	}
	g_set_error(error, GPUTAP_ERROR, 0, "%s: there is no metric %s; did you mean %s?", origin,
		    pattern, nearest);
	return NULL;
}

bool metric_pattern_check(const char *pattern, const char *origin, const GPtrArray *digests,
			  GError **error)
{
	if (!g_utf8_validate(pattern, -1, NULL))
		return fail(error, "%s: the pattern is not UTF-8 text", origin);
	return find_metric(pattern, false, origin, digests, error);
}

static bool budget_check(const struct budget *budget, const GPtrArray *digests, bool has_base,
			 GError **error)
{
	const struct reading *reading =
		find_metric(budget->metric, true, budget->origin, digests, error);

	if (!reading)
		return false;
	if (budget->unit >= 0 && budget->unit != (int)reading->unit)
		return fail(error, "%s: the unit of %s is %s, not %s", budget->origin,
			    budget->metric, unit_name(reading->unit), unit_name(budget->unit));
	if (budget->percent && !budget->relative && reading->unit != UNIT_RATIO)
		return fail(error,
			    "%s: %s is no ratio; a change from the base takes a sign, as in %s %s",
			    budget->origin, budget->metric, budget->metric,
			    budget->above ? "> +5%" : "< -5%");
	return has_base || !budget->relative ||
	       fail(error, "%s: '%s' limits a change, so it needs a base", budget->origin,
		    budget->rule);
}

bool budgets_check(const GArray *budgets, const GPtrArray *digests, bool has_base, GError **error)
{
	for (size_t i = 0; i < budgets->len; i++)
		if (!budget_check(&g_array_index(budgets, struct budget, i), digests, has_base,
				  error))
			return false;
	return true;
}
