#include "energy/charge.h"

/* What is measured lasted so many moves of the counter, and so long. */
#define LEAST_PERIODS 50
#define LEAST_NS 5e9
/* Of its time, so much may have been on a shared GPU, */
#define MOST_SHARING 0.01
/* and so much may lack the counter's word or be mixed with other work. */
#define MOST_DOUBT 0.02
/* A phase's power shows only over so many moves of the counter, and so long. */
#define BRIEF_PERIODS 3
#define BRIEF_NS 3e8
/* With more of it in such phases, or cut, a figure has no value. */
#define MOST_GUESSED 0.1

bool selection_init(struct selection *selection, const struct supply *supply, GHashTable *engines,
		    int64_t start_ns, int64_t end_ns)
{
	size_t first = supply_find(supply, start_ns);
	size_t end = MIN(supply_find(supply, end_ns) + 1, supply->intervals->len);
	bool is_used = false;

	*selection = (struct selection){supply, first, end > first ? end - first : 0, NULL};
	for (size_t i = 0; i < supply->users->len; i++) {
		const struct user *user = &g_array_index(supply->users, struct user, i);

		if (!g_hash_table_contains(engines, user->engine))
			continue;
		if (!is_used)
			selection->loads = g_new0(struct load, selection->count);
		is_used = true;
		if (selection->count)
			supply_spread(supply, user, start_ns, end_ns, selection->loads, first);
	}
	return is_used;
}

void selection_clear(void *data)
{
	g_free(((struct selection *)data)->loads);
}

static double load_sum(const struct load *load, unsigned phases, const double *weights)
{
	double sum = 0;

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (phases & PHASE_BIT(phase))
			sum += load->ns[phase] * (weights ? weights[phase] : 1);
	return sum;
}

double selection_ns(const struct selection *selection, size_t index, unsigned phases)
{
	return fmin(
		load_sum(&selection->loads[index], phases, NULL),
		interval_ns(interval_at(selection->supply->intervals, selection->first + index)));
}

static void add_time(struct charge *charge, const struct interval *interval, double ns)
{
	charge->ns += ns;
	for (unsigned flaws = interval->flaws; flaws; flaws &= flaws - 1)
		charge->flawed_ns[g_bit_nth_lsf(flaws, -1)] += ns;
}

/* The work had `own_ns` of the interval and others `other_ns`. Nobody drew less than an idle GPU
 * or more than its limit, and where the counter saw the interval the two parts add up to that. */
static void add_part(struct charge *charge, const struct supply *supply, size_t index, double share,
		     double own_ns, double other_ns)
{
	const struct interval *interval = interval_at(supply->intervals, index);
	const struct usage *usage = &supply->usages[index];
	double whole_ns = interval_ns(interval), joules = interval->joules * usage->owned * share;
	double least = supply->least_watts * 1e-9, most = supply->most_watts * 1e-9;
	double low = least * (whole_ns - other_ns), high = most * own_ns;

	if (!(interval->flaws & FLAWS_OF_COUNTER)) {
		low = fmax(low, interval->joules - most * other_ns);
		high = fmin(high, interval->joules - least * (whole_ns - own_ns));
		charge->shared_ns += fmin(own_ns, other_ns);
	}

	double cut_joules = interval->flaws & FLAWS_UNMETERED ? joules * supply->cut : 0;

	charge->joules += joules - cut_joules;
	charge->cut_joules += cut_joules;
	charge->low += fmin(low * usage->least_owned, joules - cut_joules);
	charge->high += fmax(high, joules);
	add_time(charge, interval, own_ns);
}

/* If the counter moved earlier or later than it seems to have, energy changes sides; that matters
 * as far as the work's share differs between the two. */
static double slack_joules(const struct supply *supply, size_t index, double share_change)
{
	double watts = supply->unused_watts, slack_ns = 0;

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		watts = fmax(watts, supply->phase_watts[phase]);
	if (index < supply->intervals->len)
		slack_ns = interval_at(supply->intervals, index)->start_slack_ns;
	if (index > 0)
		slack_ns = fmax(slack_ns, interval_at(supply->intervals, index - 1)->end_slack_ns);
	return fabs(share_change) * slack_ns * 1e-9 * watts;
}

static void charge_add(struct charge *sum, const struct charge *charge, const struct supply *supply)
{
	sum->joules += charge->joules;
	sum->cut_joules += charge->cut_joules;
	sum->low += charge->low;
	sum->high += charge->high;
	sum->idle_joules += charge->idle_joules;
	sum->idle_basis = MAX(sum->idle_basis, supply->idle_watts.basis);
	sum->ns += charge->ns;
	sum->least_ns += fmax(LEAST_PERIODS * supply->period_ns, LEAST_NS);
	sum->shared_ns += charge->shared_ns;
	sum->brief_ns += charge->brief_ns;
	for (int flaw = 0; flaw < FLAW_COUNT; flaw++)
		sum->flawed_ns[flaw] += charge->flawed_ns[flaw];
}

static unsigned brief_phases(const struct supply *supply)
{
	unsigned phases = 0;

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		if (supply->seen_ns[phase] < fmax(BRIEF_PERIODS * supply->period_ns, BRIEF_NS))
			phases |= PHASE_BIT(phase);
	return phases;
}

void charge_add_phases(struct charge *charge, const struct selection *selection, unsigned phases)
{
	const struct supply *supply = selection->supply;
	unsigned brief = phases & brief_phases(supply);
	struct charge own = {0};
	double last_share = 0, slack = 0;

	if (supply->missing) {
		charge->missing = supply->missing;
		return;
	}
	for (size_t i = 0; i < selection->count; i++) {
		size_t index = selection->first + i;
		const struct usage *usage = &supply->usages[index];
		double whole_ns = interval_ns(interval_at(supply->intervals, index));
		double ns = load_sum(&selection->loads[i], phases, NULL), share = 0;

		if (ns > 0) {
			share = load_sum(&selection->loads[i], phases, supply->phase_watts) /
				usage->weight;
			add_part(&own, supply, index, fmin(share, 1), fmin(ns, whole_ns),
				 CLAMP(usage->busy_ns - ns + usage->idle_ns, 0, whole_ns));
			own.brief_ns += selection_ns(selection, i, brief);
			own.idle_joules += supply->idle_watts.value * 1e-9 * ns /
					   fmax(usage->busy_ns / whole_ns, 1);
		}
		if (share != last_share)
			slack += slack_joules(supply, index, share - last_share);
		last_share = share;
	}
	slack += slack_joules(supply, selection->first + selection->count, last_share);
	own.low = fmax(own.low - slack, 0);
	own.high = fmax(fmin(own.high + slack, supply->most_watts * 1e-9 * own.ns), own.joules);
	if (own.ns > 0)
		charge_add(charge, &own, supply);
}

void charge_add_whole(struct charge *charge, const struct supply *supply)
{
	struct charge own = {.idle_joules = supply->idle_joules};

	if (supply->missing) {
		charge->missing = supply->missing;
		return;
	}
	for (size_t i = 0; i < supply->intervals->len; i++) {
		const struct interval *interval = interval_at(supply->intervals, i);

		if (interval->flaws & FLAWS_UNMETERED)
			add_part(&own, supply, i, 0,
				 fmin(supply->usages[i].busy_ns, interval_ns(interval)),
				 interval_ns(interval));
		else
			add_part(&own, supply, i, 1, interval_ns(interval), 0);
	}
	charge_add(charge, &own, supply);
}

static const char *const flaw_reasons[FLAW_COUNT] = {
	[FLAW_NO_COUNTER] = "from power readings: the GPU has no energy counter",
	[FLAW_FROZEN] = "the energy counter was frozen",
	[FLAW_STALLED] = "from power readings: the energy counter was frozen for a while",
	[FLAW_NONSENSE] = "from power readings: the energy counter is far from them",
	[FLAW_UNMOVED] = "the run was too short for the energy counter to move",
	[FLAW_BREAK] = "the energy counter was reset",
	[FLAW_UNSEEN] = "the counter did not see all of it",
	[FLAW_PACKAGE] = "a share of the CPU packages, by CPU time",
	[FLAW_PARTITION] = "the GPU is a partition, and the sensor is the whole card's",
	[FLAW_VIRTUAL] = "the GPU is virtual, and may be shared",
	[FLAW_MPS] = "the GPU is shared through MPS",
	[FLAW_TENANT] = "the GPU was shared with another process",
	[FLAW_UNLISTED] = "the GPU seems shared: it has memory in use that no listed process holds",
	[FLAW_UNCOUNTED] = "the GPU may have been shared: its processes cannot be listed",
};

/* The flaw of those that held longest, with their time together. */
static enum flaw worst_flaw(const struct charge *charge, enum flaw from, enum flaw to, double *ns)
{
	enum flaw worst = from;

	*ns = 0;
	for (enum flaw flaw = from; flaw < to; flaw++) {
		*ns += charge->flawed_ns[flaw];
		if (charge->flawed_ns[flaw] > charge->flawed_ns[worst])
			worst = flaw;
	}
	return worst;
}

const char *charge_sharing(const struct charge *charge)
{
	double ns;
	enum flaw flaw = worst_flaw(charge, FLAW_PACKAGE, FLAW_COUNT, &ns);

	return ns > MOST_SHARING * charge->ns ? flaw_reasons[flaw] : NULL;
}

static const char *charge_doubt(const struct charge *charge)
{
	double dead_ns, unseen_ns = charge->flawed_ns[FLAW_UNSEEN],
			most_ns = MOST_DOUBT * charge->ns;
	enum flaw flaw = worst_flaw(charge, 0, FLAW_UNSEEN, &dead_ns);

	if (dead_ns > most_ns)
		return flaw_reasons[flaw];
	if (charge->ns < charge->least_ns)
		return charge->cut_joules > MOST_DOUBT * charge->joules
			       ? "too short for the energy counter, and cut to what that moved"
			       : "too short for the energy counter";
	if (dead_ns + unseen_ns + charge->shared_ns <= most_ns)
		return NULL;
	if (charge->shared_ns > fmax(dead_ns, unseen_ns))
		return "interleaved with other work faster than the energy counter moves";
	return flaw_reasons[dead_ns > unseen_ns ? flaw : FLAW_UNSEEN];
}

bool charge_is_brief(const struct charge *charge)
{
	return charge->brief_ns > MOST_GUESSED * charge->ns;
}

struct figure charge_share(const struct charge *charge)
{
	const char *sharing = charge_sharing(charge), *doubt = charge_doubt(charge);
	struct figure figure = {charge->joules, charge->low, charge->high, BASIS_ESTIMATED,
				sharing ?: doubt};

	if (charge->missing) {
		figure = figure_unknown(charge->missing, BASIS_MEASURED);
		figure.low = charge->ns > 0 ? charge->low : NAN;
	} else if (sharing && doubt && !charge->flawed_ns[FLAW_PACKAGE]) {
		g_autofree char *both = g_strjoin("; ", sharing, doubt, NULL);

		figure.reason = g_intern_string(both);
	} else if (!figure.reason) {
		figure.basis = BASIS_MEASURED;
	}
	return figure;
}

struct figure charge_figure(const struct charge *charge)
{
	struct figure figure = charge_share(charge);
	double frozen_ns = charge->flawed_ns[FLAW_FROZEN] + charge->flawed_ns[FLAW_UNMOVED];

	if (figure.basis == BASIS_ESTIMATED &&
	    (!charge->joules || charge_is_brief(charge) || frozen_ns > MOST_DOUBT * charge->ns ||
	     charge->cut_joules > MOST_GUESSED * (charge->joules + charge->cut_joules)))
		figure.value = NAN;
	return figure;
}
