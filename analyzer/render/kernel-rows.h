/* The table of kernels, which `kernels` and `report` share. */
#pragma once

#include "analysis/kernels.h"
#include "render/table.h"

extern const struct column kernel_columns[];
extern const size_t kernel_column_count;

/* Adds the first `limit` of an array of struct kernel_row. */
void kernel_rows_add(struct table *table, const GArray *rows, size_t limit);
