/* Streaming JSON, in and out. The only user of yajl. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json_writer;
struct printer;

struct json_writer *json_writer_new(FILE *out);
void json_writer_free(struct json_writer *json);

/* `key` is NULL inside an array and at the top. */
void json_open_object(struct json_writer *json, const char *key);
void json_close_object(struct json_writer *json);
void json_open_array(struct json_writer *json, const char *key);
void json_close_array(struct json_writer *json);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_integer(struct json_writer *json, const char *key, int64_t value);
/* NAN and NULL are written as null. */
void json_put_number(struct json_writer *json, const char *key, double value);
void json_put_text(struct json_writer *json, const char *key, const char *text);

/* The text as a JSON string, with its quotes. The caller frees it. */
char *json_quote(const char *text);
void json_print_text(struct printer *printer, const char *text);

enum json_token { JSON_OPEN_OBJECT, JSON_OPEN_ARRAY, JSON_CLOSE, JSON_KEY, JSON_TEXT, JSON_NUMBER };

/* `text` is not terminated, and lives until the handler returns. False stops the parse. */
typedef bool json_handler(void *data, enum json_token token, const char *text, size_t length);

enum json_outcome { JSON_WHOLE, JSON_CUT_SHORT, JSON_INVALID };

/* Of one string or number. */
#define JSON_TOKEN_LIMIT_BYTES (8 << 20)
/* The code of the error for a file that is no JSON. */
#define ERROR_JSON_SYNTAX 3

/* Parses a plain or gzipped file. `error` is set with JSON_INVALID. */
enum json_outcome json_parse_file(const char *path, json_handler *handler, void *data,
				  GError **error);
/* The same, more slowly, for a file with the flaws that json/mend.h lists. */
enum json_outcome json_parse_mended_file(const char *path, json_handler *handler, void *data,
					 GError **error);

/* Parses a whole text, in which true and false pass for the numbers 1 and 0. If it fails, `stop` is
 * where. */
bool json_parse_text(const char *text, size_t length, json_handler *handler, void *data,
		     size_t *stop);
