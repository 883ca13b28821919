#include "compare/budget.h"

#include <string.h>

#include "compare/wording.h"

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = {"met", "exceeded", "undecided"};

	return names[outcome];
}

static bool breaks(const struct budget *budget, double value)
{
	/* A limit in other units is not the same double as the value that it names. */
	if (isfinite(value) && fabs(value - budget->limit) <= 1e-12 * fabs(budget->limit))
		return budget->or_equal;
	return budget->above ? value > budget->limit : value < budget->limit;
}

/* A report gives such a phase times of 0. Its counts of 0 are true, and so are the times of phases
 * that a run is as well without. */
static const char *missing_phase(const struct digest *digest, const char *metric)
{
	static const char *const phases[] = {"prefill", "decode"};

	for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
		g_autofree char *steps = g_strconcat(phases[i], ".steps", NULL);

		if (g_str_has_prefix(metric, phases[i]) && digest_value(digest, steps) == 0 &&
		    digest_reading(digest, metric)->unit != UNIT_COUNT)
			return phases[i];
	}
	return NULL;
}

/* Why the side's figure cannot be held against a limit, or NULL. */
static char *side_flaw(const struct budget *budget, const GPtrArray *side, unsigned allowed)
{
	for (size_t i = 0; i < side->len; i++) {
		const struct digest *digest = side->pdata[i];
		const struct reading *reading = digest_reading(digest, budget->metric);
		const char *phase = missing_phase(digest, budget->metric);

		if (isnan(reading->value))
			return g_strdup_printf("not measured in %s: %s", digest->label,
					       reading->reason ? reading->reason
							       : "it has no value");
		if (phase)
			return g_strdup_printf("not measured in %s: it has no %s step",
					       digest->label, phase);
		if (strstr(budget->metric, "utilization") && reading->value > 1)
			return g_strdup_printf("%.0f%% in %s, which cannot be right",
					       100 * reading->value, digest->label);
		if (digest_has_loss(digest) && !(allowed & 1 << UNLIKE_LOSS) &&
		    !g_str_has_prefix(budget->metric, "records."))
			return g_strdup_printf("%s lost records", digest->label);
	}
	return side->len ? NULL : g_strdup("there is no run to measure");
}

/* A figure that has only bounds cannot meet a limit, but it can be shown to break one. */
static bool bounds_break(const struct budget *budget, const GPtrArray *side)
{
	for (size_t i = 0; i < side->len; i++) {
		const struct reading *reading = digest_reading(side->pdata[i], budget->metric);

		if (!isnan(reading->value) ||
		    !breaks(budget, budget->above ? reading->low : reading->high))
			return false;
	}
	return side->len;
}

/* The mean of the runs' bounds on the limit's side. A figure without one stands for itself. */
static double near_bound(const struct budget *budget, const GPtrArray *side)
{
	double sum = 0;

	for (size_t i = 0; i < side->len; i++) {
		const struct reading *reading = digest_reading(side->pdata[i], budget->metric);

		sum += budget->above ? fmax(reading->high, reading->value)
				     : fmin(reading->low, reading->value);
	}
	return sum / side->len;
}

/* Whether the engine did the kind of work that the metric is about. */
static bool concerns(const char *metric, const struct digest *digest)
{
	g_autofree char *steps = g_strdup_printf("%.*s.steps", (int)strcspn(metric, "."), metric);

	if (!g_hash_table_contains(digest->readings, metric))
		return false;
	if (g_str_has_prefix(metric, "ttft."))
		return digest_value(digest, "prefill.steps") > 0;
	return isnan(digest_value(digest, steps)) ? !isnan(digest_value(digest, metric))
						  : digest_value(digest, steps) > 0;
}

/* A broken limit is worse than one that cannot be decided, and that than any that is met. */
static bool is_worse(const struct budget *budget, const struct digest *a, const struct digest *b)
{
	const struct reading *first = digest_reading(a, budget->metric);
	const struct reading *second = digest_reading(b, budget->metric);

	if (breaks(budget, first->value) != breaks(budget, second->value))
		return breaks(budget, first->value);
	if (isnan(first->value) != isnan(second->value))
		return isnan(first->value);
	return budget->above ? fmax(first->high, first->value) > fmax(second->high, second->value)
			     : fmin(first->low, first->value) < fmin(second->low, second->value);
}

/* Of each run, the one that does worst among the engines that ran in a row. */
static GPtrArray *worst_engines(const struct budget *budget, const GPtrArray *side)
{
	GPtrArray *engines = g_ptr_array_new();

	for (size_t i = 0; i < side->len; i++) {
		struct digest *run = side->pdata[i], *worst = run;

		for (size_t j = 0; j < run->others->len; j++) {
			struct digest *other = run->others->pdata[j];

			if (concerns(budget->metric, other) &&
			    (!concerns(budget->metric, worst) || is_worse(budget, other, worst)))
				worst = other;
		}
		g_ptr_array_add(engines, worst);
	}
	return engines;
}

static void judge_value(struct budget *budget, const struct comparison *comparison)
{
	g_autoptr(GPtrArray) head = worst_engines(budget, comparison->sides[SIDE_HEAD]);

	if ((budget->finding = side_flaw(budget, head, comparison->gate.allowed))) {
		if (bounds_break(budget, head))
			budget->outcome = OUTCOME_EXCEEDED;
		return;
	}

	enum unit unit = digest_reading(head->pdata[0], budget->metric)->unit;
	double bound = near_bound(budget, head);

	budget->value = side_moments(head, budget->metric).mean;
	budget->outcome = breaks(budget, budget->value) ? OUTCOME_EXCEEDED
			  : breaks(budget, bound)	? OUTCOME_UNDECIDED
							: OUTCOME_MET;

	g_autofree char *value = change_words(budget->value, unit);
	g_autofree char *far = change_words(bound, unit);

	budget->finding = budget->outcome == OUTCOME_UNDECIDED
				  ? g_strdup_printf("%s, but its range reaches %s", value, far)
				  : g_steal_pointer(&value);
}

/* A change past the limit has to be significant too, unless the limit demands a change. */
static enum outcome change_outcome(const struct budget *budget, const struct estimate *estimate)
{
	double far = budget->above ? estimate->high : estimate->low;

	if (!budget->percent)
		far = budget->above ? estimate->difference_high : estimate->difference_low;
	if (breaks(budget, budget->value))
		return estimate->sign == (budget->above ? 1 : -1) || breaks(budget, 0)
			       ? OUTCOME_EXCEEDED
			       : OUTCOME_UNDECIDED;
	return estimate->verdict == VERDICT_INCONCLUSIVE && breaks(budget, far) ? OUTCOME_UNDECIDED
										: OUTCOME_MET;
}

static void judge_change(struct budget *budget, const struct comparison *comparison)
{
	struct estimate estimate;

	if (comparison->verdict == VERDICT_NOT_COMPARABLE)
		budget->finding = g_strdup("the sides are not comparable");
	for (int side = 0; side < SIDES && !budget->finding; side++)
		budget->finding =
			side_flaw(budget, comparison->sides[side], comparison->gate.allowed);
	if (!budget->finding && !comparison_estimate(comparison, budget->metric, &estimate))
		budget->finding = g_strdup("a run has no value for it");
	if (budget->finding)
		return;

	enum unit unit =
		digest_reading(comparison->sides[SIDE_HEAD]->pdata[0], budget->metric)->unit;
	g_autofree char *change = estimate_words(&estimate, unit);

	budget->value = budget->percent ? estimate.change : estimate.head - estimate.base;
	budget->outcome = change_outcome(budget, &estimate);
	budget->finding = g_strconcat(
		change, budget->outcome == OUTCOME_UNDECIDED ? "; too noisy to tell" : "", NULL);
}

void budgets_judge(GArray *budgets, const struct comparison *comparison)
{
	for (size_t i = 0; i < budgets->len; i++) {
		struct budget *budget = &g_array_index(budgets, struct budget, i);

		budget->outcome = OUTCOME_UNDECIDED;
		budget->value = NAN;
		(budget->relative ? judge_change : judge_value)(budget, comparison);
	}
}
