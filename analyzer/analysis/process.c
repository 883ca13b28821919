#include "analysis/process.h"

#include "analysis/limits.h"
#include "timeline/batch.h"
#include "timeline/graph.h"

#define LEDGER_BACKLOG_CALLS 65536
/* Calls of other threads may still be under way, and are recorded when they return. */
#define LEDGER_LAG_NS 1000000000
/* An engine that first shows this soon after a gap may be in the middle of a pass. */
#define AMID_NS 1000000000

static void count_copies(struct process *process, const struct op *op)
{
	size_t count = 1;

	if (op->kind == OP_KERNEL || (op->kind == OP_GRAPH && !op->graph) ||
	    (op->kind == OP_GRAPH && op->graph->kernels == op->graph->nodes->len))
		return;
	for (const struct op *part = op_parts(op, &count), *end = part + count; part < end;
	     part++) {
		if (!op_is_work(part) || op_launches(part))
			continue;

		struct copies *copies = &process->copies[part->kind];

		copies->count++;
		copies->bytes += part->copy.bytes;
		if (part->flags & OP_INEXACT)
			*(part->copy.bytes ? &copies->rounded : &copies->unsized) = true;
	}
}

/* While all the work is in one lane, that lane's ledger serves the process too. This ends that, and
 * takes over what the lane's windows have accounted for. */
G_GNUC_NO_INLINE static void open_ledger(struct process *process)
{
	struct engine *lane = process->engines->len ? process->engines->pdata[0] : NULL;

	if (lane && lane->finder)
		engine_catch_up(lane);
	process->ledger = lane ? ledger_copy(lane->books.ledger) : ledger_new();
	if (!lane || !process->worked || lane->books.closed_ns <= process->first_ns)
		return;
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		split_add(&process->split, &lane->totals[phase].ledger.all);
	process->taken_ns = MIN(lane->books.closed_ns, process->last_ns);
	split_fit(&process->split, process->taken_ns - process->first_ns);
}

/* A traced op may have run before its call, and so before its lane's first window. */
static bool needs_own_ledger(const struct process *process, const struct op *op)
{
	if (op->flags & OP_TRACED)
		return true;
	if (!op->lane)
		return op_in_stream(op);
	return process->last_engine && process->last_engine->lane != op->lane;
}

G_GNUC_NO_INLINE static void take_ledger(struct process *process, int64_t end_ns)
{
	int64_t start_ns = MAX(process->taken_ns, process->first_ns);

	if (!process->worked || end_ns <= start_ns)
		return;

	struct account account = {.split = &process->split};

	ledger_take(process->ledger, (struct period){start_ns, start_ns, start_ns, end_ns},
		    process->hook_cost_ns, &account);
	process->taken_ns = end_ns;
}

/* A backed-up stream still pauses between two kernels, and a pageable copy while it is staged. */
static int64_t slack(const struct op *op)
{
	if (op->flags & OP_TRACED)
		return 0;
	if (op->flags & OP_PAGEABLE)
		return MAX(op->end_low_ns - MAX(op->active_from_ns, op->start_low_ns), 0);
	return MAX(op_kernel_count(op), 1) * (int64_t)DISPATCH_GAP_NS;
}

static void note_work(struct process *process, const struct op *op)
{
	process->first_ns =
		process->worked ? MIN(process->first_ns, op->start_low_ns) : op->start_low_ns;
	process->last_ns = MAX(process->last_ns, op->end_ns);
	process->worked = true;
	process->slack_ns += slack(op);
	traced_busy_add(&process->busy, op);
	count_copies(process, op);
}

G_GNUC_NO_INLINE static struct engine *engine_for(struct process *process, const struct op *op)
{
	uint32_t lane = op->lane;
	struct engine *engine = word_map_get_pointer(&process->lanes, lane);

	if (!engine && process->engines->len == LANE_LIMIT) {
		process->has_more_lanes = true;
		return process->last_engine;
	}
	if (!engine) {
		engine = engine_new(&process->setup, lane);
		word_map_set_pointer(&process->lanes, lane, engine);
		g_ptr_array_add(process->engines, engine);
		if (op->call_begin_ns < process->amid_until_ns)
			engine_add(engine, &(struct op){.kind = OP_LOSS,
							.flags = OP_NO_CALL,
							.call_begin_ns = op->call_begin_ns,
							.call_end_ns = op->call_begin_ns});
	}
	return engine;
}

static void add_to_ledger(struct process *process, const struct op *op)
{
	ledger_add(process->ledger, op);
	if (ledger_backlog(process->ledger) >= LEDGER_BACKLOG_CALLS &&
	    ++process->overdue % 4096 == 0)
		take_ledger(process, MIN(process->last_ns, op->call_begin_ns - LEDGER_LAG_NS));
}

static void take_any_op(struct process *process, const struct op *op)
{
	if (process->setup.options->observer)
		process->setup.options->observer->op(process->setup.options->data, op);
	if (op->kind == OP_LOSS) {
		for (size_t i = 0; i < process->engines->len; i++)
			engine_add(process->engines->pdata[i], op);
		process->amid_until_ns = NEVER;
		return;
	}
	if (process->amid_until_ns == NEVER)
		process->amid_until_ns = op->call_begin_ns + AMID_NS;
	if (!process->ledger && needs_own_ledger(process, op))
		open_ledger(process);
	if (op_is_work(op))
		note_work(process, op);
	else if (op->flags & OP_TIMING)
		process->slack_ns += op->mark.cost_ns;
	if (process->ledger && process->worked)
		add_to_ledger(process, op);
	/* Lane 0 has the calls of threads that never touch a stream. */
	if (!op->lane)
		return;
	if (!process->last_engine || process->last_engine->lane != op->lane)
		process->last_engine = engine_for(process, op);
	engine_add(process->last_engine, op);
}

/* The earlier kernel that covers one has settled nearly all that the process makes of it. */
static void take_op(struct process *process, const struct op *op)
{
	struct engine *engine = process->last_engine;

	if (!(op->flags & OP_COVERED) || process->ledger || process->setup.options->observer ||
	    process->amid_until_ns == NEVER || !engine || engine->lane != op->lane) {
		take_any_op(process, op);
		return;
	}
	process->slack_ns += DISPATCH_GAP_NS;
	engine_add(engine, op);
}

static void take_batch(void *data, const struct op_batch *batch)
{
	struct process *process = data;

	for (size_t i = 0; i < batch->count; i++)
		take_op(process, batch_op(batch, i));
	for (size_t i = 0; i < process->engines->len; i++)
		engine_catch_up(process->engines->pdata[i]);
}

static void take_record(void *data, const struct record *record)
{
	struct process *process = data;

	if (record->type == RECORD_CALIBRATION)
		process->hook_cost_ns = MIN(record->field[CALIBRATION_HOOK_NS], COST_LIMIT_NS);
	if (process->setup.options->observer)
		process->setup.options->observer->record(process->setup.options->data, record);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->process_add)
			analyses[id]->process_add(process->state[id], record);
}

struct process *process_new(const struct engine_setup *setup)
{
	struct process *process = g_new0(struct process, 1);

	process->engines = g_ptr_array_new_with_free_func(engine_free);
	process->rank = -1;
	process->setup = *setup;
	process->setup.process = process;
	process->setup.timeline = timeline_new(
		setup->kernels->roles, (struct recipient){take_batch, take_record, process});
	process->devices = g_ptr_array_ref(process->setup.timeline->catalog.devices.entries);
	word_map_init(&process->lanes);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->process_new)
			process->state[id] = analyses[id]->process_new(process);
	return process;
}

void process_finish(struct process *process)
{
	timeline_finish(process->setup.timeline);
	for (size_t i = 0; i < process->engines->len; i++)
		engine_finish(process->engines->pdata[i]);
	if (!process->ledger)
		open_ledger(process);
	take_ledger(process, process->last_ns);
	for (size_t i = 0; i < process->engines->len; i++)
		books_finish(&((struct engine *)process->engines->pdata[i])->books);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->process_finish)
			analyses[id]->process_finish(process->state[id]);
	process->tally = process->setup.timeline->tally;
	g_clear_pointer(&process->setup.timeline, timeline_free);
	word_map_clear(&process->lanes);
	g_clear_pointer(&process->ledger, ledger_free);
}

void process_free(void *data)
{
	struct process *process = data;

	g_ptr_array_unref(process->engines);
	for (int id = 0; id < ANALYSIS_COUNT; id++)
		if (analyses[id]->process_free)
			analyses[id]->process_free(process->state[id]);
	g_ptr_array_unref(process->devices);
	spans_clear(&process->busy.spans);
	g_free(process->label);
	g_free(process->host);
	g_free(process);
}
