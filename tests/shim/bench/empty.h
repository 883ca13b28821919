/* GPU libraries that do no work, so that what a call costs is gputap's. */
#pragma once

#include <time.h>

#include "gputap/abi.h"

#define EMPTY_MOST_PARAMETERS 24

/* A kernel's handle, in every library, is the address of one of these. */
struct empty_kernel {
	char name[96];
	size_t parameter_count;
	size_t parameter_bytes[EMPTY_MOST_PARAMETERS];
};

/* And a graph's, executable or not. A node's is the address of its element. */
struct empty_graph {
	struct cuda_kernel_node *nodes;
	size_t count;
};

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int cuCtxGetCurrent(void **context);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemFree_v2(uint64_t address);
int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream);
int cuMemsetD8Async(uint64_t to, uint8_t value, size_t count, void *stream);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamSynchronize(void *stream);
int cuEventCreate(void **event, unsigned flags);
int cuEventRecord(void *event, void *stream);
int cuEventQuery(void *event);
int cuEventElapsedTime(float *ms, void *start, void *end);
int cuKernelGetName(const char **name, const struct empty_kernel *kernel);
int cuKernelGetParamInfo(const struct empty_kernel *kernel, size_t index, size_t *offset,
			 size_t *bytes);
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		   void *stream, void **arguments, void **extra);
int cuGraphGetNodes(const struct empty_graph *graph, void **nodes, size_t *count);
int cuGraphGetEdges(const struct empty_graph *graph, void **from, void **to, size_t *count);
int cuGraphNodeGetType(void *node, int *type);
int cuGraphKernelNodeGetParams_v2(const struct cuda_kernel_node *node,
				  struct cuda_kernel_node *work);
int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags);
int cuGraphLaunch(void *executable, void *stream);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);

int __cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		       size_t shared_bytes, void *stream);
int cudaGraphLaunch(void *executable, void *stream);
int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream);
int cudaMemsetAsync(void *to, int value, size_t bytes, void *stream);
int cudaStreamSynchronize(void *stream);
int cudaEventRecord(void *event, void *stream);
int cudaMalloc(void **address, size_t bytes);
int cudaFree(void *address);
/* Its handle is a stream. It launches the kernel of `alpha`, which has no parameters. */
int cublasSgemm_v2(void *handle, int turn_a, int turn_b, int m, int n, int k, void *alpha,
		   uint64_t a, int a_step, uint64_t b, int b_step, void *beta, uint64_t c,
		   int c_step);

int hipGetDevice(int *ordinal);
int hipRuntimeGetVersion(int *version);
int hipPeekAtLastError(void);
int hipMalloc(uint64_t *address, size_t bytes);
int hipStreamCreateWithFlags(void **stream, unsigned flags);
int hipEventCreateWithFlags(void **event, unsigned flags);
int hipEventRecord(void *event, void *stream);
int hipEventQuery(void *event);
int hipEventElapsedTime(float *ms, void *start, void *end);
const char *hipKernelNameRefByPtr(const struct empty_kernel *kernel, void *stream);
int hipGetFuncBySymbol(void **function, void *kernel);
int hipKernelGetParamInfo(const struct empty_kernel *kernel, size_t index, size_t *offset,
			  size_t *bytes);
int hipLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		    size_t shared_bytes, void *stream);
