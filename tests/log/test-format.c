/* The file format: round trips, damage, later versions and bad input. */
#include <sys/stat.h>

#include "log/chunk.h"
#include "log/decoder.h"
#include "log/model.h"
#include "log/writer.h"
#include "sample.h"
#include "support.h"

#define SMALL_CHUNKS 3
#define SMALL_CHUNK_RECORDS 16

static const struct sample_shape small = {
	5, SMALL_CHUNKS *SMALL_CHUNK_RECORDS, 5, 2, 0, SMALL_CHUNK_RECORDS,
};
static const struct sample_shape version_1 = {1, 900, 23, 3, 2, 400};

/* The small sample's file. Its first chunk describes the process. */
struct layout {
	GByteArray *bytes;
	size_t starts[SMALL_CHUNKS + 2];
};

static const struct chunk_header *layout_header(const struct layout *layout, size_t chunk)
{
	return (const struct chunk_header *)(layout->bytes->data + layout->starts[chunk]);
}

static struct layout layout_make(const struct scratch *scratch)
{
	struct layout layout = {.starts = {sizeof(struct log_signature)}};

	sample_write(&small, scratch->path);
	layout.bytes = scratch_read(scratch);
	for (size_t i = 0; i <= SMALL_CHUNKS; i++)
		layout.starts[i + 1] = layout.starts[i] + sizeof(struct chunk_header) +
				       layout_header(&layout, i)->payload_bytes;
	g_assert_cmpuint(layout.starts[SMALL_CHUNKS + 1], ==, layout.bytes->len);
	return layout;
}

static size_t layout_chunk_at(const struct layout *layout, size_t offset)
{
	size_t chunk = 0;

	while (offset >= layout->starts[chunk + 1])
		chunk++;
	return chunk;
}

static struct buffer layout_unpack(const struct layout *layout, size_t chunk)
{
	const struct chunk_header *header = layout_header(layout, chunk);
	struct buffer payload = {.data = (uint8_t *)(header + 1), .size = header->payload_bytes};
	struct buffer content = {0};
	ZSTD_DCtx *zstd = ZSTD_createDCtx();

	g_assert_true(chunk_unpack(&content, zstd, &payload));
	ZSTD_freeDCtx(zstd);
	return content;
}

static void assert_whole(const struct sample_shape *shape, const char *path)
{
	struct log_reader *reader = reader_must_open(path);
	struct log_header wanted = sample_header;

	wanted.version = 1;
	g_assert_cmpmem(log_reader_header(reader), sizeof(wanted), &wanted, sizeof(wanted));
	sample_assert_read(shape, reader, 0, 0);
	reader_assert_undamaged(reader);
	g_assert_false(log_reader_damage(reader)->closed);
	g_assert_false(log_reader_damage(reader)->ring_read);
	log_reader_close(reader);
}

static void test_round_trip(struct scratch *scratch, const void *shape)
{
	sample_write(shape, scratch->path);
	assert_whole(shape, scratch->path);
}

static void test_round_trip_seeds(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	for (uint32_t seed = 0; seed < 40; seed++) {
		struct sample_shape shape = {
			seed,	      seed * seed,   1 + seed * 7 % 50,
			1 + seed % 4, seed % 3 * 20, seed % 5 * 70,
		};

		test_round_trip(scratch, &shape);
	}
}

static void test_loops_are_small(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	/* The sample's noise alone is about 14 bits a record. */
	struct sample_shape shape = {3, 60000, 400, 1, 0, 0};

	sample_write(&shape, scratch->path);

	g_autoptr(GByteArray) bytes = scratch_read(scratch);

	g_assert_cmpfloat((double)bytes->len / shape.count, <, 2.1);
}

static void test_version_1(void)
{
	assert_whole(&version_1, g_test_get_filename(G_TEST_DIST, "version-1.gputap", NULL));
}

static void test_limits(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	g_autofree uint64_t *words = g_new0(uint64_t, MODEL_MAX_POINTERS + 1);
	g_autofree char *text = g_strnfill(MODEL_MAX_TEXT_BYTES, 'k');
	struct record record = {.field = words, .pointers = words, .text = text};
	char error[256];
	struct log_writer *writer =
		log_writer_open(scratch->path, &sample_header, error, sizeof(error));

	record.field_count = MODEL_MAX_FIELDS;
	record.pointer_count = MODEL_MAX_POINTERS;
	for (record.type = 1; record.type <= 20; record.type++)
		log_writer_add(writer, &record);
	log_writer_flush(writer);
	record.pointer_count++;
	log_writer_add(writer, &record);
	g_assert_false(log_writer_close(writer, error, sizeof(error)));
	g_assert_nonnull(strstr(error, "than a log holds"));

	struct log_reader *reader = reader_must_open(scratch->path);

	for (uint32_t type = 1; type <= 20; type++) {
		const struct record *got = log_reader_next(reader);

		g_assert_cmpuint(got->type, ==, type);
		g_assert_cmpuint(got->pointer_count, ==, MODEL_MAX_POINTERS);
		g_assert_cmpstr(got->text, ==, text);
	}
	log_reader_close(reader);
}

static void test_truncation(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	struct layout layout = layout_make(scratch);

	for (size_t size = layout.starts[0]; size < layout.bytes->len; size++) {
		size_t chunk = layout_chunk_at(&layout, size);
		size_t stub = size - layout.starts[chunk];
		bool counted = chunk > 0 && stub >= sizeof(struct chunk_header);

		scratch_write(scratch, layout.bytes->data, size);

		struct log_reader *reader = reader_must_open(scratch->path);
		const struct log_damage *damage = log_reader_damage(reader);

		sample_assert_read(&small, reader, chunk ? (chunk - 1) * SMALL_CHUNK_RECORDS : 0,
				   small.count);
		g_assert_cmpint(damage->cut_short, ==, stub > 0 || chunk == 0);
		g_assert_cmpuint(damage->bytes, ==, stub);
		g_assert_cmpuint(damage->chunks, ==, 0);
		g_assert_cmpuint(damage->records, ==, counted ? SMALL_CHUNK_RECORDS : 0);
		log_reader_close(reader);
	}
	g_byte_array_unref(layout.bytes);
}

static void assert_only_chunk_lost(const struct scratch *scratch, size_t chunk, bool counted)
{
	struct log_reader *reader = reader_must_open(scratch->path);
	const struct log_damage *damage = log_reader_damage(reader);
	uint32_t missing = chunk ? SMALL_CHUNK_RECORDS : 0;

	sample_assert_read(&small, reader, (chunk - 1) * missing, missing);
	g_assert_cmpuint(damage->chunks + damage->cut_short, ==, 1);
	g_assert_cmpuint(damage->records, ==, counted ? missing : 0);
	g_assert_cmpuint(damage->bytes, >, 0);
	log_reader_close(reader);
}

static bool log_reads_as_damaged(const char *path)
{
	struct log_reader *reader = reader_must_open(path);

	while (log_reader_next(reader))
		continue;

	bool damaged = log_reader_damage(reader)->bytes > 0;

	log_reader_close(reader);
	return damaged;
}

static void test_flipped_bytes(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	struct layout layout = layout_make(scratch);

	for (size_t at = layout.starts[0]; at < layout.bytes->len; at++) {
		size_t chunk = layout_chunk_at(&layout, at);
		bool in_payload = at - layout.starts[chunk] >= sizeof(struct chunk_header);

		layout.bytes->data[at] ^= 1 << at % 8;
		scratch_write(scratch, layout.bytes->data, layout.bytes->len);
		layout.bytes->data[at] ^= 1 << at % 8;
		/* A zstd frame has a few bits that do not affect its content. */
		if (in_payload && !log_reads_as_damaged(scratch->path))
			assert_whole(&small, scratch->path);
		else
			assert_only_chunk_lost(scratch, chunk, in_payload || chunk < SMALL_CHUNKS);
	}
	g_byte_array_unref(layout.bytes);
}

static void test_missing_bytes(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	for (size_t chunk = 0; chunk <= SMALL_CHUNKS; chunk++) {
		struct layout layout = layout_make(scratch);

		g_byte_array_remove_range(layout.bytes, layout.starts[chunk] + 40, 20);
		scratch_write(scratch, layout.bytes->data, layout.bytes->len);
		assert_only_chunk_lost(scratch, chunk, true);
		g_byte_array_unref(layout.bytes);
	}
}

/* Adds a column that this version does not know. */
static void content_add_column(struct buffer *padded, const struct buffer *content)
{
	struct cursor in = {content->data, content->data + content->size, false};

	buffer_put_varint(padded, cursor_get_varint(&in));
	buffer_put_varint(padded, cursor_get_varint(&in) + 1);
	for (int i = 0; i < COLUMN_COUNT; i++)
		buffer_put_varint(padded, cursor_get_varint(&in));
	buffer_put_varint(padded, 5);
	buffer_put(padded, in.at, in.end - in.at);
}

static void test_later_minor_version(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	struct layout layout = layout_make(scratch);
	struct log_signature *signature = (struct log_signature *)layout.bytes->data;
	struct buffer padding = {.data = (uint8_t *)"later", .size = 5};
	struct buffer out = {0};
	ZSTD_CCtx *zstd = ZSTD_createCCtx();

	signature->minor += 7;
	buffer_put(&out, signature, sizeof(*signature));
	for (size_t chunk = 0; chunk <= SMALL_CHUNKS; chunk++) {
		struct buffer content = layout_unpack(&layout, chunk);
		struct buffer parts[] = {{0}, padding};

		if (chunk == 0)
			buffer_put(parts, content.data, content.size);
		else
			content_add_column(parts, &content);
		chunk_pack(&out, zstd, *layout_header(&layout, chunk), parts, 2);
		chunk_pack(&out, zstd, (struct chunk_header){.kind = 99}, &padding, 1);
		buffer_release(parts);
		buffer_release(&content);
	}
	scratch_write(scratch, out.data, out.size);
	assert_whole(&small, scratch->path);
	ZSTD_freeCCtx(zstd);
	buffer_release(&out);
	g_byte_array_unref(layout.bytes);
}

/* Bytes that pass the checksum and are wrong all the same. */
static void test_decoder_on_any_content(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	struct layout layout = layout_make(scratch);
	struct buffer content = layout_unpack(&layout, 1);
	struct decoder *decoder = decoder_new();
	unsigned refusals = 0;

	for (size_t at = 0; at < content.size; at++) {
		for (int i = 0; i < 256; i++) {
			uint32_t count = 0;

			content.data[at]++;

			bool loaded = decoder_load(decoder, &content, SMALL_CHUNK_RECORDS);

			while (decoder_next(decoder))
				count++;
			g_assert_cmpuint(count, ==, loaded ? SMALL_CHUNK_RECORDS : 0);
			refusals += !loaded;
		}
	}
	g_assert_cmpuint(refusals, >, 0);
	g_assert_false(decoder_load(decoder, &content, MODEL_MAX_RECORDS + 1));
	decoder_free(decoder);
	buffer_release(&content);
	g_byte_array_unref(layout.bytes);
}

static void assert_refused(const char *path, const char *cause)
{
	char error[256];

	g_assert_null(log_reader_open(path, error, sizeof(error)));
	g_assert_nonnull(strstr(error, cause));
	g_assert_null(strchr(error, '\n'));
	g_assert_false(log_fold(path, error, sizeof(error)));
	g_assert_nonnull(strstr(error, cause));
}

static void test_refusals(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	assert_refused(scratch->path, "No such file");
	assert_refused(scratch->directory, "a directory");
	g_assert_cmpint(mkfifo(scratch->path, 0600), ==, 0);
	assert_refused(scratch->path, "a pipe");
	scratch_write(scratch, "", 0);
	assert_refused(scratch->path, "empty");
	scratch_write(scratch, "{\"traceEvents\": []}", 19);
	assert_refused(scratch->path, "not a gputap log");
	for (size_t size = 1; size < sizeof(struct log_signature); size++) {
		scratch_write(scratch, LOG_MAGIC "\1\0\0", size);
		assert_refused(scratch->path, "cut short");
	}
	scratch_write(scratch, LOG_MAGIC "\2\0\0", sizeof(struct log_signature));
	assert_refused(scratch->path, "format version 2");
}

static void test_writer_failures(struct scratch *scratch, const void *data G_GNUC_UNUSED)
{
	char error[256];

	g_assert_null(log_writer_open(scratch->directory, &sample_header, error, sizeof(error)));
	g_assert_cmpstr(error, ==, "Is a directory");

	struct log_writer *writer =
		log_writer_open("/dev/full", &sample_header, error, sizeof(error));

	g_assert_nonnull(writer);
	log_writer_add(writer, &(struct record){.type = RECORD_END});
	g_assert_false(log_writer_close(writer, error, sizeof(error)));
	g_assert_cmpstr(error, ==, "No space left on device");
}

int main(int argc, char **argv)
{
	static const struct sample_shape many_records = {7, 150000, 159, 2, 1, 0};
	static const struct sample_shape many_templates = {8, 40000, 30000, 1, 0, 0};
	static const struct sample_shape many_words = {9, 12000, 3, 1, 100, 0};
	static const struct sample_shape many_threads = {10, 12000, 3, 5000, 0, 0};

	g_test_init(&argc, &argv, NULL);
	scratch_add_test("/round-trip/seeds", test_round_trip_seeds, NULL);
	scratch_add_test("/round-trip/many-records", test_round_trip, &many_records);
	scratch_add_test("/round-trip/many-templates", test_round_trip, &many_templates);
	scratch_add_test("/round-trip/many-words", test_round_trip, &many_words);
	scratch_add_test("/round-trip/many-threads", test_round_trip, &many_threads);
	scratch_add_test("/round-trip/limits", test_limits, NULL);
	scratch_add_test("/size/loops", test_loops_are_small, NULL);
	scratch_add_test("/damage/truncation", test_truncation, NULL);
	scratch_add_test("/damage/flipped-bytes", test_flipped_bytes, NULL);
	scratch_add_test("/damage/missing-bytes", test_missing_bytes, NULL);
	scratch_add_test("/damage/any-content", test_decoder_on_any_content, NULL);
	scratch_add_test("/versions/later-minor", test_later_minor_version, NULL);
	g_test_add_func("/versions/1", test_version_1);
	scratch_add_test("/refusals/reader", test_refusals, NULL);
	scratch_add_test("/refusals/writer", test_writer_failures, NULL);
	return g_test_run();
}
