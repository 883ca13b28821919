#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/verb.h"

#define HEAP_BYTES (192 << 20)
#define SMALL_HEAP_BYTES (16 << 20)

static const struct {
	const char *name;
	verb_main *main;
	const char *arguments, *purpose;
} verbs[] = {
	{"run", verb_run, "[-o DIR] -- ENGINE...", "record an engine, then report on stderr"},
	{"report", verb_report, "PATH...", "phases, time ledger, bandwidth and top kernels"},
	{"steps", verb_steps, "PATH...", "every forward pass"},
	{"kernels", verb_kernels, "PATH...", "every kernel, by phase"},
	{"waits", verb_waits, "PATH...", "every stall, with its copy and the kernel held up"},
	{"diff", verb_diff, "BASE HEAD", "whether a change made it worse, and why"},
	{"ab", verb_ab, "'BASE' 'HEAD'", "run two commands in turns, and compare them"},
	{"watch", verb_watch, "[--listen PORT] DIR", "a live view, and /metrics for Prometheus"},
	{"export", verb_export, "-f FORMAT -o FILE PATH...",
	 "for Perfetto, as SQLite, or as a log"},
	{"dump", verb_dump, "PATH...", "every record"},
	{"doctor", verb_doctor, "[ENGINE]", "check that an engine can be recorded here"},
};

static void print_usage(FILE *out)
{
	fputs("Usage:\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++)
		fprintf(out, "  gputap %-7s %-25s %s\n", verbs[i].name, verbs[i].arguments,
			verbs[i].purpose);
	fputs("\nPATH is a log, a directory of logs, or a trace: PyTorch profiler, Nsight Systems, "
	      "rocprofv3, rpd.\n"
	      "gputap VERB --help lists a verb's options.\n",
	      out);
}

static int dispatch(int argc, char **argv, GError **error)
{
	static const char *const help[] = {"--help", "-h", "help", NULL};

	if (g_strv_contains(help, argv[0])) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[0], "--version") == 0) {
		puts("gputap " GPUTAP_VERSION);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(verbs); i++) {
		if (strcmp(argv[0], verbs[i].name) != 0)
			continue;

		g_autofree char *name = g_strconcat("gputap ", argv[0], NULL);

		g_set_prgname(name);
		return verbs[i].main(argc, argv, error);
	}
	g_set_error(error, GPUTAP_ERROR, 0, "%s is no verb; see gputap --help", argv[0]);
	return EXIT_USAGE;
}

/* Passes of megabytes come and go all the time, and would be paged in anew each time. So the heap
 * starts large, and keeps its size. What only a long log reaches is swept over and over, and gets
 * huge pages. */
static void prepare_heap(void)
{
	uintptr_t huge_from = (uintptr_t)sbrk(0) + SMALL_HEAP_BYTES;

	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 32 << 20);
	mallopt(M_TRIM_THRESHOLD, HEAP_BYTES + SMALL_HEAP_BYTES);
	/* Only once: under a limit on memory, a pad that does not fit fails the allocation. */
	mallopt(M_TOP_PAD, HEAP_BYTES);
	g_free(g_try_malloc(1 << 20));
	mallopt(M_TOP_PAD, 128 << 10);
	if ((uintptr_t)sbrk(0) > huge_from)
		madvise((void *)huge_from, (uintptr_t)sbrk(0) - huge_from, MADV_HUGEPAGE);
}

/* GLib's errors are failed allocations, and would end in a core dump. */
static void exit_on_error(G_GNUC_UNUSED const char *domain, G_GNUC_UNUSED GLogLevelFlags level,
			  const char *message, G_GNUC_UNUSED void *data)
{
	fprintf(stderr, "gputap: out of memory (%s)\n", message);
	quick_exit(EXIT_USAGE);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	/* Only the character set: numbers are written the same way everywhere. */
	setlocale(LC_CTYPE, "");
	/* If that is ignored, as a supervisor may leave it, no child can be waited for. */
	signal(SIGCHLD, SIG_DFL);
	g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, exit_on_error, NULL);
	prepare_heap();
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}

	int status = dispatch(argc - 1, argv + 1, &error);

	if (!error && (fflush(stdout) != 0 || ferror(stdout))) {
		g_set_error(&error, GPUTAP_ERROR, 0, "cannot write the output: %s",
			    g_strerror(errno));
		status = EXIT_USAGE;
	}
	if (error)
		message_print(error->message);
	return status;
}
