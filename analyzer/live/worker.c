#include "live/worker.h"

#include "error.h"

#define BATCH_RECORDS 16384
#define IDLE_US 900000
/* Work that nothing waits for may be half a pass, of a host that has stalled. */
#define IDLE_PENDING_US 10000000
/* Without its ring, a worker's records arrive in chunks about two seconds apart. */
#define IDLE_UNSEEN_US 3000000

struct worker *worker_open(struct run *run, const char *identity, const char *path)
{
	char cause[256];
	struct log_reader *reader = log_reader_follow(path, cause, sizeof(cause));

	if (!reader)
		return NULL;

	struct worker *worker = g_new0(struct worker, 1);
	struct source *source = log_source_new(reader);

	worker->reader = reader;
	worker->identity = g_strdup(identity);
	worker->path = g_strdup(path);
	source_next_process(source, NULL);
	feed_start(&worker->feed, run, source);
	return worker;
}

void worker_free(void *data)
{
	struct worker *worker = data;

	feed_finish(&worker->feed);
	worker->feed.source->close(worker->feed.source);
	g_free(worker->identity);
	g_free(worker->path);
	g_free(worker);
}

static void effort_add(struct effort *effort, const struct record *record)
{
	if (record->type == RECORD_LAUNCH || record->type == RECORD_GRAPH_LAUNCH) {
		effort->count++;
		effort->is_pending = true;
	} else if (record->type == RECORD_COPY) {
		effort->count++;
		effort->is_pending &= record->field[COPY_DIRECTION] != DIRECTION_READ_BACK;
	} else if (record->type == RECORD_SYNC) {
		effort->is_pending &= !!(record->field[CALL_FLAGS] & FLAG_NOT_READY);
	}
}

bool worker_read(struct worker *worker)
{
	struct source *source = worker->feed.source;

	for (int i = 0; i < BATCH_RECORDS; i++) {
		const struct record *record = source->next(source, NULL);

		if (!record)
			return false;
		effort_add(&worker->effort, record);
		feed_add(&worker->feed, record);
	}
	return true;
}

void worker_read_rest(struct worker *worker)
{
	log_reader_stop_following(worker->reader);
	while (worker_read(worker))
		continue;
}

bool worker_is_idle(const struct worker *worker, int64_t now_us)
{
	int64_t patience_us = log_reader_has_writer(worker->reader) ? IDLE_US : IDLE_UNSEEN_US;

	return worker->seen_since_us && worker->effort.count <= worker->seen.count &&
	       now_us - worker->seen_since_us >=
		       (worker->seen.is_pending ? IDLE_PENDING_US : patience_us);
}

void worker_observe(struct worker *worker, struct effort effort, int64_t now_us)
{
	if (!worker->seen_since_us || effort.count != worker->seen.count)
		worker->seen_since_us = now_us;
	worker->seen = effort;
	worker->was_idle = worker_is_idle(worker, now_us);
}
