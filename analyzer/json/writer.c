#include <math.h>
#include <yajl/yajl_gen.h>

#include "text/printer.h"
#include "json/json.h"

struct json_writer {
	yajl_gen generator;
	struct printer printer;
};

/* Most pieces are one character. */
static void print_piece(void *printer, const char *text, size_t length)
{
	if (length == 1)
		print_char(printer, *text);
	else
		print_bytes(printer, text, length);
}

struct json_writer *json_writer_new(FILE *out)
{
	struct json_writer *json = g_new(struct json_writer, 1);

	printer_init(&json->printer, out);
	json->generator = yajl_gen_alloc(NULL);
	yajl_gen_config(json->generator, yajl_gen_print_callback, print_piece, &json->printer);
	yajl_gen_config(json->generator, yajl_gen_beautify, 1);
	yajl_gen_config(json->generator, yajl_gen_indent_string, " ");
	return json;
}

void json_writer_free(struct json_writer *json)
{
	printer_flush(&json->printer);
	yajl_gen_free(json->generator);
	g_free(json);
}

static yajl_gen after_key(struct json_writer *json, const char *key)
{
	if (key)
		yajl_gen_string(json->generator, (const unsigned char *)key, strlen(key));
	return json->generator;
}

void json_open_object(struct json_writer *json, const char *key)
{
	yajl_gen_map_open(after_key(json, key));
}

void json_close_object(struct json_writer *json)
{
	yajl_gen_map_close(json->generator);
}

void json_open_array(struct json_writer *json, const char *key)
{
	yajl_gen_array_open(after_key(json, key));
}

void json_close_array(struct json_writer *json)
{
	yajl_gen_array_close(json->generator);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
	yajl_gen_bool(after_key(json, key), value);
}

void json_put_integer(struct json_writer *json, const char *key, int64_t value)
{
	char text[DIGITS_BYTES];

	yajl_gen_number(after_key(json, key), text, digits_integer(text, value) - text);
}

void json_put_number(struct json_writer *json, const char *key, double value)
{
	char text[DIGITS_BYTES];

	if (isfinite(value))
		yajl_gen_number(after_key(json, key), text, digits_number(text, value) - text);
	else
		yajl_gen_null(after_key(json, key));
}

static void put_string(yajl_gen generator, const char *text)
{
	g_autofree char *mended = g_str_is_ascii(text) ? NULL : g_utf8_make_valid(text, -1);

	text = mended ? mended : text;
	yajl_gen_string(generator, (const unsigned char *)text, strlen(text));
}

void json_put_text(struct json_writer *json, const char *key, const char *text)
{
	if (text)
		put_string(after_key(json, key), text);
	else
		yajl_gen_null(after_key(json, key));
}

static void append_piece(void *out, const char *text, size_t length)
{
	g_string_append_len(out, text, length);
}

char *json_quote(const char *text)
{
	GString *quoted = g_string_new(NULL);
	yajl_gen generator = yajl_gen_alloc(NULL);

	yajl_gen_config(generator, yajl_gen_print_callback, append_piece, quoted);
	put_string(generator, text);
	yajl_gen_free(generator);
	return g_string_free(quoted, FALSE);
}

void json_print_text(struct printer *printer, const char *text)
{
	const char *end = text;

	while (*end >= ' ' && *end <= '~' && *end != '"' && *end != '\\')
		end++;
	if (*end) {
		g_autofree char *quoted = json_quote(text);

		print_text(printer, quoted);
		return;
	}
	print_char(printer, '"');
	print_bytes(printer, text, end - text);
	print_char(printer, '"');
}
