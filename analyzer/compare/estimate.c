#include "compare/estimate.h"

#include <glib.h>
#include <math.h>

/* A floor up to this many resolutions wide still lets a change inside it be "same". */
#define FLOOR_REACH 1.5
/* Nothing is "same" under a floor that would hide half as much again. */
#define FLOOR_BLIND 0.4
/* Sides took turns if their mean turns lie no further apart than in ABAB. */
#define TURNS_APART 1.01

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = {"same", "better", "worse", "inconclusive",
					    "not comparable"};

	return names[verdict];
}

const char *method_name(enum method method)
{
	static const char *const names[] = {"floor", "welch", "turns"};

	return names[method];
}

static double scaled(double value, bool logarithms)
{
	return logarithms ? log(value) : value;
}

static struct moments sample_moments(const struct sample *samples, size_t count, bool logarithms)
{
	struct moments moments = {0};

	for (size_t i = 0; i < count; i++)
		moments_add(&moments, scaled(samples[i].value, logarithms));
	return moments;
}

struct noise {
	struct spread seen;
	double floor, machine; /* variances that are assumed */
};

static struct noise welch_noise(const struct moments side[2])
{
	struct noise noise = {0};

	for (int i = 0; i < 2; i++)
		spread_add(&noise.seen, side[i].variance / side[i].count, side[i].count - 1);
	return noise;
}

/* Least squares, with a mean for each side and one slope over the turns. False unless the sides
 * took turns; else `shift` loses what is due to the slope. */
static bool fit_drift(const struct sample *samples, const struct moments side[2], bool logarithms,
		      double *shift, struct noise *noise)
{
	size_t runs = side[0].count + side[1].count;
	double mean_turn[2] = {0}, squares = 0, products = 0, residual = 0;

	for (size_t run = 0; run < runs; run++)
		mean_turn[run >= side[0].count] +=
			samples[run].turn / side[run >= side[0].count].count;
	for (size_t run = 0; run < runs; run++) {
		int i = run >= side[0].count;
		double turn = samples[run].turn - mean_turn[i];
		double value = scaled(samples[run].value, logarithms) - side[i].mean;

		squares += turn * turn;
		products += turn * value;
		residual += value * value;
	}

	double apart = mean_turn[1] - mean_turn[0], degrees = runs - 3;

	if (!squares || fabs(apart) > TURNS_APART || side[0].count != side[1].count)
		return false;
	residual = MAX(residual - products * products / squares, 0);
	*shift -= products / squares * apart;
	spread_add(&noise->seen, residual / degrees * (2 / side[0].count + apart * apart / squares),
		   degrees);
	return true;
}

/* Blocks and the floor; and if the few runs scatter more than those explain, the excess. */
static struct noise scarce_noise(const struct sample *samples, const struct moments side[2],
				 const struct test *test)
{
	double degrees = side[0].count + side[1].count - 2, scatter = 0;
	double inverse_runs = 1 / side[0].count + 1 / side[1].count;
	struct noise noise = {.machine = test->machine_variance * inverse_runs};

	for (int i = 0; i < 2; i++) {
		double scale = 1 / (side[i].count * side[i].count);

		for (size_t run = 0; run < side[i].count; run++, samples++) {
			spread_join(&noise.seen, samples->noise, scale);
			noise.floor += samples->floor * samples->floor * scale;
		}
		if (degrees)
			scatter += side[i].variance * (side[i].count - 1) / degrees * inverse_runs;
	}
	if (test->discord.variance > noise.seen.variance)
		noise.seen = test->discord;

	double excess = scatter - noise.seen.variance - noise.floor - noise.machine;

	/* The doubt is that of the whole scatter. */
	if (excess > 0) {
		noise.seen.variance += excess;
		noise.seen.doubt += excess * scatter / degrees;
	}
	return noise;
}

/* What no number of runs averages out, as a variance. */
static double bias_variance(const struct sample *samples, const size_t runs[2])
{
	double variance = 0;

	for (size_t run = 0; run < runs[0] + runs[1]; run++)
		variance += samples[run].bias * samples[run].bias / runs[run >= runs[0]];
	return variance;
}

/* `cost` is the change for the worse, and `worst` the most that it may be by the noise that was
 * seen. `unit` turns them into shares. */
static enum verdict judge(double cost, double worst, double margin, double floor_variance,
			  double unit, const struct test *test)
{
	double least = test->least_base ? test->least_effect * unit : log1p(test->least_effect);
	double resolution = test->least_base ? test->resolution * unit : log1p(test->resolution);
	double floor = spread_margin((struct spread){floor_variance, 0}, test->alpha);

	if (fabs(cost) > margin && fabs(cost) > least)
		return cost > 0 ? VERDICT_WORSE : VERDICT_BETTER;
	if (floor > FLOOR_BLIND * (test->least_base ? unit : 1))
		return VERDICT_INCONCLUSIVE;
	resolution = MAX(resolution, least);
	return worst <= CLAMP(floor, resolution, FLOOR_REACH * resolution) ? VERDICT_SAME
									   : VERDICT_INCONCLUSIVE;
}

static double share_of(double difference, double base)
{
	return difference ? difference / fabs(base) : 0;
}

struct estimate estimate_of(const struct sample *samples, const size_t runs[2],
			    const struct test *test)
{
	bool logarithms = !test->least_base;
	struct moments side[2] = {sample_moments(samples, runs[0], logarithms),
				  sample_moments(samples + runs[0], runs[1], logarithms)};
	double shift = side[1].mean - side[0].mean;
	enum method method = METHOD_TURNS;
	struct noise noise = {0};

	if (runs_are_scarce(runs)) {
		method = METHOD_FLOOR;
		noise = scarce_noise(samples, side, test);
	} else if (!fit_drift(samples, side, logarithms, &shift, &noise)) {
		method = METHOD_WELCH;
		noise = welch_noise(side);
	}
	noise.floor = MAX(noise.floor, bias_variance(samples, runs));

	struct spread spread = noise.seen;

	spread_add(&spread, noise.floor, INFINITY);

	double plain_margin = spread_margin(spread, test->alpha);

	spread_add(&spread, noise.machine, INFINITY);

	double margin = spread_margin(spread, test->alpha);
	double cost = test->more_is_better ? -shift : shift;
	double base = logarithms ? exp(side[0].mean) : side[0].mean;
	double unit = MAX(fabs(base), test->least_base);
	double least_shift = fmax(shift - margin, fmin(-base, shift)); /* nothing falls below 0 */
	double worst =
		cost + student_quantile(MISSES, spread_degrees(spread)) * sqrt(noise.seen.variance);
	enum verdict verdict = judge(cost, worst, margin, noise.floor, unit, test);
	enum verdict plain = judge(cost, worst, plain_margin, noise.floor, unit, test);
	bool suspect = verdict != VERDICT_WORSE && plain == VERDICT_WORSE;

	return (struct estimate){
		.base = base,
		.head = logarithms ? base * exp(shift) : fmax(base + shift, 0),
		.change = logarithms ? expm1(shift) : share_of(shift, base),
		.low = logarithms ? expm1(shift - margin) : share_of(least_shift, base),
		.high = logarithms ? expm1(shift + margin) : share_of(shift + margin, base),
		.difference_low = logarithms ? base * expm1(shift - margin) : least_shift,
		.difference_high = logarithms ? base * expm1(shift + margin) : shift + margin,
		.p_value = spread_tail(spread, cost),
		.degrees = spread_degrees(spread),
		.ruled_out = logarithms ? expm1(worst) : worst / unit,
		.sign = (shift > margin) - (shift < -margin),
		.verdict = suspect ? VERDICT_INCONCLUSIVE : verdict,
		.suspect = suspect,
		.hopeful = verdict == VERDICT_SAME && plain == VERDICT_BETTER,
		.method = method,
	};
}
