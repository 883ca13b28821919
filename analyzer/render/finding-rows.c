/* Findings in words: as a table, and as the paragraphs of the one-screen report. */
#include "findings/findings.h"
#include "ranks/ranks.h"
#include "render/report.h"
#include "render/sheet.h"
#include "render/words.h"
#include "waits/sites.h"
#include "waits/waits.h"

#define SITE_FRAMES 3
#define SCREEN_FINDINGS 3

static const struct {
	const char *name, *title;
	const char *one, *counted; /* what the evidence counts */
	const char *remedy;
} kinds[FINDING_COUNT] = {
	[FINDING_EXPOSED_COPIES] = {"exposed_copies", "Exposed copies", "copy", "copies",
				    "keep the data on the device, send less of it, or copy it "
				    "earlier on a stream of its own"},
	[FINDING_PAGEABLE_COPIES] = {"pageable_copies", "Pageable copies", "pageable copy",
				     "pageable copies",
				     "pin the host memory (cudaHostAlloc, pin_memory, no mmap), so "
				     "that copies are faster and can overlap"},
	[FINDING_LAUNCH_BOUND] =
		{"launch_bound", "Launch-bound host", "launch", "launches",
		 "replay the step as a graph, fuse kernels, or batch more sequences"},
	[FINDING_LAUNCH_STORM] = {"launch_storm", "Launch storm", "tiny launch", "tiny launches",
				  "do that loop's work in one kernel, or in a batched call"},
	[FINDING_OUT_OF_GRAPHS] =
		{"out_of_graphs", "Steps fall out of graphs", NULL, NULL,
		 "capture graphs for these batch sizes too, or pad batches to a captured size"},
	[FINDING_RECAPTURES] =
		{"recaptures", "Graphs are rebuilt", NULL, NULL,
		 "keep shapes and addresses fixed between steps, or keep a graph for each shape"},
	[FINDING_NEEDLESS_SYNCS] = {"needless_syncs", "Needless syncs", "sync", "syncs",
				    "remove them, or order streams with events; check for "
				    "CUDA_LAUNCH_BLOCKING and debug settings"},
	[FINDING_ROUND_TRIPS] = {"round_trips", "Round trips to the host", "read-back",
				 "read-backs",
				 "keep that work or decision on the device: offload fewer layers "
				 "or experts, avoid .item()"},
	[FINDING_ALLOCATION] =
		{"allocation", "Allocation in the decode loop", "call to allocate or free",
		 "calls to allocate or free",
		 "allocate once before the loop, or use a caching or stream-ordered allocator"},
	[FINDING_TIMING_EVENTS] = {"timing_events", "The engine's own timing events",
				   "timing event", "timing events",
				   "switch the engine's timers off, or make ordering events with "
				   "cudaEventDisableTiming"},
	[FINDING_TURNAROUND] = {"turnaround", "Slow turnaround between steps", NULL, NULL,
				"put on the device any layers or sampling that the CPU runs, and "
				"submit the next step before handling this one's tokens"},
	[FINDING_STRAGGLER] =
		{"straggler", "A straggling rank", NULL, NULL,
		 "check that rank's clocks, power cap, CPU affinity and share of the model"},
};

static void append_count(GString *text, const struct finding *finding)
{
	uint64_t steps = finding->engine->totals[finding->phase].steps;
	double count = finding->count / MAX(steps, 1);

	g_string_append_printf(
		text, count < 10 && count != round(count) ? "%.2g %s%s" : "%.0f %s%s", count,
		count == 1 ? kinds[finding->kind].one : kinds[finding->kind].counted,
		steps ? " a step" : "");
}

static void append_copies(GString *text, const struct finding *finding)
{
	const struct stall_group *group = finding->copies;
	struct figure peak = link_peak(finding->engine->process, group->key.device);
	double rate = stall_group_rate(group);

	g_string_append_printf(text, "; the costliest are %s",
			       group->key.kind == OP_UPLOAD	 ? "uploads"
			       : group->key.kind == OP_READ_BACK ? "read-backs"
								 : "peer copies");
	words_append_if_known(text, " of ", group->inexact ? NAN : group->bytes / group->copies,
			      UNIT_BYTES, "");
	words_append_if_known(text, " at ", rate, UNIT_BYTES_PER_S, "");
	if (group->key.kind != OP_PEER_COPY &&
	    (peak.basis != BASIS_ESTIMATED || group->key.pageable))
		words_append_if_known(text, " (", rate / peak.value, UNIT_RATIO, " of the link)");
	if (group->key.cause == DETAIL_SAME_STREAM)
		g_string_append(text, " on the kernels' own stream");
}

static void append_step_times(GString *text, const struct finding *finding, const char *slow,
			      const char *usual)
{
	words_append_if_known(text, slow, finding->slow_ns / 1e9, UNIT_SECONDS, "");
	words_append_if_known(text, ", against ", finding->usual_ns / 1e9, UNIT_SECONDS, usual);
}

static void append_rank(GString *text, const struct engine *rank)
{
	g_autofree char *label = rank_label(rank);
	const GArray *books = rank->books.devices;

	g_string_append(text, label);
	if (books->len == 1) {
		const struct device *device =
			rank->process->devices
				->pdata[g_array_index(books, struct device_books, 0).device];

		g_string_append_printf(text, ", on device %u,", device->ordinal);
	}
}

static void append_cause(GString *text, const struct finding *finding)
{
	uint64_t steps = finding->engine->totals[finding->phase].steps;

	switch (finding->kind) {
	case FINDING_LAUNCH_BOUND:
		g_string_append(text, ", between which the device idles");
		break;
	case FINDING_NEEDLESS_SYNCS:
		g_string_append(
			text,
			" amid the pass, with nothing read back, after which the device idles");
		break;
	case FINDING_ROUND_TRIPS:
		g_string_append(text, " amid the pass, after which the device waits for the host");
		break;
	case FINDING_ALLOCATION:
		g_string_append(text, ", in which the device idles");
		break;
	case FINDING_TIMING_EVENTS:
		g_string_append(text, ", each of which holds up the stream that it times");
		break;
	case FINDING_TURNAROUND:
		g_string_append(
			text, "the device idles from each result until the next step's first call");
		break;
	case FINDING_OUT_OF_GRAPHS:
		g_string_append_printf(text,
				       "%.0f of %" G_GUINT64_FORMAT
				       " steps launched their kernels one by one",
				       finding->count, steps);
		append_step_times(text, finding, " and took ", " with a graph");
		break;
	case FINDING_RECAPTURES:
		g_string_append_printf(text,
				       "%.0f of %" G_GUINT64_FORMAT
				       " steps captured, built or updated a graph",
				       finding->count, steps);
		break;
	case FINDING_STRAGGLER:
		append_rank(text, finding->rank);
		append_step_times(text, finding, " has own work of ", " for the others' median");
		break;
	default:
		break;
	}
}

static char *finding_evidence(const struct finding *finding)
{
	g_autofree char *kernel = finding->kernel ? words_short_name(finding->kernel) : NULL;
	g_autofree char *site = site_describe(process_site(finding->engine->process, finding->site),
					      finding->frame, SITE_FRAMES);
	GString *text = g_string_new(NULL);

	if (kinds[finding->kind].counted)
		append_count(text, finding);
	if (finding->copies)
		append_copies(text, finding);
	append_cause(text, finding);
	if (kernel)
		g_string_append_printf(text, finding->copies ? ", holding up %s" : " of %s",
				       kernel);
	if (site)
		g_string_append_printf(text, "; from %s", site);
	return g_string_free(text, FALSE);
}

static const struct column columns[] = {
	{"finding", NULL, CELL_TEXT, 0},
	{"title", "FINDING", CELL_TEXT, 0},
	{"phase", "PHASE", CELL_TEXT, 0},
	{"pid", NULL, CELL_INTEGER, 0},
	{"saving_per_token", "A TOKEN", CELL_NUMBER, UNIT_SECONDS},
	{"saving_per_step", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"saving", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"share", "SHARE", CELL_NUMBER, UNIT_RATIO},
	{"basis", NULL, CELL_TEXT, 0},
	{"evidence", "EVIDENCE", CELL_TEXT, 0},
	{"remedy", "REMEDY", CELL_TEXT, 0},
	{"function", NULL, CELL_TEXT, 0},
	{"file", NULL, CELL_TEXT, 0},
	{"line", NULL, CELL_NUMBER, UNIT_COUNT},
};

static void fill(struct rows *rows, const struct report *report, const struct section *section)
{
	g_autoptr(GArray) findings = findings_find(report->run, section->engines, section->metrics);

	for (size_t i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);
		const struct site *site = process_site(finding->engine->process, finding->site);
		const struct frame *frame =
			site ? &site->frame[finding->frame] : &(struct frame){0};
		g_autofree char *evidence = finding_evidence(finding);
		const union cell cells[] = {
			{.text = kinds[finding->kind].name},
			{.text = kinds[finding->kind].title},
			{.text = phase_name(finding->phase)},
			{.integer = finding->engine->process->pid},
			{.number = finding->ns_per_token / 1e9},
			{.number = finding->ns_per_step / 1e9},
			{.number = finding->ns / 1e9},
			{.number = finding->share},
			{.text = basis_name(finding->basis)},
			{.text = evidence},
			{.text = kinds[finding->kind].remedy},
			{.text = frame->function},
			{.text = frame->file},
			{.number = frame->line ? (double)frame->line : NAN},
		};

		rows_add(rows, cells);
	}
}

const struct sheet finding_sheet = {
	.key = "findings",
	.title = "Findings",
	.columns = columns,
	.column_count = G_N_ELEMENTS(columns),
	.per_section = true,
	.json_rows = SIZE_MAX,
	.fill = fill,
};

static char *finding_headline(const struct finding *finding, size_t place)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "Finding %zu: %s", place, kinds[finding->kind].title);
	if (!isnan(finding->ns_per_token))
		words_append_if_known(text, ", up to ", finding->ns_per_token / 1e9, UNIT_SECONDS,
				      " a token");
	else if (!isnan(finding->ns_per_step))
		words_append_if_known(text, ", up to ", finding->ns_per_step / 1e9, UNIT_SECONDS,
				      " a step");
	else
		words_append_if_known(text, ", up to ", finding->ns / 1e9, UNIT_SECONDS, "");
	g_string_append_printf(text, " (%.0f%% of %s, %s)", 100 * finding->share,
			       finding->phase < PHASE_UNKNOWN ? phase_name(finding->phase)
							      : "the time",
			       basis_name(finding->basis));
	return g_string_free(text, FALSE);
}

/* With most of decode unexplained, no finding is no sign of health. */
static const char *none_line(const GArray *metrics)
{
	const struct metric *time = metrics_find(metrics, "decode", "time");
	const struct metric *residual = metrics_find(metrics, "decode", "ledger.residual");

	if (time && residual && residual->figure.value > time->figure.value / 2)
		return "Findings: none, but most of decode was not attributed; try --detail all";
	return "Findings: none";
}

void section_put_findings(const struct report *report, const struct section *section,
			  enum format format, FILE *out)
{
	g_autoptr(GArray) findings = findings_find(report->run, section->engines, section->metrics);

	fputc('\n', out);
	if (!findings->len)
		table_put_line(format, out, none_line(section->metrics));
	for (size_t i = 0; i < findings->len; i++) {
		const struct finding *finding = &g_array_index(findings, struct finding, i);
		g_autofree char *headline = finding_headline(finding, i + 1);
		g_autofree char *evidence = finding_evidence(finding);
		g_autofree char *why = g_strconcat("  Evidence: ", evidence, NULL);
		g_autofree char *how = g_strconcat("  Remedy: ", kinds[finding->kind].remedy, NULL);

		table_put_line(format, out, headline);
		if (i >= SCREEN_FINDINGS)
			continue;
		table_put_line(format, out, why);
		table_put_line(format, out, how);
	}
}
