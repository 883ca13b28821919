#include "terminal/terminal.h"

#include <glib.h>
#include <pthread.h>
#include <unistd.h>

#define PROGRESS_DELAY_US 500000
#define PROGRESS_PERIOD_US 100000
/* The line must not wrap, or it could not be written over. */
#define PROGRESS_NAME_BYTES 40
#define ERASE_LINE "\r\033[K"

/* Rows are printed by another thread than the one that reads. */
static pthread_mutex_t progress_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	int64_t due_us; /* 0 before any work */
	bool shown, disabled;
} progress;

bool terminal_is_interactive(FILE *out)
{
	return isatty(fileno(out)) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool terminal_has_color(FILE *out)
{
	const char *refusal = g_getenv("NO_COLOR");

	return !(refusal && *refusal) && terminal_is_interactive(out);
}

static void show(const char *action, const char *path, uint64_t done, uint64_t total)
{
	int64_t now_us = g_get_monotonic_time();

	if (!progress.due_us) {
		progress.due_us = now_us + PROGRESS_DELAY_US;
		progress.disabled |= !terminal_is_interactive(stderr);
	}
	if (progress.disabled || now_us < progress.due_us)
		return;

	g_autofree char *name = g_path_get_basename(path);
	g_autofree char *printable = g_strescape(name, NULL);

	fprintf(stderr, ERASE_LINE "gputap: %s %.*s", action, PROGRESS_NAME_BYTES, printable);
	if (total)
		fprintf(stderr, ": %.0f%%", 100.0 * MIN(done, total) / total);
	progress.due_us = now_us + PROGRESS_PERIOD_US;
	progress.shown = true;
}

void progress_show(const char *action, const char *path, uint64_t done, uint64_t total)
{
	pthread_mutex_lock(&progress_lock);
	show(action, path, done, total);
	pthread_mutex_unlock(&progress_lock);
}

static void clear(bool for_good)
{
	pthread_mutex_lock(&progress_lock);
	if (progress.shown)
		fputs(ERASE_LINE, stderr);
	progress.shown = false;
	progress.disabled |= for_good;
	pthread_mutex_unlock(&progress_lock);
}

void progress_clear(void)
{
	clear(false);
}

void progress_disable(void)
{
	clear(true);
}
