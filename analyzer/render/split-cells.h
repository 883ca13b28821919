/* A time and the five parts of its ledger, as a run of columns and of cells. */
#pragma once

#include "ledger/split.h"
#include "render/table.h"

/* clang-format off */
#define PART_COLUMNS(unit) \
	{"compute", "COMPUTE", CELL_NUMBER, unit}, \
	{"copy_wait", "COPY WAIT", CELL_NUMBER, unit}, \
	{"host", "HOST", CELL_NUMBER, unit}, \
	{"gputap", "GPUTAP", CELL_NUMBER, unit}, \
	{"residual", "RESIDUAL", CELL_NUMBER, unit}

#define SPLIT_COLUMNS {"time", "TIME", CELL_NUMBER, UNIT_SECONDS}, PART_COLUMNS(UNIT_SECONDS)

#define SPLIT_CELLS(split) \
	{.number = (split)->wall_ns / 1e9}, \
	{.number = (split)->part_ns[PART_COMPUTE] / 1e9}, \
	{.number = (split)->part_ns[PART_COPY_WAIT] / 1e9}, \
	{.number = (split)->part_ns[PART_HOST] / 1e9}, \
	{.number = (split)->part_ns[PART_GPUTAP] / 1e9}, \
	{.number = (split)->part_ns[PART_RESIDUAL] / 1e9}
/* clang-format on */

static inline union cell split_collective_cell(const struct split *split)
{
	return (union cell){.number = split->untimed_collectives
					      ? NAN
					      : split->detail_ns[DETAIL_COLLECTIVE] / 1e9};
}
