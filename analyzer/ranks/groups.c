/* Sorts a run's engines into the ranks of one model, and into groups that ran side by side. */
#include "analysis/run.h"
#include "gputap/order.h"
#include "ranks/gait.h"
#include "ranks/ranks.h"

#define CLOCK_SKEW_NS 2000000000

typedef bool relation(const struct engine *a, const struct engine *b);

static int64_t engine_first(const struct engine *engine)
{
	return engine->first_ns + engine->process->realtime_offset_ns;
}

static int64_t engine_last(const struct engine *engine)
{
	return engine->last_ns + engine->process->realtime_offset_ns;
}

static int start_compare(const void *first, const void *second)
{
	int64_t a = engine_first(*(struct engine *const *)first);
	int64_t b = engine_first(*(struct engine *const *)second);

	return ORDER(a, b);
}

static int rank_compare(const void *first, const void *second)
{
	const struct engine *a = *(struct engine *const *)first,
			    *b = *(struct engine *const *)second;
	int64_t x = a->process->rank, y = b->process->rank;
	int order = g_strcmp0(a->process->host, b->process->host);

	if (x != y || order)
		return x != y ? ORDER(x, y) : order;
	if (a->process->pid != b->process->pid)
		return a->process->pid > b->process->pid ? 1 : -1;
	order = g_strcmp0(a->process->label, b->process->label);
	return order ? order : ORDER(a->lane, b->lane);
}

/* The clocks of two hosts may differ by more than a short recording lasts. */
static bool may_be_ranks(const struct engine *a, const struct engine *b)
{
	int64_t slack_ns = g_strcmp0(a->process->host, b->process->host) ? CLOCK_SKEW_NS : 0;

	return gait_is_tied(a) && gait_is_tied(b) && engine_first(a) < engine_last(b) + slack_ns &&
	       engine_first(b) < engine_last(a) + slack_ns && gaits_share_tokens(a, b);
}

/* Arrays of engines, each of which is related to the one that its array began with. */
static GPtrArray *partition(const GPtrArray *engines, relation *related)
{
	GPtrArray *sets = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

	for (size_t i = 0; i < engines->len; i++) {
		size_t set = 0;

		while (set < sets->len &&
		       !related(((GPtrArray *)sets->pdata[set])->pdata[0], engines->pdata[i]))
			set++;
		if (set == sets->len)
			g_ptr_array_add(sets, g_ptr_array_new());
		g_ptr_array_add(sets->pdata[set], engines->pdata[i]);
	}
	return sets;
}

static uint64_t known_steps(const struct engine *engine)
{
	return engine->steps - engine->totals[PHASE_UNKNOWN].steps;
}

/* The slowest rank stands for all, unless another's steps are better known. */
static struct engine *ranks_join(GPtrArray *ranks)
{
	struct engine *chosen = ranks->pdata[0];
	double lag_ns;

	g_ptr_array_sort(ranks, rank_compare);
	for (size_t i = 0; i < ranks->len; i++) {
		struct engine *rank = ranks->pdata[i];

		g_ptr_array_unref(rank->ranks);
		rank->ranks = g_ptr_array_ref(ranks);
		if (known_steps(rank) > known_steps(chosen))
			chosen = rank;
	}

	struct engine *slowest = (struct engine *)ranks_slowest(chosen, &lag_ns);

	return slowest && known_steps(slowest) == known_steps(chosen) ? slowest : chosen;
}

/* Replicas that are given equal work show equal tokens too. They are told apart where the ranks
 * fall into equal teams, each in lockstep, that drift apart. The stages of a pipeline keep pace. */
static bool are_replicas(const GPtrArray *teams)
{
	const GPtrArray *first = teams->pdata[0];

	for (size_t i = 1; i < teams->len; i++) {
		const GPtrArray *team = teams->pdata[i];

		if (team->len != first->len || gaits_keep_pace(first->pdata[0], team->pdata[0]))
			return false;
	}
	return first->len > 1;
}

/* One engine for each model, in order of time. */
static GPtrArray *models_list(const struct run *run)
{
	g_autoptr(GPtrArray) engines = g_ptr_array_new();
	GPtrArray *models = g_ptr_array_new();

	for (size_t i = 0; i < run->processes->len; i++) {
		const GPtrArray *own = ((struct process *)run->processes->pdata[i])->engines;

		for (size_t j = 0; j < own->len; j++)
			if (((struct engine *)own->pdata[j])->steps)
				g_ptr_array_add(engines, own->pdata[j]);
	}
	g_ptr_array_sort(engines, start_compare);

	g_autoptr(GPtrArray) sets = partition(engines, may_be_ranks);

	for (size_t i = 0; i < sets->len; i++) {
		g_autoptr(GPtrArray) teams = partition(sets->pdata[i], gaits_are_locked);

		if (!are_replicas(teams)) {
			g_ptr_array_add(models, ranks_join(sets->pdata[i]));
			continue;
		}
		for (size_t j = 0; j < teams->len; j++)
			g_ptr_array_add(models, ranks_join(teams->pdata[j]));
	}
	g_ptr_array_sort(models, start_compare);
	return models;
}

void run_group_engines(struct run *run)
{
	g_autoptr(GPtrArray) models = models_list(run);
	GPtrArray *group = NULL;
	int64_t end_ns = 0;

	g_ptr_array_set_size(run->groups, 0);
	for (size_t i = 0; i < models->len; i++) {
		struct engine *engine = models->pdata[i];

		if (!group || engine_first(engine) >= end_ns) {
			group = g_ptr_array_new();
			g_ptr_array_add(run->groups, group);
		}
		end_ns = MAX(end_ns, engine_last(engine));
		g_ptr_array_add(group, engine);
	}
}
