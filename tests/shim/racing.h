/* A driver that does nothing, and lets its program run code in the middle of any call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct racing {
	void (*inside)(const char *call);
	const char *kernel_name; /* of every handle */
	size_t parameter_count;
	uint64_t context_id; /* every context has the same handle */
	int capturing;
};

extern struct racing *const racing;

void racing_enter(const char *call);

/* clang-format off */
#define RACING_CALLS(f) \
	f(cuCtxCreate_v2, (void **context, unsigned flags, int device), \
		racing->context_id++; *context = racing) \
	f(cuDevicePrimaryCtxRetain, (void **context, int device), \
		racing->context_id++; *context = racing) \
	f(cuCtxDestroy_v2, (void *context), ) \
	f(cuDevicePrimaryCtxRelease_v2, (int device), ) \
	f(cuDevicePrimaryCtxGetState, (int device, unsigned *flags, int *active), *active = 1) \
	f(cuCtxGetCurrent, (void **context), *context = racing) \
	f(cuCtxGetId, (void *context, uint64_t *id), *id = racing->context_id) \
	f(cuCtxGetDevice, (int *device), *device = 0) \
	f(cuCtxSynchronize, (void), ) \
	f(cuStreamCreate, (void **stream, unsigned flags), *stream = handle_new()) \
	f(cuStreamDestroy_v2, (void *stream), ) \
	f(cuStreamGetFlags, (void *stream, unsigned *flags), *flags = 1) \
	f(cuStreamIsCapturing, (void *stream, int *status), *status = racing->capturing) \
	f(cuStreamQuery, (void *stream), ) \
	f(cuEventCreate, (void **event, unsigned flags), *event = handle_new()) \
	f(cuEventRecord, (void *event, void *stream), ) \
	f(cuEventQuery, (void *event), ) \
	f(cuEventElapsedTime, (float *ms, void *start, void *end), *ms = 0) \
	f(cuModuleUnload, (void *module), ) \
	f(cuFuncGetName, (const char **name, void *function), *name = racing->kernel_name) \
	f(cuFuncGetParamInfo, (void *function, size_t index, size_t *offset, size_t *bytes), \
		*offset = 8 * index; *bytes = 8; outcome = index >= racing->parameter_count) \
	f(cuLaunchKernel, (void *function, unsigned x, unsigned y, unsigned z, unsigned block_x, \
		unsigned block_y, unsigned block_z, unsigned shared, void *stream, \
		void **arguments, void **extra), ) \
	f(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags), \
		*function = query_forms[version % 3])
/* clang-format on */

#define RACING_DECLARE(name, parameters, effect) int name parameters;
RACING_CALLS(RACING_DECLARE)
