#include "export/choice.h"

#include <inttypes.h>
#include <string.h>

#include "error.h"
#include "read/decimal.h"

static bool parse_step(const char *text, uint64_t *step)
{
	return !*text || g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, step, NULL);
}

static bool parse_steps(struct choice *choice, const char *text, GError **error)
{
	g_auto(GStrv) ends = g_strsplit_set(text, "-:", 2);

	choice->by_steps = true;
	choice->last_step = INT64_MAX;
	return (*text && parse_step(ends[0], &choice->first_step) &&
		parse_step(ends[1] ? ends[1] : ends[0], &choice->last_step) &&
		choice->first_step <= choice->last_step) ||
	       fail(error, "--steps %s: give a step or the first and the last, as in 7 or 10-20",
		    text);
}

static bool parse_time(const char *text, int64_t *time_ns)
{
	static const struct {
		const char *unit;
		int power;
	} units[] = {{"", 9}, {"s", 9}, {"ms", 6}, {"us", 3}, {"ns", 0}};
	size_t length = strspn(text, "0123456789.");
	struct decimal number;

	for (size_t i = 0; *text && i < G_N_ELEMENTS(units); i++)
		if (!strcmp(text + length, units[i].unit))
			return decimal_parse(text, length, &number) &&
			       decimal_scale(number, units[i].power, time_ns);
	return !*text;
}

static bool parse_window(struct choice *choice, const char *text, GError **error)
{
	g_auto(GStrv) ends = g_strsplit_set(text, "-:", 2);

	choice->by_time = true;
	choice->to_ns = DECIMAL_LIMIT;
	return (g_strv_length(ends) == 2 && parse_time(ends[0], &choice->from_ns) &&
		parse_time(ends[1], &choice->to_ns) && choice->from_ns < choice->to_ns) ||
	       fail(error,
		    "--window %s: give two times since the first GPU work, as in 1.5s-2s or "
		    "0-300ms",
		    text);
}

bool choice_parse(struct choice *choice, const char *steps, const char *window, GError **error)
{
	*choice = (struct choice){0};
	if (steps && window)
		return fail(error, "give --steps or --window, not both");
	return steps ? parse_steps(choice, steps, error)
		     : !window || parse_window(choice, window, error);
}

struct search {
	const struct choice *choice;
	GHashTable *spans; /* process -> struct export_span */
	uint64_t most_steps;
};

static void take_step(void *data, const struct step *step)
{
	struct search *search = data;
	uint64_t index = step->index;
	struct export_span own = {step->window->start_ns, step->window->end_ns};
	struct export_span *span = g_hash_table_lookup(search->spans, step->engine->process);

	search->most_steps = MAX(search->most_steps, index + 1);
	if (index < search->choice->first_step || index > search->choice->last_step)
		return;
	if (span)
		*span = (struct export_span){MIN(span->from_ns, own.from_ns),
					     MAX(span->to_ns, own.to_ns)};
	else
		g_hash_table_insert(search->spans, (void *)step->engine->process,
				    g_memdup2(&own, sizeof(own)));
}

static bool add_step_spans(GArray *spans, const struct search *search, const struct run *run,
			   GError **error)
{
	for (size_t i = 0; i < run->processes->len; i++)
		g_array_append_vals(spans,
				    g_hash_table_lookup(search->spans, run->processes->pdata[i])
					    ?: &(struct export_span){0},
				    1);
	return g_hash_table_size(search->spans) ||
	       fail(error, "--steps: the run has %" PRIu64 " steps, numbered from 0",
		    search->most_steps);
}

static bool add_time_spans(GArray *spans, const struct choice *choice, const struct run *run,
			   GError **error)
{
	int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;

	for (size_t i = 0; i < run->processes->len; i++) {
		const struct process *process = run->processes->pdata[i];

		if (process->worked) {
			first_ns = MIN(first_ns, process->first_ns + process->realtime_offset_ns);
			last_ns = MAX(last_ns, process->last_ns + process->realtime_offset_ns);
		}
	}
	for (size_t i = 0; i < run->processes->len; i++) {
		int64_t zero_ns =
			first_ns - ((struct process *)run->processes->pdata[i])->realtime_offset_ns;

		zero_ns = MIN(zero_ns, 2 * DECIMAL_LIMIT);
		g_array_append_vals(
			spans,
			(&(struct export_span){zero_ns + choice->from_ns, zero_ns + choice->to_ns}),
			1);
	}
	return choice->from_ns < last_ns - first_ns ||
	       fail(error, "--window: the run's GPU work ends after %g s",
		    (last_ns - first_ns) / 1e9);
}

GArray *choice_spans(const struct choice *choice, const struct inputs *inputs,
		     struct run_options options, GError **error)
{
	g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct export_span));
	g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct search search = {choice, by_process, 0};

	if (!choice->by_steps && !choice->by_time)
		return g_steal_pointer(&spans);
	options.sink = take_step;
	options.data = &search;

	struct run *run = run_analyse(inputs, &options, error);

	if (!run)
		return NULL;

	bool found = choice->by_steps ? add_step_spans(spans, &search, run, error)
				      : add_time_spans(spans, choice, run, error);

	run_free(run);
	return found ? g_steal_pointer(&spans) : NULL;
}
