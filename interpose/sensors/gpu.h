/* Turns what a library says of one GPU into records. Only its vendor's poller touches it. */
#pragma once

#include "log/ring.h"
#include "sensors/counter.h"
#include "sensors/probe.h"

/* Counters move about every 100 ms. Polls that drift against that pin down when they do. */
#define GPU_PERIOD_NS 53000000

/* When something was last asked for, and last written. */
struct pace {
	int64_t due_ns, asked_ns, written_ns;
	uint64_t asked_ticks;
};

struct gpu_sensor {
	uint32_t device_id;
	const struct probe_library *library;
	bool with_traffic;
	struct probe probe;

	bool is_polled, is_defined;
	enum sensor_state state;
	struct counter counter;
	uint64_t energy_flags;
	struct probe_clocks clocks;
	struct probe_tenants tenants;
	struct pace energy_pace, clocks_pace, tenants_pace, traffic_pace;
};

void gpu_sensor_open(struct gpu_sensor *sensor);

/* The last poll reads only the energy. */
void gpu_sensor_poll(struct gpu_sensor *sensor, struct ring_thread *writer, bool is_last);

/* The CPU's sensor has id 1. */
static inline uint64_t gpu_sensor_id(const struct gpu_sensor *sensor)
{
	return sensor->device_id + 1;
}
