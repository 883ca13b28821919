/* Turns the paths that a user gave into the files of one run. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct inputs {
	char *const *given; /* the caller's */
	GPtrArray *paths;   /* oldest first; of a rotated log, its first part */
	GHashTable *parts;  /* a log's path -> GTree of the paths of all its parts */
	char *run;
	GPtrArray *runs;   /* the ids of all runs that were found, oldest first */
	GPtrArray *notes;  /* on what was left out */
	size_t unreadable; /* the first so many notes are on files that could not be read */
};

/* Takes the newest run; or, if `run` is not NULL, that run's logs from `since_ns` (real time) on.
 * `inputs` is to be cleared even after a failure. */
bool inputs_select(struct inputs *inputs, char *const *paths, const char *run, int64_t since_ns,
		   GError **error);

/* Opens one of `paths`, with the later parts of its log. */
struct source *inputs_open(const struct inputs *inputs, const char *path, GError **error);

void inputs_clear(struct inputs *inputs);
