/* What libamdhip64 has and CUDA's runtime has not, or has differently. */

#include <dlfcn.h>

#include "core/settings.h"
#include "core/vendor.h"
#include "face.h"

#define VERSION(major, minor) ((major)*10000000 + (minor)*100000)
#define EVENT_RELEASE_FLAGS 0xe0000000u

static int version;

/* GPUTAP_SIM_HIP_VERSION is a major number, or all that hipRuntimeGetVersion should say. */
__attribute__((constructor)) static void start(void)
{
	static const int minors[] = {[5] = 2, [6] = 3, [7] = 2};

	version = setting_read("HIP_VERSION", SIM_HIP_VERSION, 5, INT32_MAX);
	if (version < (int)G_N_ELEMENTS(minors))
		version = VERSION(version, minors[version]);
	vendor = (struct vendor){
		.extra_end = HIP_LAUNCH_PARAM_END,
		.warp_size = 64,
		.polls_ignore_capture_mode = version < VERSION(7, 2),
	};
}

int vendor_version(void)
{
	return version;
}

bool vendor_errors_stick(void)
{
	return version >= VERSION(7, 0);
}

int vendor_attribute(int attribute)
{
#define MAP(hip, driver) [hipDeviceAttribute##hip] = CU_DEVICE_ATTRIBUTE_##driver
	static const int attributes[] = {
		MAP(ClockRate, CLOCK_RATE),
		MAP(CooperativeLaunch, COOPERATIVE_LAUNCH),
		MAP(Integrated, INTEGRATED),
		MAP(L2CacheSize, L2_CACHE_SIZE),
		MAP(ComputeCapabilityMajor, COMPUTE_CAPABILITY_MAJOR),
		MAP(ComputeCapabilityMinor, COMPUTE_CAPABILITY_MINOR),
		MAP(MaxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
		MAP(MemoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
		MAP(MemoryClockRate, MEMORY_CLOCK_RATE),
		MAP(MultiprocessorCount, MULTIPROCESSOR_COUNT),
		MAP(PciBusId, PCI_BUS_ID),
		MAP(PciDeviceId, PCI_DEVICE_ID),
		MAP(PciDomainID, PCI_DOMAIN_ID),
		MAP(MaxSharedMemoryPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
		MAP(WarpSize, WARP_SIZE),
	};
#undef MAP

	return (size_t)attribute < G_N_ELEMENTS(attributes) ? attributes[attribute] : 0;
}

/* HIP 5.2 counts node types from 1. */
int vendor_node_type(int driver_type)
{
	return driver_type + (version < VERSION(5, 3));
}

unsigned vendor_event_flags(unsigned flags)
{
	unsigned release = flags & EVENT_RELEASE_FLAGS;

	return release & (release - 1) ? flags : flags & ~EVENT_RELEASE_FLAGS;
}

void vendor_memset_read(CUDA_MEMSET_NODE_PARAMS *to, const hipMemsetParams *from)
{
	const struct hipMemsetParamsBefore7 *old = (const void *)from;

	if (version >= VERSION(7, 0))
		memcpy(to, from, sizeof *to);
	else
		*to = (CUDA_MEMSET_NODE_PARAMS){ADDRESS(old->dst), old->pitch, old->value,
						old->elementSize,  old->width, old->height};
}

void vendor_memset_write(hipMemsetParams *to, const CUDA_MEMSET_NODE_PARAMS *from)
{
	struct hipMemsetParamsBefore7 old = {
		(void *)from->dst, from->elementSize, from->height,
		from->pitch,	   from->value,	      from->width,
	};

	if (version >= VERSION(7, 0))
		memcpy(to, from, sizeof *to);
	else
		memcpy(to, &old, sizeof old);
}

/* The next three return no status, and leave the last error alone. */

const char *hipKernelNameRef(hipFunction_t function)
{
	const char *name = NULL;

	if (link_open() == hipSuccess)
		driver_legacy.cuFuncGetName(&name, function);
	return name;
}

const char *hipKernelNameRefByPtr(const void *symbol, UNUSED CUstream stream)
{
	return symbol_get_name(symbol);
}

int hipGetStreamDeviceId(CUstream stream)
{
	int device;

	return link_enter() || driver_legacy.cuStreamGetDevice(stream, &device) ? -1 : device;
}

static int record_if_given(const struct driver *cu, CUevent event, CUstream stream)
{
	return event ? cu->cuEventRecord(event, stream) : CUDA_SUCCESS;
}

static unsigned blocks_for(uint32_t items, uint32_t block)
{
	return block ? ((uint64_t)items + block - 1) / block : 0;
}

static int describe_pointer(const struct driver *cu, hipPointerAttribute_t *out,
			    const void *address)
{
	int attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
			    CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
			    CU_POINTER_ATTRIBUTE_IS_MANAGED};

	CHECK(out && address);
	*out = (hipPointerAttribute_t){0};

	void *values[] = {&out->type, &out->device, &out->devicePointer, &out->hostPointer,
			  &out->isManaged};
	TRY(cu->cuPointerGetAttributes(G_N_ELEMENTS(values), attributes, values, ADDRESS(address)));
	if (version >= VERSION(6, 0))
		return hipSuccess;
	/* HIP 5 has no type for pageable memory, and counts the others from 0. */
	CHECK(out->type);
	out->type--;
	return hipSuccess;
}

#define BETWEEN_EVENTS(launch)                                                                     \
	(record_if_given(cu, start, stream) ?: (int)(launch) ?: record_if_given(cu, stop, stream))
#define SHAPE                                                                                      \
	hipFunction_t function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,   \
		unsigned bz
#define ITEM_LAUNCH(symbol, ...)                                                                   \
	ENTRY(symbol, driver_legacy, link_enter,                                                   \
	      (SHAPE, size_t shared, CUstream stream, void **arguments, void **extra,              \
	       CUevent start, CUevent stop, ##__VA_ARGS__),                                        \
	      BETWEEN_EVENTS(cu->cuLaunchKernel(function, blocks_for(gx, bx), blocks_for(gy, by),  \
						blocks_for(gz, bz), bx, by, bz, shared, stream,    \
						arguments, extra)))
#define MEMSETS(bits, type)                                                                        \
	CALL(MemsetD##bits, (void *to, type value, size_t count),                                  \
	     cu->cuMemsetD##bits##_v2(ADDRESS(to), value, count))                                  \
	CALL(MemsetD##bits##Async, (void *to, type value, size_t count, CUstream stream),          \
	     cu->cuMemsetD##bits##Async(ADDRESS(to), value, count, stream))

/* The asynchronous form calls the exported hipMemcpyAsync, as the real library calls some of its
 * own exports: a preload sees both calls, and must count one. */
#define COPIES(name, source, kind)                                                                 \
	CALL(name, (void *to, source from, size_t bytes),                                          \
	     copy_linear(cu, to, from, bytes, kind, NULL))                                         \
	CALL(name##Async, (void *to, source from, size_t bytes, CUstream stream),                  \
	     hipMemcpyAsync(to, from, bytes, kind, stream))

/* clang-format off */
QUERY(Init, (unsigned flags), cu->cuInit(flags))
QUERY(DriverGetVersion, (int *out), out ? (*out = version, hipSuccess) : hipErrorInvalidValue)
QUERY(DeviceGet, (int *out, int index), cu->cuDeviceGet(out, index))
QUERY(DeviceGetName, (char *out, int size, int device), cu->cuDeviceGetName(out, size, device))
QUERY(DeviceGetUuid, (CUuuid *out, int device), cu->cuDeviceGetUuid(out, device))
QUERY(DeviceTotalMem, (size_t *out, int device), cu->cuDeviceTotalMem_v2(out, device))
CALL(StreamGetCaptureInfo, (CUstream stream, int *status, uint64_t *id),
     cu->cuStreamGetCaptureInfo(stream, status, id))

CALL(ModuleLoadData, (CUmodule *out, const void *image), cu->cuModuleLoadData(out, image))
QUERY(ModuleUnload, (CUmodule module), cu->cuModuleUnload(module))
QUERY(ModuleGetFunction, (CUfunction *out, CUmodule module, const char *name),
      cu->cuModuleGetFunction(out, module, name))
CALL(ModuleLaunchKernel, (SHAPE, unsigned shared, CUstream stream, void **arguments, void **extra),
     cu->cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, extra))
CALL(ExtLaunchKernel,
     (const void *symbol, dim3 grid, dim3 block, void **arguments, size_t shared, CUstream stream,
      CUevent start, CUevent stop, UNUSED int flags),
     BETWEEN_EVENTS(launch_symbol(cu, symbol, grid, block, arguments, shared, stream)))
ITEM_LAUNCH(hipExtModuleLaunchKernel_cxx, UNUSED uint32_t flags)
ITEM_LAUNCH(hipHccModuleLaunchKernel_cxx)

CALL(HostMalloc, (void **out, size_t bytes, unsigned flags), cu->cuMemHostAlloc(out, bytes, flags))
CALL(HostFree, (void *address), cu->cuMemFreeHost(address))
QUERY(PointerGetAttributes, (hipPointerAttribute_t *out, const void *address),
      describe_pointer(cu, out, address))
QUERY(MemGetAddressRange, (void **base, size_t *bytes, void *address),
      cu->cuMemGetAddressRange_v2((CUdeviceptr *)base, bytes, ADDRESS(address)))
QUERY(MemGetAllocationGranularity, (size_t *out, const CUmemAllocationProp *properties, int option),
      cu->cuMemGetAllocationGranularity(out, properties, option))
QUERY(MemAddressReserve,
      (void **out, size_t bytes, size_t alignment, void *hint, unsigned long long flags),
      cu->cuMemAddressReserve((CUdeviceptr *)out, bytes, alignment, ADDRESS(hint), flags))
QUERY(MemAddressFree, (void *address, size_t bytes), cu->cuMemAddressFree(ADDRESS(address), bytes))
QUERY(MemCreate,
      (CUmemGenericAllocationHandle *out, size_t bytes, const CUmemAllocationProp *properties,
       unsigned long long flags),
      cu->cuMemCreate(out, bytes, properties, flags))
QUERY(MemRelease, (CUmemGenericAllocationHandle handle), cu->cuMemRelease(handle))
QUERY(MemMap,
      (void *address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
       unsigned long long flags),
      cu->cuMemMap(ADDRESS(address), bytes, offset, handle, flags))
QUERY(MemUnmap, (void *address, size_t bytes), cu->cuMemUnmap(ADDRESS(address), bytes))
QUERY(MemSetAccess, (void *address, size_t bytes, const CUmemAccessDesc *access, size_t count),
      cu->cuMemSetAccess(ADDRESS(address), bytes, access, count))

CALL(MemcpyWithStream, (void *to, const void *from, size_t bytes, int kind, CUstream stream),
     copy_linear(cu, to, from, bytes, kind, &stream) ?: (int)cu->cuStreamSynchronize(stream))
COPIES(MemcpyHtoD, const void *, hipMemcpyHostToDevice)
COPIES(MemcpyDtoH, void *, hipMemcpyDeviceToHost)
COPIES(MemcpyDtoD, void *, hipMemcpyDeviceToDevice)
MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, int)

QUERY(GraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
      cu->cuGraphGetEdges(graph, from, to, count))
QUERY(GraphAddDependencies,
      (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
      cu->cuGraphAddDependencies(graph, from, to, count))
CALL(GraphInstantiate,
     (CUgraphExec *out, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size),
     cu->cuGraphInstantiate_v2(out, graph, culprit, log, log_size))
CALL(GraphExecUpdate, (CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, int *result),
     cu->cuGraphExecUpdate(exec, graph, culprit, result))
/* clang-format on */

#if SIM_HIP_VERSION >= 6

/* Like the real one, it is a dlsym on the library's own handle. */
static int get_address(const char *name, void **out, int *status)
{
	CHECK(name && out);

	void *self =
		dlopen("libamdhip64.so." G_STRINGIFY(SIM_HIP_VERSION), RTLD_LAZY | RTLD_NOLOAD);
	*out = dlsym(self, name);
	dlclose(self);
	if (status)
		*status = *out ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	return *out ? hipSuccess : hipErrorInvalidValue;
}

/* clang-format off */
QUERY(GetProcAddress,
      (const char *name, void **out, UNUSED int wanted, UNUSED uint64_t flags, int *status),
      get_address(name, out, status))
CALL(StreamGetDevice, (CUstream stream, int *out), cu->cuStreamGetDevice(stream, out))
CALL(ModuleLaunchCooperativeKernel, (SHAPE, unsigned shared, CUstream stream, void **arguments),
     cu->cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared, stream, arguments))
ITEM_LAUNCH(hipExtModuleLaunchKernel, UNUSED uint32_t flags)
ITEM_LAUNCH(hipHccModuleLaunchKernel)
/* clang-format on */
#endif

#if SIM_HIP_VERSION >= 7

/* In HIP a kernel and a function are the same kind of handle. */
static int get_parameter(const struct driver *cu, void *kernel, size_t index, size_t *offset,
			 size_t *size)
{
	int status = cu->cuFuncGetParamInfo(kernel, index, offset, size);

	return status == hipErrorInvalidResourceHandle
		       ? (int)cu->cuKernelGetParamInfo(kernel, index, offset, size)
		       : status;
}

/* clang-format off */
LIBRARY_CALLS
QUERY(KernelGetName, (const char **out, hipKernel_t kernel),
      cu->cuKernelGetName(out, kernel) ? cu->cuFuncGetName(out, (CUfunction)kernel) : CUDA_SUCCESS)
QUERY(KernelGetParamInfo, (hipKernel_t kernel, size_t index, size_t *offset, size_t *size),
      get_parameter(cu, kernel, index, offset, size))
CALL(DrvLaunchKernelEx,
     (const HIP_LAUNCH_CONFIG *config, hipFunction_t function, void **arguments, void **extra),
     cu->cuLaunchKernelEx(config, function, arguments, extra))
CALL(MemcpyBatchAsync, (BATCH_PARAMETERS, size_t *failed, CUstream stream),
     cu->cuMemcpyBatchAsync(BATCH_ARGUMENTS, failed, stream))
/* clang-format on */
#endif
