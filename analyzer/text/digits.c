#include "text/digits.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define SIGNIFICANT 15
#define MANTISSA_BITS 52
/* Outside these, a double times its power of ten might not fit 128 bits, and printf takes over. */
#define LEAST_NUMBER 1e-12
#define LEAST_FIXED 1e-15
#define MOST_FIXED 1e10

/* clang-format off */
static const uint64_t powers_of_ten[] = {
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
};

#define DECADE(tens) #tens "0" #tens "1" #tens "2" #tens "3" #tens "4" \
		     #tens "5" #tens "6" #tens "7" #tens "8" #tens "9"
static const char pairs[] = DECADE(0) DECADE(1) DECADE(2) DECADE(3) DECADE(4)
			    DECADE(5) DECADE(6) DECADE(7) DECADE(8) DECADE(9);
/* clang-format on */

/* 1233 / 4096 is just under the logarithm of 2. */
static int digit_count(uint64_t value)
{
	int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return guess + ((value | 1) >= powers_of_ten[guess]);
}

static void put_pair(char *at, uint32_t value)
{
	memcpy(at, &pairs[2 * value], 2);
}

/* With zeros in front, to make `count` digits. Eight at a time need not wait for one another. */
static inline char *put_digits(char *at, uint64_t value, int count)
{
	char *end = at + count;

	for (; count >= 8; count -= 8, value /= 100000000) {
		uint32_t eight = value % 100000000, high = eight / 10000, low = eight % 10000;

		put_pair(at + count - 8, high / 100);
		put_pair(at + count - 6, high % 100);
		put_pair(at + count - 4, low / 100);
		put_pair(at + count - 2, low % 100);
	}

	uint32_t rest = value;

	for (; count > 1; count -= 2, rest /= 100)
		put_pair(at + count - 2, rest % 100);
	if (count)
		*at = (char)('0' + rest);
	return end;
}

char *digits_integer(char *at, int64_t value)
{
	uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;

	if ((uint64_t)value < 10) {
		*at = (char)('0' + value);
		return at + 1;
	}
	*at = '-';
	return put_digits(at + (value < 0), size, digit_count(size));
}

char *digits_hex(char *at, uint64_t value)
{
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[value >> shift & 15];
	return at;
}

char *digits_decimal(char *at, int64_t units, int decimals)
{
	uint64_t size = units < 0 ? -(uint64_t)units : (uint64_t)units;
	int count = digit_count(size);

	*at = '-';
	at = put_digits(at + (units < 0), size, count > decimals ? count : decimals + 1);
	if (!decimals)
		return at;
	for (int i = 0; i < decimals; i++)
		at[-i] = at[-i - 1];
	at[-decimals] = '.';
	return at + 1;
}

/* The value is its mantissa times 2 to this, less MANTISSA_BITS. */
static int split(double value, uint64_t *mantissa)
{
	uint64_t bits;

	memcpy(&bits, &value, sizeof(bits));
	*mantissa = (bits & ((1ULL << MANTISSA_BITS) - 1)) | 1ULL << MANTISSA_BITS;
	return (int)(bits >> MANTISSA_BITS & 0x7ff) - 1023;
}

/* The value's size times 10 to the power, exactly, and then rounded with ties to even. */
static uint64_t scale(double value, int power)
{
	uint64_t mantissa;
	int shift = MANTISSA_BITS - split(value, &mantissa) - power, half = power / 2;
	uint64_t fives =
		(powers_of_ten[half] >> half) * (powers_of_ten[power - half] >> (power - half));
	unsigned __int128 product = (unsigned __int128)mantissa * fives;

	product += ((unsigned __int128)1 << (shift - 1)) - 1 + (product >> shift & 1);
	return product >> shift;
}

char *digits_fixed(char *at, double value, int decimals)
{
	if (value != 0 && !(fabs(value) >= LEAST_FIXED && fabs(value) < MOST_FIXED))
		return at + snprintf(at, DIGITS_BYTES, "%.*f", decimals, value);
	*at = '-';
	return digits_decimal(at + !!signbit(value), value != 0 ? scale(value, decimals) : 0,
			      decimals);
}

/* `digits` are SIGNIFICANT many, of which `whole` come before the point. */
static char *put_trimmed(char *at, uint64_t digits, int whole)
{
	char *end = put_digits(at + 1, digits, SIGNIFICANT);

	for (int i = 0; i < whole; i++)
		at[i] = at[i + 1];
	at[whole] = '.';
	while (end[-1] == '0')
		end--;
	return end - (end[-1] == '.');
}

char *digits_number(char *at, double value)
{
	if (fabs(value) < 1e15 && value == (int64_t)value && (value != 0 || !signbit(value)))
		return digits_integer(at, (int64_t)value);
	if (!(fabs(value) >= LEAST_NUMBER && fabs(value) < 1e14))
		return at + snprintf(at, DIGITS_BYTES, "%.*g", SIGNIFICANT, value);

	uint64_t digits;
	/* In this range it is right, or one too low. */
	int exponent = split(value, &digits) * 1233 >> 12;

	while ((digits = scale(value, SIGNIFICANT - 1 - exponent)) >= powers_of_ten[SIGNIFICANT])
		exponent++;
	*at = '-';
	at += value < 0;
	if (exponent >= 0)
		return put_trimmed(at, digits, exponent + 1);
	if (exponent < -4)
		return put_digits(stpcpy(put_trimmed(at, digits, 1), "e-"), -exponent, 2);
	at = put_digits(mempcpy(at, "0.000", 1 - exponent), digits, SIGNIFICANT);
	while (at[-1] == '0')
		at--;
	return at;
}
