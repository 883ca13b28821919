#include "rig.h"
#include "gputap/order.h"

#define FIELDS (LAUNCH_GRID_Z + 1)
#define START_NS 1000000000
#define WEIGHT_BYTES 0x40000
#define ASIDE_THREADS 100

struct entry {
	int64_t begin_ns, end_ns, serial, value;
	uint64_t field[FIELDS], pointer;
	uint32_t type, thread;
};

void rig_init(struct rig *rig, enum view view, GRand *rand)
{
	*rig = (struct rig){
		.view = view,
		.rand = rand,
		.entries = g_array_new(FALSE, TRUE, sizeof(struct entry)),
		.truths = g_array_new(FALSE, FALSE, sizeof(struct truth)),
		.kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.graphs = g_hash_table_new(NULL, NULL),
	};
}

void rig_clear(struct rig *rig)
{
	g_array_unref(rig->entries);
	g_array_unref(rig->truths);
	g_hash_table_unref(rig->kernels);
	g_hash_table_unref(rig->graphs);
}

static uint64_t stream_id(const struct rig *rig, int stream)
{
	return 1 + rig->rank * STREAMS + stream;
}

static struct entry *entry_add(struct rig *rig, enum record_type type, int64_t begin_ns)
{
	g_array_set_size(rig->entries, rig->entries->len + 1);

	struct entry *entry = &g_array_index(rig->entries, struct entry, rig->entries->len - 1);

	entry->type = type;
	entry->begin_ns = entry->end_ns = begin_ns;
	entry->thread = rig->view == VIEW_DEVICE_ONLY ? 0 : 1 + rig->rank;
	return entry;
}

static struct entry *call_add(struct rig *rig, enum record_type type, int stream)
{
	struct entry *entry = entry_add(rig, type, rig->host_ns);

	entry->end_ns = rig->host_ns += pick(rig->rand, 2000, 5000);
	rig->host_ns += pick(rig->rand, 1000, 8000);
	entry->field[CALL_NAME] = rig->view != VIEW_DEVICE_ONLY;
	entry->field[CALL_STREAM] = stream_id(rig, stream);
	return entry;
}

void rig_start_rank(struct rig *rig, uint32_t rank)
{
	rig->rank = rank;
	rig->host_ns = rig->device_ns = rig->result_ns = rig->earlier_result_ns = START_NS + rank;
	entry_add(rig, RECORD_DEVICE, 0)->field[DEVICE_ID] = 1 + rank;

	uint64_t *field = entry_add(rig, RECORD_CONTEXT, 0)->field;

	field[CONTEXT_ID] = field[CONTEXT_DEVICE] = 1 + rank;
	for (int stream = 0; stream < STREAMS; stream++) {
		field = entry_add(rig, RECORD_STREAM, 0)->field;
		field[STREAM_ID] = stream_id(rig, stream);
		field[STREAM_CONTEXT] = 1 + rank;
		field[STREAM_KIND] = STREAM_NON_BLOCKING;
	}
}

/* Runs the entry's work no sooner than `ready_ns`, and returns its end. */
static int64_t run(struct rig *rig, struct entry *entry, int64_t ready_ns, int64_t ns)
{
	int64_t start_ns = MAX(ready_ns, entry->end_ns) + 1000;

	if (!rig_is_log(rig)) {
		entry->field[CALL_FLAGS] |= FLAG_TIMED;
		entry->serial = start_ns;
		entry->value = ns;
	}
	if (rig->view == VIEW_DEVICE_ONLY) {
		entry->field[CALL_FLAGS] |= FLAG_PART;
		entry->begin_ns = entry->end_ns = start_ns;
	}
	return start_ns + ns;
}

static uint64_t weight_address(const struct rig *rig, uint32_t weight)
{
	return ((uint64_t)(1 + rig->rank) << 40) + (uint64_t)weight * WEIGHT_BYTES;
}

static struct entry *copy_add(struct rig *rig, enum direction direction, uint64_t bytes, int stream)
{
	struct entry *entry = call_add(rig, RECORD_COPY, stream);

	entry->field[COPY_DIRECTION] = direction;
	entry->field[COPY_BYTES] = bytes;
	return entry;
}

void rig_load(struct rig *rig, uint32_t count)
{
	if (rig->view != VIEW_LOG)
		return;

	uint64_t *field = call_add(rig, RECORD_ALLOC, MAIN_STREAM)->field;

	field[MEMORY_ADDRESS] = weight_address(rig, 1);
	field[MEMORY_BYTES] = (uint64_t)count * WEIGHT_BYTES;
	field[MEMORY_DEVICE] = 1 + rig->rank;
	for (uint32_t weight = 1; weight <= count; weight++)
		copy_add(rig, DIRECTION_UPLOAD, WEIGHT_BYTES, MAIN_STREAM)->field[COPY_TO] =
			weight_address(rig, weight);
	rig_sync(rig, MAIN_STREAM);
	rig_idle(rig, 100000000);
}

static uint64_t kernel_id(struct rig *rig, const char *name)
{
	size_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(rig->kernels, name));

	if (!id) {
		id = g_hash_table_size(rig->kernels) + 1;
		g_hash_table_insert(rig->kernels, g_strdup(name), GSIZE_TO_POINTER(id));
	}
	return id;
}

/* Inside a graph there is no call. A log has the nodes of a new graph only. */
static struct entry *work_add(struct rig *rig, enum record_type type)
{
	if (!rig->graph)
		return call_add(rig, type, MAIN_STREAM);
	if (rig_is_log(rig) && !rig->graph_is_new)
		return NULL;

	struct entry *entry = entry_add(rig, type, rig->graph_ns);

	entry->field[CALL_FLAGS] = rig_is_log(rig) ? FLAG_NODE : FLAG_PART;
	entry->field[CALL_STREAM] = rig_is_log(rig) ? rig->graph : stream_id(rig, MAIN_STREAM);
	entry->serial = rig->graph_nodes++;
	entry->field[CALL_NAME] = rig->view != VIEW_DEVICE_ONLY;
	return entry;
}

static void work_run(struct rig *rig, struct entry *entry, int64_t ns)
{
	if (!entry || (rig->graph && rig_is_log(rig))) {
		rig->device_ns = MAX(rig->device_ns, rig->graph_ns) + 1000 + ns;
		return;
	}
	rig->device_ns = run(rig, entry, rig->device_ns, ns);
	if (rig->graph)
		entry->begin_ns = entry->end_ns = rig->graph_ns;
}

void rig_kernel(struct rig *rig, const char *name, struct dim grid, uint32_t weight)
{
	struct entry *entry = work_add(rig, RECORD_LAUNCH);

	grid = (struct dim){MAX(grid.x, 1), MAX(grid.y, 1), MAX(grid.z, 1)};
	work_run(rig, entry, 2000 + 8 * grid.x * grid.y * grid.z + (weight ? 8000 : 0));
	rig->stamp_ns = rig->graph ? rig->graph_ns : entry->begin_ns;
	if (!entry)
		return;
	entry->field[LAUNCH_KERNEL] = kernel_id(rig, name);
	if (!rig->graph || rig->view != VIEW_ROCM_TRACE) {
		entry->field[LAUNCH_GRID_X] = grid.x;
		entry->field[LAUNCH_GRID_Y] = grid.y;
		entry->field[LAUNCH_GRID_Z] = grid.z;
	}
	if (!rig_is_log(rig))
		entry->field[CALL_FLAGS] |= FLAG_OPAQUE;
	else if (weight && rig->view == VIEW_LOG)
		entry->pointer = weight_address(rig, weight);
}

void rig_upload(struct rig *rig, uint64_t bytes, int stream)
{
	struct entry *entry = copy_add(rig, DIRECTION_UPLOAD, bytes, stream);
	int64_t end_ns =
		run(rig, entry, stream == MAIN_STREAM ? rig->device_ns : 0, 1000 + bytes / 20);

	rig->device_ns = MAX(rig->device_ns, end_ns);
}

void rig_move(struct rig *rig, uint64_t bytes)
{
	struct entry *entry = work_add(rig, RECORD_COPY);

	work_run(rig, entry, 1500 + bytes / 500);
	if (entry) {
		entry->field[COPY_DIRECTION] = DIRECTION_ON_DEVICE;
		entry->field[COPY_BYTES] = bytes;
	}
}

static void event_add(struct rig *rig, enum record_type type, int stream, uint64_t handle)
{
	if (rig_is_log(rig))
		call_add(rig, type, stream)->field[EVENT_HANDLE] = 8 * stream_id(rig, 0) + handle;
}

void rig_read_back(struct rig *rig, uint64_t bytes, int stream)
{
	if (stream != MAIN_STREAM) {
		event_add(rig, RECORD_EVENT_RECORD, MAIN_STREAM, 0);
		event_add(rig, RECORD_EVENT_WAIT, stream, 0);
	}
	rig->earlier_result_ns = rig->result_ns;
	rig->result_ns =
		run(rig, copy_add(rig, DIRECTION_READ_BACK, bytes, stream),
		    MAX(rig->device_ns, rig->result_ns) + (stream == MAIN_STREAM ? 0 : 4000),
		    1000 + bytes / 20);
	if (stream == MAIN_STREAM)
		rig->device_ns = rig->result_ns;
}

void rig_read_back_aside(struct rig *rig, uint64_t bytes)
{
	int64_t host_ns = rig->host_ns;

	rig->host_ns = MAX(host_ns, rig->device_ns) + pick(rig->rand, 5000, 60000);

	struct entry *entry = copy_add(rig, DIRECTION_READ_BACK, bytes, SIDE_STREAM);

	rig->earlier_result_ns = rig->result_ns;
	rig->result_ns = run(rig, entry, 0, 1000 + bytes / 20);
	if (entry->thread) {
		entry->thread += ASIDE_THREADS;
		entry->field[CALL_FLAGS] |= FLAG_BLOCKING;
		entry->end_ns = rig->result_ns + 2000;
	}
	rig->host_ns = host_ns;
}

static void wait_until(struct rig *rig, int64_t until_ns, int stream, enum sync_scope scope)
{
	int64_t begin_ns = rig->host_ns;

	rig->host_ns = MAX(begin_ns, until_ns) + 3000;
	if (rig->view == VIEW_DEVICE_ONLY)
		return;

	struct entry *entry = entry_add(rig, RECORD_SYNC, begin_ns);

	entry->end_ns = rig->host_ns++;
	entry->field[CALL_NAME] = 1;
	entry->field[SYNC_SCOPE] = scope;
	if (rig_is_log(rig) && scope == SCOPE_STREAM)
		entry->field[CALL_STREAM] = stream_id(rig, stream);
}

void rig_sync(struct rig *rig, int stream)
{
	wait_until(rig, stream == MAIN_STREAM ? rig->device_ns : rig->result_ns, stream,
		   SCOPE_STREAM);
}

void rig_sync_earlier(struct rig *rig)
{
	wait_until(rig, rig->earlier_result_ns, MAIN_STREAM, SCOPE_EVENT);
}

void rig_host_work(struct rig *rig, int64_t ns)
{
	rig->host_ns += ns;
}

void rig_idle(struct rig *rig, int64_t ns)
{
	rig->host_ns = MAX(rig->host_ns, MAX(rig->device_ns, rig->result_ns)) + ns;
}

void rig_graph_begin(struct rig *rig, uint64_t key)
{
	void *handle = GSIZE_TO_POINTER(key << 4 | rig->rank);

	rig->graph = GPOINTER_TO_SIZE(g_hash_table_lookup(rig->graphs, handle));
	rig->graph_is_new = !rig->graph;
	rig->graph_nodes = 0;
	rig->graph_ns = rig->host_ns;
	if (rig->graph_is_new) {
		rig->graph = g_hash_table_size(rig->graphs) + 1;
		g_hash_table_insert(rig->graphs, handle, GSIZE_TO_POINTER(rig->graph));
	}
	if (rig->view == VIEW_DEVICE_ONLY)
		rig->graph_ns = MAX(rig->host_ns, rig->device_ns) + 1;
	if (!rig_is_log(rig))
		entry_add(rig, RECORD_GRAPH_LAUNCH, rig->graph_ns)->field[CALL_FLAGS] = FLAG_TIMED;
	else if (rig->graph_is_new)
		entry_add(rig, RECORD_GRAPH, rig->graph_ns)->field[GRAPH_ID] = rig->graph;
}

void rig_graph_end(struct rig *rig)
{
	if (rig_is_log(rig))
		call_add(rig, RECORD_GRAPH_LAUNCH, MAIN_STREAM)->field[GRAPH_LAUNCH_GRAPH] =
			rig->graph;
	else
		rig->host_ns += 12000;
	rig->graph = 0;
}

static int entry_compare(const void *first, const void *second)
{
	const struct entry *a = *(struct entry *const *)first, *b = *(struct entry *const *)second;

	if (a->begin_ns != b->begin_ns)
		return a->begin_ns < b->begin_ns ? -1 : 1;
	return ORDER(a, b);
}

void rig_play(struct rig *rig, struct timeline *timeline, int64_t first_ns, int64_t last_ns)
{
	g_autoptr(GPtrArray) order = g_ptr_array_sized_new(rig->entries->len);
	uint64_t field[RECORD_FIELDS] = {0};

	for (size_t i = 0; i < rig->entries->len; i++) {
		struct entry *entry = &g_array_index(rig->entries, struct entry, i);

		if (!entry->begin_ns || (entry->begin_ns >= first_ns && entry->begin_ns <= last_ns))
			g_ptr_array_add(order, entry);
	}
	g_ptr_array_sort(order, entry_compare);
	for (size_t i = 0; i < order->len; i++) {
		const struct entry *entry = order->pdata[i];

		memcpy(field, entry->field, sizeof(entry->field));
		timeline_add(timeline, &(struct record){
					       .type = entry->type,
					       .thread = entry->thread,
					       .begin_ns = entry->begin_ns,
					       .end_ns = entry->end_ns,
					       .serial = entry->serial,
					       .value = entry->value,
					       .field = field,
					       .field_count = RECORD_FIELDS,
					       .pointers = &entry->pointer,
					       .pointer_count = entry->pointer != 0,
					       .text = "",
				       });
	}
}
