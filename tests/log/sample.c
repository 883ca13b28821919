#include "sample.h"

#include <glib.h>

#include "log/writer.h"

#define WILD_WORDS 24
#define WILD_TEXT_BYTES 40

struct sample {
	struct sample_shape shape;
	GRand *random;
	uint32_t *steps; /* how many records each thread has made */
	uint64_t begin_ns;
	uint64_t now_ns;
	struct record record;
	uint64_t fields[WILD_WORDS];
	uint64_t pointers[WILD_WORDS];
	char text[WILD_TEXT_BYTES];
};

const struct log_header sample_header = {
	.pid = 4321,
	.realtime_ns = INT64_C(1700000000123456789),
	.monotonic_ns = INT64_C(987654321000),
	.host = "node-7",
	.run = "run-1",
	.program = "engine",
};

struct sample *sample_new(const struct sample_shape *shape)
{
	struct sample *sample = g_new0(struct sample, 1);

	sample->shape = *shape;
	sample->random = g_rand_new_with_seed(shape->seed);
	sample->steps = g_new0(uint32_t, shape->threads);
	sample->now_ns = sample_header.monotonic_ns;
	return sample;
}

void sample_free(struct sample *sample)
{
	g_rand_free(sample->random);
	g_free(sample->steps);
	g_free(sample);
}

static uint32_t sample_below(struct sample *sample, uint32_t limit)
{
	return g_rand_int(sample->random) % limit;
}

/* Every length in bits is as likely, and so is either sign. */
static uint64_t sample_wild_number(struct sample *sample)
{
	uint64_t number = (uint64_t)g_rand_int(sample->random) << 32;

	number |= g_rand_int(sample->random);
	number >>= sample_below(sample, 64);
	return sample_below(sample, 2) ? ~number : number;
}

static void sample_make_wild(struct sample *sample, struct record *record)
{
	uint32_t text_bytes = sample_below(sample, WILD_TEXT_BYTES);

	record->type = 1000 + sample_below(sample, 600);
	record->begin_ns = sample_wild_number(sample);
	record->end_ns = sample_wild_number(sample);
	record->serial = sample_wild_number(sample);
	record->value = sample_wild_number(sample);
	record->field_count = sample_below(sample, WILD_WORDS);
	record->pointer_count = sample_below(sample, WILD_WORDS);
	for (uint32_t i = 0; i < record->field_count; i++)
		sample->fields[i] = sample_wild_number(sample);
	for (uint32_t i = 0; i < record->pointer_count; i++)
		sample->pointers[i] = sample_wild_number(sample);
	for (uint32_t i = 0; i < text_bytes; i++)
		sample->text[i] = 1 + sample_below(sample, 255);
	sample->text[text_bytes] = '\0';
}

static void sample_make_regular(struct sample *sample, struct record *record, uint32_t step)
{
	uint32_t place = step % sample->shape.period;

	/* One call in ten makes a second record, which has a span on another clock. */
	if (place % 10 == 3) {
		record->serial = sample->now_ns / 2 + 1;
		record->value = 5000 + sample_below(sample, 32);
	} else {
		sample->begin_ns = sample->now_ns + 300 + place % 7 * 90 + sample_below(sample, 40);
		sample->now_ns =
			sample->begin_ns + 2000 + place % 5 * 400 + sample_below(sample, 300);
	}
	record->begin_ns = sample->begin_ns;
	record->end_ns = sample->now_ns;
	sample->text[0] = '\0';
	if (place == 0) {
		record->type = RECORD_MARK_TIME;
		record->serial = step / sample->shape.period;
		record->value = sample->now_ns + sample_below(sample, 1000);
		return;
	}
	record->type = RECORD_LAUNCH;
	record->field_count = LAUNCH_SHARED_BYTES + 1;
	record->pointer_count = place % 4;
	for (uint32_t i = 0; i < record->field_count; i++)
		sample->fields[i] = place % 11 * i;
	for (uint32_t i = 0; i < record->pointer_count; i++)
		sample->pointers[i] = UINT64_C(0x7f0000000000) + UINT64_C(4096) * place * (i + 1);
}

const struct record *sample_next(struct sample *sample)
{
	uint32_t thread = sample_below(sample, sample->shape.threads);

	sample->record = (struct record){
		.thread = 100 + thread,
		.field = sample->fields,
		.pointers = sample->pointers,
		.text = sample->text,
	};
	if (sample_below(sample, 100) < sample->shape.wild_percent)
		sample_make_wild(sample, &sample->record);
	else
		sample_make_regular(sample, &sample->record, sample->steps[thread]++);
	return &sample->record;
}

void sample_write(const struct sample_shape *shape, const char *path)
{
	char error[256];
	struct log_writer *writer = log_writer_open(path, &sample_header, error, sizeof(error));
	struct sample *sample = sample_new(shape);

	g_assert_nonnull(writer);
	for (uint32_t i = 1; i <= shape->count; i++) {
		log_writer_add(writer, sample_next(sample));
		if (shape->chunk_records && i % shape->chunk_records == 0)
			log_writer_flush(writer);
	}
	g_assert_true(log_writer_close(writer, error, sizeof(error)));
	sample_free(sample);
}

static void record_assert_equal(const struct record *got, const struct record *wanted)
{
	g_assert_nonnull(got);
	g_assert_cmpuint(got->type, ==, wanted->type);
	g_assert_cmpuint(got->thread, ==, wanted->thread);
	g_assert_cmpint(got->begin_ns, ==, wanted->begin_ns);
	g_assert_cmpint(got->end_ns, ==, wanted->end_ns);
	g_assert_cmpint(got->serial, ==, wanted->serial);
	g_assert_cmpint(got->value, ==, wanted->value);
	g_assert_cmpstr(got->text, ==, wanted->text);
	g_assert_cmpmem(got->field, 8 * got->field_count, wanted->field, 8 * wanted->field_count);
	g_assert_cmpmem(got->pointers, 8 * got->pointer_count, wanted->pointers,
			8 * wanted->pointer_count);
	for (uint32_t i = got->field_count; i < RECORD_FIELDS; i++)
		g_assert_cmpuint(got->field[i], ==, 0);
}

void sample_assert_read(const struct sample_shape *shape, struct log_reader *reader,
			uint32_t first_missing, uint32_t missing)
{
	struct sample *sample = sample_new(shape);

	for (uint32_t i = 0; i < shape->count; i++) {
		const struct record *wanted = sample_next(sample);

		if (i < first_missing || i - first_missing >= missing)
			record_assert_equal(log_reader_next(reader), wanted);
	}
	g_assert_null(log_reader_next(reader));
	g_assert_null(log_reader_next(reader));
	sample_free(sample);
}
