/* libnvidia-ml.so.1. Its devices are in the reverse of the driver's order, so that only their
 * addresses match them up. */

#include <err.h>
#include <nvml.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sensors/board.h"

#define UJ_PER_UNIT 1000
#define TENANT_PID 4000000
#define TENANT_BYTES (UINT64_C(2) << 30)
#define DISPLAY_PID 4000001
#define GPM_LEAST_NS 100000000

struct nvmlGpmSample_st {
	struct activity activity;
};

struct nvmlDevice_st {
	char unused;
};

static struct nvmlDevice_st devices[DEVICES_MAX];
static atomic_int users, starting;

/* What a start is setting up does not survive the library's own exit handlers. */
static void finish(void)
{
	if (!starting)
		return;
	warnx("NVML was torn down in the middle of its start");
	abort();
}

__attribute__((constructor)) static void load(void)
{
	atexit(finish);
}

nvmlReturn_t nvmlInit_v2(void)
{
	static const char *const drivers[] = {"libcuda.so.1", NULL};

	board_start(drivers);
	if (board.start_ns) {
		starting++;
		usleep(board.start_ns / 1000);
		starting--;
	}
	if (!board.works)
		return NVML_ERROR_DRIVER_NOT_LOADED;
	users++;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlInitWithFlags(__attribute__((unused)) unsigned flags)
{
	return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
	if (users <= 0)
		return NVML_ERROR_UNINITIALIZED;
	users--;
	return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t error)
{
	switch (error) {
	case NVML_SUCCESS:
		return "Success";
	case NVML_ERROR_UNINITIALIZED:
		return "Uninitialized";
	case NVML_ERROR_INVALID_ARGUMENT:
		return "Invalid Argument";
	case NVML_ERROR_NOT_SUPPORTED:
		return "Not Supported";
	case NVML_ERROR_NOT_FOUND:
		return "Not Found";
	case NVML_ERROR_INSUFFICIENT_SIZE:
		return "Insufficient Size";
	default:
		return "Unknown Error";
	}
}

#define CHECK(is_valid)                                                                            \
	do {                                                                                       \
		if (users <= 0)                                                                    \
			return NVML_ERROR_UNINITIALIZED;                                           \
		if (!(is_valid))                                                                   \
			return NVML_ERROR_INVALID_ARGUMENT;                                        \
	} while (0)

static int is_device(nvmlDevice_t device)
{
	return (uintptr_t)device - (uintptr_t)devices < (uintptr_t)settings.devices;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
	CHECK(count);
	*count = settings.devices;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
	CHECK(device && index < settings.devices);
	*device = &devices[settings.devices - 1 - index];
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
	unsigned domain, bus, slot;

	CHECK(address && sscanf(address, "%x:%x:%x", &domain, &bus, &slot) == 3);
	for (unsigned i = 0; i < settings.devices; i++)
		if (!domain && !slot && bus == DEVICE_PCI_BUS(i))
			return nvmlDeviceGetHandleByIndex_v2(settings.devices - 1 - i, device);
	return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
	CHECK(is_device(device) && name);
	if (size < sizeof DEVICE_NAME)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	memcpy(name, DEVICE_NAME, sizeof DEVICE_NAME);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
	CHECK(is_device(device) && uuid);
	return snprintf(uuid, size, BOARD_UUID, (unsigned)(device - devices)) < (int)size
		       ? NVML_SUCCESS
		       : NVML_ERROR_INSUFFICIENT_SIZE;
}

static struct board_state state_of(nvmlDevice_t device)
{
	return board_read(device - devices, UJ_PER_UNIT);
}

#define GIVE(out, value)                                                                           \
	do {                                                                                       \
		CHECK(is_device(device) && (out));                                                 \
		*(out) = (value);                                                                  \
		return NVML_SUCCESS;                                                               \
	} while (0)

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
	CHECK(pending);
	GIVE(current, *pending = board.is_partition);
}

nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t device, unsigned *mode)
{
	GIVE(mode, NVML_GPU_VIRTUALIZATION_MODE_NONE);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation)
{
	GIVE(generation, 4);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *lanes)
{
	GIVE(lanes, 16);
}

static nvmlMemory_t memory_of(nvmlDevice_t device)
{
	struct board_state state = state_of(device);
	uint64_t used = state.activity.used_bytes + (state.has_tenant ? TENANT_BYTES : 0);

	return (nvmlMemory_t){settings.memory_bytes, settings.memory_bytes - used, used};
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
	GIVE(memory, memory_of(device));
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
	CHECK(is_device(device) && memory);
	if (memory->version != nvmlMemory_v2)
		return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;

	nvmlMemory_t plain = memory_of(device);
	*memory = (nvmlMemory_v2_t){memory->version, plain.total, 0, plain.free, plain.used};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
	GIVE(milliwatts, state_of(device).power_mw);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
	GIVE(milliwatts, board.limit_mw);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
						 unsigned long long *millijoules)
{
	CHECK(is_device(device) && millijoules);
	if (!board.has_counter)
		return NVML_ERROR_NOT_SUPPORTED;

	struct board_state state = state_of(device);
	board_note_counter(device - devices, &state);
	*millijoules = state.counter;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
	CHECK(is_device(device) && fields);

	struct board_state state = state_of(device);
	for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
		field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
		field->nvmlReturn = NVML_SUCCESS;
		if (field->fieldId == NVML_FI_DEV_POWER_INSTANT)
			field->value.uiVal = state.power_mw;
		else if (field->fieldId == NVML_FI_DEV_PCIE_COUNT_RX_BYTES)
			field->value.uiVal = state.activity.uploaded_bytes;
		else if (field->fieldId == NVML_FI_DEV_PCIE_COUNT_TX_BYTES)
			field->value.uiVal = state.activity.read_back_bytes;
		else
			field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
	}
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, unsigned type, unsigned *mhz)
{
	CHECK(type < NVML_CLOCK_COUNT);
	GIVE(mhz, type == NVML_CLOCK_MEM ? state_of(device).memory_mhz : state_of(device).core_mhz);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, unsigned sensor, unsigned *celsius)
{
	CHECK(sensor == NVML_TEMPERATURE_GPU);
	GIVE(celsius, state_of(device).celsius);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
						    unsigned long long *reasons)
{
	GIVE(reasons, state_of(device).throttled_ns ? nvmlClocksEventReasonSwThermalSlowdown : 0);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
						     nvmlProcessInfo_t *processes)
{
	CHECK(is_device(device) && count && (processes || !*count));
	if (!board.lists_processes)
		return NVML_ERROR_NO_PERMISSION;

	struct board_state state = state_of(device);
	const nvmlProcessInfo_t listed[] = {
		{getpid() + board.pid_offset, state.activity.used_bytes, ~0u, ~0u},
		{TENANT_PID, TENANT_BYTES, ~0u, ~0u},
	};
	unsigned room = *count;

	*count = 1 + (state.has_tenant && !board.tenant_is_hidden);
	if (room < *count)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	memcpy(processes, listed, *count * sizeof *listed);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
						      nvmlProcessInfo_t *processes)
{
	CHECK(is_device(device) && count && (processes || !*count));

	unsigned room = *count;

	*count = board.display_percent >= 0;
	if (room < *count)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	if (*count)
		processes[0] = (nvmlProcessInfo_t){DISPLAY_PID, 0, ~0u, ~0u};
	return NVML_SUCCESS;
}

/* The asking process is taken to fill the rest of the time. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
					     nvmlProcessUtilizationSample_t *samples,
					     unsigned *count, unsigned long long since_us)
{
	CHECK(is_device(device) && count);

	unsigned room = *count, display = board.display_percent > 0 ? board.display_percent : 0;
	const nvmlProcessUtilizationSample_t listed[] = {
		{getpid() + board.pid_offset, since_us + 1, 100 - display, 0, 0, 0},
		{DISPLAY_PID, since_us + 1, display, 0, 0, 0},
	};

	*count = display ? 2 : 1;
	if (!samples || room < *count)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	memcpy(samples, listed, *count * sizeof *listed);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support)
{
	CHECK(support && support->version == NVML_GPM_SUPPORT_VERSION);
	GIVE(support, ((nvmlGpmSupport_t){support->version, board.has_gpm}));
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample)
{
	CHECK(sample);
	*sample = calloc(1, sizeof **sample);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample)
{
	CHECK(sample);
	free(sample);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample)
{
	if (!board.has_gpm)
		return NVML_ERROR_NOT_SUPPORTED;
	GIVE(sample, (struct nvmlGpmSample_st){state_of(device).activity});
}

static void metric_get(nvmlGpmMetric_t *metric, const struct activity *from,
		       const struct activity *to)
{
	double ns = to->now_ns - from->now_ns, mib_s = 1e9 / ns / (1 << 20);

	metric->nvmlReturn = NVML_SUCCESS;
	if (metric->metricId == NVML_GPM_METRIC_DRAM_BW_UTIL)
		metric->value = (to->loaded_ns[LOAD_KERNEL] - from->loaded_ns[LOAD_KERNEL]) / ns *
				board.dram_percent;
	else if (metric->metricId == NVML_GPM_METRIC_PCIE_RX_PER_SEC)
		metric->value = (to->uploaded_bytes - from->uploaded_bytes) * mib_s;
	else if (metric->metricId == NVML_GPM_METRIC_PCIE_TX_PER_SEC)
		metric->value = (to->read_back_bytes - from->read_back_bytes) * mib_s;
	else
		metric->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *request)
{
	CHECK(request && request->version == NVML_GPM_METRICS_GET_VERSION && request->sample1 &&
	      request->sample2);

	const struct activity *from = &request->sample1->activity,
			      *to = &request->sample2->activity;
	CHECK(to->now_ns - from->now_ns > GPM_LEAST_NS);
	for (unsigned i = 0; i < request->numMetrics; i++)
		metric_get(&request->metrics[i], from, to);
	return NVML_SUCCESS;
}
