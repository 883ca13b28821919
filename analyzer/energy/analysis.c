/* Keeps the sensors' readings and the engines' phases. They are only set against each other once
 * all processes are in, since several may share a GPU. */
#include "energy/bill.h"

/* Outside steps, the GPU is idle in a longer pause between two pieces of work. */
#define PAUSE_NS 5000000

static void *energy_process_new(struct process *process)
{
	struct process_energy *state = g_new0(struct process_energy, 1);

	state->process = process;
	return state;
}

static bool is_sensor_record(const struct record *record)
{
	return record->type == RECORD_SENSOR ||
	       (record->type >= RECORD_ENERGY && record->type <= RECORD_CPU_TIME);
}

/* Readings from where calls are left out would show a busy GPU as an idle one. */
static void add_gap(struct process_energy *state, enum gap_cause cause)
{
	state->is_past_its_end = cause == GAP_DURATION;
	state->starts_late |= cause != GAP_DURATION;
	for (size_t id = 0; id < MOST_SENSORS; id++)
		if (state->meters[id])
			meter_add_gap(state->meters[id]);
}

static void energy_process_add(void *data, const struct record *record)
{
	struct process_energy *state = data;

	if (record->type == RECORD_GAP)
		add_gap(state, record->field[GAP_CAUSE]);
	if (!is_sensor_record(record) || state->is_past_its_end ||
	    record->field[SENSOR_ID] >= MOST_SENSORS)
		return;

	struct meter **meter = &state->meters[record->field[SENSOR_ID]];

	if (!*meter)
		*meter = meter_new();
	meter_add(*meter, record);
	if (record->type == RECORD_SENSOR && record->field[SENSOR_SOURCE] != SOURCE_RAPL)
		(*meter)->device = register_find(&process_timeline(state->process)->catalog.devices,
						 record->field[SENSOR_DEVICE]);
	state->changes++;
}

static void energy_process_free(void *data)
{
	struct process_energy *state = data;

	for (size_t id = 0; id < MOST_SENSORS; id++)
		g_clear_pointer(&state->meters[id], meter_free);
	g_clear_pointer(&state->bill, bill_free);
	g_free(state);
}

static void *energy_engine_new(struct engine *engine)
{
	struct engine_energy *state = g_new0(struct engine_energy, 1);

	state->process = engine->process->state[ANALYSIS_ENERGY];
	state->occupancies = g_ptr_array_new_with_free_func(occupancy_free);
	g_ptr_array_add(state->occupancies, occupancy_new(NULL));
	return state;
}

static struct occupancy *occupancy_on(struct engine_energy *state, const struct device *device)
{
	for (size_t i = 0; i < state->occupancies->len; i++)
		if (((struct occupancy *)state->occupancies->pdata[i])->device == device)
			return state->occupancies->pdata[i];

	struct occupancy *occupancy = occupancy_new(device);

	g_ptr_array_add(state->occupancies, occupancy);
	return occupancy;
}

static struct occupancy *occupancy_of(struct engine_energy *state, const struct catalog *catalog,
				      const struct op *op)
{
	return occupancy_on(state, op_context(op, catalog)->device);
}

/* A step has each GPU that it works on for all its time, also while that waits for the host. */
static void add_step(struct engine_energy *state, const struct catalog *catalog,
		     const struct window *step)
{
	uint32_t stream = UINT32_MAX;

	for (const struct op *op = step->ops; op < step->ops + step->op_count; op++) {
		if (!op_is_work(op) || op->stream == stream)
			continue;
		stream = op->stream;
		occupancy_add(occupancy_of(state, catalog, op), window_account(step),
			      step->start_ns, step->end_ns, 0);
		if (catalog->devices.entries->len == 1)
			break;
	}
}

/* Where records are missing, no pause is sure to be one. */
static bool has_loss(const struct window *window)
{
	for (size_t i = 0; i < window->op_count; i++)
		if (window->ops[i].kind == OP_LOSS)
			return true;
	return false;
}

/* Work that follows on in one stream goes in as one stretch. */
static void add_between(struct engine_energy *state, const struct catalog *catalog,
			const struct window *window)
{
	const struct op *end = window->ops + window->op_count;

	for (const struct op *first = window->ops, *op; first < end; first = op) {
		int64_t end_ns = first->end_ns;

		op = first + 1;
		if (!op_is_work(first))
			continue;
		for (; op < end; op++) {
			if (!op_is_work(op))
				continue;
			if (op->stream != first->stream || op->start_low_ns - PAUSE_NS > end_ns)
				break;
			end_ns = MAX(end_ns, op->end_ns);
		}
		occupancy_add(occupancy_of(state, catalog, first), window_account(window),
			      MAX(first->start_low_ns, window->start_ns),
			      MIN(end_ns, window->end_ns), PAUSE_NS);
	}
}

static void energy_engine_add(void *data, struct step *step)
{
	struct engine_energy *state = data;
	const struct catalog *catalog = &step->engine->setup.timeline->catalog;
	const struct window *window = step->window;

	occupancy_add(state->occupancies->pdata[0], window_account(window), window->start_ns,
		      window->end_ns, 0);
	(window_is_step(window) || has_loss(window) ? add_step : add_between)(state, catalog,
									      window);
	state->process->changes++;
}

static void energy_engine_free(void *data)
{
	struct engine_energy *state = data;

	g_ptr_array_unref(state->occupancies);
	g_free(state);
}

const struct analysis energy_analysis = {
	.process_new = energy_process_new,
	.process_add = energy_process_add,
	.process_free = energy_process_free,
	.engine_new = energy_engine_new,
	.engine_add = energy_engine_add,
	.engine_free = energy_engine_free,
	.add_metrics = energy_add_metrics,
};
