/* Numbers as printf writes them, in a tenth of its time. Each function writes at `at`, which has
 * room for DIGITS_BYTES, and returns the end. It does not terminate the text. */
#pragma once

#include <stdint.h>

/* The largest double has 309 digits. */
#define DIGITS_BYTES 320

/* %d */
char *digits_integer(char *at, int64_t value);
/* %x */
char *digits_hex(char *at, uint64_t value);
/* `units` with a point before its last `decimals` digits, of which there are at most 8. */
char *digits_decimal(char *at, int64_t units, int decimals);
/* %.*f, likewise */
char *digits_fixed(char *at, double value, int decimals);
/* %.15g */
char *digits_number(char *at, double value);
