/* The tables of a report, in a form that every output draws from. */
#pragma once

#include "analysis/report.h"
#include "render/table.h"

struct sheet;

struct rows {
	const struct sheet *sheet;
	size_t count, limit;
	GArray *cells; /* union cell, row after row */
	GStringChunk *texts;
};

struct sheet {
	const char *key;   /* in the report's JSON */
	const char *title; /* a heading for people */
	const struct column *columns;
	size_t column_count;
	bool per_section; /* else it covers the whole run, and `fill` gets no section */
	/* The most rows that the one-screen report shows, and the fewest that are worth it. */
	size_t screen_rows, screen_least;
	size_t json_rows;
	/* Adds the rows that matter most first. */
	void (*fill)(struct rows *rows, const struct report *report, const struct section *section);
};

extern const struct sheet kernel_sheet, module_sheet, layer_sheet, conversion_sheet;
extern const struct sheet finding_sheet, part_sheet, device_sheet, wait_sheet, stream_wait_sheet;
extern const struct sheet rank_sheet, request_sheet, batch_size_sheet, batch_span_sheet;

/* In the order in which they are shown; NULL-terminated. */
extern const struct sheet *const report_sheets[];

/* What matters most comes first. The first STEP_PHASES are those of steps that count. */
#define STEP_PHASES PHASE_WARMUP
extern const enum phase phases_by_interest[PHASE_COUNT];

void rows_fill(struct rows *rows, const struct sheet *sheet, const struct report *report,
	       const struct section *section, size_t limit);
void rows_clear(struct rows *rows);

/* Copies the cells and their texts. A row past the limit is dropped. */
void rows_add(struct rows *rows, const union cell *cells);

static inline const union cell *rows_get(const struct rows *rows, size_t index)
{
	return &g_array_index(rows->cells, union cell, index * rows->sheet->column_count);
}

/* Adds them all to the table, and ends it. */
void rows_put(const struct rows *rows, struct table *table);
