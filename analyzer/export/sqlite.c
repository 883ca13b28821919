/* The tables of docs/export.md. */
#include "export/exporter.h"
#include "export/sql-writer.h"
#include "render/sheet.h"
#include "render/step-rows.h"
#include "render/words.h"
#include "timeline/graph.h"

/* clang-format off */
#define INTEGER(key) {key, NULL, CELL_INTEGER, 0}
#define NUMBER(key) {key, NULL, CELL_NUMBER, 0}
#define TEXT(key) {key, NULL, CELL_TEXT, 0}
#define FLAG(key) {key, NULL, CELL_FLAG, 0}

static const struct column name_columns[] = {INTEGER("id"), TEXT("name")};
static const struct column call_columns[] = {
	INTEGER("id"), INTEGER("thread"), INTEGER("name_id"), INTEGER("begin_ns"), INTEGER("end_ns"),
};
static const struct column operation_columns[] = {
	INTEGER("id"), INTEGER("call_id"), INTEGER("lane"), INTEGER("gpu"), INTEGER("stream"),
	TEXT("kind"), INTEGER("name_id"), INTEGER("start_ns"), INTEGER("end_ns"),
	INTEGER("start_low_ns"), INTEGER("start_high_ns"), INTEGER("end_low_ns"),
	INTEGER("end_high_ns"), INTEGER("blocks"), INTEGER("kernels"), INTEGER("bytes"),
	FLAG("bytes_rounded"), FLAG("pageable"),
};
static const struct column range_columns[] = {
	INTEGER("thread"), INTEGER("name_id"), TEXT("kind"), INTEGER("begin_ns"), INTEGER("end_ns"),
};
static const struct column stall_columns[] = {
	INTEGER("lane"), INTEGER("step"), TEXT("kind"), INTEGER("stream"), INTEGER("bytes"),
	TEXT("cause"), TEXT("held_up"), INTEGER("from_ns"), INTEGER("to_ns"), INTEGER("exposed_ns"),
	FLAG("timed"),
};
static const struct column power_columns[] = {
	TEXT("source"), INTEGER("from_ns"), INTEGER("to_ns"), NUMBER("watts"), NUMBER("core_hz"),
	NUMBER("memory_hz"), NUMBER("celsius"), NUMBER("throttled"), NUMBER("dram_utilization"),
};
static const struct column process_columns[] = {
	INTEGER("id"), TEXT("label"), TEXT("host"), INTEGER("pid"), INTEGER("rank"),
	INTEGER("realtime_offset_ns"),
};
static const struct column gpu_columns[] = {INTEGER("gpu"), TEXT("name"), INTEGER("pci_address")};
static const struct column metric_columns[] = {
	TEXT("name"), NUMBER("value"), TEXT("unit"), TEXT("basis"), NUMBER("low"), NUMBER("high"),
	TEXT("reason"),
};
static const struct column about_columns[] = {TEXT("key"), TEXT("value")};
/* clang-format on */

#define TABLE(writer, name, owner, columns)                                                        \
	sql_table_new(writer, name, owner, columns, G_N_ELEMENTS(columns))
#define ROW(...) ((const union cell[]){__VA_ARGS__})

struct tables {
	struct exporter base;
	struct output *output;
	struct sql_writer *writer;
	struct sql_table *names, *calls, *operations, *ranges, *steps, *stalls;
	int64_t process; /* the id of the one that is being read */
};

static union cell integer_if(bool known, int64_t value)
{
	return (union cell){.integer = known ? value : SQL_NO_INTEGER};
}

static void add_name(struct exporter *exporter, struct export_name *name)
{
	sql_table_add(((struct tables *)exporter)->names, 0,
		      ROW({.integer = name->id}, {.text = name->text}));
}

static void begin_process(struct exporter *exporter, G_GNUC_UNUSED const struct process *process)
{
	((struct tables *)exporter)->process++;
}

static void add_call(struct exporter *exporter, const struct export_call *call)
{
	struct tables *tables = (struct tables *)exporter;

	sql_table_add(tables->calls, tables->process,
		      ROW({.integer = call->id}, {.integer = call->thread},
			  {.integer = call->name->id}, {.integer = call->begin_ns},
			  {.integer = call->end_ns}));
}

static void add_work(struct exporter *exporter, const struct export_work *work)
{
	struct tables *tables = (struct tables *)exporter;
	const struct op *op = work->op;
	const union cell cells[] = {
		{.integer = work->id},
		integer_if(work->call, work->submission),
		{.integer = op->lane},
		{.integer = work->device->ordinal},
		{.integer = op->stream + 1},
		{.text = work_kind_name(op)},
		{.integer = work->name->id},
		integer_if(work->measured, op->start_ns),
		integer_if(work->measured, op->end_ns),
		{.integer = op->start_low_ns},
		integer_if(!(op->flags & OP_UNBOUNDED), op->start_high_ns),
		{.integer = op->end_low_ns},
		integer_if(!(op->flags & OP_UNBOUNDED), op->end_high_ns),
		integer_if(op->kind == OP_KERNEL && op->launch.blocks, op->launch.blocks),
		integer_if(op->kind != OP_GRAPH || op_kernel_count(op), op_kernel_count(op)),
		integer_if(work_bytes(op) >= 0, work_bytes(op)),
		{.flag = op->flags & OP_INEXACT && work_bytes(op) >= 0},
		{.flag = op->flags & OP_PAGEABLE},
	};

	sql_table_add(tables->operations, tables->process, cells);
}

static void add_range(struct exporter *exporter, const struct export_range *range)
{
	struct tables *tables = (struct tables *)exporter;

	sql_table_add(tables->ranges, tables->process,
		      ROW({.integer = range->thread}, {.integer = range->name->id},
			  {.text = range->kind == RANGE_MODULE ? "module" : "annotation"},
			  {.integer = range->begin_ns}, {.integer = range->end_ns}));
}

static void add_stall(struct tables *tables, const struct step *step, const struct stall *stall)
{
	static struct words_memo names = {words_demangled, NULL};
	const struct op *copy = &stall->copy;
	const char *held = copy->copy.held ? words_recall(&names, copy->copy.held->name) : NULL;
	const union cell cells[] = {
		{.integer = step->engine->lane},
		integer_if(window_is_step(step->window), step->index),
		{.text = work_kind_name(copy)},
		{.integer = copy->stream + 1},
		integer_if(work_bytes(copy) >= 0, work_bytes(copy)),
		{.text = detail_name(stall->cause)},
		{.text = held},
		{.integer = stall->from_ns},
		{.integer = stall->to_ns},
		{.integer = stall->exposed_ns},
		{.flag = stall->timed},
	};

	sql_table_add(tables->stalls, tables->process, cells);
}

static void add_window(struct exporter *exporter, const struct step *step)
{
	struct tables *tables = (struct tables *)exporter;

	if (window_is_step(step->window)) {
		g_autofree union cell *cells = step_cells(step);

		sql_table_add(tables->steps, tables->process, cells);
	}
	for (size_t i = 0; i < step->statement->stall_count; i++)
		if (step->statement->stalls[i].exposed_ns)
			add_stall(tables, step, &step->statement->stalls[i]);
}

static void add_power(void *table, size_t process, const struct power_track *track, int64_t from_ns,
		      const struct power_point *point)
{
	sql_table_add(table, process + 1,
		      ROW({.text = track->label}, {.integer = from_ns}, {.integer = point->time_ns},
			  {.number = point->watts}, {.number = point->core_hz},
			  {.number = point->memory_hz}, {.number = point->celsius},
			  {.number = point->throttled}, {.number = point->dram_utilization}));
}

static void add_processes(struct sql_writer *writer, const struct run *run)
{
	struct sql_table *processes = TABLE(writer, "processes", NULL, process_columns);
	struct sql_table *gpus = TABLE(writer, "gpus", "process_id", gpu_columns);

	for (size_t i = 0; i < run->processes->len; i++) {
		const struct process *process = run->processes->pdata[i];

		sql_table_add(processes, 0,
			      ROW({.integer = i + 1}, {.text = process->label},
				  {.text = *process->host ? process->host : NULL},
				  integer_if(process->pid, process->pid),
				  integer_if(process->rank >= 0, process->rank),
				  {.integer = process->realtime_offset_ns}));
		for (size_t j = 0; j < process->devices->len; j++) {
			const struct device *device = process->devices->pdata[j];

			if (device->used)
				sql_table_add(
					gpus, i + 1,
					ROW({.integer = device->ordinal}, {.text = device->name},
					    integer_if(device->pci_address, device->pci_address)));
		}
	}
}

static void add_metrics(struct sql_writer *writer, const struct report *report)
{
	struct sql_table *table = TABLE(writer, "metrics", "section", metric_columns);

	for (size_t i = 0; i < report->sections->len; i++) {
		const GArray *metrics = report_section(report, i)->metrics;

		for (size_t j = 0; j < metrics->len; j++) {
			const struct metric *metric = &g_array_index(metrics, struct metric, j);
			const struct figure *figure = &metric->figure;

			sql_table_add(table, i,
				      ROW({.text = metric->name}, {.number = figure->value},
					  {.text = unit_name(metric->unit)},
					  {.text = basis_name(figure->basis)},
					  {.number = figure->low}, {.number = figure->high},
					  {.text = figure->reason}));
		}
	}
}

static void add_sheet(struct sql_writer *writer, const struct report *report,
		      const struct sheet *sheet)
{
	struct sql_table *table =
		sql_table_new(writer, sheet->key, sheet->per_section ? "section" : NULL,
			      sheet->columns, sheet->column_count);

	for (size_t i = 0; i < (sheet->per_section ? report->sections->len : 1); i++) {
		struct rows rows;

		rows_fill(&rows, sheet, report,
			  sheet->per_section ? report_section(report, i) : NULL, SIZE_MAX);
		for (size_t j = 0; j < rows.count; j++)
			sql_table_add(table, i, rows_get(&rows, j));
		rows_clear(&rows);
	}
}

static void add_about(struct sql_writer *writer, const struct report *report)
{
	struct sql_table *table = TABLE(writer, "about", NULL, about_columns);
	const struct run *run = report->run;
	g_autofree char *main_section = g_strdup_printf("%zu", report->main);
	const char *const facts[][2] = {
		{"schema", G_STRINGIFY(SCHEMA_VERSION)},
		{"gputap", GPUTAP_VERSION},
		{"run", run->id},
		{"simulated", run->simulated ? "true" : "false"},
		{"main_section", main_section},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
		sql_table_add(table, 0, ROW({.text = facts[i][0]}, {.text = facts[i][1]}));
	for (size_t i = 0; i < run->notes->len; i++)
		sql_table_add(table, 0, ROW({.text = "note"}, {.text = run->notes->pdata[i]}));
}

static bool finish(struct exporter *exporter, const struct report *report, const GArray *spans,
		   GError **error)
{
	struct tables *tables = (struct tables *)exporter;
	struct sql_writer *writer = tables->writer;

	add_about(writer, report);
	add_processes(writer, report->run);
	export_power(report->run, spans, add_power,
		     TABLE(writer, "power", "process_id", power_columns));
	add_metrics(writer, report);
	for (const struct sheet *const *sheet = report_sheets; *sheet; sheet++)
		add_sheet(writer, report, *sheet);

	const char *failure = sql_writer_finish(writer);

	return !failure || output_fail(tables->output, failure, error);
}

static void tables_free(struct exporter *exporter)
{
	sql_writer_free(((struct tables *)exporter)->writer);
	g_free(exporter);
}

struct exporter *sqlite_exporter_new(struct output *output, GError **error)
{
	const char *path = output_file(output, error);

	if (!path)
		return NULL;

	struct tables *tables = g_new(struct tables, 1);
	struct sql_writer *writer = sql_writer_new(path);

	*tables = (struct tables){
		.base = {add_name, begin_process, add_call, add_work, add_range, add_window, finish,
			 tables_free},
		.output = output,
		.writer = writer,
	};
	tables->names = TABLE(writer, "names", NULL, name_columns);
	tables->calls = TABLE(writer, "calls", "process_id", call_columns);
	tables->operations = TABLE(writer, "operations", "process_id", operation_columns);
	tables->ranges = TABLE(writer, "ranges", "process_id", range_columns);
	tables->steps =
		sql_table_new(writer, "steps", "process_id", step_columns, step_column_count);
	tables->stalls = TABLE(writer, "stalls", "process_id", stall_columns);
	return &tables->base;
}
