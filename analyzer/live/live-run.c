#include "live/live-run.h"

#include "error.h"

/* At twice this many ended processes, all but the latest this many are retired. */
#define KEPT_PROCESSES 16
#define KEPT_NOTES 16
/* New work shows in a ring before it does in the log, and only a snapshot looks there. While all
 * workers are idle, snapshots take about a fiftieth of the time, but are no rarer than this. */
#define IDLE_COST_RATIO 50
#define IDLE_REFRESH_US 5000000

struct live_run *live_run_new(const char *id, const struct run_options *options, GError **error)
{
	struct run *run = run_new(id, options, error);

	if (!run)
		return NULL;

	struct live_run *live = g_new0(struct live_run, 1);

	live->run = run;
	live->workers = g_ptr_array_new_with_free_func(worker_free);
	live->retired_series = series_set_new();
	live->series = series_set_new();
	return live;
}

void live_run_free(void *data)
{
	struct live_run *live = data;

	g_ptr_array_unref(live->workers);
	run_free(live->run);
	series_set_free(live->retired_series);
	series_set_free(live->series);
	g_free(live->text);
	g_free(live);
}

struct worker *live_run_add(struct live_run *live, const char *identity, const char *path)
{
	struct worker *worker = worker_open(live->run, identity, path);

	if (worker)
		g_ptr_array_add(live->workers, worker);
	return worker;
}

static bool has_ended(const struct live_run *live, const struct process *process)
{
	for (size_t i = 0; i < live->workers->len; i++)
		if (((struct worker *)live->workers->pdata[i])->feed.process == process)
			return false;
	return true;
}

/* What they added is the run's counters with them, less those without. That holds even where they
 * were ranks of processes that stay, or shared a GPU with them. */
static void retire_oldest(struct live_run *live, size_t count)
{
	struct run *run = live->run;
	GPtrArray *all = run->processes, *staying = g_ptr_array_new_with_free_func(process_free);
	g_autoptr(GPtrArray) leaving = g_ptr_array_new();
	struct snapshot with = {0}, without = {0};

	for (size_t i = 0; i < all->len; i++)
		g_ptr_array_add(leaving->len < count && has_ended(live, all->pdata[i]) ? leaving
										       : staying,
				all->pdata[i]);

	bool taken = snapshot_take(&with, run, live->workers, REACH_FED, FORMAT_CSV, NULL);

	run->processes = staying;
	if (taken && snapshot_take(&without, run, live->workers, REACH_FED, FORMAT_CSV, NULL)) {
		series_set_add(live->retired_series, with.series, 1);
		series_set_add(live->retired_series, without.series, -1);
		g_ptr_array_set_free_func(leaving, process_free);
		live->retired += count;
	} else {
		run->processes = all;
		all = staying;
	}
	g_free(g_ptr_array_free(all, FALSE));
	snapshot_clear(&with);
	snapshot_clear(&without);
}

void live_run_end(struct live_run *live, struct worker *worker, GPtrArray *notes)
{
	const struct source *source = worker->feed.source;
	struct run *run = live->run;

	worker_read_rest(worker);
	*(source->damage->closed ? &live->exited : &live->killed) += 1;
	source_note_damage(source, worker->path, notes);
	source_note_damage(source, worker->path, run->notes);
	run->lost_more |= source_is_truncated(source);
	g_ptr_array_remove(live->workers, worker);
	live->ended_us = g_get_monotonic_time();
	live->is_stale = true;

	size_t ended = run->processes->len - live->workers->len;

	if (ended >= 2 * KEPT_PROCESSES)
		retire_oldest(live, ended - KEPT_PROCESSES);
	if (live->retired && run->notes->len > KEPT_NOTES)
		g_ptr_array_remove_range(run->notes, 0, run->notes->len - KEPT_NOTES);
}

size_t live_run_idle_workers(const struct live_run *live)
{
	size_t count = 0;

	for (size_t i = 0; i < live->workers->len; i++) {
		const struct worker *worker = live->workers->pdata[i];

		count += worker->was_idle && worker->effort.count <= worker->seen.count;
	}
	return count;
}

static void add_workers(const struct live_run *live, struct series_set *series)
{
	size_t idle = live_run_idle_workers(live);
	const struct {
		enum family family;
		const char *label, *text;
		double count;
	} counts[] = {
		{FAMILY_WORKERS, "state", "busy", live->workers->len - idle},
		{FAMILY_WORKERS, "state", "idle", idle},
		{FAMILY_ENDED_WORKERS, "how", "exited", live->exited},
		{FAMILY_ENDED_WORKERS, "how", "killed", live->killed},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
		g_autofree char *labels =
			series_labels("run", live->run->id, counts[i].label, counts[i].text, NULL);

		series_add(series, counts[i].family, labels, counts[i].count);
	}
}

static void remember(struct live_run *live, int64_t now_us)
{
	const struct series_set *series = live->series;
	g_autofree char *run = series_labels("run", live->run->id, NULL);
	g_autofree char *decode = series_labels("run", live->run->id, "phase", "decode", NULL);
	g_autofree char *prefill = series_labels("run", live->run->id, "phase", "prefill", NULL);

	memmove(live->history + 1, live->history, sizeof(live->history) - sizeof(*live->history));
	live->history_count = MIN(live->history_count + 1, HISTORY_SAMPLES);
	live->history[0] = (struct sample){
		.time_us = now_us,
		.decode_tokens = series_value(series, FAMILY_TOKENS, decode),
		.prefill_tokens = series_value(series, FAMILY_TOKENS, prefill),
		.decode_seconds = series_value(series, FAMILY_STEP_DURATION, decode),
		.timed_steps = series_count(series, FAMILY_STEP_DURATION, decode),
		.weight_bytes = series_value(series, FAMILY_WEIGHT_BYTES, decode),
		.joules = series_value(series, FAMILY_GPU_ENERGY, run),
	};
}

static bool is_due(const struct live_run *live, enum reach reach, int64_t now_us)
{
	if (!live->workers->len)
		return live->is_stale;
	return live->is_stale || reach == REACH_ALL ||
	       live_run_idle_workers(live) < live->workers->len || now_us >= live->idle_due_us;
}

bool live_run_refresh(struct live_run *live, enum reach reach, enum format format, GError **error)
{
	int64_t now_us = g_get_monotonic_time();
	struct snapshot snapshot;

	if (is_due(live, reach, now_us)) {
		if (!snapshot_take(&snapshot, live->run, live->workers, reach, format, error))
			return false;
		series_set_add(snapshot.series, live->retired_series, 1);
		add_workers(live, snapshot.series);
		series_set_advance(live->series, snapshot.series);
		series_set_withdraw(live->series, snapshot.series);
		g_free(live->text);
		live->text = g_steal_pointer(&snapshot.text);
		snapshot_clear(&snapshot);
		live->idle_due_us =
			now_us +
			MIN(IDLE_COST_RATIO * (g_get_monotonic_time() - now_us), IDLE_REFRESH_US);
		live->is_stale = false;
	}
	remember(live, now_us);
	return true;
}
