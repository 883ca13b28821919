#include "sensors/gpu.h"

#include <string.h>

#include "recorder/thread.h"

/* Power is still logged while the counter stands still. */
#define POWER_PERIOD_NS 150000000
#define TENANTS_PERIOD_NS 100000000
#define CLOCKS_PERIOD_NS 200000000
/* What has not changed is said again, for a log that starts late. */
#define RESTATE_NS 5000000000
/* A slow call is made seldom enough to take this share of the time at most, within a limit. */
#define DUTY_SHARE 0.02
#define LONGEST_PERIOD_NS 2000000000

static int64_t now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static bool pace_is_due(struct pace *pace)
{
	int64_t at_ns = now_ns();

	if (at_ns < pace->due_ns)
		return false;
	pace->asked_ns = at_ns;
	return true;
}

static void pace_rest(struct pace *pace, int64_t period_ns)
{
	int64_t rest_ns = (now_ns() - pace->asked_ns) / DUTY_SHARE;

	if (rest_ns > LONGEST_PERIOD_NS)
		rest_ns = LONGEST_PERIOD_NS;
	pace->due_ns = pace->asked_ns + (rest_ns > period_ns ? rest_ns : period_ns);
}

static bool pace_is_stale(const struct pace *pace)
{
	return !pace->written_ns || pace->asked_ns - pace->written_ns >= RESTATE_NS;
}

/* What the ring had no room for is stale, and so is written at the next chance. */
static void pace_put(struct pace *pace, struct ring_thread *writer, struct record record)
{
	record.end_ns = ticks_now();
	pace->written_ns = ring_put(writer, &record) ? pace->asked_ns : 0;
}

static void define(struct gpu_sensor *sensor, struct ring_thread *writer)
{
	const struct probe *probe = &sensor->probe;
	uint64_t flags = probe->flags | (sensor->counter.is_read ? 0 : SENSOR_NO_COUNTER);
	struct record record = {
		.type = RECORD_SENSOR,
		.end_ns = ticks_now(),
		RECORD_FIELDS_ARE(gpu_sensor_id(sensor), sensor->library->source, sensor->state,
				  sensor->device_id, probe->identity, flags,
				  sensor->clocks.power_limit_mw, probe->pcie_generation,
				  probe->pcie_lanes),
	};

	sensor->is_defined = ring_put(writer, &record);
}

static void poll_energy(struct gpu_sensor *sensor, struct ring_thread *writer, bool is_last)
{
	struct pace *pace = &sensor->energy_pace;
	uint64_t before_ticks = pace->asked_ticks, units;
	bool was_read = sensor->counter.is_read;
	enum counter_move move = COUNTER_STILL;
	uint64_t asked_ticks = ticks_now();

	pace->asked_ns = now_ns();
	if (sensor->library->energy(&sensor->probe, &units)) {
		sensor->counter.uj_per_unit = sensor->probe.uj_per_unit;
		move = counter_take(&sensor->counter, units, pace->asked_ns);
		pace->asked_ticks = asked_ticks;
	}
	if (move == COUNTER_BROKE || (move == COUNTER_ROSE && !was_read && pace->written_ns))
		sensor->energy_flags |= ENERGY_BREAK;
	if (!sensor->is_defined || was_read != sensor->counter.is_read)
		define(sensor, writer);
	if (move == COUNTER_STILL && !is_last && pace->written_ns &&
	    pace->asked_ns - pace->written_ns < POWER_PERIOD_NS)
		return;
	pace_put(pace, writer,
		 (struct record){
			 .type = RECORD_ENERGY,
			 .begin_ns = move == COUNTER_STILL ? 0 : before_ticks,
			 .serial = sensor->library->power_mw(&sensor->probe),
			 .value = sensor->counter.uj,
			 RECORD_FIELDS_ARE(gpu_sensor_id(sensor), sensor->energy_flags),
		 });
	if (pace->written_ns)
		sensor->energy_flags = 0;
}

static void poll_clocks(struct gpu_sensor *sensor, struct ring_thread *writer)
{
	struct pace *pace = &sensor->clocks_pace;
	struct probe_clocks before = sensor->clocks;
	struct probe_clocks clocks = sensor->clocks = sensor->library->clocks(&sensor->probe);

	pace_rest(pace, CLOCKS_PERIOD_NS);
	if (clocks.power_limit_mw != before.power_limit_mw)
		define(sensor, writer);
	if (pace_is_stale(pace) || memcmp(&before, &clocks, sizeof(clocks)) != 0)
		pace_put(pace, writer,
			 (struct record){
				 .type = RECORD_CLOCKS,
				 .serial = clocks.core_mhz,
				 .value = clocks.celsius,
				 RECORD_FIELDS_ARE(gpu_sensor_id(sensor), clocks.memory_mhz,
						   clocks.throttle),
			 });
}

static void poll_tenants(struct gpu_sensor *sensor, struct ring_thread *writer)
{
	struct pace *pace = &sensor->tenants_pace;
	struct probe_tenants before = sensor->tenants;
	struct probe_tenants tenants = sensor->tenants = sensor->library->tenants(&sensor->probe);

	pace_rest(pace, TENANTS_PERIOD_NS);
	if (pace_is_stale(pace) || memcmp(&before, &tenants, sizeof(tenants)) != 0)
		pace_put(pace, writer,
			 (struct record){
				 .type = RECORD_TENANTS,
				 RECORD_FIELDS_ARE(gpu_sensor_id(sensor), tenants.count,
						   tenants.flags),
			 });
}

static void poll_traffic(struct gpu_sensor *sensor, struct ring_thread *writer)
{
	struct pace *pace = &sensor->traffic_pace;
	double seconds = pace->written_ns ? (pace->asked_ns - pace->written_ns) * 1e-9 : 0;
	struct probe_traffic traffic = sensor->library->traffic(&sensor->probe, seconds);
	struct record record = {
		.begin_ns = pace->asked_ticks,
		.end_ns = ticks_now(),
		RECORD_FIELDS_ARE(gpu_sensor_id(sensor)),
	};

	pace_rest(pace, sensor->probe.traffic_period_ns);
	pace->written_ns = pace->asked_ns;
	pace->asked_ticks = record.end_ns;
	if (traffic.has_dram && traffic.dram_share >= 0) {
		record.type = RECORD_DRAM;
		record.value = traffic.dram_share * 1e6;
		ring_put(writer, &record);
	}
	if (traffic.has_pcie && traffic.to_gpu_bytes_per_s + traffic.from_gpu_bytes_per_s >= 0) {
		record.type = RECORD_PCIE;
		record.serial = traffic.to_gpu_bytes_per_s / 1024;
		record.value = traffic.from_gpu_bytes_per_s / 1024;
		ring_put(writer, &record);
	}
}

void gpu_sensor_open(struct gpu_sensor *sensor)
{
	sensor->state = sensor->library->open(&sensor->probe);
}

void gpu_sensor_poll(struct gpu_sensor *sensor, struct ring_thread *writer, bool is_last)
{
	bool is_first = !sensor->is_polled;

	sensor->is_polled = true;
	if (sensor->state != SENSOR_OPEN) {
		if (!sensor->is_defined)
			define(sensor, writer);
		return;
	}
	poll_energy(sensor, writer, is_last);
	if (is_last && !is_first)
		return;
	if (pace_is_due(&sensor->tenants_pace))
		poll_tenants(sensor, writer);
	if (pace_is_due(&sensor->clocks_pace))
		poll_clocks(sensor, writer);
	if (sensor->with_traffic && sensor->library->traffic && pace_is_due(&sensor->traffic_pace))
		poll_traffic(sensor, writer);
}
