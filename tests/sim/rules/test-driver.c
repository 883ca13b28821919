/* Ordering, timing, memory and handles. Figures are the defaults of docs/simulator.md. */

#include <nvml.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

GPU_TEST(kernels_queue_behind_each_other)
{
	OK(gpu_launch(gpu, gpu->a, 1));
	OK(gpu_launch(gpu, gpu->a, 2));
	FAILS(cuStreamQuery(gpu->a), CUDA_ERROR_NOT_READY);
	OK(cuStreamQuery(gpu->b));
	g_assert_cmpint(gpu_drain(), ==, 3);

	struct row first = fixture_row(1), second = fixture_row(0);
	g_assert_cmpstr(first.name, ==, "wait");
	g_assert_cmpint(first.ready_ns, ==, first.submit_ns);
	g_assert_cmpint(first.start_ns, ==, first.submit_ns + 4000);
	g_assert_cmpint(second.ready_ns, ==, first.end_ns);
	g_assert_cmpint(second.start_ns, ==, first.end_ns + 1000);
	g_assert_cmpint(second.end_ns - second.start_ns, ==, 2 * HOUR_NS);
}

static int hours_for_one_each(const struct gpu *gpu, CUstream first, CUstream second)
{
	OK(gpu_launch(gpu, first, 1));
	OK(gpu_launch(gpu, second, 1));
	return gpu_drain();
}

GPU_TEST(only_blocking_streams_order_with_the_legacy_one)
{
	int64_t ns = HOUR_NS;
	CUstream blocking;

	OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
	g_assert_cmpint(hours_for_one_each(gpu, blocking, NULL), ==, 2);
	g_assert_cmpint(hours_for_one_each(gpu, NULL, blocking), ==, 2);
	g_assert_cmpint(hours_for_one_each(gpu, NULL, CU_STREAM_PER_THREAD), ==, 2);
	g_assert_cmpint(hours_for_one_each(gpu, blocking, CU_STREAM_PER_THREAD), ==, 1);
	g_assert_cmpint(hours_for_one_each(gpu, gpu->a, NULL), ==, 1);

	OK(gpu_launch(gpu, blocking, 1));
	OK(cuLaunchKernel_ptsz(gpu->wait, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL));
	g_assert_cmpint(gpu_drain(), ==, 1);
}

static void *launch_on_own_stream(void *gpu)
{
	FAILS(gpu_launch(gpu, CU_STREAM_PER_THREAD, 1), CUDA_ERROR_INVALID_CONTEXT);
	OK(cuCtxSetCurrent(((struct gpu *)gpu)->context));
	OK(gpu_launch(gpu, CU_STREAM_PER_THREAD, 1));
	return NULL;
}

GPU_TEST(each_thread_has_its_own_stream)
{
	g_thread_join(g_thread_new(NULL, launch_on_own_stream, gpu));
	OK(cuStreamQuery_ptsz(NULL));
	FAILS(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
}

GPU_TEST(a_waiting_copy_holds_up_no_other)
{
	OK(gpu_launch(gpu, gpu->a, 1));
	OK(cuMemcpyHtoDAsync_v2(gpu->device, gpu->pinned, 1000000, gpu->a));
	OK(cuMemcpyHtoDAsync_v2(gpu->device, gpu->pinned, 1000000, gpu->b));
	OK(cuStreamSynchronize(gpu->b));
	g_assert_cmpint(fixture_hours_passed(), ==, 0);
}

GPU_TEST(copies_share_an_engine_per_direction)
{
	CUstream third;

	OK(cuStreamCreate(&third, CU_STREAM_NON_BLOCKING));
	OK(gpu_launch(gpu, gpu->a, 1));
	OK(cuEventRecord(gpu->event, gpu->a));
	OK(cuStreamWaitEvent(gpu->b, gpu->event, 0));
	OK(cuStreamWaitEvent(third, gpu->event, 0));
	OK(cuMemcpyHtoDAsync_v2(gpu->device, gpu->pinned, 1000000, gpu->a));
	OK(cuMemcpyHtoDAsync_v2(gpu->device, gpu->pinned, 1000000, gpu->b));
	OK(cuMemcpyAsync((CUdeviceptr)gpu->pinned, gpu->device, 1000000, third));
	gpu_drain();

	struct row first = fixture_row(2), second = fixture_row(1), back = fixture_row(0);
	g_assert_cmpstr(first.kind, ==, "upload");
	g_assert_cmpstr(back.kind, ==, "read_back");
	g_assert_cmpint(first.end_ns - first.start_ns, ==, 2000 + 40000);
	g_assert_cmpint(second.start_ns, ==, first.end_ns);
	g_assert_cmpint(back.start_ns, ==, first.start_ns);
}

#define ASSERT_BLOCKS(call, blocks)                                                                \
	do {                                                                                       \
		OK(gpu_launch(gpu, NULL, 1));                                                      \
		OK(call);                                                                          \
		g_assert_cmpint(fixture_hours_passed(), ==, blocks);                               \
		gpu_drain();                                                                       \
	} while (0)

GPU_TEST(calls_block_as_documented)
{
	g_autofree char *pageable = g_malloc0(BUFFER_BYTES);

	ASSERT_BLOCKS(cuMemcpyHtoDAsync_v2(gpu->device, gpu->pinned, BUFFER_BYTES, NULL), 0);
	ASSERT_BLOCKS(cuMemcpyHtoDAsync_v2(gpu->device, pageable, 64, NULL), 0);
	ASSERT_BLOCKS(cuMemcpyHtoDAsync_v2(gpu->device, pageable, BUFFER_BYTES, NULL), 1);
	ASSERT_BLOCKS(cuMemcpyHtoD_v2(gpu->device, pageable, 64), 1);
	ASSERT_BLOCKS(cuMemcpyDtoHAsync_v2(gpu->pinned, gpu->device, 64, NULL), 0);
	ASSERT_BLOCKS(cuMemcpyDtoHAsync_v2(pageable, gpu->device, 64, NULL), 1);
	ASSERT_BLOCKS(cuMemcpyDtoD_v2(gpu->device, gpu->device + 64, 64), 0);
	ASSERT_BLOCKS(cuMemsetD8_v2(gpu->device, 1, 64), 0);
	OK(cuMemHostRegister_v2(pageable, BUFFER_BYTES, 0));
	ASSERT_BLOCKS(cuMemcpyDtoHAsync_v2(pageable, gpu->device, 64, NULL), 0);
	ASSERT_BLOCKS(cuMemFree_v2(gpu->device), 1);
}

GPU_TEST(events_read_a_drifting_clock_and_have_a_price)
{
	CUevent start, again, stop;
	float ms;

	OK(cuEventCreate(&start, 0) || cuEventCreate(&again, 0) || cuEventCreate(&stop, 0));
	OK(gpu_launch(gpu, gpu->a, 1));
	OK(cuEventRecord(start, gpu->a) || cuEventRecord(again, gpu->a));
	OK(gpu_launch(gpu, gpu->a, 1));
	OK(cuEventRecord(stop, gpu->a));
	FAILS(cuEventElapsedTime(&ms, start, stop), CUDA_ERROR_NOT_READY);
	OK(cuEventSynchronize(stop));
	g_assert_cmpstr(fixture_row(0).kind, ==, "event");

	OK(cuEventElapsedTime(&ms, start, stop));
	g_assert_cmpfloat(ms, ==, 3600108.0f);
	OK(cuEventElapsedTime(&ms, start, again));
	g_assert_true(ms == (float)(46 * 32e-6) || ms == (float)(47 * 32e-6));
	FAILS(cuEventElapsedTime(&ms, start, gpu->event), CUDA_ERROR_INVALID_HANDLE);
}

GPU_TEST(data_moves_and_bounds_hold)
{
	char rows[2][3];
	CUDA_MEMCPY2D copy = {
		.srcMemoryType = CU_MEMORYTYPE_DEVICE,
		.srcDevice = gpu->device,
		.srcXInBytes = 1,
		.srcPitch = 4,
		.dstMemoryType = CU_MEMORYTYPE_HOST,
		.dstHost = rows,
		.dstPitch = 3,
		.WidthInBytes = 3,
		.Height = 2,
	};

	OK(cuMemcpyHtoD_v2(gpu->device, "abcdefgh", 8));
	OK(cuMemsetD16_v2(gpu->device + 6, 'x' | 'y' << 8, 1));
	OK(cuMemcpy2D_v2(&copy));
	g_assert_cmpmem(rows, 6, "bcdfxy", 6);

	OK(cuMemsetD8_v2(gpu->device, 7, BUFFER_BYTES));
	OK(cuMemsetD8_v2(gpu->device + 1, 0, BUFFER_BYTES - 2));
	OK(cuMemcpyDtoH_v2(gpu->pinned, gpu->device, BUFFER_BYTES));
	g_assert_cmpint(gpu->pinned[0], ==, 7);
	g_assert_true(memchr(gpu->pinned + 1, 7, BUFFER_BYTES - 1) ==
		      gpu->pinned + BUFFER_BYTES - 1);

	FAILS(cuMemcpyDtoH_v2(rows, gpu->device + BUFFER_BYTES - 1, 2), CUDA_ERROR_INVALID_VALUE);
	FAILS(cuMemcpyHtoD_v2((CUdeviceptr)rows, "a", 1), CUDA_ERROR_INVALID_VALUE);
	FAILS(cuMemAlloc_v2(&copy.dstDevice, (size_t)25 << 30), CUDA_ERROR_OUT_OF_MEMORY);
}

GPU_TEST(mappings_need_access_and_join_up)
{
	const size_t granule = 2 << 20;
	CUmemAllocationProp properties = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
	CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle handle;
	CUdeviceptr base;

	OK(cuMemAddressReserve(&base, 4 * granule, 0, 0, 0));
	for (int i = 0; i < 2; i++) {
		OK(cuMemCreate(&handle, granule, &properties, 0));
		OK(cuMemMap(base + i * granule, granule, 0, handle, 0) || cuMemRelease(handle));
	}
	FAILS(cuMemcpy(base, gpu->device, 8), CUDA_ERROR_INVALID_VALUE);
	OK(cuMemSetAccess(base, 2 * granule, &access, 1));
	OK(gpu_launch(gpu, NULL, 1) || cuMemcpy(base + granule - 4, gpu->device, 8));
	FAILS(cuMemcpy(base + 2 * granule - 4, gpu->device, 8), CUDA_ERROR_INVALID_VALUE);
	gpu_drain();
	g_assert_cmpstr(fixture_row(0).kind, ==, "peer");
	FAILS(cuMemAddressFree(base, 4 * granule), CUDA_ERROR_INVALID_VALUE);
	OK(cuMemUnmap(base, 2 * granule) || cuMemAddressFree(base, 4 * granule));
}

GPU_TEST(kernels_and_functions_are_different_handles)
{
	const size_t expected[][2] = {{0, 4}, {8, 8}, {16, 32}};
	CUlibrary library;
	CUfunction function;
	CUkernel kernel;
	const char *name;
	size_t offset, size;

	FAILS(cuModuleGetFunction(&function, gpu->module, "commented"), CUDA_ERROR_NOT_FOUND);
	FAILS(cuModuleLoadData(&gpu->module, ".version 8.0\n.entry cut(.param .u64 x"),
	      CUDA_ERROR_INVALID_IMAGE);
	OK(cuLibraryLoadData(&library, fixture_ptx, NULL, NULL, 0, NULL, NULL, 0));
	OK(cuLibraryGetKernel(&kernel, library, "mixed") || cuKernelGetFunction(&function, kernel));
	FAILS(cuFuncGetName(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
	FAILS(cuKernelGetParamInfo((CUkernel)function, 0, &offset, &size),
	      CUDA_ERROR_INVALID_HANDLE);
	OK(cuKernelGetName(&name, kernel));
	g_assert_cmpstr(name, ==, "mixed");
	for (size_t i = 0; i < 3; i++) {
		OK(cuFuncGetParamInfo(function, i, &offset, &size));
		g_assert_true(offset == expected[i][0] && size == expected[i][1]);
	}
	FAILS(cuFuncGetParamInfo(function, 3, &offset, &size), CUDA_ERROR_INVALID_VALUE);

	int64_t packed[6] = {0, 5 * HOUR_NS};
	size = sizeof packed;
	void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
			 CU_LAUNCH_PARAM_END};
	OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
	g_assert_cmpint(gpu_drain(), ==, 5);
	OK(cuLibraryUnload(library));
}

GPU_TEST(a_reset_keeps_the_handle_and_kills_events)
{
	CUcontext before, after;
	CUevent event;

	OK(cuDevicePrimaryCtxRetain(&before, 1) || cuCtxPushCurrent_v2(before));
	OK(cuEventCreate(&event, 0));
	FAILS(cuEventRecord(event, gpu->a), CUDA_ERROR_INVALID_HANDLE);
	OK(cuDevicePrimaryCtxReset_v2(1));
	FAILS(cuCtxSynchronize(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
	OK(cuDevicePrimaryCtxRetain(&after, 1));
	g_assert_true(before == after);

	unsigned misuses = fixture_misuse_count();
	FAILS(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
	g_assert_cmpuint(fixture_misuse_count(), ==, misuses + 1);
	OK(cuCtxPopCurrent_v2(NULL));
}

static void *enter_green(void *context)
{
	FAILS(cuCtxSetCurrent(context), CUDA_ERROR_INVALID_CONTEXT);
	return NULL;
}

GPU_TEST(a_green_context_has_one_thread_and_holds_its_primary)
{
	CUcontext context, primary;
	CUgreenCtx green, found;
	CUstream stream;
	int active;

	OK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	OK(cuCtxFromGreenCtx(&context, green) || cuCtxPushCurrent_v2(context));
	g_thread_join(g_thread_new(NULL, enter_green, context));
	FAILS(cuStreamQuery(CU_STREAM_PER_THREAD), CUDA_ERROR_INVALID_HANDLE);
	OK(cuCtxPopCurrent_v2(NULL));
	OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
	OK(cuStreamGetCtx_v2(stream, &primary, &found));
	g_assert_true(found == green && primary != context && primary != gpu->context);
	OK(cuGreenCtxDestroy(green) || cuDevicePrimaryCtxGetState(0, &(unsigned){0}, &active));
	g_assert_false(active);
}

static void note_hours(void *hours)
{
	*(int *)hours = fixture_hours_passed();
}

GPU_TEST(a_host_function_runs_after_earlier_work)
{
	int hours = 0;

	OK(gpu_launch(gpu, gpu->a, 2) || cuLaunchHostFunc(gpu->a, note_hours, &hours));
	gpu_drain();
	g_assert_cmpint(hours, ==, 2);
}

GPU_TEST(a_forked_child_has_no_gpu)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(gpu_launch(gpu, gpu->a, 1) * 10 + cuInit(0));
	g_assert_cmpint(waitpid(child, &status, 0), ==, child);
	g_assert_cmpint(WEXITSTATUS(status), ==, CUDA_ERROR_NOT_INITIALIZED * 11);
}

GPU_TEST(energy_moves_in_steps)
{
	unsigned long long before, after;
	nvmlDevice_t device;
	nvmlMemory_t memory;
	char address[16];

	OK(nvmlInit_v2() || cuDeviceGetPCIBusId(address, sizeof address, 0));
	OK(nvmlDeviceGetHandleByPciBusId_v2(address, &device));
	OK(nvmlDeviceGetMemoryInfo(device, &memory));
	g_assert_cmpuint(memory.used, ==, BUFFER_BYTES);
	OK(nvmlDeviceGetTotalEnergyConsumption(device, &before));
	OK(gpu_launch(gpu, gpu->a, 100) || cuCtxSynchronize());
	OK(nvmlDeviceGetTotalEnergyConsumption(device, &after));
	g_assert_cmpuint((after - before) % 25000, ==, 0);
	g_assert_cmpuint((after - before) / 3600000 / 100, ==, 250);
	OK(nvmlShutdown());
}

static void *address_of(const char *name, int version, uint64_t flags)
{
	void *function;

	OK(cuGetProcAddress_v2(name, &function, version, flags, NULL));
	return function;
}

static void addresses_depend_on_version_and_flags(void)
{
	g_assert_true(address_of("cuCtxSynchronize", 12090, 0) == cuCtxSynchronize);
	g_assert_true(address_of("cuCtxSynchronize", 13000, 2) == cuCtxSynchronize_v2);
	g_assert_true(address_of("cuLaunchKernel", 7000, 1) == cuLaunchKernel);
	g_assert_true(address_of("cuLaunchKernel", 7000, 2) == cuLaunchKernel_ptsz);
	g_assert_null(address_of("cuLaunchKernelEx", 11050, 0));
	g_assert_null(address_of("cuMemAlloc_v2", 13000, 0));
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/addresses_depend_on_version_and_flags",
			addresses_depend_on_version_and_flags);
	GPU_ADD(kernels_queue_behind_each_other);
	GPU_ADD(only_blocking_streams_order_with_the_legacy_one);
	GPU_ADD(each_thread_has_its_own_stream);
	GPU_ADD(a_waiting_copy_holds_up_no_other);
	GPU_ADD(copies_share_an_engine_per_direction);
	GPU_ADD(calls_block_as_documented);
	GPU_ADD(events_read_a_drifting_clock_and_have_a_price);
	GPU_ADD(data_moves_and_bounds_hold);
	GPU_ADD(mappings_need_access_and_join_up);
	GPU_ADD(kernels_and_functions_are_different_handles);
	GPU_ADD(a_reset_keeps_the_handle_and_kills_events);
	GPU_ADD(a_green_context_has_one_thread_and_holds_its_primary);
	GPU_ADD(a_host_function_runs_after_earlier_work);
	GPU_ADD(a_forked_child_has_no_gpu);
	GPU_ADD(energy_moves_in_steps);
	return fixture_run();
}
