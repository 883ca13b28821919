#include "read/trace.h"

#include <string.h>

/* A call that did no work, or one operation with its call if that is known. */
struct item {
	const struct traced_call *call;
	const struct traced_op *op;
	bool first; /* of its call */
};

struct trace {
	struct source base;
	struct log_header header;
	struct log_damage damage;
	char *path;
	trace_loader *load;
	GStringChunk *texts;
	GArray *calls, *ops;
	GHashTable *device_names;

	GArray *items;
	size_t next_item;
	GHashTable *call_ids, *kernel_ids, *stream_ids, *device_ids;
	/* An item's record, after the definitions that it needs */
	struct record records[8];
	uint64_t fields[8][RECORD_FIELDS];
	size_t record_count, next_record;
};

const char *trace_intern(struct trace *trace, const char *text)
{
	return g_string_chunk_insert_const(trace->texts, text);
}

void trace_add_call(struct trace *trace, const struct traced_call *call)
{
	g_array_append_vals(trace->calls, call, 1);
}

void trace_add_op(struct trace *trace, const struct traced_op *op)
{
	g_array_append_vals(trace->ops, op, 1);
}

void trace_name_device(struct trace *trace, uint32_t ordinal, const char *name)
{
	g_hash_table_insert(trace->device_names, GUINT_TO_POINTER(ordinal),
			    (void *)trace_intern(trace, name));
}

void trace_set_cut_short(struct trace *trace)
{
	trace->damage.cut_short = true;
	trace->damage.closed = false;
}

static int64_t item_time(const struct item *item)
{
	return item->call ? item->call->begin_ns : item->op->start_ns;
}

static int item_compare(const void *first, const void *second)
{
	const struct item *a = first, *b = second;

	if (item_time(a) != item_time(b))
		return item_time(a) < item_time(b) ? -1 : 1;
	if (a->call != b->call)
		return (uintptr_t)a->call < (uintptr_t)b->call ? -1 : 1;
	if (!a->op || !b->op)
		return !b->op - !a->op;
	return (a->op->start_ns > b->op->start_ns) - (a->op->start_ns < b->op->start_ns);
}

static bool launches_graph(const struct traced_call *call)
{
	return strstr(call->name, "GraphLaunch");
}

static void put_in_order(struct trace *trace)
{
	g_autoptr(GHashTable) by_correlation = g_hash_table_new(NULL, NULL);
	bool *worked = g_new0(bool, trace->calls->len);
	struct traced_call *calls = (struct traced_call *)trace->calls->data;

	for (size_t i = 0; i < trace->calls->len; i++)
		if (calls[i].correlation)
			g_hash_table_insert(by_correlation, GSIZE_TO_POINTER(calls[i].correlation),
					    &calls[i]);
	for (size_t i = 0; i < trace->ops->len; i++) {
		struct item item = {.op = &g_array_index(trace->ops, struct traced_op, i)};

		item.call =
			g_hash_table_lookup(by_correlation, GSIZE_TO_POINTER(item.op->correlation));
		if (item.call)
			worked[item.call - calls] = !launches_graph(item.call);
		g_array_append_val(trace->items, item);
	}
	for (size_t i = 0; i < trace->calls->len; i++)
		if (!worked[i])
			g_array_append_vals(trace->items, &(struct item){.call = &calls[i]}, 1);
	g_free(worked);
	g_array_sort(trace->items, item_compare);

	struct item *items = (struct item *)trace->items->data;

	for (size_t i = 0; i < trace->items->len; i++)
		items[i].first = items[i].call && (!i || items[i - 1].call != items[i].call);
}

/* Returns its fields. */
static uint64_t *record_add(struct trace *trace, enum record_type type, const char *text)
{
	uint64_t *field = memset(trace->fields[trace->record_count], 0, sizeof(*trace->fields));

	trace->records[trace->record_count++] = (struct record){
		.type = type,
		.field = field,
		.field_count = RECORD_FIELDS,
		.text = text ? text : "",
	};
	return field;
}

/* True if the key is new. */
static bool id_for(GHashTable *ids, uint64_t key, uint64_t *id)
{
	*id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, GSIZE_TO_POINTER(key)));
	if (*id)
		return false;
	*id = g_hash_table_size(ids) + 1;
	return g_hash_table_insert(ids, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(*id));
}

static uint64_t name_id(struct trace *trace, GHashTable *ids, enum record_type type,
			const char *name)
{
	uint64_t id;

	if (id_for(ids, GPOINTER_TO_SIZE(name), &id))
		record_add(trace, type, name)[NAME_ID] = id;
	return id;
}

static uint64_t stream_id(struct trace *trace, const struct traced_op *op)
{
	uint64_t device, stream, *field;

	if (id_for(trace->device_ids, op->device, &device)) {
		field = record_add(
			trace, RECORD_DEVICE,
			g_hash_table_lookup(trace->device_names, GUINT_TO_POINTER(op->device)));
		field[DEVICE_ID] = device;
		field[DEVICE_ORDINAL] = op->device;
		field = record_add(trace, RECORD_CONTEXT, NULL);
		field[CONTEXT_ID] = field[CONTEXT_DEVICE] = device;
	}
	if (id_for(trace->stream_ids, device << 32 | op->stream, &stream)) {
		field = record_add(trace, RECORD_STREAM, NULL);
		field[STREAM_ID] = stream;
		field[STREAM_CONTEXT] = device;
		field[STREAM_KIND] = STREAM_NON_BLOCKING;
	}
	return stream;
}

static uint64_t *record_op(struct trace *trace, const struct traced_op *op)
{
	uint64_t stream = stream_id(trace, op);
	uint64_t kernel = op->type == RECORD_LAUNCH
				  ? name_id(trace, trace->kernel_ids, RECORD_KERNEL_NAME, op->name)
				  : 0;
	uint64_t *field = record_add(trace, op->type, NULL);

	field[CALL_STREAM] = stream;
	field[CALL_FLAGS] = FLAG_TIMED | (op->pageable ? FLAG_PAGEABLE : 0);
	if (op->type == RECORD_LAUNCH) {
		field[CALL_FLAGS] |= FLAG_OPAQUE;
		field[LAUNCH_KERNEL] = kernel;
		for (int axis = 0; axis < 3; axis++) {
			field[LAUNCH_GRID_X + axis] = op->grid[axis];
			field[LAUNCH_BLOCK_X + axis] = op->block[axis];
		}
	} else if (op->type == RECORD_COPY) {
		field[COPY_DIRECTION] = op->direction;
		field[COPY_BYTES] = op->bytes;
	} else {
		field[MEMSET_BYTES] = op->bytes;
	}
	trace->records[trace->record_count - 1].serial = op->start_ns;
	trace->records[trace->record_count - 1].value = op->duration_ns;
	return field;
}

static uint64_t *record_idle_call(struct trace *trace, const struct traced_call *call)
{
	enum record_type type = RECORD_CALL;
	uint64_t flags = 0;

	if (launches_graph(call)) {
		type = RECORD_GRAPH_LAUNCH;
		flags = FLAG_TIMED;
	} else if (strstr(call->name, "Launch") && strstr(call->name, "Kernel")) {
		/* Captured, or its kernel ran after the trace ended. */
		type = RECORD_LAUNCH;
		flags = FLAG_CAPTURED;
	} else if (strstr(call->name, "Synchronize")) {
		type = RECORD_SYNC;
	}

	uint64_t *field = record_add(trace, type, NULL);

	field[CALL_FLAGS] = flags;
	return field;
}

static void record_item(struct trace *trace, const struct item *item)
{
	const struct traced_call *call = item->call;

	trace->record_count = trace->next_record = 0;

	uint64_t name = call ? name_id(trace, trace->call_ids, RECORD_CALL_NAME, call->name) : 0;
	uint64_t *field =
		call && !item->op ? record_idle_call(trace, call) : record_op(trace, item->op);
	struct record *record = &trace->records[trace->record_count - 1];

	field[CALL_NAME] = name;
	field[CALL_FLAGS] |= item->first ? 0 : FLAG_PART;
	record->thread = call ? call->thread : 0;
	record->begin_ns = item_time(item);
	record->end_ns = call ? call->end_ns : record->begin_ns;
}

static const struct record *trace_next(struct source *source, GError **error)
{
	struct trace *trace = (struct trace *)source;

	if (trace->load) {
		if (!trace->load(trace, trace->path, error))
			return NULL;
		trace->load = NULL;
		put_in_order(trace);
	}
	if (trace->next_record == trace->record_count) {
		if (trace->next_item == trace->items->len)
			return NULL;
		record_item(trace, &g_array_index(trace->items, struct item, trace->next_item++));
	}
	return &trace->records[trace->next_record++];
}

static void trace_close(struct source *source)
{
	struct trace *trace = (struct trace *)source;

	g_free(trace->path);
	g_string_chunk_free(trace->texts);
	g_array_unref(trace->calls);
	g_array_unref(trace->ops);
	g_array_unref(trace->items);
	g_hash_table_unref(trace->device_names);
	g_hash_table_unref(trace->call_ids);
	g_hash_table_unref(trace->kernel_ids);
	g_hash_table_unref(trace->stream_ids);
	g_hash_table_unref(trace->device_ids);
	g_free(trace);
}

struct source *trace_source_new(const char *path, trace_loader *load)
{
	struct trace *trace = g_new0(struct trace, 1);

	trace->base =
		(struct source){trace_next, trace_close, &trace->header, &trace->damage, true};
	trace->damage.closed = true;
	trace->path = g_strdup(path);
	trace->load = load;
	trace->texts = g_string_chunk_new(65536);
	trace->calls = g_array_new(FALSE, FALSE, sizeof(struct traced_call));
	trace->ops = g_array_new(FALSE, FALSE, sizeof(struct traced_op));
	trace->items = g_array_new(FALSE, FALSE, sizeof(struct item));
	trace->device_names = g_hash_table_new(NULL, NULL);
	trace->call_ids = g_hash_table_new(NULL, NULL);
	trace->kernel_ids = g_hash_table_new(NULL, NULL);
	trace->stream_ids = g_hash_table_new(NULL, NULL);
	trace->device_ids = g_hash_table_new(NULL, NULL);
	return &trace->base;
}
