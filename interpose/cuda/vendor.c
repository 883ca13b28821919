#include <stdlib.h>

#include "cuda/cuda.h"
#include "hook/library.h"

/* clang-format off */
#define FUNCTIONS(f)                                                                               \
	f(version, cuDriverGetVersion, int *)                                                      \
	f(context_push, cuCtxPushCurrent_v2, void *)                                               \
	f(context_pop, cuCtxPopCurrent_v2, void **)                                                \
	f(context_of_green, cuCtxFromGreenCtx, void **, void *)                                    \
	f(primary_state, cuDevicePrimaryCtxGetState, int, unsigned *, int *)                       \
	f(device_attribute, cuDeviceGetAttribute, int *, int, int)                                 \
	f(pointer_attributes, cuPointerGetAttributes, unsigned, int *, void **, uint64_t)          \
	f(stream_context, cuStreamGetCtx, void *, void **)                                         \
	f(stream_contexts, cuStreamGetCtx_v2, void *, void **, void **)                            \
	f(stream_green, cuStreamGetGreenCtx, void *, void **)                                      \
	f(event_create, cuEventCreate, void **, unsigned)                                          \
	f(function_name, cuFuncGetName, const char **, const void *)                               \
	f(function_parameter, cuFuncGetParamInfo, const void *, size_t, size_t *, size_t *)        \
	f(kernel_name, cuKernelGetName, const char **, const void *)                               \
	f(kernel_parameter, cuKernelGetParamInfo, const void *, size_t, size_t *, size_t *)        \
	f(graph_edges, cuGraphGetEdges, void *, void **, void **, size_t *)                        \
	f(graph_edges_v2, cuGraphGetEdges_v2, void *, void **, void **, void *, size_t *)          \
	f(node_type, cuGraphNodeGetType, void *, int *)                                            \
	f(node_kernel, cuGraphKernelNodeGetParams, void *, struct cuda_kernel_node *)              \
	f(node_kernel_v2, cuGraphKernelNodeGetParams_v2, void *, struct cuda_kernel_node *)        \
	f(node_copy, cuGraphMemcpyNodeGetParams, void *, struct cuda_copy_3d *)                    \
	f(node_memset, cuGraphMemsetNodeGetParams, void *, struct memset_node *)                   \
	f(node_child, cuGraphChildGraphNodeGetGraph, void *, void **)                              \
	f(context_current, cuCtxGetCurrent, void **)
/* clang-format on */

static struct {
	FUNCTIONS(LIBRARY_MEMBER)
	bool loaded;
} library;

static struct vendor_calls calls;

static void load(const void *function)
{
	if (shared_load(library.loaded) || !library_function(function, "cuCtxGetCurrent"))
		return;
	FUNCTIONS(LIBRARY_LOAD)
	LIBRARY_FIND(calls.context_identity, cuCtxGetId);
	LIBRARY_FIND(calls.device_current, cuCtxGetDevice);
	LIBRARY_FIND(calls.device_name, cuDeviceGetName);
	LIBRARY_FIND(calls.device_bytes, cuDeviceTotalMem_v2);
	LIBRARY_FIND(calls.address_range, cuMemGetAddressRange_v2);
	LIBRARY_FIND(calls.stream_create, cuStreamCreate);
	LIBRARY_FIND(calls.stream_flags, cuStreamGetFlags);
	LIBRARY_FIND(calls.stream_capture, cuStreamIsCapturing);
	LIBRARY_FIND(calls.capture_mode, cuThreadExchangeStreamCaptureMode);
	LIBRARY_FIND(calls.event_record, cuEventRecord);
	LIBRARY_FIND(calls.event_query, cuEventQuery);
	LIBRARY_FIND(calls.graph_nodes, cuGraphGetNodes);
	if (library_function(function, "cuEventElapsedTime_v2"))
		LIBRARY_FIND(calls.event_elapsed, cuEventElapsedTime_v2);
	else
		LIBRARY_FIND(calls.event_elapsed, cuEventElapsedTime);
	shared_store(library.loaded, true);
}

int cuda_driver_version(void)
{
	int version = 0;

	return ASK(version, &version) == 0 ? version : 0;
}

bool cuda_driver_gives_names(void)
{
	return shared_load(library.function_name);
}

void *cuda_context_of_green(void *green)
{
	void *context = NULL;

	return ASK(context_of_green, &context, green) == 0 ? context : NULL;
}

static void *current_context(void)
{
	void *context = NULL;

	return ASK(context_current, &context) == 0 ? context : NULL;
}

static int context_enter(void *context, void **pushed)
{
	*pushed = context == current_context() ? NULL : context;
	return *pushed ? ASK(context_push, context) : 0;
}

static void context_leave(void *pushed)
{
	if (pushed)
		ASK(context_pop, &pushed);
}

/* In doubt it is not: forgetting events is safe, and using dead ones is not. */
static bool primary_is_active(int ordinal)
{
	unsigned flags;
	int active = 0;

	return ASK(primary_state, ordinal, &flags, &active) == 0 && active;
}

static int device_attribute(int ordinal, int attribute)
{
	int value = 0;

	return ASK(device_attribute, &value, attribute, ordinal) == 0 ? value : 0;
}

static void device_describe(int ordinal, struct device_facts *facts)
{
	facts->memory_clock_khz = device_attribute(ordinal, CUDA_ATTRIBUTE_MEMORY_CLOCK);
	facts->memory_bus_bits = device_attribute(ordinal, CUDA_ATTRIBUTE_MEMORY_BUS);
	facts->processors = device_attribute(ordinal, CUDA_ATTRIBUTE_PROCESSORS);
	facts->pci_address = (uint64_t)device_attribute(ordinal, CUDA_ATTRIBUTE_PCI_DOMAIN) << 16 |
			     device_attribute(ordinal, CUDA_ATTRIBUTE_PCI_BUS) << 8 |
			     device_attribute(ordinal, CUDA_ATTRIBUTE_PCI_DEVICE) << 3;
	facts->driver_version = cuda_driver_version();
}

/* A module's variables are in no allocation. */
static bool is_device_address(uint64_t address)
{
	int attribute = CUDA_POINTER_MEMORY_TYPE;
	unsigned type = 0;

	return ASK(pointer_attributes, 1, &attribute, (void *[]){&type}, address) == 0 &&
	       type == MEMORY_TYPE_DEVICE;
}

static void *stream_context(void *stream)
{
	void *context = NULL;

	if (ASK(stream_contexts, stream, &context, &(void *){NULL}) == 0)
		return context;
	return ASK(stream_context, stream, &context) == 0 ? context : NULL;
}

static bool stream_is_green(void *stream)
{
	void *green = NULL;

	return ASK(stream_green, stream, &green) == 0 && green;
}

static int event_create(void **event)
{
	return ASK(event_create, event, 0);
}

/* A launch takes a CUfunction or a CUkernel, and only the queries tell which it was given. */
static struct kernel_facts kernel_describe(const struct op_launch *launch, void *stream)
{
	void *function = (void *)launch->function;
	const char *stub_name =
		launch->by_symbol ? cuda_symbol_describe(function, &function) : NULL;
	struct kernel_facts facts = {.handle = function};
	size_t offset;
	size_t bytes;

	(void)stream;
	if (function && ASK(function_name, &facts.name, function) == 0)
		facts.parameter = shared_load(library.function_parameter);
	else if (function && ASK(kernel_name, &facts.name, function) == 0)
		facts.parameter = shared_load(library.kernel_parameter);
	else
		facts.name = stub_name ? stub_name : cuda_name_noted(function);
	/* A driver might name a CUkernel as a function, and still not lay it out as one. */
	if (facts.parameter && facts.parameter(function, 0, &offset, &bytes) != 0 &&
	    ASK(kernel_parameter, function, 0, &offset, &bytes) == 0)
		facts.parameter = shared_load(library.kernel_parameter);
	return facts;
}

bool cuda_launch_may_overlap(const struct handle_config *config)
{
	for (unsigned i = 0; config && config->attributes && i < config->attribute_count; i++)
		if (config->attributes[i].id == CUDA_LAUNCH_OVERLAP)
			return config->attributes[i].value.number;
	return false;
}

/* Edges with data, such as those of overlapping launches, are refused unless it is fetched too. */
static int graph_edges(void *graph, void **from, void **to, size_t *count)
{
	if (!shared_load(library.graph_edges_v2))
		return ASK(graph_edges, graph, from, to, count);

	void *data = from ? calloc(*count, CUDA_EDGE_DATA_BYTES) : NULL;
	int status = ASK(graph_edges_v2, graph, from, to, data, count);

	free(data);
	return status;
}

static struct copy_end end_of_3d(const struct cuda_end_3d *end)
{
	return copy_end_make(end->type, end->host, end->device,
			     end->x_bytes + (end->y + end->z * end->height) * end->pitch);
}

struct op_copy cuda_copy_of_3d(const struct cuda_copy_3d *copy)
{
	if (!copy)
		return (struct op_copy){0};
	return copy_between(end_of_3d(&copy->to), end_of_3d(&copy->from),
			    copy->extent.x * copy->extent.y * copy->extent.z);
}

struct op_launch cuda_launch_of_node(const struct cuda_kernel_node *node)
{
	if (!node)
		return (struct op_launch){0};
	return (struct op_launch){node->function, node->arguments,    node->extra, node->grid,
				  node->block,	  node->shared_bytes, false};
}

struct op_launch cuda_launch_of_node_v2(const struct cuda_kernel_node *node)
{
	struct op_launch launch = cuda_launch_of_node(node);

	if (node && !node->function)
		launch.function = node->kernel;
	return launch;
}

const struct op *cuda_op_of_node(const struct cuda_node *node, struct op *op)
{
	if (node)
		*op = op_of_node(node->type, cuda_launch_of_node_v2(&node->kernel),
				 cuda_copy_of_3d(&node->memcpy.copy), memset_of_node(&node->memset),
				 node->graph);
	return op;
}

static int node_fetch(void *handle, struct cuda_node *node)
{
	switch (node->type) {
	case NODE_TYPE_KERNEL:
		return shared_load(library.node_kernel_v2)
			       ? ASK(node_kernel_v2, handle, &node->kernel)
			       : ASK(node_kernel, handle, &node->kernel);
	case NODE_TYPE_MEMCPY:
		return ASK(node_copy, handle, &node->memcpy.copy);
	case NODE_TYPE_MEMSET:
		return ASK(node_memset, handle, &node->memset);
	case NODE_TYPE_GRAPH:
		return ASK(node_child, handle, &node->graph);
	default:
		/* Conditional nodes, and whatever is newer. */
		return node->type <= NODE_TYPE_BATCH_MEM_OP ? 0 : STATUS_NOT_SUPPORTED;
	}
}

static bool node_read(void *handle, struct op *op)
{
	struct cuda_node node = {.memcpy = {{0}}};

	if (ASK(node_type, handle, &node.type) != 0 || node_fetch(handle, &node) != 0)
		return false;
	cuda_op_of_node(&node, op);
	return true;
}

const struct vendor_api cuda_vendor = {
	.id = VENDOR_CUDA,
	.calls = &calls,
	.extra_end = CUDA_EXTRA_END,
	.load = load,
	.context_current = current_context,
	.context_enter = context_enter,
	.context_leave = context_leave,
	.primary_is_active = primary_is_active,
	.device_describe = device_describe,
	.is_device_address = is_device_address,
	.stream_context = stream_context,
	.stream_is_green = stream_is_green,
	.event_create = event_create,
	.kernel_describe = kernel_describe,
	.graph_edges = graph_edges,
	.node_read = node_read,
};
