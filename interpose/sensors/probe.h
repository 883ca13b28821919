/* What is asked of a vendor's management library. Only that vendor's poller calls it. Whatever the
 * library cannot tell is left 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "gputap/sensors.h"
#include "recorder/table.h"

/* One GPU, as its library knows it. */
struct probe {
	uint64_t pci_address;
	void *handle;
	uint64_t identity;
	uint64_t flags; /* enum sensor_flag */
	unsigned pcie_generation, pcie_lanes;
	double uj_per_unit;	   /* of the energy counter; known once that has been read */
	int64_t traffic_period_ns; /* that the library needs between two looks at traffic */

	/* The library's own, from one call to the next */
	void *samples[2];
	uint64_t totals[2];
	bool has_earlier;
	unsigned unlisted_looks;
};

struct probe_clocks {
	unsigned core_mhz, memory_mhz, celsius;
	unsigned throttle; /* enum throttle */
	unsigned power_limit_mw;
};

struct probe_tenants {
	unsigned count;
	unsigned flags; /* enum tenants_flag */
};

/* Since the call before. */
struct probe_traffic {
	bool has_dram, has_pcie;
	double dram_share;
	double to_gpu_bytes_per_s, from_gpu_bytes_per_s;
};

struct probe_library {
	enum sensor_source source;
	/* Loads the library if need be, and finds the GPU by the probe's PCI address. */
	enum sensor_state (*open)(struct probe *probe);
	bool (*energy)(struct probe *probe, uint64_t *units);
	unsigned (*power_mw)(struct probe *probe);
	struct probe_clocks (*clocks)(struct probe *probe);
	struct probe_tenants (*tenants)(struct probe *probe);
	/* Optional. `seconds` is the time since the call before, and 0 in the first. */
	struct probe_traffic (*traffic)(struct probe *probe, double seconds);
};

extern const struct probe_library nvml_library, amd_smi_library;

/* Only loads the library; false if there is none. */
bool nvml_load(void);

/* What the log holds in place of a UUID: its 64-bit FNV-1a. */
static inline uint64_t probe_identity(const char *uuid)
{
	return *uuid ? (uintptr_t)table_key(NULL, uuid, strlen(uuid)) : 0;
}

/* For a table of calls: rows of a member, the library's name for it, and its parameters. */
#define PROBE_DECLARE(member, name, ...) int (*member)(__VA_ARGS__);
#define PROBE_FIND(member, name, ...) calls.member = dlsym(library, #name);
#define PROBE_MISSING (-1)
#define PROBE_CALL(member, ...) (calls.member ? calls.member(__VA_ARGS__) : PROBE_MISSING)
