#include "live/directory.h"

#include <sys/stat.h>
#include <time.h>

#include "error.h"
#include "gputap/order.h"
#include "log/reader.h"

/* A log that is younger may still be waiting for its header. */
#define NEWBORN_S 2

struct file {
	struct stat status;
	char *identity; /* of its process; NULL if it could not be read */
	uint32_t part;
	bool is_reported;
	uint64_t scan;
};

struct directory {
	char *path;
	GHashTable *files;     /* path -> struct file */
	GHashTable *processes; /* identity -> struct logged_process */
	uint64_t scan;
};

static void file_free(void *file)
{
	g_free(((struct file *)file)->identity);
	g_free(file);
}

static void logged_process_free(void *data)
{
	struct logged_process *process = data;

	g_free(process->identity);
	g_free(process->run);
	g_free(process->path);
	g_free(process);
}

struct directory *directory_new(const char *path)
{
	struct directory *directory = g_new0(struct directory, 1);

	directory->path = g_strdup(path);
	directory->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_free);
	directory->processes =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, logged_process_free);
	return directory;
}

void directory_free(struct directory *directory)
{
	g_hash_table_unref(directory->files);
	g_hash_table_unref(directory->processes);
	g_free(directory->path);
	g_free(directory);
}

static void directory_identify(struct directory *directory, struct file *file,
			       const struct log_reader *reader)
{
	const struct log_header *header = log_reader_header(reader);
	char *identity = g_strdup_printf("%s %u %" G_GINT64_FORMAT, header->host, header->pid,
					 header->realtime_ns);
	struct logged_process *process = g_hash_table_lookup(directory->processes, identity);

	if (!process) {
		process = g_new0(struct logged_process, 1);
		process->identity = g_strdup(identity);
		process->run = g_strdup(header->run);
		process->realtime_ns = header->realtime_ns;
		g_hash_table_insert(directory->processes, process->identity, process);
	}
	process->is_active |= directory->scan > 1 || log_reader_has_writer(reader);
	file->identity = identity;
	file->part = header->part;
}

static void directory_examine(struct directory *directory, struct file *file, const char *path,
			      GPtrArray *notes)
{
	char cause[256] = "its header is damaged or cut short";
	struct log_reader *reader = log_reader_follow(path, cause, sizeof(cause));

	g_clear_pointer(&file->identity, g_free);
	if (reader && log_reader_header(reader)->realtime_ns) {
		directory_identify(directory, file, reader);
	} else if (!file->is_reported && time(NULL) - file->status.st_mtime >= NEWBORN_S) {
		note(notes, "%s: %s", path, cause);
		file->is_reported = true;
	}
	log_reader_close(reader);
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static void directory_visit(struct directory *directory, const char *path, GPtrArray *notes)
{
	struct file *file = g_hash_table_lookup(directory->files, path);
	struct stat status;

	if (stat(path, &status) != 0)
		return;
	if (!file) {
		file = g_new0(struct file, 1);
		g_hash_table_insert(directory->files, g_strdup(path), file);
	}
	file->scan = directory->scan;
	if (!file->identity || !is_unchanged(&file->status, &status)) {
		file->status = status;
		directory_examine(directory, file, path, notes);
	}
	if (!file->identity)
		return;

	struct logged_process *process = g_hash_table_lookup(directory->processes, file->identity);

	if (process->scan < directory->scan || file->part < process->part) {
		g_free(process->path);
		process->path = g_strdup(path);
		process->part = file->part;
	}
	process->scan = directory->scan;
}

static gboolean file_is_gone(G_GNUC_UNUSED void *path, void *file, void *directory)
{
	return ((struct file *)file)->scan < ((struct directory *)directory)->scan;
}

static int age_compare(const void *first, const void *second)
{
	int64_t a = (*(struct logged_process *const *)first)->realtime_ns;
	int64_t b = (*(struct logged_process *const *)second)->realtime_ns;

	return ORDER(a, b);
}

static GPtrArray *directory_sweep(struct directory *directory)
{
	GPtrArray *present = g_ptr_array_new();
	GHashTableIter iterator;
	void *process;

	g_hash_table_foreach_remove(directory->files, file_is_gone, directory);
	g_hash_table_iter_init(&iterator, directory->processes);
	while (g_hash_table_iter_next(&iterator, NULL, &process)) {
		if (((struct logged_process *)process)->scan < directory->scan)
			g_hash_table_iter_remove(&iterator);
		else
			g_ptr_array_add(present, process);
	}
	g_ptr_array_sort(present, age_compare);
	return present;
}

GPtrArray *directory_scan(struct directory *directory, GPtrArray *notes, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(GDir) listing = g_dir_open(directory->path, 0, &cause);
	const char *name;

	if (!listing && cause->code != G_FILE_ERROR_NOENT) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return NULL;
	}
	directory->scan++;
	while (listing && (name = g_dir_read_name(listing))) {
		g_autofree char *path = g_build_filename(directory->path, name, NULL);

		if (g_str_has_suffix(name, LOG_SUFFIX))
			directory_visit(directory, path, notes);
	}
	return directory_sweep(directory);
}

bool directory_has(const struct directory *directory, const char *identity)
{
	return g_hash_table_contains(directory->processes, identity);
}
