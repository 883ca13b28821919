/* Decode steps by stage, the kernels' share of them, and the host's page faults within them. */
#include "analysis/phase-sum.h"
#include "analysis/process.h"

/* Readings come every 50 ms at most, and a window follows its records by seconds. */
#define READING_LIMIT 65536
#define STRETCH_LIMIT_NS INT64_C(600000000000)

enum stage { STAGE_FORWARD, STAGE_SAMPLE, STAGE_EMIT, STAGE_RESIDUAL, STAGE_COUNT };
enum fault { FAULT_MINOR, FAULT_MAJOR, FAULT_COUNT };

struct reading {
	int64_t at_ns;
	double faults[FAULT_COUNT];
};

/* A count that lies between two readings is shared out by time. */
struct count {
	double value, low, high;
};

struct decode {
	const GArray *readings;
	int64_t stage_ns[STAGE_COUNT];
	uint64_t steps, host_sampled_steps, estimated_steps;
	struct span stretch; /* of decode steps without a break, whose faults are not yet counted */
	struct count faults[FAULT_COUNT];
};

static void *readings_new(G_GNUC_UNUSED struct process *process)
{
	return g_array_new(FALSE, FALSE, sizeof(struct reading));
}

static void readings_add(void *state, const struct record *record)
{
	GArray *readings = state;
	struct reading reading = {record->end_ns, {record->serial, record->value}};

	if (record->type != RECORD_HOST_USAGE ||
	    (readings->len &&
	     reading.at_ns <= g_array_index(readings, struct reading, readings->len - 1).at_ns))
		return;
	if (readings->len == READING_LIMIT)
		g_array_remove_range(readings, 0, READING_LIMIT / 2);
	g_array_append_val(readings, reading);
}

static void readings_free(void *state)
{
	g_array_unref(state);
}

/* A reading is taken only after a change, so the last one holds to the end. */
static struct count faults_at(const GArray *readings, int64_t at_ns, enum fault fault)
{
	const struct reading *all = (const struct reading *)readings->data;
	size_t next = readings->len;

	while (next && all[next - 1].at_ns > at_ns)
		next--;

	double low = next ? all[next - 1].faults[fault] : 0;

	if (next == readings->len)
		return (struct count){low, low, low};

	double high = all[next].faults[fault];
	double share = next ? (at_ns - (double)all[next - 1].at_ns) /
				       (all[next].at_ns - (double)all[next - 1].at_ns)
			    : 1;

	return (struct count){low + (high - low) * share, low, high};
}

static void count_stretch(struct decode *decode)
{
	for (int fault = 0; fault < FAULT_COUNT && decode->stretch.to_ns; fault++) {
		struct count from = faults_at(decode->readings, decode->stretch.from_ns, fault);
		struct count to = faults_at(decode->readings, decode->stretch.to_ns, fault);

		decode->faults[fault].value += MAX(to.value - from.value, 0);
		decode->faults[fault].low += MAX(to.low - from.high, 0);
		decode->faults[fault].high += MAX(to.high - from.low, 0);
	}
	decode->stretch = (struct span){0};
}

static void *decode_new(struct engine *engine)
{
	struct decode *decode = g_new0(struct decode, 1);

	decode->readings = engine->process->state[ANALYSIS_DECODE];
	return decode;
}

/* When the forward pass ended: between `from_ns` and `to_ns`. Where it has no mark, the samples of
 * the kernels after it say how long before their end that was. */
static struct span forward_end(struct decode *decode, const struct step *step)
{
	const struct window *window = step->window;
	const struct op *head = NULL, *last = NULL;
	double sampling_ns = step->statement->shapes.sampling_ns;

	for (size_t i = MIN(window->sampling, window->op_count); i-- > 0 && !head;)
		head = op_computes(&window->ops[i]) ? &window->ops[i] : NULL;
	if (!head)
		return (struct span){window->start_ns, window->end_ns};
	if (head->end_high_ns - head->end_low_ns <= TIMED_EDGE_NS)
		return (struct span){head->end_ns, head->end_ns};
	for (const struct op *op = head + 1; op < window->ops + window->op_count; op++)
		last = op_computes(op) ? op : last;
	/* That holds only if they ran without a pause: all were there before the first could start.
	 */
	if (!last || isnan(sampling_ns) || last->end_high_ns - last->end_low_ns > TIMED_EDGE_NS ||
	    last->call_end_ns > last->end_ns - sampling_ns)
		return (struct span){head->end_low_ns, head->end_high_ns};
	decode->estimated_steps++;

	int64_t end_ns =
		CLAMP(last->end_ns - (int64_t)sampling_ns, head->end_low_ns, head->end_high_ns);

	return (struct span){end_ns, end_ns};
}

static bool samples_on_host(const struct window *window)
{
	for (size_t i = window->sampling; i < window->op_count; i++)
		if (op_launches(&window->ops[i]))
			return false;
	return true;
}

static void decode_add(void *state, struct step *step)
{
	const struct window *window = step->window;
	struct decode *decode = state;

	if (window_account(window) != PHASE_DECODE || window->start_ns != decode->stretch.to_ns ||
	    window->end_ns - decode->stretch.from_ns > STRETCH_LIMIT_NS)
		count_stretch(decode);
	if (window_account(window) != PHASE_DECODE)
		return;
	if (!decode->stretch.to_ns)
		decode->stretch.from_ns = window->start_ns;
	decode->stretch.to_ns = window->end_ns;

	struct span end = forward_end(decode, step);
	int64_t begin_ns = step->statement->period.inputs_ns;
	int64_t from_ns = CLAMP(end.from_ns, begin_ns, window->end_ns);
	int64_t to_ns = CLAMP(end.to_ns, from_ns, window->end_ns);

	decode->steps++;
	decode->host_sampled_steps += samples_on_host(window);
	decode->stage_ns[STAGE_EMIT] += begin_ns - window->start_ns;
	decode->stage_ns[STAGE_FORWARD] += from_ns - begin_ns;
	decode->stage_ns[STAGE_RESIDUAL] += to_ns - from_ns;
	decode->stage_ns[STAGE_SAMPLE] += window->end_ns - to_ns;
}

static void decode_finish(void *state)
{
	count_stretch(state);
}

static const struct decode *decode_at(const GPtrArray *engines, size_t index)
{
	return ((const struct engine *)engines->pdata[index])->state[ANALYSIS_DECODE];
}

/* Engines that share a process share its faults. */
static bool has_own_faults(const GPtrArray *engines, size_t index)
{
	const GArray *readings = decode_at(engines, index)->readings;

	for (size_t i = 0; i < index; i++)
		if (decode_at(engines, i)->readings == readings)
			return false;
	return readings->len > 0;
}

static struct decode sum_engines(const GPtrArray *engines)
{
	struct decode sum = {0};

	for (size_t i = 0; i < engines->len; i++) {
		const struct decode *own = decode_at(engines, i);

		sum.steps += own->steps;
		sum.host_sampled_steps += own->host_sampled_steps;
		sum.estimated_steps += own->estimated_steps;
		for (int stage = 0; stage < STAGE_COUNT; stage++)
			sum.stage_ns[stage] += own->stage_ns[stage];
		for (int fault = 0; fault < FAULT_COUNT && has_own_faults(engines, i); fault++) {
			sum.readings = own->readings;
			sum.faults[fault].value += own->faults[fault].value;
			sum.faults[fault].low += own->faults[fault].low;
			sum.faults[fault].high += own->faults[fault].high;
		}
	}
	return sum;
}

static struct figure stage_figure(const struct decode *sum, enum stage stage)
{
	bool estimated = sum->estimated_steps && stage <= STAGE_SAMPLE;
	struct figure figure =
		figure_of(sum->stage_ns[stage] * 1e-9, estimated ? BASIS_SAMPLED : BASIS_INFERRED);

	if (stage <= STAGE_SAMPLE && sum->stage_ns[STAGE_RESIDUAL]) {
		figure.low = figure.value;
		figure.high = figure.value + sum->stage_ns[STAGE_RESIDUAL] * 1e-9;
	}
	if (sum->host_sampled_steps > sum->steps / 2 && stage == STAGE_SAMPLE)
		figure.reason =
			"only the read-back: no kernel samples, so the host's sampling is in emit";
	return sum->steps ? figure : figure_unknown(NO_STEP, BASIS_INFERRED);
}

static struct figure fault_figure(const struct decode *sum, enum fault fault)
{
	const struct count *count = &sum->faults[fault];

	if (!sum->steps || !sum->readings)
		return figure_unknown(sum->steps ? "the log holds no page-fault counts" : NO_STEP,
				      BASIS_MEASURED);
	if (count->low == count->high)
		return figure_of(count->low, BASIS_MEASURED);
	return (struct figure){round(count->value), count->low, count->high, BASIS_ESTIMATED, NULL};
}

static struct figure kernel_share(const GArray *metrics)
{
	double wall = metrics_find(metrics, "decode", "time")->figure.value;
	double open = metrics_find(metrics, "decode", "ledger.residual")->figure.value;
	struct figure figure =
		figure_scaled(metrics_find(metrics, "decode", "ledger.compute")->figure, 1 / wall);

	if (!(wall > 0))
		return figure_unknown(NO_STEP, BASIS_MEASURED);
	if (open > wall / 10) {
		figure.value = NAN;
		figure.reason =
			"over a tenth of decode is residual; --detail all times each kernel";
	}
	return figure;
}

static void decode_add_metrics(GArray *metrics, G_GNUC_UNUSED const struct run *run,
			       const GPtrArray *engines)
{
	static const char *const stages[STAGE_COUNT] = {"forward", "sample", "emit", "residual"};
	static const char *const faults[FAULT_COUNT] = {"minor", "major"};
	struct decode sum = sum_engines(engines);

	metrics_add(metrics, "decode", "kernel_share", UNIT_RATIO, kernel_share(metrics));
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		metrics_add(metrics, "decode.stage", stages[stage], UNIT_SECONDS,
			    stage_figure(&sum, stage));
	for (int fault = 0; fault < FAULT_COUNT; fault++)
		metrics_add(metrics, "decode.page_faults", faults[fault], UNIT_COUNT,
			    fault_figure(&sum, fault));
}

const struct analysis decode_analysis = {
	.process_new = readings_new,
	.process_add = readings_add,
	.process_free = readings_free,
	.engine_new = decode_new,
	.engine_add = decode_add,
	.engine_finish = decode_finish,
	.engine_free = g_free,
	.add_metrics = decode_add_metrics,
};
