/* The part of HIP's ABI that the simulator implements; sim/runtime_calls.h has most of it. Where a
 * layout depends on hipRuntimeGetVersion, this is HIP 7's. hip.map.in says which version exports
 * what.
 */
#pragma once

#include "sim/runtime_types.h"

#define hipStreamPerThread CU_STREAM_PER_THREAD
#define hipEventDisableSystemFence 0x20000000u
#define HIP_LAUNCH_PARAM_BUFFER_POINTER ((void *)1)
#define HIP_LAUNCH_PARAM_BUFFER_SIZE ((void *)2)
#define HIP_LAUNCH_PARAM_END ((void *)3)

typedef CUmodule hipModule_t;
typedef CUlibrary hipLibrary_t;
typedef CUlaunchConfig HIP_LAUNCH_CONFIG;
typedef void *hipDeviceptr_t;

typedef struct hipKernelNodeParams {
	dim3 blockDim;
	void **extra;
	void *func;
	dim3 gridDim;
	void **kernelParams;
	unsigned sharedMemBytes;
} hipKernelNodeParams;

typedef struct hipMemsetParams {
	void *dst;
	size_t pitch;
	unsigned value, elementSize;
	size_t width, height;
} hipMemsetParams;

struct hipMemsetParamsBefore7 {
	void *dst;
	unsigned elementSize;
	size_t height, pitch;
	unsigned value;
	size_t width;
};

#define SIM_RT(name) hip##name
#define SIM_RT__(name) __hip##name
#define SIM_PTDS(name) hip##name##_spt
#define SIM_PTSZ(name) hip##name##_spt
#include "sim/runtime_calls.h"

enum {
	hipDeviceAttributeClockRate = 5,
	hipDeviceAttributeCooperativeLaunch = 10,
	hipDeviceAttributeIntegrated = 16,
	hipDeviceAttributeL2CacheSize = 19,
	hipDeviceAttributeComputeCapabilityMajor = 23,
	hipDeviceAttributeMaxThreadsPerBlock = 56,
	hipDeviceAttributeMemoryBusWidth = 59,
	hipDeviceAttributeMemoryClockRate = 60,
	hipDeviceAttributeComputeCapabilityMinor = 61,
	hipDeviceAttributeMultiprocessorCount = 63,
	hipDeviceAttributePciBusId = 67,
	hipDeviceAttributePciDeviceId = 68,
	hipDeviceAttributePciDomainID = 69,
	hipDeviceAttributeMaxSharedMemoryPerBlock = 74,
	hipDeviceAttributeWarpSize = 87,
};

/* The start that every version's hipPointerAttribute_t shares. */
typedef struct {
	int type, device;
	void *devicePointer, *hostPointer;
	int isManaged;
	unsigned allocationFlags;
} hipPointerAttribute_t;

int hipInit(unsigned);
int hipGetProcAddress(const char *, void **, int, uint64_t, int *);
int hipDeviceGet(int *, int);
int hipDeviceGetName(char *, int, int);
int hipDeviceGetUuid(CUuuid *, int);
int hipDeviceTotalMem(size_t *, int);
int hipGetStreamDeviceId(CUstream);
int hipStreamGetDevice(CUstream, int *);
int hipStreamGetCaptureInfo(CUstream, int *, uint64_t *);

int hipModuleLoadData(hipModule_t *, const void *);
int hipModuleUnload(hipModule_t);
int hipModuleGetFunction(hipFunction_t *, hipModule_t, const char *);
int hipLibraryLoadData(hipLibrary_t *, const void *, int *, void **, unsigned, int *, void **,
		       unsigned);
int hipLibraryUnload(hipLibrary_t);
int hipLibraryGetKernel(hipKernel_t *, hipLibrary_t, const char *);
int hipKernelGetName(const char **, hipKernel_t);
int hipKernelGetParamInfo(hipKernel_t, size_t, size_t *, size_t *);
const char *hipKernelNameRef(hipFunction_t);
const char *hipKernelNameRefByPtr(const void *, CUstream);

int hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
			  unsigned, CUstream, void **, void **);
int hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
				     unsigned, unsigned, unsigned, CUstream, void **);
int hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG *, hipFunction_t, void **, void **);
int hipExtLaunchKernel(const void *, dim3, dim3, void **, size_t, CUstream, CUevent, CUevent, int);

/* These count work-items, not blocks. HIP 5 exports only the C++ names, here called _cxx. */
#define SIM_HIP_ITEM_LAUNCH                                                                        \
	hipFunction_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, size_t,         \
		CUstream, void **, void **, CUevent, CUevent
int hipExtModuleLaunchKernel(SIM_HIP_ITEM_LAUNCH, uint32_t);
int hipHccModuleLaunchKernel(SIM_HIP_ITEM_LAUNCH);
int hipExtModuleLaunchKernel_cxx(SIM_HIP_ITEM_LAUNCH, uint32_t) __asm__(
	"_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_"
	"P11ihipEvent_tS6_j");
int hipHccModuleLaunchKernel_cxx(SIM_HIP_ITEM_LAUNCH) __asm__(
	"_Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_"
	"P11ihipEvent_tS6_");

int hipHostMalloc(void **, size_t, unsigned);
int hipHostFree(void *);
int hipPointerGetAttributes(hipPointerAttribute_t *, const void *);
int hipMemGetAddressRange(void **, size_t *, void *);
int hipMemGetAllocationGranularity(size_t *, const CUmemAllocationProp *, int);
int hipMemAddressReserve(void **, size_t, size_t, void *, unsigned long long);
int hipMemAddressFree(void *, size_t);
int hipMemCreate(CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *,
		 unsigned long long);
int hipMemRelease(CUmemGenericAllocationHandle);
int hipMemMap(void *, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long);
int hipMemUnmap(void *, size_t);
int hipMemSetAccess(void *, size_t, const CUmemAccessDesc *, size_t);

int hipMemcpyWithStream(void *, const void *, size_t, int, CUstream);
int hipMemcpyHtoD(void *, const void *, size_t);
int hipMemcpyDtoH(void *, void *, size_t);
int hipMemcpyDtoD(void *, void *, size_t);
int hipMemcpyHtoDAsync(void *, const void *, size_t, CUstream);
int hipMemcpyDtoHAsync(void *, void *, size_t, CUstream);
int hipMemcpyDtoDAsync(void *, void *, size_t, CUstream);
int hipMemcpyBatchAsync(void **, void **, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t,
			size_t *, CUstream);
int hipMemsetD8(void *, unsigned char, size_t);
int hipMemsetD16(void *, unsigned short, size_t);
int hipMemsetD32(void *, int, size_t);
int hipMemsetD8Async(void *, unsigned char, size_t, CUstream);
int hipMemsetD16Async(void *, unsigned short, size_t, CUstream);
int hipMemsetD32Async(void *, int, size_t, CUstream);

int hipGraphGetEdges(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
int hipGraphAddDependencies(CUgraph, const CUgraphNode *, const CUgraphNode *, size_t);
int hipGraphInstantiate(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
int hipGraphExecUpdate(CUgraphExec, CUgraph, CUgraphNode *, int *);
