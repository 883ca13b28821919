#include "render/sheet.h"

const struct sheet *const report_sheets[] = {
	&finding_sheet,	   &part_sheet,
	&rank_sheet,	   &request_sheet,
	&batch_size_sheet, &batch_span_sheet,
	&module_sheet,	   &layer_sheet,
	&conversion_sheet, &kernel_sheet,
	&wait_sheet,	   &stream_wait_sheet,
	&device_sheet,	   NULL,
};

const enum phase phases_by_interest[PHASE_COUNT] = {
	PHASE_DECODE, PHASE_PREFILL, PHASE_MIXED,   PHASE_UNKNOWN,
	PHASE_WARMUP, PHASE_LOAD,    PHASE_BETWEEN,
};

void rows_fill(struct rows *rows, const struct sheet *sheet, const struct report *report,
	       const struct section *section, size_t limit)
{
	*rows = (struct rows){
		.sheet = sheet,
		.limit = limit,
		.cells = g_array_new(FALSE, FALSE, sizeof(union cell)),
		.texts = g_string_chunk_new(4096),
	};
	sheet->fill(rows, report, section);
}

void rows_clear(struct rows *rows)
{
	g_array_unref(rows->cells);
	g_string_chunk_free(rows->texts);
}

void rows_add(struct rows *rows, const union cell *cells)
{
	if (rows->count == rows->limit)
		return;
	for (size_t i = 0; i < rows->sheet->column_count; i++) {
		union cell cell = cells[i];

		if (rows->sheet->columns[i].type == CELL_TEXT && cell.text)
			cell.text = g_string_chunk_insert(rows->texts, cell.text);
		g_array_append_val(rows->cells, cell);
	}
	rows->count++;
}

void rows_put(const struct rows *rows, struct table *table)
{
	for (size_t i = 0; i < rows->count; i++)
		table_add(table, rows_get(rows, i));
	table_end(table);
}
