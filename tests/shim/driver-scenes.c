/* driver-scenes NAME: what only the driver's API can show. Prints its allocations' addresses. */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kernels.h"
#include "scenes.h"

#define BYTES 4096
/* Long enough for marks to be read. */
#define PAUSE_US 120000

static CUcontext context;
static CUmodule module;
static CUfunction work_function;
static CUstream stream;
static char *a, *b;

static void open_context(void)
{
	CHECK(cuCtxCreate_v2(&context, 0, 0));
	CHECK(cuModuleLoadData(&module, kernels_ptx));
	CHECK(cuModuleGetFunction(&work_function, module, "work"));
	CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	CHECK(cuMemAlloc_v2((CUdeviceptr *)&a, BYTES));
	CHECK(cuMemAlloc_v2((CUdeviceptr *)&b, BYTES));
	printf("%llu %llu\n", (CUdeviceptr)a, (CUdeviceptr)b);
}

static void launch(CUfunction function, const void *in, const void *gate, const void *out)
{
	struct work work = {1000, in, 7, {SECRET, gate, {1, 2}}, out};

	CHECK(cuLaunchKernel(function, 2, 3, 4, 8, 2, 1, 48, stream, WORK_ARGUMENTS(work), NULL));
}

static void scene_arguments(void)
{
	struct work packed = {1000, b, 7, {SECRET, a + 8, {1, 2}}, a};
	void *extra[] = {(void *)1, &packed, (void *)2, &(size_t){sizeof(packed)}, NULL};
	CUlibrary library;
	CUkernel kernel;
	void *pinned;

	for (int i = 0; i < 3000; i++)
		launch(work_function, a, NULL, b);
	launch(work_function, a, b + 16, b);
	launch(work_function, b + BYTES - 1, NULL, a);
	CHECK(cuLaunchKernel(work_function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
	CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
	CHECK(cuLibraryGetKernel(&kernel, library, "work"));
	CHECK(cuMemAllocHost_v2(&pinned, BYTES));
	launch((CUfunction)kernel, pinned, &packed, a);
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuMemFree_v2((CUdeviceptr)b));
	launch(work_function, a, b, b);
}

/* Each 32-bit scalar has the upper half of an address after it, as padding or as its neighbour. */
static void scene_narrow(void)
{
	char *packed[] = {a + 1, b, a + 2, NULL};
	void *extra[] = {(void *)1, packed, (void *)2, &(size_t){sizeof(packed)}, NULL};
	CUfunction narrow;

	CHECK(cuModuleGetFunction(&narrow, module, "narrow"));
	CHECK(cuLaunchKernel(narrow, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
	CHECK(cuLaunchKernel(narrow, 1, 1, 1, 1, 1, 1, 0, stream,
			     (void *[]){&packed[0], &packed[1], &packed[2]}, NULL));
}

/* The map's offset among the parameters is no multiple of its alignment. */
static void scene_packed_map(void)
{
	_Alignas(64) char map[128];
	char packed[256] = {0};
	size_t offset, bytes;
	CUfunction mapped;

	CHECK(cuModuleGetFunction(&mapped, module, "mapped"));
	CHECK(cuFuncGetParamInfo(mapped, 1, &offset, &bytes));
	CHECK(cuTensorMapEncodeTiled(map, 0, 1, a, &(uint64_t){BYTES}, NULL, &(uint32_t){16},
				     &(uint32_t){1}, 0, 0, 0, 0));
	memcpy(packed, &b, sizeof(b));
	memcpy(packed + offset, map, bytes);
	bytes += offset;
	CHECK(cuLaunchKernel(mapped, 1, 1, 1, 1, 1, 1, 0, stream, NULL,
			     (void *[]){(void *)1, packed, (void *)2, &bytes, NULL}));
}

static CUDA_KERNEL_NODE_PARAMS kernel_node(unsigned blocks, void **arguments)
{
	return (CUDA_KERNEL_NODE_PARAMS){.func = work_function,
					 .gridDimX = blocks,
					 .gridDimY = 1,
					 .gridDimZ = 1,
					 .blockDimX = 32,
					 .blockDimY = 1,
					 .blockDimZ = 1,
					 .kernelParams = arguments};
}

static CUgraphNode add_kernel(CUgraph graph, unsigned blocks, const void *in)
{
	struct work work = {1000, in, 7, {.secret = SECRET}, NULL};
	CUDA_KERNEL_NODE_PARAMS parameters = kernel_node(blocks, WORK_ARGUMENTS(work));
	CUgraphNode node;

	CHECK(cuGraphAddKernelNode_v2(&node, graph, NULL, 0, &parameters));
	return node;
}

/* Made in the order 3, 1, child (2), memset, empty, 4; the edges ask for 1, 2, 3. */
static CUgraph graph_make(const void *in, CUgraphNode *first, CUgraphNode *last)
{
	CUDA_MEMSET_NODE_PARAMS fill = {
		.dst = (CUdeviceptr)b, .elementSize = 4, .width = 8, .height = 1};
	CUgraph graph, child;
	CUgraphNode inner, node;

	CHECK(cuGraphCreate(&graph, 0));
	CHECK(cuGraphCreate(&child, 0));
	add_kernel(child, 2, in);

	CUgraphNode third = add_kernel(graph, 3, in);

	*first = add_kernel(graph, 1, in);
	CHECK(cuGraphAddChildGraphNode(&inner, graph, first, 1, child));
	CHECK(cuGraphAddDependencies(graph, &inner, &third, 1));
	CHECK(cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, context));
	CHECK(cuGraphAddEmptyNode(&node, graph, NULL, 0));
	*last = add_kernel(graph, 4, in);
	return graph;
}

static void scene_graph(void)
{
	struct work work = {1000, a + 8, 7, {.secret = SECRET}, NULL};
	CUDA_KERNEL_NODE_PARAMS changed = kernel_node(9, WORK_ARGUMENTS(work));
	CUgraphExecUpdateResultInfo outcome;
	CUgraphNode first, last, unused;
	CUgraphExec executable;

	CHECK(cuGraphInstantiateWithFlags(&executable, graph_make(a, &first, &last), 0));
	CHECK(cuGraphNodeSetEnabled(executable, last, 0));
	CHECK(cuGraphExecUpdate_v2(executable, graph_make(b, &unused, &unused), &outcome));
	CHECK(cuGraphExecKernelNodeSetParams_v2(executable, first, &changed));
	CHECK(cuGraphLaunch(executable, stream));
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuGraphExecDestroy(executable));
}

static void scene_contexts(void)
{
	for (int i = 0; i < 20; i++) {
		launch(work_function, a, NULL, b);
		CHECK(cuCtxSynchronize());
		CHECK(cuCtxDestroy_v2(context));
		open_context();
	}
}

/* Only the last release ends a primary context. */
static void scene_primary(void)
{
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuMemAlloc_v2((CUdeviceptr *)&a, BYTES));
	for (int i = 0; i < 2; i++) {
		CHECK(cuMemsetD8_v2((CUdeviceptr)a, 0, BYTES));
		CHECK(cuCtxSynchronize());
		CHECK(cuDevicePrimaryCtxRelease_v2(0));
	}
}

/* As the runtime may, it tries a call before it makes the primary context active again. */
static void scene_after_reset(void)
{
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuDevicePrimaryCtxReset_v2(0));
	CHECK(cuCtxSynchronize() != CUDA_ERROR_CONTEXT_IS_DESTROYED);
	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuMemAlloc_v2((CUdeviceptr *)&a, BYTES));
	CHECK(cuMemsetD8_v2((CUdeviceptr)a, 0, BYTES));
}

static void *sync_primary(void *unused)
{
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuCtxSynchronize());
	return unused;
}

static void fill_and_read(CUstream on)
{
	CHECK(cuMemsetD8Async((CUdeviceptr)a, 0, BYTES, on));
	CHECK(cuMemcpyDtoHAsync_v2((char[8]){0}, (CUdeviceptr)a, 8, on));
}

/* The green context is the last to hold the primary one. */
static void scene_green(void)
{
	CUcontext as_context;
	CUgreenCtx green;
	pthread_t other;

	CHECK(cuDevicePrimaryCtxRetain(&context, 0));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuMemAlloc_v2((CUdeviceptr *)&a, BYTES));
	CHECK(cuGreenCtxCreate(&green, NULL, 0, CU_GREEN_CTX_DEFAULT_STREAM));
	CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
	fill_and_read(stream);
	CHECK(cuMemsetD8Async((CUdeviceptr)a, 0, BYTES, stream));
	CHECK(pthread_create(&other, NULL, sync_primary, NULL) || pthread_join(other, NULL));
	CHECK(cuCtxFromGreenCtx(&as_context, green));
	CHECK(cuCtxSetCurrent(as_context));
	fill_and_read(NULL);
	usleep(PAUSE_US);
	CHECK(cuDevicePrimaryCtxRelease_v2(0));
	fill_and_read(stream);
	CHECK(cuStreamDestroy_v2(stream));
	CHECK(cuGreenCtxDestroy(green));
}

/* Kernels that may each start before the last has ended. */
static void launch_overlapping(CUfunction function, int count)
{
	CUlaunchAttribute attributes[] = {
		{0},
		{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
		 .value.programmaticStreamSerializationAllowed = 1},
	};
	CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, stream, attributes, 2};
	struct work work = {.ns = 40000};

	while (count--)
		CHECK(cuLaunchKernelEx(&config, function, WORK_ARGUMENTS(work), NULL));
}

static void scene_overlap(void)
{
	for (int step = 0; step < 20; step++) {
		launch_overlapping(work_function, 1000);
		CHECK(cuStreamSynchronize(stream));
	}
}

/* Edges that only the newer query gives, and a node that has a kernel but no function. */
static void scene_library_graph(void)
{
	struct work work = {.ns = 1000, .in = a};
	CUDA_KERNEL_NODE_PARAMS parameters = kernel_node(2, WORK_ARGUMENTS(work));
	CUgraphNode from, to;
	CUgraphExec executable;
	CUlibrary library;
	CUgraph graph;

	CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
	CHECK(cuLibraryGetKernel(&parameters.kern, library, "work"));
	CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	launch_overlapping((CUfunction)parameters.kern, 2);
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphGetEdges(graph, &from, &to, &(size_t){1}) != CUDA_ERROR_LOSSY_QUERY);
	parameters.func = NULL;
	CHECK(cuGraphAddKernelNode_v2(&to, graph, NULL, 0, &parameters));
	CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	CHECK(cuGraphLaunch(executable, stream) || cuStreamSynchronize(stream));
}

/* The runtime asks for no name, and for both forms of the lookup itself. */
static void scene_lookups(void)
{
	__typeof__(cuGetProcAddress) *older;
	__typeof__(cuGetProcAddress_v2) *newer;
	__typeof__(cuCtxSynchronize) *synchronize;
	void *driver = dlopen("libcuda.so.1", RTLD_NOW), *nothing;
	Dl_info unhooked;

	CHECK(cuGetProcAddress_v2("", &nothing, 0, 0, NULL) || nothing);
	CHECK(cuGetProcAddress_v2("cuGetProcAddress", (void **)&older, 11030, 0, NULL));
	CHECK(older("cuGetProcAddress", (void **)&newer, 12000, 0));
	CHECK(older("cuCtxSynchronize", (void **)&synchronize, 2000, 0) || synchronize());
	CHECK(newer("cuCtxSynchronize", (void **)&synchronize, 2000, 0, NULL) || synchronize());
	CHECK(!dladdr(dlsym(driver, "cuCtxGetId"), &unhooked) ||
	      !strstr(unhooked.dli_fname, "libcuda"));
	CHECK(dlsym(driver, "cuCtxSynchronizeX") || dlsym(driver, "cudaMalloc"));
}

/* libc's own dlsym() leads past the hooks. */
static void scene_unseen(void)
{
	CUresult (*look_up)(const char *, void **, int, uint64_t);
	__typeof__(cuCtxCreate_v2) *create_context;
	__typeof__(cuStreamCreate) *create_stream;
	void *driver = dlopen("libcuda.so.1", RTLD_NOW);
	void *(*libc_dlsym)(void *, const char *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");

	look_up = libc_dlsym(driver, "cuGetProcAddress");
	CHECK(look_up("cuCtxCreate", (void **)&create_context, 3020, 0));
	CHECK(look_up("cuStreamCreate", (void **)&create_stream, 2000, 0));
	CHECK(create_context(&context, 0, 1));
	CHECK(create_stream(&stream, CU_STREAM_NON_BLOCKING));
	CHECK(cuModuleLoadData(&module, kernels_ptx));
	CHECK(cuModuleGetFunction(&work_function, module, "work"));
	launch(work_function, NULL, NULL, NULL);
	CHECK(cuStreamSynchronize(stream));
}

static void scene_batch(void)
{
	static char pageable[BYTES];
	CUmemcpyAttributes in_order = {.srcAccessOrder = 1};
	CUdeviceptr to[] = {(CUdeviceptr)a, (CUdeviceptr)pageable, (CUdeviceptr)a + 64};
	CUdeviceptr from[] = {(CUdeviceptr)pageable + 64, (CUdeviceptr)b, (CUdeviceptr)b};

	CHECK(cuMemcpyBatchAsync_v2(to, from, (size_t[]){8, 16, 24}, 3, &in_order, &(size_t){0}, 1,
				    stream));
	CHECK(cuStreamSynchronize(stream));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{"arguments", scene_arguments},
		{"graph", scene_graph},
		{"contexts", scene_contexts},
		{"primary", scene_primary},
		{"unseen", scene_unseen},
		{"batch", scene_batch},
		{"narrow", scene_narrow},
		{"packed-map", scene_packed_map},
		{"after-reset", scene_after_reset},
		{"green", scene_green},
		{"overlap", scene_overlap},
		{"lookups", scene_lookups},
		{"library-graph", scene_library_graph},
		{0},
	};

	CHECK(cuInit(0));
	open_context();
	scene_play(scenes, argc > 1 ? argv[1] : NULL);
	return 0;
}
