#include "settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HUGE_SETTING (INT64_C(1) << 50)

struct settings settings;

int64_t setting_read(const char *name, int64_t fallback, int64_t low, int64_t high)
{
	char variable[64], *end;

	snprintf(variable, sizeof variable, "GPUTAP_SIM_%s", name);
	const char *text = getenv(variable);
	if (!text || !*text)
		return fallback;

	int64_t value = strtoll(text, &end, 10);
	if (*end || value < low || value > high) {
		fprintf(stderr,
			"simulated GPU: %s=%s is not an integer from %" PRId64 " to %" PRId64 "\n",
			variable, text, low, high);
		_exit(2);
	}
	return value;
}

static int64_t amount(const char *name, int64_t fallback)
{
	return setting_read(name, fallback, 0, HUGE_SETTING);
}

static int64_t positive(const char *name, int64_t fallback)
{
	return setting_read(name, fallback, 1, INT32_MAX);
}

void settings_load(void)
{
	int64_t call_ns = amount("CALL_NS", 2000);

	settings = (struct settings){
		.devices = setting_read("DEVICES", 1, 0, DEVICES_MAX),
		.memory_bytes = amount("MEMORY_BYTES", INT64_C(24) << 30),
		.memory_clock_khz = positive("MEMORY_CLOCK_KHZ", 10500000),
		.bus_bits = positive("BUS_BITS", 384),
		.sms = positive("SMS", 128),
		.call_ns = call_ns,
		.query_ns = amount("QUERY_NS", call_ns / 8),
		.wake_ns = amount("WAKE_NS", 1000),
		.spin_ns = amount("SPIN_NS", 200000),
		.alloc_ns = amount("ALLOC_NS", 0),
		.instantiate_ns = amount("INSTANTIATE_NS", 0),
		.latency_ns = amount("LATENCY_NS", 4000),
		.gap_ns = amount("GAP_NS", 1000),
		.graph_gap_ns = amount("GRAPH_GAP_NS", 500),
		.overlap_ns = amount("OVERLAP_NS", 0),
		.kernel_ns = amount("KERNEL_NS", 1500),
		.thread_ps = amount("THREAD_PS", 50),
		.copy_ns = amount("COPY_NS", 2000),
		.link_mb_s = positive("LINK_MB_S", 25000),
		.pageable_mb_s = positive("PAGEABLE_MB_S", 10000),
		.peer_mb_s = positive("PEER_MB_S", 50000),
		.staging_bytes = amount("STAGING_BYTES", 65536),
		.move_limit_bytes = amount("MOVE_LIMIT_BYTES", HUGE_SETTING),
		.event_host_ns = amount("EVENT_HOST_NS", 1000),
		.event_device_ns = amount("EVENT_DEVICE_NS", 1500),
		.drift_ppm = setting_read("DRIFT_PPM", 30, -100000, 100000),
		.tick_ns = positive("TICK_NS", 32),
		.power_mw = positive("POWER_MW", 250000),
		.energy_period_ns = positive("ENERGY_PERIOD_NS", 100000000),
		.faulty_kernel = amount("FAULTY_KERNEL", 0),
		.heavy_kernel_ns = amount("HEAVY_KERNEL_NS", HUGE_SETTING),
	};
}
