/* What the recorder asks of a GPU library. It calls these only where hooks pass calls through. */
#pragma once

#include "recorder/op.h"

struct device_facts {
	char name[256];
	uint64_t memory_bytes;
	int memory_clock_khz;
	int memory_bus_bits;
	int processors;
	int driver_version;
	uint64_t pci_address;
};

struct kernel_facts {
	const char *name; /* NULL if it is not known */
	/* `parameter` takes `handle`, and gives STATUS_INVALID_VALUE past the last one. The layout
	 * is not known if either is NULL. */
	const void *handle;
	int (*parameter)(const void *handle, size_t index, size_t *offset, size_t *bytes);
	bool ask_later;
};

/* Functions that return an int return the library's status, and fail if it lacks the call. */
struct vendor_api {
	enum vendor id;
	uintptr_t extra_end; /* ends a launch's `extra` list */

	/* Finds the library's functions, by preference in the object that holds `function`. */
	void (*load)(const void *function);

	/* Optional, for libraries whose calls touch the thread's last error. `keep` goes before the
	 * recorder's own calls, and `restore` after them. */
	int (*error_keep)(void);
	void (*error_restore)(int kept);
	bool (*success_erases_error)(void);

	void *(*context_current)(void);
	int (*context_enter)(void *context, void **previous);
	void (*context_leave)(void *previous);
	int (*context_device)(int *ordinal); /* of the current one */
	bool (*primary_is_active)(int ordinal);
	void (*device_describe)(int ordinal, struct device_facts *facts);
	bool (*is_device_address)(uint64_t address);	/* optional */
	uint64_t (*allocation_bytes)(uint64_t address); /* optional; 0 if not known */

	/* Leaves alone what it cannot find out. */
	void (*stream_describe)(void *stream, void **context, bool *non_blocking);
	int (*stream_capture_status)(void *stream, int *status); /* 0: none */
	int (*stream_create)(void **stream);			 /* non-blocking */
	void (*capture_relax)(void);

	int (*event_create)(void **event);
	int (*event_record)(void *event, void *stream);
	int (*event_query)(void *event);
	int (*event_elapsed)(float *ms, void *start, void *end);

	struct kernel_facts (*kernel_describe)(const struct op_launch *launch, void *stream);

	int (*graph_nodes)(void *graph, void **nodes, size_t *count);
	int (*graph_edges)(void *graph, void **from, void **to, size_t *count);
	/* A child graph is an OP_GRAPH_LAUNCH of graph.source, and a node that takes no time is an
	 * OP_OTHER. False if the node cannot be read. */
	bool (*node_read)(void *node, struct op *op);
};

static inline int vendor_error_keep(const struct vendor_api *vendor)
{
	return vendor->error_keep ? vendor->error_keep() : 0;
}

static inline void vendor_error_restore(const struct vendor_api *vendor, int kept)
{
	if (vendor->error_restore)
		vendor->error_restore(kept);
}

/* Whether the recorder may call the library after one of the program's calls gave `status`. */
static inline bool vendor_may_follow(const struct vendor_api *vendor, int status)
{
	return status == 0 || !vendor->success_erases_error || !vendor->success_erases_error();
}
