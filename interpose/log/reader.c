#include "log/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/chunk.h"
#include "log/decoder.h"
#include "log/drain.h"
#include "log/failure.h"
#include "log/merge.h"

#define SEARCH_BYTES 4096

struct log_reader {
	int fd;
	uint64_t offset;
	uint64_t end;	       /* of the part of the file that counts */
	uint64_t searched_end; /* no byte before this is searched twice */
	uint64_t next_record;
	uint64_t id;
	struct log_header header;
	struct log_damage damage;
	ZSTD_DCtx *zstd;
	struct buffer payload;
	struct buffer content;
	struct decoder *decoder;
	struct merge *ring; /* NULL if there is none */
};

/* Returns how many bytes it got. */
static size_t reader_read(const struct log_reader *reader, void *to, size_t bytes, uint64_t offset)
{
	size_t done = 0;

	if (bytes > reader->end - offset)
		bytes = reader->end - offset;
	while (done < bytes) {
		ssize_t got = pread(reader->fd, (char *)to + done, bytes - done, offset + done);

		if (got > 0)
			done += got;
		else if (got == 0 || errno != EINTR)
			break;
	}
	return done;
}

/* The offset of the first valid chunk header from `offset` on, or the file's end. */
static uint64_t reader_search(const struct log_reader *reader, uint64_t offset)
{
	char window[SEARCH_BYTES];
	size_t got;

	while ((got = reader_read(reader, window, sizeof(window), offset)) >=
	       sizeof(struct chunk_header)) {
		size_t starts = got - sizeof(struct chunk_header) + 1;

		for (size_t i = 0; i < starts; i++)
			if (window[i] == CHUNK_SYNC[0] &&
			    chunk_header_is_valid((const struct chunk_header *)(window + i)))
				return offset + i;
		offset += starts;
	}
	return reader->end;
}

/* Gives up the chunk at the offset, which claims to end at `claimed_end`. The search starts inside
 * it, because bytes may be missing from it. */
static void reader_skip_damage(struct log_reader *reader, uint64_t claimed_end)
{
	uint64_t from = reader->offset < reader->searched_end ? claimed_end : reader->offset + 1;
	uint64_t next = from < reader->end ? reader_search(reader, from) : reader->end;

	if (claimed_end > reader->end && next == reader->end)
		reader->damage.cut_short = true;
	else
		reader->damage.chunks++;
	reader->damage.bytes += next - reader->offset;
	reader->offset = next;
	if (claimed_end <= reader->end)
		reader->searched_end = claimed_end;
}

static void reader_expect_record(struct log_reader *reader, uint64_t number)
{
	if (number > reader->next_record)
		reader->damage.records += number - reader->next_record;
	reader->next_record = number;
}

static bool reader_unpack(struct log_reader *reader, const struct chunk_header *header)
{
	struct buffer *payload = &reader->payload;

	buffer_clear(payload);
	if (!buffer_reserve(payload, header->payload_bytes))
		return false;
	payload->size = reader_read(reader, payload->data, header->payload_bytes,
				    reader->offset + sizeof(*header));
	return payload->size == header->payload_bytes &&
	       chunk_unpack(&reader->content, reader->zstd, payload);
}

static bool reader_use_chunk(struct log_reader *reader, const struct chunk_header *header)
{
	if (header->kind == CHUNK_RECORDS)
		return reader_unpack(reader, header) &&
		       decoder_load(reader->decoder, &reader->content, header->record_count);
	if (header->kind == CHUNK_PROCESS && reader->offset == sizeof(struct log_signature))
		return reader_unpack(reader, header) &&
		       chunk_parse_process(&reader->content, &reader->header, &reader->id);
	return true;
}

static void reader_read_chunk(struct log_reader *reader)
{
	struct chunk_header header;
	uint64_t end = reader->offset + sizeof(header);

	if (reader_read(reader, &header, sizeof(header), reader->offset) < sizeof(header) ||
	    !chunk_header_is_valid(&header)) {
		reader_skip_damage(reader, end);
		return;
	}
	end += header.payload_bytes;

	bool used = end <= reader->end && reader_use_chunk(reader, &header);

	if (header.kind == CHUNK_RECORDS) {
		reader_expect_record(reader, header.first_record);
		reader->next_record += header.record_count;
		reader->damage.records += used ? 0 : header.record_count;
	}
	if (used)
		reader->offset = end;
	else
		reader_skip_damage(reader, end);
}

static bool reader_check_signature(struct log_reader *reader, char *error, size_t error_size)
{
	struct log_signature signature;
	size_t got = reader_read(reader, &signature, sizeof(signature), 0);
	size_t compared = got < sizeof(signature.magic) ? got : sizeof(signature.magic);

	if (got == 0)
		return failure_report(error, error_size, "%s",
				      reader->end ? strerror(errno) : "the file is empty");
	if (memcmp(signature.magic, LOG_MAGIC, compared) != 0)
		return failure_report(error, error_size, "not a gputap log");
	if (got < sizeof(signature))
		return failure_report(error, error_size, "the log is cut short after %zu bytes",
				      got);
	if (signature.major == 0)
		return failure_report(error, error_size, "not a gputap log: its version is 0");
	if (signature.major > LOG_MAJOR)
		return failure_report(error, error_size,
				      "the log has format version %u, and gputap " GPUTAP_VERSION
				      " reads up to version %u: use a newer gputap",
				      signature.major, LOG_MAJOR);
	reader->header.version = signature.major;
	reader->offset = sizeof(signature);
	return true;
}

static bool reader_open_file(struct log_reader *reader, const char *path, char *error,
			     size_t error_size)
{
	struct stat status;

	/* O_NONBLOCK, so that a pipe is refused and not waited for. */
	reader->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (reader->fd < 0 || fstat(reader->fd, &status) != 0)
		return failure_report(error, error_size, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return failure_report(error, error_size, "%s, not a log",
				      S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");
	reader->end = status.st_size;
	if (!reader_check_signature(reader, error, error_size))
		return false;
	reader->zstd = ZSTD_createDCtx();
	reader->decoder = decoder_new();
	if (!reader->zstd || !reader->decoder)
		return failure_report(error, error_size, "%s", strerror(ENOMEM));
	reader_read_chunk(reader);
	return true;
}

/* Opens the log alone. */
static struct log_reader *reader_new(const char *path, char *error, size_t error_size)
{
	struct log_reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		failure_report(error, error_size, "%s", strerror(ENOMEM));
		return NULL;
	}
	if (reader_open_file(reader, path, error, error_size))
		return reader;
	log_reader_close(reader);
	return NULL;
}

/* The ring is beside the log itself, not beside a link to it. */
static struct ring_file *reader_find_ring(const struct log_reader *reader, const char *path,
					  char log_path[PATH_MAX], char ring_path[PATH_MAX],
					  bool writable)
{
	struct ring_key key = {log_path, reader->id, reader->end};

	return realpath(path, log_path) ? ring_file_find(&key, writable, ring_path) : NULL;
}

static void reader_take_ring(struct log_reader *reader, const char *path)
{
	char log_path[PATH_MAX];
	char ring_path[PATH_MAX];
	struct ring_file *file = reader_find_ring(reader, path, log_path, ring_path, false);
	struct stat status;

	if (file) {
		reader->ring = merge_snapshot(file);
		ring_file_unmap(file);
	}
	/* A running process may have written more, or closed its log, since the file was opened. */
	if (fstat(reader->fd, &status) == 0 && (uint64_t)status.st_size > reader->end)
		reader->end = status.st_size;
	if (!reader->ring)
		return;

	uint64_t log_bytes = merge_progress(reader->ring)->log_bytes;

	if (log_bytes >= reader->offset && log_bytes < reader->end)
		reader->end = log_bytes;
}

struct log_reader *log_reader_open(const char *path, char *error, size_t error_size)
{
	struct log_reader *reader = reader_new(path, error, error_size);

	if (reader)
		reader_take_ring(reader, path);
	return reader;
}

void log_reader_close(struct log_reader *reader)
{
	if (!reader)
		return;
	if (reader->fd >= 0)
		close(reader->fd);
	ZSTD_freeDCtx(reader->zstd);
	buffer_release(&reader->payload);
	buffer_release(&reader->content);
	decoder_free(reader->decoder);
	merge_free(reader->ring);
	free(reader);
}

const struct log_header *log_reader_header(const struct log_reader *reader)
{
	return &reader->header;
}

const struct log_damage *log_reader_damage(const struct log_reader *reader)
{
	return &reader->damage;
}

static const struct record *reader_next_in_ring(struct log_reader *reader)
{
	if (!reader->ring || reader->damage.closed)
		return NULL;
	if (!reader->damage.ring_read)
		reader_expect_record(reader, merge_progress(reader->ring)->record_count);
	reader->damage.ring_read = true;

	const struct record *record = merge_peek(reader->ring);

	if (record)
		merge_advance(reader->ring);
	return record;
}

const struct record *log_reader_next(struct log_reader *reader)
{
	const struct record *record;

	while (!(record = decoder_next(reader->decoder))) {
		if (reader->offset >= reader->end)
			return reader_next_in_ring(reader);
		reader_read_chunk(reader);
	}
	if (record->type == RECORD_END && record->field[END_CAUSE] == END_FOLDED)
		reader->damage.ring_read = true;
	else if (record->type == RECORD_END)
		reader->damage.closed = true;
	return record;
}

/* Returns 0 or an errno. It checkpoints as the writer does, so it may be killed too. */
static int ring_fold(struct ring_file *file, const char *log_path, const char *ring_path)
{
	int failure = 0;

	if (!file->checkpoints[atomic_load(&file->checkpoint_count) % 2].closed) {
		struct drain *drain = drain_new(file, log_path, NULL, NULL);

		failure = drain ? drain_collect(drain, UINT64_MAX) : errno;
		if (drain && !failure)
			failure = drain_end(drain, END_FOLDED, 0);
		drain_free(drain);
	}
	if (!failure && unlink(ring_path) != 0 && errno != ENOENT)
		failure = errno;
	return failure;
}

bool log_fold(const char *path, char *error, size_t error_size)
{
	char log_path[PATH_MAX];
	char ring_path[PATH_MAX];
	struct log_reader *reader = reader_new(path, error, error_size);

	if (!reader)
		return false;

	struct ring_file *file = reader_find_ring(reader, path, log_path, ring_path, true);
	int failure = file || errno == ENOENT ? 0 : errno;

	log_reader_close(reader);
	if (file && ring_file_adopt(file)) {
		failure = ring_fold(file, log_path, ring_path);
		pthread_mutex_unlock(&file->owner);
	}
	if (file)
		ring_file_unmap(file);
	return !failure ||
	       failure_report(error, error_size, "cannot fold its ring in: %s", strerror(failure));
}
