/* An interval that holds several phases is divided by their time and their usual power. That power
 * is what the division gives them over the whole run, so the two are worked out in turns. */
#include "energy/supply.h"

/* A phase that was hardly seen leans on the mean, as if seen at that for so long. */
#define PRIOR_NS 2e7
/* Rounds times intervals, and the limits on rounds. */
#define EFFORT 1000000
#define LEAST_ROUNDS 20
#define MOST_ROUNDS 300

static bool is_seen(const struct supply *supply, size_t index)
{
	return !(interval_at(supply->intervals, index)->flaws & FLAW(FLAW_UNSEEN));
}

static double owned_joules(const struct supply *supply, size_t index)
{
	return interval_at(supply->intervals, index)->joules * supply->usages[index].owned;
}

/* Users that overlap have a part of the time each. */
static double crowding(const struct supply *supply, size_t index)
{
	return fmax(supply->usages[index].busy_ns /
			    interval_ns(interval_at(supply->intervals, index)),
		    1);
}

static void weigh(struct supply *supply)
{
	for (size_t i = 0; i < supply->intervals->len; i++) {
		struct usage *usage = &supply->usages[i];

		usage->weight = is_seen(supply, i) ? usage->idle_ns * supply->unused_watts : 0;
		for (int phase = 0; phase < PHASE_COUNT; phase++)
			usage->weight += usage->load.ns[phase] * supply->phase_watts[phase];
	}
}

/* Above 0 whatever the readings, so that every interval has a weight to divide by. */
static double usual_watts(const struct supply *supply, double joules, double ns, double prior_watts)
{
	double watts = (joules * 1e9 + prior_watts * PRIOR_NS) / (ns + PRIOR_NS);

	return fmax(fmin(watts, supply->most_watts), 1e-9);
}

static void refit(struct supply *supply, double busy_watts, double idle_watts)
{
	double joules[PHASE_COUNT] = {0}, ns[PHASE_COUNT] = {0}, idle_joules = 0, idle_ns = 0;

	for (size_t i = 0; i < supply->intervals->len; i++) {
		const struct usage *usage = &supply->usages[i];

		if (!is_seen(supply, i))
			continue;

		double scale = owned_joules(supply, i) / usage->weight,
		       part = 1 / crowding(supply, i);

		for (int phase = 0; phase < PHASE_COUNT; phase++) {
			joules[phase] += scale * usage->load.ns[phase] * supply->phase_watts[phase];
			ns[phase] += usage->load.ns[phase] * part;
		}
		idle_joules += scale * usage->idle_ns * supply->unused_watts;
		idle_ns += usage->idle_ns;
	}
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		supply->phase_watts[phase] =
			usual_watts(supply, joules[phase], ns[phase], busy_watts);
		supply->seen_ns[phase] = ns[phase];
	}
	supply->unused_watts = usual_watts(supply, idle_joules, idle_ns, idle_watts);
	weigh(supply);
}

/* Over the seen intervals, each by how busy it was. */
static double mean_busy_watts(const struct supply *supply)
{
	double joules = 0, ns = 0;

	for (size_t i = 0; i < supply->intervals->len; i++) {
		double whole_ns = interval_ns(interval_at(supply->intervals, i));
		double busy = 1 - supply->usages[i].idle_ns / whole_ns + 1e-6;

		if (is_seen(supply, i)) {
			joules += owned_joules(supply, i) * busy;
			ns += whole_ns * busy;
		}
	}
	return joules * 1e9 / ns;
}

/* Work that no reading covers, as after the counter's last move, has its phase's usual power. So
 * that the phases never add up to more than the counter moved, all work that it did not count comes
 * out of the idle energy, and is cut to that. */
static void fill_unseen(struct supply *supply)
{
	double uncounted_joules = 0;
	bool has_counter = true;

	for (size_t i = 0; i < supply->intervals->len; i++) {
		struct interval *interval = interval_at(supply->intervals, i);
		const struct usage *usage = &supply->usages[i];
		double idle_joules = 0;

		has_counter &= !(interval->flaws & (FLAW(FLAW_NO_COUNTER) | FLAW(FLAW_NONSENSE)));
		if (is_seen(supply, i))
			idle_joules = owned_joules(supply, i) * usage->idle_ns *
				      supply->unused_watts / usage->weight;
		else
			interval->joules = usage->weight * 1e-9 / crowding(supply, i);
		if (interval->flaws & FLAWS_UNMETERED)
			uncounted_joules += owned_joules(supply, i) - idle_joules;
		else
			supply->idle_joules += idle_joules;
	}
	if (has_counter && uncounted_joules > supply->idle_joules)
		supply->cut = 1 - supply->idle_joules / uncounted_joules;
	supply->idle_joules = fmax(supply->idle_joules - uncounted_joules, 0);
}

void supply_fit(struct supply *supply)
{
	double busy_watts = mean_busy_watts(supply);
	double idle_watts = isnan(supply->idle_watts.value) ? busy_watts : supply->idle_watts.value;
	int rounds = CLAMP(EFFORT / supply->intervals->len, LEAST_ROUNDS, MOST_ROUNDS);

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		supply->phase_watts[phase] = usual_watts(supply, 0, 0, busy_watts);
	supply->unused_watts = usual_watts(supply, 0, 0, idle_watts);
	weigh(supply);
	for (int round = 0; round < rounds; round++)
		refit(supply, busy_watts, idle_watts);
	fill_unseen(supply);
}
