#include "read/describe.h"
#include "read/log-source.h"
#include "render/words.h"
#include "symbols/symbols.h"
#include "text/printer.h"
#include "verbs/verb.h"

#define TYPE_WIDTH 12

/* Records differ in their fields, so they are lines of key=value, or JSON objects, and no table. */
struct dump {
	struct json_writer *json; /* NULL for text */
	GHashTable *names;	  /* by name_key() */
	struct symbols *symbols;
	bool begun;

	/* Of text */
	unsigned listed; /* items of the open list */
	GString *printable;
	struct printer printer;
};

static void put_key(struct dump *dump, const char *key)
{
	if (key) {
		print_char(&dump->printer, ' ');
		print_text(&dump->printer, key);
		print_char(&dump->printer, '=');
	} else if (dump->listed++) {
		print_char(&dump->printer, ',');
	}
}

static void put_integer(struct dump *dump, const char *key, int64_t value)
{
	if (dump->json) {
		json_put_integer(dump->json, key, value);
		return;
	}
	put_key(dump, key);
	print_integer(&dump->printer, value);
}

static void put_text(struct dump *dump, const char *key, const char *text)
{
	if (dump->json) {
		json_put_text(dump->json, key, text);
		return;
	}
	put_key(dump, key);
	words_append_printable(g_string_truncate(dump->printable, 0), text ? text : "?");
	print_bytes(&dump->printer, dump->printable->str, dump->printable->len);
}

static void put_address(struct dump *dump, const char *key, uint64_t address)
{
	char text[2 + DIGITS_BYTES];

	*digits_hex(stpcpy(text, "0x"), address) = '\0';
	put_text(dump, key, text);
}

static void list_open(struct dump *dump, const char *key)
{
	dump->listed = 0;
	if (dump->json)
		json_open_array(dump->json, key);
	else
		put_key(dump, key);
}

static void list_close(struct dump *dump)
{
	if (dump->json)
		json_close_array(dump->json);
}

static void entry_open(struct dump *dump, const char *type)
{
	if (!dump->json) {
		print_text(&dump->printer, type);
		print_spaces(&dump->printer, TYPE_WIDTH - MIN(strlen(type), TYPE_WIDTH));
		return;
	}
	if (!dump->begun) {
		json_open_object(dump->json, NULL);
		json_put_integer(dump->json, "schema", SCHEMA_VERSION);
		json_open_array(dump->json, "records");
		dump->begun = true;
	}
	json_open_object(dump->json, NULL);
	json_put_text(dump->json, "type", type);
}

static void entry_close(struct dump *dump)
{
	if (dump->json)
		json_close_object(dump->json);
	else
		print_char(&dump->printer, '\n');
}

static void *name_key(enum record_type type, uint64_t id)
{
	return GSIZE_TO_POINTER(id << 4 | type);
}

static void put_name(struct dump *dump, const char *key, enum record_type type, uint64_t id)
{
	if (id || dump->json)
		put_text(dump, key, g_hash_table_lookup(dump->names, name_key(type, id)));
}

/* The first `most` frames of a stack. */
static void put_frames(struct dump *dump, uint32_t stack, size_t most)
{
	const struct site *site = symbols_site(dump->symbols, stack);

	list_open(dump, "frames");
	for (size_t i = 0; site && i < MIN(site->frame_count, most); i++) {
		g_autofree char *text = frame_describe(&site->frame[i]);

		put_text(dump, NULL, text);
	}
	list_close(dump);
}

static void put_field(struct dump *dump, const struct field_description *field, uint64_t value)
{
	switch (field->style) {
	case FIELD_NUMBER:
		put_integer(dump, field->name, value);
		break;
	case FIELD_ADDRESS:
		put_address(dump, field->name, value);
		break;
	case FIELD_WORD:
		put_text(dump, field->name, describe_word(field, value));
		break;
	case FIELD_FLAGS:
		if (!value && !dump->json)
			break;
		list_open(dump, field->name);
		for (uint64_t bit = 0; value; value >>= 1, bit++)
			if (value & 1)
				put_text(dump, NULL, describe_word(field, bit));
		list_close(dump);
		break;
	case FIELD_CALL:
		put_name(dump, field->name, RECORD_CALL_NAME, value);
		break;
	case FIELD_KERNEL:
		put_name(dump, field->name, RECORD_KERNEL_NAME, value);
		break;
	case FIELD_RANGE:
		put_name(dump, field->name, RECORD_RANGE_NAME, value);
		break;
	case FIELD_STACK:
		put_integer(dump, field->name, value);
		put_frames(dump, value, 1);
		break;
	case FIELD_TYPE:
		put_text(dump, field->name, describe_type(value));
		break;
	}
}

static void put_record(struct dump *dump, const struct record *record)
{
	const struct field_description *field;

	entry_open(dump, describe_type(record->type) ? describe_type(record->type) : "unknown");
	put_integer(dump, "thread", record->thread);
	put_integer(dump, "begin_ns", record->begin_ns);
	put_integer(dump, "end_ns", record->end_ns);
	for (size_t i = 0; (field = describe_field(record->type, i)); i++)
		put_field(dump, field, record->field[i]);
	if (record->serial || dump->json)
		put_integer(dump, "serial", record->serial);
	if (record->value || dump->json)
		put_integer(dump, "value", record->value);
	if (record->pointer_count) {
		list_open(dump, "pointers");
		for (size_t i = 0; i < record->pointer_count; i++)
			put_address(dump, NULL, record->pointers[i]);
		list_close(dump);
	}
	if (record->type == RECORD_STACK)
		put_frames(dump, record->field[STACK_ID], SIZE_MAX);
	if (*record->text)
		put_text(dump, "text", record->text);
	entry_close(dump);
}

static void learn_name(struct dump *dump, const struct record *record)
{
	if (record->type < RECORD_LAUNCH && *record->text)
		g_hash_table_insert(dump->names, name_key(record->type, record->field[NAME_ID]),
				    g_strdup(record->text));
	symbols_add(dump->symbols, record);
}

/* Each file opens with its header, in the shape of a record. */
static void put_header(struct dump *dump, const char *path, const struct log_header *header)
{
	entry_open(dump, "header");
	put_text(dump, "path", path);
	put_integer(dump, "version", header->version);
	put_text(dump, "host", header->host);
	put_integer(dump, "pid", header->pid);
	put_text(dump, "program", header->program);
	put_text(dump, "run", header->run);
	put_integer(dump, "realtime_ns", header->realtime_ns);
	put_integer(dump, "monotonic_ns", header->monotonic_ns);
	if (header->rank_count) {
		put_integer(dump, "rank", header->rank);
		put_integer(dump, "rank_count", header->rank_count);
	}
	if (header->part)
		put_integer(dump, "part", header->part);
	entry_close(dump);
}

static bool dump_file(struct dump *dump, const struct inputs *inputs, const char *path,
		      GError **error)
{
	struct source *source = inputs_open(inputs, path, error);

	if (!source)
		return false;
	if (!source->imported)
		log_source_leave_raw(source);

	while (!*error && source_next_process(source, error)) {
		dump->symbols = symbols_new();
		put_header(dump, path, source->header);
		for (const struct record *record; (record = source->next(source, error));) {
			learn_name(dump, record);
			put_record(dump, record);
		}
		symbols_free(dump->symbols);
	}
	source_note_damage(source, path, inputs->notes);
	source->close(source);
	return !*error;
}

int verb_dump(int argc, char **argv, GError **error)
{
	static const struct syntax syntax = {
		.arguments = "PATH...",
		.summary = "Print every record of the newest run, as text or JSON.",
		.prints = PRINTS_RECORDS,
	};
	struct options options;
	struct inputs inputs;

	if (!options_parse(&options, &syntax, argc, argv, error))
		return EXIT_USAGE;

	g_autoptr(GHashTable) names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GString) printable = g_string_new(NULL);
	struct dump dump = {.names = names, .printable = printable};
	bool fine = inputs_select(&inputs, options.arguments, NULL, INT64_MIN, error);

	printer_init(&dump.printer, stdout);
	dump.json = options.format == FORMAT_JSON ? json_writer_new(stdout) : NULL;
	for (size_t i = 0; fine && i < inputs.paths->len; i++)
		fine = dump_file(&dump, &inputs, inputs.paths->pdata[i], error);
	if (dump.begun) {
		json_close_array(dump.json);
		json_close_object(dump.json);
	}
	g_clear_pointer(&dump.json, json_writer_free);
	printer_flush(&dump.printer);
	fflush(stdout);
	if (fine)
		messages_print(inputs.notes);
	inputs_clear(&inputs);
	return fine ? EXIT_SUCCESS : EXIT_USAGE;
}
