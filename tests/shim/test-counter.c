/* An energy counter in mJ that falls between two readings, a tenth of a second apart. */
#include <glib.h>

#include "sensors/counter.h"

#define TICK_NS 100000000

/* The mJ that it is taken to have risen by; -1 if it broke. */
static int64_t fall(uint64_t modulus, uint64_t before, uint64_t after)
{
	struct counter counter = {.uj_per_unit = 1000, .modulus = modulus};

	counter_take(&counter, before, TICK_NS);

	uint64_t uj = counter.uj;

	if (counter_take(&counter, after, 2 * TICK_NS) == COUNTER_BROKE) {
		g_assert_cmpuint(counter.uj, ==, uj);
		return -1;
	}
	return (counter.uj - uj) / 1000;
}

static void test_a_wrap_loses_nothing(void)
{
	g_assert_cmpint(fall(0, UINT32_MAX - 9999, 20000), ==, 30000);
	g_assert_cmpint(fall(0, UINT64_MAX - 9999, 20000), ==, 30000);
	g_assert_cmpint(fall(1000000, 990000, 20000), ==, 30000);
}

static void test_a_reset_adds_nothing(void)
{
	for (int bits = 16; bits < 64; bits++)
		if (bits != 32)
			g_assert_cmpint(fall(0, (UINT64_C(1) << bits) - 10000, 20000), ==, -1);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/counter/wrap", test_a_wrap_loses_nothing);
	g_test_add_func("/counter/reset", test_a_reset_adds_nothing);
	return g_test_run();
}
