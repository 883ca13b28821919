#include "read/inputs.h"

#include <string.h>

#include "error.h"
#include "gputap/order.h"
#include "read/formats.h"
#include "read/log-source.h"
#include "read/trace-runs.h"

struct found {
	char *path, *run;
	int64_t realtime_ns;
};

struct log_files {
	struct log_header header;
	GTree *parts; /* number -> path */
};

struct search {
	GArray *found;
	GHashTable *files; /* identity -> struct log_files; a log given twice counts once */
	GPtrArray *notes;
	struct trace_runs *traces;
};

static void found_clear(void *data)
{
	struct found *found = data;

	g_free(found->path);
	g_free(found->run);
}

static int found_compare(const void *first, const void *second)
{
	const struct found *a = first, *b = second;

	return ORDER(a->realtime_ns, b->realtime_ns) ?: strcmp(a->path, b->path);
}

static void add_found(void *data, const char *path, const char *run, int64_t realtime_ns)
{
	struct found found = {g_strdup(path), g_strdup(run), realtime_ns};

	g_array_append_val(((struct search *)data)->found, found);
}

static void log_files_free(void *data)
{
	struct log_files *files = data;

	g_tree_unref(files->parts);
	g_free(files);
}

static void add_log(struct search *search, const char *path, const struct log_header *header)
{
	g_autofree char *identity = g_strdup_printf("%s %u %" G_GINT64_FORMAT, header->host,
						    header->pid, header->realtime_ns);
	struct log_files *files = g_hash_table_lookup(search->files, identity);

	if (!files) {
		files = g_new(struct log_files, 1);
		files->header = *header;
		files->parts = g_tree_new_full(tree_key_compare, NULL, NULL, g_free);
		g_hash_table_insert(search->files, g_steal_pointer(&identity), files);
	}
	if (!g_tree_lookup(files->parts, GUINT_TO_POINTER(header->part)))
		g_tree_insert(files->parts, GUINT_TO_POINTER(header->part), g_strdup(path));
}

static void add_first_parts(struct search *search, GHashTable *parts)
{
	GHashTableIter iterator;
	void *value;

	g_hash_table_iter_init(&iterator, search->files);
	while (g_hash_table_iter_next(&iterator, NULL, &value)) {
		const struct log_files *files = value;
		char *first = g_tree_node_value(g_tree_node_first(files->parts));

		add_found(search, first, files->header.run, files->header.realtime_ns);
		g_hash_table_replace(parts, first, g_tree_ref(files->parts));
	}
}

static bool add_file(struct search *search, const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;
	struct source *source = source_open(path, &cause);

	/* A shell pattern takes in a profiler's summaries along with its traces. */
	if (!source && g_error_matches(cause, GPUTAP_ERROR, ERROR_NO_TRACE)) {
		trace_runs_add_file(search->traces, path);
		return true;
	}
	if (!source)
		return fail(error, "%s", cause->message);
	if (source->imported)
		trace_runs_add_file(search->traces, path);
	else
		add_log(search, path, source->header);
	source->close(source);
	return true;
}

/* Beside logs, a trace is likely to be an export of them, and is left alone. */
static bool add_directory(struct search *search, const char *path, GError **error)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, error);
	bool has_logs = false;
	const char *name;

	if (!directory)
		return false;
	while ((name = g_dir_read_name(directory))) {
		g_autofree char *file = g_build_filename(path, name, NULL);
		g_autoptr(GError) cause = NULL;
		bool is_log = g_str_has_suffix(name, LOG_SUFFIX) ||
			      g_str_has_suffix(name, LOG_SUFFIX ".gz");

		has_logs |= is_log;
		if (is_log && !add_file(search, file, &cause))
			note(search->notes, "%s", cause->message);
	}
	if (!has_logs)
		trace_runs_add_directory(search->traces, path);
	return true;
}

static bool choose_run(struct inputs *inputs, GArray *all, const char *run, int64_t since_ns)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);

	inputs->unreadable = inputs->notes->len;
	if (!all->len)
		return false;
	g_array_sort(all, found_compare);
	inputs->run = g_strdup(run ? run : g_array_index(all, struct found, all->len - 1).run);
	for (size_t i = 0; i < all->len; i++) {
		struct found *found = &g_array_index(all, struct found, i);

		if (strcmp(found->run, inputs->run) == 0 && found->realtime_ns >= since_ns)
			g_ptr_array_add(inputs->paths, g_strdup(found->path));
		if (g_hash_table_add(seen, found->run))
			g_ptr_array_add(inputs->runs, g_strdup(found->run));
	}
	if (!run && inputs->runs->len > 1)
		note(inputs->notes, "this is the newest run of %u", inputs->runs->len);
	return inputs->paths->len > 0;
}

bool inputs_select(struct inputs *inputs, char *const *paths, const char *run, int64_t since_ns,
		   GError **error)
{
	g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct found));
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, log_files_free);

	g_array_set_clear_func(found, found_clear);
	*inputs = (struct inputs){
		.given = paths,
		.paths = g_ptr_array_new_with_free_func(g_free),
		.parts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
					       (GDestroyNotify)g_tree_unref),
		.runs = g_ptr_array_new_with_free_func(g_free),
		.notes = g_ptr_array_new_with_free_func(g_free),
	};

	g_autoptr(trace_runs) traces = trace_runs_new();
	struct search search = {found, files, inputs->notes, traces};

	for (char *const *path = paths; *path; path++)
		if (!(g_file_test(*path, G_FILE_TEST_IS_DIR) ? add_directory(&search, *path, error)
							     : add_file(&search, *path, error)))
			return false;
	add_first_parts(&search, inputs->parts);
	if (!trace_runs_tell(traces, add_found, &search, inputs->notes, error))
		return false;
	if (choose_run(inputs, found, run, since_ns))
		return true;
	if (inputs->notes->len)
		return fail(error, "%s", (char *)inputs->notes->pdata[0]);
	return fail_no_work(error, "%s: no log here; only a process that uses a GPU writes one",
			    paths[0]);
}

struct source *inputs_open(const struct inputs *inputs, const char *path, GError **error)
{
	GTree *parts = g_hash_table_lookup(inputs->parts, path);
	GTreeNode *node = parts ? g_tree_node_first(parts) : NULL;

	/* A process that still runs may have removed its oldest part by now. */
	while (node && g_tree_node_next(node) &&
	       !g_file_test(g_tree_node_value(node), G_FILE_TEST_EXISTS))
		node = g_tree_node_next(node);

	struct source *source = source_open(node ? g_tree_node_value(node) : path, error);

	while (source && !source->imported && node && (node = g_tree_node_next(node)))
		log_source_append(source, g_tree_node_value(node));
	return source;
}

void inputs_clear(struct inputs *inputs)
{
	g_hash_table_unref(inputs->parts);
	g_ptr_array_unref(inputs->paths);
	g_ptr_array_unref(inputs->runs);
	g_ptr_array_unref(inputs->notes);
	g_free(inputs->run);
}
