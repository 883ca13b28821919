/* Numbers and names as people read them. Every char * is the caller's to free. */
#pragma once

#include "analysis/metric.h"

/* Three digits, with a prefix and the unit: "12.4 ms". NAN is "-". */
char *words_quantity(double value, enum unit unit);
GString *words_append_quantity(GString *text, double value, enum unit unit);
/* Between two texts; for NAN, nothing at all. */
void words_append_if_known(GString *text, const char *before, double value, enum unit unit,
			   const char *after);
/* "1.2 ms to 3.4 ms", "at least 2 GB", or NULL if the figure has no range. */
char *words_range(const struct figure *figure, enum unit unit);

/* Valid UTF-8 with every control character spelt out, so that it can do nothing to a terminal. */
char *words_printable(const char *text);
GString *words_append_printable(GString *result, const char *text);
/* Valid UTF-8 of no more than so many characters, which ends in "..." if it was longer. */
char *words_cut(const char *text, size_t characters);

char *words_demangled(const char *kernel_name);
/* Without return type, namespaces and parameters; long template arguments become "<...>". */
char *words_short_name(const char *kernel_name);

/* What one of those two gave, for names that come in row after row. It is static, and never freed.
 */
struct words_memo {
	char *(*make)(const char *kernel_name);
	GHashTable *made;
};

const char *words_recall(struct words_memo *memo, const char *kernel_name);
