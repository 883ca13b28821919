/* Before 7.0 every HIP call overwrites the thread's last error; from 7.0 on, a failure stays until
 * it is fetched. So the recorder asks only before a call of the program's or after one that
 * succeeded, and fetches whatever error it has caused itself. */
#include <stdio.h>

#include "hip/hip.h"
#include "hook/library.h"

/* clang-format off */
#define FUNCTIONS(f)                                                                               \
	f(version, hipRuntimeGetVersion, int *)                                                    \
	f(error_peek, hipPeekAtLastError, void)                                                    \
	f(error_take, hipGetLastError, void)                                                       \
	f(device_get, hipGetDevice, int *)                                                         \
	f(device_set, hipSetDevice, int)                                                           \
	f(device_name, hipDeviceGetName, char *, int, int)                                         \
	f(device_bytes, hipDeviceTotalMem, size_t *, int)                                          \
	f(device_attribute, hipDeviceGetAttribute, int *, int, int)                                \
	f(device_pci, hipDeviceGetPCIBusId, char *, int, int)                                      \
	f(address_range, hipMemGetAddressRange, uint64_t *, size_t *, uint64_t)                    \
	f(stream_device, hipStreamGetDevice, void *, int *)                                        \
	f(stream_device_id, hipGetStreamDeviceId, void *)                                          \
	f(stream_flags, hipStreamGetFlags, void *, unsigned *)                                     \
	f(stream_capture, hipStreamIsCapturing, void *, int *)                                     \
	f(stream_create, hipStreamCreateWithFlags, void **, unsigned)                              \
	f(capture_mode, hipThreadExchangeStreamCaptureMode, int *)                                 \
	f(event_create, hipEventCreateWithFlags, void **, unsigned)                                \
	f(event_record, hipEventRecord, void *, void *)                                            \
	f(event_query, hipEventQuery, void *)                                                      \
	f(event_elapsed, hipEventElapsedTime, float *, void *, void *)                             \
	f(function_of_symbol, hipGetFuncBySymbol, void **, const void *)                           \
	f(kernel_parameter, hipKernelGetParamInfo, const void *, size_t, size_t *, size_t *)       \
	f(graph_nodes, hipGraphGetNodes, void *, void **, size_t *)                                \
	f(graph_edges, hipGraphGetEdges, void *, void **, void **, size_t *)                       \
	f(node_type, hipGraphNodeGetType, void *, int *)                                           \
	f(node_kernel, hipGraphKernelNodeGetParams, void *, struct hip_kernel_node *)              \
	f(node_copy, hipGraphMemcpyNodeGetParams, void *, struct copy_3d *)                        \
	f(node_memset, hipGraphMemsetNodeGetParams, void *, union hip_memset_node *)               \
	f(node_child, hipGraphChildGraphNodeGetGraph, void *, void **)
/* clang-format on */

static struct {
	FUNCTIONS(LIBRARY_MEMBER)
	const char *(*name_of_function)(const void *function);
	const char *(*name_of_symbol)(const void *symbol, void *stream);
	bool loaded;
	int known_version;
} library;

static void load(const void *function)
{
	if (shared_load(library.loaded))
		return;
	FUNCTIONS(LIBRARY_LOAD)
	library.name_of_function =
		(const char *(*)(const void *))library_function(function, "hipKernelNameRef");
	library.name_of_symbol = (const char *(*)(const void *, void *))library_function(
		function, "hipKernelNameRefByPtr");
	shared_store(library.loaded, true);
}

/* The first call asks the library, and so is under the rule above. */
static int version(void)
{
	int number = shared_load(library.known_version);

	if (!number && ASK(version, &number) == 0)
		shared_store(library.known_version, number);
	return number;
}

static bool success_erases_error(void)
{
	return shared_load(library.known_version) < HIP_7_0;
}

static int error_keep(void)
{
	return library.error_peek ? library.error_peek() : 0;
}

static void error_restore(int kept)
{
	if (kept == 0 && error_keep() != 0 && library.error_take)
		library.error_take();
}

/* A device stands for a context. Its handle is its ordinal plus one, so that it is not NULL. */
static void *context_of_device(int ordinal)
{
	return (void *)((uintptr_t)ordinal + 1);
}

static int device_of_context(const void *context)
{
	return (int)((uintptr_t)context - 1);
}

static int context_device(int *ordinal)
{
	return ASK(device_get, ordinal);
}

static void *current_context(void)
{
	int ordinal;

	return context_device(&ordinal) == 0 ? context_of_device(ordinal) : NULL;
}

static int context_enter(void *context, void **previous)
{
	void *current = current_context();

	*previous = current == context ? NULL : current;
	return current == context ? 0 : ASK(device_set, device_of_context(context));
}

static void context_leave(void *previous)
{
	if (previous)
		ASK(device_set, device_of_context(previous));
}

/* A device lasts until it is reset. */
static bool primary_is_active(int ordinal)
{
	(void)ordinal;
	return true;
}

static void device_describe(int ordinal, struct device_facts *facts)
{
	char pci[32] = "";
	unsigned domain;
	unsigned bus;
	unsigned slot;

	ASK(device_name, facts->name, sizeof(facts->name) - 1, ordinal);
	ASK(device_bytes, &facts->memory_bytes, ordinal);
	ASK(device_attribute, &facts->memory_clock_khz, HIP_ATTRIBUTE_MEMORY_CLOCK, ordinal);
	ASK(device_attribute, &facts->memory_bus_bits, HIP_ATTRIBUTE_MEMORY_BUS, ordinal);
	ASK(device_attribute, &facts->processors, HIP_ATTRIBUTE_PROCESSORS, ordinal);
	if (ASK(device_pci, pci, sizeof(pci) - 1, ordinal) == 0 &&
	    sscanf(pci, "%x:%x:%x", &domain, &bus, &slot) == 3)
		facts->pci_address = (uint64_t)domain << 16 | bus << 8 | slot << 3;
	facts->driver_version = version();
}

static uint64_t allocation_bytes(uint64_t address)
{
	int kept = error_keep();
	uint64_t base;
	size_t bytes;
	int status = ASK(address_range, &base, &bytes, address);

	error_restore(kept);
	return status == 0 ? base + bytes - address : 0;
}

static void stream_describe(void *stream, void **context, bool *non_blocking)
{
	int ordinal = -1;
	unsigned flags;

	if (ASK(stream_device, stream, &ordinal) != 0 && library.stream_device_id)
		ordinal = library.stream_device_id(stream);
	if (ordinal >= 0)
		*context = context_of_device(ordinal);
	if (ASK(stream_flags, stream, &flags) == 0)
		*non_blocking = flags & STREAM_FLAG_NON_BLOCKING;
}

static int stream_capture_status(void *stream, int *status)
{
	return ASK(stream_capture, stream, status);
}

static int stream_create(void **stream)
{
	return ASK(stream_create, stream, STREAM_FLAG_NON_BLOCKING);
}

static void capture_relax(void)
{
	ASK(capture_mode, &(int){CAPTURE_MODE_RELAXED});
}

/* By default an event's record flushes the device's caches. */
static int event_create(void **event)
{
	return ASK(event_create, event, version() >= HIP_6_0 ? HIP_EVENT_NO_SYSTEM_FENCE : 0);
}

static int event_record(void *event, void *stream)
{
	return ASK(event_record, event, stream);
}

static int event_query(void *event)
{
	return ASK(event_query, event);
}

static int event_elapsed(float *ms, void *start, void *end)
{
	return ASK(event_elapsed, ms, start, end);
}

/* Graph nodes and newer launches take a module's function where they take a stub. A stub is in a
 * loaded object, and must never be asked about as a function: HIP would dereference it. */
static struct kernel_facts kernel_describe(const struct op_launch *launch, void *stream)
{
	struct kernel_facts facts = {.parameter = library.kernel_parameter};
	void *function = (void *)launch->function;
	int pending = error_keep();
	struct object object;

	if (launch->by_symbol && library.name_of_symbol)
		facts.name = library.name_of_symbol(function, stream);
	if (facts.name) {
		if (ASK(function_of_symbol, &function, launch->function) != 0)
			function = NULL;
	} else if (launch->by_symbol && object_at(function, &object)) {
		function = NULL;
	} else if (library.name_of_function) {
		facts.name = library.name_of_function(function);
	}
	facts.handle = function;
	/* The parameters end with an error, which would replace the program's. */
	facts.ask_later = facts.parameter && pending != 0 && pending != STATUS_INVALID_VALUE;
	return facts;
}

static int graph_nodes(void *graph, void **nodes, size_t *count)
{
	return ASK(graph_nodes, graph, nodes, count);
}

static int graph_edges(void *graph, void **from, void **to, size_t *count)
{
	return ASK(graph_edges, graph, from, to, count);
}

int hip_memory_type(int type)
{
	if (version() < HIP_6_0)
		return type + MEMORY_TYPE_HOST;
	if (type == HIP_6_MEMORY_TYPE_ARRAY)
		return MEMORY_TYPE_ARRAY;
	return type == MEMORY_TYPE_HOST || type == MEMORY_TYPE_DEVICE ? type : MEMORY_TYPE_UNIFIED;
}

#define END_OF_3D(end)                                                                             \
	copy_end_make(hip_memory_type(end.type), end.host, end.device,                             \
		      end.x_bytes + (end.y + (uint64_t)end.z * end.height) * end.pitch)
#define COPY_OF_3D(copy)                                                                           \
	copy_between(END_OF_3D(copy->to), END_OF_3D(copy->from),                                   \
		     (uint64_t)copy->width_bytes * copy->height * copy->depth)

struct op_copy hip_copy_of_3d(const void *copy)
{
	const struct hip_5_copy_3d *narrow = copy;
	const struct hip_6_copy_3d *wide = copy;

	if (!copy)
		return (struct op_copy){0};
	return version() < HIP_6_0 ? COPY_OF_3D(narrow) : COPY_OF_3D(wide);
}

struct op_memory hip_memset_of_node(const union hip_memset_node *node)
{
	if (!node || version() >= HIP_7_0)
		return memset_of_node(node ? &node->since_7 : NULL);
	return memset_of_node(&(struct memset_node){.to = node->before_7.to,
						    .element_bytes = node->before_7.element_bytes,
						    .width = node->before_7.width,
						    .height = node->before_7.height});
}

struct op_launch hip_launch_of_node(const struct hip_kernel_node *node)
{
	if (!node)
		return (struct op_launch){0};
	return (struct op_launch){node->function, node->arguments,    node->extra, node->grid,
				  node->block,	  node->shared_bytes, true};
}

static void op_of_node(const struct hip_node *node, struct op *op)
{
	op->kind = op_kind_of_node(node->type);
	if (node->type == NODE_TYPE_KERNEL)
		op->launch = hip_launch_of_node(&node->kernel);
	else if (node->type == NODE_TYPE_MEMCPY)
		op->copy = copy_of_3d(&node->memcpy.copy);
	else if (node->type == NODE_TYPE_MEMSET)
		op->memory = hip_memset_of_node(&node->memset);
	else if (node->type == NODE_TYPE_GRAPH)
		op->graph.source = node->graph;
}

struct op_graph hip_change_of_node(void *executable, void *node, const struct hip_node *work,
				   struct op *change)
{
	if (work)
		op_of_node(work, change);
	return change_of_node(executable, node, change);
}

static int node_fetch(void *handle, struct hip_node *node)
{
	int last_known = version() < HIP_5_3 ? NODE_TYPE_EVENT_RECORD : NODE_TYPE_MEM_FREE;

	switch (node->type) {
	case NODE_TYPE_KERNEL:
		return ASK(node_kernel, handle, &node->kernel);
	case NODE_TYPE_MEMCPY:
		return ASK(node_copy, handle, &node->memcpy.copy);
	case NODE_TYPE_MEMSET:
		return ASK(node_memset, handle, &node->memset);
	case NODE_TYPE_GRAPH:
		return ASK(node_child, handle, &node->graph);
	default:
		return node->type <= last_known ? 0 : STATUS_NOT_SUPPORTED;
	}
}

static bool node_read(void *handle, struct op *op)
{
	struct hip_node node = {.memcpy = {{0}}};

	if (ASK(node_type, handle, &node.type) != 0)
		return false;
	node.type -= version() < HIP_5_3;
	if (node_fetch(handle, &node) != 0)
		return false;
	op_of_node(&node, op);
	/* Some versions give nothing for a one-dimensional copy. */
	return op->kind != OP_COPY || op->copy.bytes;
}

const struct vendor_api hip_vendor = {
	.id = VENDOR_HIP,
	.extra_end = HIP_EXTRA_END,
	.load = load,
	.error_keep = error_keep,
	.error_restore = error_restore,
	.success_erases_error = success_erases_error,
	.context_current = current_context,
	.context_enter = context_enter,
	.context_leave = context_leave,
	.context_device = context_device,
	.primary_is_active = primary_is_active,
	.device_describe = device_describe,
	.allocation_bytes = allocation_bytes,
	.stream_describe = stream_describe,
	.stream_capture_status = stream_capture_status,
	.stream_create = stream_create,
	.capture_relax = capture_relax,
	.event_create = event_create,
	.event_record = event_record,
	.event_query = event_query,
	.event_elapsed = event_elapsed,
	.kernel_describe = kernel_describe,
	.graph_nodes = graph_nodes,
	.graph_edges = graph_edges,
	.node_read = node_read,
};
