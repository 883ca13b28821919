/* Follows one process's log into a run's analysis. */
#pragma once

#include "analysis/run.h"

/* The launches and copies in a log so far. */
struct effort {
	uint64_t count;
	bool is_pending; /* nothing has waited for the last launch */
};

struct worker {
	struct feed feed;
	struct log_reader *reader; /* the feed's source owns it */
	char *identity, *path;
	struct effort effort; /* of the records that were fed */

	/* As the last snapshot saw it, in the ring too */
	struct effort seen;
	int64_t seen_since_us;
	bool was_idle;
};

/* NULL if the log cannot be read. */
struct worker *worker_open(struct run *run, const char *identity, const char *path);
/* Its process is finished if it was not, and stays in the run. */
void worker_free(void *data);

/* Feeds some of the records that the writer has finished with. False once there are no more. */
bool worker_read(struct worker *worker);
/* Feeds all that is left, in the ring too. The worker can then only be freed. */
void worker_read_rest(struct worker *worker);

/* Whether it has launched nothing for so long that its last pass must be whole. */
bool worker_is_idle(const struct worker *worker, int64_t now_us);
/* Takes what a snapshot at that time found. */
void worker_observe(struct worker *worker, struct effort effort, int64_t now_us);
