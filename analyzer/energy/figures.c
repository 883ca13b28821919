#include "analysis/phase-sum.h"
#include "energy/bill.h"
#include "energy/energy.h"

#define ALL_TIME_NS (INT64_MAX / 4)
/* Later readings move a phase by about two moves of a large GPU's counter, and by more as the root
 * of its joules. Holding back no more than that leaves long-run rates alone. */
#define HELD_JOULES 200
#define HELD_GROWTH 0.25

/* What some engines did, on their GPUs and on the CPU. */
struct work {
	GArray *gpus, *cpus;
};

static struct work work_select(const struct run *run, const GPtrArray *engines,
			       const struct process *clock, int64_t start_ns, int64_t end_ns)
{
	const struct bill *bill = bill_of(run);

	return (struct work){bill_select(bill, engines, false, clock, start_ns, end_ns),
			     bill_select(bill, engines, true, clock, start_ns, end_ns)};
}

static void work_clear(struct work *work)
{
	g_array_unref(work->gpus);
	g_array_unref(work->cpus);
}

/* Work that was given no time still drew something. */
static struct charge charge_of(const GArray *selections, unsigned phases, bool worked)
{
	struct charge charge = selections_charge(selections, phases);

	if (worked && !charge.ns && !charge.missing)
		charge.missing = "its steps have no duration";
	return charge;
}

static struct figure energy_figure(const GArray *selections, unsigned phases, bool worked)
{
	struct charge charge = charge_of(selections, phases, worked);

	return charge_figure(&charge);
}

/* The reason always says what is covered. With no sensor for the GPU there is no figure. */
static struct figure both_figure(struct figure gpu, struct figure cpu)
{
	bool has_cpu = !isnan(cpu.high);
	bool cpu_is_why = has_cpu && isnan(cpu.value) && !isnan(gpu.value);
	g_autofree char *reason =
		g_strjoin("; ", has_cpu ? "GPU, and a share of the CPU by CPU time" : "GPU only",
			  cpu_is_why ? "too short for the CPU's readings" : gpu.reason, NULL);

	if (isnan(gpu.high))
		return gpu;
	if (has_cpu)
		gpu = (struct figure){gpu.value + cpu.value, gpu.low + cpu.low, gpu.high + cpu.high,
				      MAX(gpu.basis, cpu.basis), NULL};
	gpu.reason = g_intern_string(reason);
	return gpu;
}

static struct figure steps_figure(const struct work *work)
{
	return both_figure(energy_figure(work->gpus, STEP_PHASES, true),
			   energy_figure(work->cpus, STEP_PHASES, true));
}

struct figure energy_of_stretch(const struct run *run, const struct engine *engine,
				int64_t start_ns, int64_t end_ns)
{
	g_autoptr(GPtrArray) engines = g_ptr_array_new();

	g_ptr_array_add(engines, (void *)engine);

	struct work work = work_select(run, engines, engine->process, start_ns, end_ns);
	struct figure figure = steps_figure(&work);

	work_clear(&work);
	return figure;
}

/* A missing sensor is the first thing to tell, and a missing count the second. */
static struct figure figure_per(struct figure figure, struct figure count)
{
	if (count.basis == BASIS_DECLARED && !isnan(figure.high))
		figure.basis = MAX(figure.basis, BASIS_DECLARED);
	if (count.value > 0)
		return figure_scaled(figure, 1 / count.value);
	return figure_unknown(isnan(figure.high) ? figure.reason : count.reason, figure.basis);
}

static struct figure count_of(const GArray *metrics, const char *prefix, const char *name,
			      const char *none)
{
	const struct metric *metric = metrics_find(metrics, prefix, name);
	struct figure count = metric ? metric->figure : figure_of(0, BASIS_INFERRED);

	count.reason = count.reason ?: none;
	return count;
}

static struct figure above_idle_figure(const struct charge *charge)
{
	struct figure figure = charge_figure(charge);

	if (charge->missing || isnan(charge->idle_joules))
		return figure_unknown(charge->missing ?: "idle power is not known", figure.basis);
	figure.value -= MIN(charge->idle_joules, figure.value);
	figure.low = fmax(figure.low - charge->idle_joules, 0);
	figure.high = fmax(figure.high - charge->idle_joules, 0);
	if (charge->idle_basis > figure.basis) {
		figure.basis = charge->idle_basis;
		figure.reason = "idle power is estimated";
	}
	return figure;
}

/* Each GPU's mean while it was in the phase, added up. It needs no counter, and so is not cut. */
static struct figure power_figure(const GArray *gpus, unsigned phases, const struct charge *all)
{
	struct figure sum = charge_share(all);

	if (all->missing)
		return figure_unknown(all->missing, sum.basis);
	sum.value = charge_is_brief(all) ? NAN : 0;
	sum.low = sum.high = 0;
	for (size_t i = 0; i < gpus->len; i++) {
		struct charge charge = {0};

		charge_add_phases(&charge, selection_at(gpus, i), phases);
		if (charge.ns > 0) {
			sum.value += (charge.joules + charge.cut_joules) * 1e9 / charge.ns;
			sum.low += charge.low * 1e9 / charge.ns;
			sum.high += charge.high * 1e9 / charge.ns;
		}
	}
	return sum;
}

/* The tokens that came out of the phase's steps; under speculation, those that were accepted. */
static struct figure tokens_of(const GArray *metrics, enum phase phase, struct figure steps)
{
	bool speculative = metrics_find(metrics, phase_name(phase), "accepted_tokens");

	return count_of(metrics, phase_name(phase), speculative ? "accepted_tokens" : "tokens",
			steps.reason);
}

static void add_phase(GArray *metrics, const struct work *work, enum phase phase)
{
	const char *prefix = phase_name(phase);
	struct figure steps = count_of(metrics, prefix, "steps", NO_STEP);
	struct charge charge = charge_of(work->gpus, PHASE_BIT(phase), steps.value > 0);
	struct figure gpu = charge_figure(&charge),
		      cpu = energy_figure(work->cpus, PHASE_BIT(phase), steps.value > 0);
	struct figure both = both_figure(gpu, cpu);

	metrics_add(metrics, prefix, "energy", UNIT_JOULES, both);
	if (phase >= PHASE_UNKNOWN)
		return;

	struct figure tokens = tokens_of(metrics, phase, steps);
	struct figure power = power_figure(work->gpus, PHASE_BIT(phase), &charge);

	metrics_add(metrics, prefix, "energy_per_token", UNIT_JOULES, figure_per(both, tokens));
	metrics_add(metrics, prefix, "energy_per_step", UNIT_JOULES, figure_per(both, steps));
	metrics_add(metrics, prefix, "gpu_energy_per_token", UNIT_JOULES, figure_per(gpu, tokens));
	metrics_add(metrics, prefix, "cpu_energy_per_token", UNIT_JOULES, figure_per(cpu, tokens));
	metrics_add(metrics, prefix, "gpu_energy_per_token_above_idle", UNIT_JOULES,
		    figure_per(above_idle_figure(&charge), tokens));
	metrics_add(metrics, prefix, "gpu_power", UNIT_WATTS,
		    steps.value > 0 ? power : figure_per(power, steps));
	conditions_add_traffic(metrics, work->gpus, phase);
}

static void add_idle_power(GArray *metrics, const GPtrArray *supplies)
{
	struct figure idle = figure_unknown(NO_READINGS, BASIS_MEASURED), limit = idle;
	size_t count = 0;

	for (size_t i = 0; i < supplies->len; i++) {
		const struct supply *supply = supplies->pdata[i];

		if (!supply->device)
			continue;
		if (!count++)
			idle = limit = figure_of(0, BASIS_MEASURED);
		if (!isnan(idle.value))
			idle.reason = supply->idle_watts.reason ?: idle.reason;
		idle.value += supply->idle_watts.value;
		idle.basis = MAX(idle.basis, supply->idle_watts.basis);
		limit.value += supply->limit_watts ?: NAN;
		if (!supply->limit_watts)
			limit.reason = supply->missing ?: NOT_GIVEN;
	}
	metrics_add(metrics, "gpu", "idle_power", UNIT_WATTS, idle);
	metrics_add(metrics, "gpu", "power_limit", UNIT_WATTS, limit);
}

static struct charge whole_charge(const GPtrArray *supplies, bool cpu)
{
	struct charge charge = {0};
	bool any = false;

	for (size_t i = 0; i < supplies->len; i++) {
		const struct supply *supply = supplies->pdata[i];

		if (!supply->device == cpu) {
			charge_add_whole(&charge, supply);
			any = true;
		}
	}
	charge.missing = any ? charge.missing : NO_READINGS;
	return charge;
}

static void add_wholes(GArray *metrics, const GPtrArray *supplies)
{
	struct charge gpu = whole_charge(supplies, false), cpu = whole_charge(supplies, true);
	struct figure total = charge_figure(&gpu);
	struct figure idle = figure_of(isnan(total.value) ? NAN : gpu.idle_joules, BASIS_ESTIMATED);

	idle.reason = isnan(total.value) ? total.reason : "what the phases leave of the total";
	metrics_add(metrics, "gpu", "energy", UNIT_JOULES, total);
	metrics_add(metrics, "gpu", "idle_energy", UNIT_JOULES, idle);
	metrics_add(metrics, "cpu", "energy", UNIT_JOULES, charge_figure(&cpu));
}

/* From the first of the engines' windows to the last, so many sections cost no more than one. */
static struct work work_of_engines(const struct run *run, const GPtrArray *engines)
{
	const struct process *clock = bill_of(run)->clock;
	int64_t start_ns = ALL_TIME_NS, end_ns = -ALL_TIME_NS;

	for (size_t i = 0; i < engines->len; i++) {
		const GPtrArray *ranks = ((const struct engine *)engines->pdata[i])->ranks;

		for (size_t j = 0; j < ranks->len; j++) {
			const struct engine *rank = ranks->pdata[j];
			const struct engine_energy *state = rank->state[ANALYSIS_ENERGY];
			const struct occupancy *all = state->occupancies->pdata[0];
			int64_t by_ns =
				rank->process->realtime_offset_ns - clock->realtime_offset_ns;

			if (!all->stretches->len)
				continue;
			start_ns = MIN(start_ns, occupancy_stretch(all, 0)->start_ns + by_ns);
			end_ns = MAX(end_ns,
				     occupancy_stretch(all, all->stretches->len - 1)->end_ns +
					     by_ns);
		}
	}
	return work_select(run, engines, clock, start_ns, end_ns);
}

double energy_settled_joules(struct figure figure)
{
	double held = sqrt(HELD_JOULES * (HELD_JOULES + HELD_GROWTH * figure.value));

	return isnan(figure.value) ? NAN : fmax(figure.low, figure.value - held);
}

double energy_counted(const struct run *run)
{
	struct charge gpu = whole_charge(bill_of(run)->supplies, false);

	return charge_share(&gpu).value;
}

void energy_shares(const struct run *run, const GPtrArray *engines, double joules[PHASE_COUNT])
{
	struct work work = work_of_engines(run, engines);

	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct charge gpu = selections_charge(work.gpus, PHASE_BIT(phase));
		struct charge cpu = selections_charge(work.cpus, PHASE_BIT(phase));

		joules[phase] = both_figure(charge_share(&gpu), charge_share(&cpu)).value;
	}
	work_clear(&work);
}

void energy_add_metrics(GArray *metrics, const struct run *run, const GPtrArray *engines)
{
	if (!run->processes->len)
		return;

	const GPtrArray *supplies = bill_of(run)->supplies;
	struct work work = work_of_engines(run, engines);

	add_wholes(metrics, supplies);
	add_idle_power(metrics, supplies);
	conditions_add(metrics, work.gpus);
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		add_phase(metrics, &work, phase);
	metrics_add(metrics, "requests", "energy_per_request", UNIT_JOULES,
		    figure_per(steps_figure(&work),
			       count_of(metrics, "requests", "count", "no request was seen")));
	work_clear(&work);
}
