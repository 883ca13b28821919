#include "compare/fates.h"

/* A call's time is known no better than this. */
#define CALL_TIME_TOLERANCE 0.03
/* Calls are counted over a whole phase, so they move with the mix of its steps. */
#define CALLS_TOLERANCE 0.01
#define CALLS_TOLERANCE_MIXED 0.5
/* Times that were scaled up from fewer calls are compared only if those were the same calls. */
#define COVERAGE_TOLERANCE 0.01
/* No machine moves a call's time by a tenth. It tells once it adds up to this share of all. */
#define CALL_TIME_TELLING 0.1
#define SHARE_TELLING 0.01

/* A mean over the side's runs; the time, over those that timed the most of its calls. Calls are NAN
 * if a run's list may have left the name out. */
static struct item side_item(const GPtrArray *side, enum item_kind kind, enum series series,
			     const char *name)
{
	struct item mean = {0};
	double timed = 0;

	for (size_t i = 0; i < side->len; i++) {
		const struct items *items =
			&((const struct digest *)side->pdata[i])->items[kind][series];
		const struct item *item = g_hash_table_lookup(items->by_name, name);

		mean.calls += (item ? item->calls : items->whole ? 0 : NAN) / side->len;
		if (!item || !isfinite(item->low_s + item->high_s) ||
		    item->coverage < mean.coverage * (1 - COVERAGE_TOLERANCE))
			continue;
		if (mean.coverage < item->coverage * (1 - COVERAGE_TOLERANCE)) {
			mean = (struct item){mean.calls, item->coverage, 0, 0};
			timed = 0;
		}
		mean.low_s += item->low_s;
		mean.high_s += item->high_s;
		timed++;
	}
	if (mean.calls == 0)
		return (struct item){.coverage = 1};
	return (struct item){mean.calls, mean.coverage, mean.low_s / timed, mean.high_s / timed};
}

static bool are_timed_alike(const struct item *base, const struct item *head)
{
	double least = MIN(base->coverage, head->coverage),
	       most = MAX(base->coverage, head->coverage);

	return least > 0 &&
	       (!base->calls || !head->calls || least >= most * (1 - COVERAGE_TOLERANCE));
}

/* The change in a call's time that both of its bounds show. Bounds that only got wider or narrower
 * say nothing of the kernel. */
static double call_change(const struct item *base, const struct item *head)
{
	double scale = base->calls / head->calls, middle_s = (base->low_s + base->high_s) / 2;
	double low = (head->low_s * scale - base->low_s) / middle_s;
	double high = (head->high_s * scale - base->high_s) / middle_s;

	if (!are_timed_alike(base, head) || !(low * high > 0))
		return 0;
	return fabs(low) < fabs(high) ? low : high;
}

static void fate_name(struct fate *fate, bool same_steps)
{
	double base = fate->calls[SIDE_BASE], head = fate->calls[SIDE_HEAD];
	double calls = head / base - 1;

	fate->recounted = !base != !head ||
			  (fabs(calls) > (same_steps ? CALLS_TOLERANCE : CALLS_TOLERANCE_MIXED) &&
			   fabs(calls) >= fabs(fate->call_change));
	if (!base != !head)
		fate->kind = head ? "new" : "gone";
	else if (fate->recounted)
		fate->kind = calls > 0 ? "more calls" : "fewer calls";
	else if (fabs(fate->call_change) > CALL_TIME_TOLERANCE)
		fate->kind = fate->call_change > 0 ? "slower" : "faster";
}

static struct fate fate_of(const char *name, struct item base, struct item head, bool same_steps)
{
	double timed = are_timed_alike(&base, &head) ? 1 : NAN;
	struct fate fate = {
		.name = name,
		.calls = {base.calls, head.calls},
		.time_s = {timed * (base.low_s + base.high_s) / 2,
			   timed * (head.low_s + head.high_s) / 2},
		.coverage = head.coverage,
		.call_change = call_change(&base, &head),
	};

	fate_name(&fate, same_steps);
	return fate;
}

GArray *fates_find(GPtrArray *const sides[SIDES], const struct pairing *pairings,
		   enum item_kind kind, enum series series)
{
	GArray *fates = g_array_new(FALSE, FALSE, sizeof(struct fate));
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTableIter iterator;
	void *name;

	series = series_of_steps(series);
	for (size_t run = 0; run < pairing_runs(&pairings[series]); run++) {
		g_hash_table_iter_init(&iterator,
				       sides_run(sides, run)->items[kind][series].by_name);
		while (g_hash_table_iter_next(&iterator, &name, NULL)) {
			if (!g_hash_table_add(seen, name))
				continue;

			struct fate fate =
				fate_of(name, side_item(sides[SIDE_BASE], kind, series, name),
					side_item(sides[SIDE_HEAD], kind, series, name),
					pairings[series].identical);

			if (!isnan(fate.calls[SIDE_BASE] + fate.calls[SIDE_HEAD]))
				g_array_append_val(fates, fate);
		}
	}
	return fates;
}

bool fates_show_change(const GArray *kernels)
{
	double timed_s = 0, moved_s = 0;

	for (size_t i = 0; i < kernels->len; i++) {
		const struct fate *fate = &g_array_index(kernels, struct fate, i);

		if (fate->recounted)
			return true;
		timed_s += fmax(fate->time_s[SIDE_BASE], 0);
		if (fabs(fate->call_change) > CALL_TIME_TELLING)
			moved_s += fabs(fate->call_change) * fate->time_s[SIDE_BASE];
	}
	return moved_s > SHARE_TELLING * timed_s;
}
