#include "ranks/ranks.h"

#include <inttypes.h>

#include "analysis/process.h"
#include "gputap/order.h"

/* Of a step. Where their waits for one another are not seen, ranks differ by chance alone. */
#define LAG_MIN 0.005
#define UNSEEN_LAG_MIN 0.05

static bool all_decode(const GPtrArray *ranks)
{
	for (size_t i = 0; i < ranks->len; i++)
		if (!((const struct engine *)ranks->pdata[i])->totals[PHASE_DECODE].steps)
			return false;
	return true;
}

struct rank_times rank_times_of(const struct engine *rank)
{
	struct rank_times times = {0};
	bool decode_only = all_decode(rank->ranks);

	for (int phase = 0; phase <= PHASE_UNKNOWN; phase++) {
		struct split ledger;

		if (decode_only && phase != PHASE_DECODE)
			continue;
		totals_ledger(&rank->totals[phase], &ledger);
		times.steps += rank->totals[phase].steps;
		times.wall_ns += ledger.wall_ns;
		times.waiting_ns += split_peers_ns(&ledger);
		times.waits_unseen |= ledger.untimed_collectives;
	}
	return times;
}

const struct engine *ranks_slowest(const struct engine *engine, double *lag_ns)
{
	g_autoptr(GArray) own_ns = g_array_new(FALSE, FALSE, sizeof(double));
	const struct engine *slowest = NULL;
	double most_ns = 0, least_lag = LAG_MIN;

	for (size_t i = 0; i < engine->ranks->len; i++) {
		struct rank_times times = rank_times_of(engine->ranks->pdata[i]);
		double ns = rank_own_ns_per_step(times);

		if (times.waits_unseen)
			least_lag = UNSEEN_LAG_MIN;
		if (isnan(ns))
			continue;
		g_array_append_val(own_ns, ns);
		if (ns > most_ns) {
			most_ns = ns;
			slowest = engine->ranks->pdata[i];
		}
	}
	if (own_ns->len < 2)
		return NULL;
	g_array_sort(own_ns, double_compare);
	*lag_ns = most_ns - g_array_index(own_ns, double, (own_ns->len - 1) / 2);
	return *lag_ns > least_lag * most_ns ? slowest : NULL;
}

int64_t rank_number(const struct engine *rank)
{
	unsigned place = 0;

	for (size_t i = 0; i < rank->ranks->len; i++) {
		const struct engine *other = rank->ranks->pdata[i];
		const struct engine *before = i ? rank->ranks->pdata[i - 1] : NULL;

		/* A launcher that gave two of them one number did not number these. */
		if (other->process->rank < 0 ||
		    (before && other->process->rank == before->process->rank)) {
			g_ptr_array_find(rank->ranks, rank, &place);
			return place;
		}
	}
	return rank->process->rank;
}

char *rank_label(const struct engine *rank)
{
	return g_strdup_printf("rank %" PRId64 ", %s", rank_number(rank), rank->process->label);
}
