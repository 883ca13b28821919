#include "read/input-file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "error.h"
#include "terminal/terminal.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* Traces shrink 10 to 50 times, and only a run of a few bytes so much. */
#define RATIO_LIMIT 512
#define RATIO_FREE_BYTES (64 << 20)

struct input_file {
	gzFile stream;
	const char *path;
	uint64_t bytes;
	bool begun, cut_short;
};

struct input_file *input_file_open(const char *path, GError **error)
{
	gzFile stream = gzopen(path, "rbe");

	if (!stream) {
		g_set_error(error, GPUTAP_ERROR, 0, "%s: %s", path, g_strerror(errno));
		return NULL;
	}

	struct input_file *file = g_new(struct input_file, 1);
	struct stat status = {0};

	stat(path, &status);
	*file = (struct input_file){.stream = stream, .path = path, .bytes = status.st_size};
	return file;
}

void input_file_close(struct input_file *file)
{
	progress_clear();
	gzclose(file->stream);
	g_free(file);
}

static ssize_t read_bytes(struct input_file *file, char *block, size_t size, GError **error)
{
	int length = gzread(file->stream, block, size), status;

	gzerror(file->stream, &status);
	file->cut_short |= status == Z_BUF_ERROR;
	if (gztell(file->stream) > RATIO_FREE_BYTES && input_file_is_gzipped(file) &&
	    gztell(file->stream) / RATIO_LIMIT > gzoffset(file->stream)) {
		(void)fail(error, "%s: unpacks to over %d times its size, as no trace does",
			   file->path, RATIO_LIMIT);
		return -1;
	}
	if (status == Z_OK || status == Z_BUF_ERROR)
		return MAX(length, 0);
	g_set_error(error, GPUTAP_ERROR, 0, "%s: %s", file->path,
		    status == Z_ERRNO ? g_strerror(errno)
				      : "its gzip stream is damaged; copy the file again");
	return -1;
}

ssize_t input_file_read(struct input_file *file, char *block, size_t size, GError **error)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);
	ssize_t length = read_bytes(file, block, size, error);
	bool marked =
		!file->begun && length >= (ssize_t)mark && !memcmp(block, BYTE_ORDER_MARK, mark);

	file->begun = true;
	progress_show("reading", file->path, gzoffset(file->stream), file->bytes);
	if (!marked)
		return length;
	memmove(block, block + mark, length - mark);

	ssize_t more = read_bytes(file, block + length - mark, mark, error);

	return more < 0 ? more : length - (ssize_t)mark + more;
}

bool input_file_is_gzipped(struct input_file *file)
{
	return !gzdirect(file->stream);
}

bool input_file_is_cut_short(const struct input_file *file)
{
	return file->cut_short;
}
