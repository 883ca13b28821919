#include "export/relay.h"

#include "export/range-pairs.h"
#include "render/words.h"

struct thread {
	struct export_call call; /* its latest, whose work may still be to come */
	bool known, told;
};

struct relay {
	struct exporter *exporter;
	GArray *spans;
	struct names names;
	uint64_t call_count, work_count;

	/* Of the process that is being read */
	const struct process *process;
	size_t process_count;
	struct export_span span;
	int64_t last_ns;
	GHashTable *threads;
	GHashTable *kernels;	/* struct kernel -> its name */
	GHashTable *call_names; /* id -> name */
	struct range_pairs *ranges;
};

static struct thread *thread_for(struct relay *relay, uint32_t id)
{
	struct thread *thread = g_hash_table_lookup(relay->threads, GUINT_TO_POINTER(id));

	if (!thread) {
		thread = g_new0(struct thread, 1);
		g_hash_table_insert(relay->threads, GUINT_TO_POINTER(id), thread);
	}
	return thread;
}

/* What is still open ends with the process's last record. */
static void end_process(struct relay *relay)
{
	if (relay->ranges)
		range_pairs_finish(g_steal_pointer(&relay->ranges), relay->last_ns);
	g_hash_table_remove_all(relay->threads);
	g_hash_table_remove_all(relay->kernels);
	g_hash_table_remove_all(relay->call_names);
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
	relay->ranges = range_pairs_new(&relay->names, relay->span);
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
		return names_find(&relay->names, names[op->kind]);

	struct export_name *name = g_hash_table_lookup(relay->kernels, op->launch.kernel);

	if (!name) {
		g_autofree char *text = words_demangled(op->launch.kernel->name);

		name = names_find(&relay->names, text);
		g_hash_table_insert(relay->kernels, op->launch.kernel, name);
	}
	return name;
}

static const struct export_name *call_name(struct relay *relay, uint32_t id)
{
	struct export_name *name = g_hash_table_lookup(relay->call_names, GUINT_TO_POINTER(id));

	if (!name) {
		const char *text = catalog_call_name(&relay->process->setup.timeline->catalog, id);

		name = names_find(&relay->names, text ? text : "(unnamed call)");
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
	if (span_meets(relay->span, op->call_begin_ns, op->call_end_ns))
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

static void take_record(void *data, const struct record *record)
{
	range_pairs_add(((struct relay *)data)->ranges, record);
}

static void take_window(void *data, const struct step *step)
{
	struct relay *relay = data;

	if (span_meets(relay->span, step->window->start_ns, step->window->end_ns))
		relay->exporter->window(relay->exporter, step);
}

static bool finish(struct relay *relay, const struct run *run, GError **error)
{
	struct report report;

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
	g_autoptr(GHashTable) threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GHashTable) kernels = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) call_names = g_hash_table_new(NULL, NULL);
	struct relay relay = {
		.exporter = exporter,
		.spans = spans,
		.threads = threads,
		.kernels = kernels,
		.call_names = call_names,
	};

	names_init(&relay.names, exporter);
	options.observer = &observer;
	options.sink = take_window;
	options.all_windows = true;
	options.data = &relay;

	struct run *run = spans ? run_analyse(inputs, &options, error) : NULL;

	end_process(&relay);
	if (run && !finish(&relay, run, error))
		g_clear_pointer(&run, run_free);
	names_clear(&relay.names);
	return run;
}
