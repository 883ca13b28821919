/* The report for people: one screen of text or Markdown. */
#include "render/phase-cells.h"
#include "render/report.h"
#include "render/sheet.h"
#include "render/split-cells.h"
#include "render/words.h"

struct page {
	enum format format;
	FILE *out;
};

/* Load and warm-up come first, as they do in time. */
static const enum phase phase_order[PHASE_COUNT] = {
	PHASE_LOAD,  PHASE_WARMUP,  PHASE_PREFILL, PHASE_DECODE,
	PHASE_MIXED, PHASE_UNKNOWN, PHASE_BETWEEN,
};

static struct table *table_begin(const struct page *page, const struct column *columns,
				 size_t count)
{
	fputc('\n', page->out);
	return table_new(page->format, page->out, NULL, columns, count);
}

static void put_line(const struct page *page, const char *label, const char *text)
{
	g_autofree char *line = g_strconcat(label, text, NULL);

	table_put_line(page->format, page->out, line);
}

static void put_phases(const struct page *page, const GArray *metrics)
{
	static const struct column columns[] = {PHASE_COLUMNS, {NULL, "BASIS", CELL_TEXT, 0}};
	const size_t last = G_N_ELEMENTS(columns) - 1;
	struct table *table = table_begin(page, columns, G_N_ELEMENTS(columns));

	for (size_t i = 0; i < PHASE_COUNT; i++) {
		const char *phase = phase_name(phase_order[i]);
		const struct metric *p50 = metrics_find(metrics, phase, "step_time.p50");
		g_autofree char *basis =
			g_strconcat("counts inferred", p50 ? ", times " : "",
				    p50 ? basis_name(p50->figure.basis) : "", NULL);
		union cell cells[G_N_ELEMENTS(columns)];

		cells[last].text = basis;
		if (phase_cells(cells, columns, last, metrics, phase))
			table_add(table, cells);
	}
	table_end(table);
}

static void add_ledger_row(struct table *table, const GArray *metrics, const char *prefix,
			   const char *label)
{
	g_autofree char *ledger = g_strconcat(prefix, ".ledger", NULL);
	double wall = metrics_value(metrics, prefix, "time");
	union cell cells[PART_COUNT + 3] = {{.text = label}, {.number = wall}};

	for (int part = 0; part < PART_COUNT; part++)
		cells[2 + part].number = metrics_value(metrics, ledger, part_name(part)) / wall;
	cells[PART_COUNT + 2].text =
		basis_name(metrics_find(metrics, ledger, "compute")->figure.basis);
	if (wall > 0)
		table_add(table, cells);
}

static void put_ledger(const struct page *page, const struct section *section)
{
	static const struct column columns[] = {
		{NULL, "LEDGER", CELL_TEXT, 0},
		{NULL, "TIME", CELL_NUMBER, UNIT_SECONDS},
		PART_COLUMNS(UNIT_RATIO),
		{NULL, "BASIS", CELL_TEXT, 0},
	};
	struct table *table = table_begin(page, columns, G_N_ELEMENTS(columns));

	for (size_t i = 0; i < PHASE_COUNT && section->has_loop; i++)
		add_ledger_row(table, section->metrics, phase_name(phase_order[i]),
			       phase_name(phase_order[i]));
	if (!section->has_loop)
		add_ledger_row(table, section->metrics, "gpu", "all");
	table_end(table);
}

static void add_figure_row(struct table *table, const char *label, const struct metric *metric)
{
	const struct figure *figure = &metric->figure;
	g_autofree char *value = words_quantity(figure->value, metric->unit);
	g_autofree char *range = words_range(figure, metric->unit);
	g_autoptr(GString) basis = g_string_new(NULL);

	if (!isnan(figure->value) || range)
		g_string_append(basis, basis_name(figure->basis));
	if (!isnan(figure->value) && range)
		g_string_append_printf(basis, ", %s", range);
	if (figure->reason)
		g_string_append_printf(basis, basis->len ? "; %s" : "%s", figure->reason);

	const union cell cells[] = {
		{.text = label},
		{.text = isnan(figure->value) && range ? range : value},
		{.text = basis->str},
	};

	table_add(table, cells);
}

static void put_figures(const struct page *page, const struct report *report,
			const struct section *section)
{
	static const struct column columns[] = {
		{NULL, "FIGURE", CELL_TEXT, 0},
		{NULL, "VALUE", CELL_TEXT, 0},
		{NULL, "BASIS", CELL_TEXT, 0},
	};
	/* A row is shown if the metric that it needs is above its floor. */
	static const struct {
		const char *label, *prefix, *name, *needs_prefix, *needs;
		double floor;
	} rows[] = {
		{"TTFT p50", "ttft", "p50", "prefill", "steps", 0},
		{"TTFT p99", "ttft", "p99", "ttft", "count", 1},
		{"prefill copy wait", "prefill", "copy_wait_time", "prefill", "steps", 0},
		{"decode copy wait", "decode", "copy_wait_time", "decode", "steps", 0},
		{"weights per decode step", "decode", "weight_bytes_per_step", "decode", "steps",
		 0},
		{"KV cache per decode step", "decode", "kv_bytes_per_step", "decode",
		 "kv_bytes_per_step", 0},
		{"bandwidth, weights only", "decode", "bandwidth", "decode", "steps", 0},
		{"share of peak", "decode", "bandwidth_utilization", "decode", "steps", 0},
		{"share of peak with KV (MBU)", "decode", "model_bandwidth_utilization", "decode",
		 "kv_bytes_per_step", 0},
		{"bandwidth while busy", "decode", "bandwidth_while_busy", "decode",
		 "bandwidth_while_busy", 0},
		{"tokens/s that the peak allows", "decode", "tokens_per_s_limit", "decode",
		 "tokens_per_s_limit", 0},
		{"DRAM use, by counter", "decode", "dram_utilization", "decode", "dram_utilization",
		 0},
		{"energy per decode token", "decode", "energy_per_token", "decode", "steps", 0},
		{"idle power", "gpu", "idle_power", "gpu", "idle_power", 0},
		{"GPU energy", "gpu", "energy", "gpu", "energy", 0},
		{"throttled", "gpu", "throttled", "gpu", "throttled", 0},
		{"GPU span", "gpu", "span", "gpu", "span", 0},
		{"GPU busy", "gpu", "busy_time", "gpu", "span", 0},
	};
	struct table *table = table_begin(page, columns, G_N_ELEMENTS(columns));

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		bool of_run = report->sections->len > 1 && g_str_equal(rows[i].prefix, "gpu") &&
			      !g_str_equal(rows[i].name, "throttled");
		g_autofree char *label =
			g_strconcat(rows[i].label, of_run ? ", whole run" : "", NULL);

		if (metrics_value(section->metrics, rows[i].needs_prefix, rows[i].needs) >
			    rows[i].floor &&
		    (!of_run || section == report_section(report, report->main)))
			add_figure_row(
				table, label,
				metrics_find(section->metrics, rows[i].prefix, rows[i].name));
	}
	table_end(table);
}

static void put_counts(const struct page *page, const GArray *metrics)
{
	static const char *const kinds[][2] = {
		{"uploads", "uploads"},
		{"read_backs", "read-backs"},
		{"device_copies", "device copies"},
		{"peer_copies", "peer copies"},
		{"memsets", "memsets"},
	};
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "kernels %.0f", metrics_value(metrics, "gpu", "kernels"));
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		double count = metrics_value(metrics, kinds[i][0], "count");
		g_autofree char *bytes =
			words_quantity(metrics_value(metrics, kinds[i][0], "bytes"), UNIT_BYTES);

		if (count > 0)
			g_string_append_printf(line, ", %s %.0f (%s)", kinds[i][1], count, bytes);
	}
	fputc('\n', page->out);
	put_line(page, "Counted: ", line->str);
}

static void put_sheets(const struct page *page, const struct report *report,
		       const struct section *section)
{
	for (const struct sheet *const *each = report_sheets; *each; each++) {
		const struct sheet *sheet = *each;
		struct rows rows;

		if (sheet->per_section != !!section || !sheet->screen_rows)
			continue;
		rows_fill(&rows, sheet, report, section, sheet->screen_rows);
		if (rows.count >= MAX(sheet->screen_least, 1))
			rows_put(&rows, table_begin(page, sheet->columns, sheet->column_count));
		rows_clear(&rows);
	}
}

static void put_section(const struct page *page, const struct report *report,
			const struct section *section)
{
	g_autofree char *label = section_label(report, section);
	g_autofree char *verdict = section_verdict(section);
	g_autofree char *token = section_token_time(section);

	put_line(page, "", label);
	put_line(page, report->run->simulated ? "Verdict (simulated): " : "Verdict: ", verdict);
	if (token)
		put_line(page, "A decode token: ", token);
	if (section->has_loop)
		put_phases(page, section->metrics);
	put_ledger(page, section);
	put_figures(page, report, section);
	put_sheets(page, report, section);
	section_put_findings(report, section, page->format, page->out);
}

void report_render_for_people(const struct report *report, enum format format, FILE *out)
{
	const struct page page = {format, out};
	const GPtrArray *notes = report->run->notes;
	size_t shown = 0;

	for (size_t i = 0; i < report->sections->len; i++) {
		if (i != report->main && !report_section(report, i)->has_loop)
			continue;
		if (shown++)
			fputc('\n', out);
		put_section(&page, report, report_section(report, i));
	}
	put_sheets(&page, report, NULL);
	put_counts(&page, report_section(report, report->main)->metrics);
	for (size_t i = 0; i < notes->len; i++)
		put_line(&page, "Note: ", notes->pdata[i]);
}
