/* The status, the summary, and the outputs for programs: JSON and CSV. */
#include "compare/ruling.h"

#include "compare/cause.h"
#include "compare/wording.h"

#define JSON_ITEMS 100

static const struct budget *first_with(const GArray *budgets, enum outcome outcome)
{
	for (size_t i = 0; i < budgets->len; i++)
		if (g_array_index(budgets, struct budget, i).outcome == outcome)
			return &g_array_index(budgets, struct budget, i);
	return NULL;
}

int ruling_status(const struct ruling *ruling)
{
	const struct comparison *comparison = ruling->comparison;
	enum verdict verdict = comparison->verdict;

	if (first_with(ruling->budgets, OUTCOME_EXCEEDED) ||
	    (verdict == VERDICT_WORSE && !ruling->budgets_only))
		return EXIT_REGRESSION;
	if (first_with(ruling->budgets, OUTCOME_UNDECIDED) || comparison->reasons->len ||
	    (verdict == VERDICT_INCONCLUSIVE && !ruling->budgets_only))
		return EXIT_INCONCLUSIVE;
	return EXIT_SUCCESS;
}

bool ruling_is_simulated(const struct ruling *ruling)
{
	for (int side = 0; side < SIDES; side++)
		for (size_t i = 0; i < ruling->comparison->sides[side]->len; i++)
			if (((const struct digest *)ruling->comparison->sides[side]->pdata[i])
				    ->simulated)
				return true;
	return false;
}

static void append_comparison(GString *text, const struct comparison *comparison,
			      const struct cause *cause)
{
	const struct change *change = comparison->decisive;

	g_string_append_printf(text, "%s: ", verdict_name(comparison->verdict));
	if (!change) {
		g_string_append(text, comparison->reasons->pdata[0]);
		return;
	}

	g_autofree char *words = estimate_words(&change->estimate, change->unit);

	g_string_append_printf(text, "%s %s", change->name, words);
	if (cause->lines[VIEW_CAUSES]->len && cause_line(cause, VIEW_CAUSES, 0)->kind)
		g_string_append_printf(text, "; %s", cause_line(cause, VIEW_CAUSES, 0)->name);
	else if (comparison->verdict == VERDICT_INCONCLUSIVE)
		g_string_append(text, "; too noisy to tell, so add runs");
	else if (change->estimate.hopeful)
		g_string_append(text, "; it may be better, but a machine can move a run that far, "
				      "so add runs");
	else if (comparison->verdict == VERDICT_SAME && change->estimate.method != METHOD_FLOOR &&
		 change->estimate.high > comparison->gate.resolution)
		g_string_append_printf(text, "; at most %+.1f%% with %g%% confidence",
				       100 * change->estimate.ruled_out, 100 * (1 - MISSES));
}

char *ruling_summary(const struct ruling *ruling, const struct cause *cause)
{
	const struct comparison *comparison = ruling->comparison;
	const struct budget *budget = first_with(ruling->budgets, OUTCOME_EXCEEDED);
	GString *text = g_string_new(NULL);

	if (!budget && !comparison->reasons->len)
		budget = first_with(ruling->budgets, OUTCOME_UNDECIDED);
	if (budget)
		g_string_printf(text, "budget %s: %s (%s)", outcome_name(budget->outcome),
				budget->rule, budget->finding);
	if (ruling->has_base || comparison->reasons->len) {
		g_string_append(text, budget ? ". Against the base, " : "");
		append_comparison(text, comparison, cause);
	} else if (!budget) {
		g_string_append(text, "every budget is met");
	}
	return g_string_free(text, FALSE);
}

static void put_texts(struct json_writer *json, const char *key, const GPtrArray *texts)
{
	json_open_array(json, key);
	for (size_t i = 0; i < texts->len; i++)
		json_put_text(json, NULL, texts->pdata[i]);
	json_close_array(json);
}

static void put_side(struct json_writer *json, const struct comparison *comparison, enum side side)
{
	json_open_array(json, side_name(side));
	for (size_t i = 0; i < comparison->sides[side]->len; i++) {
		const struct digest *digest = comparison->sides[side]->pdata[i];

		json_open_object(json, NULL);
		json_put_text(json, "path", digest->label);
		json_put_text(json, "run", digest->run);
		json_put_text(json, "devices", digest->devices);
		json_close_object(json);
	}
	json_close_array(json);
}

static void put_change(struct json_writer *json, const struct comparison *comparison,
		       const struct change *change)
{
	const struct estimate *estimate = &change->estimate;
	const struct sample *sample = change->samples;

	json_open_object(json, change->name);
	json_put_text(json, "verdict", verdict_name(estimate->verdict));
	json_put_bool(json, "gated", change->gated);
	json_put_text(json, "unit", unit_name(change->unit));
	json_put_number(json, "base", estimate->base);
	json_put_number(json, "head", estimate->head);
	json_put_number(json, "change", estimate->change);
	json_put_number(json, "low", estimate->low);
	json_put_number(json, "high", estimate->high);
	json_put_text(json, "method", method_name(estimate->method));
	json_put_number(json, "p_value", estimate->p_value);
	json_put_number(json, "alpha", change->test.alpha);
	json_put_number(json, "degrees_of_freedom", estimate->degrees);
	for (int side = 0; side < SIDES; side++) {
		json_open_array(json, side == SIDE_BASE ? "base_values" : "head_values");
		for (size_t i = 0; i < comparison->sides[side]->len; i++)
			json_put_number(json, NULL, sample++->value);
		json_close_array(json);
	}
	json_close_object(json);
}

static void put_line(struct json_writer *json, enum view view, const struct line *line)
{
	json_open_object(json, NULL);
	json_put_text(json, "name", line->name);
	json_put_text(json, "kind", line->kind);
	json_put_number(json, "change", line->change_s);
	if (view != VIEW_CAUSES) {
		json_put_number(json, "base", line->time_s[SIDE_BASE]);
		json_put_number(json, "head", line->time_s[SIDE_HEAD]);
	}
	if (view >= VIEW_MODULES) {
		json_put_number(json, "base_calls", line->calls[SIDE_BASE]);
		json_put_number(json, "head_calls", line->calls[SIDE_HEAD]);
	}
	json_close_object(json);
}

static void put_cause(struct json_writer *json, const struct cause *cause)
{
	static const char *const keys[VIEW_COUNT] = {"causes", "ledger", "modules", "kernels"};

	if (!cause->change) {
		json_put_text(json, "cause", NULL);
		return;
	}
	json_open_object(json, "cause");
	json_put_text(json, "metric", cause->change->name);
	json_put_text(json, "per", cause->per_token ? "token" : "step");
	json_put_number(json, "base", cause->time_s[SIDE_BASE]);
	json_put_number(json, "head", cause->time_s[SIDE_HEAD]);
	json_put_number(json, "change", cause->change_s);
	for (int view = 0; view < VIEW_COUNT; view++) {
		json_open_array(json, keys[view]);
		for (size_t i = 0; i < cause->lines[view]->len; i++)
			put_line(json, view, cause_line(cause, view, i));
		json_close_array(json);
	}
	json_close_object(json);
}

static void put_budgets(struct json_writer *json, const GArray *budgets)
{
	json_open_array(json, "budgets");
	for (size_t i = 0; i < budgets->len; i++) {
		const struct budget *budget = &g_array_index(budgets, struct budget, i);

		json_open_object(json, NULL);
		json_put_text(json, "rule", budget->rule);
		json_put_text(json, "metric", budget->metric);
		json_put_text(json, "outcome", outcome_name(budget->outcome));
		json_put_number(json, "limit", budget->limit);
		json_put_number(json, "value", budget->value);
		json_put_text(json, "finding", budget->finding);
		json_close_object(json);
	}
	json_close_array(json);
}

static void render_json(const struct ruling *ruling, FILE *out)
{
	const struct comparison *comparison = ruling->comparison;
	struct json_writer *json = json_writer_new(out);
	struct cause cause;

	cause_init(&cause, comparison, JSON_ITEMS);

	g_autofree char *summary = ruling_summary(ruling, &cause);

	json_open_object(json, NULL);
	json_put_integer(json, "schema", SCHEMA_VERSION);
	json_put_text(json, "verdict", ruling->has_base ? verdict_name(comparison->verdict) : NULL);
	json_put_integer(json, "status", ruling_status(ruling));
	json_put_text(json, "summary", summary);
	json_put_bool(json, "simulated", ruling_is_simulated(ruling));
	put_texts(json, "reasons", comparison->reasons);
	put_cause(json, &cause);
	json_open_object(json, "metrics");
	for (size_t i = 0; i < comparison->changes->len; i++)
		put_change(json, comparison, comparison_change(comparison, i));
	json_close_object(json);
	put_budgets(json, ruling->budgets);
	for (int side = 0; side < SIDES; side++)
		put_side(json, comparison, side);
	put_texts(json, "notes", comparison->notes);
	json_close_object(json);
	json_writer_free(json);
	cause_clear(&cause);
}

static void render_csv(const struct comparison *comparison, FILE *out)
{
	static const struct column columns[] = {
		{"metric", NULL, CELL_TEXT, 0},	  {"verdict", NULL, CELL_TEXT, 0},
		{"gated", NULL, CELL_FLAG, 0},	  {"unit", NULL, CELL_TEXT, 0},
		{"base", NULL, CELL_NUMBER, 0},	  {"head", NULL, CELL_NUMBER, 0},
		{"change", NULL, CELL_NUMBER, 0}, {"low", NULL, CELL_NUMBER, 0},
		{"high", NULL, CELL_NUMBER, 0},	  {"p_value", NULL, CELL_NUMBER, 0},
	};
	struct table *table = table_new(FORMAT_CSV, out, NULL, columns, G_N_ELEMENTS(columns));

	for (size_t i = 0; i < comparison->changes->len; i++) {
		const struct change *change = comparison_change(comparison, i);
		const struct estimate *estimate = &change->estimate;
		const union cell cells[] = {
			{.text = change->name},	      {.text = verdict_name(estimate->verdict)},
			{.flag = change->gated},      {.text = unit_name(change->unit)},
			{.number = estimate->base},   {.number = estimate->head},
			{.number = estimate->change}, {.number = estimate->low},
			{.number = estimate->high},   {.number = estimate->p_value},
		};

		table_add(table, cells);
	}
	table_end(table);
}

void ruling_render(const struct ruling *ruling, enum format format, FILE *out)
{
	if (format == FORMAT_JSON)
		render_json(ruling, out);
	else if (format == FORMAT_CSV)
		render_csv(ruling->comparison, out);
	else
		ruling_render_for_people(ruling, format, out);
}
