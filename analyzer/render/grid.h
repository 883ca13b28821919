/* Lines up cells of text in columns. It prints a page of rows at a time, so that a table of any
 * length takes little memory; a later page has no heading, and columns at least as wide. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "text/printer.h"

struct grid;

struct grid *grid_new(struct printer *printer, bool bold_heading);
/* All of them come before the first cell. */
void grid_add_column(struct grid *grid, const char *title, bool flush_left);
/* Printable UTF-8. Cells come row after row. */
void grid_add_cell(struct grid *grid, const GString *text);
/* Prints what is left, and frees the grid. One with no rows prints nothing. */
void grid_end(struct grid *grid);
