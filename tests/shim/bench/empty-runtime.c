#include "empty.h"

static __typeof__(cuLaunchKernel) *driver_launch;

int __cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments,
		       size_t shared_bytes, void *stream)
{
	if (!driver_launch)
		cuGetProcAddress_v2("cuLaunchKernel", (void **)&driver_launch, 4000, 0, NULL);
	return driver_launch(kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
			     shared_bytes, stream, arguments, NULL);
}
