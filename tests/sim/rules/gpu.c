#include "gpu.h"

void gpu_open(struct gpu *gpu, G_GNUC_UNUSED const void *data)
{
	OK(cuInit(0));
	OK(cuCtxCreate_v2(&gpu->context, 0, 0));
	OK(cuModuleLoadData(&gpu->module, fixture_ptx));
	OK(cuModuleGetFunction(&gpu->wait, gpu->module, "wait"));
	OK(cuStreamCreate(&gpu->a, CU_STREAM_NON_BLOCKING));
	OK(cuStreamCreate(&gpu->b, CU_STREAM_NON_BLOCKING));
	OK(cuEventCreate(&gpu->event, CU_EVENT_DISABLE_TIMING));
	OK(cuMemAlloc_v2(&gpu->device, BUFFER_BYTES));
	OK(cuMemAllocHost_v2((void **)&gpu->pinned, BUFFER_BYTES));
	fixture_hours_passed();
}

void gpu_close(struct gpu *gpu, G_GNUC_UNUSED const void *data)
{
	OK(cuCtxDestroy_v2(gpu->context));
}

CUresult gpu_launch(const struct gpu *gpu, CUstream stream, int64_t hours)
{
	int64_t ns = hours * HOUR_NS;

	return cuLaunchKernel(gpu->wait, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns}, NULL);
}

int gpu_drain(void)
{
	OK(cuCtxSynchronize());
	return fixture_hours_passed();
}
