/* Figures to sum and scale. Their bounds are always set: 0 and infinity stand for none. */
#pragma once

#include "analysis/metric.h"

/* An estimate whose bounds lie further apart than this is only a range. */
#define ESTIMATE_RATIO 1.1

static inline struct figure amount_of(double value, enum basis basis)
{
	return (struct figure){value, value, value, basis, NULL};
}

static inline struct figure amount_between(double low, double high, const char *reason)
{
	return (struct figure){NAN, low, high, BASIS_INFERRED, reason};
}

static inline struct figure amount_unknown(const char *reason)
{
	return amount_between(0, INFINITY, reason);
}

/* The reason for a missing value goes before that for a suspect one. */
static inline void amount_add(struct figure *sum, struct figure term)
{
	if (term.reason && (!sum->reason || (isnan(term.value) && !isnan(sum->value))))
		sum->reason = term.reason;
	sum->value += term.value;
	sum->low += term.low;
	sum->high += term.high;
	sum->basis = MAX(sum->basis, term.basis);
}

static inline struct figure amount_times(struct figure first, struct figure second)
{
	struct figure product = first;

	amount_add(&product, second);
	product.value = first.value * second.value;
	product.low = first.low * second.low;
	product.high = first.high * second.high;
	return product;
}

static inline struct figure amount_inverse(struct figure amount)
{
	return (struct figure){1 / amount.value, 1 / amount.high, 1 / amount.low, amount.basis,
			       amount.reason};
}

static inline struct figure amount_of_figure(struct figure figure)
{
	figure.low = isnan(figure.low) ? fmax(figure.value, 0) : figure.low;
	figure.high = isnan(figure.high) ? fmin(figure.value, INFINITY) : figure.high;
	return figure;
}

/* For a metric: without the bounds that say nothing. */
static inline struct figure amount_figure(struct figure amount)
{
	bool exact = amount.low == amount.value && amount.high == amount.value;

	amount.low = exact || !(amount.low > 0) || isinf(amount.low) ? NAN : amount.low;
	amount.high = exact || !isfinite(amount.high) ? NAN : amount.high;
	return amount;
}
