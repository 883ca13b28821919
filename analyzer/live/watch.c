#include "live/watch.h"

#include "error.h"
#include "terminal/terminal.h"

/* An ended run stays long enough for its last counts to be scraped, unless so many end after it. */
#define LINGER_US (INT64_C(15) * 60 * G_USEC_PER_SEC)
#define ENDED_RUN_LIMIT 64

void watch_init(struct watch *watch, const char *path)
{
	watch->options.histograms = true;
	watch->directory = directory_new(path);
	watch->runs = g_ptr_array_new_with_free_func(live_run_free);
	watch->notes = g_ptr_array_new_with_free_func(g_free);
}

void watch_clear(struct watch *watch)
{
	g_ptr_array_unref(watch->runs);
	g_ptr_array_unref(watch->notes);
	directory_free(watch->directory);
}

static struct live_run *watch_find_run(const struct watch *watch, const char *id)
{
	for (size_t i = 0; i < watch->runs->len; i++)
		if (g_str_equal(((struct live_run *)watch->runs->pdata[i])->run->id, id))
			return watch->runs->pdata[i];
	return NULL;
}

/* False if it was told to stop. */
static bool watch_read(struct watch *watch, struct live_run *live, struct worker *worker)
{
	while (worker_read(worker)) {
		progress_show("catching up with", worker->path,
			      100 * log_reader_progress(worker->reader), 100);
		if (!watch->keep_going(watch->data))
			return false;
	}
	progress_clear();
	if (!log_reader_is_growing(worker->reader) ||
	    !directory_has(watch->directory, worker->identity))
		live_run_end(live, worker, watch->notes);
	return watch->keep_going(watch->data);
}

static size_t runs_ended_after(const struct watch *watch, int64_t time_us)
{
	size_t count = 0;

	for (size_t i = 0; i < watch->runs->len; i++) {
		const struct live_run *live = watch->runs->pdata[i];

		count += !live->workers->len && live->ended_us > time_us;
	}
	return count;
}

static void watch_forget_runs(struct watch *watch)
{
	int64_t now_us = g_get_monotonic_time();

	for (size_t i = watch->runs->len; i-- > 0;) {
		const struct live_run *live = watch->runs->pdata[i];
		size_t later = live->workers->len ? 0 : runs_ended_after(watch, live->ended_us);

		if (later >= ENDED_RUN_LIMIT || (later && now_us - live->ended_us > LINGER_US))
			g_ptr_array_remove_index(watch->runs, i);
	}
}

static bool watch_take(struct watch *watch, struct logged_process *process, GError **error)
{
	struct live_run *live = watch_find_run(watch, process->run);

	if (!live) {
		watch_forget_runs(watch);
		live = live_run_new(process->run, &watch->options, error);
		if (!live)
			return false;
		g_ptr_array_add(watch->runs, live);
	}

	struct worker *worker = live_run_add(live, process->identity, process->path);

	/* Rotation may have taken the file since the scan; the next one finds the part after it. */
	process->is_taken = worker;
	if (worker)
		watch_read(watch, live, worker);
	return true;
}

/* The ids of the runs whose processes are to be taken. */
static GHashTable *watch_choose_runs(struct watch *watch, const GPtrArray *processes)
{
	GHashTable *chosen = g_hash_table_new(g_str_hash, g_str_equal);

	for (size_t i = 0; i < processes->len; i++) {
		const struct logged_process *process = processes->pdata[i];

		if (!process->is_taken &&
		    (process->is_active || (!watch->has_scanned && i + 1 == processes->len)))
			g_hash_table_add(chosen, process->run);
	}
	return chosen;
}

static bool watch_take_new(struct watch *watch, const GPtrArray *processes, GError **error)
{
	g_autoptr(GHashTable) chosen = watch_choose_runs(watch, processes);
	size_t left = 0;

	for (size_t i = 0; i < processes->len && watch->keep_going(watch->data); i++) {
		struct logged_process *process = processes->pdata[i];

		if (process->is_taken)
			continue;
		process->is_active = g_hash_table_contains(chosen, process->run);
		left += !process->is_active;
		if (process->is_active && !watch_take(watch, process, error))
			return false;
	}
	if (left && !watch->has_scanned)
		note(watch->notes, "leaving out %zu log%s of earlier runs", left,
		     left > 1 ? "s" : "");
	watch->has_scanned = true;
	return true;
}

static void watch_refresh(struct watch *watch, struct live_run *live, enum reach reach)
{
	g_autoptr(GError) cause = NULL;

	if (!live_run_refresh(live, reach, watch->format, &cause))
		note(watch->notes, "cannot bring run %s up to date: %s", live->run->id,
		     cause->message);
}

/* A directory that could be listed once may be out of reach for a while, as on a network. */
static bool watch_scan(struct watch *watch, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GPtrArray) processes = directory_scan(watch->directory, watch->notes, &cause);

	if (cause && !watch->has_scanned)
		return fail(error, "%s", cause->message);
	if (cause && !watch->is_blind)
		note(watch->notes, "%s; trying again at each update", cause->message);
	watch->is_blind = cause;
	return cause || watch_take_new(watch, processes, error);
}

bool watch_update(struct watch *watch, enum reach reach, GError **error)
{
	if (!watch_scan(watch, error))
		return false;
	for (size_t i = 0; i < watch->runs->len; i++) {
		struct live_run *live = watch->runs->pdata[i];

		for (size_t j = live->workers->len; j-- > 0;)
			if (!watch_read(watch, live, live->workers->pdata[j]))
				return true;
		watch_refresh(watch, live, reach);
	}
	watch_forget_runs(watch);
	return true;
}

char *watch_expose(const struct watch *watch)
{
	struct series_set *all = series_set_new();
	bool has_work = false;
	char *text = NULL;
	size_t length;

	for (size_t i = 0; i < watch->runs->len; i++) {
		const struct live_run *live = watch->runs->pdata[i];

		has_work |= live_run_has_work(live) || live->retired;
		series_set_advance(all, live->series);
	}

	FILE *out = has_work ? open_memstream(&text, &length) : NULL;

	if (out) {
		series_set_write(all, out);
		fclose(out);
	}
	series_set_free(all);
	return text;
}
