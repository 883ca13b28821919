/* The model's constants. Each is read once from GPUTAP_SIM_<NAME>: see docs/simulator.md. */
#pragma once

#include <stdint.h>

#define DEVICES_MAX 16
#define DEVICE_NAME "gputap simulated GPU"
#define DEVICE_PCI_BUS(device) ((device) + 1)

struct settings {
	int64_t devices, memory_bytes, memory_clock_khz, bus_bits, sms;
	int64_t call_ns, query_ns, wake_ns, spin_ns, alloc_ns, instantiate_ns;
	int64_t latency_ns, gap_ns, graph_gap_ns, overlap_ns, kernel_ns, thread_ps;
	int64_t copy_ns, link_mb_s, pageable_mb_s, peer_mb_s, staging_bytes, move_limit_bytes;
	int64_t event_host_ns, event_device_ns, drift_ppm, tick_ns;
	int64_t power_mw, energy_period_ns, heavy_kernel_ns, faulty_kernel;
};

extern struct settings settings;

/* Both end the process on a bad value: a test must not run on a model that it did not ask for. */
void settings_load(void);
int64_t setting_read(const char *name, int64_t fallback, int64_t low, int64_t high);
