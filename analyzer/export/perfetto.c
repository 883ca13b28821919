/* Trace-event JSON, with the PyTorch profiler's categories and arguments where it has them. */
#include <inttypes.h>

#include "export/step-tracks.h"
#include "json/json.h"

/* Above every process id of Linux, for processes that have none or share one. */
#define FIRST_SPARE_PID 5000000
/* Two processes of one host read the same offset between its clocks to within this. */
#define SAME_CLOCK_NS 1000000

struct place {
	uint32_t pid;
	int64_t shift_ns;
};

struct perfetto {
	struct exporter base;
	struct events events;
	GArray *places; /* of each process */
	GHashTable *pids;
	const struct process *first;

	/* Of the process that is being read */
	GHashTable *threads;
	GPtrArray *engines, *step_tracks; /* side by side */
	struct stream_tracks *streams;
};

static void add_name(G_GNUC_UNUSED struct exporter *exporter, struct export_name *name)
{
	name->spelling = json_quote(name->text);
}

static void end_process(struct perfetto *perfetto)
{
	g_ptr_array_set_size(perfetto->engines, 0);
	g_ptr_array_set_size(perfetto->step_tracks, 0);
	g_hash_table_remove_all(perfetto->threads);
	g_clear_pointer(&perfetto->streams, stream_tracks_finish);
}

static void move_to(struct perfetto *perfetto, size_t process)
{
	struct place place = g_array_index(perfetto->places, struct place, process);

	perfetto->events.process = process;
	perfetto->events.pid = place.pid;
	perfetto->events.shift_ns = place.shift_ns;
}

/* The file is on the first process's clock. */
static void begin_process(struct exporter *exporter, const struct process *process)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	size_t index = perfetto->places->len;

	end_process(perfetto);
	if (!perfetto->first) {
		perfetto->first = process;
		fprintf(perfetto->events.printer.out,
			"{\"schemaVersion\": 1, \"displayTimeUnit\": \"ns\",\n"
			"\"distributedInfo\": {\"rank\": %" PRId64 "},\n"
			"\"baseTimeNanoseconds\": %" PRId64 ",\n\"traceEvents\": [\n",
			MAX(process->rank, 0), process->realtime_offset_ns);
	}

	struct place place = {process->pid,
			      process->realtime_offset_ns - perfetto->first->realtime_offset_ns};

	if (g_str_equal(process->host, perfetto->first->host) && *process->host &&
	    ABS(place.shift_ns) < SAME_CLOCK_NS)
		place.shift_ns = 0;
	if (!place.pid || !g_hash_table_add(perfetto->pids, GUINT_TO_POINTER(place.pid)))
		place.pid = FIRST_SPARE_PID + index;
	g_array_append_val(perfetto->places, place);
	move_to(perfetto, index);
	perfetto->streams = stream_tracks_new(&perfetto->events);
}

static uint32_t thread_track(struct perfetto *perfetto, uint32_t thread)
{
	if (g_hash_table_add(perfetto->threads, GUINT_TO_POINTER(thread)))
		events_name_thread(&perfetto->events, thread, "thread", 0);
	return thread;
}

static void add_call(struct exporter *exporter, const struct export_call *call)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;

	event_begin_slice(&perfetto->events, "cuda_runtime", call->name->spelling,
			  thread_track(perfetto, call->thread), call->begin_ns, call->end_ns);
	event_put_correlation(&perfetto->events, call->id);
	event_end(&perfetto->events);
}

static void add_work(struct exporter *exporter, const struct export_work *work)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;

	stream_tracks_add(perfetto->streams, work);
}

/* HolisticTraceAnalysis drops the work of the last slice named ProfilerStep, but ignores ranges
 * that are drawn as pairs of events. */
static void add_range(struct exporter *exporter, const struct export_range *range)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	struct events *events = &perfetto->events;
	const char *category = range->kind == RANGE_MODULE ? "module" : "user_annotation";
	const char *name = range->name->spelling;
	uint32_t tid = thread_track(perfetto, range->thread);

	if (range->nests && !g_str_has_prefix(range->name->text, "ProfilerStep")) {
		event_begin_slice(events, category, name, tid, range->begin_ns, range->end_ns);
		event_end(events);
		return;
	}
	events->flow_count++;
	for (int end = 0; end < 2; end++) {
		event_begin(events, end ? 'e' : 'b', category, name, tid,
			    end ? range->end_ns : range->begin_ns);
		event_put_id(events, events->flow_count);
		event_end(events);
	}
}

static void add_window(struct exporter *exporter, const struct step *step)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	guint index = perfetto->engines->len;

	if (!g_ptr_array_find(perfetto->engines, step->engine, &index)) {
		g_ptr_array_add(perfetto->engines, (void *)step->engine);
		g_ptr_array_add(perfetto->step_tracks,
				step_tracks_new(&perfetto->events, perfetto->streams, index));
	}
	step_tracks_add(perfetto->step_tracks->pdata[index], step);
}

/* A point has the means since the one before, and a counter holds its value until the next. */
static void add_power(void *data, size_t process, const struct power_track *track, int64_t from_ns,
		      const struct power_point *point)
{
	struct perfetto *perfetto = data;
	const struct {
		const char *name;
		double value;
	} counts[] = {
		{"power (W)", point->watts},
		{"core clock (MHz)", point->core_hz / 1e6},
		{"memory clock (MHz)", point->memory_hz / 1e6},
		{"temperature (C)", point->celsius},
		{"throttled (%)", 100 * point->throttled},
		{"DRAM utilization (%)", 100 * point->dram_utilization},
	};

	move_to(perfetto, process);
	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
		g_autofree char *name = g_strconcat(counts[i].name, " of ", track->label, NULL);
		g_autofree char *quoted_name = json_quote(name);

		if (isfinite(counts[i].value))
			events_add_count(&perfetto->events, quoted_name, from_ns, counts[i].value);
	}
}

/* Its GPUs are known only now. */
static void name_process(struct perfetto *perfetto, const struct process *process, size_t index)
{
	g_autoptr(GString) name = g_string_new(NULL);

	if (process->rank >= 0)
		g_string_printf(name, "rank %" PRId64 ": ", process->rank);
	g_string_append(name, process->label);
	for (size_t i = 0; i < process->devices->len; i++) {
		const struct device *device = process->devices->pdata[i];

		if (device->used && !strstr(name->str, device->name))
			g_string_append_printf(name, ", %s", device->name);
	}
	move_to(perfetto, index);
	events_name_process(&perfetto->events, name->str,
			    process->rank < 0 ? index : (size_t)process->rank);
}

static bool finish(struct exporter *exporter, const struct report *report, const GArray *spans,
		   G_GNUC_UNUSED GError **error)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;
	const struct run *run = report->run;
	FILE *out = perfetto->events.printer.out;

	end_process(perfetto);
	for (size_t i = 0; i < run->processes->len; i++)
		name_process(perfetto, run->processes->pdata[i], i);
	export_power(run, spans, add_power, perfetto);
	printer_flush(&perfetto->events.printer);
	fputs("\n],\n", out);
	/* So that a report on this file says so too. */
	if (run->simulated)
		fputs("\"deviceProperties\": [{\"id\": 0, \"name\": \"simulated GPU\"}],\n", out);
	fprintf(out,
		"\"otherData\": {\"gputap\": \"" GPUTAP_VERSION
		"\", \"simulated\": %s, \"notes\": [",
		run->simulated ? "true" : "false");
	for (size_t i = 0; i < run->notes->len; i++) {
		g_autofree char *text = json_quote(run->notes->pdata[i]);

		fprintf(out, "%s%s", i ? ", " : "", text);
	}
	fputs("]}}\n", out);
	return true;
}

static void perfetto_free(struct exporter *exporter)
{
	struct perfetto *perfetto = (struct perfetto *)exporter;

	end_process(perfetto);
	g_array_unref(perfetto->places);
	g_hash_table_unref(perfetto->pids);
	g_hash_table_unref(perfetto->threads);
	g_ptr_array_unref(perfetto->engines);
	g_ptr_array_unref(perfetto->step_tracks);
	g_free(perfetto);
}

struct exporter *perfetto_exporter_new(struct output *output, GError **error)
{
	FILE *out = output_stream(output, error);

	if (!out)
		return NULL;

	struct perfetto *perfetto = g_new(struct perfetto, 1);

	*perfetto = (struct perfetto){
		.base = {add_name, begin_process, add_call, add_work, add_range, add_window, finish,
			 perfetto_free},
		.places = g_array_new(FALSE, FALSE, sizeof(struct place)),
		.pids = g_hash_table_new(NULL, NULL),
		.threads = g_hash_table_new(NULL, NULL),
		.engines = g_ptr_array_new(),
		.step_tracks = g_ptr_array_new_with_free_func(step_tracks_finish),
	};
	printer_init(&perfetto->events.printer, out);
	return &perfetto->base;
}
