/* Reads the header of a GGUF file, versions 2 and 3. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "error.h"
#include "model/formats.h"

#define MOST_DIMENSIONS 4
/* A tokenizer's lists, which have to be stepped through, take about 10 MB. */
#define MOST_HEADER_BYTES (256 << 20)
#define KEPT_TEXT_BYTES 256
#define DEFAULT_ALIGNMENT 32

/* By their numbers in the file. */
static const struct ggml_type {
	const char *name;
	uint32_t block_elements, block_bytes;
} types[] = {
	[0] = {"f32", 1, 4},	     [1] = {"f16", 1, 2},	  [2] = {"q4_0", 32, 18},
	[3] = {"q4_1", 32, 20},	     [6] = {"q5_0", 32, 22},	  [7] = {"q5_1", 32, 24},
	[8] = {"q8_0", 32, 34},	     [10] = {"q2_k", 256, 84},	  [11] = {"q3_k", 256, 110},
	[12] = {"q4_k", 256, 144},   [13] = {"q5_k", 256, 176},	  [14] = {"q6_k", 256, 210},
	[15] = {"q8_k", 256, 292},   [16] = {"iq2_xxs", 256, 66}, [17] = {"iq2_xs", 256, 74},
	[18] = {"iq3_xxs", 256, 98}, [19] = {"iq1_s", 256, 50},	  [20] = {"iq4_nl", 32, 18},
	[21] = {"iq3_s", 256, 110},  [22] = {"iq2_s", 256, 82},	  [23] = {"iq4_xs", 256, 136},
	[24] = {"i8", 1, 1},	     [25] = {"i16", 1, 2},	  [26] = {"i32", 1, 4},
	[27] = {"i64", 1, 8},	     [28] = {"f64", 1, 8},	  [29] = {"iq1_m", 256, 56},
	[30] = {"bf16", 1, 2},	     [34] = {"tq1_0", 256, 54},	  [35] = {"tq2_0", 256, 66},
	[39] = {"mxfp4", 32, 17},    [40] = {"nvfp4", 64, 36},	  [41] = {"q1_0", 128, 18},
};

enum value_type { VALUE_FLOAT = 6, VALUE_TEXT = 8, VALUE_LIST = 9, VALUE_DOUBLE = 12 };

static const uint8_t value_bytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* Past the end it gives zeros, and says so in `overrun`. */
struct cursor {
	const uint8_t *data;
	uint64_t at, end;
	bool overrun;
};

double gguf_element_bytes(const char *type)
{
	for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
		if (types[i].name && g_ascii_strcasecmp(type, types[i].name) == 0)
			return (double)types[i].block_bytes / types[i].block_elements;
	return NAN;
}

static const uint8_t *cursor_take(struct cursor *cursor, uint64_t bytes)
{
	cursor->overrun |= bytes > cursor->end - cursor->at;
	if (cursor->overrun)
		return NULL;
	cursor->at += bytes;
	return cursor->data + cursor->at - bytes;
}

static uint64_t cursor_number(struct cursor *cursor, size_t bytes)
{
	const uint8_t *data = cursor_take(cursor, bytes);
	uint64_t number = 0;

	if (data)
		memcpy(&number, data, bytes);
	return GUINT64_FROM_LE(number);
}

static char *cursor_text(struct cursor *cursor, size_t kept_bytes)
{
	uint64_t bytes = cursor_number(cursor, 8);
	const uint8_t *data = cursor_take(cursor, bytes);

	return g_strndup(data ? (const char *)data : "", data ? MIN(bytes, kept_bytes) : 0);
}

static bool cursor_check(const struct cursor *cursor, GError **error)
{
	return !cursor->overrun ||
	       fail(error, "its GGUF header is cut short or damaged at byte %" PRIu64 "%s",
		    cursor->at, cursor->end == MOST_HEADER_BYTES ? ", or is over 256 MiB" : "");
}

/* No setting that matters is negative or a fraction. */
static char *read_value(struct cursor *cursor, uint32_t type)
{
	if (type == VALUE_TEXT)
		return cursor_text(cursor, KEPT_TEXT_BYTES);

	uint64_t number = cursor_number(cursor, value_bytes[type]);

	return type == VALUE_FLOAT || type == VALUE_DOUBLE ? g_strdup("")
							   : g_strdup_printf("%" PRIu64, number);
}

static void skip_values(struct cursor *cursor, uint32_t type, uint64_t count)
{
	cursor->overrun |= count > cursor->end;
	if (type != VALUE_TEXT)
		cursor_take(cursor, count * value_bytes[type]);
	for (; type == VALUE_TEXT && count && !cursor->overrun; count--)
		cursor_take(cursor, cursor_number(cursor, 8));
}

/* Of a split model, the first part's settings hold. */
static bool read_setting(struct contents *contents, struct cursor *cursor, uint64_t *alignment,
			 GError **error)
{
	g_autofree char *key = cursor_text(cursor, KEPT_TEXT_BYTES);
	uint32_t type = cursor_number(cursor, 4);
	uint64_t count = 1;

	if (type == VALUE_LIST) {
		type = cursor_number(cursor, 4);
		count = cursor_number(cursor, 8);
	}
	if (type >= G_N_ELEMENTS(value_bytes) || type == VALUE_LIST)
		return fail(error, "its setting %.100s has the unknown type %" PRIu32, key, type);
	if (g_str_equal(key, "general.alignment") && count == 1 && type != VALUE_TEXT)
		*alignment = cursor_number(cursor, value_bytes[type]);
	else if (count > MODEL_MOST_LAYERS || g_str_has_prefix(key, "tokenizer.") ||
		 g_hash_table_contains(contents->settings, key))
		skip_values(cursor, type, count);
	else
		for (; count && !cursor->overrun; count--)
			if (!contents_add_setting(contents, key, read_value(cursor, type), error))
				return false;
	return cursor_check(cursor, error);
}

/* Raises `end` to where the tensor's data ends. */
static bool read_tensor(struct contents *contents, struct cursor *cursor, double *end,
			GError **error)
{
	g_autofree char *name = cursor_text(cursor, KEPT_TEXT_BYTES);
	uint32_t dimensions = cursor_number(cursor, 4);

	if (dimensions > MOST_DIMENSIONS)
		return fail(error, "its tensor %.100s has %" PRIu32 " dimensions", name,
			    dimensions);

	uint64_t columns = dimensions ? cursor_number(cursor, 8) : 1;
	double rows = 1;

	for (uint32_t i = 1; i < dimensions; i++)
		rows *= cursor_number(cursor, 8);

	uint32_t type = cursor_number(cursor, 4);
	uint64_t offset = cursor_number(cursor, 8);

	if (!cursor_check(cursor, error))
		return false;
	if (type >= G_N_ELEMENTS(types) || !types[type].name)
		return fail(error,
			    "its tensor %.100s has the unknown type %" PRIu32
			    "; give --weight-bytes",
			    name, type);
	if (columns % types[type].block_elements)
		return fail(error, "the rows of its tensor %.100s are no whole blocks of %s", name,
			    types[type].name);

	double bytes = rows * columns / types[type].block_elements * types[type].block_bytes;

	*end = fmax(*end, offset + bytes);
	return contents_add_tensor(
		contents, (struct tensor){g_steal_pointer(&name), fmin(bytes, 0x1p62)}, error);
}

static bool check_version(uint32_t version, GError **error)
{
	if (version && !(version & 0xffff))
		return fail(error, "is a big-endian GGUF file; convert it");
	return version == 2 || version == 3 ||
	       fail(error, "is GGUF version %" PRIu32 ", and only 2 and 3 are known", version);
}

bool gguf_read(struct contents *contents, const uint8_t *data, uint64_t bytes, GError **error)
{
	struct cursor cursor = {.data = data, .end = MIN(bytes, MOST_HEADER_BYTES)};
	const uint8_t *magic = cursor_take(&cursor, 4);
	uint32_t version = cursor_number(&cursor, 4);
	uint64_t tensors = cursor_number(&cursor, 8), settings = cursor_number(&cursor, 8);
	uint64_t alignment = DEFAULT_ALIGNMENT;
	double end = 0;

	if (!magic || memcmp(magic, "GGUF", 4) != 0)
		return fail(error, "is no GGUF file");
	if (!cursor_check(&cursor, error) || !check_version(version, error))
		return false;
	if (tensors > MODEL_MOST_TENSORS || settings > MODEL_MOST_SETTINGS)
		return fail(error,
			    "its GGUF header is damaged: it claims %" PRIu64 " tensors and %" PRIu64
			    " settings",
			    tensors, settings);
	for (; settings; settings--)
		if (!read_setting(contents, &cursor, &alignment, error))
			return false;
	if (!alignment || alignment & (alignment - 1))
		return fail(error, "its alignment of %" PRIu64 " is no power of two", alignment);
	for (; tensors; tensors--)
		if (!read_tensor(contents, &cursor, &end, error))
			return false;
	end += end ? ceil((double)cursor.at / alignment) * alignment : 0;
	return end <= bytes ||
	       fail(error, "is cut short: its tensors end at byte %.0f of %" PRIu64, end, bytes);
}
