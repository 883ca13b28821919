#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "gputap/settings.h"
#include "verbs/diff.h"

#define RUNS_LIMIT 1000

static char *out_option, *detail_option;
static int runs_option = 5, warmup_option;

struct trial {
	char **commands[SIDES]; /* each an argv */
	char *directory;
	const struct judging *judging;
};

static char **shell_command(const char *text)
{
	return g_strdupv((char *[]){"/bin/sh", "-c", (char *)text, NULL});
}

/* Two strings for the shell, or two argvs with -- between them. */
static bool split_commands(struct trial *trial, char **arguments, GError **error)
{
	size_t count = g_strv_length(arguments), dashes = 0, place = 0;

	for (size_t i = 0; i < count; i++) {
		if (strcmp(arguments[i], "--") == 0) {
			dashes++;
			place = i;
		}
	}
	if (!dashes && count == SIDES) {
		trial->commands[SIDE_BASE] = shell_command(arguments[0]);
		trial->commands[SIDE_HEAD] = shell_command(arguments[1]);
		return true;
	}
	if (dashes != 1 || !place || place == count - 1)
		return fail(error,
			    "usage: gputap ab 'BASE COMMAND' 'HEAD COMMAND', or gputap ab -- "
			    "BASE COMMAND -- HEAD COMMAND");
	arguments[place] = NULL;
	trial->commands[SIDE_BASE] = g_strdupv(arguments);
	trial->commands[SIDE_HEAD] = g_strdupv(arguments + place + 1);
	return true;
}

/* A folder of its own, so that no earlier run is taken for one of these. */
static bool make_directory(struct trial *trial, GError **error)
{
	const char *parent = out_option ? out_option : g_getenv("GPUTAP_OUT");
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *name = g_date_time_format(now, "ab-%Y%m%d-%H%M%S-XXXXXX");

	parent = parent && *parent ? parent : SETTING_DEFAULT_OUT;
	trial->directory = g_build_filename(parent, name, NULL);
	return (g_mkdir_with_parents(parent, 0777) == 0 &&
		g_mkdtemp_full(trial->directory, 0777)) ||
	       fail(error, "%s: %s", parent, g_strerror(errno));
}

/* gputap run passes the signal on to the engine, which so does not outlive this process. */
static void enter_child(void *output)
{
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(*(int *)output, STDOUT_FILENO);
	dup2(*(int *)output, STDERR_FILENO);
}

static char **run_argv(char *const *command, const char *logs)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *id = g_uuid_string_random();

	g_strv_builder_add_many(builder, "/proc/self/exe", "run", "--out", logs, "--run", id, NULL);
	if (detail_option)
		g_strv_builder_add_many(builder, "--detail", detail_option, NULL);
	g_strv_builder_add(builder, "--");
	g_strv_builder_addv(builder, (const char **)command);
	return g_strv_builder_end(builder);
}

/* Logs go to the folder `group`, and what the command and its report print to GROUP-NAME.txt. */
static bool run_once(const struct trial *trial, enum side side, const char *group, const char *name,
		     GError **error)
{
	g_autofree char *logs = g_build_filename(trial->directory, group, NULL);
	g_autofree char *path = g_strdup_printf("%s-%s.txt", logs, name);
	g_auto(GStrv) argv = run_argv(trial->commands[side], logs);
	int output = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666), status;
	g_autoptr(GError) cause = NULL;

	if (output < 0)
		return fail(error, "%s: %s", path, g_strerror(errno));
	fprintf(stderr, "gputap: running %s %s\n", group, name);

	bool ran = g_spawn_sync(NULL, argv, NULL, 0, enter_child, &output, NULL, NULL, &status,
				&cause) &&
		   g_spawn_check_wait_status(status, &cause);

	close(output);
	return ran || fail(error, "the %s command failed: %s; its output is in %s", side_name(side),
			   cause->message, path);
}

static bool warm_up(const struct trial *trial, GError **error)
{
	for (int i = 0; i < warmup_option * SIDES; i++) {
		g_autofree char *name =
			g_strdup_printf("%s-%d", side_name(i % SIDES), i / SIDES + 1);

		if (!run_once(trial, i % SIDES, "warmup", name, error))
			return false;
	}
	return true;
}

static size_t count_files(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	size_t count = 0;

	while (directory && g_dir_read_name(directory))
		count++;
	return count;
}

/* In the order ABBA ABBA, in which a steady drift costs both sides the same. */
static bool run_all(const struct trial *trial, GPtrArray *const paths[SIDES], GError **error)
{
	for (int i = 0; i < runs_option * SIDES; i++) {
		enum side side = (i + 1) / 2 % SIDES;
		g_autofree char *name = g_strdup_printf("%d", i / SIDES + 1);
		const char *logs = paths[side]->pdata[0];
		size_t earlier = count_files(logs);

		if (!run_once(trial, side, side_name(side), name, error))
			return false;
		if (count_files(logs) == earlier)
			return fail(error,
				    "the %s command used no CUDA or HIP device; its output is in "
				    "%s-%s.txt",
				    side_name(side), logs, name);
		/* A misspelt metric is not left until every run is done. */
		if (!i && !judging_check(trial->judging, paths[side], error))
			return false;
	}
	return true;
}

static int compare_commands(struct trial *trial, struct judging *judging, GError **error)
{
	g_autoptr(GPtrArray) base = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) head = g_ptr_array_new_with_free_func(g_free);
	GPtrArray *const paths[SIDES] = {base, head};
	g_autofree char *message = g_strconcat("logs and outputs go to ", trial->directory, NULL);

	for (int side = 0; side < SIDES; side++)
		g_ptr_array_add(paths[side],
				g_build_filename(trial->directory, side_name(side), NULL));
	message_print(message);
	if (!warm_up(trial, error) || !run_all(trial, paths, error))
		return EXIT_USAGE;
	return judging_run(judging, paths, error);
}

static bool check_counts(GError **error)
{
	if (runs_option < 1 || runs_option > RUNS_LIMIT)
		return fail(error, "--runs %d: give 1 to %d", runs_option, RUNS_LIMIT);
	return (warmup_option >= 0 && warmup_option <= RUNS_LIMIT) ||
	       fail(error, "--warmup %d: give 0 to %d", warmup_option, RUNS_LIMIT);
}

int verb_ab(int argc, char **argv, GError **error)
{
	static const GOptionEntry entries[] = {
		{"runs", 'n', 0, G_OPTION_ARG_INT, &runs_option,
		 "Runs of each command (default: 5)", "N"},
		{"warmup", 0, 0, G_OPTION_ARG_INT, &warmup_option,
		 "Runs of each before those, which do not count", "N"},
		{"out", 'o', 0, G_OPTION_ARG_FILENAME, &out_option,
		 "Make a folder for the logs here (default: gputap-logs)", "DIR"},
		{"detail", 0, 0, G_OPTION_ARG_FILENAME, &detail_option, "As for gputap run",
		 "LEVEL"},
		{0},
	};
	static const struct syntax syntax = {
		.arguments = "'BASE COMMAND' 'HEAD COMMAND'",
		.summary =
			"Run two commands in turns under the shim, then compare them as gputap "
			"diff does.\n"
			"They are two strings for the shell, or: -- BASE COMMAND -- HEAD COMMAND",
		.entries = entries,
	};
	struct judging judging;
	struct trial trial = {.judging = &judging};
	int status = EXIT_USAGE;

	if (judging_parse(&judging, syntax, argc, argv, error) && check_counts(error) &&
	    options_check_names(&judging.options, error) &&
	    split_commands(&trial, judging.options.arguments, error) &&
	    make_directory(&trial, error))
		status = compare_commands(&trial, &judging, error);
	for (int side = 0; side < SIDES; side++)
		g_strfreev(trial.commands[side]);
	g_free(trial.directory);
	judging_clear(&judging);
	return status;
}
