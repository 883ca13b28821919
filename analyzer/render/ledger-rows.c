/* The ledger in full: by detail, and by device. */
#include "findings/findings.h"
#include "render/sheet.h"
#include "render/split-cells.h"
#include "waits/waits.h"

static const struct column part_columns[] = {
	{"phase", "PHASE", CELL_TEXT, 0},
	{"part", "PART", CELL_TEXT, 0},
	{"detail", "DETAIL", CELL_TEXT, 0},
	{"time", "TIME", CELL_NUMBER, UNIT_SECONDS},
	{"time_per_token", "A TOKEN", CELL_NUMBER, UNIT_SECONDS},
	{"share", "SHARE", CELL_NUMBER, UNIT_RATIO},
	{"basis", "BASIS", CELL_TEXT, 0},
};

static void add_part(struct rows *rows, const GArray *metrics, const char *phase, enum part part,
		     const char *detail)
{
	g_autofree char *name =
		g_strconcat("ledger.", part_name(part), detail ? "." : NULL, detail, NULL);
	const struct figure *figure = &metrics_find(metrics, phase, name)->figure;
	const union cell cells[] = {
		{.text = phase},
		{.text = part_name(part)},
		{.text = detail},
		{.number = figure->value},
		{.number = figure->value / phase_tokens(metrics, phase)},
		{.number = figure->value / metrics_find(metrics, phase, "time")->figure.value},
		{.text = basis_name(figure->basis)},
	};

	if (figure->value != 0)
		rows_add(rows, cells);
}

static void fill_parts(struct rows *rows, G_GNUC_UNUSED const struct report *report,
		       const struct section *section)
{
	for (size_t i = 0; i < STEP_PHASES; i++) {
		const char *phase = phase_name(phases_by_interest[i]);

		for (int detail = 0; detail < DETAIL_COUNT; detail++)
			add_part(rows, section->metrics, phase, detail_part(detail),
				 detail_name(detail));
		for (int part = PART_GPUTAP; part < PART_COUNT; part++)
			add_part(rows, section->metrics, phase, part, NULL);
	}
}

const struct sheet part_sheet = {
	.key = "ledger",
	.title = "Ledger in detail",
	.columns = part_columns,
	.column_count = G_N_ELEMENTS(part_columns),
	.per_section = true,
	.json_rows = SIZE_MAX,
	.fill = fill_parts,
};

static const struct column device_columns[] = {
	{"pid", "PID", CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"device", "DEVICE", CELL_INTEGER, 0},
	{"phase", "PHASE", CELL_TEXT, 0},
	SPLIT_COLUMNS,
	{"collective", "COLLECTIVE", CELL_NUMBER, UNIT_SECONDS},
	{"peer_copy_wait", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"peer_wait", "PEER WAIT", CELL_NUMBER, UNIT_SECONDS},
	{"name", "NAME", CELL_TEXT, 0},
};

static void add_device(struct rows *rows, const struct engine *engine,
		       const struct device_books *books, enum phase phase)
{
	const struct device *device = engine->process->devices->pdata[books->device];
	struct split split = books->splits[phase];

	if (engine->books.devices->len == 1)
		totals_ledger(&engine->totals[phase], &split);

	const union cell cells[] = {
		{.integer = engine->process->pid},
		{.integer = engine->lane},
		{.integer = device->ordinal},
		{.text = phase_name(phase)},
		SPLIT_CELLS(&split),
		split_collective_cell(&split),
		{.number = split.detail_ns[DETAIL_PEER_COPY] / 1e9},
		{.number = split.detail_ns[DETAIL_PEER_WAIT] / 1e9},
		{.text = device->name},
	};

	if (split.wall_ns)
		rows_add(rows, cells);
}

static void fill_devices(struct rows *rows, const struct report *report,
			 G_GNUC_UNUSED const struct section *section)
{
	g_autoptr(GPtrArray) lanes = section_lanes(report->run, report->no_engines);

	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		for (size_t i = 0; i < lanes->len; i++) {
			const struct engine *engine = lanes->pdata[i];

			for (size_t j = 0; j < engine->books.devices->len; j++)
				add_device(rows, engine,
					   &g_array_index(engine->books.devices,
							  struct device_books, j),
					   phase);
		}
	}
}

const struct sheet device_sheet = {
	.key = "device_ledgers",
	.title = "Ledger by device",
	.columns = device_columns,
	.column_count = G_N_ELEMENTS(device_columns),
	.json_rows = SIZE_MAX,
	.fill = fill_devices,
};
