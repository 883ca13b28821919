#include "compare/sides.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "analysis/report.h"
#include "error.h"
#include "log/reader.h"
#include "render/report.h"

static void side_add(GPtrArray *side, struct digest *digest, GPtrArray *notes)
{
	for (size_t i = 0; i < side->len; i++) {
		const struct digest *other = side->pdata[i];

		if (g_strcmp0(other->run, digest->run) == 0 &&
		    digest_value(other, "gpu.span") == digest_value(digest, "gpu.span")) {
			note(notes, "%s and %s are one run, which counts once", other->label,
			     digest->label);
			digest_free(digest);
			return;
		}
	}
	g_ptr_array_add(side, digest);
}

/* Leaves `digest` NULL if the file is no report. */
static bool read_report(const char *path, const char *label, struct digest **digest, GError **error)
{
	static const char *const of_traces[] = {"traceEvents", "rocprofiler-sdk-tool", NULL};
	g_autoptr(GError) cause = NULL;
	enum json_outcome outcome;
	struct tree *root = tree_read(path, of_traces, &outcome, &cause);
	bool is_report = digest_is_report(root);

	*digest = NULL;
	if (is_report && outcome == JSON_WHOLE)
		*digest = digest_from_report(root, label, error);
	else if (is_report)
		g_set_error(error, GPUTAP_ERROR, 0, "%s%s; save the report again",
			    cause ? cause->message : label, cause ? "" : ": cut short");
	tree_free(root);
	return !is_report || *digest;
}

/* Through its report's JSON, so that a run and its saved report compare alike. */
static struct digest *digest_of_run(const struct run *run, const char *label, GError **error)
{
	FILE *file = fdopen(memfd_create("report", MFD_CLOEXEC), "w");
	struct digest *digest = NULL;
	struct report report;

	if (!file) {
		g_set_error(error, GPUTAP_ERROR, 0, "%s: %s", label, g_strerror(errno));
		return NULL;
	}

	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fileno(file));

	report_init(&report, run);
	report_render(&report, FORMAT_JSON, file);
	report_clear(&report);
	fflush(file);
	if (read_report(path, label, &digest, error) && !digest)
		g_set_error(error, GPUTAP_ERROR, 0, "%s: cannot read its report from %s", label,
			    path);
	fclose(file);
	return digest;
}

/* A run without work is no failure to read: it is what makes the sides not comparable. */
static bool take_failure(GError *cause, const struct loading *loading, GError **error)
{
	if (!g_error_matches(cause, GPUTAP_ERROR, ERROR_NO_WORK)) {
		g_propagate_error(error, cause);
		return false;
	}
	note(loading->empties, "%s", cause->message);
	g_error_free(cause);
	return true;
}

static bool load_run(GPtrArray *side, char *const *paths, const char *id,
		     const struct loading *loading, GError **error)
{
	struct digest *digest = NULL;
	struct inputs inputs;
	struct run *run = NULL;
	GError *cause = NULL;

	if (inputs_select(&inputs, paths, id, INT64_MIN, &cause))
		run = run_analyse(&inputs, loading->options, &cause);
	if (run) {
		digest = digest_of_run(run, inputs.paths->pdata[0], &cause);
		run_free(run);
	}
	inputs_clear(&inputs);
	if (digest)
		side_add(side, digest, loading->notes);
	return digest || take_failure(cause, loading, error);
}

static bool load_runs(GPtrArray *side, char *const *paths, const struct loading *loading,
		      GError **error)
{
	struct inputs all;
	GError *cause = NULL;
	bool loaded = inputs_select(&all, paths, NULL, INT64_MIN, &cause) ||
		      take_failure(cause, loading, error);

	for (size_t i = 0; loaded && i < all.runs->len; i++)
		loaded = load_run(side, paths, all.runs->pdata[i], loading, error);
	for (size_t i = 0; all.runs->len && i < all.unreadable; i++)
		note(loading->notes, "%s", (char *)all.notes->pdata[i]);
	inputs_clear(&all);
	return loaded;
}

/* Takes the saved reports in it. `has_more` says whether it holds anything else. */
static bool load_directory(GPtrArray *side, const char *path, bool *has_more, GPtrArray *notes,
			   GError **error)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, error);
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
	size_t reports = 0;
	bool has_logs = false;

	if (!directory)
		return false;
	for (const char *name; (name = g_dir_read_name(directory));) {
		has_logs |= g_str_has_suffix(name, LOG_SUFFIX);
		if (g_str_has_suffix(name, ".json") || g_str_has_suffix(name, ".json.gz"))
			g_ptr_array_add(files, g_build_filename(path, name, NULL));
	}
	g_ptr_array_sort(files, text_compare);
	for (size_t i = 0; i < files->len; i++) {
		struct digest *digest;

		if (!read_report(files->pdata[i], files->pdata[i], &digest, error))
			return false;
		if (digest)
			side_add(side, digest, notes);
		reports += !!digest;
	}
	*has_more = has_logs || !reports;
	return true;
}

static bool load_path(GPtrArray *side, char *path, GPtrArray *others, const struct loading *loading,
		      GError **error)
{
	struct digest *digest = NULL;
	struct stat status;
	bool has_more = false;

	if (stat(path, &status) != 0)
		return fail(error, "%s: %s", path, g_strerror(errno));
	if (S_ISDIR(status.st_mode)) {
		if (!load_directory(side, path, &has_more, loading->notes, error))
			return false;
	} else if (S_ISREG(status.st_mode) && !status.st_size) {
		note(loading->empties, "%s: empty", path);
	} else if (!read_report(path, path, &digest, error)) {
		return false;
	} else if (digest) {
		side_add(side, digest, loading->notes);
	} else {
		has_more = true;
	}
	if (has_more)
		g_ptr_array_add(others, path);
	return true;
}

bool side_load(GPtrArray *side, const GPtrArray *paths, const struct loading *loading,
	       GError **error)
{
	g_autoptr(GPtrArray) others = g_ptr_array_new();

	for (size_t i = 0; i < paths->len; i++)
		if (!load_path(side, paths->pdata[i], others, loading, error))
			return false;
	g_ptr_array_add(others, NULL);
	return others->len == 1 || load_runs(side, (char *const *)others->pdata, loading, error);
}
