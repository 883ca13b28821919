#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "empty.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* What a timing event costs the host on a real driver, so that as many marks fit the budget. */
#define EVENT_RECORD_NS 2500

struct event {
	int64_t time_ns;
	bool timed;
};

int cuCtxGetCurrent(void **context)
{
	static char only;

	*context = &only;
	return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t bytes)
{
	static uint64_t next = UINT64_C(0x7f0000000000);

	*address = next;
	next += bytes + (2 << 20);
	return 0;
}

int cuMemFree_v2(uint64_t address)
{
	return 0;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream)
{
	return 0;
}

int cuMemsetD8Async(uint64_t to, uint8_t value, size_t count, void *stream)
{
	return 0;
}

int cuStreamSynchronize(void *stream)
{
	return 0;
}

int cuStreamCreate(void **stream, unsigned flags)
{
	return !(*stream = malloc(1));
}

int cuEventCreate(void **event, unsigned flags)
{
	struct event *made = *event = malloc(sizeof(*made));

	if (made)
		*made = (struct event){.timed = !(flags & EVENT_FLAG_NO_TIMING)};
	return !made;
}

int cuEventRecord(void *event, void *stream)
{
	struct event *recorded = event;

	if (!recorded->timed)
		return 0;
	recorded->time_ns = now_ns() + EVENT_RECORD_NS;
	while (now_ns() < recorded->time_ns)
		;
	return 0;
}

int cuEventQuery(void *event)
{
	return 0;
}

int cuEventElapsedTime(float *ms, void *start, void *end)
{
	*ms = (float)(((struct event *)end)->time_ns - ((struct event *)start)->time_ns) / 1e6f;
	return 0;
}

int cuKernelGetName(const char **name, const struct empty_kernel *kernel)
{
	*name = kernel->name;
	return 0;
}

int cuKernelGetParamInfo(const struct empty_kernel *kernel, size_t index, size_t *offset,
			 size_t *bytes)
{
	if (index >= kernel->parameter_count)
		return STATUS_INVALID_VALUE;
	*offset = *bytes = 0;
	for (size_t i = 0; i <= index; i++) {
		size_t alignment = kernel->parameter_bytes[i] % 8 ? 4 : 8;

		*offset = (*offset + *bytes + alignment - 1) & -alignment;
		*bytes = kernel->parameter_bytes[i];
	}
	return 0;
}

int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
		   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
		   void *stream, void **arguments, void **extra)
{
	return 0;
}

int cuGraphGetNodes(const struct empty_graph *graph, void **nodes, size_t *count)
{
	for (size_t i = 0; nodes && i < graph->count; i++)
		nodes[i] = &graph->nodes[i];
	*count = graph->count;
	return 0;
}

int cuGraphGetEdges(const struct empty_graph *graph, void **from, void **to, size_t *count)
{
	*count = graph->count - 1;
	for (size_t i = 0; from && i < *count; i++) {
		from[i] = &graph->nodes[i];
		to[i] = &graph->nodes[i + 1];
	}
	return 0;
}

int cuGraphNodeGetType(void *node, int *type)
{
	*type = NODE_TYPE_KERNEL;
	return 0;
}

int cuGraphKernelNodeGetParams_v2(const struct cuda_kernel_node *node,
				  struct cuda_kernel_node *work)
{
	*work = *node;
	return 0;
}

int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags)
{
	*executable = graph;
	return 0;
}

int cuGraphLaunch(void *executable, void *stream)
{
	return 0;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found)
{
	static const struct {
		const char *name;
		void *function;
	} entries[] = {
		{"cuLaunchKernel", cuLaunchKernel},
		{"cuGraphLaunch", cuGraphLaunch},
		{"cuMemcpyHtoDAsync", cuMemcpyHtoDAsync_v2},
		{"cuMemsetD8Async", cuMemsetD8Async},
		{"cuStreamSynchronize", cuStreamSynchronize},
		{"cuEventRecord", cuEventRecord},
		{"cuMemAlloc", cuMemAlloc_v2},
		{"cuMemFree", cuMemFree_v2},
		{NULL, NULL},
	};
	size_t i = 0;

	while (entries[i].name && strcmp(entries[i].name, name) != 0)
		i++;
	*function = entries[i].function;
	return 0;
}
