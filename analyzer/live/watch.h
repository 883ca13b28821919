/* Follows the logs in a directory, run by run. It changes no file. */
#pragma once

#include "live/directory.h"
#include "live/live-run.h"

struct watch {
	struct run_options options;
	enum format format; /* of the runs' reports */
	/* Called again and again during long reading, which stops if it returns false. */
	bool (*keep_going)(void *data);
	void *data;

	struct directory *directory;
	GPtrArray *runs;  /* struct live_run, oldest first */
	GPtrArray *notes; /* on what has happened; the caller takes them out */
	bool has_scanned;
	bool is_blind; /* the latest scan failed */
};

/* The first four members must be set. */
void watch_init(struct watch *watch, const char *path);
void watch_clear(struct watch *watch);

/* Takes in all that has been written, and refreshes each run. Of the runs that had ended before the
 * first call, it reads only the newest. Fails if an option's file cannot be read, or at first the
 * directory. */
bool watch_update(struct watch *watch, enum reach reach, GError **error);

/* The series of all runs, in Prometheus's text format; NULL if no run has done GPU work. */
char *watch_expose(const struct watch *watch);
