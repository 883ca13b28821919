/* Writes trace events, one a line, on tracks whose slices never overlap in part. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "text/printer.h"

/* Where events go now. Times are given on the process's own clock. */
struct events {
	struct printer printer;
	uint32_t process, pid; /* the first counts them from 0 */
	int64_t shift_ns;      /* from that clock to the file's */
	bool any, has_arguments;
	uint64_t flow_count;
};

/* A track that takes slices in order of their starts, and gains a row for each that overlaps. */
struct track {
	char *name;
	int order;
	GArray *rows;
};

/* Takes the name. Tracks of a lower order are shown higher up. */
void track_init(struct track *track, char *name, int order);
void track_clear(struct track *track);
/* The thread id of the track's first row. */
uint32_t track_first_row(struct track *track, struct events *events);
/* The thread id of a row that is free from `from_ns`, and is now taken until `to_ns`. */
uint32_t track_take_row(struct track *track, struct events *events, int64_t from_ns, int64_t to_ns);

/* An event's `name` is a JSON string, with its quotes; categories and keys need no escaping. It is
 * begun, given its arguments, and ended. */
void event_begin(struct events *events, char phase, const char *category, const char *name,
		 uint32_t tid, int64_t time_ns);
void event_begin_slice(struct events *events, const char *category, const char *name, uint32_t tid,
		       int64_t from_ns, int64_t to_ns);
void event_put_id(struct events *events, uint64_t id);
void event_put_integer(struct events *events, const char *key, int64_t value);
/* Ties a call and its work. */
void event_put_correlation(struct events *events, uint64_t id);
/* These two leave out a NAN and a NULL. */
void event_put_number(struct events *events, const char *key, double value);
void event_put_text(struct events *events, const char *key, const char *text);
void event_end(struct events *events);

void events_name_process(struct events *events, const char *name, int order);
void events_name_thread(struct events *events, uint32_t tid, const char *name, int order);
/* An arrow between the slices that hold these two points. */
void events_add_flow(struct events *events, const char *category, const char *name,
		     uint32_t from_tid, int64_t from_ns, uint32_t to_tid, int64_t to_ns);
void events_add_count(struct events *events, const char *name, int64_t time_ns, double value);
