#include "render/grid.h"

/* Of a column flush left, one flush right, and another flush left. The caller frees it. */
static char *print_rows(const char *const *cells, size_t count, size_t repeats)
{
	char *text;
	size_t bytes;
	struct printer printer;

	printer_init(&printer, open_memstream(&text, &bytes));

	struct grid *grid = grid_new(&printer, false);

	grid_add_column(grid, "A", true);
	grid_add_column(grid, "B", false);
	grid_add_column(grid, "C", true);
	/* The last row comes so many more times. */
	for (size_t i = 0; i < count + 3 * repeats; i++) {
		g_autoptr(GString) cell = g_string_new(cells[i < count ? i : count - 3 + i % 3]);

		grid_add_cell(grid, cell);
	}
	grid_end(grid);
	fclose(printer.out);
	return text;
}

static void test_wide_and_combining_characters_line_up(void)
{
	static const char *const cells[] = {"世界", "1", "long", "e\xcc\x81", "200", "x"};
	g_autofree char *text = print_rows(cells, G_N_ELEMENTS(cells), 0);

	g_assert_cmpstr(text, ==, "A       B  C\n世界    1  long\ne\xcc\x81     200  x\n");
}

static void test_later_pages_keep_the_widths_and_have_no_heading(void)
{
	static const char *const cells[] = {"wide", "100", "y", "a", "1", "x"};
	g_autofree char *text = print_rows(cells, G_N_ELEMENTS(cells), 10000);
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

	g_assert_cmpuint(g_strv_length(lines), ==, 10004);
	for (size_t i = 2; i < 10003; i++)
		g_assert_cmpstr(lines[i], ==, "a       1  x");
}

static void test_no_rows_print_nothing(void)
{
	g_autofree char *text = print_rows(NULL, 0, 0);

	g_assert_cmpstr(text, ==, "");
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/grid/characters", test_wide_and_combining_characters_line_up);
	g_test_add_func("/grid/pages", test_later_pages_keep_the_widths_and_have_no_heading);
	g_test_add_func("/grid/empty", test_no_rows_print_nothing);
	return g_test_run();
}
