#include "files/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* An export, and the unpacked copy of what it reads. */
static const char *volatile watched[2];

/* It allocates nothing, so a signal handler may call it. */
static void remove_path(const char *path)
{
	if (!path || unlink(path) == 0)
		return;

	int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct dirent64 room[16];
	const struct dirent64 *entry;

	for (ssize_t bytes; (bytes = getdents64(directory, room, sizeof(room))) > 0;) {
		for (ssize_t at = 0; at < bytes; at += entry->d_reclen) {
			entry = (const void *)((const char *)room + at);
			unlinkat(directory, entry->d_name, 0);
		}
	}
	close(directory);
	rmdir(path);
}

static void remove_watched(void)
{
	for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
		remove_path(watched[i]);
}

/* The handler stays until the files are gone, since a second signal may reach another thread. */
static void end_by_signal(int number)
{
	int old_errno = errno;

	remove_watched();
	signal(number, SIG_DFL);
	raise(number);
	errno = old_errno;
}

static void watch_for_sudden_end(void)
{
	static const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,	 SIGQUIT,
				      SIGPIPE, SIGXCPU, SIGXFSZ, SIGABRT};
	struct sigaction action = {.sa_handler = end_by_signal}, old;

	at_quick_exit(remove_watched);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			sigaction(numbers[i], &action, NULL);
}

void scratch_watch(const char *path)
{
	watched[watched[0] != NULL] = path;
	watch_for_sudden_end();
}

void scratch_forget(const char *path)
{
	for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
		if (watched[i] == path)
			watched[i] = NULL;
}

void scratch_remove(const char *path)
{
	remove_path(path);
	scratch_forget(path);
}
