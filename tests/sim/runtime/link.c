#include "link.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>

#include "core/settings.h"

#define ERROR_INSUFFICIENT_DRIVER 35

struct driver driver_legacy, driver_per_thread;

static int open_status;
static __thread int thread_device;

#ifdef SIM_HIP_VERSION

static bool resolve(void)
{
#define SIM_CALL(name, abi, version, ...)                                                          \
	driver_legacy.name##abi = driver_per_thread.name##abi = name##abi;
#define SIM_TWIN(name, abi, version, twin, ...)                                                    \
	driver_legacy.name##abi = name##abi;                                                       \
	driver_per_thread.name##abi = name##abi##twin;
#include "sim/driver_calls.h"
	return true;
}

#else

static __typeof__(cuGetProcAddress_v2) *get_address;

static void *request(const char *name, int version, uint64_t flags)
{
	void *function = NULL;

	if (version <= CUDART_VERSION)
		get_address(name, &function, version, flags, NULL);
	return function;
}

/* Like the real runtime: one dlsym, a request for the empty name, then each ABI at the version that
 * introduced it, through the cuGetProcAddress that the driver gave for itself. */
static bool resolve(void)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW);
	int driver_version = 0;

	get_address = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
	if (!get_address)
		return false;
	request("", 0, CU_GET_PROC_ADDRESS_DEFAULT);

#define SIM_CALL(name, abi, version, ...)                                                          \
	driver_legacy.name##abi = driver_per_thread.name##abi =                                    \
		request(#name, version, CU_GET_PROC_ADDRESS_DEFAULT);                              \
	get_address = driver_legacy.cuGetProcAddress_v2 ?: get_address;
#define SIM_TWIN(name, abi, version, twin, ...)                                                    \
	driver_legacy.name##abi = request(#name, version, CU_GET_PROC_ADDRESS_DEFAULT);            \
	driver_per_thread.name##abi = request(#name, (version) < 7000 ? 7000 : (version),          \
					      CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
#include "sim/driver_calls.h"

	if (driver_legacy.cuDriverGetVersion)
		driver_legacy.cuDriverGetVersion(&driver_version);
	return driver_version / 1000 >= CUDART_VERSION / 1000;
}

#endif

static void open_once(void)
{
	open_status = resolve() ? (int)driver_legacy.cuInit(0) : ERROR_INSUFFICIENT_DRIVER;
}

int link_open(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_once);
	return open_status;
}

int link_primary_context(CUcontext *context, int device)
{
	static _Atomic(CUcontext) retained[DEVICES_MAX];
	unsigned flags;
	int is_active;
	int status = driver_legacy.cuDevicePrimaryCtxGetState(device, &flags, &is_active);

	if (status)
		return status;
	*context = retained[device];
	if (*context && is_active)
		return CUDA_SUCCESS;
	status = driver_legacy.cuDevicePrimaryCtxRetain(context, device);
	retained[device] = *context;
	return status;
}

int link_set_device(int device)
{
	CUcontext context;
	int status = link_primary_context(&context, device);

	if (status)
		return status;
	thread_device = device;
	return driver_legacy.cuCtxSetCurrent(context);
}

static bool is_unbound(int status)
{
	return status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

int link_get_device(int *device)
{
	if (!device)
		return CUDA_ERROR_INVALID_VALUE;
	*device = thread_device;

	int status = driver_legacy.cuCtxGetDevice(device);
	return is_unbound(status) ? CUDA_SUCCESS : status;
}

int link_enter(void)
{
	int status = link_open() ?: (int)driver_legacy.cuCtxGetDevice(&thread_device);

	return is_unbound(status) ? link_set_device(thread_device) : status;
}
