#include "export/relay.h"

#include "render/words.h"

struct thread {
	struct export_call call; /* its latest, whose work may still be to come */
	bool known, told;
	GArray *ranges; /* open ones that nest */
};

struct relay {
	struct exporter *exporter;
	GArray *spans;
	GHashTable *names; /* text -> struct export_name */
	uint64_t call_count, work_count;

	/* Of the process that is being read */
	const struct process *process;
	size_t process_count;
	struct export_span span;
	int64_t last_ns;
	GHashTable *threads;
	GHashTable *kernels;	 /* struct kernel -> its name */
	GHashTable *call_names;	 /* id -> name */
	GHashTable *range_names; /* id -> name */
	GHashTable *ranges;	 /* serial -> an open one that does not nest */
};

static void name_free(void *data)
{
	g_free(((struct export_name *)data)->text);
	g_free(data);
}

static void thread_free(void *data)
{
	g_array_unref(((struct thread *)data)->ranges);
	g_free(data);
}

static struct export_name *name_for(struct relay *relay, const char *text)
{
	struct export_name *name = g_hash_table_lookup(relay->names, text);

	if (!name) {
		name = g_new(struct export_name, 1);
		*name = (struct export_name){g_hash_table_size(relay->names) + 1, g_strdup(text)};
		g_hash_table_insert(relay->names, name->text, name);
		relay->exporter->name(relay->exporter, name);
	}
	return name;
}

static struct thread *thread_for(struct relay *relay, uint32_t id)
{
	struct thread *thread = g_hash_table_lookup(relay->threads, GUINT_TO_POINTER(id));

	if (!thread) {
		thread = g_new0(struct thread, 1);
		thread->ranges = g_array_new(FALSE, FALSE, sizeof(struct export_range));
		g_hash_table_insert(relay->threads, GUINT_TO_POINTER(id), thread);
	}
	return thread;
}

static bool is_chosen(const struct relay *relay, int64_t from_ns, int64_t to_ns)
{
	return from_ns < relay->span.to_ns && to_ns > relay->span.from_ns;
}

static void end_range(struct relay *relay, struct export_range range, int64_t end_ns)
{
	range.end_ns = CLAMP(end_ns, range.begin_ns, INT64_MAX / 4);
	if (is_chosen(relay, range.begin_ns, range.end_ns))
		relay->exporter->range(relay->exporter, &range);
}

static void end_thread(G_GNUC_UNUSED void *id, void *thread, void *data)
{
	const GArray *open = ((struct thread *)thread)->ranges;

	for (size_t i = open->len; i-- > 0;)
		end_range(data, g_array_index(open, struct export_range, i),
			  ((struct relay *)data)->last_ns);
}

static void end_open_range(G_GNUC_UNUSED void *serial, void *range, void *data)
{
	end_range(data, *(struct export_range *)range, ((struct relay *)data)->last_ns);
}

/* What is still open ends with the process's last record. */
static void end_process(struct relay *relay)
{
	g_hash_table_foreach(relay->threads, end_thread, relay);
	g_hash_table_foreach(relay->ranges, end_open_range, relay);
	g_hash_table_remove_all(relay->threads);
	g_hash_table_remove_all(relay->ranges);
	g_hash_table_remove_all(relay->kernels);
	g_hash_table_remove_all(relay->call_names);
	g_hash_table_remove_all(relay->range_names);
	relay->last_ns = 0;
}

static void begin_process(void *data, const struct process *process)
{
	struct relay *relay = data;

	end_process(relay);
	if (relay->process_count == relay->spans->len)
		g_array_append_vals(relay->spans, (&(struct export_span){INT64_MIN, INT64_MAX}), 1);
	relay->span = g_array_index(relay->spans, struct export_span, relay->process_count++);
	relay->process = process;
	relay->exporter->process(relay->exporter, process);
}

static const struct export_name *work_name(struct relay *relay, const struct op *op)
{
	/* As the PyTorch profiler has them, which is what other tools look for. */
	static const char *const names[] = {
		[OP_GRAPH] = "Graph",
		[OP_MEMSET] = "Memset",
		[OP_DEVICE_COPY] = "Memcpy DtoD",
		[OP_UPLOAD] = "Memcpy HtoD",
		[OP_READ_BACK] = "Memcpy DtoH",
		[OP_PEER_COPY] = "Memcpy PtoP",
	};

	if (op->kind != OP_KERNEL)
		return name_for(relay, names[op->kind]);

	struct export_name *name = g_hash_table_lookup(relay->kernels, op->launch.kernel);

	if (!name) {
		g_autofree char *text = words_demangled(op->launch.kernel->name);

		name = name_for(relay, text);
		g_hash_table_insert(relay->kernels, op->launch.kernel, name);
	}
	return name;
}

static const struct export_name *call_name(struct relay *relay, uint32_t id)
{
	struct export_name *name = g_hash_table_lookup(relay->call_names, GUINT_TO_POINTER(id));

	if (!name) {
		const char *text = catalog_call_name(&relay->process->setup.timeline->catalog, id);

		name = name_for(relay, text ? text : "(unnamed call)");
		if (text)
			g_hash_table_insert(relay->call_names, GUINT_TO_POINTER(id), name);
	}
	return name;
}

static void tell_call(struct relay *relay, struct thread *thread)
{
	if (thread->known && !thread->told)
		relay->exporter->call(relay->exporter, &thread->call);
	thread->told = true;
}

/* The parts of one call, such as a graph's nodes, have that call's times. */
static void follow_call(struct relay *relay, struct thread *thread, const struct op *op)
{
	bool known = !(op->flags & OP_NO_CALL);

	if (!known && thread->call.id && thread->call.begin_ns == op->call_begin_ns)
		return;
	thread->call = (struct export_call){
		.id = ++relay->call_count,
		.name = known ? call_name(relay, op->call) : NULL,
		.thread = op->thread,
		.begin_ns = op->call_begin_ns,
		.end_ns = op->call_end_ns,
	};
	thread->known = known;
	thread->told = false;
}

/* Work is chosen by its end, as a step's is, and brings its call along however early that was. */
static void take_op(void *data, const struct op *op)
{
	struct relay *relay = data;

	if (op->flags & OP_NO_CALL && !op_is_work(op))
		return;

	struct thread *thread = thread_for(relay, op->thread);

	follow_call(relay, thread, op);
	relay->last_ns = MAX(relay->last_ns, op->call_end_ns);
	if (is_chosen(relay, op->call_begin_ns, op->call_end_ns))
		tell_call(relay, thread);
	if (!op_is_work(op) || op->end_ns <= relay->span.from_ns || op->end_ns > relay->span.to_ns)
		return;
	tell_call(relay, thread);

	const struct export_work work = {
		.id = ++relay->work_count,
		.op = op,
		.name = work_name(relay, op),
		.device = relay->process->devices->pdata[op->device],
		.submission = thread->call.id,
		.call = thread->known ? &thread->call : NULL,
		.measured = work_is_measured(op),
	};

	relay->exporter->work(relay->exporter, &work);
}

static void begin_range(struct relay *relay, const struct record *record)
{
	struct export_range range = {
		.name = g_hash_table_lookup(relay->range_names,
					    GSIZE_TO_POINTER(record->field[RANGE_NAME]))
				?: name_for(relay, "(unnamed range)"),
		.kind = record->field[RANGE_KIND],
		.thread = record->thread,
		.begin_ns = CLAMP(record->begin_ns, 0, INT64_MAX / 4),
		.nests = !record->serial,
	};

	if (range.nests)
		g_array_append_val(thread_for(relay, record->thread)->ranges, range);
	else
		g_hash_table_insert(relay->ranges, GSIZE_TO_POINTER(record->serial),
				    g_memdup2(&range, sizeof(range)));
}

static void take_range_end(struct relay *relay, const struct record *record)
{
	GArray *open = thread_for(relay, record->thread)->ranges;
	const struct export_range *range =
		g_hash_table_lookup(relay->ranges, GSIZE_TO_POINTER(record->serial));

	if (range) {
		end_range(relay, *range, record->end_ns);
		g_hash_table_remove(relay->ranges, GSIZE_TO_POINTER(record->serial));
	} else if (!record->serial && open->len) {
		end_range(relay, g_array_index(open, struct export_range, open->len - 1),
			  record->end_ns);
		g_array_set_size(open, open->len - 1);
	}
}

static void take_record(void *data, const struct record *record)
{
	struct relay *relay = data;

	if (record->type == RECORD_RANGE_NAME)
		g_hash_table_insert(relay->range_names, GSIZE_TO_POINTER(record->field[NAME_ID]),
				    name_for(relay, record->text));
	else if (record->type == RECORD_RANGE_BEGIN)
		begin_range(relay, record);
	else if (record->type == RECORD_RANGE_END)
		take_range_end(relay, record);
}

static void take_window(void *data, const struct step *step)
{
	struct relay *relay = data;

	if (is_chosen(relay, step->window->start_ns, step->window->end_ns))
		relay->exporter->window(relay->exporter, step);
}

static bool finish(struct relay *relay, const struct run *run, GError **error)
{
	struct report report;

	end_process(relay);
	report_init(&report, run);

	bool finished = relay->exporter->finish(relay->exporter, &report, relay->spans, error);

	report_clear(&report);
	return finished;
}

struct run *relay_run(const struct inputs *inputs, struct run_options options,
		      const struct choice *choice, struct exporter *exporter, GError **error)
{
	static const struct observer observer = {begin_process, take_op, take_record};
	g_autoptr(GArray) spans = choice_spans(choice, inputs, options, error);
	g_autoptr(GHashTable) names =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, name_free);
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	g_autoptr(GHashTable) kernels = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) call_names = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) range_names = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) ranges = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct relay relay = {
		.exporter = exporter,
		.spans = spans,
		.names = names,
		.threads = threads,
		.kernels = kernels,
		.call_names = call_names,
		.range_names = range_names,
		.ranges = ranges,
	};

	options.observer = &observer;
	options.sink = take_window;
	options.all_windows = true;
	options.data = &relay;

	struct run *run = spans ? run_analyse(inputs, &options, error) : NULL;

	if (run && !finish(&relay, run, error))
		g_clear_pointer(&run, run_free);
	return run;
}
