/* Stream capture and graphs. */

#include "face.h"

static int kernel_to_driver(CUDA_KERNEL_NODE_PARAMS *out, const RT(KernelNodeParams) * from)
{
	CHECK(from);
	*out = (CUDA_KERNEL_NODE_PARAMS){
		.gridDimX = from->gridDim.x,
		.gridDimY = from->gridDim.y,
		.gridDimZ = from->gridDim.z,
		.blockDimX = from->blockDim.x,
		.blockDimY = from->blockDim.y,
		.blockDimZ = from->blockDim.z,
		.sharedMemBytes = from->sharedMemBytes,
		.kernelParams = from->kernelParams,
		.extra = from->extra,
	};
	if (symbol_get_name(from->func))
		return symbol_get_function(&out->func, from->func);
	out->func = from->func;
	return RT(Success);
}

/* `func` comes back as the caller gave it: a host stub, or else the driver's handle. */
static int node_get_kernel(const struct driver *cu, CUgraphNode node, RT(KernelNodeParams) * out)
{
	CUDA_KERNEL_NODE_PARAMS from;

	CHECK(out);
	TRY(cu->cuGraphKernelNodeGetParams_v2(node, &from));

	const void *handle = from.kern ? (void *)from.kern : from.func;
	*out = (RT(KernelNodeParams)){
		.func = (void *)(symbol_of_handle(handle) ?: handle),
		.gridDim = {from.gridDimX, from.gridDimY, from.gridDimZ},
		.blockDim = {from.blockDimX, from.blockDimY, from.blockDimZ},
		.sharedMemBytes = from.sharedMemBytes,
		.kernelParams = from.kernelParams,
		.extra = from.extra,
	};
	return RT(Success);
}

static int node_get_copy(const struct driver *cu, CUgraphNode node, RT(Memcpy3DParms) * out)
{
	CUDA_MEMCPY3D from;

	CHECK(out);
	TRY(cu->cuGraphMemcpyNodeGetParams(node, &from));

	bool from_host = from.srcMemoryType == CU_MEMORYTYPE_HOST;
	bool to_host = from.dstMemoryType == CU_MEMORYTYPE_HOST;
	*out = (RT(Memcpy3DParms)){
		.srcPtr = {from_host ? (void *)from.srcHost : (void *)from.srcDevice, from.srcPitch,
			   from.WidthInBytes, from.srcHeight},
		.dstPtr = {to_host ? from.dstHost : (void *)from.dstDevice, from.dstPitch,
			   from.WidthInBytes, from.dstHeight},
		.extent = {from.WidthInBytes, from.Height, from.Depth},
		.kind = (from_host ? RT(MemcpyHostToHost) : RT(MemcpyDeviceToHost)) + !to_host,
	};
	return RT(Success);
}

static int node_get_memset(const struct driver *cu, CUgraphNode node, RT(MemsetParams) * out)
{
	CUDA_MEMSET_NODE_PARAMS from;

	CHECK(out);
	TRY(cu->cuGraphMemsetNodeGetParams(node, &from));
	vendor_memset_write(out, &from);
	return RT(Success);
}

static int memset_to_driver(CUDA_MEMSET_NODE_PARAMS *out, const RT(MemsetParams) * from)
{
	CHECK(from);
	vendor_memset_read(out, from);
	return RT(Success);
}

static int node_get_type(const struct driver *cu, CUgraphNode node, int *out)
{
	TRY(cu->cuGraphNodeGetType(node, out));
	*out = vendor_node_type(*out);
	return RT(Success);
}

/* Evaluates the expression with `converted`, the driver's form of `from`. */
#define WITH(type, convert, expression)                                                            \
	({                                                                                         \
		type converted;                                                                    \
		convert(&converted, from) ?: (int)(expression);                                    \
	})
#define WITH_KERNEL(expression) WITH(CUDA_KERNEL_NODE_PARAMS, kernel_to_driver, expression)
#define NEW_NODE CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies, size_t count
#define PLACE out, graph, dependencies, count

/* clang-format off */
ASYNC(StreamBeginCapture, (CUstream stream, int mode), cu->cuStreamBeginCapture_v2(stream, mode))
ASYNC(StreamEndCapture, (CUstream stream, CUgraph *out), cu->cuStreamEndCapture(stream, out))
ASYNC(StreamIsCapturing, (CUstream stream, int *status), cu->cuStreamIsCapturing(stream, status))
QUERY(ThreadExchangeStreamCaptureMode, (int *mode), cu->cuThreadExchangeStreamCaptureMode(mode))

CALL(GraphCreate, (CUgraph *out, unsigned flags), cu->cuGraphCreate(out, flags))
CALL(GraphClone, (CUgraph *out, CUgraph graph), cu->cuGraphClone(out, graph))
QUERY(GraphDestroy, (CUgraph graph), cu->cuGraphDestroy(graph))
CALL(GraphAddKernelNode, (NEW_NODE, const RT(KernelNodeParams) *from),
     WITH_KERNEL(cu->cuGraphAddKernelNode_v2(PLACE, &converted)))
CALL(GraphAddMemcpyNode, (NEW_NODE, const RT(Memcpy3DParms) *from),
     WITH(CUDA_MEMCPY3D, copy_to_driver, cu->cuGraphAddMemcpyNode(PLACE, &converted, NULL)))
CALL(GraphAddMemsetNode, (NEW_NODE, const RT(MemsetParams) *from),
     WITH(CUDA_MEMSET_NODE_PARAMS, memset_to_driver,
	  cu->cuGraphAddMemsetNode(PLACE, &converted, NULL)))
CALL(GraphAddChildGraphNode, (NEW_NODE, CUgraph child), cu->cuGraphAddChildGraphNode(PLACE, child))
CALL(GraphAddEmptyNode, (NEW_NODE), cu->cuGraphAddEmptyNode(PLACE))

QUERY(GraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count),
      cu->cuGraphGetNodes(graph, nodes, count))
QUERY(GraphNodeGetType, (CUgraphNode node, int *out), node_get_type(cu, node, out))
QUERY(GraphKernelNodeGetParams, (CUgraphNode node, RT(KernelNodeParams) *out),
      node_get_kernel(cu, node, out))
QUERY(GraphMemcpyNodeGetParams, (CUgraphNode node, RT(Memcpy3DParms) *out),
      node_get_copy(cu, node, out))
QUERY(GraphMemsetNodeGetParams, (CUgraphNode node, RT(MemsetParams) *out),
      node_get_memset(cu, node, out))
QUERY(GraphChildGraphNodeGetGraph, (CUgraphNode node, CUgraph *out),
      cu->cuGraphChildGraphNodeGetGraph(node, out))
QUERY(GraphEventRecordNodeGetEvent, (CUgraphNode node, CUevent *out),
      cu->cuGraphEventRecordNodeGetEvent(node, out))
QUERY(GraphEventWaitNodeGetEvent, (CUgraphNode node, CUevent *out),
      cu->cuGraphEventWaitNodeGetEvent(node, out))

CALL(GraphKernelNodeSetParams, (CUgraphNode node, const RT(KernelNodeParams) *from),
     WITH_KERNEL(cu->cuGraphKernelNodeSetParams_v2(node, &converted)))
CALL(GraphExecKernelNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const RT(KernelNodeParams) *from),
     WITH_KERNEL(cu->cuGraphExecKernelNodeSetParams_v2(exec, node, &converted)))
CALL(GraphExecMemcpyNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const RT(Memcpy3DParms) *from),
     WITH(CUDA_MEMCPY3D, copy_to_driver,
	  cu->cuGraphExecMemcpyNodeSetParams(exec, node, &converted, NULL)))
CALL(GraphExecMemsetNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const RT(MemsetParams) *from),
     WITH(CUDA_MEMSET_NODE_PARAMS, memset_to_driver,
	  cu->cuGraphExecMemsetNodeSetParams(exec, node, &converted, NULL)))
QUERY(GraphNodeSetEnabled, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled),
      cu->cuGraphNodeSetEnabled(exec, node, is_enabled))
CALL(GraphInstantiateWithFlags, (CUgraphExec *out, CUgraph graph, unsigned long long flags),
     cu->cuGraphInstantiateWithFlags(out, graph, flags))
QUERY(GraphExecDestroy, (CUgraphExec exec), cu->cuGraphExecDestroy(exec))
ASYNC(GraphLaunch, (CUgraphExec exec, CUstream stream), cu->cuGraphLaunch(exec, stream))
/* clang-format on */
