#include "compare/cohort.h"
#include "gputap/order.h"

#include <math.h>

#define TOKEN_BITS 4
#define CONTEXT_BITS 2
#define CONTEXT_GRAIN 128
#define KEY_PART_LIMIT ((1 << 24) - 1)

const struct measure_kind measure_kinds[MEASURE_COUNT] = {
	{"median", "step_time.p50", 0, UNIT_SECONDS, false},
	{"mean", "step_time.mean", 0, UNIT_SECONDS, false},
	{"launches", "launches_per_step", 1, UNIT_COUNT, false},
	{"syncs", "syncs_per_step", 1, UNIT_COUNT, false},
	{"allocations", "allocations_per_step", 1, UNIT_COUNT, false},
	{"captures", "captures_per_step", 1, UNIT_COUNT, false},
	{"copied_bytes", "copied_bytes_per_step", SMALL_COPY_BYTES, UNIT_BYTES, false},
	{"pageable_bytes", "pageable_bytes_per_step", SMALL_COPY_BYTES, UNIT_BYTES, false},
	{"in_graphs", "steps_in_graphs", 1, UNIT_RATIO, true},
	/* Stalls move it a little, so by default it takes half of the steps. */
	{"ahead", "steps_ahead", 50, UNIT_RATIO, true},
};

const char *series_name(enum series series)
{
	if (series < SERIES_TTFT)
		return phase_name((enum phase)series);
	return series == SERIES_TTFT ? "ttft" : "gpu";
}

enum series series_named(const char *name)
{
	enum series series = 0;

	while (series < SERIES_COUNT && g_strcmp0(name, series_name(series)) != 0)
		series++;
	return series;
}

/* Rounds down to so many significant bits. */
static uint64_t coarsened(double value, unsigned bits)
{
	uint32_t whole = value > 0 ? MIN(value, KEY_PART_LIMIT) : 0;
	unsigned dropped = MAX(g_bit_storage(whole), bits) - bits;

	return whole >> dropped << dropped;
}

uint64_t cohort_key(enum series series, uint32_t model, double tokens, double context)
{
	return (uint64_t)series << 56 | (uint64_t)MIN(model, 255) << 48 |
	       coarsened(tokens, TOKEN_BITS) << 24 |
	       coarsened(context / CONTEXT_GRAIN, CONTEXT_BITS);
}

/* Lies between the two even after rounding, and so keeps their key. */
static double blend(double first, double second, double share)
{
	if (isnan(first) || isnan(second))
		return isnan(first) ? second : first;
	return first + (second - first) * share;
}

static void cohort_merge(struct cohort *sum, const struct cohort *other)
{
	double share = other->steps / (sum->steps + other->steps);

	for (int measure = 0; measure < MEASURE_COUNT; measure++) {
		if (isnan(other->value[measure]))
			continue;

		double own = isnan(sum->value[measure]) ? 1 : share;

		for (int part = 0; measure < MEASURE_TIMES && part < SLICE_COUNT; part++)
			sum->share[measure][part] =
				blend(sum->share[measure][part], other->share[measure][part], own);
		sum->value[measure] = blend(sum->value[measure], other->value[measure], own);
		/* Engines on one machine share its noise, so their errors do not average out. */
		sum->error[measure] = blend(sum->error[measure], other->error[measure], own);
	}
	sum->fast_s = blend(sum->fast_s, other->fast_s, share);
	sum->tokens = blend(sum->tokens, other->tokens, share);
	sum->context = blend(sum->context, other->context, share);
	sum->steps += other->steps;
	sum->blocks = MAX(sum->blocks, other->blocks);
}

void cohorts_add(GArray *cohorts, const struct cohort *cohort)
{
	uint64_t key = cohort_key_of(cohort);

	for (size_t i = 0; i < cohorts->len; i++) {
		struct cohort *other = &g_array_index(cohorts, struct cohort, i);

		if (other->series != cohort->series || cohort_key_of(other) != key)
			continue;
		if (other->cold == cohort->cold)
			cohort_merge(other, cohort);
		else if (other->cold)
			*other = *cohort;
		return;
	}
	g_array_append_vals(cohorts, cohort, 1);
}

static int key_compare(const void *first, const void *second)
{
	uint64_t a = cohort_key_of(first), b = cohort_key_of(second);

	return ORDER(a, b);
}

static int weight_compare(const void *first, const void *second)
{
	const struct cohort *a = first, *b = second;
	double a_s = fmax(a->steps * a->value[MEASURE_MEDIAN], 0);
	double b_s = fmax(b->steps * b->value[MEASURE_MEDIAN], 0);

	return a_s != b_s ? ORDER(b_s, a_s) : key_compare(a, b);
}

void cohorts_trim(GArray *cohorts, size_t limit)
{
	struct cohort *all = (struct cohort *)cohorts->data;
	size_t count[SERIES_COUNT] = {0}, kept = 0;

	g_array_sort(cohorts, weight_compare);
	for (size_t i = 0; i < cohorts->len; i++)
		if (count[all[i].series]++ < limit)
			all[kept++] = all[i];
	g_array_set_size(cohorts, kept);
	g_array_sort(cohorts, key_compare);
}
