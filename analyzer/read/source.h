/* A file's records, a process at a time: a log has one, and another profiler's trace may have more.
 */
#pragma once

#include <glib.h>

#include "log/reader.h"

struct source {
	/* NULL at the end, and then `error` is set if the file could not be read. */
	const struct record *(*next)(struct source *source, GError **error);
	bool (*next_process)(struct source *source, GError **error);
	void (*close)(struct source *source);
	/* The share of the records that next() has given. */
	double (*progress)(const struct source *source);
	const struct log_header *header;
	const struct log_damage *damage;
	bool imported;
	/* Once a process has begun */
	size_t process_count;
	const char *label;	/* of a trace's process, for people */
	const GPtrArray *notes; /* on the file; may be NULL */
};

/* A launch, a copy, a memset or a graph launch. */
static inline bool record_is_work(const struct record *record)
{
	return record->type >= RECORD_LAUNCH && record->type <= RECORD_GRAPH_LAUNCH;
}

/* Tells the format by the content. It reads no more than the header. */
struct source *source_open(const char *path, GError **error);
/* Takes over the reader. */
struct source *log_source_new(struct log_reader *reader);

/* Begins the file's first process, or its next. A trace's header is filled in only by this. False
 * when there is no other, and then `error` is set if the file could not be read. */
static inline bool source_next_process(struct source *source, GError **error)
{
	return source->next_process(source, error);
}

/* These hold once the last record has been read. */
static inline bool source_is_truncated(const struct source *source)
{
	return !source->damage->closed && !source->damage->ring_read;
}

/* Appends a line for each thing that the file lacks. */
void source_note_damage(const struct source *source, const char *path, GPtrArray *notes);
