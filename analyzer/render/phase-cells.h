/* A phase's steps, tokens and speed as a row, which the text report and the page each extend. */
#pragma once

#include "render/table.h"

/* A key is the name of one of the phase's metrics. */
/* clang-format off */
#define PHASE_COLUMNS \
	{NULL, "PHASE", CELL_TEXT, 0}, \
	{"steps", "STEPS", CELL_NUMBER, UNIT_COUNT}, \
	{"tokens", "TOKENS", CELL_NUMBER, UNIT_COUNT}, \
	{"tokens_per_s", "TOKENS/S", CELL_NUMBER, UNIT_TOKENS_PER_S}, \
	{"step_time.p50", "STEP P50", CELL_NUMBER, UNIT_SECONDS}, \
	{"step_time.p99", "STEP P99", CELL_NUMBER, UNIT_SECONDS}
/* clang-format on */

/* Fills the first `count` cells. False if the phase has no steps. */
static inline bool phase_cells(union cell *cells, const struct column *columns, size_t count,
			       const GArray *metrics, const char *phase)
{
	cells[0].text = phase;
	for (size_t i = 1; i < count; i++)
		cells[i].number = metrics_value(metrics, phase, columns[i].key);
	return cells[1].number > 0;
}
