#include "read/trace-runs.h"

#include <string.h>
#include <sys/stat.h>

#include "error.h"
#include "gputap/order.h"
#include "read/formats.h"

struct survey {
	trace_loader *load;
	bool worked, merged;
	uint32_t pid, world_size;
	int64_t rank, epoch_ns, first_ns, last_ns;
};

struct file {
	char *path;
	bool named;
	int64_t modified_ns;
	struct survey survey;
	const char *run;
};

struct trace_runs {
	GPtrArray *files;
	GHashTable *identities;
};

static void file_free(void *data)
{
	g_free(((struct file *)data)->path);
	g_free(data);
}

struct trace_runs *trace_runs_new(void)
{
	struct trace_runs *runs = g_new(struct trace_runs, 1);

	runs->files = g_ptr_array_new_with_free_func(file_free);
	runs->identities = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return runs;
}

void trace_runs_free(struct trace_runs *runs)
{
	g_ptr_array_unref(runs->files);
	g_hash_table_unref(runs->identities);
	g_free(runs);
}

static void add(struct trace_runs *runs, const char *path, bool named)
{
	g_autofree char *lead = rocprof_csv_lead(path) ?: g_strdup(path);
	struct stat status = {0};

	if (stat(lead, &status) == 0 &&
	    !g_hash_table_add(runs->identities, g_strdup_printf("%ju %ju", (uintmax_t)status.st_dev,
								(uintmax_t)status.st_ino)))
		return;

	struct file *file = g_new(struct file, 1);

	*file = (struct file){
		.path = g_steal_pointer(&lead),
		.named = named,
		.modified_ns = status.st_mtim.tv_sec * (int64_t)1000000000 + status.st_mtim.tv_nsec,
	};
	g_ptr_array_add(runs->files, file);
}

void trace_runs_add_file(struct trace_runs *runs, const char *path)
{
	add(runs, path, true);
}

static bool add_entries(struct trace_runs *runs, const char *path, int depth)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	bool found = false;

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		g_autofree char *entry = g_build_filename(path, name, NULL);

		if (*name == '.')
			continue;
		if (depth) {
			found |= add_entries(runs, entry, depth - 1);
		} else if (g_regex_match_simple(
				   "\\.(json|csv|tsv|sqlite3?|db|rpd|nsys-rep|qdrep)(\\.gz)?$",
				   name, G_REGEX_RAW, 0) &&
			   g_file_test(entry, G_FILE_TEST_IS_REGULAR)) {
			add(runs, entry, false);
			found = true;
		}
	}
	return found;
}

void trace_runs_add_directory(struct trace_runs *runs, const char *path)
{
	/* rocprofv3 writes into a directory for each host. */
	if (!add_entries(runs, path, 0))
		add_entries(runs, path, 1);
}

static bool survey(const char *path, struct survey *found, GError **error)
{
	if (!formats_detect(path, &found->load, error))
		return false;
	if (!found->load)
		return fail_no_trace(error, "%s: neither a gputap log nor a trace", path);

	struct trace *trace = trace_new();

	trace->surveying = true;

	bool loaded = trace_load(trace, found->load, path, error);

	found->merged = trace->merged;
	found->rank = trace->rank;
	found->world_size = trace->world_size;
	found->epoch_ns = trace->epoch_ns;
	found->first_ns = INT64_MAX;
	for (size_t i = 0; loaded && i < trace->processes->len; i++) {
		const struct traced_process *process = trace->processes->pdata[i];

		for (size_t j = 0; j < process->ops->len; j++) {
			const struct traced_op *op =
				&g_array_index(process->ops, struct traced_op, j);

			found->worked = true;
			found->pid = process->pid;
			found->first_ns = MIN(found->first_ns, op->start_ns + trace->epoch_ns);
			found->last_ns = MAX(found->last_ns,
					     op->start_ns + op->duration_ns + trace->epoch_ns);
		}
	}
	trace_free(trace);
	return loaded;
}

/* A comparison asks about the same files once for each run among them. */
static bool survey_once(struct file *file, GError **error)
{
	static GHashTable *known;
	g_autofree char *key =
		g_strdup_printf("%" G_GINT64_FORMAT " %s", file->modified_ns, file->path);

	if (!known)
		known = g_hash_table_new(g_str_hash, g_str_equal);

	const struct survey *earlier = g_hash_table_lookup(known, key);

	if (earlier)
		file->survey = *earlier;
	else if (survey(file->path, &file->survey, error))
		g_hash_table_insert(known, g_steal_pointer(&key),
				    g_memdup2(&file->survey, sizeof(file->survey)));
	else
		return false;
	return true;
}

/* Times that count from a boot or a session's start say nothing of which run is the newer. */
static int64_t file_realtime_ns(const struct file *file)
{
	return file->survey.epoch_ns ? file->survey.first_ns : file->modified_ns;
}

static int file_compare(const void *first, const void *second)
{
	const struct file *a = *(struct file *const *)first, *b = *(struct file *const *)second;

	return ORDER(file_realtime_ns(a), file_realtime_ns(b)) ?: strcmp(a->path, b->path);
}

static bool is_other_rank(const struct survey *a, const struct survey *b)
{
	return a->rank >= 0 && b->rank >= 0 && a->rank != b->rank && a->world_size == b->world_size;
}

static bool ran_beside(const struct survey *a, const struct survey *b)
{
	return a->pid != b->pid && a->first_ns <= b->last_ns && b->first_ns <= a->last_ns;
}

/* One recording, exported in two formats. */
static bool is_twin(const struct survey *a, const struct survey *b)
{
	return a->load != b->load && a->last_ns - a->epoch_ns == b->last_ns - b->epoch_ns &&
	       a->first_ns - a->epoch_ns == b->first_ns - b->epoch_ns;
}

/* A file joins the latest run as one more rank, or as a process that ran at the same time. */
static const char *run_for(struct file *const *files, size_t index)
{
	const char *run = index ? files[index - 1]->run : NULL;
	bool all_ranks = index, beside = false;

	for (size_t i = index; i-- > 0 && files[i]->run == run;) {
		all_ranks &= is_other_rank(&files[i]->survey, &files[index]->survey);
		beside |= ran_beside(&files[i]->survey, &files[index]->survey);
	}
	return all_ranks || beside ? run : files[index]->path;
}

/* Of twins, the CSV has less in it. A merged trace repeats the ranks' own that lie beside it. */
static bool has_better_twin(const GPtrArray *files, const struct file *file)
{
	const struct survey *own = &file->survey;

	for (size_t i = 0; i < files->len; i++) {
		const struct survey *other = &((struct file *)files->pdata[i])->survey;

		if ((own->load == nsys_csv_load || own->load == rocprof_csv_load) &&
		    is_twin(own, other))
			return true;
		if (own->merged && !other->merged && other->rank >= 0 && !file->named)
			return true;
	}
	return false;
}

/* A report or a summary in a directory is mentioned only if that has no trace at all. */
static bool survey_all(struct trace_runs *runs, GPtrArray *working, GPtrArray *notes,
		       GError **error)
{
	g_autoptr(GString) other = g_string_new(NULL);
	struct file *idle = NULL;

	for (size_t i = 0; i < runs->files->len; i++) {
		struct file *file = runs->files->pdata[i];
		g_autoptr(GError) cause = NULL;

		if (survey_once(file, &cause) && file->survey.worked)
			g_ptr_array_add(working, file);
		else if (!cause)
			idle = file;
		else if (file->named && cause->code != ERROR_NO_TRACE)
			return fail(error, "%s", cause->message);
		else if (file->named || cause->code != ERROR_NO_TRACE)
			note(notes, "%s", cause->message);
		else if (g_str_has_suffix(file->path, "rep") || strstr(file->path, ".csv"))
			g_string_assign(other, cause->message);
	}
	if (!working->len && idle)
		g_ptr_array_add(working, idle);
	if (!working->len && other->len)
		note(notes, "%s", other->str);
	return true;
}

bool trace_runs_tell(struct trace_runs *runs, trace_run_sink *sink, void *data, GPtrArray *notes,
		     GError **error)
{
	g_autoptr(GPtrArray) working = g_ptr_array_new();

	if (runs->files->len == 1 && ((struct file *)runs->files->pdata[0])->named)
		g_ptr_array_add(working, runs->files->pdata[0]);
	else if (!survey_all(runs, working, notes, error))
		return false;
	for (size_t i = working->len; i-- > 0;)
		if (has_better_twin(working, working->pdata[i]))
			g_ptr_array_remove_index(working, i);
	g_ptr_array_sort(working, file_compare);
	for (size_t i = 0; i < working->len; i++) {
		struct file *file = working->pdata[i];

		file->run = run_for((struct file *const *)working->pdata, i);
		sink(data, file->path, file->run, file_realtime_ns(file));
	}
	return true;
}
