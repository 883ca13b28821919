/* What the encoder and the decoder of a records chunk must agree on: limits, columns, and how a
 * number is predicted. A template is what repeats in a record: its type, fields, pointers and text.
 * Every record has a source, an earlier record that it resembles, or else itself. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define MODEL_MAX_RECORDS 65536
#define MODEL_MAX_TEMPLATES 16384
#define MODEL_MAX_TEMPLATE_WORDS 131072 /* in all the templates of a chunk */
#define MODEL_MAX_FIELDS 256
#define MODEL_MAX_POINTERS 8192
#define MODEL_MAX_TEXT_BYTES 65535
#define MODEL_MAX_TIME_SHIFT 30

/* Serials and values run on from the last record whose type is the same modulo this. */
#define MODEL_TYPE_SLOTS 256
#define MODEL_SPREAD_CLASSES 8

enum column {
	COLUMN_THREADS,
	COLUMN_ORDER,
	COLUMN_SOURCES,
	COLUMN_FIELDS,
	COLUMN_POINTERS,
	COLUMN_TEXT,
	COLUMN_BITS,
	COLUMN_SERIALS,
	COLUMN_VALUES,
	COLUMN_TIMES, /* the first of one per spread class */
	COLUMN_COUNT = COLUMN_TIMES + MODEL_SPREAD_CLASSES,
};

enum series {
	SERIES_GAP,
	SERIES_DURATION,
	SERIES_SPAN_GAP,
	SERIES_SPAN_LENGTH,
	SERIES_SERIAL,
	SERIES_VALUE,
};

/* A record has either a span or a serial and a value, so those share their rows of history. */
#define MODEL_ROWS 4

static inline unsigned model_row(enum series series)
{
	return series < SERIES_SERIAL ? series : series - 2;
}

/* Which numbers a template's records carry, and how. */
enum trait {
	TRAIT_SERIAL = 1 << 0,
	TRAIT_VALUE = 1 << 1,
	TRAIT_SPAN = 1 << 2, /* in place of those two: they are a start and a length */
	TRAIT_ECHO = 1 << 3, /* no times: it has those of the record before it */
	TRAIT_ALL = (1 << 4) - 1,
};

/* What the next record's numbers are differences from. It starts a chunk as all 0. */
struct running {
	uint64_t begin;
	uint64_t end;
	uint64_t span_end;
	uint64_t serial[MODEL_TYPE_SLOTS];
	uint64_t value[MODEL_TYPE_SLOTS];
};

/* Records are numbered thread by thread. */
struct model {
	uint16_t source[MODEL_MAX_RECORDS];
	int64_t history[MODEL_ROWS][MODEL_MAX_RECORDS];
};

/* A record's source, that one's source, and that one's. */
struct lineage {
	uint32_t at[3];
};

struct prediction {
	uint64_t number;
	enum column column;
};

static inline size_t model_template_words(size_t fields, size_t pointers, size_t text_bytes)
{
	return fields + pointers + (text_bytes + 7) / 8;
}

/* A record that is its own source is predicted to be all 0, so that is what it holds for now. */
static inline struct lineage model_begin_record(struct model *model, uint32_t record)
{
	uint32_t first = model->source[record];
	uint32_t second = model->source[first];

	for (int i = 0; i < MODEL_ROWS; i++)
		model->history[i][record] = 0;
	return (struct lineage){{first, second, model->source[second]}};
}

/* The median of three shrugs off one outlier. Times that were scattered alike share a column, and
 * so share an entropy table. */
static inline struct prediction model_predict(const struct model *model, enum series series,
					      struct lineage lineage)
{
	const int64_t *row = model->history[model_row(series)];
	int64_t a = row[lineage.at[0]];
	int64_t b = row[lineage.at[1]];
	int64_t c = row[lineage.at[2]];
	int64_t low = a < b ? a : b;
	int64_t high = a < b ? b : a;
	int64_t capped = c < high ? c : high;
	int64_t median = capped > low ? capped : low;

	if (series >= SERIES_SERIAL)
		return (struct prediction){median, COLUMN_SERIALS + (series - SERIES_SERIAL)};

	uint64_t spread = (uint64_t)(c > high ? c : high) - (uint64_t)(c < low ? c : low);
	uint64_t scale = spread | (uint64_t)median >> 5;
	unsigned class = (64 - __builtin_clzll(scale | 1) + (scale != 0)) / 2;

	if (class >= MODEL_SPREAD_CLASSES)
		class = MODEL_SPREAD_CLASSES - 1;
	return (struct prediction){median, COLUMN_TIMES + class};
}

/* A word is coded against the same word of the source's template. */
static inline uint64_t model_field_base(const uint64_t *source, uint32_t source_count, uint32_t i)
{
	return i < source_count ? source[i] : 0;
}

/* Where the source has too few pointers, against the pointer before it. */
static inline uint64_t model_pointer_base(const uint64_t *source, uint32_t source_count, uint32_t i,
					  uint64_t previous)
{
	return i < source_count ? source[i] : previous;
}

/* Tokens below this are a whole residual. The others give its sign and its two leading bits. */
#define MODEL_DIRECT_TOKENS 16
