#include "read/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "error.h"
#include "read/kineto.h"

struct log_source {
	struct source base;
	struct log_reader *reader;
};

static const struct record *log_next(struct source *source, G_GNUC_UNUSED GError **error)
{
	return log_reader_next(((struct log_source *)source)->reader);
}

static void log_close(struct source *source)
{
	log_reader_close(((struct log_source *)source)->reader);
	g_free(source);
}

static struct source *log_open(const char *path, GError **error)
{
	char cause[256];
	struct log_reader *reader = log_reader_open(path, cause, sizeof(cause));

	if (!reader) {
		g_set_error(error, GPUTAP_ERROR, 0, "%s: %s", path, cause);
		return NULL;
	}

	struct log_source *source = g_new0(struct log_source, 1);

	source->reader = reader;
	source->base.next = log_next;
	source->base.close = log_close;
	source->base.header = log_reader_header(reader);
	source->base.damage = log_reader_damage(reader);
	return &source->base;
}

static bool is_json_or_gzip(const char *path)
{
	char start[64] = "";
	FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "rbe") : NULL;

	if (!file)
		return false;
	start[fread(start, 1, sizeof(start) - 1, file)] = '\0';
	fclose(file);

	char first = start[strspn(start, "\xef\xbb\xbf \t\r\n")];

	return first == '{' || first == '[' || g_str_has_prefix(start, "\x1f\x8b");
}

struct source *source_open(const char *path, GError **error)
{
	return is_json_or_gzip(path) ? kineto_open(path) : log_open(path, error);
}

void source_note_damage(const struct source *source, const char *path, GPtrArray *notes)
{
	const struct log_damage *damage = source->damage;

	if (damage->chunks)
		note(notes, "%s: damaged; %" PRIu64 " of its chunks are missing", path,
		     damage->chunks);
	if (damage->ring_read)
		note(notes,
		     "%s: its process was killed or still runs; every call that had returned is "
		     "here",
		     path);
	else if (!damage->closed)
		note(notes, "%s: truncated; the end of the run is missing", path);
}
