/* One process's records, from a log or from another profiler's trace. */
#pragma once

#include <glib.h>

#include "log/reader.h"

struct source {
	/* NULL at the end, and then `error` is set if the file could not be read. */
	const struct record *(*next)(struct source *source, GError **error);
	void (*close)(struct source *source);
	const struct log_header *header;
	const struct log_damage *damage;
	bool imported;
};

/* Tells the format by the content. It reads no more than the header. */
struct source *source_open(const char *path, GError **error);

/* These hold once the last record has been read. */
static inline bool source_is_truncated(const struct source *source)
{
	return !source->damage->closed && !source->damage->ring_read;
}

/* Appends a line for each thing that the file lacks. */
void source_note_damage(const struct source *source, const char *path, GPtrArray *notes);
