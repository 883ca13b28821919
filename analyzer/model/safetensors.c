/* Reads the header of a safetensors file, and the JSON files that come with it. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "error.h"
#include "model/formats.h"
#include "json/json.h"

#define MOST_JSON_BYTES 100000000 /* the format's own limit on a header */
#define MOST_DEPTH 32
#define KEPT_TEXT_BYTES 512

/* Walks a JSON object, and knows the keys that lead to each value. */
struct walk {
	struct contents *contents;
	char *keys[MOST_DEPTH]; /* NULL within a list */
	size_t depth;
	/* Either may set the error. */
	void (*on_value)(struct walk *walk, const char *text);
	void (*on_close)(struct walk *walk);
	GError *error;

	/* The tensor that is being read */
	double element_bits, elements, offsets[2];
	uint32_t offset_count;
	double end;
};

static bool walk_token(void *data, enum json_token token, const char *text, size_t length)
{
	struct walk *walk = data;
	g_autofree char *copy = g_strndup(text, MIN(length, KEPT_TEXT_BYTES));

	if (!walk->depth && token != JSON_OPEN_OBJECT)
		return fail(&walk->error, "its JSON is no object");
	if (token == JSON_OPEN_OBJECT || token == JSON_OPEN_ARRAY) {
		if (walk->depth == MOST_DEPTH)
			return fail(&walk->error, "its JSON is nested over %d deep", MOST_DEPTH);
		walk->depth++;
	} else if (token == JSON_CLOSE) {
		if (walk->on_close)
			walk->on_close(walk);
		walk->depth--;
		g_clear_pointer(&walk->keys[walk->depth], g_free);
	} else if (token == JSON_KEY) {
		g_free(walk->keys[walk->depth - 1]);
		walk->keys[walk->depth - 1] = g_steal_pointer(&copy);
	} else {
		walk->on_value(walk, copy);
	}
	return !walk->error;
}

static bool walk_text(struct walk *walk, const void *text, uint64_t bytes, GError **error)
{
	size_t stop = 0;

	if (bytes > MOST_JSON_BYTES)
		return fail(error, "has over %d bytes of JSON", MOST_JSON_BYTES);

	bool whole = json_parse_text(text, bytes, walk_token, walk, &stop);

	for (size_t i = 0; i < walk->depth; i++)
		g_free(walk->keys[i]);
	if (walk->error)
		g_propagate_error(error, walk->error);
	else if (!whole)
		return fail(error, "its JSON is not valid, or not UTF-8, at byte %zu", stop);
	return whole;
}

/* The digits of a type's name are its bits: F8_E4M3, BF16. */
static double dtype_bits(const char *dtype)
{
	return g_str_equal(dtype, "BOOL")
		       ? 8
		       : g_ascii_strtod(dtype + strcspn(dtype, "0123456789"), NULL);
}

static bool is_in_tensor(const struct walk *walk)
{
	return !g_str_equal(walk->keys[0], "__metadata__");
}

static void tensor_take_value(struct walk *walk, const char *text)
{
	uint64_t count;
	bool counts = g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &count, NULL);

	if (!is_in_tensor(walk))
		return;
	if (walk->depth == 1) {
		(void)fail(&walk->error, "its entry %.100s is no tensor", walk->keys[0]);
	} else if (!g_strcmp0(walk->keys[1], "dtype")) {
		walk->element_bits = dtype_bits(text);
	} else if (!g_strcmp0(walk->keys[1], "shape")) {
		walk->elements *= counts ? (double)count : NAN;
	} else if (!g_strcmp0(walk->keys[1], "data_offsets") && walk->offset_count++ < 2) {
		walk->offsets[walk->offset_count - 1] = counts ? (double)count : NAN;
	}
}

static void tensor_close(struct walk *walk)
{
	if (walk->depth != 2 || !is_in_tensor(walk))
		return;

	double bytes = walk->offsets[1] - walk->offsets[0];

	if (walk->offset_count != 2 || !(walk->element_bits > 0) ||
	    bytes != walk->elements * walk->element_bits / 8)
		(void)fail(&walk->error,
			   "the dtype, shape and data_offsets of its tensor %.100s do not agree",
			   walk->keys[0]);
	else
		contents_add_tensor(walk->contents, (struct tensor){g_strdup(walk->keys[0]), bytes},
				    &walk->error);
	walk->end = fmax(walk->end, walk->offsets[1]);
	walk->elements = 1;
	walk->element_bits = walk->offset_count = 0;
}

bool safetensors_read(struct contents *contents, const uint8_t *data, uint64_t bytes,
		      GError **error)
{
	struct walk walk = {
		.contents = contents,
		.on_value = tensor_take_value,
		.on_close = tensor_close,
		.elements = 1,
	};
	uint64_t header_bytes;
	const size_t start = sizeof(header_bytes);

	if (bytes <= start || data[start] != '{')
		return fail(error, "is neither a GGUF nor a safetensors file");
	memcpy(&header_bytes, data, start);
	header_bytes = GUINT64_FROM_LE(header_bytes);
	if (header_bytes > bytes - start)
		return fail(error,
			    "is cut short or damaged: its safetensors header claims %" PRIu64
			    " bytes of %" PRIu64,
			    header_bytes, bytes);
	if (!walk_text(&walk, data + start, header_bytes, error))
		return false;
	walk.end += start + header_bytes;
	return walk.end <= bytes ||
	       fail(error, "is cut short: its tensors end at byte %.0f of %" PRIu64, walk.end,
		    bytes);
}

static void config_take_value(struct walk *walk, const char *text)
{
	g_autoptr(GString) key = g_string_new(NULL);

	for (size_t i = 0; i < walk->depth && key->len < KEPT_TEXT_BYTES; i++)
		if (walk->keys[i])
			g_string_append(g_string_append(key, i ? "." : ""), walk->keys[i]);
	contents_add_setting(walk->contents, key->str, g_strdup(text), &walk->error);
}

/* Python writes Infinity and NaN, which are no JSON; Mamba's configurations have them. */
bool config_read(struct contents *contents, const uint8_t *data, uint64_t bytes, GError **error)
{
	struct walk walk = {.contents = contents, .on_value = config_take_value};
	g_autoptr(GRegex) special =
		g_regex_new("(?<=[\\s:,[])(-?Infinity|NaN)(?=\\s*[],}])", G_REGEX_RAW, 0, NULL);
	g_autofree char *text = NULL;

	if (bytes >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0) {
		data += 3;
		bytes -= 3;
	}
	if (bytes && bytes <= MOST_JSON_BYTES && !memchr(data, 0, bytes))
		text = g_regex_replace_literal(special, (const char *)data, bytes, 0, "null", 0,
					       NULL);
	return text ? walk_text(&walk, text, strlen(text), error)
		    : walk_text(&walk, data, bytes, error);
}

static void index_take_value(struct walk *walk, const char *text)
{
	if (walk->depth == 2 && g_str_equal(walk->keys[0], "weight_map") &&
	    !g_hash_table_contains(walk->contents->settings, text))
		contents_add_setting(walk->contents, text, NULL, &walk->error);
}

bool index_read(struct contents *contents, const uint8_t *data, uint64_t bytes, GError **error)
{
	struct walk walk = {.contents = contents, .on_value = index_take_value};

	return walk_text(&walk, data, bytes, error) &&
	       (g_hash_table_size(contents->settings) || fail(error, "has no weight_map"));
}
