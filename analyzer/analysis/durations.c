#include "analysis/durations.h"
#include "gputap/order.h"

#include <math.h>

#define COARSE_EXACT 2048

/* A bucket holds the times that agree in their leading bit and this many after it. */
static int precision_bits(const struct durations *durations)
{
	return durations->coarse ? 6 : 10;
}

static size_t bucket_count(int bits)
{
	return (size_t)(64 - bits) << bits;
}

static void bucket_add(struct durations *durations, uint64_t ns)
{
	int bits = precision_bits(durations), shift = MAX((int)g_bit_storage(ns) - 1 - bits, 0);

	durations->buckets[((size_t)shift << bits) + (ns >> shift)]++;
}

static double bucket_middle_ns(size_t bucket, int bits)
{
	int shift = MAX((int)(bucket >> bits) - 1, 0);
	uint64_t first_ns = (bucket - ((size_t)shift << bits)) << shift;

	return first_ns + (ldexp(1, shift) - 1) / 2;
}

void durations_clear(struct durations *durations)
{
	g_clear_pointer(&durations->exact, g_array_unref);
	g_clear_pointer(&durations->buckets, g_free);
	durations->count = 0;
}

static void durations_use_buckets(struct durations *durations)
{
	if (durations->buckets)
		return;
	durations->buckets = g_new0(uint64_t, bucket_count(precision_bits(durations)));
	for (size_t i = 0; i < durations->count; i++)
		bucket_add(durations, g_array_index(durations->exact, int64_t, i));
	g_clear_pointer(&durations->exact, g_array_unref);
}

void durations_add(struct durations *durations, int64_t ns)
{
	ns = MAX(ns, 0);
	if (durations->count == (durations->coarse ? COARSE_EXACT : DURATIONS_EXACT))
		durations_use_buckets(durations);
	if (!durations->exact && !durations->buckets)
		durations->exact = g_array_new(FALSE, FALSE, sizeof(int64_t));
	if (durations->buckets)
		bucket_add(durations, ns);
	else
		g_array_append_val(durations->exact, ns);
	durations->count++;
}

void durations_merge(struct durations *sum, const struct durations *durations)
{
	if (!durations->buckets) {
		for (size_t i = 0; i < durations->count; i++)
			durations_add(sum, g_array_index(durations->exact, int64_t, i));
		return;
	}
	durations_use_buckets(sum);
	for (size_t i = 0; i < bucket_count(precision_bits(sum)); i++)
		sum->buckets[i] += durations->buckets[i];
	sum->count += durations->count;
}

static int time_compare(const void *first, const void *second)
{
	int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;

	return ORDER(a, b);
}

static double durations_at_rank(const struct durations *durations, uint64_t rank)
{
	size_t bucket = 0;

	if (durations->exact)
		return g_array_index(durations->exact, int64_t, rank);
	while (rank >= durations->buckets[bucket])
		rank -= durations->buckets[bucket++];
	return bucket_middle_ns(bucket, precision_bits(durations));
}

double durations_percentile_ns(const struct durations *durations, double share)
{
	if (!durations->count)
		return NAN;
	if (durations->exact)
		g_array_sort(durations->exact, time_compare);

	double place = share * (durations->count - 1);
	uint64_t below = place, above = MIN(below + 1, durations->count - 1);
	double low_ns = durations_at_rank(durations, below);

	return low_ns + (durations_at_rank(durations, above) - low_ns) * (place - below);
}
