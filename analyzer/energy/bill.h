/* What the energy analysis keeps of processes and engines, and the run's supplies from that. */
#pragma once

#include "analysis/run.h"
#include "energy/charge.h"

#define MOST_SENSORS 256
#define NOT_GIVEN "the GPU does not give it"

struct bill;

struct process_energy {
	struct process *process;
	struct meter *meters[MOST_SENSORS]; /* by the sensor's id */
	bool starts_late, is_past_its_end;
	uint64_t changes;  /* to it and to its engines */
	struct bill *bill; /* in the run's first process: as last worked out */
};

struct engine_energy {
	struct process_energy *process;
	GPtrArray *occupancies; /* the CPU's, then one for each device that it worked on */
};

struct bill {
	uint64_t changes;
	const struct process *clock; /* the run's times are this one's */
	GPtrArray *supplies;	     /* that the run used */
};

/* Valid until the run takes in more. */
const struct bill *bill_of(const struct run *run);
void bill_free(struct bill *bill);

/* An array of struct selection: what the engines and their ranks did between two times of
 * `clock`'s, on each GPU or else on the CPU. */
GArray *bill_select(const struct bill *bill, const GPtrArray *engines, bool cpu,
		    const struct process *clock, int64_t start_ns, int64_t end_ns);

static inline const struct selection *selection_at(const GArray *selections, size_t index)
{
	return &g_array_index(selections, struct selection, index);
}

struct charge selections_charge(const GArray *selections, unsigned phases);

/* Clocks, temperature and throttling; and for a phase, what the hardware counted of its traffic. */
void conditions_add(GArray *metrics, const GArray *gpus);
void conditions_add_traffic(GArray *metrics, const GArray *gpus, enum phase phase);

void energy_add_metrics(GArray *metrics, const struct run *run, const GPtrArray *engines);
