/* The tables of copies and of streams' waits. */
#include "gputap/order.h"
#include "render/sheet.h"
#include "render/words.h"
#include "waits/sites.h"
#include "waits/waits.h"

#define SITE_FRAMES 2
#define STACK_FRAMES 16

/* A row before it is sorted. */
struct entry {
	const struct engine *engine;
	enum phase phase;
	const void *row;
	struct exposure exposure;
};

static int entry_compare(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	if ((a->phase <= PHASE_UNKNOWN) != (b->phase <= PHASE_UNKNOWN))
		return a->phase <= PHASE_UNKNOWN ? -1 : 1;
	return ORDER(b->exposure.ns, a->exposure.ns);
}

static GPtrArray *all_lanes(const struct report *report)
{
	return section_lanes(report->run, report->no_engines);
}

static double stream_number(uint32_t index)
{
	return index == UINT32_MAX ? NAN : index + 1.0;
}

static const struct column copy_columns[] = {
	{"pid", NULL, CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"phase", "PHASE", CELL_TEXT, 0},
	{"exposed_time", "EXPOSED", CELL_NUMBER, UNIT_SECONDS},
	{"exposed_time_low", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"exposed_time_high", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"exposed_time_per_step", "A STEP", CELL_NUMBER, UNIT_SECONDS},
	{"hidden_time", "HIDDEN", CELL_NUMBER, UNIT_SECONDS},
	{"longest_stall", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"copies", "COPIES", CELL_INTEGER, 0},
	{"timed_copies", "TIMED", CELL_INTEGER, 0},
	{"direction", "WAY", CELL_TEXT, 0},
	{"bytes", "EACH", CELL_NUMBER, UNIT_BYTES},
	{"total_bytes", NULL, CELL_NUMBER, UNIT_BYTES},
	{"memory", "MEMORY", CELL_TEXT, 0},
	{"rate", "RATE", CELL_NUMBER, UNIT_BYTES_PER_S},
	{"link_peak", NULL, CELL_NUMBER, UNIT_BYTES_PER_S},
	{"link_peak_basis", NULL, CELL_TEXT, 0},
	{"link_utilization", "OF LINK", CELL_NUMBER, UNIT_RATIO},
	{"stream", "STREAM", CELL_NUMBER, UNIT_COUNT},
	{"cause", "CAUSE", CELL_TEXT, 0},
	{"basis", NULL, CELL_TEXT, 0},
	{"held_kernel", "HELD UP", CELL_TEXT, 0},
	{"site", "SITE", CELL_TEXT, 0},
	{"stack", NULL, CELL_TEXT, 0},
};

static const char *memory_name(enum op_kind kind, bool pageable)
{
	if (kind == OP_PEER_COPY)
		return "device";
	return pageable ? "pageable" : "pinned";
}

static enum basis group_basis(const struct stall_group *group)
{
	if (!group->timed.count || !group->key.large)
		return group->measured == group->copies &&
				       group->timed.low_ns == group->timed.exposed_ns
			       ? BASIS_MEASURED
			       : BASIS_ESTIMATED;
	return group->timed.count == group->copies ? BASIS_MEASURED : BASIS_SAMPLED;
}

static void add_copy_row(struct rows *rows, const struct entry *entry)
{
	const struct process *process = entry->engine->process;
	const struct stall_group *group = entry->row;
	const struct stall_key *key = &group->key;
	const struct exposure *exposure = &entry->exposure;
	const struct site *site = process_site(process, group->site);
	uint64_t steps = entry->engine->totals[entry->phase].steps;
	struct figure peak = key->kind == OP_PEER_COPY ? figure_unknown(NULL, BASIS_INFERRED)
						       : link_peak(process, key->device);
	double exposed = exposure->known || !key->large ? exposure->ns / 1e9 : NAN;
	g_autofree char *held = group->held ? words_short_name(group->held) : NULL;
	g_autofree char *where = site_describe(site, 0, SITE_FRAMES);
	g_autofree char *stack = site_describe(site, 0, STACK_FRAMES);
	const union cell cells[] = {
		{.integer = process->pid},
		{.integer = entry->engine->lane},
		{.text = phase_name(entry->phase)},
		{.number = exposed},
		{.number = exposure->low_ns / 1e9},
		{.number = isinf(exposure->high_ns) ? NAN : exposure->high_ns / 1e9},
		{.number = steps ? exposed / steps : NAN},
		{.number = stall_group_hidden_ns(group, exposure) / 1e9},
		{.number = group->timed.count ? group->longest_ns / 1e9 : NAN},
		{.integer = group->copies},
		{.integer = group->timed.count},
		{.text = work_name(key->kind)},
		{.number = group->inexact ? NAN : group->bytes / group->copies},
		{.number = group->inexact ? NAN : group->bytes},
		{.text = memory_name(key->kind, key->pageable)},
		{.number = stall_group_rate(group)},
		{.number = peak.value},
		{.text = isnan(peak.value) ? NULL : basis_name(peak.basis)},
		{.number = stall_group_rate(group) / peak.value},
		{.number = stream_number(key->stream)},
		{.text = detail_name(key->cause)},
		{.text = basis_name(group_basis(group))},
		{.text = held},
		{.text = where},
		{.text = stack},
	};

	rows_add(rows, cells);
}

static void list_groups(GArray *entries, const struct engine *engine, enum phase phase)
{
	const struct stall_groups *groups = &engine->totals[phase].ledger.stalls;
	struct stall_pool pool = stall_pool_of(groups);

	for (size_t i = 0; i < stall_groups_count(groups); i++) {
		struct entry entry = {engine, phase, groups->all->pdata[i],
				      stall_group_exposure(groups->all->pdata[i], &pool)};

		exposure_widen(&entry.exposure);
		g_array_append_val(entries, entry);
	}
}

static void add_sorted(struct rows *rows, GArray *entries,
		       void (*add)(struct rows *, const struct entry *))
{
	g_array_sort(entries, entry_compare);
	for (size_t i = 0; i < MIN(entries->len, rows->limit); i++)
		add(rows, &g_array_index(entries, struct entry, i));
}

static void fill_copies(struct rows *rows, const struct report *report,
			G_GNUC_UNUSED const struct section *section)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GPtrArray) lanes = all_lanes(report);

	for (size_t i = 0; i < lanes->len; i++)
		for (int phase = 0; phase < PHASE_COUNT; phase++)
			list_groups(entries, lanes->pdata[i], phase);
	add_sorted(rows, entries, add_copy_row);
}

const struct sheet wait_sheet = {
	.key = "top_waits",
	.title = "Copies and their stalls",
	.columns = copy_columns,
	.column_count = G_N_ELEMENTS(copy_columns),
	.json_rows = 10,
	.fill = fill_copies,
};

static const struct column stream_columns[] = {
	{"pid", "PID", CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"phase", "PHASE", CELL_TEXT, 0},
	{"stream", "STREAM", CELL_NUMBER, UNIT_COUNT},
	{"event_stream", "WAITS ON", CELL_NUMBER, UNIT_COUNT},
	{"event_follows", "FOR", CELL_TEXT, 0},
	{"waits", "WAITS", CELL_INTEGER, 0},
	{"timed_waits", "TIMED", CELL_INTEGER, 0},
	{"stall_time", "STALLED", CELL_NUMBER, UNIT_SECONDS},
	{"stall_time_low", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"stall_time_high", NULL, CELL_NUMBER, UNIT_SECONDS},
	{"stall_time_per_step", "A STEP", CELL_NUMBER, UNIT_SECONDS},
	{"mean_stall", "MEAN", CELL_NUMBER, UNIT_SECONDS},
	{"longest_stall", "LONGEST", CELL_NUMBER, UNIT_SECONDS},
	{"basis", "BASIS", CELL_TEXT, 0},
	{"site", "SITE", CELL_TEXT, 0},
};

static void add_stream_row(struct rows *rows, const struct entry *entry)
{
	const struct process *process = entry->engine->process;
	const struct stream_waits *waits = entry->row;
	uint64_t steps = entry->engine->totals[entry->phase].steps;
	double each = waits->timed ? 1e-9 / waits->timed : NAN, all = each * waits->count;
	g_autofree char *where = site_describe(process_site(process, waits->site), 0, SITE_FRAMES);
	const union cell cells[] = {
		{.integer = process->pid},
		{.integer = entry->engine->lane},
		{.text = phase_name(entry->phase)},
		{.number = stream_number(waits->stream)},
		{.number = stream_number(waits->event_stream)},
		{.text = work_name(waits->work)},
		{.integer = waits->count},
		{.integer = waits->timed},
		{.number = waits->stall_ns * all},
		{.number = waits->low_ns * all},
		{.number = waits->high_ns * all},
		{.number = steps ? waits->stall_ns * all / steps : NAN},
		{.number = waits->stall_ns * each},
		{.number = waits->timed ? waits->longest_ns / 1e9 : NAN},
		{.text = basis_name(waits->timed == waits->count ? BASIS_MEASURED : BASIS_SAMPLED)},
		{.text = where},
	};

	rows_add(rows, cells);
}

static void fill_streams(struct rows *rows, const struct report *report,
			 G_GNUC_UNUSED const struct section *section)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_autoptr(GPtrArray) lanes = all_lanes(report);

	for (size_t i = 0; i < lanes->len; i++) {
		const GArray *all = engine_stream_waits(lanes->pdata[i]);

		for (size_t j = 0; j < all->len; j++) {
			const struct stream_waits *waits =
				&g_array_index(all, struct stream_waits, j);
			struct entry entry = {
				lanes->pdata[i],
				waits->phase,
				waits,
				{.ns = waits->stall_ns * waits->count / MAX(waits->timed, 1)}};

			g_array_append_val(entries, entry);
		}
	}
	add_sorted(rows, entries, add_stream_row);
}

const struct sheet stream_wait_sheet = {
	.key = "stream_waits",
	.title = "Streams' waits",
	.columns = stream_columns,
	.column_count = G_N_ELEMENTS(stream_columns),
	.json_rows = 10,
	.fill = fill_streams,
};
