#include "json/json.h"

#include <string.h>
#include <yajl/yajl_parse.h>

#include "error.h"
#include "read/input-file.h"
#include "json/mend.h"

struct parse {
	json_handler *handler;
	void *data;
	size_t quiet_bytes; /* since the last token, to within a block */
};

static int pass_on(void *context, enum json_token token, const void *text, size_t length)
{
	struct parse *parse = context;

	parse->quiet_bytes = 0;
	return parse->handler(parse->data, token, text, length);
}

static int on_number(void *parse, const char *text, size_t length)
{
	return pass_on(parse, JSON_NUMBER, text, length);
}

static int on_text(void *parse, const unsigned char *text, size_t length)
{
	return pass_on(parse, JSON_TEXT, text, length);
}

static int on_key(void *parse, const unsigned char *text, size_t length)
{
	return pass_on(parse, JSON_KEY, text, length);
}

static int on_object(void *parse)
{
	return pass_on(parse, JSON_OPEN_OBJECT, "", 0);
}

static int on_array(void *parse)
{
	return pass_on(parse, JSON_OPEN_ARRAY, "", 0);
}

static int on_close(void *parse)
{
	return pass_on(parse, JSON_CLOSE, "", 0);
}

static const yajl_callbacks callbacks = {
	.yajl_number = on_number,
	.yajl_string = on_text,
	.yajl_map_key = on_key,
	.yajl_start_map = on_object,
	.yajl_start_array = on_array,
	.yajl_end_map = on_close,
	.yajl_end_array = on_close,
};

static int on_truth(void *parse, int truth)
{
	return pass_on(parse, JSON_NUMBER, truth ? "1" : "0", 1);
}

bool json_parse_text(const char *text, size_t length, json_handler *handler, void *data,
		     size_t *stop)
{
	yajl_callbacks with_truth = callbacks;
	struct parse parse = {.handler = handler, .data = data};

	with_truth.yajl_boolean = on_truth;

	yajl_handle parser = yajl_alloc(&with_truth, NULL, &parse);
	bool valid = yajl_parse(parser, (const unsigned char *)text, length) == yajl_status_ok;

	*stop = valid ? length : yajl_get_bytes_consumed(parser);
	valid = valid && yajl_complete_parse(parser) == yajl_status_ok;
	yajl_free(parser);
	return valid;
}

static void set_syntax_error(yajl_handle parser, const char *path, size_t offset, GError **error)
{
	unsigned char *cause = yajl_get_error(parser, 0, NULL, 0);

	g_set_error(error, GPUTAP_ERROR, ERROR_JSON_SYNTAX, "%s: not valid JSON at byte %zu: %s",
		    path, offset + yajl_get_bytes_consumed(parser), g_strchomp((char *)cause));
	yajl_free_error(parser, cause);
}

static enum json_outcome feed(yajl_handle parser, struct parse *parse, const char *path,
			      struct mender *mender, GError **error)
{
	enum { BLOCK_BYTES = 1 << 17 };
	g_autoptr(input_file) file = input_file_open(path, error);
	char block[BLOCK_BYTES];
	g_autoptr(GString) mended = g_string_new(NULL);
	size_t offset = 0;
	ssize_t length = -1;

	while (file && (length = input_file_read(file, block, BLOCK_BYTES, error)) > 0) {
		if (mender)
			mender_add(mender, block, length, g_string_truncate(mended, 0));
		if (yajl_parse(parser, (unsigned char *)(mender ? mended->str : block),
			       mender ? mended->len : (size_t)length) != yajl_status_ok) {
			set_syntax_error(parser, path, offset, error);
			return JSON_INVALID;
		}
		offset += length;
		/* yajl reads an unfinished token again with every block. */
		if ((parse->quiet_bytes += length) > JSON_TOKEN_LIMIT_BYTES + BLOCK_BYTES) {
			g_set_error(error, GPUTAP_ERROR, 0, "%s: a JSON value of over %d MiB", path,
				    JSON_TOKEN_LIMIT_BYTES >> 20);
			return JSON_INVALID;
		}
	}
	if (length < 0)
		return JSON_INVALID;
	return yajl_complete_parse(parser) == yajl_status_ok ? JSON_WHOLE : JSON_CUT_SHORT;
}

static enum json_outcome parse_file(const char *path, struct parse parse, struct mender *mender,
				    GError **error)
{
	yajl_handle parser = yajl_alloc(&callbacks, NULL, &parse);

	yajl_config(parser, yajl_dont_validate_strings, 1);

	enum json_outcome outcome = feed(parser, &parse, path, mender, error);

	yajl_free(parser);
	return outcome;
}

enum json_outcome json_parse_file(const char *path, json_handler *handler, void *data,
				  GError **error)
{
	return parse_file(path, (struct parse){handler, data, 0}, NULL, error);
}

enum json_outcome json_parse_mended_file(const char *path, json_handler *handler, void *data,
					 GError **error)
{
	return parse_file(path, (struct parse){handler, data, 0}, &(struct mender){0}, error);
}
