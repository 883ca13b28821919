#include "sensors/board.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define MS_NS 1000000
#define SECOND_NS 1000000000
#define THROTTLED_PERCENT 70

struct board_settings board;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *const *driver_names;
static void (*driver_activity)(int device, struct activity *activity);
static int64_t origin_ns;
static struct {
	bool is_frozen, is_reset;
	uint64_t frozen, reset_at;
	int64_t noted_ns;
} counters[DEVICES_MAX];

static int64_t amount(const char *name, int64_t fallback)
{
	return setting_read(name, fallback, 0, BOARD_NEVER);
}

static void board_settings_load(void)
{
	settings_load();
	board = (struct board_settings){
		.works = amount("SENSORS", 1),
		.start_ns = amount("SENSOR_START_NS", 0),
		.call_ns = amount("SENSOR_CALL_NS", 0),
		.has_counter = amount("ENERGY_COUNTER", 1),
		.has_gpm = amount("GPM", 1),
		.is_partition = amount("PARTITION", 0),
		.lists_processes = amount("PROCESS_LIST", 1),
		.idle_mw = amount("IDLE_POWER_MW", settings.power_mw),
		.heavy_mw = amount("HEAVY_POWER_MW", settings.power_mw),
		.limit_mw = amount("POWER_LIMIT_MW", 450000),
		.core_mhz = amount("CORE_CLOCK_MHZ", 2500),
		.dram_percent = amount("DRAM_PERCENT", 70),
		.tenant_from_ms = amount("TENANT_FROM_MS", BOARD_NEVER),
		.tenant_until_ms = amount("TENANT_UNTIL_MS", BOARD_NEVER),
		.tenant_mw = amount("TENANT_POWER_MW", 100000),
		.tenant_is_hidden = amount("TENANT_HIDDEN", 0),
		.display_percent = setting_read("DISPLAY_PERCENT", -1, -1, 100),
		.pid_offset = amount("PID_OFFSET", 0),
		.freeze_ms = amount("FREEZE_MS", BOARD_NEVER),
		.wrap_ms = amount("WRAP_MS", BOARD_NEVER),
		.reset_ms = amount("RESET_MS", BOARD_NEVER),
		.counter_bits = setting_read("COUNTER_BITS", 64, 24, 64),
		.throttle_ms = amount("THROTTLE_MS", BOARD_NEVER),
	};
}

/* The driver is in the program's namespace, wherever this library is. With none, nothing runs. */
static struct activity activity_read(int device)
{
	struct activity activity = {0};
	struct timespec now;

	for (const char *const *name = driver_names; *name && !driver_activity; name++) {
		void *driver = dlmopen(LM_ID_BASE, *name, RTLD_LAZY | RTLD_NOLOAD);

		driver_activity = driver ? dlsym(driver, "sim_activity") : NULL;
	}
	if (driver_activity) {
		driver_activity(device, &activity);
	} else {
		clock_gettime(CLOCK_MONOTONIC, &now);
		activity.now_ns = now.tv_sec * (int64_t)SECOND_NS + now.tv_nsec;
	}
	activity.tick_ns = activity.now_ns - activity.now_ns % settings.energy_period_ns;
	return activity;
}

void board_start(const char *const *drivers)
{
	pthread_mutex_lock(&lock);
	if (!driver_names) {
		driver_names = drivers;
		board_settings_load();
		origin_ns = activity_read(0).now_ns;
	}
	pthread_mutex_unlock(&lock);
}

static int64_t since_ns(int64_t at_ns, int64_t from_ms)
{
	int64_t ns = at_ns - origin_ns - from_ms * MS_NS;

	return ns > 0 ? ns : 0;
}

static bool has_come(int64_t at_ns, int64_t ms)
{
	return ms == 0 || since_ns(at_ns, ms) > 0;
}

/* In mW times ns, from the clock's zero to the counter's last move. */
static __int128 true_energy(const struct activity *activity)
{
	int64_t tenant_ns = since_ns(activity->tick_ns, board.tenant_from_ms) -
			    since_ns(activity->tick_ns, board.tenant_until_ms);

	return (__int128)board.idle_mw * activity->tick_ns +
	       (__int128)(settings.power_mw - board.idle_mw) * activity->ticked_ns[LOAD_KERNEL] +
	       (__int128)(board.heavy_mw - settings.power_mw) * activity->ticked_ns[LOAD_HEAVY] +
	       (__int128)board.tenant_mw * tenant_ns;
}

static uint64_t units_of(__int128 energy, double uj_per_unit)
{
	return energy / (int64_t)(uj_per_unit * 1e6);
}

/* A counter that is to wrap starts as far below its end as full power takes it by then. */
static uint64_t counter_read(int device, const struct activity *activity, double uj_per_unit)
{
	uint64_t units = units_of(true_energy(activity), uj_per_unit);
	__typeof__(*counters) *counter = &counters[device];

	if (board.wrap_ms != BOARD_NEVER)
		units -= units_of((__int128)board.idle_mw * origin_ns +
					  (__int128)settings.power_mw * board.wrap_ms * MS_NS,
				  uj_per_unit);
	if (!counter->is_reset && has_come(activity->now_ns, board.reset_ms)) {
		counter->is_reset = true;
		counter->reset_at = units;
	}
	if (!counter->is_frozen)
		counter->frozen = units - counter->reset_at;
	counter->is_frozen = has_come(activity->now_ns, board.freeze_ms);
	return counter->frozen & UINT64_MAX >> (64 - board.counter_bits);
}

struct board_state board_read(int device, double uj_per_unit)
{
	pthread_mutex_lock(&lock);
	if (board.call_ns)
		nanosleep(&(struct timespec){board.call_ns / SECOND_NS, board.call_ns % SECOND_NS},
			  NULL);

	struct activity activity = activity_read(device);
	struct board_state state = {
		.activity = activity,
		.counter = counter_read(device, &activity, uj_per_unit),
		.power_mw = activity.is_loaded[LOAD_HEAVY]    ? board.heavy_mw
			    : activity.is_loaded[LOAD_KERNEL] ? settings.power_mw
							      : board.idle_mw,
		.core_mhz = board.core_mhz,
		.memory_mhz = settings.memory_clock_khz / 1000,
		.celsius = 60,
		.has_tenant = has_come(activity.now_ns, board.tenant_from_ms) &&
			      !has_come(activity.now_ns, board.tenant_until_ms),
		.throttled_ns = since_ns(activity.now_ns, board.throttle_ms),
	};

	pthread_mutex_unlock(&lock);
	state.power_mw += state.has_tenant ? board.tenant_mw : 0;
	if (state.throttled_ns) {
		state.core_mhz = state.core_mhz * THROTTLED_PERCENT / 100;
		state.celsius = 85;
	}
	return state;
}

void board_note_counter(int device, const struct board_state *state)
{
	const char *directory = getenv("GPUTAP_SIM_TRUTH");
	int64_t tick_ns = state->activity.tick_ns;
	char path[4096];

	if (!directory || !*directory ||
	    __atomic_exchange_n(&counters[device].noted_ns, tick_ns, __ATOMIC_RELAXED) == tick_ns)
		return;
	snprintf(path, sizeof path, "%s/%d.energy", directory, getpid());

	FILE *file = fopen(path, "ae");
	if (!file)
		return;
	fprintf(file, "%d\t%" PRId64 "\t%" PRIu64 "\n", device, tick_ns,
		units_of(true_energy(&state->activity), 1));
	fclose(file);
}
