#include <string.h>

#include "error.h"
#include "read/decimal.h"
#include "read/formats.h"
#include "read/rocprof.h"
#include "read/vocabulary.h"
#include "json/walk.h"

#define AGENT_TYPE_GPU 2

/* Numbers come first, and are kept by place until their object ends. */
enum place {
	PID = 1,
	KIND,
	OPERATION,
	THREAD,
	CORRELATION,
	START,
	END,
	AGENT,
	SOURCE_AGENT,
	QUEUE,
	STREAM,
	KERNEL,
	BYTES,
	BLOCK_X,
	BLOCK_Y,
	BLOCK_Z,
	GRID_X,
	GRID_Y,
	GRID_Z,
	AGENT_TYPE,
	AGENT_INDEX,
	PROCESSORS,
	PCI_DOMAIN,
	PCI_LOCATION,
	BUS_BITS,
	MEMORY_CLOCK_MHZ,
	DIRECTION,
	NUMBERS,

	NAME = NUMBERS,
	FALLBACK_NAME,
	OPERATION_NAME,
	ARGUMENT_VALUE,
	HOST,
	PROCESSES,
	PROCESS,
	METADATA,
	NODE,
	AGENTS,
	IN_AGENT,
	BANKS,
	BANK,
	SYMBOLS,
	SYMBOL,
	STRINGS,
	KINDS,
	IN_KIND,
	OPERATIONS,
	MESSAGES,
	MESSAGE,
	RECORDS,
	DISPATCHES,
	DISPATCH,
	DISPATCH_INFO,
	COPIES,
	COPY,
	CALLS,
	CALL,
	ARGUMENTS,
	ARGUMENT,
	MARKERS,
	MARKER,
	IN_CORRELATION,
	IN_AGENT_ID,
	IN_SOURCE_ID,
	IN_QUEUE_ID,
	IN_STREAM_ID,
	IN_BLOCK,
	IN_GRID,
};

/* clang-format off */
#define RECORD_ROUTES(from) \
	{from, "kind", KIND}, {from, "operation", OPERATION}, {from, "thread_id", THREAD}, \
	{from, "correlation_id", IN_CORRELATION}, {from, "start_timestamp", START}, \
	{from, "end_timestamp", END}, {from, "stream_id", IN_STREAM_ID}

static const struct json_route routes[] = {
	{JSON_ROOT, ROCPROF_JSON_KEY, PROCESSES},
	{PROCESSES, NULL, PROCESS},
	{PROCESS, "metadata", METADATA}, {PROCESS, "agents", AGENTS}, {PROCESS, "strings", STRINGS},
	{PROCESS, "kernel_symbols", SYMBOLS}, {PROCESS, "buffer_records", RECORDS},
	{METADATA, "pid", PID}, {METADATA, "node", NODE},
	{NODE, "hostname", HOST},
	{AGENTS, NULL, IN_AGENT},
	{IN_AGENT, "id", IN_AGENT_ID}, {IN_AGENT, "type", AGENT_TYPE},
	{IN_AGENT, "logical_node_type_id", AGENT_INDEX}, {IN_AGENT, "cu_count", PROCESSORS},
	{IN_AGENT, "domain", PCI_DOMAIN}, {IN_AGENT, "location_id", PCI_LOCATION},
	{IN_AGENT, "product_name", NAME}, {IN_AGENT, "name", FALLBACK_NAME},
	{IN_AGENT, "mem_banks", BANKS},
	{BANKS, NULL, BANK},
	{BANK, "width", BUS_BITS}, {BANK, "mem_clk_max", MEMORY_CLOCK_MHZ},
	{BANK, "size_in_bytes", BYTES},
	{SYMBOLS, NULL, SYMBOL},
	{SYMBOL, "kernel_id", KERNEL}, {SYMBOL, "formatted_kernel_name", NAME},
	{SYMBOL, "kernel_name", FALLBACK_NAME}, {SYMBOL, "demangled_kernel_name", FALLBACK_NAME},
	{STRINGS, "buffer_records", KINDS}, {STRINGS, "marker_api", MESSAGES},
	{KINDS, NULL, IN_KIND},
	{IN_KIND, "operations", OPERATIONS},
	{OPERATIONS, NULL, OPERATION_NAME},
	{MESSAGES, NULL, MESSAGE},
	{MESSAGE, "key", CORRELATION}, {MESSAGE, "value", NAME},
	{RECORDS, "kernel_dispatch", DISPATCHES}, {RECORDS, "memory_copy", COPIES},
	{RECORDS, "hip_api", CALLS}, {RECORDS, "marker_api", MARKERS},
	{DISPATCHES, NULL, DISPATCH},
	RECORD_ROUTES(DISPATCH), {DISPATCH, "dispatch_info", DISPATCH_INFO},
	{DISPATCH_INFO, "agent_id", IN_AGENT_ID}, {DISPATCH_INFO, "queue_id", IN_QUEUE_ID},
	{DISPATCH_INFO, "kernel_id", KERNEL}, {DISPATCH_INFO, "workgroup_size", IN_BLOCK},
	{DISPATCH_INFO, "grid_size", IN_GRID},
	{COPIES, NULL, COPY},
	RECORD_ROUTES(COPY), {COPY, "dst_agent_id", IN_AGENT_ID},
	{COPY, "src_agent_id", IN_SOURCE_ID}, {COPY, "bytes", BYTES},
	{CALLS, NULL, CALL},
	RECORD_ROUTES(CALL), {CALL, "args", ARGUMENTS},
	{ARGUMENTS, NULL, ARGUMENT},
	{ARGUMENT, "name", NAME}, {ARGUMENT, "value", ARGUMENT_VALUE},
	{MARKERS, NULL, MARKER},
	RECORD_ROUTES(MARKER),
	{IN_CORRELATION, "internal", CORRELATION},
	{IN_AGENT_ID, "handle", AGENT},
	{IN_SOURCE_ID, "handle", SOURCE_AGENT},
	{IN_QUEUE_ID, "handle", QUEUE},
	{IN_STREAM_ID, "handle", STREAM},
	{IN_BLOCK, "x", BLOCK_X}, {IN_BLOCK, "y", BLOCK_Y}, {IN_BLOCK, "z", BLOCK_Z},
	{IN_GRID, "x", GRID_X}, {IN_GRID, "y", GRID_Y}, {IN_GRID, "z", GRID_Z},
};
/* clang-format on */

/* A record names what it did by numbers, whose tables may come after it. Until its process ends,
 * its `name` holds such a number. */
struct reader {
	struct trace *trace;
	struct traced_process *process;
	GHashTable *kernels, *operations, *messages; /* number -> name */
	GArray *copies;				     /* struct unnamed_copy */
	uint32_t kind_count, operation_count;

	int64_t number[NUMBERS];
	GString *name, *fallback_name;
};

struct unnamed_copy {
	struct traced_op op;
	uint32_t source_agent;
};

static void *operation_key(uint32_t kind, uint32_t operation)
{
	return GSIZE_TO_POINTER((uint64_t)kind << 32 | operation);
}

static const char *name_taken(struct reader *reader)
{
	const GString *name = reader->name->len ? reader->name : reader->fallback_name;

	return trace_intern(reader->trace, name->str, name->len);
}

/* Since ROCm 7 a call has its arguments, each as a name and then a text. */
static void take_argument(struct reader *reader, const char *text, size_t length)
{
	if (!strcmp(reader->name->str, "sizeBytes")) {
		reader->number[BYTES] = MAX(decimal_read(text, length, 0), 0);
	} else if (!strcmp(reader->name->str, "kind")) {
		g_autofree char *kind = g_strndup(text, length);

		reader->number[DIRECTION] = vocabulary_direction(kind);
	}
}

static bool take_value(void *data, int place, const char *text, size_t length)
{
	struct reader *reader = data;

	if (place < NUMBERS)
		reader->number[place] = MAX(decimal_read(text, length, 0), 0);
	else if (place == NAME || place == FALLBACK_NAME)
		g_string_append_len(
			g_string_truncate(place == NAME ? reader->name : reader->fallback_name, 0),
			text, length);
	else if (place == ARGUMENT_VALUE)
		take_argument(reader, text, length);
	else if (place == HOST)
		reader->trace->host = trace_intern(reader->trace, text, length);
	else if (place == OPERATION_NAME && trace_admit(reader->trace))
		g_hash_table_insert(reader->operations,
				    operation_key(reader->kind_count, reader->operation_count++),
				    (void *)trace_intern(reader->trace, text, length));
	return true;
}

static void take_open(void *data, int place)
{
	struct reader *reader = data;

	switch (place) {
	case PROCESS:
		reader->process = trace_process(reader->trace, reader->trace->processes->len, 0);
		reader->kind_count = 0;
		break;
	case IN_KIND:
		reader->operation_count = 0;
		break;
	case IN_AGENT:
	case SYMBOL:
	case MESSAGE:
	case DISPATCH:
	case COPY:
	case CALL:
	case MARKER:
		memset(reader->number, 0, sizeof(reader->number));
		g_string_truncate(reader->name, 0);
		g_string_truncate(reader->fallback_name, 0);
		break;
	default:
		break;
	}
}

static void add_agent(struct reader *reader)
{
	const int64_t *number = reader->number;

	if (number[AGENT_TYPE] != AGENT_TYPE_GPU)
		return;

	struct traced_device *device = traced_process_device(reader->process, number[AGENT]);

	device->name = name_taken(reader);
	device->field[DEVICE_ORDINAL] = number[AGENT_INDEX];
	device->field[DEVICE_PROCESSORS] = number[PROCESSORS];
	device->field[DEVICE_PCI_ADDRESS] =
		rocprof_pci_address(number[PCI_DOMAIN], number[PCI_LOCATION]);
	device->field[DEVICE_MEMORY_BYTES] = number[BYTES];
	device->field[DEVICE_MEMORY_BUS_BITS] = number[BUS_BITS];
	device->field[DEVICE_MEMORY_CLOCK_KHZ] = (uint32_t)number[MEMORY_CLOCK_MHZ] * 1000ULL;
}

static void add_op(struct reader *reader, enum record_type type)
{
	const int64_t *number = reader->number;
	struct traced_op op = {
		.type = type,
		.correlation = number[CORRELATION],
		.start_ns = number[START],
		.duration_ns = number[END] - number[START],
		.device = number[AGENT],
		.stream = rocprof_stream(number[STREAM], number[QUEUE]),
		.thread = number[THREAD],
	};

	if (!op.start_ns)
		op.duration_ns = -1;
	if (type == RECORD_COPY) {
		op.name = operation_key(number[KIND], number[OPERATION]);
		op.bytes = number[BYTES];
		op.inexact = !op.bytes;
		g_array_append_vals(reader->copies,
				    (&(struct unnamed_copy){op, number[SOURCE_AGENT]}), 1);
	} else {
		op.name = GSIZE_TO_POINTER(number[KERNEL]);
		for (int axis = 0; axis < 3; axis++) {
			op.grid[axis] = number[GRID_X + axis];
			op.block[axis] = number[BLOCK_X + axis];
		}
		traced_op_count_blocks(&op);
		g_array_append_val(reader->process->ops, op);
	}
}

static void add_call(struct reader *reader)
{
	const int64_t *number = reader->number;
	struct traced_call call = {
		.name = operation_key(number[KIND], number[OPERATION]),
		.correlation = number[CORRELATION],
		.begin_ns = number[START],
		.end_ns = MAX(number[START], number[END]),
		.thread = number[THREAD],
	};
	struct traced_op request = {
		.type = RECORD_COPY,
		.name = call.name,
		.correlation = call.correlation,
		.bytes = number[BYTES],
		.direction = number[DIRECTION],
	};

	g_array_append_val(reader->process->calls, call);
	if (request.bytes)
		g_array_append_val(reader->process->requests, request);
}

static void add_marker(struct reader *reader)
{
	const int64_t *number = reader->number;
	struct traced_range range = {
		.name = GSIZE_TO_POINTER(number[CORRELATION]),
		.begin_ns = number[START],
		.end_ns = number[END],
		.thread = number[THREAD],
	};

	g_array_append_val(reader->process->ranges, range);
}

static const char *name_for(GHashTable *names, const char *number)
{
	const char *name = g_hash_table_lookup(names, number);

	return name ? name : "";
}

static void name_calls(struct reader *reader)
{
	GArray *calls = reader->process->calls;
	size_t kept = 0;

	for (size_t i = 0; i < calls->len; i++) {
		struct traced_call call = g_array_index(calls, struct traced_call, i);

		call.name = name_for(reader->operations, call.name);
		if (vocabulary_vendor(call.name))
			g_array_index(calls, struct traced_call, kept++) = call;
	}
	g_array_set_size(calls, kept);
}

/* hipMemcpyDtoH and its like have the direction in their name. */
static void direct_requests(struct reader *reader)
{
	GArray *requests = reader->process->requests;

	for (size_t i = 0; i < requests->len; i++) {
		struct traced_op *request = &g_array_index(requests, struct traced_op, i);
		const char *call = name_for(reader->operations, g_steal_pointer(&request->name));

		if (!request->direction)
			request->direction = vocabulary_direction(call);
	}
}

static void name_ranges(struct reader *reader)
{
	struct traced_process *process = reader->process;
	g_autoptr(GArray) markers = process->ranges;

	process->ranges = g_array_new(FALSE, FALSE, sizeof(struct traced_range));
	for (size_t i = 0; i < markers->len; i++) {
		struct traced_range range = g_array_index(markers, struct traced_range, i);
		const char *name = name_for(reader->messages, range.name);

		if (*name)
			trace_add_annotation(reader->trace, process, name, strlen(name), range);
	}
}

static void finish_process(struct reader *reader)
{
	GArray *ops = reader->process->ops;

	for (size_t i = 0; i < ops->len; i++) {
		struct traced_op *op = &g_array_index(ops, struct traced_op, i);

		op->name = name_for(reader->kernels, op->name);
	}
	for (size_t i = 0; i < reader->copies->len; i++) {
		struct unnamed_copy *copy = &g_array_index(reader->copies, struct unnamed_copy, i);

		rocprof_place_copy(&copy->op, name_for(reader->operations, copy->op.name),
				   copy->source_agent, copy->op.device);
		g_array_append_val(ops, copy->op);
	}
	name_calls(reader);
	direct_requests(reader);
	name_ranges(reader);
	g_array_set_size(reader->copies, 0);
	g_hash_table_remove_all(reader->kernels);
	g_hash_table_remove_all(reader->messages);
	reader->process = NULL;
}

static bool take_close(void *data, int place)
{
	struct reader *reader = data;

	switch (place) {
	case METADATA:
		reader->process->pid = reader->number[PID];
		break;
	case IN_AGENT:
		add_agent(reader);
		break;
	case IN_KIND:
		reader->kind_count++;
		break;
	case SYMBOL:
		g_hash_table_insert(reader->kernels, GSIZE_TO_POINTER(reader->number[KERNEL]),
				    (void *)name_taken(reader));
		break;
	case MESSAGE:
		g_hash_table_insert(reader->messages, GSIZE_TO_POINTER(reader->number[CORRELATION]),
				    (void *)name_taken(reader));
		break;
	case DISPATCH:
	case COPY:
		add_op(reader, place == COPY ? RECORD_COPY : RECORD_LAUNCH);
		break;
	case CALL:
		add_call(reader);
		break;
	case MARKER:
		add_marker(reader);
		break;
	case PROCESS:
		finish_process(reader);
		break;
	default:
		return true;
	}
	return trace_admit(reader->trace);
}

bool rocprof_json_load(struct trace *trace, const char *path, GError **error)
{
	static const struct json_walker walker = {routes, G_N_ELEMENTS(routes), take_open,
						  take_value, take_close};
	g_autoptr(GHashTable) kernels = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) operations = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) messages = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) copies = g_array_new(FALSE, FALSE, sizeof(struct unnamed_copy));
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) fallback_name = g_string_new(NULL);
	struct reader reader = {
		.trace = trace,
		.kernels = kernels,
		.operations = operations,
		.messages = messages,
		.copies = copies,
		.name = name,
		.fallback_name = fallback_name,
	};
	enum json_outcome outcome = json_walk_file(path, &walker, &reader, trace->mending, error);

	if (reader.process)
		finish_process(&reader);
	trace->vendor = VENDOR_HIP;
	trace->cut_short = outcome == JSON_CUT_SHORT;
	return outcome != JSON_INVALID;
}
