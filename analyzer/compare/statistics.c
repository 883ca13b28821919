#include "compare/statistics.h"
#include "gputap/order.h"

#include <math.h>
#include <stdlib.h>

/* With more degrees of freedom, t is normal to seven digits. */
#define DEGREES_NORMAL 1e8
#define PRECISION 1e-13
#define ITERATION_LIMIT 20000

void moments_add(struct moments *moments, double value)
{
	double off = value - moments->mean, squares = moments->variance * (moments->count - 1);

	moments->mean += off / ++moments->count;
	if (moments->count > 1)
		moments->variance =
			(squares + off * (value - moments->mean)) / (moments->count - 1);
}

double median_of(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), double_compare);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void spread_add(struct spread *spread, double variance, double degrees)
{
	if (variance == 0)
		return;
	spread->variance += variance;
	spread->doubt += variance * variance / degrees;
}

void spread_join(struct spread *spread, struct spread other, double scale)
{
	spread_add(spread, other.variance * scale, spread_degrees(other));
}

double spread_degrees(struct spread spread)
{
	return spread.doubt > 0 ? spread.variance * spread.variance / spread.doubt : INFINITY;
}

double spread_margin(struct spread spread, double tail)
{
	if (spread.variance == 0)
		return 0;
	return student_quantile(tail, spread_degrees(spread)) * sqrt(spread.variance);
}

double spread_tail(struct spread spread, double difference)
{
	if (spread.variance == 0)
		return difference <= 0;
	return student_tail(difference / sqrt(spread.variance), spread_degrees(spread));
}

/* The continued fraction of the incomplete beta function (DLMF 8.17.22), by Lentz's method. It
 * converges quickly for x under (a + 1) / (a + b + 2). */
static double beta_fraction(double a, double b, double x)
{
	double value = 1, above = 1, below = 0;

	for (int term = 1; term < ITERATION_LIMIT; term++) {
		int m = term / 2;
		double top = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
		double numerator = top * x / ((a + term - 1) * (a + term));

		below = 1 / (1 + numerator * below);
		above = 1 + numerator / above;
		value *= above * below;
		if (fabs(above * below - 1) < PRECISION)
			break;
	}
	return 1 / value;
}

static double log_beta(double a, double b)
{
	return lgamma(a) + lgamma(b) - lgamma(a + b);
}

double student_tail(double t, double degrees)
{
	if (degrees > DEGREES_NORMAL)
		return erfc(t / M_SQRT2) / 2;
	if (t == 0)
		return 0.5;

	double a = degrees / 2, b = 0.5, ratio = t * t / degrees;
	double x = 1 / (1 + ratio), rest = 1 / (1 + 1 / ratio);
	double front = exp(-a * log1p(ratio) + b * log(rest) - log_beta(a, b));
	double both_tails = x < (a + 1) / (a + b + 2) ? front * beta_fraction(a, b, x) / a
						      : 1 - front * beta_fraction(b, a, rest) / b;

	return t > 0 ? both_tails / 2 : 1 - both_tails / 2;
}

static double student_density(double t, double degrees)
{
	if (degrees > DEGREES_NORMAL)
		return exp(-t * t / 2) / sqrt(2 * M_PI);
	return exp(-(degrees + 1) / 2 * log1p(t * t / degrees) - log_beta(degrees / 2, 0.5)) /
	       sqrt(degrees);
}

/* The tail is convex above 0, so Newton's steps from there rise to the root and never pass it. */
double student_quantile(double tail, double degrees)
{
	double t = 0;

	for (int i = 0; i < ITERATION_LIMIT; i++) {
		double step = (student_tail(t, degrees) - tail) / student_density(t, degrees);

		t += step;
		if (!(step > t * 1e-10))
			break;
	}
	return t;
}
