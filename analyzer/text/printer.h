/* A buffer in front of a stream, for output that is made of millions of pieces of a few bytes: a
 * call to stdio for each would take most of the time. Errors are the stream's. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "text/digits.h"

#define PRINTER_BYTES (32 << 10)

struct printer {
	FILE *out;
	size_t length;
	char bytes[PRINTER_BYTES];
};

void printer_init(struct printer *printer, FILE *out);
/* Hands what it holds to the stream. */
void printer_flush(struct printer *printer);

static inline void print_bytes(struct printer *printer, const char *bytes, size_t count)
{
	if (__builtin_expect(count > PRINTER_BYTES - printer->length, 0)) {
		printer_flush(printer);
		fwrite(bytes, 1, count, printer->out);
		return;
	}
	memcpy(printer->bytes + printer->length, bytes, count);
	printer->length += count;
}

static inline void print_text(struct printer *printer, const char *text)
{
	print_bytes(printer, text, strlen(text));
}

static inline void print_char(struct printer *printer, char character)
{
	print_bytes(printer, &character, 1);
}

void print_spaces(struct printer *printer, size_t count);
/* As text/digits.h writes them. */
void print_integer(struct printer *printer, int64_t value);
void print_decimal(struct printer *printer, int64_t units, int decimals);
void print_number(struct printer *printer, double value);
