#pragma once

/* -1, 0 or 1 as a is below, equal to or above b, for sorting. A difference could overflow. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline int double_compare(const void *first, const void *second)
{
	double a = *(const double *)first, b = *(const double *)second;

	return ORDER(a, b);
}

/* For a tree whose keys are numbers. */
static inline int tree_key_compare(const void *first, const void *second,
				   void *data __attribute__((unused)))
{
	return ORDER(first, second);
}
