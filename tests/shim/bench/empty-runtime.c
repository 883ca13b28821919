/* The runtime and cuBLAS, which reach the driver as the real ones do. */
#include "empty.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define DRIVER(name, suffix)                                                                       \
	({                                                                                         \
		static __typeof__(name##suffix) *function;                                         \
                                                                                                   \
		if (!function)                                                                     \
			cuGetProcAddress_v2(#name, (void **)&function, 12000, 0, NULL);            \
		function;                                                                          \
	})

int __cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		       size_t shared_bytes, void *stream)
{
	return DRIVER(cuLaunchKernel, )(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
					shared_bytes, stream, arguments, NULL);
}

int cudaGraphLaunch(void *executable, void *stream)
{
	return DRIVER(cuGraphLaunch, )(executable, stream);
}

int cudaMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream)
{
	return DRIVER(cuMemcpyHtoDAsync, _v2)((uintptr_t)to, from, bytes, stream);
}

int cudaMemsetAsync(void *to, int value, size_t bytes, void *stream)
{
	return DRIVER(cuMemsetD8Async, )((uintptr_t)to, value, bytes, stream);
}

int cudaStreamSynchronize(void *stream)
{
	return DRIVER(cuStreamSynchronize, )(stream);
}

int cudaEventRecord(void *event, void *stream)
{
	return DRIVER(cuEventRecord, )(event, stream);
}

int cudaMalloc(void **address, size_t bytes)
{
	return DRIVER(cuMemAlloc, _v2)((uint64_t *)address, bytes);
}

int cudaFree(void *address)
{
	return DRIVER(cuMemFree, _v2)((uintptr_t)address);
}

int cublasSgemm_v2(void *handle, int turn_a, int turn_b, int m, int n, int k, void *alpha,
		   uint64_t a, int a_step, uint64_t b, int b_step, void *beta, uint64_t c,
		   int c_step)
{
	return DRIVER(cuLaunchKernel, )(alpha, m / 32, 1, 1, 128, 1, 1, 0, handle, NULL, NULL);
}
