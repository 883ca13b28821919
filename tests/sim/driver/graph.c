/* Stream capture, graphs and executable graphs. */

#include "face.h"

#define NODE(type) CU_GRAPH_NODE_TYPE_##type

/* The first ABI of kernel nodes is a prefix of the second. */
#define KERNEL_V1 sizeof(CUDA_KERNEL_NODE_PARAMS_v1)
#define KERNEL_V2 sizeof(CUDA_KERNEL_NODE_PARAMS)

/* A node's contents as the caller gave them; `size` matters to kernels only. */
struct contents {
	CUgraphNodeType type;
	const void *data;
	size_t size;
	CUcontext context;
};

#define KERNEL(data, size) (&(struct contents){NODE(KERNEL), data, size, NULL})
#define CONTENTS(type, data, context) (&(struct contents){NODE(type), data, 0, context})

static CUresult work_from_contents(struct work *work, const struct contents *contents)
{
	CUDA_KERNEL_NODE_PARAMS launch = {0};
	struct context *context;
	struct copy copy;

	REQUIRE(contents->data || contents->type == NODE(EMPTY));
	if (contents->size)
		memcpy(&launch, contents->data, contents->size);

	const struct code *function = object_peek(launch.func, OBJECT_FUNCTION);
	CUcontext home = function ? (CUcontext)function->object.owner : launch.ctx;
	TRY(context_find(home ? home : contents->context, &context));
	*work = work_new(contents->type, context);
	switch (contents->type) {
	case NODE(KERNEL):
		return work_from_launch(work, &launch, context);
	case NODE(MEMCPY):
		return copy_from_3d(&copy, contents->data) ?: work_from_copy(work, &copy, context);
	case NODE(MEMSET):
		return work_from_fill(work, contents->data, context);
	case NODE(GRAPH):
		work->child = object_find(contents->data, OBJECT_GRAPH);
		return work->child ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
	case NODE(EMPTY):
		return CUDA_SUCCESS;
	default:
		work->event = object_find(contents->data, OBJECT_EVENT);
		return work->event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
	}
}

static CUresult add(CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies, size_t count,
		    const struct contents *contents)
{
	struct work work;

	TRY(work_from_contents(&work, contents));
	return graph_add_node(out, graph, dependencies, count, &work);
}

/* Changes the node itself, or with `exec` that executable's copy of it. */
static CUresult set(const CUgraphExec *exec, CUgraphNode handle, const struct contents *contents)
{
	struct node *node;
	struct work work;

	TRY(node_find(handle, contents->type, &node));
	if (exec)
		TRY(exec_find_node(*exec, handle, &node));
	TRY(work_from_contents(&work, contents));
	node_set_work(node, &work);
	return CUDA_SUCCESS;
}

static CUresult set_enabled(CUgraphExec exec, CUgraphNode handle, bool is_enabled)
{
	struct node *node;

	TRY(exec_find_node(exec, handle, &node));
	REQUIRE(node->work.type <= NODE(MEMSET));
	node->is_disabled = !is_enabled;
	return CUDA_SUCCESS;
}

static CUresult get_type(CUgraphNode handle, CUgraphNodeType *out)
{
	FIND(node, node, handle, OBJECT_NODE);
	return GIVE(out, node->work.type);
}

static CUresult get_kernel(CUgraphNode handle, void *out, size_t size)
{
	struct node *node;

	REQUIRE(out);
	TRY(node_find(handle, NODE(KERNEL), &node));

	const struct launch *launch = &node->work.launch;
	CUDA_KERNEL_NODE_PARAMS parameters = {
		.func = launch->has_no_function ? NULL : launch->function,
		.gridDimX = launch->grid[0],
		.gridDimY = launch->grid[1],
		.gridDimZ = launch->grid[2],
		.blockDimX = launch->block[0],
		.blockDimY = launch->block[1],
		.blockDimZ = launch->block[2],
		.sharedMemBytes = launch->shared_bytes,
		.kernelParams = launch->arguments,
		.extra = launch->packed ? node->extra : NULL,
		.kern = launch->kernel,
		.ctx = node->work.context,
	};
	memcpy(out, &parameters, size);
	return CUDA_SUCCESS;
}

static CUmemorytype side_describe(const struct copy_side *side, void *host, CUdeviceptr *device)
{
	bool is_on_device = region_is_on_device(memory_find(side->address));

	memcpy(is_on_device ? device : host, &side->address, sizeof side->address);
	return is_on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

static CUresult get_copy(CUgraphNode handle, CUDA_MEMCPY3D *out)
{
	struct node *node;

	REQUIRE(out);
	TRY(node_find(handle, NODE(MEMCPY), &node));

	const struct copy *copy = &node->work.copy;
	*out = (CUDA_MEMCPY3D){
		.srcPitch = copy->from.pitch,
		.srcHeight = copy->from.rows,
		.dstPitch = copy->to.pitch,
		.dstHeight = copy->to.rows,
		.WidthInBytes = copy->width,
		.Height = copy->height,
		.Depth = copy->depth,
	};
	out->srcMemoryType = side_describe(&copy->from, &out->srcHost, &out->srcDevice);
	out->dstMemoryType = side_describe(&copy->to, &out->dstHost, &out->dstDevice);
	return CUDA_SUCCESS;
}

static CUresult get_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data,
			  size_t *count)
{
	TRY(graph_get_edges(graph, from, to, count));
	for (size_t i = 0; from && i < *count; i++) {
		const struct work *work = &((struct node *)to[i])->work;
		bool overlaps = work->type == NODE(KERNEL) && work->launch.may_overlap;

		REQUIRE_OR(data || !overlaps, CUDA_ERROR_LOSSY_QUERY);
		if (data)
			data[i] = (CUgraphEdgeData){
				.type = overlaps ? CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC : 0};
	}
	return CUDA_SUCCESS;
}

static CUresult copy_graph(CUgraph *out, CUgraph handle)
{
	FIND(graph, graph, handle, OBJECT_GRAPH);
	return GIVE(out, (CUgraph)graph_clone(graph, OBJECT_GRAPH));
}

static CUresult update_v1(CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, int *result)
{
	CUgraphExecUpdateResultInfo info;

	REQUIRE(culprit && result);

	CUresult status = exec_update(exec, graph, &info);
	*culprit = info.errorNode;
	*result = info.result;
	return status;
}

static CUresult instantiate_with(CUgraphExec *out, CUgraph graph,
				 CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
	REQUIRE(parameters);

	CUresult status = exec_instantiate(out, graph);
	parameters->hErrNode_out = NULL;
	parameters->result_out = status != CUDA_SUCCESS;
	return status;
}

static CUresult upload(CUgraphExec exec, CUstream handle)
{
	struct stream *stream;

	REQUIRE_OR(object_find(exec, OBJECT_EXEC), CUDA_ERROR_INVALID_HANDLE);
	return stream_find_for_work(handle, &stream);
}

/* Asking about the legacy stream beside a blocking capture fails, but harms nothing. */
static CUresult capture_info(CUstream handle, int *status, uint64_t *id, CUgraph *graph,
			     const CUgraphNode **nodes, const CUgraphEdgeData **edges,
			     size_t *count)
{
	struct stream *stream;

	TRY(stream_find(handle, &stream));
	REQUIRE_OR(handle != CU_STREAM_LEGACY || !capture_in_context(stream->object.owner, true),
		   CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);

	const struct capture *capture = stream->capture;
	if (!capture)
		return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
	if (capture->is_invalid)
		return GIVE(status, CU_STREAM_CAPTURE_STATUS_INVALIDATED);
	if (id)
		*id = capture->id;
	if (graph)
		*graph = (CUgraph)capture->graph;
	if (nodes)
		*nodes = (CUgraphNode *)stream->frontier->pdata;
	if (edges)
		*edges = NULL;
	if (count)
		*count = stream->frontier->len;
	return GIVE(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

#define OF_NODE(handle, type, out, value)                                                          \
	({                                                                                         \
		struct node *node;                                                                 \
		node_find(handle, NODE(type), &node) ?: GIVE(out, value);                          \
	})
#define NEW_NODE CUgraphNode *out, CUgraph graph, const CUgraphNode *dependencies, size_t count
#define ADD(contents) add(out, graph, dependencies, count, contents)
#define ERROR_LOG UNUSED CUgraphNode *culprit, UNUSED char *log, UNUSED size_t log_size

/* clang-format off */
TWIN(cuStreamBeginCapture, _ptsz, (CUstream stream),
     capture_begin(ON(stream), CU_STREAM_CAPTURE_MODE_GLOBAL))
TWIN(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, int mode), capture_begin(ON(stream), mode))
TWIN(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *out), capture_end(ON(stream), out))
TWIN(cuStreamIsCapturing, _ptsz, (CUstream stream, int *status),
     capture_info(ON(stream), status, NULL, NULL, NULL, NULL, NULL))
TWIN(cuStreamGetCaptureInfo, _ptsz, (CUstream stream, int *status, uint64_t *id),
     capture_info(ON(stream), status, id, NULL, NULL, NULL, NULL))
TWIN(cuStreamGetCaptureInfo_v2, _ptsz,
     (CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
      size_t *count),
     capture_info(ON(stream), status, id, graph, nodes, NULL, count))
TWIN(cuStreamGetCaptureInfo_v3, _ptsz,
     (CUstream stream, int *status, uint64_t *id, CUgraph *graph, const CUgraphNode **nodes,
      const CUgraphEdgeData **edges, size_t *count),
     capture_info(ON(stream), status, id, graph, nodes, edges, count))
CALL(cuThreadExchangeStreamCaptureMode, (int *mode), capture_exchange_mode(mode))

CALL(cuGraphCreate, (CUgraph *out, UNUSED unsigned flags), GIVE(out, (CUgraph)graph_new()))
CALL(cuGraphClone, (CUgraph *out, CUgraph graph), copy_graph(out, graph))
CALL(cuGraphDestroy, (CUgraph graph), object_destroy_handle(graph, OBJECT_GRAPH))
CALL(cuGraphAddKernelNode, (NEW_NODE, const CUDA_KERNEL_NODE_PARAMS_v1 *launch),
     ADD(KERNEL(launch, KERNEL_V1)))
CALL(cuGraphAddKernelNode_v2, (NEW_NODE, const CUDA_KERNEL_NODE_PARAMS *launch),
     ADD(KERNEL(launch, KERNEL_V2)))
CALL(cuGraphAddMemcpyNode, (NEW_NODE, const CUDA_MEMCPY3D *copy, CUcontext context),
     ADD(CONTENTS(MEMCPY, copy, context)))
CALL(cuGraphAddMemsetNode, (NEW_NODE, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context),
     ADD(CONTENTS(MEMSET, fill, context)))
CALL(cuGraphAddChildGraphNode, (NEW_NODE, CUgraph child), ADD(CONTENTS(GRAPH, child, NULL)))
CALL(cuGraphAddEmptyNode, (NEW_NODE), ADD(CONTENTS(EMPTY, NULL, NULL)))
CALL(cuGraphAddEventRecordNode, (NEW_NODE, CUevent event), ADD(CONTENTS(EVENT_RECORD, event, NULL)))
CALL(cuGraphAddEventWaitNode, (NEW_NODE, CUevent event), ADD(CONTENTS(WAIT_EVENT, event, NULL)))
CALL(cuGraphAddDependencies,
     (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count),
     graph_add_edges(graph, from, to, count))
CALL(cuGraphAddDependencies_v2,
     (CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
      UNUSED const CUgraphEdgeData *data, size_t count),
     graph_add_edges(graph, from, to, count))

CALL(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count),
     graph_get_nodes(graph, nodes, count))
CALL(cuGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
     get_edges(graph, from, to, NULL, count))
CALL(cuGraphGetEdges_v2,
     (CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *data, size_t *count),
     get_edges(graph, from, to, data, count))
CALL(cuGraphNodeGetType, (CUgraphNode node, int *out), get_type(node, out))
CALL(cuGraphKernelNodeGetParams, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1 *out),
     get_kernel(node, out, KERNEL_V1))
CALL(cuGraphKernelNodeGetParams_v2, (CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *out),
     get_kernel(node, out, KERNEL_V2))
CALL(cuGraphMemcpyNodeGetParams, (CUgraphNode node, CUDA_MEMCPY3D *out), get_copy(node, out))
CALL(cuGraphMemsetNodeGetParams, (CUgraphNode handle, CUDA_MEMSET_NODE_PARAMS *out),
     OF_NODE(handle, MEMSET, out, node->work.fill))
CALL(cuGraphChildGraphNodeGetGraph, (CUgraphNode handle, CUgraph *out),
     OF_NODE(handle, GRAPH, out, (CUgraph)node->work.child))
CALL(cuGraphEventRecordNodeGetEvent, (CUgraphNode handle, CUevent *out),
     OF_NODE(handle, EVENT_RECORD, out, node->work.event))
CALL(cuGraphEventWaitNodeGetEvent, (CUgraphNode handle, CUevent *out),
     OF_NODE(handle, WAIT_EVENT, out, node->work.event))

CALL(cuGraphKernelNodeSetParams, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch),
     set(NULL, node, KERNEL(launch, KERNEL_V1)))
CALL(cuGraphKernelNodeSetParams_v2, (CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch),
     set(NULL, node, KERNEL(launch, KERNEL_V2)))
CALL(cuGraphMemcpyNodeSetParams, (CUgraphNode node, const CUDA_MEMCPY3D *copy),
     set(NULL, node, CONTENTS(MEMCPY, copy, NULL)))
CALL(cuGraphMemsetNodeSetParams, (CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill),
     set(NULL, node, CONTENTS(MEMSET, fill, NULL)))
CALL(cuGraphExecKernelNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch),
     set(&exec, node, KERNEL(launch, KERNEL_V1)))
CALL(cuGraphExecKernelNodeSetParams_v2,
     (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch),
     set(&exec, node, KERNEL(launch, KERNEL_V2)))
CALL(cuGraphExecMemcpyNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext context),
     set(&exec, node, CONTENTS(MEMCPY, copy, context)))
CALL(cuGraphExecMemsetNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context),
     set(&exec, node, CONTENTS(MEMSET, fill, context)))
CALL(cuGraphNodeSetEnabled, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled),
     set_enabled(exec, node, is_enabled))

CALL(cuGraphInstantiate, (CUgraphExec *out, CUgraph graph, ERROR_LOG), exec_instantiate(out, graph))
CALL(cuGraphInstantiate_v2, (CUgraphExec *out, CUgraph graph, ERROR_LOG),
     exec_instantiate(out, graph))
CALL(cuGraphInstantiateWithFlags,
     (CUgraphExec *out, CUgraph graph, UNUSED unsigned long long flags),
     exec_instantiate(out, graph))
TWIN(cuGraphInstantiateWithParams, _ptsz,
     (CUgraphExec *out, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters),
     instantiate_with(out, graph, parameters))
CALL(cuGraphExecDestroy, (CUgraphExec exec), object_destroy_handle(exec, OBJECT_EXEC))
CALL(cuGraphExecUpdate, (CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, int *result),
     update_v1(exec, graph, culprit, result))
CALL(cuGraphExecUpdate_v2, (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info),
     exec_update(exec, graph, info))
TWIN(cuGraphUpload, _ptsz, (CUgraphExec exec, CUstream stream), upload(exec, ON(stream)))
TWIN(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream), exec_launch(exec, ON(stream)))
/* clang-format on */
