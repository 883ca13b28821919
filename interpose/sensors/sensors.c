#include "sensors/sensors.h"

#include <errno.h>
#include <stdlib.h>

#include "gputap/settings.h"
#include "recorder/session.h"
#include "recorder/shared.h"
#include "sensors/gpu.h"
#include "sensors/poller.h"
#include "sensors/rapl.h"

#define MOST_GPUS 128

enum level { LEVEL_ALL, LEVEL_POWER, LEVEL_OFF };

/* One vendor's GPUs. A sensor is filled in before the count takes it in, and is the poller's from
 * then on. */
struct fleet {
	const struct probe_library *library;
	struct gpu_sensor *gpus[MOST_GPUS];
	size_t count, opened_count;
};

static void fleet_poll(struct poller *poller, struct ring_thread *writer, bool is_last);
static void nvidia_prepare(void);

static struct fleet nvidia = {&nvml_library}, amd = {&amd_smi_library};

enum { POLLER_CPU, POLLER_NVIDIA, POLLER_AMD, POLLER_COUNT };

/* NVML's descriptors have to be valid on the engine's threads too. So the loader opens its files in
 * the engine's table, and that is over before the engine goes on and might close them. */
static struct poller pollers[POLLER_COUNT] = {
	[POLLER_CPU] = {"gputap-sensecpu", RAPL_PERIOD_NS, true, rapl_poll},
	[POLLER_NVIDIA] = {"gputap-sense", GPU_PERIOD_NS, false, fleet_poll, &nvidia,
			   nvidia_prepare},
	[POLLER_AMD] = {"gputap-senseamd", GPU_PERIOD_NS, true, fleet_poll, &amd},
};

static struct sensors {
	bool is_set_up, is_stopped;
	enum level level;
	enum sensor_state cpu_state;
	bool cpu_is_explained;
} sensors;

static __thread bool paused_for_fork[POLLER_COUNT];

/* Exit handlers run newest first, so the stop is put ahead of those that the library has registered
 * as it was loaded, and below, of those from its start. */
static void nvidia_prepare(void)
{
	nvml_load();
	atexit(sensors_stop);
}

static void fleet_open_next(struct poller *poller, struct fleet *fleet)
{
	poller_set_opening(poller, true);
	gpu_sensor_open(fleet->gpus[fleet->opened_count++]);
	atexit(sensors_stop);
	poller_set_opening(poller, false);
}

static void fleet_poll(struct poller *poller, struct ring_thread *writer, bool is_last)
{
	struct fleet *fleet = poller->data;

	while (fleet->opened_count < shared_load(fleet->count))
		fleet_open_next(poller, fleet);
	for (size_t i = 0; i < fleet->opened_count; i++)
		gpu_sensor_poll(fleet->gpus[i], writer, is_last);
	if (sensors.cpu_state != SENSOR_OPEN && !shared_load(sensors.cpu_is_explained))
		shared_store(sensors.cpu_is_explained, rapl_define(writer, sensors.cpu_state));
}

static void fleet_add(struct fleet *fleet, uint32_t device_id, uint64_t pci_address)
{
	struct gpu_sensor **sensor = &fleet->gpus[fleet->count];

	if (fleet->count == MOST_GPUS || !(*sensor = *sensor ?: malloc(sizeof(**sensor))))
		return;
	**sensor = (struct gpu_sensor){
		.device_id = device_id,
		.library = fleet->library,
		.with_traffic = sensors.level == LEVEL_ALL,
		.probe.pci_address = pci_address,
	};
	shared_add(fleet->count, 1);
}

/* A child should inherit neither a lock of NVML's nor a library that is half loaded. */
static void fork_begin(void)
{
	int kept_errno = errno;

	for (int i = POLLER_NVIDIA; i <= POLLER_AMD; i++)
		paused_for_fork[i] = poller_pause(&pollers[i]);
	errno = kept_errno;
}

static void fork_end(void)
{
	for (int i = POLLER_NVIDIA; i <= POLLER_AMD; i++)
		if (paused_for_fork[i])
			poller_resume(&pollers[i]);
}

static void fork_child(void)
{
	sensors = (struct sensors){0};
	nvidia.count = nvidia.opened_count = amd.count = amd.opened_count = 0;
	for (int i = 0; i < POLLER_COUNT; i++)
		pollers[i].state.pid = 0;
}

static void watch_fork_and_exit(void)
{
	pthread_atfork(fork_begin, fork_end, fork_child);
	atexit(sensors_stop);
}

static void start_or_wake(struct poller *poller, struct ring *ring)
{
	if (poller_is_started(poller))
		poller_wake(poller);
	else if (!poller_start(poller, ring))
		session_complain("cannot start a thread to read sensors; energy is not recorded");
}

static void sensors_set_up(struct ring *ring)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_fork_and_exit);
	sensors.is_set_up = true;
	sensors.level = setting_choice("GPUTAP_SENSORS", SETTING_SENSORS);
	if (sensors.level == LEVEL_OFF)
		return;
	sensors.cpu_state = rapl_prepare();
	if (sensors.cpu_state == SENSOR_OPEN)
		start_or_wake(&pollers[POLLER_CPU], ring);
}

void sensors_follow(struct ring *ring, uint32_t device_id, enum vendor vendor, uint64_t pci_address)
{
	struct poller *poller = &pollers[vendor == VENDOR_HIP ? POLLER_AMD : POLLER_NVIDIA];
	int kept_errno = errno, cancel_state;

	if (shared_load(sensors.is_stopped))
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (!sensors.is_set_up)
		sensors_set_up(ring);
	if (sensors.level != LEVEL_OFF) {
		fleet_add(poller->data, device_id, pci_address);
		start_or_wake(poller, ring);
	}
	pthread_setcancelstate(cancel_state, NULL);
	errno = kept_errno;
}

void sensors_stop(void)
{
	int kept_errno = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	shared_store(sensors.is_stopped, true);
	for (int i = 0; i < POLLER_COUNT; i++)
		poller_stop(&pollers[i]);
	pthread_setcancelstate(cancel_state, NULL);
	errno = kept_errno;
}

int sensors_thread_count(void)
{
	int count = 0;

	for (int i = 0; i < POLLER_COUNT; i++)
		count += poller_is_started(&pollers[i]);
	return count;
}

void sensors_end_threads(void)
{
	sensors_stop();
	for (int i = 0; i < POLLER_COUNT; i++)
		poller_end(&pollers[i]);
}
