#include "export/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "error.h"
#include "files/scratch.h"
#include "read/formats.h"
#include "read/source.h"

struct output {
	const char *name; /* as it was given */
	char *path;	  /* past any links */
	char *temporary;  /* NULL if there is none */
	bool in_place;	  /* a pipe or a device */
	FILE *stream;
};

bool output_fail(const struct output *output, const char *cause, GError **error)
{
	return fail(error, "cannot write %s: %s", output->name, cause);
}

static bool is_same_file(const char *path, const char *other)
{
	struct stat a, b;

	return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

/* Whether it is read, or was named and is left out as an older run. */
static bool is_input(const char *path, const struct inputs *inputs)
{
	bool found = false;

	for (char *const *given = inputs->given; *given; given++)
		found |= is_same_file(path, *given);
	for (size_t i = 0; i < inputs->paths->len; i++) {
		GTree *parts = g_hash_table_lookup(inputs->parts, inputs->paths->pdata[i]);

		found |= is_same_file(path, inputs->paths->pdata[i]);
		for (GTreeNode *part = parts ? g_tree_node_first(parts) : NULL; part;
		     part = g_tree_node_next(part))
			found |= is_same_file(path, g_tree_node_value(part));
	}
	return found;
}

/* NULL if it is no log. */
static char *run_of_log(const char *path)
{
	struct source *source = source_open(path, NULL);
	char *run = source && !source->imported ? g_strdup(source->header->run) : NULL;

	if (source)
		source->close(source);
	return run;
}

/* Why a file that exists must stay; NULL if it need not. */
static const char *reason_to_keep(const char *path, const struct inputs *inputs, bool writes_log)
{
	g_autofree char *lead = rocprof_csv_lead(path);

	if (is_input(path, inputs) || (lead && is_input(lead, inputs)))
		return "it is an input";

	g_autofree char *run = run_of_log(path);

	if (run && !writes_log)
		return "it is a log";
	if (run && !g_str_equal(run, inputs->run) &&
	    g_ptr_array_find_with_equal_func(inputs->runs, run, g_str_equal, NULL))
		return "it is a log of an earlier run among the inputs";
	return NULL;
}

struct output *output_new(const char *path, const struct inputs *inputs, bool writes_log,
			  GError **error)
{
	bool is_file = g_file_test(path, G_FILE_TEST_IS_REGULAR);
	const char *reason = is_file ? reason_to_keep(path, inputs, writes_log) : NULL;

	if (reason) {
		g_set_error(error, GPUTAP_ERROR, 0, "cannot write %s: %s; give -o another name",
			    path, reason);
		return NULL;
	}

	struct output *output = g_new0(struct output, 1);

	output->name = path;
	output->path = realpath(path, NULL) ?: g_canonicalize_filename(path, NULL);
	output->in_place =
		!strcmp(path, "-") || (!is_file && g_file_test(path, G_FILE_TEST_EXISTS) &&
				       !g_file_test(path, G_FILE_TEST_IS_DIR));
	return output;
}

void output_free(struct output *output)
{
	if (output->stream)
		fclose(output->stream);
	scratch_remove(output->temporary);
	g_free(output->temporary);
	g_free(output->path);
	g_free(output);
}

static const char *make_temporary(struct output *output, bool directory, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(output->path);
	g_autofree char *path = g_build_filename(folder, ".gputap-XXXXXX", NULL);
	bool is_directory = g_file_test(output->path, G_FILE_TEST_IS_DIR);
	const char *cause = NULL;
	int descriptor = -1;

	if (output->in_place)
		cause = "this format needs a file";
	else if (is_directory && !directory)
		cause = g_strerror(EISDIR);
	else if (directory ? !g_mkdtemp_full(path, 0777)
			   : (descriptor = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, 0666)) < 0)
		cause = g_strerror(errno);
	if (cause) {
		output_fail(output, cause, error);
		return NULL;
	}
	if (descriptor >= 0)
		close(descriptor);
	output->temporary = g_steal_pointer(&path);
	scratch_watch(output->temporary);
	return output->temporary;
}

const char *output_file(struct output *output, GError **error)
{
	return make_temporary(output, false, error);
}

const char *output_directory(struct output *output, GError **error)
{
	return make_temporary(output, true, error);
}

static ssize_t gzip_write(void *file, const char *bytes, size_t size)
{
	return gzfwrite(bytes, 1, size, file);
}

static int gzip_close(void *file)
{
	return gzclose(file) == Z_OK ? 0 : EOF;
}

static FILE *gzip_open(const char *path)
{
	gzFile file = gzopen(path, "wb3e");

	return file ? fopencookie(file, "w",
				  (cookie_io_functions_t){.write = gzip_write, .close = gzip_close})
		    : NULL;
}

FILE *output_stream(struct output *output, GError **error)
{
	const char *path = output->in_place ? output->name : output_file(output, error);

	if (!path)
		return NULL;
	if (!strcmp(path, "-"))
		output->stream = fdopen(dup(STDOUT_FILENO), "w");
	else
		output->stream =
			g_str_has_suffix(output->name, ".gz") ? gzip_open(path) : fopen(path, "we");
	if (!output->stream)
		output_fail(output, g_strerror(errno), error);
	return output->stream;
}

bool output_commit(struct output *output, GError **error)
{
	FILE *stream = g_steal_pointer(&output->stream);
	bool broken = stream && (fflush(stream) != 0 || ferror(stream));
	int cause = errno;

	if ((stream && fclose(stream) != 0) || broken)
		return output_fail(output, g_strerror(broken ? cause : errno), error);
	if (output->temporary && g_rename(output->temporary, output->path) != 0)
		return output_fail(
			output,
			errno == ENOTEMPTY || errno == ENOTDIR
				? "several processes make a directory of logs, which has to be new"
				: g_strerror(errno),
			error);
	scratch_forget(output->temporary);
	g_clear_pointer(&output->temporary, g_free);
	return true;
}
