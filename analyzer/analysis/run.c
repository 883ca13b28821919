#include "analysis/run.h"

#include <inttypes.h>

#include "analysis/limits.h"
#include "error.h"
#include "terminal/terminal.h"

#define PROGRESS_RECORDS 16384

static void note_tally(struct run *run, const struct process *process)
{
	const struct tally *tally = &process->tally;
	const struct {
		uint64_t count;
		const char *what;
	} flaws[] = {
		{tally->lost_records, "records were dropped; the steps that held them are unknown"},
		{tally->lost_marks, "marks were never read; the times around them are ranges"},
		{tally->late_marks, "marks were read too late; the times around them are ranges"},
		{tally->blind_calls, "runtime calls had no driver call beneath them: a blind spot"},
		{tally->unhooked_entries, "entry points could not be hooked: a blind spot"},
		{tally->unknown_graph_launches, "graph launches ran nodes that are not known"},
		{tally->unseen_pauses,
		 "pauses may hold graphs that the trace has no times for; they count as residual"},
	};

	run->lost_records += tally->lost_records + tally->lost_marks;
	for (size_t i = 0; i < G_N_ELEMENTS(flaws); i++)
		if (flaws[i].count)
			note(run->notes, "%s: %" PRIu64 " %s", process->label, flaws[i].count,
			     flaws[i].what);
	for (size_t i = 0; i < process->devices->len; i++) {
		const struct device *device = process->devices->pdata[i];

		run->simulated |= device->used && device_is_simulated(device);
	}
}

static void label_process(struct process *process, const struct source *source)
{
	const struct log_header *header = source->header;

	process->label = source->imported ? g_strdup(source->label)
					  : g_strdup_printf("%s (pid %" PRIu32 ")", header->program,
							    header->pid);
	process->host = g_strdup(header->host);
	process->pid = header->pid;
	process->rank_count = header->rank_count;
	if (header->rank_count)
		process->rank = header->rank;
	process->realtime_offset_ns = CLAMP(header->realtime_ns, 0, INT64_MAX / 4) -
				      CLAMP(header->monotonic_ns, 0, INT64_MAX / 4);
}

void feed_start(struct feed *feed, struct run *run, struct source *source)
{
	struct process *process = process_new(&(struct engine_setup){
		.kernels = &run->kernels,
		.options = &run->options,
	});

	label_process(process, source);
	g_ptr_array_add(run->processes, process);
	if (run->options.observer)
		run->options.observer->process(run->options.data, process);
	*feed = (struct feed){.run = run, .process = process, .source = source};
}

void feed_add(struct feed *feed, const struct record *record)
{
	struct timeline *timeline = process_timeline(feed->process);

	if (feed->source->damage->chunks != feed->damaged_chunks) {
		feed->damaged_chunks = feed->source->damage->chunks;
		timeline_add_gap(timeline);
	}
	timeline_add(timeline, record);
}

void feed_finish(struct feed *feed)
{
	process_finish(feed->process);
	feed->run->lost_records += feed->source->damage->records;
	note_tally(feed->run, feed->process);
}

static void read_process(struct run *run, struct source *source, const char *path, GError **error)
{
	const struct record *record;
	struct feed feed;

	feed_start(&feed, run, source);
	courier_allow_threads(process_timeline(feed.process)->courier);
	for (unsigned count = 1; (record = source->next(source, error)); count++) {
		feed_add(&feed, record);
		if (count % LIMITS_PERIOD_RECORDS == 0 && !limits_check(feed.process, path, error))
			break;
		if (count % PROGRESS_RECORDS == 0)
			progress_show("analysing", path, 100 * source->progress(source), 100);
	}
	feed_finish(&feed);
	if (!*error)
		limits_check(feed.process, path, error);
	progress_clear();
}

static bool read_file(struct run *run, const struct inputs *inputs, const char *path,
		      GError **error)
{
	struct source *source = inputs_open(inputs, path, error);
	GError *cause = NULL;

	if (!source)
		return false;
	while (!cause && source_next_process(source, &cause))
		read_process(run, source, path, &cause);
	source_note_damage(source, path, run->notes);
	run->lost_more |= source_is_truncated(source);
	source->close(source);
	if (cause)
		g_propagate_error(error, cause);
	return !cause;
}

bool run_has_work(const struct run *run)
{
	for (size_t i = 0; i < run->processes->len; i++)
		if (((const struct process *)run->processes->pdata[i])->worked)
			return true;
	return false;
}

static bool check_work(const struct run *run, const char *path, GError **error)
{
	struct tally sum = {0};

	if (run_has_work(run))
		return true;
	for (size_t i = 0; i < run->processes->len; i++)
		tally_add(&sum, &((const struct process *)run->processes->pdata[i])->tally);
	if (run->lost_more)
		return fail_no_work(error, "%s: truncated before any GPU work", path);
	if (!sum.calls && run->notes->len)
		return fail_no_work(error, "no GPU work: %s",
				    (char *)run->notes->pdata[run->notes->len - 1]);
	if (sum.failed_calls)
		return fail_no_work(error,
				    "%s: no GPU work: %" PRIu64 " of its %" PRIu64
				    " GPU calls failed; is there a device and a driver?",
				    path, sum.failed_calls, sum.calls);
	return fail_no_work(
		error, "%s: no GPU work: none of its %" PRIu64 " GPU calls ran a kernel or a copy",
		path, sum.calls);
}

/* A launcher numbers replicas as it does the ranks of one model. */
static void note_untied_ranks(struct run *run)
{
	for (size_t i = 0; i < run->groups->len; i++) {
		const GPtrArray *group = run->groups->pdata[i];
		const struct engine *first = group->pdata[0], *last = group->pdata[group->len - 1];

		if (first->ranks->len == 1 && last->ranks->len == 1 &&
		    first->process->rank_count > 1 && first->process->rank != last->process->rank) {
			note(run->notes,
			     "no collective ties the ranks' steps together, so their tokens add "
			     "up; --kernel-names can name one");
			return;
		}
	}
}

static bool read_all(struct run *run, const struct inputs *inputs, GError **error)
{
	for (size_t i = 0; i < inputs->notes->len; i++)
		note(run->notes, "%s", (char *)inputs->notes->pdata[i]);
	for (size_t i = 0; i < inputs->paths->len; i++)
		if (!read_file(run, inputs, inputs->paths->pdata[i], error))
			return false;
	run_group_engines(run);
	note_untied_ranks(run);
	return check_work(run, inputs->paths->pdata[0], error);
}

struct run *run_new(const char *id, const struct run_options *options, GError **error)
{
	struct roles *roles = roles_new(options->kernel_names, error);

	if (!roles)
		return NULL;

	struct run *run = g_new0(struct run, 1);

	run->options = *options;
	run->id = g_strdup(id);
	run->processes = g_ptr_array_new_with_free_func(process_free);
	run->groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
	run->notes = g_ptr_array_new_with_free_func(g_free);
	run->roles = roles;
	kernel_table_init(&run->kernels, roles);
	return run;
}

struct run *run_analyse(const struct inputs *inputs, const struct run_options *options,
			GError **error)
{
	struct run *run = run_new(inputs->run, options, error);

	if (!run || read_all(run, inputs, error))
		return run;
	run_free(run);
	return NULL;
}

void run_free(struct run *run)
{
	g_ptr_array_unref(run->groups);
	g_ptr_array_unref(run->processes);
	g_ptr_array_unref(run->notes);
	kernel_table_clear(&run->kernels);
	roles_free(run->roles);
	g_free(run->id);
	g_free(run);
}
