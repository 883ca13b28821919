#include "sensors/counter.h"

/* Beyond any GPU or CPU package. A rise that needs more is no measurement. */
#define MOST_WATTS 5000
/* A reading may be this much older than the call that fetched it. */
#define STALE_NS 1000000000
#define UJ_FRACTION_BITS 24

/* One that fell has wrapped once. With any width allowed, a reset from just below a power of two
 * would pass for that. */
static uint64_t counter_rise(uint64_t before, uint64_t after, uint64_t modulus)
{
	if (!modulus && before <= UINT32_MAX)
		modulus = UINT64_C(1) << 32;
	return after - before + (after < before ? modulus : 0);
}

/* In fixed point, so that two processes that read one counter log the same numbers. */
static uint64_t counter_uj(const struct counter *counter, uint64_t units)
{
	uint64_t scale = counter->uj_per_unit * (1 << UJ_FRACTION_BITS);

	return (unsigned __int128)units * scale >> UJ_FRACTION_BITS;
}

enum counter_move counter_take(struct counter *counter, uint64_t raw, int64_t now_ns)
{
	if (counter->is_read && raw == counter->raw)
		return COUNTER_STILL;

	uint64_t rise = counter_rise(counter->raw, raw, counter->modulus);
	double most_uj = MOST_WATTS * 1e-3 * (now_ns - counter->moved_ns + STALE_NS);
	bool broke = counter->is_read && rise * counter->uj_per_unit > most_uj;

	if (!broke && raw >= counter->raw)
		counter->uj += counter_uj(counter, raw) - counter_uj(counter, counter->raw);
	else if (!broke)
		counter->uj += counter_uj(counter, rise);
	counter->is_read = true;
	counter->raw = raw;
	counter->moved_ns = now_ns;
	return broke ? COUNTER_BROKE : COUNTER_ROSE;
}
