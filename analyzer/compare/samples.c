#include "compare/samples.h"

#include "error.h"

/* Each kind of time is assumed to deviate from run to run by this many noise floors. */
#define FLOORS_HOST 10	 /* in which the device was not surely busy */
#define FLOORS_STALLS 20 /* by which a step exceeds a fast one */
#define FLOORS_LONE 4	 /* of one step, where there are too few to form blocks */
#define FLOORS_ENERGY 3
/* A count deviates by this share where the runs' steps were not quite the same. */
#define COUNT_FLOOR 0.08
/* Mean numbers of steps that differ by less differ by rounding. */
#define STEPS_SAME 1e-6

/* A report without a baseline has no blocks, and so many steps are not lone all the same. */
#define STEPS_MANY 16

/* From this rate on, other programs may have taken a run's processor. */
#define PREEMPTIONS_BUSY_PER_S 50
/* The logarithm of the mean step over a fast one, from which on it is worth a note. */
#define STALLS_NOTABLE 0.2

/* The logarithm of a time over that of the fast steps, which a busy machine leaves alone. */
static double stalls_of(const struct pairing *pairing, enum measure measure, size_t run)
{
	struct pooled pooled = pairing_pool(pairing, measure, run);

	return fmax(log(pooled.value / pooled.fast_s), 0);
}

static double stalls_excess(const struct pairing *pairing, enum measure measure, size_t run)
{
	double own = stalls_of(pairing, measure, run), least = own;

	for (size_t other = 0; other < pairing_runs(pairing); other++)
		least = MIN(least, stalls_of(pairing, measure, other));
	return own - least;
}

/* The seconds of a step in which the device was not surely busy. */
static double idle_time(struct pooled pooled)
{
	return pooled.value * (1 - pooled.share[PART_COMPUTE] - pooled.share[PART_COPY_WAIT]);
}

/* By how much, as a logarithm, the run is longer for idling more than the least idle run. */
static double idle_excess(const struct pairing *pairing, size_t run)
{
	struct pooled own = pairing_pool(pairing, MEASURE_MEDIAN, run);
	double least_s = idle_time(own);

	for (size_t other = 0; other < pairing_runs(pairing); other++)
		least_s = MIN(least_s, idle_time(pairing_pool(pairing, MEASURE_MEDIAN, other)));
	return -log(fmax(1 - (idle_time(own) - least_s) / own.value, 1e-3));
}

/* What may be the machine's doing gets a deviation so wide that it is never significant: on a busy
 * machine, stalls beyond another run's; and idle time beyond another's, if a lone step cannot show
 * whether it stalled. */
static double time_floor(const struct comparison *comparison, const struct pairing *pairing,
			 enum measure measure, size_t run, bool lone)
{
	struct pooled typical = pairing_pool(pairing, MEASURE_MEDIAN, run);
	bool busy = sides_run(comparison->sides, run)->preemptions_per_s > PREEMPTIONS_BUSY_PER_S;
	double floors = hypot(lone ? fmax(FLOORS_LONE / sqrt(typical.steps), 1) : 1,
			      FLOORS_HOST * idle_time(typical) / typical.value);
	double doubt = lone ? idle_excess(pairing, run) / 2 : 0;

	floors = hypot(floors, FLOORS_STALLS * stalls_of(pairing, measure, run));
	if (busy)
		doubt = MAX(doubt, stalls_excess(pairing, measure, run) * 2 / 3);
	return hypot(comparison->gate.noise_floor * floors, doubt);
}

static struct sample time_sample(const struct comparison *comparison, const struct change *change,
				 size_t run)
{
	const struct pairing *pairing = &comparison->pairings[change->series];
	struct pooled pooled = pairing_pool(pairing, change->measure, run);
	struct sample sample = {.value = pooled.value};
	bool lone =
		!pooled.has_noise && !change->test.discord.variance && pooled.steps < STEPS_MANY;

	if (change->unit == UNIT_TOKENS_PER_S)
		sample.value = pooled.tokens / pooled.value;
	spread_join(&sample.noise, pooled.noise, 1 / (pooled.value * pooled.value));
	if (runs_are_scarce(pairing->runs))
		sample.floor = time_floor(comparison, pairing, change->measure, run, lone);
	return sample;
}

/* A caching allocator, and running ahead, depend on timing even where the steps are the same. */
static struct sample count_sample(const struct pairing *pairing, const struct change *change,
				  size_t run)
{
	struct pooled pooled = pairing_pool(pairing, change->measure, run);
	struct sample sample = {.value = pooled.value};
	double floor =
		COUNT_FLOOR *
		(change->unit == UNIT_RATIO ? 1 : fmax(pooled.value, change->test.least_base));

	if (!pairing->identical || change->measure == MEASURE_ALLOCATIONS ||
	    change->measure == MEASURE_AHEAD)
		sample.noise = pooled.noise;
	if (!pairing->identical)
		sample.floor = floor;
	/* What happens once in a while, such as a capture, is spread thinner in a longer run. That
	 * moves every run of a side alike, by about as much as its blocks differ. */
	if (fabs(pairing->steps[SIDE_BASE] - pairing->steps[SIDE_HEAD]) > STEPS_SAME)
		sample.bias = pooled.has_noise ? sqrt(pooled.noise.variance) : floor;
	return sample;
}

/* A range is taken to reach two deviations to each side. */
static double range_deviation(const struct reading *reading)
{
	return fmax(reading->high - reading->low, 0) / 4;
}

/* A token's energy has the noise of its time, and that of the sensor. */
static struct sample energy_sample(const struct comparison *comparison, const struct change *change,
				   size_t run)
{
	const struct reading *joules =
		digest_reading(sides_run(comparison->sides, run), change->name);
	const struct change *time = comparison_find(comparison, change->series, MEASURE_MEAN);
	struct sample sample = time ? time->samples[run] : (struct sample){0};

	sample.value = joules->value;
	sample.floor = hypot(hypot(sample.floor, FLOORS_ENERGY * comparison->gate.noise_floor),
			     range_deviation(joules) / joules->value);
	/* A counter that was too slow for the run, or saw other work, errs the same way each time.
	 */
	sample.bias = joules->reason ? range_deviation(joules) / joules->value : 0;
	return sample;
}

struct sample sample_of(const struct comparison *comparison, const struct change *change,
			size_t run)
{
	if (change->measure < MEASURE_TIMES)
		return time_sample(comparison, change, run);
	if (change_is_count(change))
		return count_sample(&comparison->pairings[change->series], change, run);
	if (change->unit == UNIT_JOULES)
		return energy_sample(comparison, change, run);

	const struct reading *reading =
		digest_reading(sides_run(comparison->sides, run), change->name);
	bool exact = reading->unit == UNIT_COUNT || reading->unit == UNIT_BYTES;

	return (struct sample){
		.value = reading->value,
		.floor = exact ? 0 : comparison->gate.noise_floor * fabs(reading->value),
		.bias = range_deviation(reading),
	};
}

void samples_note_load(const struct comparison *comparison, enum series series)
{
	const struct pairing *pairing = &comparison->pairings[series];

	for (size_t run = 0; run < pairing_runs(pairing); run++) {
		const struct digest *digest = sides_run(comparison->sides, run);
		double stalls = stalls_of(pairing, MEASURE_MEAN, run);

		if (stalls < STALLS_NOTABLE)
			continue;
		note(comparison->notes,
		     "steps stall in %s%s: the mean one is %.0f%% longer than a fast one",
		     digest->label,
		     digest->preemptions_per_s > PREEMPTIONS_BUSY_PER_S ? ", on a busy machine"
									: "",
		     100 * expm1(stalls));
		return;
	}
}
