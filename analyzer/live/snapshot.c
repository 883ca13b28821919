#include "live/snapshot.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "error.h"
#include "live/prometheus.h"
#include "render/report.h"

/* The series, the text, and each worker's effort. */
#define ANSWER_TYPE "(" SERIES_VARIANT_TYPE "aya(tb))"

struct question {
	struct run *run;
	const GPtrArray *workers;
	enum reach reach;
	enum format format;
	int64_t now_us;
};

static GVariant *finish_workers(const struct question *question)
{
	GVariantBuilder efforts;

	g_variant_builder_init(&efforts, G_VARIANT_TYPE("a(tb)"));
	for (size_t i = 0; i < question->workers->len; i++) {
		struct worker *worker = question->workers->pdata[i];
		const struct log_damage *damage = worker->feed.source->damage;
		uint64_t lost = damage->records;

		if (question->reach != REACH_FED)
			worker_read_rest(worker);
		worker->feed.process->is_under_way = question->reach == REACH_WHOLE_PASSES &&
						     !worker_is_idle(worker, question->now_us);
		feed_finish(&worker->feed);
		/* A chunk that is half written is not lost. */
		question->run->lost_records -= damage->records - lost;
		g_variant_builder_add(&efforts, "(tb)", worker->effort.count,
				      worker->effort.is_pending);
	}
	return g_variant_builder_end(&efforts);
}

/* Only the reach of whole passes is followed by another. */
static enum finality finality_of(const struct question *question)
{
	if (question->reach == REACH_FED)
		return TOTALS_PART;
	return question->reach == REACH_WHOLE_PASSES && question->workers->len ? TOTALS_OPEN
									       : TOTALS_FINAL;
}

/* In the child, which frees nothing. */
static bool answer(const struct question *question, FILE *out)
{
	GVariant *efforts = finish_workers(question);
	struct series_set *series = series_set_new();
	char *text = NULL;
	size_t length;
	FILE *page = open_memstream(&text, &length);
	struct report report;

	if (run_has_work(question->run)) {
		run_group_engines(question->run);
		report_init(&report, question->run);
		series = report_series(&report, finality_of(question));
		report_render(&report, question->format, page);
	}
	fclose(page);

	GVariant *whole = g_variant_new("(@*^ay@*)", series_set_pack(series), text, efforts);

	return fwrite(g_variant_get_data(whole), g_variant_get_size(whole), 1, out) == 1 &&
	       fflush(out) == 0;
}

static GBytes *ask_child(const struct question *question, int fd, GError **error)
{
	pid_t child = fork();
	int status;

	if (child == 0)
		_exit(answer(question, fdopen(fd, "w")) ? EXIT_SUCCESS : EXIT_FAILURE);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
		g_set_error(error, GPUTAP_ERROR, 0, "%s", g_strerror(errno));
		return NULL;
	}
	if (!g_spawn_check_wait_status(status, error))
		return NULL;

	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, error);

	return file ? g_mapped_file_get_bytes(file) : NULL;
}

static void tell_workers(const struct question *question, GVariant *efforts)
{
	for (size_t i = 0; i < question->workers->len && question->reach != REACH_FED; i++) {
		struct effort effort;
		gboolean is_pending;

		g_variant_get_child(efforts, i, "(tb)", &effort.count, &is_pending);
		effort.is_pending = is_pending;
		worker_observe(question->workers->pdata[i], effort, question->now_us);
	}
}

bool snapshot_take(struct snapshot *snapshot, struct run *run, const GPtrArray *workers,
		   enum reach reach, enum format format, GError **error)
{
	const struct question question = {run, workers, reach, format, g_get_monotonic_time()};
	int fd = memfd_create("gputap-snapshot", MFD_CLOEXEC);

	if (fd < 0)
		return fail(error, "%s", g_strerror(errno));

	g_autoptr(GBytes) bytes = ask_child(&question, fd, error);

	close(fd);
	if (!bytes)
		return false;

	g_autoptr(GVariant) whole = g_variant_ref_sink(
		g_variant_new_from_bytes(G_VARIANT_TYPE(ANSWER_TYPE), bytes, TRUE));
	g_autoptr(GVariant) series = NULL;
	g_autoptr(GVariant) efforts = NULL;

	g_variant_get(whole, "(@*^ay@*)", &series, &snapshot->text, &efforts);
	snapshot->series = series_set_unpack(series);
	tell_workers(&question, efforts);
	return true;
}

void snapshot_clear(struct snapshot *snapshot)
{
	g_clear_pointer(&snapshot->series, series_set_free);
	g_clear_pointer(&snapshot->text, g_free);
}
