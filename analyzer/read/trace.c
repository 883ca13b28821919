#include "read/trace.h"

#include <string.h>
#include <sys/stat.h>

#include "error.h"
#include "json/json.h"

/* A day. Tracers give longer times to work of which they missed the start. */
#define DURATION_LIMIT_NS (86400 * (int64_t)1000000000)
#define PROCESS_LIMIT 4096
/* Besides one for each byte of the files. Packed as well as can be, a real one takes five bytes. */
#define FREE_ENTRIES 262144

static void process_free(void *data)
{
	struct traced_process *process = data;

	traced_process_drop(process);
	g_hash_table_unref(process->devices);
	g_free(process);
}

void traced_process_drop(struct traced_process *process)
{
	g_clear_pointer(&process->calls, g_array_unref);
	g_clear_pointer(&process->ops, g_array_unref);
	g_clear_pointer(&process->targets, g_array_unref);
	g_clear_pointer(&process->ranges, g_array_unref);
	g_clear_pointer(&process->requests, g_array_unref);
}

struct trace *trace_new(void)
{
	struct trace *trace = g_new(struct trace, 1);

	*trace = (struct trace){
		.processes = g_ptr_array_new_with_free_func(process_free),
		.notes = g_ptr_array_new_with_free_func(g_free),
		.rank = -1,
		.room = FREE_ENTRIES,
		.texts = g_string_chunk_new(65536),
		.scratch = g_string_new(NULL),
		.by_key = g_hash_table_new(NULL, NULL),
	};
	return trace;
}

void trace_free(struct trace *trace)
{
	g_ptr_array_unref(trace->processes);
	g_ptr_array_unref(trace->notes);
	g_string_chunk_free(trace->texts);
	g_string_free(trace->scratch, TRUE);
	g_hash_table_unref(trace->by_key);
	g_free(trace);
}

/* As vLLM, SGLang and launchers' scripts write it: "rank-3", "rank3", "TP-3". */
static int64_t rank_in_name(const char *path)
{
	g_autofree char *name = g_path_get_basename(path);
	g_auto(GStrv) parts = g_regex_split_simple(
		"(?<![a-zA-Z])(?:[Rr]ank[-_]?|TP-)([0-9]{1,6})(?![0-9])", name, G_REGEX_RAW, 0);

	return g_strv_length(parts) > 1 ? g_ascii_strtoll(parts[1], NULL, 10) : -1;
}

/* If the mended file is no better, the first flaw is the one to tell. */
static bool load_mended(struct trace *trace, trace_loader *load, const char *path,
			const GError *flaw)
{
	g_ptr_array_set_size(trace->processes, 0);
	g_hash_table_remove_all(trace->by_key);
	g_ptr_array_set_size(trace->notes, 0);
	trace->mending = true;
	trace_expect_file(trace, path);
	note(trace->notes, "%s; it was read all the same",
	     flaw->message + strlen(path) + strlen(": "));
	return load(trace, path, NULL) && (!trace->cut_short || trace->surveying);
}

static void drop_untimed(struct trace *trace)
{
	size_t dropped = 0;

	for (size_t i = 0; i < trace->processes->len; i++) {
		GArray *all = ((struct traced_process *)trace->processes->pdata[i])->ops;
		struct traced_op *ops = (struct traced_op *)all->data;
		size_t kept = 0;

		for (size_t j = 0; j < all->len; j++)
			if (ops[j].duration_ns >= 0 && ops[j].duration_ns <= DURATION_LIMIT_NS)
				ops[kept++] = ops[j];
		dropped += all->len - kept;
		g_array_set_size(all, kept);
	}
	if (dropped)
		note(trace->notes, "%zu GPU operations have no valid time, and are left out",
		     dropped);
}

void trace_expect_file(struct trace *trace, const char *path)
{
	struct stat status;

	if (stat(path, &status) == 0)
		trace->room += status.st_size;
}

bool trace_admit(struct trace *trace)
{
	return --trace->room >= 0 && trace->processes->len <= PROCESS_LIMIT;
}

static bool check_limits(const struct trace *trace, const char *path, GError **error)
{
	if (trace->processes->len > PROCESS_LIMIT)
		return fail(error, "%s: has over %d processes", path, PROCESS_LIMIT);
	return trace->room >= 0 ||
	       fail(error, "%s: has more rows or events than bytes, as no trace does", path);
}

bool trace_load(struct trace *trace, trace_loader *load, const char *path, GError **error)
{
	g_autoptr(GError) cause = NULL;

	trace_expect_file(trace, path);
	if (!load(trace, path, &cause) &&
	    (cause->code != ERROR_JSON_SYNTAX || cause->domain != GPUTAP_ERROR ||
	     !load_mended(trace, load, path, cause))) {
		g_propagate_error(error, g_steal_pointer(&cause));
		return false;
	}
	if (!check_limits(trace, path, error))
		return false;
	drop_untimed(trace);
	if (trace->rank < 0)
		trace->rank = rank_in_name(path);
	return true;
}

const char *trace_intern(struct trace *trace, const char *text, size_t length)
{
	g_string_append_len(g_string_truncate(trace->scratch, 0), text,
			    MIN(length, TRACE_NAME_LIMIT_BYTES));
	return g_string_chunk_insert_const(trace->texts, trace->scratch->str);
}

struct traced_process *trace_process(struct trace *trace, uint64_t key, uint32_t pid)
{
	struct traced_process *process = g_hash_table_lookup(trace->by_key, GSIZE_TO_POINTER(key));

	if (process)
		return process;
	process = g_new(struct traced_process, 1);
	*process = (struct traced_process){
		.pid = pid,
		.calls = g_array_new(FALSE, FALSE, sizeof(struct traced_call)),
		.ops = g_array_new(FALSE, FALSE, sizeof(struct traced_op)),
		.targets = g_array_new(FALSE, FALSE, sizeof(struct traced_target)),
		.ranges = g_array_new(FALSE, FALSE, sizeof(struct traced_range)),
		.requests = g_array_new(FALSE, FALSE, sizeof(struct traced_op)),
		.devices = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	g_hash_table_insert(trace->by_key, GSIZE_TO_POINTER(key), process);
	g_ptr_array_add(trace->processes, process);
	return process;
}

struct traced_process *trace_merged_process(struct trace *trace, const char *label, size_t length)
{
	GHashTable *devices = g_hash_table_ref(trace_process(trace, 0, 0)->devices);
	struct traced_process *process =
		trace_process(trace, GPOINTER_TO_SIZE(trace_intern(trace, label, length)), 0);

	g_hash_table_unref(process->devices);
	process->devices = devices;
	trace->merged = true;
	return process;
}

struct traced_device *traced_process_device(struct traced_process *process, uint32_t number)
{
	struct traced_device *device =
		g_hash_table_lookup(process->devices, GUINT_TO_POINTER(number));

	if (!device) {
		device = g_new0(struct traced_device, 1);
		device->field[DEVICE_ORDINAL] = number;
		g_hash_table_insert(process->devices, GUINT_TO_POINTER(number), device);
	}
	return device;
}

static gboolean differs_from(G_GNUC_UNUSED void *number, void *device, void *data)
{
	const struct traced_device *a = device, *b = data;

	return a->name != b->name || a->field[DEVICE_PROCESSORS] != b->field[DEVICE_PROCESSORS];
}

void traced_process_describe_unlisted(struct traced_process *process)
{
	const struct traced_device *first = g_hash_table_lookup(process->devices, 0);

	if (!first || g_hash_table_find(process->devices, differs_from, (void *)first))
		return;
	for (size_t i = 0; i < process->ops->len; i++) {
		uint32_t number = g_array_index(process->ops, struct traced_op, i).device;
		struct traced_device *device = traced_process_device(process, number);

		if (!device->name) {
			*device = *first;
			device->field[DEVICE_ORDINAL] = number;
		}
	}
}

void trace_add_annotation(struct trace *trace, struct traced_process *process, const char *text,
			  size_t length, struct traced_range range)
{
	/* torch.autograd.profiler.emit_nvtx() numbers every range, which would make each a name. */
	static const char *const counters[] = {", seq = ", ", op_id = "};

	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		const char *counter = g_strstr_len(text, length, counters[i]);

		length = counter ? (size_t)(counter - text) : length;
	}
	range.name = trace_intern(trace, text, length);
	range.kind = g_str_has_prefix(range.name, "aten::") ? RANGE_MODULE : RANGE_ANNOTATION;
	if (range.end_ns > range.begin_ns)
		g_array_append_val(process->ranges, range);
}

void traced_op_count_blocks(struct traced_op *op)
{
	for (int axis = 0; axis < 3; axis++)
		op->grid[axis] =
			op->block[axis]
				? ((uint64_t)op->grid[axis] + op->block[axis] - 1) / op->block[axis]
				: 0;
}
