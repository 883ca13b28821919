#include "waits/waits.h"
#include "render/words.h"
#include "verbs/listing.h"
#include "waits/sites.h"

static const struct column columns[] = {
	{"pid", "PID", CELL_INTEGER, 0},
	{"lane", NULL, CELL_INTEGER, 0},
	{"step", "STEP", CELL_NUMBER, UNIT_COUNT},
	{"phase", "PHASE", CELL_TEXT, 0},
	{"start_ns", NULL, CELL_INTEGER, 0},
	{"end_ns", NULL, CELL_INTEGER, 0},
	{NULL, "AFTER", CELL_NUMBER, UNIT_SECONDS},
	{"exposed_time", "EXPOSED", CELL_NUMBER, UNIT_SECONDS},
	{"copy_time", "COPY", CELL_NUMBER, UNIT_SECONDS},
	{"direction", "WAY", CELL_TEXT, 0},
	{"bytes", "BYTES", CELL_NUMBER, UNIT_BYTES},
	{"pageable", "PAGEABLE", CELL_FLAG, 0},
	{"rate", "RATE", CELL_NUMBER, UNIT_BYTES_PER_S},
	{"stream", "STREAM", CELL_INTEGER, 0},
	{"cause", "CAUSE", CELL_TEXT, 0},
	{"timed", "TIMED", CELL_FLAG, 0},
	{"call", NULL, CELL_TEXT, 0},
	{"held_kernel", "HELD UP", CELL_TEXT, 0},
	{"site", "SITE", CELL_TEXT, 0},
};

static void add_stall(struct listing *listing, const struct step *step, const struct stall *stall)
{
	static struct words_memo names = {words_short_name, NULL};
	const struct engine *engine = step->engine;
	const struct op *copy = &stall->copy;
	double bytes = copy->flags & OP_INEXACT ? NAN : (double)copy->copy.bytes;
	double seconds = copy_is_measured(copy) ? (copy->end_ns - copy->start_ns) / 1e9 : NAN;
	const char *held = copy->copy.held ? words_recall(&names, copy->copy.held->name) : NULL;
	g_autofree char *site = site_describe(process_site(engine->process, stall->site), 0, 1);
	const union cell cells[] = {
		{.integer = engine->process->pid},
		{.integer = engine->lane},
		{.number = window_is_step(step->window) ? (double)step->index : NAN},
		{.text = phase_name(window_account(step->window))},
		{.integer = stall->from_ns},
		{.integer = stall->to_ns},
		{.number = MAX(stall->from_ns - step->window->start_ns, 0) / 1e9},
		{.number = stall->exposed_ns / 1e9},
		{.number = seconds},
		{.text = work_name(copy->kind)},
		{.number = bytes},
		{.flag = copy->flags & OP_PAGEABLE},
		{.number = bytes > SMALL_COPY_BYTES && seconds > 0 ? bytes / seconds : NAN},
		{.integer = copy->stream + 1},
		{.text = detail_name(stall->cause)},
		{.flag = stall->timed},
		{.text = catalog_call_name(&engine->setup.timeline->catalog, copy->call)},
		{.text = held},
		{.text = site},
	};

	listing_add(listing, cells);
}

static void add_stalls(void *data, const struct step *step)
{
	for (size_t i = 0; i < step->statement->stall_count; i++)
		if (step->statement->stalls[i].exposed_ns)
			add_stall(data, step, &step->statement->stalls[i]);
}

static const struct grouping groupings[] = {
	{"copy", "waits", &wait_sheet},
	{"stall", "stalls", NULL},
	{"stream", "stream_waits", &stream_wait_sheet},
	{"part", "ledger", &part_sheet},
	{"device", "device_ledgers", &device_sheet},
	{0},
};

int verb_waits(int argc, char **argv, GError **error)
{
	struct table_verb verb = {
		.summary = "List the copies that kernels or the host waited for, costliest first.",
		.by_help = "List by copy, stall, stream, part or device",
		.groupings = groupings,
		.listing = {.columns = columns,
			    .column_count = G_N_ELEMENTS(columns),
			    .add = add_stalls,
			    .all_windows = true},
	};

	return table_verb_run(&verb, argc, argv, error);
}
