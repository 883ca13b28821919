#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gputap/settings.h"
#include "log/reader.h"
#include "verbs/shim.h"
#include "verbs/verb.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static char *out_option, *detail_option, *budget_option, *run_option;
static char *delay_option, *duration_option, *size_option, *sites_option, *ranges_option;
static char *cupti_option, *sensors_option;
static volatile sig_atomic_t engine_pid;

static const char *variable_settle(const char *name, const char *option, const char *fallback)
{
	const char *value = option ? option : g_getenv(name);

	if (!value || !*value)
		value = fallback;
	if (value && value != g_getenv(name))
		g_setenv(name, value, TRUE);
	return g_getenv(name);
}

static bool settle_quantity(const char *variable, const char *option, const char *flag,
			    bool (*parse)(const char *, int64_t *), const char *hint,
			    GError **error)
{
	const char *text = variable_settle(variable, option, NULL);

	return !text || !*text || parse(text, &(int64_t){0}) ||
	       fail(error, "%s %s: give %s", flag, text, hint);
}

static bool settle_choice(const char *variable, const char *option, const char *flag,
			  const char *choices, GError **error)
{
	const char *text = variable_settle(variable, option, NULL);

	return !text || !*text || setting_parse_choice(text, choices) >= 0 ||
	       fail(error, "%s %s: use %s", flag, text, choices);
}

static bool settle_recording(GError **error)
{
	variable_settle("GPUTAP_CUPTI", cupti_option, NULL);
	return settle_choice("GPUTAP_DETAIL", detail_option, "--detail", SETTING_DETAIL, error) &&
	       settle_choice("GPUTAP_SITES", sites_option, "--sites", SETTING_SITES, error) &&
	       settle_choice("GPUTAP_RANGES", ranges_option, "--ranges", SETTING_RANGES, error) &&
	       settle_choice("GPUTAP_SENSORS", sensors_option, "--sensors", SETTING_SENSORS,
			     error) &&
	       settle_quantity("GPUTAP_MARK_BUDGET", budget_option, "--mark-budget",
			       setting_parse_share, SETTING_SHARE_HINT, error) &&
	       settle_quantity("GPUTAP_DELAY", delay_option, "--delay", setting_parse_time,
			       SETTING_TIME_HINT, error) &&
	       settle_quantity("GPUTAP_DURATION", duration_option, "--duration", setting_parse_time,
			       SETTING_TIME_HINT, error) &&
	       settle_quantity("GPUTAP_MAX_SIZE", size_option, "--max-size", setting_parse_size,
			       SETTING_SIZE_HINT, error);
}

static bool prepare_environment(GError **error)
{
	g_autofree char *out = g_canonicalize_filename(
		variable_settle("GPUTAP_OUT", out_option, SETTING_DEFAULT_OUT), NULL);
	g_autofree char *fresh_run = g_uuid_string_random();

	if (!settle_recording(error))
		return false;
	variable_settle("GPUTAP_RUN", run_option, fresh_run);
	/* The engine may change its directory before it opens a log. */
	g_setenv("GPUTAP_OUT", out, TRUE);
	return shim_preload(error);
}

/* What the terminal sends reaches the engine by itself. */
static void forward_signal(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
	if (engine_pid && info->si_code != SI_KERNEL)
		kill(engine_pid, number);
}

static void forward_signals(bool on)
{
	static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
	struct sigaction action = {.sa_sigaction = forward_signal, .sa_flags = SA_SIGINFO}, old;

	if (!on)
		action = (struct sigaction){.sa_handler = SIG_DFL};
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
}

/* Returns an errno, or 0 with the engine's wait status. */
static int run_engine(char **command, int *status)
{
	pid_t pid = 0;
	posix_spawnattr_t attributes;
	sigset_t all, mask;

	/* A signal that comes before the engine's pid is known has to wait for it. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &mask);
	forward_signals(true);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

	int failure = posix_spawnp(&pid, command[0], NULL, &attributes, command, environ);

	posix_spawnattr_destroy(&attributes);
	engine_pid = failure ? 0 : pid;
	sigprocmask(SIG_SETMASK, &mask, NULL);
	while (!failure && waitpid(pid, status, 0) < 0)
		failure = errno == EINTR ? 0 : errno;
	engine_pid = 0;
	forward_signals(false);
	return failure;
}

static gboolean fold_ring(G_GNUC_UNUSED void *part, void *path, void *notes)
{
	char cause[256];

	if (!log_fold(path, cause, sizeof(cause)))
		note(notes, "%s: %s", (char *)path, cause);
	return FALSE;
}

static void fold_rings(struct inputs *inputs)
{
	for (size_t i = 0; i < inputs->paths->len; i++) {
		GTree *parts = g_hash_table_lookup(inputs->parts, inputs->paths->pdata[i]);

		if (parts)
			g_tree_foreach(parts, fold_ring, inputs->notes);
	}
}

static void report_on_engine(const struct options *options, int64_t since_ns, GError **error)
{
	char *directory[] = {(char *)g_getenv("GPUTAP_OUT"), NULL};
	struct inputs inputs;
	struct run *run = NULL;

	if (inputs_select(&inputs, directory, g_getenv("GPUTAP_RUN"), since_ns, NULL)) {
		fold_rings(&inputs);
		run = run_analyse(&inputs, &options->run, error);
	} else {
		g_set_error(
			error, GPUTAP_ERROR, 0,
			"%s left no log in %s: it used no CUDA or HIP device, or could not write "
			"there",
			options->arguments[0], directory[0]);
	}
	inputs_clear(&inputs);
	if (run) {
		run_report(run, options->format, stderr);
		run_free(run);
	}
}

static int exit_like(int status)
{
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	/* The engine's core is the only one of interest. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

int verb_run(int argc, char **argv, GError **error)
{
	static const GOptionEntry entries[] = {
		{"out", 'o', 0, G_OPTION_ARG_FILENAME, &out_option,
		 "Write the logs here (default: gputap-logs)", "DIR"},
		{"detail", 0, 0, G_OPTION_ARG_FILENAME, &detail_option,
		 "default, or all to time every kernel and copy", "LEVEL"},
		{"cupti", 0, 0, G_OPTION_ARG_FILENAME, &cupti_option,
		 "The CUPTI library for --detail all, or off to use marks", "FILE"},
		{"delay", 0, 0, G_OPTION_ARG_FILENAME, &delay_option,
		 "Start recording this long after the first GPU call", "TIME"},
		{"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration_option,
		 "Record for this long; the engine runs on", "TIME"},
		{"max-size", 0, 0, G_OPTION_ARG_FILENAME, &size_option,
		 "Rotate each process's log, and keep this much of it", "SIZE"},
		{"sites", 0, 0, G_OPTION_ARG_FILENAME, &sites_option,
		 "Record call sites with their files' " SETTING_SITES, "HOW"},
		{"ranges", 0, 0, G_OPTION_ARG_FILENAME, &ranges_option,
		 "Record NVTX and ROCTx ranges: " SETTING_RANGES, "SWITCH"},
		{"sensors", 0, 0, G_OPTION_ARG_FILENAME, &sensors_option,
		 "The sensors to read: " SETTING_SENSORS, "WHICH"},
		{"mark-budget", 0, 0, G_OPTION_ARG_FILENAME, &budget_option,
		 "The share of run time that marks may take", "SHARE"},
		{"run", 0, 0, G_OPTION_ARG_FILENAME, &run_option, "The run's id", "ID"},
		{0},
	};
	static const struct syntax syntax = {
		.arguments = "-- ENGINE...",
		.summary = "Run an engine under the shim, then report on stderr. Exits as the "
			   "engine did.",
		.analyses = true,
		.takes_command = true,
		.entries = entries,
	};
	struct options options;

	if (!options_parse(&options, &syntax, argc, argv, error) ||
	    !options_check_names(&options, error) || !prepare_environment(error))
		return EXIT_USAGE;

	int64_t since_ns = g_get_real_time() * 1000;
	int status = 0, failure = run_engine(options.arguments, &status);
	g_autoptr(GError) trouble = NULL;

	if (failure) {
		g_set_error(error, GPUTAP_ERROR, 0, "%s: %s", options.arguments[0],
			    g_strerror(failure));
		return failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	}
	report_on_engine(&options, since_ns, &trouble);
	if (trouble)
		message_print(trouble->message);
	return exit_like(status);
}
