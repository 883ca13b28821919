#include "text/printer.h"

void printer_init(struct printer *printer, FILE *out)
{
	printer->out = out;
	printer->length = 0;
}

void printer_flush(struct printer *printer)
{
	fwrite(printer->bytes, 1, printer->length, printer->out);
	printer->length = 0;
}

void print_spaces(struct printer *printer, size_t count)
{
	while (count--)
		print_char(printer, ' ');
}

static char *room_for_digits(struct printer *printer)
{
	if (printer->length > PRINTER_BYTES - DIGITS_BYTES)
		printer_flush(printer);
	return printer->bytes + printer->length;
}

void print_integer(struct printer *printer, int64_t value)
{
	printer->length = digits_integer(room_for_digits(printer), value) - printer->bytes;
}

void print_decimal(struct printer *printer, int64_t units, int decimals)
{
	printer->length =
		digits_decimal(room_for_digits(printer), units, decimals) - printer->bytes;
}

void print_number(struct printer *printer, double value)
{
	printer->length = digits_number(room_for_digits(printer), value) - printer->bytes;
}
