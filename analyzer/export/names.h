/* Numbers the names of an export's kernels, calls and ranges. */
#pragma once

#include "export/exporter.h"

struct names {
	struct exporter *exporter; /* is told of each new one */
	GHashTable *by_text;
	uint32_t count;
};

void names_init(struct names *names, struct exporter *exporter);
void names_clear(struct names *names);

/* The one name of that text, which lives as long as `names`. */
struct export_name *names_find(struct names *names, const char *text);
/* For ranges, whose names may never repeat. Once there are many, a new text is not remembered, and
 * lives only while it is held. */
struct export_name *names_take(struct names *names, const char *text);
struct export_name *name_hold(struct export_name *name);
void name_release(void *name);
