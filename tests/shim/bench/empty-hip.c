/* Linked with a copy of the empty driver, whose functions it calls unseen. */
#include "empty.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int hipGetDevice(int *ordinal)
{
	*ordinal = 0;
	return 0;
}

int hipRuntimeGetVersion(int *version)
{
	*version = 70200000;
	return 0;
}

int hipPeekAtLastError(void)
{
	return 0;
}

int hipMalloc(uint64_t *address, size_t bytes)
{
	return cuMemAlloc_v2(address, bytes);
}

int hipStreamCreateWithFlags(void **stream, unsigned flags)
{
	return cuStreamCreate(stream, flags);
}

int hipEventCreateWithFlags(void **event, unsigned flags)
{
	return cuEventCreate(event, flags);
}

int hipEventRecord(void *event, void *stream)
{
	return cuEventRecord(event, stream);
}

int hipEventQuery(void *event)
{
	return 0;
}

int hipEventElapsedTime(float *ms, void *start, void *end)
{
	return cuEventElapsedTime(ms, start, end);
}

const char *hipKernelNameRefByPtr(const struct empty_kernel *kernel, void *stream)
{
	return kernel->name;
}

int hipGetFuncBySymbol(void **function, void *kernel)
{
	*function = kernel;
	return 0;
}

int hipKernelGetParamInfo(const struct empty_kernel *kernel, size_t index, size_t *offset,
			  size_t *bytes)
{
	return cuKernelGetParamInfo(kernel, index, offset, bytes);
}

int hipLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		    size_t shared_bytes, void *stream)
{
	return 0;
}
