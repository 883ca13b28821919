/* An input is a log, its ring and its next part; or a 16-bit record count and what lies behind a
 * chunk's checksum. A ring is given as patches to a file of zeros. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "log/chunk.h"
#include "log/decoder.h"
#include "log/encoder.h"
#include "log/ring-file.h"

struct patch {
	uint64_t line;
	char bytes[64];
};

static bool record_equal(const struct record *a, const struct record *b)
{
	return a->type == b->type && a->thread == b->thread && a->begin_ns == b->begin_ns &&
	       a->end_ns == b->end_ns && a->serial == b->serial && a->value == b->value &&
	       a->field_count == b->field_count && a->pointer_count == b->pointer_count &&
	       memcmp(a->field, b->field, a->field_count * sizeof(uint64_t)) == 0 &&
	       memcmp(a->pointers, b->pointers, a->pointer_count * sizeof(uint64_t)) == 0 &&
	       strcmp(a->text, b->text) == 0;
}

/* Packs as many of the decoder's records as one chunk holds, and returns how many that is. */
static uint32_t records_repack(struct decoder *decoder, struct buffer *content)
{
	static struct encoder *encoder;
	static ZSTD_DCtx *zstd;
	struct buffer chunk = {0};
	uint32_t count = 0;

	if (!encoder) {
		encoder = encoder_new(0);
		zstd = ZSTD_createDCtx();
	}
	for (const struct record *record;
	     (record = decoder_next(decoder)) && encoder_add(encoder, record);)
		count++;
	encoder_pack(encoder, 0, &chunk);

	struct buffer payload = {
		.data = chunk.data + sizeof(struct chunk_header),
		.size = chunk.size - sizeof(struct chunk_header),
	};

	g_assert_true(chunk_unpack(content, zstd, &payload));
	buffer_release(&chunk);
	return count;
}

/* Whatever decodes must come back the same from the encoder. */
static void content_check(const struct buffer *content, uint32_t count)
{
	static struct decoder *first;
	static struct decoder *second;
	struct buffer repacked = {0};

	if (!first) {
		first = decoder_new();
		second = decoder_new();
	}
	if (!decoder_load(first, content, count))
		return;

	uint32_t kept = records_repack(first, &repacked);

	g_assert_true(decoder_load(first, content, count) && decoder_load(second, &repacked, kept));
	for (uint32_t i = 0; i < kept; i++)
		g_assert_true(record_equal(decoder_next(first), decoder_next(second)));
	buffer_release(&repacked);
}

static void chunk_check(const GString *file)
{
	uint16_t count;
	g_autofree uint8_t *padded = g_malloc0(file->len - sizeof(count) + CHUNK_SLACK_BYTES);
	struct buffer content = {.data = padded, .size = file->len - sizeof(count)};

	memcpy(&count, file->str, sizeof(count));
	memcpy(padded, file->str + sizeof(count), content.size);
	chunk_parse_process(&content, &(struct log_opening){0});
	content_check(&content, count);
}

static void ring_save(const GString *patches)
{
	int fd = open("log" RING_SUFFIX, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	struct patch patch;

	g_assert_no_errno(ftruncate(fd, sizeof(struct ring_file)));
	for (size_t at = 0; at + sizeof(patch) <= patches->len; at += sizeof(patch)) {
		memcpy(&patch, patches->str + at, sizeof(patch));
		patch.line %= sizeof(struct ring_file) / sizeof(patch.bytes);
		g_assert_no_errno(pwrite(fd, patch.bytes, sizeof(patch.bytes),
					 patch.line * sizeof(patch.bytes)));
	}
	close(fd);
}

static void reader_check(struct log_reader *reader)
{
	if (!reader)
		return;
	log_reader_append(reader, "next");
	for (int pass = 0; pass < 2; pass++) {
		for (const struct record *record; (record = log_reader_next(reader));)
			g_assert_true(encoder_accepts(record));
		log_reader_stop_following(reader);
	}
	log_reader_close(reader);
}

void test_log(const GPtrArray *files)
{
	const GString *first = file_at(files, 0);

	if (files->len == 1 && first->len >= sizeof(uint16_t)) {
		chunk_check(first);
		return;
	}
	file_save("log", first);
	ring_save(file_at(files, 1));
	file_save("next", file_at(files, 2));
	reader_check((first->len % 4 ? log_reader_open : log_reader_follow)("log", NULL, 0));
	if (file_at(files, 1)->len && log_fold("log", NULL, 0))
		reader_check(log_reader_open("log", NULL, 0));
}

static void seal_headers(GString *file)
{
	char *end = file->str + file->len;

	for (char *at = file->str; (at = memmem(at, end - at, CHUNK_SYNC, strlen(CHUNK_SYNC))) &&
				   end - at >= (ptrdiff_t)sizeof(struct chunk_header);
	     at++)
		chunk_header_seal((struct chunk_header *)at,
				  ((struct chunk_header *)at)->payload_bytes);
}

void mutate_log(GString *file, GRand *random)
{
	uint64_t word = extreme_word(random);
	size_t bytes = 1 << g_rand_int_range(random, 0, 4);

	if (ONE_IN(random, 2) || file->len < bytes)
		mutate_bytes(file, random);
	else
		memcpy(file->str + bytes * g_rand_int_range(random, 0, file->len / bytes), &word,
		       bytes);
	if (ONE_IN(random, 2))
		seal_headers(file);
}
