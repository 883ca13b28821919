/* text/digits.h against printf. */
#include <float.h>
#include <glib.h>
#include <inttypes.h>
#include <math.h>

#include "text/digits.h"

#define ASSERT_PRINTS(call, ...)                                                                   \
	do {                                                                                       \
		char text[DIGITS_BYTES + 1], wanted[DIGITS_BYTES + 1];                             \
                                                                                                   \
		*(call) = '\0';                                                                    \
		g_snprintf(wanted, sizeof(wanted), __VA_ARGS__);                                   \
		g_assert_cmpstr(text, ==, wanted);                                                 \
	} while (0)

static void check_integer(int64_t value)
{
	ASSERT_PRINTS(digits_integer(text, value), "%" PRId64, value);
	ASSERT_PRINTS(digits_hex(text, value), "%" PRIx64, (uint64_t)value);
	ASSERT_PRINTS(digits_decimal(text, value, 3), "%s%" PRId64 ".%03d", value < 0 ? "-" : "",
		      ABS(value / 1000), (int)ABS(value % 1000));
}

static void check_double(double value)
{
	ASSERT_PRINTS(digits_number(text, value), "%.15g", value);
	for (int decimals = 0; decimals <= 8; decimals += 1 + decimals / 2 * 5)
		ASSERT_PRINTS(digits_fixed(text, value, decimals), "%.*f", decimals, value);
}

static void test_edges(void)
{
	static const double values[] = {0,     0.5,   1.5,     2.5,	0.125,	  0.375,
					9.995, 99.95, DBL_MAX, DBL_MIN, INFINITY, NAN};

	for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
		check_double(values[i]);
		check_double(-values[i]);
	}
	check_integer(INT64_MIN);
	check_integer(INT64_MAX);
	for (int power = 0; power <= 18; power++)
		for (int by = -1; by <= 1; by++)
			check_integer((int64_t)pow(10, power) + by);
	/* Where rounding carries into a new digit, and where the binary exponent changes. */
	for (int power = -60; power <= 60; power++) {
		for (int by = -40; by <= 40; by++) {
			check_double(pow(10, power % 20) * (1 + by * DBL_EPSILON / 2));
			check_double(ldexp(1 + by * DBL_EPSILON / 2, power));
		}
	}
}

static void test_random(void)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);

	for (int i = 0; i < (g_test_thorough() ? 5000000 : 20000); i++) {
		int64_t whole =
			(int64_t)((uint64_t)g_rand_int(dice) << 32 | g_rand_int(dice)) >> i % 64;

		check_integer(whole);
		check_double(whole / 1e9);
		/* With few bits, many of these are ties. */
		check_double(ldexp(whole, g_rand_int_range(dice, -70, 0)));
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/digits/edges", test_edges);
	g_test_add_func("/digits/random", test_random);
	return g_test_run();
}
