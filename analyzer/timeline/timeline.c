#include "timeline/timeline.h"

#include "timeline/bounds.h"
#include "timeline/graph.h"

/* A petabyte: sums of a few such values cannot overflow. */
#define BYTES_LIMIT (1ULL << 50)

struct timeline *timeline_new(const struct roles *roles, struct recipient recipient)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->courier = courier_new(&timeline->timing, recipient);
	catalog_init(&timeline->catalog, roles, timeline->courier);
	timeline->ranges = ranges_new(roles);
	timeline->memory = memory_new(timeline->courier);
	timeline->order = order_new(timeline->courier);
	timeline->timing =
		(struct timing){.catalog = &timeline->catalog, .memory = timeline->memory};
	word_map_init(&timeline->graphs);
	return timeline;
}

static void drop_graph(struct timeline *timeline, uint64_t id)
{
	struct graph *graph = GSIZE_TO_POINTER(word_map_take(&timeline->graphs, id));

	if (graph)
		graph_unref(graph);
}

void timeline_free(struct timeline *timeline)
{
	courier_free(timeline->courier);
	word_map_free_pointers(&timeline->graphs, graph_unref);
	order_free(timeline->order);
	ranges_free(timeline->ranges);
	memory_free(timeline->memory);
	catalog_clear(&timeline->catalog);
	g_free(timeline);
}

/* A kernel that a tracer timed inside a graph is what its node was. */
static bool read_as_node(struct timeline *timeline, const uint64_t *field, struct op *op)
{
	const struct graph *graph = word_map_get_pointer(&timeline->graphs, field[LAUNCH_GRAPH]);
	const struct op *node =
		graph && field[LAUNCH_NODE] < graph->nodes->len
			? &g_array_index(graph->nodes, struct op, field[LAUNCH_NODE])
			: NULL;

	if (!node || node->kind != OP_KERNEL)
		return false;
	op->launch = node->launch;
	op->flags |= node->flags & OP_OPAQUE;
	return true;
}

static void read_launch(struct timeline *timeline, const struct record *record, struct op *op)
{
	op->kind = OP_KERNEL;
	if (record->field[LAUNCH_GRAPH] && read_as_node(timeline, record->field, op))
		return;
	op->launch.kernel = catalog_kernel(&timeline->catalog, record->field[LAUNCH_KERNEL]);
	op->launch.flat = record->field[LAUNCH_GRID_Y] == 1 && record->field[LAUNCH_GRID_Z] == 1;
	op->launch.grid_x =
		record->field[LAUNCH_GRID_X] <= UINT16_MAX ? record->field[LAUNCH_GRID_X] : 0;
	op->launch.blocks = record->field[LAUNCH_GRID_X] * record->field[LAUNCH_GRID_Y] *
			    record->field[LAUNCH_GRID_Z];
	if (!memory_refer(timeline->memory, &op->launch, record, &timeline->layout) ||
	    record->field[CALL_FLAGS] & FLAG_OPAQUE)
		op->flags |= OP_OPAQUE;
}

static void read_copy(struct timeline *timeline, const uint64_t *field, struct op *op)
{
	op->copy.bytes = MIN(field[COPY_BYTES], BYTES_LIMIT);
	switch (field[COPY_DIRECTION]) {
	case DIRECTION_UPLOAD:
		op->kind = OP_UPLOAD;
		op->copy.host_address = field[COPY_FROM];
		break;
	case DIRECTION_READ_BACK:
		op->kind = OP_READ_BACK;
		op->copy.host_address = field[COPY_TO];
		break;
	case DIRECTION_ON_DEVICE:
		op->kind = OP_DEVICE_COPY;
		break;
	case DIRECTION_ON_HOST:
		op->kind = OP_HOLD;
		break;
	default:
		op->kind = OP_PEER_COPY;
	}
	if (op->kind != OP_HOLD)
		memory_copy(timeline->memory, op, field[COPY_TO], field[COPY_FROM]);
}

static void read_graph_launch(struct timeline *timeline, const uint64_t *field, struct op *op)
{
	struct graph *graph = word_map_get_pointer(&timeline->graphs, field[GRAPH_LAUNCH_GRAPH]);

	op->kind = OP_GRAPH;
	if (graph) {
		if (!graph->launched) {
			graph_seal(graph);
			op->flags |= OP_NEW_GRAPH;
		}
		op->graph = graph_ref(graph);
		op->flags |= graph->large_copies ? OP_WITH_COPIES : 0;
	}
	timeline->tally.unknown_graph_launches += !graph || graph->incomplete;
}

static void read_memory(struct timeline *timeline, const struct record *record)
{
	const uint64_t *field = record->field;
	uint64_t address = field[MEMORY_ADDRESS], bytes = MIN(field[MEMORY_BYTES], BYTES_LIMIT);

	if (field[MEMORY_KIND] == MEMORY_PINNED || address > UINT64_MAX - BYTES_LIMIT)
		return;
	if (record->type == RECORD_FREE)
		memory_release(timeline->memory, address, bytes);
	else if (bytes)
		memory_allocate(timeline->memory, address, bytes,
				catalog_device(&timeline->catalog, field[MEMORY_DEVICE]));
}

/* Fills in what a call did. It stays an OP_CALL if it put nothing on a stream. */
static void read_effect(struct timeline *timeline, const struct record *record, struct op *op)
{
	const uint64_t *field = record->field;

	switch (record->type) {
	case RECORD_LAUNCH:
		read_launch(timeline, record, op);
		break;
	case RECORD_COPY:
		read_copy(timeline, field, op);
		break;
	case RECORD_MEMSET:
		op->kind = OP_MEMSET;
		op->copy.bytes = MIN(field[MEMSET_BYTES], BYTES_LIMIT);
		if (memory_is_reset(timeline->memory, field[MEMSET_TO], op->copy.bytes))
			op->flags |= OP_RESET;
		break;
	case RECORD_GRAPH_LAUNCH:
		/* A tracer times a graph as a whole, or the nodes, whose records then follow. */
		if (!(field[CALL_FLAGS] & FLAG_TIMED) || field[GRAPH_LAUNCH_GRAPH])
			read_graph_launch(timeline, field, op);
		break;
	case RECORD_HOLD:
		op->kind = OP_HOLD;
		timeline->tally.unseen_pauses += !!(field[CALL_FLAGS] & FLAG_TIMED);
		break;
	case RECORD_EVENT_RECORD:
		op->kind = OP_RECORD;
		op->flags |= field[CALL_FLAGS] & FLAG_TIMING ? OP_TIMING : 0;
		break;
	case RECORD_EVENT_WAIT:
		op->kind = OP_WAIT;
		break;
	case RECORD_SYNC:
		op->kind = field[CALL_FLAGS] & FLAG_NOT_READY ? OP_CALL : OP_SYNC;
		op->flags |= field[CALL_FLAGS] & FLAG_QUERY ? OP_POLL : 0;
		break;
	case RECORD_ALLOC:
	case RECORD_FREE:
		read_memory(timeline, record);
		break;
	default:
		op->purpose = field[OTHER_PURPOSE];
		if (field[OTHER_PURPOSE] >= PURPOSE_STREAM_CREATE &&
		    field[OTHER_PURPOSE] <= PURPOSE_CONTEXT_DESTROY)
			op->flags |= OP_SETUP;
		if (field[OTHER_PURPOSE] == PURPOSE_GRAPH_DESTROY)
			drop_graph(timeline, field[OTHER_GRAPH]);
	}
}

static void add_sync(struct timeline *timeline, const uint64_t *field, struct op *call)
{
	struct catalog *catalog = &timeline->catalog;
	struct op seen = *call;

	/* A poll shows that the work is done, however long the poll took. */
	if (field[CALL_FLAGS] & FLAG_QUERY)
		seen.call_begin_ns = seen.call_end_ns -
				     MIN(seen.call_end_ns - seen.call_begin_ns, SYNC_SLACK_NS);
	if (field[SYNC_SCOPE] == SCOPE_EVENT)
		order_sync_event(timeline->order, &seen, field[SYNC_TARGET]);
	else if (field[SYNC_SCOPE] == SCOPE_CONTEXT)
		order_sync_context(timeline->order, &seen,
				   catalog_context(catalog, field[SYNC_TARGET]));
	else if (field[CALL_STREAM])
		order_sync_stream(timeline->order, &seen,
				  catalog_stream(catalog, field[CALL_STREAM]));
}

static void add_node(struct timeline *timeline, const struct record *record)
{
	struct graph *graph = word_map_get_pointer(&timeline->graphs, record->field[CALL_STREAM]);
	struct op node = timeline->blank;

	if (record->type == RECORD_GRAPH_LAUNCH || !graph)
		return;
	node.kind = OP_CALL;
	if (!(record->field[CALL_FLAGS] & FLAG_DISABLED))
		read_effect(timeline, record, &node);
	graph = graph_set_node(graph, record->serial, &node, ++timeline->graph_versions);
	word_map_set_pointer(&timeline->graphs, record->field[CALL_STREAM], graph);
	timeline->latest_nodes = graph->nodes->len;
	timeline->most_nodes = MAX(timeline->most_nodes, graph->nodes->len);
}

/* It tells of memory, and counts as nothing. */
static void add_recapped(struct timeline *timeline, const struct record *record)
{
	if (record->type == RECORD_CALL || record->field[CALL_FLAGS] & FLAG_CAPTURED)
		memory_foresee(timeline->memory, record);
	else if (record->type != RECORD_GRAPH_LAUNCH)
		read_effect(timeline, record, &(struct op){.kind = OP_CALL});
}

static void add_graph(struct timeline *timeline, const uint64_t *field)
{
	struct graph *graph = graph_new(++timeline->graph_versions, timeline->latest_nodes);

	timeline->latest_nodes = 0;
	graph->incomplete = field[GRAPH_FLAGS] & GRAPH_INCOMPLETE;
	drop_graph(timeline, field[GRAPH_ID]);
	word_map_set_pointer(&timeline->graphs, field[GRAPH_ID], graph);
}

static void tally_call(struct tally *tally, const struct record *record)
{
	uint64_t flags = record->field[CALL_FLAGS];

	if (flags & FLAG_PART)
		return;
	tally->calls++;
	tally->launch_calls += record->type == RECORD_LAUNCH;
	tally->graph_launches += record->type == RECORD_GRAPH_LAUNCH;
	if (!flags)
		return;
	tally->failed_calls += !!(flags & FLAG_FAILED);
	tally->captured_calls += !!(flags & FLAG_CAPTURED);
	tally->blind_calls += !!(flags & FLAG_BLIND);
}

static inline void op_set_call(struct op *op, const struct record *record)
{
	op->thread = record->thread;
	op->call_begin_ns = time_limited(record->begin_ns);
	op->call_end_ns = CLAMP(record->end_ns, op->call_begin_ns, TIME_LIMIT_NS);
}

static inline void op_init(struct op *op, const struct timeline *timeline,
			   const struct record *record, enum op_kind kind)
{
	*op = timeline->blank;
	op->kind = kind;
	op_set_call(op, record);
}

/* Of an op in a stream. */
static void read_flags(const struct record *record, struct op *op)
{
	uint64_t flags = record->field[CALL_FLAGS];

	op->flags |= flags & FLAG_BLOCKING ? OP_BLOCKING : 0;
	op->flags |= flags & FLAG_INEXACT ? OP_INEXACT : 0;
	op->flags |= flags & FLAG_PAGEABLE && op_crosses_link(op) ? OP_PAGEABLE : 0;
	if (flags & FLAG_TIMED) {
		op->flags |= OP_TRACED;
		op->start_low_ns = time_limited(record->serial);
		op->end_low_ns = op->end_high_ns = op->start_low_ns + time_limited(record->value);
	}
}

static void add_call(struct timeline *timeline, const struct record *record)
{
	const uint64_t *field = record->field;
	uint64_t flags = field[CALL_FLAGS];
	struct stream *stream = NULL;
	struct op op;

	op_init(&op, timeline, record, OP_CALL);
	tally_call(&timeline->tally, record);
	op.record_type = record->type;
	op.call = field[CALL_NAME] <= UINT16_MAX ? field[CALL_NAME] : 0;
	ranges_place(timeline->ranges, &op);
	if (flags & FLAG_PART)
		op.flags |= OP_NO_CALL;
	if (!(flags & (FLAG_FAILED | FLAG_CAPTURED)))
		read_effect(timeline, record, &op);
	if (flags & FLAG_CAPTURED || record->type == RECORD_CALL)
		memory_foresee(timeline->memory, record);
	if (op.kind == OP_SYNC)
		add_sync(timeline, field, &op);
	if (op_in_stream(&op)) {
		stream = catalog_stream(&timeline->catalog, field[CALL_STREAM]);
		if (!stream->context->device->used && op_is_work(&op))
			catalog_use_device(&timeline->catalog, stream->context->device);
		if (flags)
			read_flags(record, &op);
	}
	if (op.kind == OP_KERNEL && record->likeness && !flags && !field[LAUNCH_GRAPH]) {
		timeline->likenesses[record->likeness % REPEATS] = record->likeness;
		timeline->repeats[record->likeness % REPEATS] =
			(struct repeat){timeline->layout, stream, op};
	}
	order_add(timeline->order, &op, stream, field[EVENT_HANDLE]);
}

/* False if the record has to be read. */
static bool add_repeat(struct timeline *timeline, const struct record *record)
{
	struct repeat *repeat = &timeline->repeats[record->likeness % REPEATS];

	if (timeline->likenesses[record->likeness % REPEATS] != record->likeness ||
	    !memory_refer_again(timeline->memory, repeat->layout))
		return false;
	timeline->tally.calls++;
	timeline->tally.launch_calls++;
	op_set_call(&repeat->op, record);
	ranges_place(timeline->ranges, &repeat->op);
	order_add_kernel(timeline->order, &repeat->op, repeat->stream);
	return true;
}

static void add_mark(struct timeline *timeline, const struct record *record)
{
	struct op op;

	op_init(&op, timeline, record, OP_MARK);
	op.flags = OP_NO_CALL;
	op.mark.device_ns = NEVER;
	timeline->tally.marks++;
	order_add(timeline->order, &op,
		  catalog_stream(&timeline->catalog, record->field[CALL_STREAM]), record->serial);
}

static void add_place(struct timeline *timeline, const struct record *record)
{
	struct op op;

	op_init(&op, timeline, record, OP_RANGE);
	op.flags = OP_NO_CALL;
	op.edge.label = ranges_add(timeline->ranges, record);
	op.edge.begins = record->type == RECORD_RANGE_BEGIN;
	if (op.edge.label.kind != LABEL_NONE && op.edge.label.kind <= LABEL_EMIT)
		order_add(timeline->order, &op, NULL, 0);
}

void timeline_add_gap(struct timeline *timeline)
{
	order_add(timeline->order, &(struct op){.kind = OP_LOSS, .flags = OP_NO_CALL}, NULL, 0);
}

static void add_loss(struct timeline *timeline, const struct record *record)
{
	uint64_t count = MAX(record->value, 0);

	switch (record->field[LOSS_CAUSE]) {
	case LOSS_MARK_UNREAD:
		timeline->tally.lost_marks += count;
		break;
	case LOSS_UNHOOKED:
		timeline->tally.unhooked_entries += count;
		break;
	default:
		timeline->tally.lost_records += count;
		timeline_add_gap(timeline);
	}
}

G_GNUC_NO_INLINE static void add_record(struct timeline *timeline, const struct record *record)
{
	switch (record->type) {
	case RECORD_LAUNCH ... RECORD_CALL:
		if (record->field[CALL_FLAGS] & FLAG_NODE)
			add_node(timeline, record);
		else if (record->field[CALL_FLAGS] & FLAG_RECAP)
			add_recapped(timeline, record);
		else
			add_call(timeline, record);
		break;
	case RECORD_GRAPH:
		add_graph(timeline, record->field);
		break;
	case RECORD_OPERANDS:
		memory_foresee(timeline->memory, record);
		break;
	case RECORD_MARK:
		add_mark(timeline, record);
		break;
	case RECORD_MARK_TIME:
		timeline->tally.late_marks += !order_time_mark(timeline->order, record->serial,
							       device_time_limited(record->value),
							       time_limited(record->end_ns));
		break;
	case RECORD_LOSS:
		add_loss(timeline, record);
		break;
	case RECORD_GAP:
		timeline_add_gap(timeline);
		courier_send_record(timeline->courier, record);
		break;
	case RECORD_RANGE_NAME:
	case RECORD_RANGE_BEGIN ... RECORD_SITE:
		add_place(timeline, record);
		courier_send_record(timeline->courier, record);
		break;
	default:
		if (record->type < RECORD_LAUNCH)
			timeline->defined_bytes +=
				strlen(record->text) + record->pointer_count * sizeof(uint64_t);
		catalog_define(&timeline->catalog, record);
		courier_send_record(timeline->courier, record);
	}
}

void timeline_add(struct timeline *timeline, const struct record *record)
{
	timeline->tally.records++;
	if (record->type != RECORD_LAUNCH || !add_repeat(timeline, record))
		add_record(timeline, record);
	order_advance(timeline->order);
}

void timeline_finish(struct timeline *timeline)
{
	order_finish(timeline->order);
	timeline->tally.clock_error_ns = timeline->timing.clock_error_ns;
}

void tally_add(struct tally *sum, const struct tally *tally)
{
	sum->records += tally->records;
	sum->calls += tally->calls;
	sum->launch_calls += tally->launch_calls;
	sum->graph_launches += tally->graph_launches;
	sum->failed_calls += tally->failed_calls;
	sum->captured_calls += tally->captured_calls;
	sum->blind_calls += tally->blind_calls;
	sum->unknown_graph_launches += tally->unknown_graph_launches;
	sum->unseen_pauses += tally->unseen_pauses;
	sum->marks += tally->marks;
	sum->lost_marks += tally->lost_marks;
	sum->late_marks += tally->late_marks;
	sum->lost_records += tally->lost_records;
	sum->unhooked_entries += tally->unhooked_entries;
	sum->clock_error_ns = MAX(sum->clock_error_ns, tally->clock_error_ns);
}
