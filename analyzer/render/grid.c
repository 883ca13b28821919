#include "render/grid.h"

#define PAGE_ROWS 4096
#define GAP 2

struct grid_column {
	const char *title;
	bool flush_left;
	size_t width;
};

struct grid_cell {
	uint32_t bytes, width;
};

struct grid {
	struct printer *printer;
	bool bold_heading, headed;
	GArray *columns;
	/* Of this page */
	GString *texts;
	struct grid_cell *cells;
	size_t cell_count;
};

struct grid *grid_new(struct printer *printer, bool bold_heading)
{
	struct grid *grid = g_new(struct grid, 1);

	*grid = (struct grid){
		.printer = printer,
		.bold_heading = bold_heading,
		.columns = g_array_new(FALSE, FALSE, sizeof(struct grid_column)),
		.texts = g_string_new(NULL),
	};
	return grid;
}

void grid_add_column(struct grid *grid, const char *title, bool flush_left)
{
	g_array_append_val(grid->columns, ((struct grid_column){title, flush_left, strlen(title)}));
	grid->cells = g_renew(struct grid_cell, grid->cells, PAGE_ROWS * grid->columns->len);
}

static struct grid_column *column_at(const struct grid *grid, size_t index)
{
	return &g_array_index(grid->columns, struct grid_column, index);
}

/* The last column has no padding after its text. */
static void put_cell(const struct grid *grid, size_t index, const char *text, struct grid_cell cell)
{
	const struct grid_column *column = column_at(grid, index);
	size_t padding = column->width - cell.width;

	print_spaces(grid->printer, column->flush_left ? 0 : padding);
	print_bytes(grid->printer, text, cell.bytes);
	if (index + 1 == grid->columns->len)
		print_char(grid->printer, '\n');
	else
		print_spaces(grid->printer, GAP + (column->flush_left ? padding : 0));
}

static void put_heading(const struct grid *grid)
{
	for (size_t i = 0; i < grid->columns->len; i++) {
		const char *title = column_at(grid, i)->title;
		g_autofree char *text =
			g_strdup_printf(grid->bold_heading ? "\033[1m%s\033[0m" : "%s", title);

		put_cell(grid, i, text, (struct grid_cell){strlen(text), strlen(title)});
	}
}

static void put_page(struct grid *grid)
{
	const struct grid_cell *end = grid->cells + grid->cell_count;
	const char *text = grid->texts->str;

	for (const struct grid_cell *cell = grid->cells; cell < end;)
		for (size_t i = 0; i < grid->columns->len; i++, cell++)
			column_at(grid, i)->width = MAX(column_at(grid, i)->width, cell->width);
	if (!grid->headed && grid->cell_count)
		put_heading(grid);
	for (const struct grid_cell *cell = grid->cells; cell < end;)
		for (size_t i = 0; i < grid->columns->len; i++, text += cell++->bytes)
			put_cell(grid, i, text, *cell);
	printer_flush(grid->printer);
	g_string_truncate(grid->texts, 0);
	grid->cell_count = 0;
	grid->headed = true;
}

/* In a terminal's cells. */
static size_t width_of(const GString *text)
{
	size_t width = 0;

	while ((signed char)text->str[width] > 0)
		width++;
	for (const char *at = text->str + width; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
	}
	return width;
}

void grid_add_cell(struct grid *grid, const GString *text)
{
	if (grid->cell_count == PAGE_ROWS * grid->columns->len)
		put_page(grid);
	grid->cells[grid->cell_count++] = (struct grid_cell){text->len, width_of(text)};
	g_string_append_len(grid->texts, text->str, text->len);
}

void grid_end(struct grid *grid)
{
	put_page(grid);
	g_array_unref(grid->columns);
	g_string_free(grid->texts, TRUE);
	g_free(grid->cells);
	g_free(grid);
}
