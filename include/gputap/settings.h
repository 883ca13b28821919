/* Quantities in GPUTAP_ variables, as the shim and `gputap run` both read them, in any locale. */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SETTING_DEFAULT_OUT "gputap-logs"
#define SETTING_LEAST_LOG_BYTES (64 << 10)
#define SETTING_WHOLE_SHARE 1e15
#define SETTING_SHARE_HINT "a share of run time such as 0.2% or 0.002"
#define SETTING_TIME_HINT "a time such as 30, 1.5s, 250ms, 2m or 1h"
#define SETTING_SIZE_HINT "a size of 64K or more, such as 200M or 1G"
#define SETTING_DETAIL "default or all"
#define SETTING_SENSORS "all, power or off"
#define SETTING_SITES "paths, names or off"
#define SETTING_RANGES "on or off"

struct setting_unit {
	const char *name;
	double size;
};

/* A decimal number and one of the units, whose list ends with no name. */
static inline bool setting_parse(const char *text, const struct setting_unit *unit, int64_t *value)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL); /* which glibc never fails to give */
	char *end;
	double number = strtod_l(text, &end, plain);

	freelocale(plain);
	while (unit->name && strcasecmp(end + (*end == ' '), unit->name) != 0)
		unit++;
	number *= unit->size;
	if (end == text || !unit->name || !(number >= 0 && number < 1e18))
		return false;
	*value = (int64_t)(number + 0.5);
	return true;
}

static inline bool setting_parse_time(const char *text, int64_t *ns)
{
	static const struct setting_unit units[] = {
		{"", 1e9},     {"s", 1e9},    {"ms", 1e6}, {"m", 60e9},
		{"min", 60e9}, {"h", 3600e9}, {0, 0},
	};

	return setting_parse(text, units, ns);
}

/* 0 is no limit. */
static inline bool setting_parse_size(const char *text, int64_t *bytes)
{
	static const struct setting_unit units[] = {
		{"", 1},	 {"k", 0x1p10},	  {"kib", 0x1p10}, {"kb", 1e3},
		{"m", 0x1p20},	 {"mib", 0x1p20}, {"mb", 1e6},	   {"g", 0x1p30},
		{"gib", 0x1p30}, {"gb", 1e9},	  {0, 0},
	};

	return setting_parse(text, units, bytes) && (!*bytes || *bytes >= SETTING_LEAST_LOG_BYTES);
}

/* In parts of SETTING_WHOLE_SHARE. */
static inline bool setting_parse_share(const char *text, int64_t *parts)
{
	static const struct setting_unit units[] = {
		{"", SETTING_WHOLE_SHARE}, {"%", SETTING_WHOLE_SHARE / 100}, {0, 0}};

	return setting_parse(text, units, parts) && *parts <= SETTING_WHOLE_SHARE;
}

/* The index of the text among choices that are given as "a, b or c", or -1. */
static inline int setting_parse_choice(const char *text, const char *choices)
{
	for (int index = 0; *choices; index++) {
		size_t length = strcspn(choices, ", ");

		if (strncmp(choices, text, length) == 0 && !text[length])
			return index;
		choices += length;
		choices += strncmp(choices, " or ", 4) == 0 ? 4 : strspn(choices, ", ");
	}
	return -1;
}
