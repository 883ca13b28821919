#include <math.h>
#include <string.h>

#include "error.h"
#include "read/csv.h"
#include "read/formats.h"
#include "read/vocabulary.h"

/* A larger size is no measurement. */
#define BYTES_LIMIT 0x1p50

struct reader {
	struct trace *trace;
	struct csv *table;
	int start, duration, correlation, grid[3], block[3], bytes, throughput, from, to, device,
		stream, name;
	int start_power, duration_power;
	double bytes_unit, throughput_unit; /* the second is 0 if it is not known */
	int start_step_power;		    /* of the finest start time seen, in ns */
	bool shows_graphs;		    /* two kernels in a row have one call */
};

static bool time_unit(const struct reader *reader, int column, const char *path, int *power,
		      GError **error)
{
	static const struct {
		int power;
		const char *names[6];
	} units[] = {
		{0, {"", "ns", "nsec", "ts_ns", "dur_ns"}},
		{3, {"us", "usec", "\xc2\xb5s", "\xce\xbcs"}},
		{6, {"ms", "msec"}},
		{9, {"s", "sec", "seconds"}},
	};
	g_autofree char *unit = g_ascii_strdown(csv_unit(reader->table, column), -1);

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		*power = units[i].power;
		if (g_strv_contains(units[i].names, unit))
			return true;
	}
	return fail(error, "%s: times in \"%s\"; use ns, us, ms or s", path, unit);
}

/* The bytes in "MB", "MiB/s" or "GBps"; 0 for anything else. */
static double bytes_unit(const char *unit)
{
	static const char prefixes[] = "KMGT";

	/* As the report names its columns before nsys converts them. */
	if (!strcmp(unit, "mem_B") || !strcmp(unit, "thru_B"))
		return 1;

	const char *prefix = *unit ? strchr(prefixes, g_ascii_toupper(*unit)) : NULL;
	bool binary = prefix && g_ascii_tolower(unit[1]) == 'i';
	g_autofree char *rest = g_ascii_strdown(unit + !!prefix + binary, -1);

	if (!g_strv_contains((const char *const[]){"b", "b/s", "bps", "byte", "bytes", NULL}, rest))
		return 0;
	return prefix ? pow(binary ? 1024 : 1000, prefix - prefixes + 1) : 1;
}

static bool find_columns(struct reader *reader, const char *path, GError **error)
{
	const struct csv *table = reader->table;

	reader->start = csv_column(table, "Start");
	reader->duration = csv_column(table, "Duration");
	reader->correlation = csv_column(table, "CorrId");
	for (int axis = 0; axis < 3; axis++) {
		reader->grid[axis] = csv_column(table, (char[]){'G', 'r', 'd', 'X' + axis, 0});
		reader->block[axis] = csv_column(table, (char[]){'B', 'l', 'k', 'X' + axis, 0});
	}
	reader->bytes = csv_column(table, "Bytes");
	reader->throughput = MAX(csv_column(table, "Throughput"), csv_column(table, "Thru"));
	reader->from = csv_column(table, "SrcMemKd");
	reader->to = csv_column(table, "DstMemKd");
	reader->device = csv_column(table, "Device");
	reader->stream = csv_column(table, "Strm");
	reader->name = csv_column(table, "Name");

	const char *unit = csv_unit(table, reader->bytes);

	reader->bytes_unit = *unit ? bytes_unit(unit) : 1;
	reader->throughput_unit = bytes_unit(csv_unit(table, reader->throughput));
	if (!reader->bytes_unit)
		return fail(error, "%s: sizes in \"%s\"; use B, kB, MB, GB, KiB, MiB or GiB", path,
			    unit);
	return time_unit(reader, reader->start, path, &reader->start_power, error) &&
	       time_unit(reader, reader->duration, path, &reader->duration_power, error);
}

struct bounds {
	double low, high;
};

/* What a printed number can have been. */
static bool field_bounds(const struct reader *reader, int column, double unit,
			 struct bounds *bounds)
{
	struct decimal number;

	if (!unit || !csv_number(reader->table, column, &number))
		return false;

	double step = exp10(number.exponent) * unit;

	*bounds = (struct bounds){MAX(number.digits - 0.5, 0) * step, (number.digits + 0.5) * step};
	return bounds->high > 0 && bounds->high < BYTES_LIMIT;
}

/* Sizes are rounded to a kilobyte, but the throughput and the duration often leave only one whole
 * number of bytes. nsys works that out with a whole number of copies a second, rounded down. */
static void read_size(const struct reader *reader, struct traced_op *op)
{
	struct bounds size, rate, duration;

	op->inexact = true;
	if (!field_bounds(reader, reader->bytes, reader->bytes_unit, &size))
		return;

	double printed = size.low ? (size.low + size.high) / 2 : 0;

	if (field_bounds(reader, reader->throughput, reader->throughput_unit, &rate) &&
	    field_bounds(reader, reader->duration, exp10(reader->duration_power), &duration)) {
		struct bounds both = {
			MAX(size.low, rate.low * MAX(ceil(duration.low), 1) / 1e9),
			MIN(size.high, rate.high / floor(1e9 / MAX(floor(duration.high), 1))),
		};

		if (ceil(both.low) <= floor(both.high))
			size = both;
	}
	op->inexact = ceil(size.low) != floor(size.high);
	op->bytes = op->inexact && !printed
			    ? 0
			    : llround(CLAMP(printed, ceil(size.low), floor(size.high)));
}

/* "NVIDIA L20 (0)" is device 0. Each device is a process until its ids show otherwise. */
static struct traced_process *process_for(struct reader *reader, struct traced_op *op)
{
	const char *text = csv_text(reader->table, reader->device);
	const char *bracket = strrchr(text, '(');

	op->device = bracket ? decimal_read(bracket + 1, strcspn(bracket + 1, ")"), 0) : 0;

	struct traced_process *process = trace_process(reader->trace, op->device, 0);
	size_t length = bracket ? (size_t)(bracket - text) : strlen(text);

	if (!process->ops->len)
		traced_process_device(process, op->device)->name = trace_intern(
			reader->trace, text, length - (length && text[length - 1] == ' '));
	return process;
}

static void read_kind(struct reader *reader, struct traced_op *op)
{
	const struct csv *table = reader->table;
	const char *name = csv_text(table, reader->name);
	/* With :nvtx-name, a range and a slash come first. */
	const char *memory = strstr(name, "[CUDA ");

	if (memory && strcasestr(memory, "memset")) {
		op->type = RECORD_MEMSET;
	} else if (memory && strcasestr(memory, "memcpy")) {
		op->type = RECORD_COPY;
		op->direction = vocabulary_direction(memory);
		op->pageable = !strcmp(csv_text(table, reader->from), "Pageable") ||
			       !strcmp(csv_text(table, reader->to), "Pageable");
	} else {
		op->type = RECORD_LAUNCH;
		op->name = trace_intern(reader->trace, name, strlen(name));
		for (int axis = 0; axis < 3; axis++) {
			op->grid[axis] = csv_integer(table, reader->grid[axis]);
			op->block[axis] = csv_integer(table, reader->block[axis]);
		}
		return;
	}
	read_size(reader, op);
}

static bool read_row(struct reader *reader, GError **error)
{
	struct csv *table = reader->table;
	struct traced_op op = {
		.correlation = MAX(csv_integer(table, reader->correlation), 0),
		.stream = csv_integer(table, reader->stream),
	};
	struct decimal start;

	if (!csv_time(table, reader->start, reader->start_power, &op.start_ns, error) ||
	    !csv_time(table, reader->duration, reader->duration_power, &op.duration_ns, error))
		return false;
	if (op.duration_ns < 0)
		return csv_reject_row(table, "a negative duration", error);
	if (csv_number(table, reader->start, &start))
		reader->start_step_power =
			MIN(reader->start_step_power, start.exponent + reader->start_power);
	read_kind(reader, &op);

	GArray *ops = process_for(reader, &op)->ops;

	reader->shows_graphs |=
		op.type == RECORD_LAUNCH && op.correlation && ops->len &&
		g_array_index(ops, struct traced_op, ops->len - 1).correlation == op.correlation;
	g_array_append_val(ops, op);
	return true;
}

/* Each process counts its own correlation ids, so processes that run alike share many. */
static bool devices_share_ids(const struct trace *trace)
{
	g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);

	for (size_t i = 0; i < trace->processes->len; i++) {
		struct traced_process *process = trace->processes->pdata[i];

		for (size_t j = 0; j < process->ops->len; j++) {
			void *id = GSIZE_TO_POINTER(
				g_array_index(process->ops, struct traced_op, j).correlation);
			const void *owner = g_hash_table_lookup(owners, id);

			if (id && owner && owner != process)
				return true;
			g_hash_table_insert(owners, id, process);
		}
	}
	return false;
}

static void join_devices(struct trace *trace)
{
	struct traced_process *first = trace->processes->pdata[0];

	for (size_t i = 1; i < trace->processes->len; i++) {
		struct traced_process *other = trace->processes->pdata[i];
		uint32_t device = g_array_index(other->ops, struct traced_op, 0).device;

		*traced_process_device(first, device) = *traced_process_device(other, device);
		g_array_append_vals(first->ops, other->ops->data, other->ops->len);
		g_array_set_size(other->ops, 0);
	}
}

bool nsys_csv_load(struct trace *trace, const char *path, GError **error)
{
	g_autoptr(csv) table = csv_open(
		path, (const char *const[]){"Strm", "Start", "Duration", "Name", NULL}, error);
	struct reader reader = {.trace = trace, .table = table, .start_step_power = INT_MAX};
	GError *cause = NULL;

	if (!table || !find_columns(&reader, path, error))
		return false;
	while (csv_next(table, &cause) && trace_admit(trace) && read_row(&reader, &cause))
		;
	if (cause) {
		g_propagate_error(error, cause);
		return false;
	}
	trace->vendor = VENDOR_CUDA;
	trace->cut_short = csv_is_cut_short(table);
	if (trace->processes->len && reader.start_step_power > 0)
		note(trace->notes,
		     "its times are rounded to %g ns; nsys stats --timeunit ns keeps them whole",
		     exp10(reader.start_step_power));
	trace->omits_graphs = !reader.shows_graphs;
	if (trace->processes->len && trace->omits_graphs)
		note(trace->notes,
		     "it shows no graph, and would lack any that was timed as a whole: "
		     "give the SQLite export, or record with --cuda-graph-trace=node");
	if (trace->processes->len > 1 && trace_admit(trace) && !devices_share_ids(trace))
		join_devices(trace);
	return true;
}
