/* A driver and a runtime that do no work, so that what a launch costs is gputap's. */
#pragma once

#include "gputap/abi.h"

#define EMPTY_MOST_PARAMETERS 24

/* A kernel's handle, in both libraries, is the address of one of these. */
struct empty_kernel {
	char name[96];
	size_t parameter_count;
	size_t parameter_bytes[EMPTY_MOST_PARAMETERS];
};

int cuCtxGetCurrent(void **context);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuStreamCreate(void **stream, unsigned flags);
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
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);

int __cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		       size_t shared_bytes, void *stream);
