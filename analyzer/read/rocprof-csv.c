/* rocprofv3 writes a file for each kind of record, with a prefix for the process. */
#include <string.h>

#include "error.h"
#include "read/csv.h"
#include "read/formats.h"
#include "read/rocprof.h"

/* The columns that any of the files has. */
enum column {
	START,
	END,
	CORRELATION,
	THREAD,
	PROCESS,
	GUID,
	FUNCTION,
	KERNEL_NAME,
	AGENT,
	QUEUE,
	STREAM,
	BLOCK_X,
	BLOCK_Y,
	BLOCK_Z,
	GRID_X,
	GRID_Y,
	GRID_Z,
	DIRECTION,
	SOURCE_AGENT,
	TARGET_AGENT,
	BYTES,
	AGENT_TYPE,
	NODE,
	PRODUCT_NAME,
	AGENT_NAME,
	PROCESSORS,
	DOMAIN, /* of an agent's PCI address, and of a call */
	PCI_LOCATION,
	COLUMNS,
};

static const char *const column_names[COLUMNS] = {
	"Start_Timestamp",
	"End_Timestamp",
	"Correlation_Id",
	"Thread_Id",
	"Process_Id",
	"Guid",
	"Function",
	"Kernel_Name",
	"Agent_Id",
	"Queue_Id",
	"Stream_Id",
	"Workgroup_Size_X",
	"Workgroup_Size_Y",
	"Workgroup_Size_Z",
	"Grid_Size_X",
	"Grid_Size_Y",
	"Grid_Size_Z",
	"Direction",
	"Source_Agent_Id",
	"Destination_Agent_Id",
	"Bytes",
	"Agent_Type",
	"Logical_Node_Id",
	"Product_Name",
	"Name",
	"Cu_Count",
	"Domain",
	"Location_Id",
};

struct reader {
	struct trace *trace;
	struct traced_process *process;
	uint32_t pid; /* as the files' names give it */
	struct csv *table;
	int column[COLUMNS];
	bool has_work;
	int64_t start_ns, end_ns; /* of the row */
	GArray *gpu_nodes;	  /* by the GPU's number among the GPUs */
};

typedef void row_reader(struct reader *reader);

static int64_t integer(const struct reader *reader, enum column column)
{
	return MAX(csv_integer(reader->table, reader->column[column]), 0);
}

static const char *text(const struct reader *reader, enum column column)
{
	return csv_text(reader->table, reader->column[column]);
}

static const char *interned(const struct reader *reader, enum column column)
{
	return trace_intern(reader->trace, text(reader, column), strlen(text(reader, column)));
}

/* "2" and "Agent 2" are a node; "GPU 0" counts the GPUs alone. */
static uint32_t agent(const struct reader *reader, enum column column)
{
	const char *name = text(reader, column), *digits = name + strcspn(name, "0123456789");
	uint32_t number = decimal_read(digits, strlen(digits), 0);

	if (g_str_has_prefix(name, "GPU") && number < reader->gpu_nodes->len)
		return g_array_index(reader->gpu_nodes, uint32_t, number);
	return number;
}

static void read_agent(struct reader *reader)
{
	uint32_t node = integer(reader, NODE);

	if (strcmp(text(reader, AGENT_TYPE), "GPU") != 0)
		return;

	struct traced_device *device = traced_process_device(reader->process, node);

	device->name = interned(reader, *text(reader, PRODUCT_NAME) ? PRODUCT_NAME : AGENT_NAME);
	device->field[DEVICE_ORDINAL] = g_hash_table_size(reader->process->devices) - 1;
	device->field[DEVICE_PROCESSORS] = integer(reader, PROCESSORS);
	device->field[DEVICE_PCI_ADDRESS] =
		rocprof_pci_address(integer(reader, DOMAIN), integer(reader, PCI_LOCATION));
	if (device->field[DEVICE_ORDINAL] == reader->gpu_nodes->len)
		g_array_append_val(reader->gpu_nodes, node);
}

static struct traced_op op_for(const struct reader *reader, enum record_type type)
{
	return (struct traced_op){
		.type = type,
		.correlation = integer(reader, CORRELATION),
		.start_ns = reader->start_ns,
		.duration_ns = reader->end_ns - reader->start_ns,
		.stream = rocprof_stream(integer(reader, STREAM), integer(reader, QUEUE)),
		.thread = integer(reader, THREAD),
	};
}

static void read_kernel(struct reader *reader)
{
	struct traced_op op = op_for(reader, RECORD_LAUNCH);

	op.name = interned(reader, KERNEL_NAME);
	op.device = agent(reader, AGENT);
	for (int axis = 0; axis < 3; axis++) {
		op.grid[axis] = integer(reader, GRID_X + axis);
		op.block[axis] = integer(reader, BLOCK_X + axis);
	}
	traced_op_count_blocks(&op);
	g_array_append_val(reader->process->ops, op);
}

static void read_copy(struct reader *reader)
{
	struct traced_op op = op_for(reader, RECORD_COPY);

	rocprof_place_copy(&op, text(reader, DIRECTION), agent(reader, SOURCE_AGENT),
			   agent(reader, TARGET_AGENT));
	op.bytes = integer(reader, BYTES);
	op.inexact = !op.bytes;
	g_array_append_val(reader->process->ops, op);
}

static void read_call(struct reader *reader)
{
	if (!vocabulary_vendor(text(reader, FUNCTION)))
		return;

	struct traced_call call = {
		.name = interned(reader, FUNCTION),
		.correlation = integer(reader, CORRELATION),
		.begin_ns = reader->start_ns,
		.end_ns = reader->end_ns,
		.thread = integer(reader, THREAD),
	};

	reader->process->pid = integer(reader, PROCESS);
	g_array_append_val(reader->process->calls, call);
}

static void read_marker(struct reader *reader)
{
	const char *name = text(reader, FUNCTION);

	/* The calls that only control the profiler are listed under their own names. */
	if (!g_str_has_prefix(name, "roctx"))
		trace_add_annotation(reader->trace, reader->process, name, strlen(name),
				     (struct traced_range){.begin_ns = reader->start_ns,
							   .end_ns = reader->end_ns,
							   .thread = integer(reader, THREAD)});
}

/* rocpd convert writes one file for both. */
static void read_region(struct reader *reader)
{
	(g_str_has_prefix(text(reader, DOMAIN), "MARKER") ? read_marker : read_call)(reader);
}

#define TIMES "Start_Timestamp", "End_Timestamp"

/* In the order in which they are read. */
static const struct member {
	const char *suffix;
	row_reader *read_row;
	const char *wanted[4];
} members[] = {
	{"agent_info.csv", read_agent, {"Agent_Type", "Logical_Node_Id"}},
	{"kernel_trace.csv", read_kernel, {"Kernel_Name", TIMES}},
	{"memory_copy_trace.csv", read_copy, {"Direction", TIMES}},
	{"hip_api_trace.csv", read_call, {"Function", TIMES}},
	{"marker_api_trace.csv", read_marker, {"Function", TIMES}},
	{"regions_trace.csv", read_region, {"Function", TIMES}},
};

static const struct member *const kernel_member = &members[1], *const copy_member = &members[2];

static bool read_times(struct reader *reader, GError **error)
{
	if (reader->column[START] == CSV_NO_COLUMN)
		return true;
	if (reader->column[AGENT] != CSV_NO_COLUMN && !*text(reader, AGENT))
		return csv_reject_row(reader->table, "it names no agent", error);
	if (!*text(reader, END))
		return csv_reject_row(reader->table, "it has no end", error);
	if (!csv_time(reader->table, reader->column[START], 0, &reader->start_ns, error) ||
	    !csv_time(reader->table, reader->column[END], 0, &reader->end_ns, error))
		return false;
	return reader->end_ns >= reader->start_ns ||
	       csv_reject_row(reader->table, "it ends before it starts", error);
}

static bool read_member(struct reader *reader, const struct member *member, const char *path,
			GError **error)
{
	g_autoptr(csv) table = csv_open(path, member->wanted, error);
	GError *cause = NULL;

	if (!table)
		return false;
	reader->table = table;
	for (int i = 0; i < COLUMNS; i++)
		reader->column[i] = csv_column(table, column_names[i]);
	trace_expect_file(reader->trace, path);
	while (csv_next(table, &cause) && trace_admit(reader->trace) &&
	       read_times(reader, &cause)) {
		/* A database of several processes becomes one set of files. */
		if (*text(reader, GUID))
			reader->process = trace_process(reader->trace,
							GPOINTER_TO_SIZE(interned(reader, GUID)),
							reader->pid);
		member->read_row(reader);
		reader->has_work |= reader->process->ops->len > 0;
	}
	reader->trace->cut_short |= csv_is_cut_short(table);
	reader->table = NULL;
	if (cause)
		g_propagate_error(error, cause);
	return !cause;
}

/* What comes before the suffix, if the file is named as a member is. */
static char *set_prefix(const char *path, const struct member **named)
{
	g_autofree char *plain =
		g_strndup(path, strlen(path) - (g_str_has_suffix(path, ".gz") ? 3 : 0));

	for (*named = members; *named < members + G_N_ELEMENTS(members); ++*named)
		if (g_str_has_suffix(plain, (*named)->suffix))
			return g_strndup(plain, strlen(plain) - strlen((*named)->suffix));
	return NULL;
}

/* NULL if the set has no such file. */
static char *member_path(const char *prefix, const struct member *member)
{
	static const char *const endings[] = {"", ".gz"};

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		g_autofree char *path = g_strconcat(prefix, member->suffix, endings[i], NULL);

		if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&path);
	}
	return NULL;
}

char *rocprof_csv_lead(const char *path)
{
	const struct member *named;
	g_autofree char *prefix = set_prefix(path, &named);

	if (!prefix)
		return NULL;
	if (named == kernel_member)
		return g_strdup(path);
	return member_path(prefix, kernel_member) ?: member_path(prefix, copy_member);
}

bool rocprof_csv_load(struct trace *trace, const char *path, GError **error)
{
	g_autoptr(GArray) gpu_nodes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	struct reader reader = {
		.trace = trace,
		.process = trace_process(trace, 0, 0),
		.gpu_nodes = gpu_nodes,
	};
	const struct member *named;
	g_autofree char *prefix = set_prefix(path, &named);

	trace->vendor = VENDOR_HIP;
	if (!prefix)
		return read_member(&reader, kernel_member, path, error);

	g_autofree char *name = g_path_get_basename(path);

	reader.process->pid = reader.pid = decimal_read(name, strcspn(name, "_"), 0);
	for (const struct member *member = members; member < members + G_N_ELEMENTS(members);
	     member++) {
		g_autofree char *file =
			member == named ? g_strdup(path) : member_path(prefix, member);

		if (file && !read_member(&reader, member, file, error))
			return false;
	}
	return reader.has_work || named == kernel_member ||
	       fail(error, "%s: its kernels would be in %s%s; record with --kernel-trace", path,
		    prefix, kernel_member->suffix);
}
