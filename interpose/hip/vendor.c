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
	f(device_set, hipSetDevice, int)                                                           \
	f(device_attribute, hipDeviceGetAttribute, int *, int, int)                                \
	f(device_pci, hipDeviceGetPCIBusId, char *, int, int)                                      \
	f(stream_device, hipStreamGetDevice, void *, int *)                                        \
	f(stream_device_id, hipGetStreamDeviceId, void *)                                          \
	f(event_create, hipEventCreateWithFlags, void **, unsigned)                                \
	f(function_of_symbol, hipGetFuncBySymbol, void **, const void *)                           \
	f(kernel_parameter, hipKernelGetParamInfo, const void *, size_t, size_t *, size_t *)       \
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

static struct vendor_calls calls;

static void load(const void *function)
{
	if (shared_load(library.loaded))
		return;
	FUNCTIONS(LIBRARY_LOAD)
	LIBRARY_FIND(calls.device_current, hipGetDevice);
	LIBRARY_FIND(calls.device_name, hipDeviceGetName);
	LIBRARY_FIND(calls.device_bytes, hipDeviceTotalMem);
	LIBRARY_FIND(calls.address_range, hipMemGetAddressRange);
	LIBRARY_FIND(calls.stream_create, hipStreamCreateWithFlags);
	LIBRARY_FIND(calls.stream_flags, hipStreamGetFlags);
	LIBRARY_FIND(calls.stream_capture, hipStreamIsCapturing);
	LIBRARY_FIND(calls.capture_mode, hipThreadExchangeStreamCaptureMode);
	LIBRARY_FIND(calls.event_record, hipEventRecord);
	LIBRARY_FIND(calls.event_query, hipEventQuery);
	LIBRARY_FIND(calls.event_elapsed, hipEventElapsedTime);
	LIBRARY_FIND(calls.graph_nodes, hipGraphGetNodes);
	LIBRARY_FIND(library.name_of_function, hipKernelNameRef);
	LIBRARY_FIND(library.name_of_symbol, hipKernelNameRefByPtr);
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
	return shared_load(library.error_peek) ? ASK(error_peek, ) : 0;
}

static void error_restore(int kept)
{
	if (kept == 0 && error_keep() != 0)
		ASK(error_take, );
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

static void *current_context(void)
{
	int ordinal;

	return CALL_IF_PRESENT(calls.device_current, &ordinal) == 0 ? context_of_device(ordinal)
								    : NULL;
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

	ASK(device_attribute, &facts->memory_clock_khz, HIP_ATTRIBUTE_MEMORY_CLOCK, ordinal);
	ASK(device_attribute, &facts->memory_bus_bits, HIP_ATTRIBUTE_MEMORY_BUS, ordinal);
	ASK(device_attribute, &facts->processors, HIP_ATTRIBUTE_PROCESSORS, ordinal);
	if (ASK(device_pci, pci, sizeof(pci) - 1, ordinal) == 0 &&
	    sscanf(pci, "%x:%x:%x", &domain, &bus, &slot) == 3)
		facts->pci_address = (uint64_t)domain << 16 | bus << 8 | slot << 3;
	facts->driver_version = version();
}

static void *stream_context(void *stream)
{
	int ordinal = -1;

	if (ASK(stream_device, stream, &ordinal) != 0 && shared_load(library.stream_device_id))
		ordinal = ASK(stream_device_id, stream);
	return ordinal >= 0 ? context_of_device(ordinal) : NULL;
}

/* By default an event's record flushes the device's caches. */
static int event_create(void **event)
{
	return ASK(event_create, event, version() >= HIP_6_0 ? HIP_EVENT_NO_SYSTEM_FENCE : 0);
}

/* Graph nodes and newer launches take a module's function where they take a stub. A stub is in a
 * loaded object, and must never be asked about as a function: HIP would dereference it. */
static struct kernel_facts kernel_describe(const struct op_launch *launch, void *stream)
{
	struct kernel_facts facts = {.parameter = shared_load(library.kernel_parameter)};
	void *function = (void *)launch->function;
	int pending = error_keep();
	struct object object;

	if (launch->by_symbol && shared_load(library.name_of_symbol))
		facts.name = shared_load(library.name_of_symbol)(function, stream);
	if (facts.name) {
		if (ASK(function_of_symbol, &function, launch->function) != 0)
			function = NULL;
	} else if (launch->by_symbol && object_at(function, &object)) {
		function = NULL;
	} else if (shared_load(library.name_of_function)) {
		facts.name = shared_load(library.name_of_function)(function);
	}
	facts.handle = function;
	/* The parameters end with an error, which would replace the program's. */
	facts.ask_later = facts.parameter && pending != 0 && pending != STATUS_INVALID_VALUE;
	return facts;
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

const struct op *hip_op_of_node(const struct hip_node *node, struct op *op)
{
	if (node)
		*op = op_of_node(node->type, hip_launch_of_node(&node->kernel),
				 copy_of_3d(&node->memcpy.copy), hip_memset_of_node(&node->memset),
				 node->graph);
	return op;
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
	hip_op_of_node(&node, op);
	/* Some versions give nothing for a one-dimensional copy. */
	return op->kind != OP_COPY || op->copy.bytes;
}

const struct vendor_api hip_vendor = {
	.id = VENDOR_HIP,
	.calls = &calls,
	.extra_end = HIP_EXTRA_END,
	.load = load,
	.error_keep = error_keep,
	.error_restore = error_restore,
	.success_erases_error = success_erases_error,
	.context_current = current_context,
	.context_enter = context_enter,
	.context_leave = context_leave,
	.primary_is_active = primary_is_active,
	.device_describe = device_describe,
	.stream_context = stream_context,
	.event_create = event_create,
	.kernel_describe = kernel_describe,
	.graph_edges = graph_edges,
	.node_read = node_read,
};
