#include "log/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool failure_report(char *error, size_t error_size, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error, error_size, format, arguments);
	va_end(arguments);
	return false;
}
