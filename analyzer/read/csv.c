#include "read/csv.h"

#include <string.h>

#include "error.h"
#include "read/input-file.h"

#define BLOCK_BYTES (1 << 17)
#define ROW_LIMIT_BYTES (1 << 20)
#define LINES_ABOVE_HEADER_LIMIT 100000

struct csv {
	struct input_file *file;
	const char *path;
	char block[BLOCK_BYTES];
	size_t taken, filled;
	bool ended, cut_short;
	char separator;

	GString *line;
	bool line_ended; /* by a newline, not by the end of the file */
	uint64_t line_number;
	GString *row;	/* the fields, each terminated */
	GArray *starts; /* of the fields in `row` */
	GPtrArray *names, *units;
};

static bool line_fail(const struct csv *table, GError **error, const char *cause)
{
	return fail(error, "%s: line %" G_GUINT64_FORMAT ": %s", table->path, table->line_number,
		    cause);
}

/* False at the end of the file, and on failure. */
static bool read_line(struct csv *table, GError **error)
{
	GString *line = g_string_truncate(table->line, 0);

	table->line_number++;
	for (table->line_ended = false; !table->line_ended;) {
		if (table->taken == table->filled) {
			ssize_t length =
				input_file_read(table->file, table->block, BLOCK_BYTES, error);

			if (length < 0)
				return false;
			if (!length)
				break;
			table->taken = 0;
			table->filled = length;
		}

		const char *start = table->block + table->taken;
		const char *end = memchr(start, '\n', table->filled - table->taken);
		size_t length = end ? (size_t)(end - start) : table->filled - table->taken;

		table->line_ended = end;
		table->taken += length + table->line_ended;
		g_string_append_len(line, start, length);
		if (line->len + table->row->len > ROW_LIMIT_BYTES)
			return line_fail(table, error, "a row of over 1 MiB");
	}
	while (line->len && line->str[line->len - 1] == '\r')
		g_string_truncate(line, line->len - 1);
	return table->line_ended || line->len;
}

/* Appends a quoted field's text, and returns what follows its closing quote; NULL if the line has
 * none. rocprofv3 does not double the quotes in a name, so one closes only before a separator. */
static const char *take_quoted(struct csv *table, const char *text, const char *end)
{
	const char *quote;

	while ((quote = memchr(text, '"', end - text))) {
		bool closes = quote + 1 == end || quote[1] == table->separator;

		g_string_append_len(table->row, text, quote - text + !closes);
		if (closes)
			return quote + 1;
		text = quote + 1 + (quote[1] == '"');
	}
	g_string_append_len(table->row, text, end - text);
	return NULL;
}

/* Adds the line to the row. Returns whether it ends inside quotes. */
static bool split_line(struct csv *table, bool quoted)
{
	const char *text = table->line->str, *end = text + table->line->len;

	for (;; text++, quoted = false) {
		if (!quoted) {
			g_array_append_val(table->starts, table->row->len);
			text += strspn(text, " ");
			quoted = *text == '"';
			text += quoted;
		}
		if (quoted) {
			text = take_quoted(table, text, end);
			if (!text)
				return true;
		} else {
			const char *stop = memchr(text, table->separator, end - text) ?: end;
			size_t length = stop - text;

			while (length && text[length - 1] == ' ')
				length--;
			g_string_append_len(table->row, text, length);
			text = stop;
		}
		g_string_append_c(table->row, '\0');
		if (text == end)
			return false;
	}
}

static bool split_first_line(struct csv *table)
{
	g_string_truncate(table->row, 0);
	g_array_set_size(table->starts, 0);
	return split_line(table, false);
}

static void name_columns(struct csv *table)
{
	g_ptr_array_set_size(table->names, 0);
	g_ptr_array_set_size(table->units, 0);
	for (size_t i = 0; i < table->starts->len; i++) {
		const char *text = csv_text(table, i);
		size_t length = strcspn(text, "(:");
		const char *unit = text + length + !!text[length];

		g_ptr_array_add(table->names, g_strstrip(g_strndup(text, length)));
		g_ptr_array_add(table->units, g_strndup(unit, strcspn(unit, ")")));
	}
}

static bool is_header(struct csv *table, const char *const *wanted)
{
	for (const char *separator = ",\t;"; *separator; separator++) {
		size_t found = 0;

		table->separator = *separator;
		if (!strchr(table->line->str, *separator) || split_first_line(table))
			continue;
		name_columns(table);
		while (wanted[found] && csv_column(table, wanted[found]) != CSV_NO_COLUMN)
			found++;
		if (!wanted[found])
			return true;
	}
	return false;
}

static bool find_header(struct csv *table, const char *const *wanted, GError **error)
{
	GError *cause = NULL;

	while (table->line_number < LINES_ABOVE_HEADER_LIMIT && read_line(table, &cause))
		if (strcasestr(table->line->str, wanted[0]) && is_header(table, wanted))
			return true;
	if (cause) {
		g_propagate_error(error, cause);
		return false;
	}

	g_autofree char *names = g_strjoinv(", ", (char **)wanted);

	return fail(error, "%s: no CSV header with the columns %s", table->path, names);
}

struct csv *csv_open(const char *path, const char *const *wanted, GError **error)
{
	struct input_file *file = input_file_open(path, error);

	if (!file)
		return NULL;

	struct csv *table = g_new0(struct csv, 1);

	table->file = file;
	table->path = path;
	table->line = g_string_new(NULL);
	table->row = g_string_new(NULL);
	table->starts = g_array_new(FALSE, FALSE, sizeof(gsize));
	table->names = g_ptr_array_new_with_free_func(g_free);
	table->units = g_ptr_array_new_with_free_func(g_free);
	if (find_header(table, wanted, error))
		return table;
	csv_close(table);
	return NULL;
}

void csv_close(struct csv *table)
{
	input_file_close(table->file);
	g_string_free(table->line, TRUE);
	g_string_free(table->row, TRUE);
	g_array_unref(table->starts);
	g_ptr_array_unref(table->names);
	g_ptr_array_unref(table->units);
	g_free(table);
}

int csv_column(const struct csv *table, const char *name)
{
	for (size_t i = 0; i < table->names->len; i++)
		if (!g_ascii_strcasecmp(table->names->pdata[i], name))
			return i;
	return CSV_NO_COLUMN;
}

const char *csv_unit(const struct csv *table, int column)
{
	return column == CSV_NO_COLUMN ? "" : table->units->pdata[column];
}

bool csv_reject_row(struct csv *table, const char *cause, GError **error)
{
	table->ended = true;
	table->cut_short = !table->line_ended;
	return !table->cut_short && line_fail(table, error, cause);
}

/* nsys stats prints this above each report. */
static bool starts_next_report(const char *line)
{
	return g_str_has_prefix(line, "Processing [") || g_str_has_prefix(line, "Running [");
}

static bool is_blank(const char *line)
{
	return !line[strspn(line, " \t,;")];
}

bool csv_next(struct csv *table, GError **error)
{
	GError *cause = NULL;
	bool quoted = false;

	g_string_truncate(table->row, 0);
	do
		table->ended = table->ended || !read_line(table, error) ||
			       starts_next_report(table->line->str);
	while (!table->ended && is_blank(table->line->str));
	if (table->ended)
		return false;
	for (quoted = split_first_line(table); quoted; quoted = split_line(table, true)) {
		g_string_append_c(table->row, '\n');
		if (!read_line(table, &cause))
			break;
	}
	if (cause) {
		g_propagate_error(error, cause);
		return false;
	}
	if (quoted || (!table->line_ended && input_file_is_cut_short(table->file)))
		return csv_reject_row(table, "a quote is never closed", error);
	if (table->starts->len == table->names->len)
		return true;

	g_autofree char *counts = g_strdup_printf("%u fields, where the header has %u",
						  table->starts->len, table->names->len);

	return csv_reject_row(table, counts, error);
}

bool csv_is_cut_short(const struct csv *table)
{
	return table->cut_short || input_file_is_cut_short(table->file);
}

const char *csv_text(const struct csv *table, int column)
{
	return column == CSV_NO_COLUMN
		       ? ""
		       : table->row->str + g_array_index(table->starts, gsize, column);
}

/* Where semicolons part the fields, a comma is the decimal point; elsewhere it groups digits. */
bool csv_number(const struct csv *table, int column, struct decimal *number)
{
	const char *text = csv_text(table, column);
	char plain[64];
	size_t length = 0;

	for (; *text && length < sizeof(plain); text++) {
		if (*text == ',' && table->separator == ';')
			plain[length++] = '.';
		else if (*text != ',' && *text != ' ')
			plain[length++] = *text;
	}
	return !*text && length && decimal_parse(plain, length, number);
}

int64_t csv_integer(const struct csv *table, int column)
{
	struct decimal number;
	int64_t value;

	return csv_number(table, column, &number) && decimal_scale(number, 0, &value) ? value : 0;
}

bool csv_time(const struct csv *table, int column, int power, int64_t *time_ns, GError **error)
{
	struct decimal number;
	const char *cause = NULL;

	if (!csv_number(table, column, &number) || !decimal_scale(number, power, time_ns) ||
	    *time_ns < DECIMAL_EARLIEST_NS)
		cause = "is no time";
	else if (number.exponent > 0)
		cause = "has lost digits, as in a spreadsheet; use the file as it was written";
	if (!cause)
		return true;

	g_autofree char *text =
		g_strdup_printf("%s \"%.40s\" %s", (char *)table->names->pdata[column],
				csv_text(table, column), cause);

	return line_fail(table, error, text);
}
