#include "render/table.h"

#include "render/grid.h"
#include "render/words.h"
#include "terminal/terminal.h"

struct table {
	enum format format;
	const struct column *columns;
	size_t count;
	struct json_writer *json;
	bool is_document;
	struct grid *grid; /* of text */
	GString *cell;
	struct printer printer; /* flushed after each row or page */
};

static bool is_for_people(const struct table *table)
{
	return table->format == FORMAT_TEXT || table->format == FORMAT_MARKDOWN;
}

static bool is_shown(const struct table *table, size_t index)
{
	return is_for_people(table) ? table->columns[index].title : table->columns[index].key;
}

static GString *set_for_people(GString *text, const struct column *column, union cell cell)
{
	char digits[DIGITS_BYTES];

	g_string_truncate(text, 0);
	switch (column->type) {
	case CELL_TEXT:
		return words_append_printable(text, cell.text ? cell.text : "-");
	case CELL_NUMBER:
		return words_append_quantity(text, cell.number, column->unit);
	case CELL_INTEGER:
		return g_string_append_len(text, digits,
					   digits_integer(digits, cell.integer) - digits);
	default:
		return cell.flag ? g_string_append(text, "yes") : text;
	}
}

char *cell_for_people(const struct column *column, union cell cell)
{
	return g_string_free(set_for_people(g_string_new(NULL), column, cell), FALSE);
}

/* Puts `escape` before each of the `special` characters. */
static void put_escaped(struct printer *printer, const char *text, const char *special, char escape)
{
	for (size_t plain; text[plain = strcspn(text, special)]; text += plain + 1) {
		print_bytes(printer, text, plain);
		print_char(printer, escape);
		print_char(printer, text[plain]);
	}
	print_text(printer, text);
}

static void put_markdown_text(struct printer *printer, const char *text)
{
	put_escaped(printer, text, "\\`*_[]<>|&~$@!#", '\\');
}

/* A spreadsheet would run text that starts like a formula. */
static void put_csv_text(struct printer *printer, const char *printable)
{
	char first = printable[strspn(printable, " ")];

	print_text(printer, first && strchr("=+-@", first) ? "\"'" : "\"");
	put_escaped(printer, printable, "\"", '"');
	print_char(printer, '"');
}

static void put_csv(struct table *table, const struct column *column, union cell cell)
{
	if (column->type == CELL_TEXT && cell.text)
		put_csv_text(&table->printer, set_for_people(table->cell, column, cell)->str);
	else if (column->type == CELL_NUMBER && isfinite(cell.number))
		print_number(&table->printer, cell.number);
	else if (column->type == CELL_INTEGER)
		print_integer(&table->printer, cell.integer);
	else if (column->type == CELL_FLAG)
		print_text(&table->printer, cell.flag ? "true" : "false");
}

static void put_markdown(struct table *table, const struct column *column, union cell cell)
{
	print_text(&table->printer, "| ");
	put_markdown_text(&table->printer, set_for_people(table->cell, column, cell)->str);
	print_char(&table->printer, ' ');
}

static void put_json(struct json_writer *json, const struct column *column, union cell cell)
{
	if (column->type == CELL_TEXT)
		json_put_text(json, column->key, cell.text);
	else if (column->type == CELL_NUMBER)
		json_put_number(json, column->key, cell.number);
	else if (column->type == CELL_INTEGER)
		json_put_integer(json, column->key, cell.integer);
	else
		json_put_bool(json, column->key, cell.flag);
}

static void put_heading(struct table *table, FILE *out)
{
	g_autoptr(GString) rule = g_string_new("|\n");
	size_t shown = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i];
		bool left = column->type == CELL_TEXT;

		if (!is_shown(table, i))
			continue;
		if (table->format == FORMAT_TEXT)
			grid_add_column(table->grid, column->title, left);
		else if (table->format == FORMAT_CSV)
			fprintf(out, shown++ ? ",%s" : "%s", column->key);
		else
			fprintf(out, "| %s ", column->title);
		g_string_append(rule, left ? "|---" : "|--:");
	}
	if (table->format == FORMAT_MARKDOWN)
		fprintf(out, "%s|", rule->str);
	if (table->format != FORMAT_TEXT)
		fputc('\n', out);
}

struct table *table_new(enum format format, FILE *out, struct json_writer *json,
			const struct column *columns, size_t count)
{
	struct table *table = g_new(struct table, 1);

	*table = (struct table){format, columns, count, json, .cell = g_string_new(NULL)};
	printer_init(&table->printer, out);
	if (format == FORMAT_TEXT)
		table->grid = grid_new(&table->printer, terminal_has_color(out));
	if (out && terminal_is_interactive(out))
		progress_disable();
	if (format != FORMAT_JSON)
		put_heading(table, out);
	return table;
}

struct table *table_new_document(enum format format, FILE *out, const char *name,
				 const struct column *columns, size_t count)
{
	struct json_writer *json = format == FORMAT_JSON ? json_writer_new(out) : NULL;
	struct table *table = table_new(format, out, json, columns, count);

	table->is_document = true;
	if (json) {
		json_open_object(json, NULL);
		json_put_integer(json, "schema", SCHEMA_VERSION);
		json_open_array(json, name);
	}
	return table;
}

void table_add(struct table *table, const union cell *cells)
{
	if (table->json)
		json_open_object(table->json, NULL);
	for (size_t i = 0, shown = 0; i < table->count; i++) {
		const struct column *column = &table->columns[i];

		if (!is_shown(table, i))
			continue;
		if (table->format == FORMAT_CSV && shown++)
			print_char(&table->printer, ',');
		if (table->json)
			put_json(table->json, column, cells[i]);
		else if (table->grid)
			grid_add_cell(table->grid, set_for_people(table->cell, column, cells[i]));
		else if (table->format == FORMAT_CSV)
			put_csv(table, column, cells[i]);
		else
			put_markdown(table, column, cells[i]);
	}
	if (table->json) {
		json_close_object(table->json);
	} else if (!table->grid) {
		print_text(&table->printer, table->format == FORMAT_CSV ? "\n" : "|\n");
		printer_flush(&table->printer);
	}
}

void table_end(struct table *table)
{
	if (table->grid)
		grid_end(table->grid);
	if (table->is_document && table->json) {
		json_close_array(table->json);
		json_close_object(table->json);
		json_writer_free(table->json);
	}
	g_string_free(table->cell, TRUE);
	g_free(table);
}

void table_put_line(enum format format, FILE *out, const char *text)
{
	g_autofree char *printable = words_printable(text);
	struct printer printer;

	if (format != FORMAT_MARKDOWN) {
		fprintf(out, "%s\n", printable);
		return;
	}
	printer_init(&printer, out);
	/* These would begin a list, or underline the line before. */
	if (*printable && strchr("-+=", *printable))
		print_char(&printer, '\\');
	put_markdown_text(&printer, printable);
	print_text(&printer, "  \n");
	printer_flush(&printer);
}
