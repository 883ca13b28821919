#include "read/kineto.h"

#include <string.h>

#include "error.h"
#include "read/trace.h"
#include "json/json.h"

#define DEPTH_LIMIT 64

/* Where in the document a value is. */
enum place {
	ELSEWHERE,
	IN_TOP,
	IN_EVENTS,
	IN_EVENT,
	IN_ARGS,
	IN_GRID,
	IN_BLOCK,
	IN_DEVICES,
	IN_DEVICE,
};

enum key {
	KEY_OTHER,
	KEY_CAT,
	KEY_NAME,
	KEY_TS,
	KEY_DUR,
	KEY_TID,
	KEY_ARGS,
	KEY_CORRELATION,
	KEY_STREAM,
	KEY_DEVICE,
	KEY_BYTES,
	KEY_GRID,
	KEY_BLOCK,
	KEY_ID,
	KEY_EVENTS,
	KEY_DEVICES,
	KEY_COUNT,
};

enum category { CATEGORY_UNSEEN, CATEGORY_OTHER, CATEGORY_CALL, CATEGORY_WORK };

struct parser {
	struct trace *trace;
	enum place places[DEPTH_LIMIT];
	size_t depth;
	enum key key;
	bool has_events;

	/* The event or device being read */
	enum category category;
	GString *name;
	struct traced_op op;
	uint32_t thread, axis;
	bool timed;
};

static bool text_is(const char *text, size_t length, const char *word)
{
	return strlen(word) == length && memcmp(text, word, length) == 0;
}

static enum key key_for(const char *text, size_t length)
{
	static const char *const names[KEY_COUNT] = {
		"",	  "cat",    "name",	   "ts",
		"dur",	  "tid",    "args",	   "correlation",
		"stream", "device", "bytes",	   "grid",
		"block",  "id",	    "traceEvents", "deviceProperties",
	};

	for (int key = 1; key < KEY_COUNT && length; key++)
		if (names[key][0] == text[0] && text_is(text, length, names[key]))
			return key;
	return KEY_OTHER;
}

static void read_category(struct parser *parser, const char *text, size_t length)
{
	static const struct {
		const char *name;
		enum record_type type;
	} known[] = {
		{"kernel", RECORD_LAUNCH},     {"Kernel", RECORD_LAUNCH},
		{"gpu_memcpy", RECORD_COPY},   {"Memcpy", RECORD_COPY},
		{"gpu_memset", RECORD_MEMSET}, {"Memset", RECORD_MEMSET},
		{"cuda_runtime", RECORD_CALL}, {"cuda_driver", RECORD_CALL},
		{"Runtime", RECORD_CALL},
	};

	parser->category = CATEGORY_OTHER;
	for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
		if (text_is(text, length, known[i].name)) {
			parser->op.type = known[i].type;
			parser->category =
				known[i].type == RECORD_CALL ? CATEGORY_CALL : CATEGORY_WORK;
		}
	}
}

/* A number times `scale`. A long double holds every nanosecond since 1970. */
static int64_t number_scaled(const char *text, size_t length, int scale)
{
	char digits[64] = "";

	memcpy(digits, text, MIN(length, sizeof(digits) - 1));

	long double value = strtold(digits, NULL) * scale + 0.5L;

	return value > 0 && value < 0x1p61L ? (int64_t)value : 0;
}

static void read_value(struct parser *parser, enum place place, const char *text, size_t length)
{
	struct traced_op *op = &parser->op;

	if (place == IN_GRID || place == IN_BLOCK) {
		if (parser->axis < 3)
			(place == IN_GRID ? op->grid : op->block)[parser->axis++] =
				number_scaled(text, length, 1);
		return;
	}

	bool in_event = place == IN_EVENT, in_args = place == IN_ARGS;
	enum key key = parser->key;

	if (in_event && key == KEY_CAT) {
		read_category(parser, text, length);
	} else if ((in_event || place == IN_DEVICE) && key == KEY_NAME) {
		g_string_append_len(g_string_truncate(parser->name, 0), text, length);
	} else if (in_event && key == KEY_TS) {
		op->start_ns = number_scaled(text, length, 1000);
	} else if (in_event && key == KEY_DUR) {
		op->duration_ns = number_scaled(text, length, 1000);
		parser->timed = true;
	} else if (in_event && key == KEY_TID) {
		parser->thread = number_scaled(text, length, 1);
	} else if (in_args && key == KEY_CORRELATION) {
		op->correlation = number_scaled(text, length, 1);
	} else if (in_args && key == KEY_STREAM) {
		op->stream = number_scaled(text, length, 1);
	} else if ((in_args && key == KEY_DEVICE) || (place == IN_DEVICE && key == KEY_ID)) {
		op->device = number_scaled(text, length, 1);
	} else if (in_args && key == KEY_BYTES) {
		op->bytes = number_scaled(text, length, 1);
	}
}

static enum direction direction_for(const char *name)
{
	if (strstr(name, "HtoD") || strstr(name, "HtoA"))
		return DIRECTION_UPLOAD;
	if (strstr(name, "DtoH") || strstr(name, "AtoH"))
		return DIRECTION_READ_BACK;
	if (strstr(name, "PtoP"))
		return DIRECTION_PEER;
	return strstr(name, "HtoH") ? DIRECTION_ON_HOST : DIRECTION_ON_DEVICE;
}

static void finish_event(struct parser *parser)
{
	struct traced_op *op = &parser->op;
	const char *name = parser->name->str;

	if (!parser->timed || parser->category < CATEGORY_CALL)
		return;
	op->name = trace_intern(parser->trace, name);
	if (parser->category == CATEGORY_CALL) {
		trace_add_call(parser->trace,
			       &(struct traced_call){op->name, op->correlation, op->start_ns,
						     op->start_ns + op->duration_ns,
						     parser->thread});
		return;
	}
	if (op->type == RECORD_COPY) {
		op->direction = direction_for(name);
		op->pageable = strstr(name, "Pageable");
	}
	trace_add_op(parser->trace, op);
}

static enum place place_inside(const struct parser *parser, bool object)
{
	if (!parser->depth)
		return object ? IN_TOP : IN_EVENTS;

	enum key key = parser->key;

	switch (parser->places[parser->depth - 1]) {
	case IN_TOP:
		return key == KEY_EVENTS ? IN_EVENTS : key == KEY_DEVICES ? IN_DEVICES : ELSEWHERE;
	case IN_EVENTS:
		return IN_EVENT;
	case IN_DEVICES:
		return IN_DEVICE;
	case IN_EVENT:
		return key == KEY_ARGS && parser->category != CATEGORY_OTHER ? IN_ARGS : ELSEWHERE;
	case IN_ARGS:
		return key == KEY_GRID ? IN_GRID : key == KEY_BLOCK ? IN_BLOCK : ELSEWHERE;
	default:
		return ELSEWHERE;
	}
}

static bool enter(struct parser *parser, bool object)
{
	enum place place = place_inside(parser, object);

	if (parser->depth == DEPTH_LIMIT)
		return false;
	parser->places[parser->depth++] = place;
	parser->has_events |= place == IN_EVENTS;
	parser->axis = 0;
	if (place == IN_EVENT || place == IN_DEVICE) {
		parser->category = CATEGORY_UNSEEN;
		parser->op = (struct traced_op){0};
		parser->thread = 0;
		parser->timed = false;
		g_string_truncate(parser->name, 0);
	}
	return true;
}

static bool take_token(void *data, enum json_token token, const char *text, size_t length)
{
	struct parser *parser = data;

	if (token == JSON_OPEN_OBJECT || token == JSON_OPEN_ARRAY)
		return enter(parser, token == JSON_OPEN_OBJECT);

	enum place place = parser->depth ? parser->places[parser->depth - 1] : ELSEWHERE;

	if (token == JSON_CLOSE) {
		parser->depth--;
		if (place == IN_EVENT)
			finish_event(parser);
		else if (place == IN_DEVICE)
			trace_name_device(parser->trace, parser->op.device, parser->name->str);
	} else if (place == ELSEWHERE ||
		   (place == IN_EVENT && parser->category == CATEGORY_OTHER)) {
		parser->key = KEY_OTHER;
	} else if (token == JSON_KEY) {
		parser->key = key_for(text, length);
	} else {
		read_value(parser, place, text, length);
	}
	return true;
}

static bool kineto_load(struct trace *trace, const char *path, GError **error)
{
	g_autoptr(GString) name = g_string_new(NULL);
	struct parser parser = {.trace = trace, .name = name};
	enum json_outcome outcome = json_parse_file(path, take_token, &parser, error);

	if (outcome == JSON_INVALID && parser.depth == DEPTH_LIMIT) {
		g_clear_error(error);
		return fail(error, "%s: JSON nested over %d deep", path, DEPTH_LIMIT);
	}
	if (outcome == JSON_INVALID)
		return false;
	if (!parser.has_events)
		return fail(error, "%s: neither a gputap log nor a PyTorch profiler trace", path);
	if (outcome == JSON_CUT_SHORT)
		trace_set_cut_short(trace);
	return true;
}

struct source *kineto_open(const char *path)
{
	return trace_source_new(path, kineto_load);
}
