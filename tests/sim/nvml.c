/* libnvidia-ml.so.1. Each device draws constant power, so the true energy of any interval is known;
 * the counter shows it only in steps, as real ones do. */

#include <dlfcn.h>
#include <nvml.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "core/settings.h"

struct nvmlDevice_st {
	char unused;
};

static struct nvmlDevice_st devices[DEVICES_MAX];
static atomic_int users;

nvmlReturn_t nvmlInit_v2(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, settings_load);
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
	case NVML_ERROR_NOT_FOUND:
		return "Not Found";
	case NVML_ERROR_INSUFFICIENT_SIZE:
		return "Insufficient Size";
	}
	return "Unknown Error";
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
	*device = &devices[index];
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device)
{
	unsigned domain, bus, slot;

	CHECK(address && sscanf(address, "%x:%x:%x", &domain, &bus, &slot) == 3);
	for (unsigned i = 0; i < settings.devices; i++)
		if (!domain && !slot && bus == DEVICE_PCI_BUS(i))
			return nvmlDeviceGetHandleByIndex_v2(i, device);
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

/* Allocations are known to the driver alone, and only if this process has loaded it. */
static size_t used_bytes(int device)
{
	void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);

	if (!driver)
		return 0;

	size_t (*ask)(int) = dlsym(driver, "sim_used_bytes");
	size_t bytes = ask ? ask(device) : 0;
	dlclose(driver);
	return bytes;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
	CHECK(is_device(device) && memory);

	size_t used = used_bytes(device - devices);
	*memory = (nvmlMemory_t){settings.memory_bytes, settings.memory_bytes - used, used};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
	CHECK(is_device(device) && milliwatts);
	*milliwatts = settings.power_mw;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
						 unsigned long long *millijoules)
{
	struct timespec now;

	CHECK(is_device(device) && millijoules);
	clock_gettime(CLOCK_MONOTONIC, &now);

	__int128 ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
	*millijoules = (ns - ns % settings.energy_period_ns) * settings.power_mw / 1000000000;
	return NVML_SUCCESS;
}
