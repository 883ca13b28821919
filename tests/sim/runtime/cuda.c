/* What libcudart has and HIP has not, or has differently. */

#include "face.h"

int vendor_version(void)
{
	return CUDART_VERSION;
}

bool vendor_errors_stick(void)
{
	return true;
}

int vendor_attribute(int attribute)
{
	return attribute;
}

int vendor_node_type(int driver_type)
{
	return driver_type;
}

unsigned vendor_event_flags(unsigned flags)
{
	return flags;
}

void vendor_memset_read(CUDA_MEMSET_NODE_PARAMS *to, const cudaMemsetParams *from)
{
	memcpy(to, from, sizeof *to);
}

void vendor_memset_write(cudaMemsetParams *to, const CUDA_MEMSET_NODE_PARAMS *from)
{
	memcpy(to, from, sizeof *to);
}

/* Binaries are loaded at first use. */
void __cudaRegisterFatBinaryEnd(UNUSED void **handle)
{
}

static int attribute_of(int device, int attribute)
{
	int value = 0;

	driver_legacy.cuDeviceGetAttribute(&value, attribute, device);
	return value;
}

static int get_properties(const struct driver *cu, struct cudaDeviceProp *out, int device)
{
	CHECK(out);
#define GET(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
	*out = (struct cudaDeviceProp){
		.sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK),
		.regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK),
		.warpSize = GET(WARP_SIZE),
		.maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
		.maxThreadsDim = {GET(MAX_BLOCK_DIM_X), GET(MAX_BLOCK_DIM_Y), GET(MAX_BLOCK_DIM_Z)},
		.maxGridSize = {GET(MAX_GRID_DIM_X), GET(MAX_GRID_DIM_Y), GET(MAX_GRID_DIM_Z)},
		.major = GET(COMPUTE_CAPABILITY_MAJOR),
		.minor = GET(COMPUTE_CAPABILITY_MINOR),
		.multiProcessorCount = GET(MULTIPROCESSOR_COUNT),
		.canMapHostMemory = GET(CAN_MAP_HOST_MEMORY),
		.concurrentKernels = GET(CONCURRENT_KERNELS),
		.pciBusID = GET(PCI_BUS_ID),
		.asyncEngineCount = GET(ASYNC_ENGINE_COUNT),
		.unifiedAddressing = GET(UNIFIED_ADDRESSING),
		.memoryBusWidth = GET(GLOBAL_MEMORY_BUS_WIDTH),
		.l2CacheSize = GET(L2_CACHE_SIZE),
		.maxThreadsPerMultiProcessor = GET(MAX_THREADS_PER_MULTIPROCESSOR),
		.sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
		.regsPerMultiprocessor = GET(MAX_REGISTERS_PER_BLOCK),
		.managedMemory = GET(MANAGED_MEMORY),
		.cooperativeLaunch = GET(COOPERATIVE_LAUNCH),
		.sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
	};
	SIM_BEFORE_13(out->clockRate = GET(CLOCK_RATE),
		      out->memoryClockRate = GET(MEMORY_CLOCK_RATE));
#undef GET
	TRY(cu->cuDeviceGetName(out->name, sizeof out->name, device));
	TRY(cu->cuDeviceGetUuid_v2(&out->uuid, device));
	return cu->cuDeviceTotalMem_v2(&out->totalGlobalMem, device);
}

static int get_attributes(const struct driver *cu, struct cudaFuncAttributes *out,
			  const void *symbol)
{
	CUfunction function;

	CHECK(out);
	TRY(symbol_get_function(&function, symbol));
	*out = (struct cudaFuncAttributes){0};
#define GET(field, name)                                                                           \
	TRY(cu->cuFuncGetAttribute(&out->field, CU_FUNC_ATTRIBUTE_##name, function))
	GET(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
	GET(numRegs, NUM_REGS);
	GET(ptxVersion, PTX_VERSION);
	GET(binaryVersion, BINARY_VERSION);
	GET(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
#undef GET
	return cudaSuccess;
}

static int copy_3d_peer(const struct driver *cu, const struct cudaMemcpy3DPeerParms *from,
			CUstream stream)
{
	CUDA_MEMCPY3D_PEER copy;

	CHECK(from);

	cudaMemcpy3DParms plain = {
		from->srcArray, from->srcPos, from->srcPtr, from->dstArray,
		from->dstPos,	from->dstPtr, from->extent, cudaMemcpyDeviceToDevice,
	};
	TRY(copy_to_driver(&copy, &plain));
	TRY(link_primary_context(&copy.srcContext, from->srcDevice));
	TRY(link_primary_context(&copy.dstContext, from->dstDevice));
	return cu->cuMemcpy3DPeerAsync(&copy, stream);
}

#define COMPILER_LAUNCH(symbol, table)                                                             \
	ENTRY(symbol, table, link_enter,                                                           \
	      (cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,        \
	       CUstream stream),                                                                   \
	      launch_handle(cu, kernel, grid, block, arguments, shared, stream))

/* clang-format off */
COMPILER_LAUNCH(__cudaLaunchKernel, driver_legacy)
COMPILER_LAUNCH(__cudaLaunchKernel_ptsz, driver_per_thread)
ENTRY(__cudaGetKernel, driver_legacy, link_open, (cudaKernel_t *out, const void *symbol),
      symbol_get_kernel(out, symbol))
QUERY(GetKernel, (cudaKernel_t *out, const void *symbol), symbol_get_kernel(out, symbol))
LIBRARY_CALLS

QUERY(DriverGetVersion, (int *out), cu->cuDriverGetVersion(out))
QUERY(GetDeviceProperties, (struct cudaDeviceProp *out, int device),
      get_properties(cu, out, device))
QUERY(GetDriverEntryPointByVersion,
      (const char *name, void **out, unsigned version, unsigned long long flags, int *status),
      cu->cuGetProcAddress_v2(name, out, version, flags, status))
CALL(FuncGetAttributes, (struct cudaFuncAttributes *out, const void *symbol),
     get_attributes(cu, out, symbol))
ASYNC(Memcpy3DPeerAsync, (const struct cudaMemcpy3DPeerParms *copy, CUstream stream),
      copy_3d_peer(cu, copy, stream))
CALL(GraphInstantiate, (CUgraphExec *out, CUgraph graph, unsigned long long flags),
     cu->cuGraphInstantiateWithFlags(out, graph, flags))
CALL(GraphExecUpdate, (CUgraphExec exec, CUgraph graph, cudaGraphExecUpdateResultInfo *info),
     cu->cuGraphExecUpdate_v2(exec, graph, info))

#if CUDART_VERSION >= 13000
ASYNC(MemcpyBatchAsync, (BATCH_PARAMETERS, CUstream stream),
      cu->cuMemcpyBatchAsync_v2(BATCH_ARGUMENTS, stream))
QUERY(GraphGetEdges,
      (CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count),
      cu->cuGraphGetEdges_v2(graph, from, to, data, count))
#else
ASYNC(MemcpyBatchAsync, (BATCH_PARAMETERS, size_t *failed, CUstream stream),
      cu->cuMemcpyBatchAsync ? cu->cuMemcpyBatchAsync(BATCH_ARGUMENTS, failed, stream)
			     : CUDA_ERROR_NOT_SUPPORTED)
QUERY(GraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
      cu->cuGraphGetEdges(graph, from, to, count))
#endif
/* clang-format on */
