/* Reads a table out of a text file, plain or gzipped, as tools and spreadsheets write it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "read/decimal.h"

#define CSV_NO_COLUMN (-1)

typedef struct csv csv;

/* Skips to the header: the first line that has every column in `wanted` (NULL-terminated). Commas,
 * tabs or semicolons part its fields. `path` must outlive the table. */
struct csv *csv_open(const char *path, const char *const *wanted, GError **error);
void csv_close(struct csv *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(csv, csv_close)

/* Names match in any case, and without a unit in brackets after them. */
int csv_column(const struct csv *table, const char *name);
/* What is in those brackets; "" if there are none. */
const char *csv_unit(const struct csv *table, int column);

/* False at the table's end, and on failure. A row that the file's end cuts off is left out. */
bool csv_next(struct csv *table, GError **error);
bool csv_is_cut_short(const struct csv *table);

/* "" for CSV_NO_COLUMN. */
const char *csv_text(const struct csv *table, int column);
/* False if the field is empty or no number. */
bool csv_number(const struct csv *table, int column, struct decimal *number);
/* 0 if the field is empty or no number. */
int64_t csv_integer(const struct csv *table, int column);
/* The field, in a unit of ten to the power nanoseconds. Fails if it is no time, or if a spreadsheet
 * has rounded it. */
bool csv_time(const struct csv *table, int column, int power, int64_t *time_ns, GError **error);

/* Call on a row whose values are impossible. If the file ends in it, it was cut off and the table
 * ends; otherwise `error` is set. Returns false. */
bool csv_reject_row(struct csv *table, const char *cause, GError **error);
