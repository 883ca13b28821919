/* The record of what really ran. Files are opened for each write, so that a host which closes every
 * descriptor does no harm, and appended to in whole lines, so that CUDA and HIP can share them. */

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "core.h"

#define HEADER "kind\tdevice\tstream\tsubmit_ns\tready_ns\tstart_ns\tend_ns\tbytes\tgraph\tname\n"
#define PENDING_MAX_BYTES (16 << 20)

static char *rows_path, *misuse_path;
static GString *pending;

static void append(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	ssize_t length = strlen(text);

	if (fd < 0 || write(fd, text, length) != length) {
		fprintf(stderr, "simulated GPU: cannot write %s: %s\n", path, strerror(errno));
		_exit(2);
	}
	close(fd);
}

void truth_open(void)
{
	const char *variable = getenv("GPUTAP_SIM_TRUTH");

	if (!variable || !*variable)
		return;

	g_autofree char *directory = g_canonicalize_filename(variable, NULL);
	g_mkdir_with_parents(directory, 0777);
	rows_path = g_strdup_printf("%s/%d.tsv", directory, getpid());
	misuse_path = g_strdup_printf("%s/%d.misuse", directory, getpid());
	pending = g_string_new(NULL);
	if (access(rows_path, F_OK) != 0)
		append(rows_path, HEADER);
	append(misuse_path, "");
}

void truth_add(const struct truth_row *row, const struct slot *slot)
{
	char numbers[256];

	if (!pending)
		return;
	snprintf(numbers, sizeof numbers,
		 "%s\t%d\t%" PRIu64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64 "\t%" PRId64
		 "\t%zu\t%" PRIu64 "\t",
		 row->kind, row->device, slot->stream_id, slot->submit_ns,
		 MAX(slot->submit_ns, slot->after_ns), row->start_ns, row->end_ns, row->bytes,
		 slot->graph_launch);
	g_string_append(pending, numbers);
	g_string_append(pending, row->name ? row->name : "");
	g_string_append_c(pending, '\n');
	if (pending->len > PENDING_MAX_BYTES)
		truth_flush();
}

void truth_add_misuse(const char *call, CUresult error, const char *what)
{
	if (!misuse_path)
		return;

	g_autofree char *line = g_strdup_printf("%s\t%d\t%s\n", call, error, what);
	append(misuse_path, line);
}

void truth_flush(void)
{
	if (!pending || !pending->len)
		return;
	append(rows_path, pending->str);
	g_string_truncate(pending, 0);
}
