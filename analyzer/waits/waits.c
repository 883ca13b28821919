#include "waits/waits.h"

#include "analysis/phase-sum.h"
#include "gputap/sensors.h"
#include "timeline/graph.h"

#define STREAM_WAITS_LIMIT 1024
/* Smaller copies are mostly set-up. */
#define RATED_MIN_BYTES (1 << 20)
/* What the host computes from activations is at most this many times their size. */
#define ROUND_TRIP_GROWTH 16

struct links {
	struct process *process;
	GHashTable *peaks; /* device index -> MB/s */
};

struct waits {
	GArray *streams; /* struct stream_waits */
	size_t latest;
	double streamed_bytes[PHASE_COUNT];
};

static void *links_new(struct process *process)
{
	struct links *links = g_new(struct links, 1);

	*links = (struct links){process, g_hash_table_new(NULL, NULL)};
	return links;
}

/* One lane, one way, after line coding. */
static const unsigned lane_mb_per_s[] = {0, 250, 500, 985, 1969, 3938, 7563, 15125};

static void links_add(void *state, const struct record *record)
{
	struct links *links = state;

	if (record->type != RECORD_SENSOR || record->field[SENSOR_SOURCE] == SOURCE_RAPL)
		return;

	uint64_t generation = record->field[SENSOR_PCIE_GENERATION];
	uint64_t lanes = record->field[SENSOR_PCIE_LANES];

	if (!generation || generation >= G_N_ELEMENTS(lane_mb_per_s) || lanes > 32)
		return;

	const struct device *device = register_find(
		&process_timeline(links->process)->catalog.devices, record->field[SENSOR_DEVICE]);

	g_hash_table_insert(links->peaks, GUINT_TO_POINTER(device->index),
			    GUINT_TO_POINTER(lane_mb_per_s[generation] * lanes));
}

static void links_free(void *state)
{
	g_hash_table_unref(((struct links *)state)->peaks);
	g_free(state);
}

double stall_group_rate(const struct stall_group *group)
{
	return group->key.large && group->measured_ns > 0
		       ? group->measured_bytes * 1e9 / group->measured_ns
		       : NAN;
}

static double fastest_rate(const struct engine *engine, uint16_t device)
{
	double fastest = 0;

	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		const struct stall_groups *groups = &engine->totals[phase].ledger.stalls;

		for (size_t i = 0; i < stall_groups_count(groups); i++) {
			const struct stall_group *group = groups->all->pdata[i];

			if (group->key.device == device && group->key.kind != OP_PEER_COPY &&
			    !group->key.pageable && group->key.bytes >= RATED_MIN_BYTES)
				fastest = fmax(fastest, stall_group_rate(group));
		}
	}
	return fastest;
}

/* Some devices reach the host over more than PCIe, and then their copies show it. */
struct figure link_peak(const struct process *process, uint16_t device)
{
	const struct links *links = process->state[ANALYSIS_WAITS];
	double rated =
		1e6 * GPOINTER_TO_UINT(g_hash_table_lookup(links->peaks, GUINT_TO_POINTER(device)));
	double fastest = 0;

	for (size_t i = 0; i < process->engines->len; i++)
		fastest = fmax(fastest, fastest_rate(process->engines->pdata[i], device));
	if (rated > 0 && fastest <= 1.1 * rated)
		return figure_of(rated, BASIS_INFERRED);
	if (fastest > 0)
		return figure_of(fastest, BASIS_ESTIMATED);
	return figure_unknown("the link is not known, and no large pinned copy was timed",
			      BASIS_INFERRED);
}

double stall_group_hidden_ns(const struct stall_group *group, const struct exposure *exposure)
{
	if (!group->measured || !exposure->known)
		return NAN;
	return MAX(group->measured_ns * group->copies / group->measured - exposure->ns, 0);
}

const char *work_name(enum op_kind kind)
{
	static const char *const names[] = {
		[OP_KERNEL] = "kernel",	 [OP_GRAPH] = "graph",
		[OP_MEMSET] = "memset",	 [OP_DEVICE_COPY] = "device_copy",
		[OP_UPLOAD] = "upload",	 [OP_READ_BACK] = "read_back",
		[OP_PEER_COPY] = "peer",
	};

	return kind < G_N_ELEMENTS(names) ? names[kind] : NULL;
}

GPtrArray *section_lanes(const struct run *run, const GPtrArray *engines)
{
	GPtrArray *lanes = g_ptr_array_new();

	g_ptr_array_extend(lanes, (GPtrArray *)engines, NULL, NULL);
	for (size_t i = 0; !engines->len && i < run->processes->len; i++)
		g_ptr_array_extend(lanes, ((struct process *)run->processes->pdata[i])->engines,
				   NULL, NULL);
	return lanes;
}

static void *waits_new(G_GNUC_UNUSED struct engine *engine)
{
	struct waits *waits = g_new0(struct waits, 1);

	waits->streams = g_array_new(FALSE, FALSE, sizeof(struct stream_waits));
	return waits;
}

static void waits_free(void *state)
{
	g_array_unref(((struct waits *)state)->streams);
	g_free(state);
}

const GArray *engine_stream_waits(const struct engine *engine)
{
	return ((const struct waits *)engine->state[ANALYSIS_WAITS])->streams;
}

/* Waits come in a cycle, so the search starts at the latest. Past the limit, new streams share a
 * row. */
static struct stream_waits *row_for(struct waits *waits, struct stream_waits key)
{
	struct stream_waits *all = (struct stream_waits *)waits->streams->data;
	size_t count = waits->streams->len;

	for (size_t i = 0; i < count; i++) {
		size_t at = waits->latest + i;
		struct stream_waits *row = &all[at < count ? at : at - count];

		if (row->stream == key.stream && row->event_stream == key.event_stream &&
		    row->phase == key.phase && row->work == key.work) {
			waits->latest = row - all;
			return row;
		}
	}
	if (count >= STREAM_WAITS_LIMIT && key.stream != UINT32_MAX) {
		key.stream = key.event_stream = UINT32_MAX;
		return row_for(waits, key);
	}
	g_array_append_val(waits->streams, key);
	return &g_array_index(waits->streams, struct stream_waits, count);
}

static void add_wait(struct waits *waits, const struct op *op, enum phase phase)
{
	struct stream_waits *row = row_for(waits, (struct stream_waits){
							  .stream = op->stream,
							  .event_stream = op->wait.stream,
							  .phase = phase,
							  .work = op->wait.work,
						  });
	double stall_ns = op->wait.low_ns ? (op->wait.low_ns + op->wait.high_ns) / 2.0 : 0;

	row->count++;
	row->site = row->site ? row->site : op->site;
	if (!op->wait.timed)
		return;
	row->timed++;
	row->stall_ns += stall_ns;
	row->low_ns += op->wait.low_ns;
	row->high_ns += op->wait.high_ns;
	row->longest_ns = MAX(row->longest_ns, stall_ns);
}

/* The copies between two launches. */
struct gap {
	double uploaded_bytes, read_bytes;
	bool in_pass; /* a launch came before it */
};

static void gap_add(struct gap *gap, const struct op *op)
{
	if (op->kind == OP_READ_BACK)
		gap->read_bytes += op->copy.bytes;
	/* Before the first kernel, only weights are sent ahead on a stream of their own. */
	if (op->kind == OP_UPLOAD && op->copy.bytes >= STREAMED_MIN_BYTES &&
	    (gap->in_pass || op->copy.waiter == WAITER_OTHER_STREAM))
		gap->uploaded_bytes += op->copy.bytes;
}

static double gap_close(struct gap *gap)
{
	double bytes =
		gap->uploaded_bytes > ROUND_TRIP_GROWTH * gap->read_bytes ? gap->uploaded_bytes : 0;

	*gap = (struct gap){.in_pass = true};
	return bytes;
}

static double graph_streamed_bytes(const struct op *graph)
{
	struct gap gap = {0};
	double bytes = 0;
	size_t count;

	for (const struct op *node = op_parts(graph, &count); count--; node++) {
		if (op_launches(node))
			bytes += gap_close(&gap);
		else
			gap_add(&gap, node);
	}
	return bytes;
}

static void waits_add(void *state, struct step *step)
{
	const struct window *window = step->window;
	enum phase phase = window_account(window);
	struct waits *waits = state;
	struct gap gap = {0};

	for (const struct op *op = window->ops; op < window->ops + window->op_count; op++) {
		if (op->kind == OP_KERNEL && op > window->ops && op[-1].kind == OP_KERNEL)
			continue;
		if (op->flags & OP_WITH_COPIES)
			waits->streamed_bytes[phase] += graph_streamed_bytes(op);
		if (op_launches(op) && (gap.uploaded_bytes || gap.read_bytes || !gap.in_pass))
			waits->streamed_bytes[phase] += gap_close(&gap);
		else if (op_crosses_link(op))
			gap_add(&gap, op);
		else if (op->kind == OP_WAIT && !(op->flags & OP_NO_CALL))
			add_wait(waits, op, phase);
	}
}

static struct figure hidden_figure(const GPtrArray *engines, enum phase phase)
{
	struct figure figure = figure_of(0, BASIS_MEASURED);

	for (size_t i = 0; i < engines->len; i++) {
		const struct ledger_sum *ledger =
			&((const struct engine *)engines->pdata[i])->totals[phase].ledger;
		struct stall_pool pool = stall_pool_of(&ledger->stalls);
		double known_bytes = 0, known_ns = 0, exposed_ns = 0;

		for (size_t j = 0; j < stall_groups_count(&ledger->stalls); j++) {
			const struct stall_group *group = ledger->stalls.all->pdata[j];
			struct exposure exposure = stall_group_exposure(group, &pool);

			if (!group->key.large)
				continue;
			exposed_ns += exposure.known ? exposure.ns : NAN;
			known_bytes += group->measured_bytes;
			known_ns += group->measured_ns;
			if (group->measured < group->copies)
				figure.basis = BASIS_SAMPLED;
		}

		double hidden_ns =
			pool.all_bytes ? pool.all_bytes * known_ns / known_bytes - exposed_ns : 0;

		if (isnan(hidden_ns) || ledger->all.in_graphs_ns)
			return figure_unknown(COPIES_UNMARKED, BASIS_MEASURED);
		figure.value += MAX(hidden_ns, 0) * 1e-9;
	}
	return figure;
}

static void waits_add_metrics(GArray *metrics, G_GNUC_UNUSED const struct run *run,
			      const GPtrArray *engines)
{
	for (int phase = 0; phase < PHASE_UNKNOWN; phase++) {
		struct figure streamed = figure_of(0, BASIS_INFERRED);
		struct figure none = figure_unknown(NO_STEP, BASIS_MEASURED);
		uint64_t steps = 0;

		for (size_t i = 0; i < engines->len; i++) {
			const struct engine *engine = engines->pdata[i];

			steps += engine->totals[phase].steps;
			for (size_t j = 0; j < engine->ranks->len; j++) {
				const struct engine *rank = engine->ranks->pdata[j];

				streamed.value +=
					((const struct waits *)rank->state[ANALYSIS_WAITS])
						->streamed_bytes[phase];
			}
		}
		metrics_add(metrics, phase_name(phase), "copy_hidden_time", UNIT_SECONDS,
			    steps ? hidden_figure(engines, phase) : none);
		metrics_add(metrics, phase_name(phase), "streamed_bytes", UNIT_BYTES,
			    steps ? streamed : none);
	}
}

const struct analysis waits_analysis = {
	.process_new = links_new,
	.process_add = links_add,
	.process_free = links_free,
	.engine_new = waits_new,
	.engine_add = waits_add,
	.engine_free = waits_free,
	.add_metrics = waits_add_metrics,
};
