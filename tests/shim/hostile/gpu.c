#include "gpu.h"

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>

#include "kernels.h"
#include "scenes.h"

#define KERNEL_NS 3000

static CUcontext context;
static CUfunction function;
static atomic_long launches;

void gpu_open(void)
{
	CUmodule module;

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	gpu_enter();
	CHECK(cuModuleLoadData(&module, kernels_ptx));
	CHECK(cuModuleGetFunction(&function, module, "work"));
}

void gpu_enter(void)
{
	CHECK(cuCtxSetCurrent(context));
}

struct lane lane_new(void)
{
	struct lane lane;

	CHECK(cuStreamCreate(&lane.stream, CU_STREAM_NON_BLOCKING));
	CHECK(cuMemAlloc_v2(&lane.device, sizeof(long)));
	CHECK(cuMemAllocHost_v2((void **)&lane.pinned, 2 * sizeof(long)));
	return lane;
}

int lane_launch(const struct lane *lane)
{
	const char *device = (const char *)lane->device;
	struct work work = {KERNEL_NS, device, (uint32_t)SECRET, {.secret = SECRET}, device};
	int status = cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, lane->stream,
				    WORK_ARGUMENTS(work), NULL);

	launches += status == 0;
	return status;
}

long lane_step(const struct lane *lane, long number)
{
	lane->pinned[0] = number;
	CHECK(cuMemcpyHtoDAsync_v2(lane->device, &lane->pinned[0], sizeof(long), lane->stream));
	CHECK(lane_launch(lane));
	CHECK(cuMemcpyDtoHAsync_v2(&lane->pinned[1], lane->device, sizeof(long), lane->stream));
	CHECK(cuStreamSynchronize(lane->stream));
	return lane->pinned[1];
}

long gpu_launches(void)
{
	return launches;
}

long gpu_work(long steps)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	long sum = 0;

	pthread_once(&once, gpu_open);
	gpu_enter();

	struct lane lane = lane_new();

	for (long step = 1; step <= steps; step++)
		sum += lane_step(&lane, step);
	return sum;
}
