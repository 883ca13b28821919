/* What a reader sees first: the headline figures, the ledger and the bandwidth. */
#include "html/markup.h"
#include "render/phase-cells.h"
#include "render/words.h"

/* A part of a bar narrower than this share has no room for its number. */
#define LABEL_SHARE 0.09
#define DETAIL_SHARE 0.01

static void put_tile(FILE *out, const char *label, const struct metric *metric)
{
	const struct figure *figure = &metric->figure;
	g_autofree char *range = words_range(figure, metric->unit);

	html_put(out, "<div class=tile><dt>", label, "</dt>");
	if (isnan(figure->value)) {
		html_put(out, "<dd class=unknown>", range ? range : "not known", "</dd><dd>");
	} else {
		html_put_quantity(out, "<dd class=value>", figure->value, metric->unit,
				  "</dd><dd>");
		html_put(out, "", basis_name(figure->basis), range ? ", " : "");
		html_put(out, "", range ? range : "", figure->reason ? "; " : "");
	}
	html_put(out, "", figure->reason ? figure->reason : "", "</dd></div>\n");
}

void html_put_tiles(FILE *out, const struct section *section)
{
	/* A tile is shown if its phase has steps. Those of mixed steps or of no phase give way to
	 * decode's. */
	static const struct {
		const char *label, *phase, *prefix, *name;
	} tiles[] = {
		{"Decode tokens/s", "decode", "decode", "tokens_per_s"},
		{"Decode step p50", "decode", "decode", "step_time.p50"},
		{"Prefill tokens/s", "prefill", "prefill", "tokens_per_s"},
		{"TTFT p50", "prefill", "ttft", "p50"},
		{"Of peak bandwidth", "decode", "decode", "bandwidth_utilization"},
		{"Energy per token", "decode", "decode", "energy_per_token"},
		{"Mixed tokens/s", "mixed", "mixed", "tokens_per_s"},
		{"GPU span", NULL, "gpu", "span"},
		{"GPU busy", NULL, "gpu", "busy_time"},
		{"Kernels", NULL, "gpu", "kernels"},
		{"Uploaded", NULL, "uploads", "bytes"},
	};
	const GArray *metrics = section->metrics;
	bool decodes = metrics_value(metrics, "decode", "steps") > 0;

	fputs("<dl class=tiles>\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(tiles); i++) {
		const char *phase = tiles[i].phase;

		if (decodes && (!phase || g_str_equal(phase, "mixed")))
			continue;
		if (!phase || metrics_value(metrics, phase, "steps") > 0)
			put_tile(out, tiles[i].label,
				 metrics_find(metrics, tiles[i].prefix, tiles[i].name));
	}
	fputs("</dl>\n", out);
}

static const char *part_words(enum part part)
{
	static const char *const words[PART_COUNT] = {
		"compute", "copy wait", "host", "gputap's own", "residual",
	};

	return words[part];
}

void html_put_split(FILE *out, const double seconds[PART_COUNT])
{
	double wall = 0;

	for (int part = 0; part < PART_COUNT; part++)
		wall += seconds[part];
	fputs("<div class=stack>", out);
	for (int part = 0; part < PART_COUNT; part++) {
		double share = seconds[part] / wall;

		if (!(share > 0))
			continue;
		fprintf(out, "<span class=%s style=\"width:%.3f%%\"", part_name(part), 100 * share);
		html_put(out, " title=\"", part_words(part), ": ");
		html_put_quantity(out, "", seconds[part], UNIT_SECONDS, "\">");
		if (share >= LABEL_SHARE)
			fprintf(out, "%.0f%%", 100 * share);
		fputs("</span>", out);
	}
	fputs("</div>", out);
}

/* What the waiting and the host time consist of, where that is worth a word. */
static void put_details(FILE *out, const GArray *metrics, const char *window)
{
	double wall = metrics_value(metrics, window, "time");
	size_t count = 0;

	for (int detail = DETAIL_COLLECTIVE; detail < DETAIL_COUNT; detail++) {
		const char *part = part_name(detail_part(detail));
		g_autofree char *prefix = g_strconcat(window, ".ledger.", part, NULL);
		double share = metrics_value(metrics, prefix, detail_name(detail)) / wall;

		if (!(share >= DETAIL_SHARE))
			continue;
		fprintf(out, "%s<span><i class=%s></i>",
			count++ ? "" : "<p class=\"legend parts\">", part);
		html_put(out, "", detail_words(detail), "");
		fprintf(out, " <b>%.0f%%</b></span>", 100 * share);
	}
	if (count)
		fputs("</p>", out);
}

static void put_ledger_bar(FILE *out, const GArray *metrics, const char *window)
{
	g_autofree char *ledger = g_strconcat(window, ".ledger", NULL);
	double seconds[PART_COUNT];

	for (int part = 0; part < PART_COUNT; part++)
		seconds[part] = metrics_value(metrics, ledger, part_name(part));
	html_put(out, "<div class=account><b>", g_str_equal(window, "gpu") ? "all" : window,
		 "</b>");
	html_put_split(out, seconds);
	html_put_quantity(out, "<span class=total>", metrics_value(metrics, window, "time"),
			  UNIT_SECONDS, " <small>");
	html_put(out, "", basis_name(metrics_find(metrics, ledger, "compute")->figure.basis),
		 "</small></span>");
	if (metrics_value(metrics, window, "steps") > 0)
		put_details(out, metrics, window);
	fputs("</div>\n", out);
}

static size_t list_windows(const struct section *section, const char *windows[PHASE_COUNT])
{
	size_t count = 0;

	for (size_t i = 0; i < PHASE_COUNT && section->has_loop; i++)
		if (metrics_value(section->metrics, phase_name(phases_by_interest[i]), "time") > 0)
			windows[count++] = phase_name(phases_by_interest[i]);
	if (!count)
		windows[count++] = "gpu";
	return count;
}

static void put_phases(FILE *out, const GArray *metrics, const char *const *windows, size_t count)
{
	static const struct column columns[] = {
		PHASE_COLUMNS, {"copy_wait_time", "COPY WAIT", CELL_NUMBER, UNIT_SECONDS}};

	html_open_table(out, columns, G_N_ELEMENTS(columns));
	for (size_t i = 0; i < count; i++) {
		union cell cells[G_N_ELEMENTS(columns)];

		if (phase_cells(cells, columns, G_N_ELEMENTS(columns), metrics, windows[i]))
			html_put_row(out, columns, G_N_ELEMENTS(columns), cells);
	}
	html_close_table(out);
}

void html_put_ledger(FILE *out, const struct section *section)
{
	const char *windows[PHASE_COUNT];
	size_t count = list_windows(section, windows);

	html_open_section(out, "Where the time went",
			  "Wall time, in parts that add up. Host time is time in which the device "
			  "ran nothing; the residual is what the evidence does not decide.");
	fputs("<p class=legend>", out);
	for (int part = 0; part < PART_COUNT; part++) {
		fprintf(out, "<span><i class=%s></i>", part_name(part));
		html_put(out, "", part_words(part), "</span>");
	}
	fputs("</p>\n", out);
	for (size_t i = 0; i < count; i++)
		put_ledger_bar(out, section->metrics, windows[i]);
	if (section->has_loop)
		put_phases(out, section->metrics, windows, count);
	fputs("</section>\n", out);
}

static void put_meter(FILE *out, const char *label, double share)
{
	if (!isfinite(share))
		return;
	html_put(out, "<div class=meter><span>", label, "</span>");
	fprintf(out, "<div><i style=\"width:%.2f%%\"></i></div>", 100 * MIN(share, 1));
	html_put_quantity(out, "<b>", share, UNIT_RATIO, "</b></div>\n");
}

void html_put_bandwidth(FILE *out, const struct section *section)
{
	static const struct {
		const char *label, *prefix, *name;
	} tiles[] = {
		{"Weights per step", "decode", "weight_bytes_per_step"},
		{"KV cache per step", "decode", "kv_bytes_per_step"},
		{"Bandwidth", "decode", "model_bandwidth"},
		{"Peak", "gpu", "peak_bandwidth"},
		{"Tokens/s at the peak", "decode", "tokens_per_s_limit"},
	};
	const GArray *metrics = section->metrics;
	bool has_bytes = isfinite(metrics_value(metrics, "decode", "weight_bytes_per_step"));

	if (!(metrics_value(metrics, "decode", "steps") > 0))
		return;
	html_open_section(out, "Bandwidth against the peak",
			  "A decode step reads the weights and the KV cache, so the memory's peak "
			  "rate is the limit on its speed.");
	put_meter(out, "over the whole step",
		  metrics_value(metrics, "decode", "model_bandwidth_utilization"));
	put_meter(out, "while kernels ran",
		  metrics_value(metrics, "decode", "utilization_while_busy"));
	put_meter(out, "by the GPU's counter",
		  metrics_value(metrics, "decode", "dram_utilization"));
	fputs("<dl class=\"tiles plain\">\n", out);
	for (size_t i = 0; i < G_N_ELEMENTS(tiles); i++) {
		const struct metric *metric = metrics_find(metrics, tiles[i].prefix, tiles[i].name);

		/* Without the bytes, the first tile's reason is the others' too. */
		if (i == 0 || has_bytes || isfinite(metric->figure.value))
			put_tile(out, tiles[i].label, metric);
	}
	fputs("</dl>\n</section>\n", out);
}
