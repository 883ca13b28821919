#include "findings/findings.h"

#include "findings/clues.h"
#include "gputap/order.h"
#include "ranks/ranks.h"
#include "waits/sites.h"
#include "waits/waits.h"

/* A fault is worth naming from this share of its phase on, and this much of each step. Every engine
 * has some of the first three. */
static const struct {
	double share, step_ns;
} least[FINDING_COUNT] = {
	[FINDING_EXPOSED_COPIES] = {0.1, 100e3}, [FINDING_LAUNCH_BOUND] = {0.15, 200e3},
	[FINDING_TURNAROUND] = {0.25, 1e6},	 [FINDING_PAGEABLE_COPIES] = {0.03, 30e3},
	[FINDING_LAUNCH_STORM] = {0.03, 30e3},	 [FINDING_OUT_OF_GRAPHS] = {0.03, 30e3},
	[FINDING_RECAPTURES] = {0.03, 30e3},	 [FINDING_NEEDLESS_SYNCS] = {0.03, 30e3},
	[FINDING_ROUND_TRIPS] = {0.05, 30e3},	 [FINDING_ALLOCATION] = {0.03, 30e3},
	[FINDING_TIMING_EVENTS] = {0.03, 30e3},	 [FINDING_STRAGGLER] = {0.03, 30e3},
};

/* Less often, it may have been the machine and not the engine. */
#define RECURRING_STEPS 3
/* Outside steps, fewer copies are an input or a result. */
#define RECURRING_COPIES 16
/* Where no phase is known, nothing says what is usual, so only a large share is named. */
#define PHASELESS_SHARE 0.25
/* Of the time of all steps, for a finding outside decode. */
#define RUN_SHARE 0.02

/* One phase of one engine. */
struct scope {
	GArray *findings;
	const struct engine *engine;
	enum phase phase;
	const struct totals *totals;
	double wall_ns, run_ns, tokens_per_step;
};

double phase_tokens(const GArray *metrics, const char *phase)
{
	const struct metric *tokens = metrics_find(metrics, phase, "accepted_tokens");

	tokens = tokens ? tokens : metrics_find(metrics, phase, "tokens");
	return tokens && tokens->figure.value > 0 ? tokens->figure.value : NAN;
}

/* Of engines side by side, and of phases, the one in which a fault costs the most speaks for it. */
static void offer(const struct scope *scope, struct finding finding)
{
	double steps = scope->totals->steps;

	finding.engine = scope->engine;
	finding.phase = scope->phase;
	finding.ns = MIN(finding.ns, scope->wall_ns);
	finding.share = finding.ns / scope->wall_ns;
	finding.ns_per_step = steps ? finding.ns / steps : NAN;
	finding.ns_per_token = finding.ns_per_step / scope->tokens_per_step;
	if (!(finding.share >=
	      (scope->phase < PHASE_UNKNOWN ? least[finding.kind].share : PHASELESS_SHARE)) ||
	    (scope->phase != PHASE_DECODE && finding.ns < RUN_SHARE * scope->run_ns) ||
	    finding.ns < least[finding.kind].step_ns * MAX(steps, 1))
		return;
	for (size_t i = 0; i < scope->findings->len; i++) {
		struct finding *other = &g_array_index(scope->findings, struct finding, i);

		if (other->kind != finding.kind)
			continue;
		if (other->ns >= finding.ns)
			return;
		if (other->phase == finding.phase) {
			*other = finding;
			return;
		}
	}
	g_array_append_val(scope->findings, finding);
}

static void find_copies(const struct scope *scope, enum finding_kind kind)
{
	const struct stall_groups *groups = &scope->totals->ledger.stalls;
	struct stall_pool pool = stall_pool_of(groups);
	struct finding finding = {.kind = kind};
	struct split ledger;
	double most_ns = 0;

	for (size_t i = 0; i < stall_groups_count(groups); i++) {
		const struct stall_group *group = groups->all->pdata[i];
		struct exposure exposure = stall_group_exposure(group, &pool);

		if (!group->key.large || group->key.pageable != (kind == FINDING_PAGEABLE_COPIES))
			continue;
		finding.ns += exposure.ns;
		finding.count += group->copies;
		if (group->timed.count < group->copies)
			finding.basis = BASIS_SAMPLED;
		if (exposure.ns > most_ns) {
			most_ns = exposure.ns;
			finding.copies = group;
			finding.site = group->site;
			finding.kernel = group->held;
		}
	}
	totals_ledger(scope->totals, &ledger);
	finding.ns = MIN(finding.ns, ledger.part_ns[PART_COPY_WAIT]);
	if (finding.copies && (scope->totals->steps || finding.copies->copies >= RECURRING_COPIES))
		offer(scope, finding);
}

static struct finding from_clue(const struct scope *scope, enum finding_kind kind,
				enum clue_kind of)
{
	const struct clue *clue = &engine_clues(scope->engine)->clue[scope->phase][of];

	return (struct finding){.kind = kind,
				.ns = clue->ns,
				.count = kind == FINDING_RECAPTURES ? clue->windows : clue->count,
				.basis = clue->sampled ? BASIS_SAMPLED : BASIS_MEASURED,
				.site = clue->site};
}

static void find_recurring(const struct scope *scope)
{
	/* Idle time that no call explains has to show in most steps. */
	static const struct {
		enum finding_kind kind;
		enum clue_kind clue;
		bool steady;
	} rules[] = {
		{FINDING_LAUNCH_BOUND, CLUE_STARVED, true},
		{FINDING_TURNAROUND, CLUE_TURNAROUND, true},
		{FINDING_NEEDLESS_SYNCS, CLUE_SYNC, false},
		{FINDING_ROUND_TRIPS, CLUE_ROUND_TRIP, false},
		{FINDING_ALLOCATION, CLUE_ALLOCATION, false},
		{FINDING_RECAPTURES, CLUE_RECAPTURE, false},
		{FINDING_TIMING_EVENTS, CLUE_TIMING, false},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		const struct clue *clue =
			&engine_clues(scope->engine)->clue[scope->phase][rules[i].clue];

		if (rules[i].kind == FINDING_TURNAROUND && scope->phase != PHASE_DECODE)
			continue;
		if (rules[i].steady
			    ? clue->costly_windows >= MAX(RECURRING_STEPS, clue->windows * 0.6)
			    : clue->windows >= RECURRING_STEPS)
			offer(scope, from_clue(scope, rules[i].kind, rules[i].clue));
	}
}

/* Eager steps are set against replayed ones with as many tokens. Where there are none, a graph
 * could save the time for which they starved the device. */
static void find_out_of_graphs(const struct scope *scope)
{
	struct finding finding = {.kind = FINDING_OUT_OF_GRAPHS, .usual_ns = NAN, .slow_ns = NAN};
	GHashTableIter iterator;
	double most_ns = 0;
	void *value;

	g_hash_table_iter_init(&iterator, engine_clues(scope->engine)->graph_uses);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct graph_use *use = value;
		double usual_ns =
			use->replayed >= RECURRING_STEPS ? use->replayed_ns / use->replayed : NAN;
		double ns =
			isnan(usual_ns) ? use->starved_ns : use->eager_ns - use->eager * usual_ns;

		finding.count += use->eager;
		finding.ns += MAX(ns, 0);
		if (ns > most_ns) {
			most_ns = ns;
			finding.usual_ns = usual_ns;
			finding.slow_ns = use->eager_ns / use->eager;
		}
	}
	if (finding.count >= RECURRING_STEPS)
		offer(scope, finding);
}

static bool frames_agree(const struct frame *a, const struct frame *b, bool by_line)
{
	if (!g_str_equal(a->module, b->module) || g_strcmp0(a->function, b->function) != 0)
		return false;
	if (a->function && !by_line)
		return true;
	return a->line ? a->line == b->line : a->offset == b->offset;
}

/* A function or a line that the other launches also pass through is the engine's launcher, or its
 * main loop, and not the storm's cause. */
static bool is_shared(const struct engine *engine, const struct frame *frame, bool by_line)
{
	const struct clues *clues = engine_clues(engine);
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, clues->launch_sites);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		const struct launch_site *source = key;

		if (g_hash_table_contains(clues->storms, GUINT_TO_POINTER(source->key >> 32)))
			continue;

		const struct site *other = process_site(engine->process, (uint32_t)source->key);

		for (size_t i = 0; other && i < other->frame_count; i++) {
			if (frames_agree(&other->frame[i], frame, by_line))
				return true;
		}
	}
	return false;
}

static size_t blamed_frame(const struct engine *engine, const struct site *site)
{
	for (int by_line = 0; site && by_line <= 1; by_line++)
		for (size_t i = 0; i < site->frame_count; i++)
			if (!is_shared(engine, &site->frame[i], by_line))
				return i;
	return 0;
}

static void trace_storm(const struct engine *engine, struct finding *finding)
{
	const struct clues *clues = engine_clues(engine);
	uint64_t most = 0, kernel = 0;
	GHashTableIter iterator;
	void *key, *value;

	g_hash_table_iter_init(&iterator, clues->storms);
	while (g_hash_table_iter_next(&iterator, &key, &value)) {
		const struct storm *storm = value;

		if (storm->launches > most) {
			most = storm->launches;
			kernel = GPOINTER_TO_UINT(key);
			finding->kernel = storm->name;
		}
	}
	most = 0;
	g_hash_table_iter_init(&iterator, clues->launch_sites);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		const struct launch_site *source = key;

		if (source->key >> 32 == kernel && source->hits > most) {
			most = source->hits;
			finding->site = (uint32_t)source->key;
		}
	}
	finding->frame = blamed_frame(engine, process_site(engine->process, finding->site));
}

static void find_storm(const struct scope *scope)
{
	struct finding finding = from_clue(scope, FINDING_LAUNCH_STORM, CLUE_STORM);

	if (finding.count < (scope->totals->steps ? 1 : STORM_LAUNCHES))
		return;
	trace_storm(scope->engine, &finding);
	offer(scope, finding);
}

static void find_straggler(const struct scope *scope)
{
	struct finding finding = {.kind = FINDING_STRAGGLER, .basis = BASIS_INFERRED};
	double lag_ns;

	finding.rank = ranks_slowest(scope->engine, &lag_ns);
	if (!finding.rank || scope->totals->steps < RECURRING_STEPS)
		return;
	finding.ns = lag_ns * scope->totals->steps;
	finding.count = scope->engine->ranks->len;
	finding.slow_ns = rank_own_ns_per_step(rank_times_of(finding.rank));
	finding.usual_ns = finding.slow_ns - lag_ns;
	offer(scope, finding);
}

static void find_in_engine(GArray *findings, const struct engine *engine, const GArray *metrics)
{
	static const enum phase phases[] = {PHASE_DECODE, PHASE_MIXED, PHASE_PREFILL, PHASE_UNKNOWN,
					    PHASE_BETWEEN};
	struct scope scope = {.findings = findings, .engine = engine};
	bool is_main = true;

	for (int phase = 0; phase <= PHASE_UNKNOWN; phase++)
		scope.run_ns += engine->totals[phase].ledger.all.wall_ns;
	for (size_t i = 0; i < G_N_ELEMENTS(phases); i++) {
		const char *name = phase_name(phases[i]);
		const struct metric *steps = metrics_find(metrics, name, "steps");

		scope.phase = phases[i];
		scope.totals = &engine->totals[scope.phase];
		scope.wall_ns = scope.totals->ledger.all.wall_ns;
		scope.tokens_per_step =
			steps ? phase_tokens(metrics, name) / steps->figure.value : NAN;
		if (scope.wall_ns <= 0 || (scope.phase == PHASE_BETWEEN && engine->steps))
			continue;
		find_copies(&scope, FINDING_EXPOSED_COPIES);
		find_copies(&scope, FINDING_PAGEABLE_COPIES);
		find_storm(&scope);
		if (is_main && engine->steps) {
			find_straggler(&scope);
			find_recurring(&scope);
		}
		if (scope.phase == PHASE_DECODE)
			find_out_of_graphs(&scope);
		is_main = false;
	}
}

static double finding_weight(const struct finding *finding)
{
	if (!isnan(finding->ns_per_token))
		return finding->ns_per_token;
	return isnan(finding->ns_per_step) ? finding->ns : finding->ns_per_step;
}

static int finding_compare(const void *first, const void *second)
{
	double a = finding_weight(first), b = finding_weight(second);

	return ORDER(b, a);
}

GArray *findings_find(const struct run *run, const GPtrArray *engines, const GArray *metrics)
{
	GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct finding));
	g_autoptr(GPtrArray) lanes = section_lanes(run, engines);

	for (size_t i = 0; i < lanes->len; i++)
		find_in_engine(findings, lanes->pdata[i], metrics);
	g_array_sort(findings, finding_compare);
	return findings;
}

static void findings_add_metrics(GArray *metrics, const struct run *run, const GPtrArray *engines)
{
	g_autoptr(GArray) findings = findings_find(run, engines, metrics);

	metrics_add(metrics, "findings", "count", UNIT_COUNT,
		    figure_of(findings->len, BASIS_INFERRED));
}

const struct analysis findings_analysis = {
	.engine_new = clues_new,
	.engine_add = clues_add,
	.engine_free = clues_free,
	.add_metrics = findings_add_metrics,
};
