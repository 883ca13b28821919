#include <string.h>

#include "error.h"
#include "read/decimal.h"
#include "read/formats.h"
#include "read/vocabulary.h"
#include "json/walk.h"

#define MODULE_PREFIX "nn.Module: "
/* Before 2022 annotations had the category of operators, and only these can be told from them. */
#define PROFILER_STEP_PREFIX "ProfilerStep#"

enum place {
	EVENTS = 1,
	EVENT,
	CATEGORY,
	NAME,
	START,
	DURATION,
	TID,
	ARGS,
	BLOCKS,
	GRID,
	GRID_AXIS,
	BLOCK,
	BLOCK_AXIS,
	PID,
	/* Plain numbers of an event, in the order that it has them */
	CORRELATION,
	STREAM,
	DEVICE,
	BYTES,
	COPY_KIND,
	EVENT_ID,
	RECORD_STREAM_ID,
	RECORD_CORRELATION,
	/* Outside the events */
	DEVICES,
	PROPERTIES,
	EPOCH,
	HOST,
	DISTRIBUTED,
	RANK,
	WORLD_SIZE,
	HIP_VERSION,
	CUDA_VERSION,
	PROPERTY, /* plus an enum device_field */
};

static const struct json_route routes[] = {
	{JSON_ROOT, NULL, EVENT},
	{JSON_ROOT, "traceEvents", EVENTS},
	{JSON_ROOT, "deviceProperties", DEVICES},
	{JSON_ROOT, "computeProperties", DEVICES},
	{JSON_ROOT, "distributedInfo", DISTRIBUTED},
	{JSON_ROOT, "baseTimeNanoseconds", EPOCH},
	{JSON_ROOT, "host_name", HOST},
	{JSON_ROOT, "hip_driver_version", HIP_VERSION},
	{JSON_ROOT, "cuda_driver_version", CUDA_VERSION},
	{EVENTS, NULL, EVENT},
	{EVENT, "cat", CATEGORY},
	{EVENT, "name", NAME},
	{EVENT, "pid", PID},
	{EVENT, "tid", TID},
	{EVENT, "ts", START},
	{EVENT, "dur", DURATION},
	{EVENT, "args", ARGS},
	{ARGS, "correlation", CORRELATION},
	{ARGS, "stream", STREAM},
	{ARGS, "device", DEVICE},
	{ARGS, "bytes", BYTES},
	{ARGS, "size", BYTES},
	{ARGS, "kind", COPY_KIND},
	{ARGS, "blocks", BLOCKS}, /* of gputap's own export, which has no grid */
	{ARGS, "grid", GRID},
	{ARGS, "block", BLOCK},
	{ARGS, "wait_on_cuda_event_id", EVENT_ID},
	{ARGS, "wait_on_stream", RECORD_STREAM_ID},
	{ARGS, "wait_on_cuda_event_record_corr_id", RECORD_CORRELATION},
	{GRID, NULL, GRID_AXIS},
	{BLOCK, NULL, BLOCK_AXIS},
	{DEVICES, NULL, PROPERTIES},
	{PROPERTIES, "id", DEVICE},
	{PROPERTIES, "name", NAME},
	{PROPERTIES, "totalGlobalMem", PROPERTY + DEVICE_MEMORY_BYTES},
	{PROPERTIES, "numSms", PROPERTY + DEVICE_PROCESSORS},
	{PROPERTIES, "memoryClockRate", PROPERTY + DEVICE_MEMORY_CLOCK_KHZ},
	{PROPERTIES, "memoryBusWidth", PROPERTY + DEVICE_MEMORY_BUS_BITS},
	{DISTRIBUTED, "rank", RANK},
	{DISTRIBUTED, "world_size", WORLD_SIZE},
};

enum category {
	CATEGORY_UNSEEN,
	CATEGORY_OTHER,
	CATEGORY_KERNEL,
	CATEGORY_COPY,
	CATEGORY_MEMSET,
	CATEGORY_CALL,
	CATEGORY_SYNC,
	CATEGORY_ANNOTATION,
	CATEGORY_PYTHON,
	CATEGORY_OPERATOR,
	CATEGORY_UNTIMED, /* work that gputap's own export does not draw kernel by kernel */
};

/* An event, or a device's properties. A number that it lacks is -1. */
struct event {
	enum category category;
	bool named;
	int64_t start_ns, duration_ns;
	int64_t pid, tid;
	union {
		struct {
			int64_t correlation, stream, device, bytes, copy_kind;
			int64_t event, record_stream, record_correlation;
		};
		int64_t numbers[RECORD_CORRELATION - CORRELATION + 1]; /* by place */
	};
	uint32_t grid[3], block[3];
};

struct reader {
	struct trace *trace;
	struct traced_process *process;
	bool has_events, has_untimed;
	uint64_t driver_version;

	struct event event;
	GString *name;
	unsigned axis;
	struct traced_device device;
};

static enum category category_for(const char *text, size_t length)
{
	static const struct {
		const char *name;
		enum category category;
	} known[] = {
		{"python_function", CATEGORY_PYTHON},
		{"cpu_op", CATEGORY_OPERATOR},
		{"kernel", CATEGORY_KERNEL},
		{"cuda_runtime", CATEGORY_CALL},
		{"cuda_driver", CATEGORY_CALL},
		{"gpu_memcpy", CATEGORY_COPY},
		{"gpu_memset", CATEGORY_MEMSET},
		{"cuda_sync", CATEGORY_SYNC},
		{"user_annotation", CATEGORY_ANNOTATION},
		{"Operator", CATEGORY_OPERATOR},
		{"Kernel", CATEGORY_KERNEL},
		{"Runtime", CATEGORY_CALL},
		{"Memcpy", CATEGORY_COPY},
		{"Memset", CATEGORY_MEMSET},
		{"gpu_bounds", CATEGORY_UNTIMED},
		{"gpu_graph", CATEGORY_UNTIMED},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (strlen(known[i].name) == length && !memcmp(known[i].name, text, length))
			return known[i].category;
	return CATEGORY_OTHER;
}

static bool has_prefix(const char *text, size_t length, const char *prefix)
{
	return length >= strlen(prefix) && !memcmp(text, prefix, strlen(prefix));
}

/* Most of a trace is Python's and PyTorch's functions, which are told from what matters by name. */
static bool event_keep(struct event *event, const char *name, size_t length)
{
	if ((event->category == CATEGORY_PYTHON && !has_prefix(name, length, MODULE_PREFIX)) ||
	    (event->category == CATEGORY_OPERATOR &&
	     !has_prefix(name, length, PROFILER_STEP_PREFIX)))
		event->category = CATEGORY_OTHER;
	return event->category != CATEGORY_OTHER;
}

/* -1 for what is no number, or a negative one. */
static int64_t number_for(const char *text, size_t length, int power)
{
	struct decimal number;
	int64_t value;

	return decimal_parse(text, length, &number) && decimal_scale(number, power, &value)
		       ? MAX(value, -1)
		       : -1;
}

/* A thread may be negative, or a word and a number, as in "stream 7". */
static int64_t thread_for(const char *text, size_t length)
{
	const char *space = memrchr(text, ' ', length);
	size_t skipped = space ? space + 1 - text : 0;

	return (uint32_t)decimal_read(text + skipped, length - skipped, 0);
}

static void take_fact(struct reader *reader, int place, const char *text, size_t length)
{
	struct trace *trace = reader->trace;
	int64_t number = number_for(text, length, 0);

	if (place == HOST) {
		trace->host = trace_intern(trace, text, length);
	} else if (number < 0) {
		return;
	} else if (place == EPOCH) {
		trace->epoch_ns = number;
	} else if (place == RANK) {
		trace->rank = number;
	} else if (place == WORLD_SIZE) {
		trace->world_size = number;
	} else if (place == HIP_VERSION || place == CUDA_VERSION) {
		trace->vendor = place == HIP_VERSION ? VENDOR_HIP : VENDOR_CUDA;
		reader->driver_version = number;
	} else if (place >= PROPERTY) {
		reader->device.field[place - PROPERTY] = number;
	}
}

/* SGLang merges its ranks' traces, and puts a label before each pid: "[TP01-PP00] 4242". */
static void take_pid(struct reader *reader, const char *text, size_t length)
{
	const char *end = length && *text == '[' ? memchr(text, ']', length) : NULL;

	reader->event.pid = end ? thread_for(text, length) : number_for(text, length, 0);
	if (end)
		reader->process = trace_merged_process(reader->trace, text, end - text);
}

static bool take_value(void *data, int place, const char *text, size_t length)
{
	struct reader *reader = data;
	struct event *event = &reader->event;

	switch (place) {
	case CATEGORY:
		event->category = category_for(text, length);
		return event->named ? event_keep(event, reader->name->str, reader->name->len)
				    : event->category != CATEGORY_OTHER;
	case NAME:
		if (!event_keep(event, text, length))
			return false;
		g_string_append_len(g_string_truncate(reader->name, 0), text, length);
		event->named = true;
		break;
	case START:
		event->start_ns = number_for(text, length, 3);
		break;
	case DURATION:
		event->duration_ns = number_for(text, length, 3);
		break;
	case PID:
		take_pid(reader, text, length);
		break;
	case TID:
		event->tid = thread_for(text, length);
		break;
	case BLOCKS:
		event->grid[0] = decimal_read(text, length, 0);
		event->grid[1] = event->grid[2] = 1;
		break;
	case GRID_AXIS:
	case BLOCK_AXIS:
		if (reader->axis < 3)
			(place == GRID_AXIS ? event->grid : event->block)[reader->axis++] =
				decimal_read(text, length, 0);
		break;
	default:
		if (place >= CORRELATION && place <= RECORD_CORRELATION)
			event->numbers[place - CORRELATION] = number_for(text, length, 0);
		else
			take_fact(reader, place, text, length);
	}
	return true;
}

static struct traced_op op_for(const struct event *event, enum record_type type)
{
	struct traced_op op = {
		.type = type,
		.correlation = MAX(event->correlation, 0),
		.start_ns = event->start_ns,
		.duration_ns = event->duration_ns,
		.device = event->device >= 0 ? event->device : MAX(event->pid, 0),
		.stream = event->stream >= 0 ? event->stream : MAX(event->tid, 0),
	};

	if (type == RECORD_LAUNCH) {
		memcpy(op.grid, event->grid, sizeof(op.grid));
		memcpy(op.block, event->block, sizeof(op.block));
	} else {
		op.bytes = MAX(event->bytes, 0);
		op.inexact = event->bytes < 0;
	}
	return op;
}

static void add_op(struct reader *reader, enum record_type type)
{
	struct traced_op op = op_for(&reader->event, type);
	const GString *name = reader->name;

	if (type == RECORD_LAUNCH) {
		op.name = trace_intern(reader->trace, name->str, name->len);
	} else if (type == RECORD_COPY) {
		op.direction = vocabulary_direction(name->str);
		op.pageable = strstr(name->str, "Pageable");
	}
	g_array_append_val(reader->process->ops, op);
}

/* On ROCm, it is the call that has the grid, the size and the true direction. */
static void add_request(struct reader *reader, const char *name)
{
	const struct event *event = &reader->event;
	struct traced_op request = op_for(event, vocabulary_call(name).type);

	if (request.type == RECORD_COPY)
		request.direction = vocabulary_copy_kind(event->copy_kind);
	else if (vocabulary_counts_work_items(name))
		traced_op_count_blocks(&request);
	g_array_append_val(reader->process->requests, request);
}

static void add_call(struct reader *reader)
{
	const struct event *event = &reader->event;
	struct traced_call call = {
		.name = trace_intern(reader->trace, reader->name->str, reader->name->len),
		.correlation = MAX(event->correlation, 0),
		.begin_ns = event->start_ns,
		.end_ns = event->start_ns + event->duration_ns,
		.thread = MAX(event->tid, 0),
	};

	g_array_append_val(reader->process->calls, call);
	if (!reader->process->pid)
		reader->process->pid = MAX(event->pid, 0);
	if (event->grid[0] || event->bytes >= 0)
		add_request(reader, call.name);
}

static void add_target(struct reader *reader, int64_t correlation, int64_t stream)
{
	const struct event *event = &reader->event;
	struct traced_target target = {
		.correlation = correlation,
		.event = event->event >= 0 ? event->event + 1 : 0,
		.device = MAX(event->device, 0),
		.stream = stream,
		.has_stream = stream >= 0 && stream < UINT32_MAX,
	};

	if (correlation > 0)
		g_array_append_val(reader->process->targets, target);
}

static void add_range(struct reader *reader)
{
	const struct event *event = &reader->event;
	const GString *name = reader->name;
	struct traced_range range = {
		.begin_ns = event->start_ns,
		.end_ns = event->start_ns + event->duration_ns,
		.thread = MAX(event->tid, 0),
		.kind = RANGE_MODULE,
	};

	if (event->category != CATEGORY_PYTHON) {
		trace_add_annotation(reader->trace, reader->process, name->str, name->len, range);
	} else if (event->named && event->duration_ns) {
		range.name = trace_intern(reader->trace, name->str + strlen(MODULE_PREFIX),
					  name->len - strlen(MODULE_PREFIX));
		g_array_append_val(reader->process->ranges, range);
	}
}

static void finish_event(struct reader *reader)
{
	struct event *event = &reader->event;

	if (event->category <= CATEGORY_OTHER)
		return;
	/* CUPTI gives a time of 0 to work that it could not time. */
	if (event->start_ns < 0 || (!event->start_ns && !event->duration_ns))
		event->duration_ns = -1;
	if (event->duration_ns < 0 && event->category > CATEGORY_MEMSET)
		return;
	switch (event->category) {
	case CATEGORY_KERNEL:
		add_op(reader, vocabulary_kernel_type(reader->name->str));
		break;
	case CATEGORY_COPY:
		add_op(reader, RECORD_COPY);
		break;
	case CATEGORY_MEMSET:
		add_op(reader, RECORD_MEMSET);
		break;
	case CATEGORY_CALL:
		add_call(reader);
		break;
	case CATEGORY_SYNC:
		add_target(reader, event->correlation, event->stream);
		add_target(reader, event->record_correlation, event->record_stream);
		break;
	default:
		add_range(reader);
	}
}

static void finish_device(struct reader *reader)
{
	uint32_t number = reader->event.device >= 0 ? (uint32_t)reader->event.device
						    : g_hash_table_size(reader->process->devices);

	reader->device.name = trace_intern(reader->trace, reader->name->str, reader->name->len);
	reader->device.field[DEVICE_ORDINAL] = number;
	*traced_process_device(reader->process, number) = reader->device;
}

static void take_open(void *data, int place)
{
	static const struct event blank = {
		.start_ns = -1,
		.duration_ns = -1,
		.pid = -1,
		.tid = -1,
		.numbers = {-1, -1, -1, -1, -1, -1, -1, -1},
	};
	struct reader *reader = data;

	reader->axis = 0;
	reader->has_events |= place == EVENTS || place == EVENT;
	if (place == PROPERTIES)
		reader->device = (struct traced_device){0};
	if (place == EVENT || place == PROPERTIES) {
		reader->event = blank;
		g_string_truncate(reader->name, 0);
	}
}

static bool take_close(void *data, int place)
{
	struct reader *reader = data;

	if (place == EVENT && reader->event.category == CATEGORY_UNTIMED) {
		reader->has_untimed = true;
		return false;
	}

	bool kept = reader->event.category > CATEGORY_OTHER || reader->trace->merged;

	if ((place == PROPERTIES || (place == EVENT && kept)) && !trace_admit(reader->trace))
		return false;
	if (place == EVENT)
		finish_event(reader);
	else if (place == PROPERTIES)
		finish_device(reader);
	return !reader->trace->surveying || reader->trace->world_size < 2 ||
	       !reader->process->ops->len;
}

static void set_driver_version(G_GNUC_UNUSED void *number, void *device, void *version)
{
	((struct traced_device *)device)->field[DEVICE_DRIVER_VERSION] = *(uint64_t *)version;
}

bool kineto_load(struct trace *trace, const char *path, GError **error)
{
	static const struct json_walker walker = {routes, G_N_ELEMENTS(routes), take_open,
						  take_value, take_close};
	g_autoptr(GString) name = g_string_new(NULL);
	struct reader reader = {
		.trace = trace, .process = trace_process(trace, 0, 0), .name = name};
	enum json_outcome outcome = json_walk_file(path, &walker, &reader, trace->mending, error);

	if (outcome == JSON_INVALID)
		return false;
	if (reader.has_untimed)
		return fail(error,
			    "%s: exported from a log in which not every kernel was timed; give the "
			    "log itself",
			    path);
	trace->cut_short = outcome == JSON_CUT_SHORT;
	if (!reader.has_events && !trace->cut_short)
		return fail_no_trace(error, "%s: neither a gputap log nor a PyTorch profiler trace",
				     path);
	for (size_t i = 0; i < trace->processes->len; i++)
		traced_process_describe_unlisted(trace->processes->pdata[i]);
	g_hash_table_foreach(reader.process->devices, set_driver_version, &reader.driver_version);
	return true;
}
