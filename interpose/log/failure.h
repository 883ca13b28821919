#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Writes a one-line cause for the caller, and returns false. */
bool failure_report(char *error, size_t error_size, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
