/* Nsight Systems' SQLite export. It leaves out the tables that would be empty. */
#include <string.h>

#include "error.h"
#include "read/sqlite-trace.h"
#include "read/vocabulary.h"

#define ACTIVITY "CUPTI_ACTIVITY_KIND_"
/* A global id is a machine, then a process and a thread of this many bits each. */
#define ID_BITS 24
#define ID_MASK ((1 << ID_BITS) - 1)
#define NOT_READY 600 /* in both CUDA APIs */
#define MEMORY_KIND_PAGEABLE 0
#define MOST_GPUS 256

/* What every table of device work starts with. */
#define OP_COLUMNS "globalPid correlationId start end deviceId streamId"
enum { OP_PROCESS, OP_CORRELATION, OP_START, OP_END, OP_DEVICE, OP_STREAM, OP_OWN };

struct gpu {
	int64_t id, ordinal; /* the second is -1 if it is not known */
	struct traced_device device;
};

struct reader {
	struct trace *trace;
	struct database *db;
	struct database_strings *strings;
	GHashTable *call_names; /* as in the file -> without its version */
	GArray *gpus;
	bool one_process; /* the kernels do not say whose they are */
	int64_t last_ns;
};

static struct traced_process *process_for(struct reader *reader, sqlite3_stmt *row, int column)
{
	uint64_t key = (uint64_t)sqlite3_column_int64(row, column) >> ID_BITS;

	return trace_process(reader->trace, reader->one_process ? 0 : key, key & ID_MASK);
}

static void add_op(struct reader *reader, sqlite3_stmt *row, struct traced_op op)
{
	op.correlation = MAX(database_integer(row, OP_CORRELATION), 0);
	op.start_ns = database_integer(row, OP_START);
	op.duration_ns = database_integer(row, OP_END) - op.start_ns;
	op.device = database_integer(row, OP_DEVICE);
	op.stream = database_integer(row, OP_STREAM);
	if (database_is_null(row, OP_START))
		op.duration_ns = -1;
	reader->last_ns = MAX(reader->last_ns, op.start_ns + op.duration_ns);
	g_array_append_val(process_for(reader, row, OP_PROCESS)->ops, op);
}

static void take_kernel(void *data, sqlite3_stmt *row)
{
	struct reader *reader = data;
	struct traced_op op = {
		.type = RECORD_LAUNCH,
		.name = database_string(reader->strings, database_integer(row, OP_OWN)),
	};

	for (int axis = 0; axis < 3; axis++) {
		op.grid[axis] = database_integer(row, OP_OWN + 1 + axis);
		op.block[axis] = database_integer(row, OP_OWN + 4 + axis);
	}
	add_op(reader, row, op);
}

static struct traced_op sized_op(sqlite3_stmt *row, enum record_type type)
{
	return (struct traced_op){
		.type = type,
		.bytes = MAX(database_integer(row, OP_OWN), 0),
		.inexact = database_is_null(row, OP_OWN),
	};
}

static bool is_pageable(sqlite3_stmt *row, int column)
{
	return !database_is_null(row, column) &&
	       database_integer(row, column) == MEMORY_KIND_PAGEABLE;
}

static void take_copy(void *data, sqlite3_stmt *row)
{
	/* By ENUM_CUDA_MEMCPY_OPER. The last three are migrations of unified memory. */
	static const uint8_t directions[] = {
		DIRECTION_UNKNOWN,   DIRECTION_UPLOAD,	  DIRECTION_READ_BACK, DIRECTION_UPLOAD,
		DIRECTION_READ_BACK, DIRECTION_ON_DEVICE, DIRECTION_ON_DEVICE, DIRECTION_ON_DEVICE,
		DIRECTION_ON_DEVICE, DIRECTION_ON_HOST,	  DIRECTION_PEER,      DIRECTION_UPLOAD,
		DIRECTION_READ_BACK, DIRECTION_PEER,
	};
	struct traced_op op = sized_op(row, RECORD_COPY);
	uint64_t kind = database_integer(row, OP_OWN + 1);

	op.direction = kind < G_N_ELEMENTS(directions) ? directions[kind] : DIRECTION_UNKNOWN;
	op.pageable = is_pageable(row, OP_OWN + 2) || is_pageable(row, OP_OWN + 3);
	add_op(data, row, op);
}

static void take_memset(void *data, sqlite3_stmt *row)
{
	add_op(data, row, sized_op(row, RECORD_MEMSET));
}

static void take_graph(void *data, sqlite3_stmt *row)
{
	add_op(data, row,
	       (struct traced_op){.type = RECORD_GRAPH_LAUNCH,
				  .graph = database_integer(row, OP_OWN)});
}

/* "cudaMemcpy_v3020" is cudaMemcpy, as of version 3.2; "cuMemAlloc_v2" is a name. */
static const char *call_name(struct reader *reader, const char *full)
{
	const char *name = g_hash_table_lookup(reader->call_names, full);

	if (name)
		return name;

	const char *version = g_strrstr(full, "_v");
	bool versioned = version && strspn(version + 2, "0123456789") >= 4;

	name = trace_intern(reader->trace, full,
			    versioned ? (size_t)(version - full) : strlen(full));
	g_hash_table_insert(reader->call_names, (void *)full, (void *)name);
	return name;
}

static void take_call(void *data, sqlite3_stmt *row)
{
	struct reader *reader = data;
	int64_t result = database_integer(row, 5);
	struct traced_call call = {
		.name = call_name(reader,
				  database_string(reader->strings, database_integer(row, 4))),
		.correlation = MAX(database_integer(row, 1), 0),
		.begin_ns = database_integer(row, 2),
		.end_ns = MAX(database_integer(row, 2), database_integer(row, 3)),
		.thread = sqlite3_column_int64(row, 0) & ID_MASK,
	};

	if (result && result != NOT_READY)
		call.flags = FLAG_FAILED;
	else if (!database_is_null(row, 5) && strstr(call.name, "Query") &&
		 vocabulary_call(call.name).type == RECORD_SYNC)
		call.flags = FLAG_QUERY | (result ? FLAG_NOT_READY : 0);
	reader->last_ns = MAX(reader->last_ns, call.end_ns);
	g_array_append_val(process_for(reader, row, 0)->calls, call);
}

/* An id that does not apply is all ones. */
static bool has_id(sqlite3_stmt *row, int column)
{
	return !database_is_null(row, column) &&
	       (uint64_t)database_integer(row, column) < UINT32_MAX;
}

static void take_target(void *data, sqlite3_stmt *row)
{
	struct traced_target target = {
		.correlation = MAX(database_integer(row, 1), 0),
		.device = database_integer(row, 2),
		.stream = database_integer(row, 3),
		.has_stream = has_id(row, 3),
		.event = has_id(row, 4) ? database_integer(row, 4) + 1 : 0,
	};

	g_array_append_val(process_for(data, row, 0)->targets, target);
}

static void take_range(void *data, sqlite3_stmt *row)
{
	/* By ENUM_NSYS_EVENT_TYPE: pushed and popped, or started and ended. The rest are marks and
	 * names. */
	enum { PUSH_POP = 59, START_END = 60, TOOLS_PUSH_POP = 70, TOOLS_START_END = 71 };
	struct reader *reader = data;
	int64_t type = database_integer(row, 3);
	bool open = database_is_null(row, 2);

	if (database_is_null(row, 3) ? open
				     : type != PUSH_POP && type != START_END &&
					       type != TOOLS_PUSH_POP && type != TOOLS_START_END)
		return;

	const char *name = database_is_null(row, 5)
				   ? (const char *)sqlite3_column_text(row, 4)
				   : database_string(reader->strings, database_integer(row, 5));
	struct traced_range range = {
		.begin_ns = database_integer(row, 1),
		.end_ns = open ? reader->last_ns : database_integer(row, 2),
		.thread = sqlite3_column_int64(row, 0) & ID_MASK,
	};

	if (name)
		trace_add_annotation(reader->trace, process_for(reader, row, 0), name, strlen(name),
				     range);
}

/* Of "0000:3b:00.0"; 0 for anything else. */
static uint64_t pci_address(const char *location)
{
	g_auto(GStrv) parts = g_strsplit_set(location, ":.", 5);
	uint64_t number[3];

	if (g_strv_length(parts) != 4)
		return 0;
	for (int i = 0; i < 3; i++)
		number[i] = (uint32_t)g_ascii_strtoull(parts[i], NULL, 16);
	return number[0] << 16 | number[1] << 8 | number[2] << 3;
}

static void take_gpu(void *data, sqlite3_stmt *row)
{
	struct reader *reader = data;
	struct gpu gpu = {
		.id = database_integer(row, 0),
		.ordinal = database_is_null(row, 1) ? -1 : database_integer(row, 1),
		.device.name = database_text(reader->db, row, 2),
	};

	gpu.device.field[DEVICE_PCI_ADDRESS] = pci_address(database_text(reader->db, row, 3));
	gpu.device.field[DEVICE_MEMORY_BYTES] = MAX(database_integer(row, 4), 0);
	gpu.device.field[DEVICE_MEMORY_BYTES_PER_S] = MAX(database_integer(row, 5), 0);
	gpu.device.field[DEVICE_PROCESSORS] = MAX(database_integer(row, 6), 0);
	if (reader->gpus->len < MOST_GPUS)
		g_array_append_val(reader->gpus, gpu);
}

/* For the process with this pid, or for all if that is 0. */
static void assign_gpu(struct reader *reader, const struct gpu *gpu, uint32_t pid, uint32_t ordinal)
{
	for (size_t i = 0; i < reader->trace->processes->len; i++) {
		struct traced_process *process = reader->trace->processes->pdata[i];

		if (pid && pid != process->pid)
			continue;

		struct traced_device *device = traced_process_device(process, ordinal);

		*device = gpu->device;
		device->field[DEVICE_ORDINAL] = ordinal;
	}
}

/* CUDA_VISIBLE_DEVICES gives each process its own numbers for the GPUs. */
static void take_visible_gpu(void *data, sqlite3_stmt *row)
{
	struct reader *reader = data;

	for (size_t i = 0; i < reader->gpus->len; i++) {
		const struct gpu *gpu = &g_array_index(reader->gpus, struct gpu, i);

		if (gpu->id == database_integer(row, 0) &&
		    (uint64_t)database_integer(row, 1) < MOST_GPUS) {
			assign_gpu(reader, gpu, database_integer(row, 2), database_integer(row, 1));
			return;
		}
	}
}

/* Early in 2021 there was only the second table, whose bandwidth is in no documented unit. */
static void read_gpus(struct reader *reader)
{
	const char *table = database_has_table(reader->db, "TARGET_INFO_GPU")
				    ? "TARGET_INFO_GPU"
				    : "TARGET_INFO_CUDA_GPU";

	database_scan(reader->db, table,
		      "id|deviceId cuDevice name busLocation totalMemory|globalMemorySize "
		      "memoryBandwidth smCount|numMultiprocessors",
		      take_gpu, reader);
	for (size_t i = 0; i < reader->gpus->len; i++) {
		const struct gpu *gpu = &g_array_index(reader->gpus, struct gpu, i);

		assign_gpu(reader, gpu, 0, gpu->ordinal < 0 ? gpu->id : gpu->ordinal);
	}
	database_scan(reader->db, "TARGET_INFO_CUDA_DEVICE", "gpuId cudaId pid", take_visible_gpu,
		      reader);
}

static void take_epoch(void *data, sqlite3_stmt *row)
{
	((struct reader *)data)->trace->epoch_ns = MAX(database_integer(row, 0), 0);
}

static void take_setting(void *data, sqlite3_stmt *row)
{
	struct reader *reader = data;

	if (!g_strcmp0((const char *)sqlite3_column_text(row, 0), "Hostname"))
		reader->trace->host = database_text(reader->db, row, 1);
}

void nsys_sqlite_read(struct trace *trace, struct database *db)
{
	static const struct {
		const char *table, *columns;
		database_row *take;
	} tables[] = {
		{ACTIVITY "KERNEL",
		 OP_COLUMNS
		 " demangledName|mangledName|shortName gridX gridY gridZ blockX blockY blockZ",
		 take_kernel},
		{ACTIVITY "MEMCPY", OP_COLUMNS " bytes copyKind srcKind dstKind", take_copy},
		{ACTIVITY "MEMSET", OP_COLUMNS " bytes", take_memset},
		{ACTIVITY "GRAPH_TRACE", OP_COLUMNS " graphExecId|graphId", take_graph},
		{ACTIVITY "RUNTIME", "globalTid correlationId start end nameId returnValue",
		 take_call},
		{ACTIVITY "SYNCHRONIZATION", "globalPid correlationId deviceId streamId eventId",
		 take_target},
		{ACTIVITY "CUDA_EVENT", "globalPid correlationId deviceId streamId eventId",
		 take_target},
		{"NVTX_EVENTS", "globalTid start end eventType text textId", take_range},
		{"TARGET_INFO_SESSION_START_TIME", "utcEpochNs", take_epoch},
		{"TARGET_INFO_SYSTEM_ENV", "name value", take_setting},
	};
	g_autoptr(GHashTable) call_names = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) gpus = g_array_new(FALSE, FALSE, sizeof(struct gpu));
	struct reader reader = {
		.trace = trace,
		.db = db,
		.strings = database_strings(db, "StringIds", "value"),
		.call_names = call_names,
		.gpus = gpus,
		.one_process = database_has_table(db, ACTIVITY "KERNEL") &&
			       !database_has_column(db, ACTIVITY "KERNEL", "globalPid"),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		database_scan(db, tables[i].table, tables[i].columns, tables[i].take, &reader);
	read_gpus(&reader);
	if (database_has_table(db, ACTIVITY "GRAPH_TRACE"))
		note(trace->notes, "its graphs were timed as wholes; nsys profile "
				   "--cuda-graph-trace=node shows their kernels");
	trace->vendor = VENDOR_CUDA;
}
