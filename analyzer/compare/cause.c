#include "compare/cause.h"

#include <string.h>

#include "compare/fates.h"

/* Of the change; a kernel that is slower or faster by less gets no line. */
#define SHARE_LEAST 0.02

static void line_clear(void *line)
{
	g_free(((struct line *)line)->name);
}

/* 0 if not known. */
static double calls_change(const struct line *line)
{
	double change = line->calls[SIDE_HEAD] - line->calls[SIDE_BASE];

	return isnan(change) ? 0 : change;
}

static int line_compare(const void *first, const void *second, void *direction)
{
	const struct line *a = first, *b = second;
	double lead = a->change_s != b->change_s ? a->change_s - b->change_s
						 : calls_change(a) - calls_change(b);

	if (lead)
		return lead * *(double *)direction > 0 ? -1 : 1;
	return strcmp(a->name, b->name);
}

void lines_sort(GArray *lines, double change_s)
{
	double direction = change_s < 0 ? -1 : 1;

	g_array_sort_with_data(lines, line_compare, &direction);
}

/* The time that the verdict rests on; or, if it rests on something else, that of the same steps. */
static const struct change *change_to_explain(const struct comparison *comparison)
{
	const struct change *change = comparison->decisive, *time;

	if (!change || change->measure < MEASURE_TIMES)
		return change;
	time = comparison_find(comparison, change->series, MEASURE_MEDIAN);
	return time ? time : comparison_change(comparison, 0);
}

static double slice_change(const struct cause *cause, double share[SIDES][SLICE_COUNT], int slice)
{
	return share[SIDE_HEAD][slice] * cause->time_s[SIDE_HEAD] -
	       share[SIDE_BASE][slice] * cause->time_s[SIDE_BASE];
}

static void add_part(struct cause *cause, double share[SIDES][SLICE_COUNT], enum part part)
{
	struct line line = {g_strdup(part_name(part)), .calls = {NAN, NAN},
			    .change_s = slice_change(cause, share, part)};
	double most = fabs(line.change_s) >= SHARE_LEAST * fabs(cause->change_s) ? 0.5 : INFINITY;

	for (int side = 0; side < SIDES; side++)
		line.time_s[side] = share[side][part] * cause->time_s[side];
	for (int detail = 0; detail < DETAIL_COUNT; detail++) {
		double own = slice_change(cause, share, PART_COUNT + detail) / line.change_s;

		if (detail_part(detail) == part && own > most) {
			most = own;
			line.kind = detail_words(detail);
		}
	}
	g_array_append_val(cause->lines[VIEW_LEDGER], line);
}

/* Fills in the times too. The lines are in the order of the parts. */
static void split_ledger(struct cause *cause, const struct comparison *comparison)
{
	const struct pairing *pairing = &comparison->pairings[cause->change->series];
	const struct estimate *estimate = &cause->change->estimate;
	double share[SIDES][SLICE_COUNT] = {0}, tokens = 0;

	for (size_t run = 0; run < pairing_runs(pairing); run++) {
		enum side side = run >= pairing->runs[SIDE_BASE];
		struct pooled pooled = pairing_pool(pairing, cause->change->measure, run);

		tokens += pooled.tokens / pairing_runs(pairing);
		for (int slice = 0; slice < SLICE_COUNT; slice++)
			share[side][slice] += pooled.share[slice] / pairing->runs[side];
	}
	cause->per_token = comparison_counts_tokens(comparison, cause->change->series);
	tokens = cause->per_token ? tokens : 1;
	for (int side = 0; side < SIDES; side++) {
		double value = side == SIDE_BASE ? estimate->base : estimate->head;

		cause->time_s[side] =
			cause->change->unit == UNIT_TOKENS_PER_S ? 1 / value : value / tokens;
	}
	cause->change_s = cause->time_s[SIDE_HEAD] - cause->time_s[SIDE_BASE];
	for (int part = 0; part < PART_COUNT; part++)
		add_part(cause, share, part);
}

static void add_item(struct cause *cause, enum view view, const struct fate *fate, double tokens)
{
	struct line line = {.kind = fate->kind};

	for (int side = 0; side < SIDES; side++) {
		line.calls[side] = fate->calls[side];
		line.time_s[side] = fate->time_s[side] / tokens;
	}
	line.change_s = line.time_s[SIDE_HEAD] - line.time_s[SIDE_BASE];
	if (view == VIEW_KERNELS && !isnan(line.change_s))
		cause->timed_s += line.time_s[SIDE_HEAD] * fate->coverage;
	if (!line.kind || (line.calls[SIDE_BASE] == line.calls[SIDE_HEAD] &&
			   fabs(line.change_s) < SHARE_LEAST * fabs(cause->change_s)))
		return;
	line.name = g_strdup(fate->name);
	line.change_s = isnan(line.change_s) ? 0 : line.change_s;
	g_array_append_val(cause->lines[view], line);
}

static int size_compare(const void *first, const void *second)
{
	const struct line *a = first, *b = second;

	if (fabs(a->change_s) != fabs(b->change_s))
		return fabs(a->change_s) > fabs(b->change_s) ? -1 : 1;
	if (fabs(calls_change(a)) != fabs(calls_change(b)))
		return fabs(calls_change(a)) > fabs(calls_change(b)) ? -1 : 1;
	return strcmp(a->name, b->name);
}

/* Keeps the largest changes, and gives the rest a line. */
static void fold_items(const struct cause *cause, GArray *lines, size_t limit)
{
	struct line rest = {g_strdup("(all else)"), .calls = {NAN, NAN},
			    .change_s = cause->change_s};
	size_t kept = 0;

	memcpy(rest.time_s, cause->time_s, sizeof(rest.time_s));
	g_array_sort(lines, size_compare);
	for (; kept < MIN(lines->len, limit); kept++) {
		const struct line *line = &g_array_index(lines, struct line, kept);

		rest.change_s -= line->change_s;
		for (int side = 0; side < SIDES && line->change_s; side++)
			rest.time_s[side] -= line->time_s[side];
	}
	g_array_set_size(lines, kept);
	lines_sort(lines, cause->change_s);
	g_array_append_val(lines, rest);
}

static void split_items(struct cause *cause, const struct comparison *comparison,
			enum item_kind kind, double tokens)
{
	g_autoptr(GArray) fates =
		fates_find(comparison->sides, comparison->pairings, kind, cause->change->series);

	for (size_t i = 0; i < fates->len; i++)
		add_item(cause, kind == ITEM_KERNEL ? VIEW_KERNELS : VIEW_MODULES,
			 &g_array_index(fates, struct fate, i), tokens);
}

/* Kernels and modules are kept for all steps of a phase, matched or not. */
static double tokens_per_step(const struct comparison *comparison, enum series series)
{
	const struct pairing *pairing = &comparison->pairings[series_of_steps(series)];

	return (pairing->tokens[SIDE_BASE] + pairing->tokens[SIDE_HEAD]) /
	       (pairing->steps[SIDE_BASE] + pairing->steps[SIDE_HEAD]);
}

void cause_init(struct cause *cause, const struct comparison *comparison, size_t limit)
{
	*cause = (struct cause){.change = change_to_explain(comparison)};
	for (int view = 0; view < VIEW_COUNT; view++) {
		cause->lines[view] = g_array_new(FALSE, FALSE, sizeof(struct line));
		g_array_set_clear_func(cause->lines[view], line_clear);
	}
	if (!cause->change)
		return;
	split_ledger(cause, comparison);

	double tokens = tokens_per_step(comparison, cause->change->series);

	for (int kind = 0; kind < ITEM_KINDS; kind++)
		split_items(cause, comparison, kind, cause->per_token && tokens > 0 ? tokens : 1);
	lines_sort(cause->lines[VIEW_KERNELS], cause->change_s);
	cause_blame(cause, comparison);
	lines_sort(cause->lines[VIEW_LEDGER], cause->change_s);
	for (int view = VIEW_MODULES; view < VIEW_COUNT; view++)
		fold_items(cause, cause->lines[view], limit);
}

void cause_clear(struct cause *cause)
{
	for (int view = 0; view < VIEW_COUNT; view++)
		g_array_unref(cause->lines[view]);
}
