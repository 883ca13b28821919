/* The sensors of a simulated card, which NVML and AMD SMI both show. */
#pragma once

#include "core/settings.h"
#include "sensors/activity.h"

#define BOARD_UUID "GPU-51a10000-0000-0000-0000-%012x"

/* Times are from the library's start; one that never comes is BOARD_NEVER. */
#define BOARD_NEVER (INT64_C(1) << 40)

extern struct board_settings {
	int64_t works, start_ns, call_ns, has_counter, has_gpm, is_partition, lists_processes;
	int64_t idle_mw, heavy_mw, limit_mw, core_mhz, dram_percent;
	int64_t tenant_from_ms, tenant_until_ms, tenant_mw, tenant_is_hidden, pid_offset;
	int64_t display_percent; /* -1 with no display server */
	int64_t freeze_ms, wrap_ms, reset_ms, counter_bits, throttle_ms;
} board;

struct board_state {
	struct activity activity;
	uint64_t counter; /* in the caller's units */
	unsigned power_mw, core_mhz, memory_mhz, celsius;
	bool has_tenant;
	int64_t throttled_ns;
};

/* `drivers` are the libraries that may hold the device, and end with NULL. May be called again. */
void board_start(const char *const *drivers);

/* Takes the time that a call to the library does. */
struct board_state board_read(int device, double uj_per_unit);

/* Adds a reading of the counter to the truth. */
void board_note_counter(int device, const struct board_state *state);
