/* The variables that say what is recorded. A bad value is named on stderr, and the default used. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum sites { SITES_PATHS, SITES_NAMES, SITES_OFF };

struct settings {
	int64_t delay_ns;
	int64_t duration_ns; /* 0 for the whole run */
	int64_t most_bytes;  /* 0 if the log is not rotated */
	enum sites sites;
	double mark_budget; /* a share of run time */
	bool mark_all;
};

struct settings settings_read(void);

/* The index of the variable's value among the choices, which are given as "a, b or c". The first is
 * the default. */
int setting_choice(const char *name, const char *choices);
