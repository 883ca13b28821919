#include "log/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/failure.h"

#define SEARCH_BYTES 4096

/* Returns how many bytes it got. */
static size_t scan_read(const struct scan *scan, void *to, size_t bytes, uint64_t offset)
{
	size_t done = 0;

	if (bytes > scan->end - offset)
		bytes = scan->end - offset;
	while (done < bytes) {
		ssize_t got = pread(scan->fd, (char *)to + done, bytes - done, offset + done);

		if (got > 0)
			done += got;
		else if (got == 0 || errno != EINTR)
			break;
	}
	return done;
}

/* The offset of the first valid chunk header from `offset` on, or the file's end. */
static uint64_t scan_search(const struct scan *scan, uint64_t offset)
{
	char window[SEARCH_BYTES];
	size_t got;

	while ((got = scan_read(scan, window, sizeof(window), offset)) >=
	       sizeof(struct chunk_header)) {
		size_t starts = got - sizeof(struct chunk_header) + 1;

		for (char *at = window; (at = memchr(at, CHUNK_SYNC[0], window + starts - at));
		     at++)
			if (chunk_header_is_valid((const struct chunk_header *)at))
				return offset + (at - window);
		offset += starts;
	}
	return scan->end;
}

/* Gives up the chunk at the offset, which claims to end at `claimed_end`. The search starts inside
 * it, because bytes may be missing from it. */
static void scan_skip_damage(struct scan *scan, uint64_t claimed_end)
{
	uint64_t from = scan->offset < scan->searched_end ? claimed_end : scan->offset + 1;
	uint64_t next = from < scan->end ? scan_search(scan, from) : scan->end;

	if (claimed_end > scan->end && next == scan->end)
		scan->damage->cut_short = true;
	else
		scan->damage->chunks++;
	scan->damage->bytes += next - scan->offset;
	scan->offset = next;
	if (claimed_end <= scan->end)
		scan->searched_end = claimed_end;
}

void scan_expect_record(struct scan *scan, uint64_t number)
{
	if (number > scan->next_record)
		scan->damage->records += number - scan->next_record;
	scan->next_record = number;
}

static bool scan_unpack(struct scan *scan, const struct chunk_header *header)
{
	struct buffer *payload = &scan->payload;

	buffer_clear(payload);
	if (!buffer_reserve(payload, header->payload_bytes))
		return false;
	payload->size = scan_read(scan, payload->data, header->payload_bytes,
				  scan->offset + sizeof(*header));
	return payload->size == header->payload_bytes &&
	       chunk_unpack(&scan->content, scan->zstd, payload);
}

static bool scan_use_chunk(struct scan *scan, const struct chunk_header *header)
{
	if (header->kind == CHUNK_RECORDS || (header->kind == CHUNK_RECAP && !scan->skips_recap))
		return scan_unpack(scan, header) &&
		       decoder_load(scan->decoder, &scan->content, header->record_count);
	if (header->kind == CHUNK_PROCESS && scan->offset == sizeof(struct log_signature))
		return scan_unpack(scan, header) &&
		       chunk_parse_process(&scan->content, &scan->opening);
	scan->continued |= header->kind == CHUNK_CONTINUED;
	return true;
}

static bool scan_chunk_is_whole(const struct scan *scan)
{
	struct chunk_header header;

	return scan_read(scan, &header, sizeof(header), scan->offset) == sizeof(header) &&
	       (!chunk_header_is_valid(&header) ||
		scan->offset + sizeof(header) + header.payload_bytes <= scan->end);
}

static void scan_read_chunk(struct scan *scan)
{
	struct chunk_header header;
	uint64_t end = scan->offset + sizeof(header);

	if (scan_read(scan, &header, sizeof(header), scan->offset) < sizeof(header) ||
	    !chunk_header_is_valid(&header)) {
		scan_skip_damage(scan, end);
		return;
	}
	end += header.payload_bytes;

	bool used = end <= scan->end && scan_use_chunk(scan, &header);

	if (header.kind == CHUNK_RECORDS) {
		scan_expect_record(scan, header.first_record);
		scan->next_record += header.record_count;
		scan->damage->records += used ? 0 : header.record_count;
	}
	if (used)
		scan->offset = end;
	else
		scan_skip_damage(scan, end);
}

static bool scan_check_signature(struct scan *scan, char *error, size_t error_size)
{
	struct log_signature signature;
	size_t got = scan_read(scan, &signature, sizeof(signature), 0);
	size_t compared = got < sizeof(signature.magic) ? got : sizeof(signature.magic);

	if (got == 0)
		return failure_report(error, error_size, "%s",
				      scan->end ? strerror(errno) : "the file is empty");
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
	scan->opening.header.version = signature.major;
	scan->offset = sizeof(signature);
	return true;
}

static bool scan_open_file(struct scan *scan, const char *path, char *error, size_t error_size)
{
	struct stat status;

	/* O_NONBLOCK, so that a pipe is refused and not waited for. */
	scan->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (scan->fd < 0 || fstat(scan->fd, &status) != 0)
		return failure_report(error, error_size, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return failure_report(error, error_size, "%s, not a log",
				      S_ISDIR(status.st_mode) ? "a directory" : "a pipe or device");
	scan->end = status.st_size;
	if (!scan_check_signature(scan, error, error_size))
		return false;
	scan->zstd = ZSTD_createDCtx();
	scan->decoder = decoder_new();
	if (!scan->zstd || !scan->decoder)
		return failure_report(error, error_size, "%s", strerror(ENOMEM));
	scan_read_chunk(scan);
	if (!scan->next_record)
		scan->next_record = scan->opening.first_record;
	return true;
}

bool scan_open(struct scan *scan, const char *path, struct log_damage *damage, char *error,
	       size_t error_size)
{
	*scan = (struct scan){.damage = damage};
	/* The ring and the other parts are beside the log itself, not beside a link to it. Once it
	 * is open, a part may lose its name at any moment. */
	if (!realpath(path, scan->path))
		scan->path[0] = '\0';
	if (scan_open_file(scan, path, error, error_size))
		return true;
	scan_close(scan);
	return false;
}

void scan_close(struct scan *scan)
{
	if (scan->fd >= 0)
		close(scan->fd);
	ZSTD_freeDCtx(scan->zstd);
	buffer_release(&scan->payload);
	buffer_release(&scan->content);
	decoder_free(scan->decoder);
}

void scan_measure(struct scan *scan, uint64_t limit)
{
	struct stat status;

	if (fstat(scan->fd, &status) == 0 && (uint64_t)status.st_size > scan->end)
		scan->end = status.st_size;
	if (limit >= scan->offset && limit < scan->end)
		scan->end = limit;
}

bool scan_advance(struct scan *scan)
{
	if (scan->offset >= scan->end || (scan->damage->following && !scan_chunk_is_whole(scan)))
		return false;
	scan_read_chunk(scan);
	return true;
}

struct ring_file *scan_find_ring(const struct scan *scan, bool writable, char path[PATH_MAX])
{
	struct ring_key key = {scan->path, scan->opening.id, scan->end, scan->opening.header.part};

	errno = ENOENT;
	return scan->path[0] ? ring_file_find(&key, writable, path) : NULL;
}
