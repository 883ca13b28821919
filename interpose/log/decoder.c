#include "log/decoder.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "log/model.h"

/* On top of its words, a template is padded to RECORD_FIELDS and its text gets a NUL. */
#define ARENA_WORDS (MODEL_MAX_TEMPLATE_WORDS + MODEL_MAX_TEMPLATES * (RECORD_FIELDS + 1))

struct numbers {
	uint64_t begin_ns;
	uint64_t end_ns;
	uint64_t serial;
	uint64_t value;
};

struct thread {
	uint32_t id;
	uint32_t next; /* its first record that has no place in the order yet */
	uint32_t end;
};

/* Records that follow one another both in their thread and in the log. */
struct run {
	uint32_t thread_id;
	uint32_t next;
	uint32_t end;
};

/* A residual is `base` with its lowest `count` bits, which `mask` has, flipped by as many of the
 * column. */
struct token {
	uint64_t base, mask, count;
};

struct bits {
	const uint8_t *column;
	uint64_t position, count;
};

struct decoder {
	struct run run;
	uint32_t next_run;
	uint32_t run_count;
	uint32_t record_count;
	uint32_t thread_count;
	uint32_t template_count;
	size_t template_words; /* as the format's limit counts them */
	size_t arena_used;
	uint64_t time_shift;
	uint64_t likeness; /* of the latest template */
	struct token tokens[UINT8_MAX + 1];
	struct cursor columns[COLUMN_COUNT];
	struct record templates[MODEL_MAX_TEMPLATES];
	uint8_t traits[MODEL_MAX_TEMPLATES];
	uint16_t template_of[MODEL_MAX_RECORDS];
	struct numbers numbers[MODEL_MAX_RECORDS];
	struct thread threads[MODEL_MAX_RECORDS];
	struct run runs[MODEL_MAX_RECORDS];
	struct model model;
	uint64_t arena[ARENA_WORDS];
};

static struct token token_for(unsigned byte)
{
	bool direct = byte < MODEL_DIRECT_TOKENS;
	unsigned count = direct ? 0 : byte / 4 - 2;
	uint64_t leading = direct ? byte / 2 : 2 | (byte / 2 & 1);

	return (struct token){leading << count ^ -(uint64_t)(byte & 1), (UINT64_C(1) << count) - 1,
			      count};
}

struct decoder *decoder_new(void)
{
	struct decoder *decoder = malloc(sizeof(*decoder));

	if (!decoder)
		return NULL;
	/* The arrays are written before they are read, and a short log touches little of them. */
	memset(decoder, 0, offsetof(struct decoder, templates));
	for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
		decoder->tokens[byte] = token_for(byte);
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	free(decoder);
}

static bool decoder_get_directory(struct decoder *decoder, const struct buffer *content)
{
	struct cursor in = {content->data, content->data + content->size, false};
	uint64_t sizes[COLUMN_COUNT];

	decoder->time_shift = cursor_get_varint(&in);

	uint64_t count = cursor_get_varint(&in);

	if (decoder->time_shift > MODEL_MAX_TIME_SHIFT || count < COLUMN_COUNT)
		return false;
	for (int i = 0; i < COLUMN_COUNT; i++)
		sizes[i] = cursor_get_varint(&in);
	for (uint64_t i = COLUMN_COUNT; i < count && !in.failed; i++)
		cursor_get_varint(&in);
	for (int i = 0; i < COLUMN_COUNT; i++)
		decoder->columns[i] = cursor_take(&in, sizes[i]);
	return !in.failed;
}

static uint64_t *decoder_allocate(struct decoder *decoder, size_t words)
{
	decoder->arena_used += words;
	return decoder->arena + decoder->arena_used - words;
}

static void decoder_get_words(struct decoder *decoder, struct record *entry,
			      const struct record *base)
{
	size_t padded = entry->field_count > RECORD_FIELDS ? entry->field_count : RECORD_FIELDS;
	uint64_t *fields = decoder_allocate(decoder, padded);
	uint64_t *pointers = decoder_allocate(decoder, entry->pointer_count);
	uint64_t previous = 0;

	memset(fields, 0, RECORD_FIELDS * sizeof(*fields));
	for (uint32_t i = 0; i < entry->field_count; i++)
		fields[i] = model_field_base(base->field, base->field_count, i) +
			    zigzag_unfold(cursor_get_varint(&decoder->columns[COLUMN_FIELDS]));
	for (uint32_t i = 0; i < entry->pointer_count; i++) {
		previous = model_pointer_base(base->pointers, base->pointer_count, i, previous) +
			   zigzag_unfold(cursor_get_varint(&decoder->columns[COLUMN_POINTERS]));
		pointers[i] = previous;
	}
	entry->field = fields;
	entry->pointers = pointers;
}

static bool decoder_get_text(struct decoder *decoder, struct record *entry, size_t bytes)
{
	struct cursor in = cursor_take(&decoder->columns[COLUMN_TEXT], bytes);
	char *text = (char *)decoder_allocate(decoder, bytes / 8 + 1);

	if (in.failed)
		return false;
	memcpy(text, in.at, bytes);
	text[bytes] = '\0';
	entry->text = text;
	return true;
}

static bool decoder_get_template(struct decoder *decoder, uint32_t record, uint32_t distance)
{
	static const struct record nothing;
	struct cursor *in = &decoder->columns[COLUMN_FIELDS];
	uint64_t type = cursor_get_varint(in);
	uint64_t traits = cursor_get_varint(in);
	uint64_t fields = cursor_get_varint(in);
	uint64_t pointers = cursor_get_varint(in);
	uint64_t text_bytes = cursor_get_varint(in);

	decoder->template_words += model_template_words(fields, pointers, text_bytes);
	if (type > UINT32_MAX || traits > TRAIT_ALL || fields > MODEL_MAX_FIELDS ||
	    pointers > MODEL_MAX_POINTERS || text_bytes > MODEL_MAX_TEXT_BYTES ||
	    decoder->template_words > MODEL_MAX_TEMPLATE_WORDS ||
	    decoder->template_count == MODEL_MAX_TEMPLATES)
		return false;

	struct record *entry = &decoder->templates[decoder->template_count];

	*entry = (struct record){
		.type = type,
		.field_count = fields,
		.pointer_count = pointers,
		.likeness = ++decoder->likeness,
	};
	decoder_get_words(decoder, entry,
			  distance ? &decoder->templates[decoder->template_of[record - distance]]
				   : &nothing);
	decoder->traits[decoder->template_count] = traits;
	decoder->template_of[record] = decoder->template_count++;
	decoder->model.source[record] = record - distance;
	return decoder_get_text(decoder, entry, text_bytes);
}

static bool decoder_get_sources(struct decoder *decoder)
{
	static _Atomic uint64_t likeness_count; /* a log may have several decoders */
	struct cursor *in = &decoder->columns[COLUMN_SOURCES];

	decoder->template_count = 0;
	decoder->template_words = 0;
	decoder->arena_used = 0;
	decoder->likeness = atomic_fetch_add(&likeness_count, MODEL_MAX_TEMPLATES);
	for (uint32_t record = 0; record < decoder->record_count;) {
		uint64_t distance = cursor_get_varint(in);
		uint64_t length = cursor_get_varint(in);

		if (in->failed || distance > record || length > decoder->record_count - record ||
		    (length && !distance))
			return false;
		if (length == 0 && !decoder_get_template(decoder, record++, distance))
			return false;
		for (; length; length--, record++) {
			decoder->model.source[record] = record - distance;
			decoder->template_of[record] = decoder->template_of[record - distance];
		}
	}
	return true;
}

/* The next `count` bits, with others above them. Past the column's end it gives nonsense, from
 * within the slack; decoder_load() then fails. */
static inline uint64_t bits_get(struct bits *bits, uint64_t count)
{
	uint64_t position = bits->position < bits->count ? bits->position : bits->count;
	const uint8_t *at = bits->column + position / 8;
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	word >>= position % 8;
	if (__builtin_expect(count > 56, 0))
		word |= (uint64_t)at[8] << 56 << (8 - position % 8);
	bits->position += count;
	return word;
}

/* Free of branches on the token, which is noise. */
__attribute__((always_inline)) static inline uint64_t
decoder_get_predicted(struct decoder *decoder, struct bits *bits, enum series series,
		      uint32_t record, struct prediction prediction)
{
	const struct token *token =
		&decoder->tokens[cursor_get_byte(&decoder->columns[prediction.column])];
	uint64_t number =
		prediction.number + (token->base ^ (bits_get(bits, token->count) & token->mask));

	decoder->model.history[model_row(series)][record] = number;
	return number;
}

__attribute__((always_inline)) static inline uint64_t
decoder_get_number(struct decoder *decoder, struct bits *bits, enum series series, uint32_t record,
		   struct lineage lineage)
{
	return decoder_get_predicted(decoder, bits, series, record,
				     model_predict(&decoder->model, series, lineage));
}

static inline void decoder_get_record(struct decoder *decoder, struct bits *bits, uint32_t record,
				      struct running *running)
{
	struct lineage lineage = model_begin_record(&decoder->model, record);
	struct numbers *numbers = &decoder->numbers[record];
	uint16_t index = decoder->template_of[record];
	unsigned traits = decoder->traits[index];

	if (!(traits & TRAIT_ECHO)) {
		/* Both first: a load may have to wait until it is known which column moves on. */
		struct prediction gap = model_predict(&decoder->model, SERIES_GAP, lineage);
		struct prediction duration =
			model_predict(&decoder->model, SERIES_DURATION, lineage);

		running->begin = running->end +
				 decoder_get_predicted(decoder, bits, SERIES_GAP, record, gap);
		running->end =
			running->begin +
			decoder_get_predicted(decoder, bits, SERIES_DURATION, record, duration);
	}
	*numbers = (struct numbers){
		.begin_ns = running->begin << decoder->time_shift,
		.end_ns = running->end << decoder->time_shift,
	};
	if (!(traits & (TRAIT_SPAN | TRAIT_SERIAL | TRAIT_VALUE)))
		return;
	if (traits & TRAIT_SPAN) {
		numbers->serial =
			running->span_end +
			decoder_get_number(decoder, bits, SERIES_SPAN_GAP, record, lineage);
		numbers->value =
			decoder_get_number(decoder, bits, SERIES_SPAN_LENGTH, record, lineage);
		running->span_end = numbers->serial + numbers->value;
		return;
	}

	size_t slot = decoder->templates[index].type % MODEL_TYPE_SLOTS;

	if (traits & TRAIT_SERIAL) {
		running->serial[slot] +=
			decoder_get_number(decoder, bits, SERIES_SERIAL, record, lineage);
		numbers->serial = running->serial[slot];
	}
	if (traits & TRAIT_VALUE) {
		running->value[slot] +=
			decoder_get_number(decoder, bits, SERIES_VALUE, record, lineage);
		numbers->value = running->value[slot];
	}
}

static bool decoder_get_threads(struct decoder *decoder)
{
	struct cursor *in = &decoder->columns[COLUMN_THREADS];
	struct cursor column = decoder->columns[COLUMN_BITS];
	struct bits bits = {.column = column.at, .count = 8 * (uint64_t)(column.end - column.at)};
	struct running running = {0};

	decoder->thread_count = 0;
	for (uint32_t record = 0; record < decoder->record_count;) {
		uint64_t id = cursor_get_varint(in);
		uint64_t count = cursor_get_varint(in);

		running.end += zigzag_unfold(cursor_get_varint(in));
		if (id > UINT32_MAX || count == 0 || count > decoder->record_count - record)
			return false;

		uint32_t end = record + count;

		decoder->threads[decoder->thread_count++] = (struct thread){id, record, end};
		for (; record < end; record++)
			decoder_get_record(decoder, &bits, record, &running);
	}
	return bits.position <= bits.count;
}

static bool decoder_get_order(struct decoder *decoder)
{
	struct cursor *in = &decoder->columns[COLUMN_ORDER];

	for (uint32_t placed = 0; placed < decoder->record_count;) {
		uint64_t index = cursor_get_varint(in);
		uint64_t length = cursor_get_varint(in);

		if (index >= decoder->thread_count)
			return false;

		struct thread *thread = &decoder->threads[index];

		if (length == 0 || length > thread->end - thread->next)
			return false;
		decoder->runs[decoder->run_count++] =
			(struct run){thread->id, thread->next, thread->next + length};
		thread->next += length;
		placed += length;
	}
	return true;
}

static bool decoder_stayed_in_bounds(const struct decoder *decoder)
{
	for (int i = 0; i < COLUMN_COUNT; i++)
		if (decoder->columns[i].failed)
			return false;
	return true;
}

bool decoder_load(struct decoder *decoder, const struct buffer *content, uint32_t record_count)
{
	decoder->run = (struct run){0};
	decoder->next_run = 0;
	decoder->run_count = 0;
	decoder->record_count = record_count;
	if (record_count <= MODEL_MAX_RECORDS && decoder_get_directory(decoder, content) &&
	    decoder_get_sources(decoder) && decoder_get_threads(decoder) &&
	    decoder_get_order(decoder) && decoder_stayed_in_bounds(decoder))
		return true;
	decoder->run_count = 0;
	return false;
}

const struct record *decoder_next(struct decoder *decoder)
{
	if (decoder->run.next == decoder->run.end) {
		if (decoder->next_run == decoder->run_count)
			return NULL;
		decoder->run = decoder->runs[decoder->next_run++];
	}

	const struct numbers *numbers = &decoder->numbers[decoder->run.next];
	struct record *record = &decoder->templates[decoder->template_of[decoder->run.next++]];

	__builtin_prefetch(&decoder->numbers[(decoder->run.next + 16) % MODEL_MAX_RECORDS]);
	record->thread = decoder->run.thread_id;
	record->begin_ns = numbers->begin_ns;
	record->end_ns = numbers->end_ns;
	record->serial = numbers->serial;
	record->value = numbers->value;
	return record;
}
