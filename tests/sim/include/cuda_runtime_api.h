/* The part of the CUDA runtime's ABI that the simulator implements; sim/runtime_calls.h has most of
 * it. Define CUDART_VERSION as 12090 to build for libcudart.so.12. */
#pragma once

#include "sim/runtime_types.h"

#ifndef CUDART_VERSION
#define CUDART_VERSION 13000
#endif

#if CUDART_VERSION < 13000
#define SIM_BEFORE_13(...) __VA_ARGS__
#define SIM_SINCE_13(...)
#define cudaGetDeviceProperties cudaGetDeviceProperties_v2
#else
#define SIM_BEFORE_13(...)
#define SIM_SINCE_13(...) __VA_ARGS__
#endif

#define cudaStreamLegacy CU_STREAM_LEGACY
#define cudaStreamPerThread CU_STREAM_PER_THREAD

typedef CUlibrary cudaLibrary_t;
typedef CUgraphExecUpdateResultInfo cudaGraphExecUpdateResultInfo;

typedef struct cudaKernelNodeParams {
	void *func;
	dim3 gridDim, blockDim;
	unsigned sharedMemBytes;
	void **kernelParams, **extra;
} cudaKernelNodeParams;

typedef struct cudaMemsetParams {
	void *dst;
	size_t pitch;
	unsigned value, elementSize;
	size_t width, height;
} cudaMemsetParams;

#define SIM_RT(name) cuda##name
#define SIM_RT__(name) __cuda##name
#define SIM_PTDS(name) cuda##name##_ptds
#define SIM_PTSZ(name) cuda##name##_ptsz
#include "sim/runtime_calls.h"

/* clang-format off */
struct cudaDeviceProp {
	char name[256];
	CUuuid uuid;
	char unused_luid[12];
	size_t totalGlobalMem, sharedMemPerBlock;
	int regsPerBlock, warpSize;
	size_t memPitch;
	int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
	SIM_BEFORE_13(int clockRate;)
	size_t totalConstMem;
	int major, minor;
	size_t textureAlignment, texturePitchAlignment;
	SIM_BEFORE_13(int deviceOverlap;)
	int multiProcessorCount;
	SIM_BEFORE_13(int kernelExecTimeoutEnabled;)
	int integrated, canMapHostMemory;
	int unused_texture_limits[39 SIM_BEFORE_13(+ 2)];
	size_t surfaceAlignment;
	int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver;
	int asyncEngineCount, unifiedAddressing;
	SIM_BEFORE_13(int memoryClockRate;)
	int memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize, maxThreadsPerMultiProcessor;
	int unused_cache_features[3];
	size_t sharedMemPerMultiprocessor;
	int regsPerMultiprocessor, managedMemory;
	int unused_memory_features[7 SIM_BEFORE_13(+ 1)];
	int cooperativeLaunch;
	SIM_BEFORE_13(int cooperativeMultiDeviceLaunch;)
	size_t sharedMemPerBlockOptin;
	int unused_rest[82];
};
/* clang-format on */

struct cudaFuncAttributes {
	size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
	int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
	int maxDynamicSharedSizeBytes, unused_rest[23];
};

struct cudaMemcpy3DPeerParms {
	void *srcArray;
	cudaPos srcPos;
	cudaPitchedPtr srcPtr;
	int srcDevice;
	void *dstArray;
	cudaPos dstPos;
	cudaPitchedPtr dstPtr;
	int dstDevice;
	cudaExtent extent;
};

void __cudaRegisterFatBinaryEnd(void **handle);
int __cudaGetKernel(cudaKernel_t *, const void *);
int __cudaLaunchKernel(cudaKernel_t, dim3, dim3, void **, size_t, CUstream);
int __cudaLaunchKernel_ptsz(cudaKernel_t, dim3, dim3, void **, size_t, CUstream);
int cudaGetKernel(cudaKernel_t *, const void *);
int cudaGetDriverEntryPointByVersion(const char *, void **, unsigned, unsigned long long, int *);
int cudaGetDeviceProperties(struct cudaDeviceProp *, int);
int cudaFuncGetAttributes(struct cudaFuncAttributes *, const void *);
int cudaMemcpy3DPeerAsync(const struct cudaMemcpy3DPeerParms *, CUstream);
int cudaMemcpy3DPeerAsync_ptsz(const struct cudaMemcpy3DPeerParms *, CUstream);
int cudaMemcpyBatchAsync(void **, void **, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t,
			 SIM_BEFORE_13(size_t *, ) CUstream);
int cudaMemcpyBatchAsync_ptsz(void **, void **, size_t *, size_t, CUmemcpyAttributes *, size_t *,
			      size_t, SIM_BEFORE_13(size_t *, ) CUstream);
int cudaGraphGetEdges(CUgraph, CUgraphNode *, CUgraphNode *,
		      SIM_SINCE_13(CUgraphEdgeData *, ) size_t *);
int cudaGraphInstantiate(CUgraphExec *, CUgraph, unsigned long long);
int cudaGraphExecUpdate(CUgraphExec, CUgraph, cudaGraphExecUpdateResultInfo *);
int cudaLibraryLoadData(cudaLibrary_t *, const void *, int *, void **, unsigned, int *, void **,
			unsigned);
int cudaLibraryGetKernel(cudaKernel_t *, cudaLibrary_t, const char *);
int cudaLibraryUnload(cudaLibrary_t);
