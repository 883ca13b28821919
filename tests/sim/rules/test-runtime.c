/* The runtimes, as a compiled program uses them. Built once for each library. */

#include "fixture.h"
#include "runtime/face.h"

#ifndef SIM_HIP_VERSION
#include <cublas_v2.h>
#endif

static const dim3 one = {1, 1, 1};
static const char wait_stub;
static int64_t hour_ns = HOUR_NS;
static void *an_hour[] = {&hour_ns};

static int drain(void)
{
	OK(RT(DeviceSynchronize)());
	return fixture_hours_passed();
}

static void stream_zero_depends_on_the_flavour(void)
{
	CUstream blocking;

	OK(RT(StreamCreate)(&blocking));
	drain();
	OK(RT(LaunchKernel)(&wait_stub, one, one, an_hour, 0, blocking));
	OK(RT_PTSZ(LaunchKernel)(&wait_stub, one, one, an_hour, 0, NULL));
	OK(RT(LaunchCooperativeKernel)(&wait_stub, one, one, an_hour, 0, NULL));
	g_assert_cmpint(drain(), ==, 2);
}

static void the_last_error_sticks_except_in_old_hip(void)
{
	int version, device;

	OK(RT(RuntimeGetVersion)(&version));
	FAILS(RT(LaunchKernel)(&wait_stub, (dim3){0}, one, an_hour, 0, NULL),
	      RT(ErrorInvalidConfiguration));
	FAILS(RT(PeekAtLastError)(), RT(ErrorInvalidConfiguration));
	OK(RT(GetDevice)(&device));
	FAILS(RT(GetLastError)(),
	      version >= 50000000 && version < 70000000 ? 0 : RT(ErrorInvalidConfiguration));
	OK(RT(GetLastError)());
}

static void a_reset_device_works_again(void)
{
	char text[4];
	void *memory;
	CUevent event;

	OK(RT(SetDevice)(1) || RT(EventCreate)(&event) || RT(DeviceReset)());
	OK(RT(Malloc)(&memory, 4) || RT(Memcpy)(memory, "abc", 4, RT(MemcpyDefault)));
	OK(RT(LaunchKernel)(&wait_stub, one, one, an_hour, 0, NULL));
	OK(RT(Memcpy2D)(text, 2, memory, 2, 2, 2, RT(MemcpyDeviceToHost)));
	g_assert_cmpstr(text, ==, "abc");
	g_assert_cmpint(fixture_row(0).device, ==, 1);
	FAILS(RT(EventQuery)(event), RT(ErrorInvalidResourceHandle));
	OK(RT(SetDevice)(0));
}

static void graph_nodes_read_back_as_written(void)
{
	RT(KernelNodeParams) launch;
	RT(Memcpy3DParms) copy;
	CUgraphNode nodes[2];
	CUstream stream;
	CUgraph graph;
	void *memory;

	OK(RT(Malloc)(&memory, 8) || RT(StreamCreate)(&stream));
	OK(RT(StreamBeginCapture)(stream, RT(StreamCaptureModeGlobal)));
	OK(RT(LaunchKernel)(&wait_stub, (dim3){2, 3, 4}, one, an_hour, 0, stream));
	OK(RT(MemcpyAsync)(memory, &hour_ns, 8, RT(MemcpyDefault), stream));
	OK(RT(StreamEndCapture)(stream, &graph) || RT(GraphGetNodes)(graph, nodes, &(size_t){2}));
	OK(RT(GraphKernelNodeGetParams)(nodes[0], &launch));
	g_assert_true(launch.func == &wait_stub && launch.gridDim.z == 4);
	OK(RT(GraphMemcpyNodeGetParams)(nodes[1], &copy));
	g_assert_true(copy.kind == RT(MemcpyHostToDevice) && copy.dstPtr.ptr == memory);
	FAILS(RT(GraphMemcpyNodeGetParams)(nodes[0], &copy), RT(ErrorInvalidValue));
}

#ifdef SIM_HIP_VERSION

static void vendor_launches(void)
{
	size_t bytes = sizeof hour_ns;
	void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &hour_ns, HIP_LAUNCH_PARAM_BUFFER_SIZE,
			 &bytes, HIP_LAUNCH_PARAM_END};
	hipFunction_t wait, plain;
	hipModule_t module;

	OK(hipModuleLoadData(&module, fixture_ptx));
	OK(hipModuleGetFunction(&wait, module, "wait") ||
	   hipModuleGetFunction(&plain, module, "plain"));
	g_assert_cmpstr(hipKernelNameRef(plain), ==, "plain");
	g_assert_cmpstr(hipKernelNameRefByPtr(&wait_stub, NULL), ==, "wait");
	OK(hipModuleLaunchKernel(wait, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, extra));
	OK(hipExtModuleLaunchKernel_cxx(plain, 1000, 1, 1, 100, 1, 1, 0, NULL, NULL, NULL, NULL,
					NULL, 0));
	drain();
	g_assert_cmpint(fixture_row(1).end_ns - fixture_row(1).start_ns, ==, HOUR_NS);
	g_assert_cmpint(fixture_row(0).end_ns - fixture_row(0).start_ns, ==, 1500 + 1000 / 20);
}

#else

static void vendor_launches(void)
{
	cublasHandle_t blas;
	cudaKernel_t kernel;
	float *matrix, scale = 1;

	OK(cudaMalloc((void **)&matrix, 4 * 128 * 128) || cublasCreate_v2(&blas));
	OK(__cudaGetKernel(&kernel, &wait_stub));
	OK(__cudaLaunchKernel(kernel, one, one, an_hour, 0, NULL));
	OK(cublasSgemm_v2(blas, CUBLAS_OP_N, CUBLAS_OP_N, 128, 128, 128, &scale, matrix, 128,
			  matrix, 128, &scale, matrix, 128));
	drain();
	g_assert_cmpstr(fixture_row(1).name, ==, "wait");
	g_assert_nonnull(strstr(fixture_row(0).name, "gemm"));
	OK(cublasDestroy_v2(blas));
}

#endif

#define ADD(name) g_test_add_func("/" #name, name)

int main(int argc, char **argv)
{
	void **binary = RT__(RegisterFatBinary)(&(struct sim_fat_binary){.image = fixture_ptx});

	RT__(RegisterFunction)(binary, &wait_stub, NULL, "wait", -1, NULL, NULL, NULL, NULL, NULL);
	g_test_init(&argc, &argv, NULL);
	ADD(stream_zero_depends_on_the_flavour);
	ADD(the_last_error_sticks_except_in_old_hip);
	ADD(a_reset_device_works_again);
	ADD(graph_nodes_read_back_as_written);
	ADD(vendor_launches);
	return fixture_run();
}
