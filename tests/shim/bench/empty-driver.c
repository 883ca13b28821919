#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "empty.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* What a timing event costs the host on a real driver, so that as many marks fit the budget. */
#define EVENT_RECORD_NS 2500

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int cuCtxGetCurrent(void **context)
{
	static char only;

	*context = &only;
	return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
	static uint64_t next = UINT64_C(0x7f0000000000);

	*address = next;
	next += bytes + (2 << 20);
	return 0;
}

int cuStreamCreate(void **stream, unsigned flags)
{
	return !(*stream = malloc(1));
}

int cuEventCreate(void **event, unsigned flags)
{
	return !(*event = calloc(1, sizeof(int64_t)));
}

int cuEventRecord(void *event, void *stream)
{
	*(int64_t *)event = now_ns() + EVENT_RECORD_NS;
	while (now_ns() < *(int64_t *)event)
		;
	return 0;
}

int cuEventQuery(void *event)
{
	return 0;
}

int cuEventElapsedTime(float *ms, void *start, void *end)
{
	*ms = (float)(*(int64_t *)end - *(int64_t *)start) / 1e6f;
	return 0;
}

int cuKernelGetName(const char **name, const struct empty_kernel *kernel)
{
	*name = kernel->name;
	return 0;
}

int cuKernelGetParamInfo(const struct empty_kernel *kernel, size_t index, size_t *offset,
			 size_t *bytes)
{
	if (index >= kernel->parameter_count)
		return STATUS_INVALID_VALUE;
	*offset = *bytes = 0;
	for (size_t i = 0; i <= index; i++) {
		size_t alignment = kernel->parameter_bytes[i] % 8 ? 4 : 8;

		*offset = (*offset + *bytes + alignment - 1) & -alignment;
		*bytes = kernel->parameter_bytes[i];
	}
	return 0;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		   void *stream, void **arguments, void **extra)
{
	return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
	*function = strcmp(name, "cuLaunchKernel") == 0 ? (void *)cuLaunchKernel : NULL;
	return 0;
}
