/* What the recorder asks of a GPU library. It calls these only where hooks pass calls through. */
#pragma once

#include "recorder/op.h"
#include "recorder/shared.h"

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

/* The functions that the recorder calls as the library has them. Any of them may be NULL.
 * Threads whose first calls come at once each store them, so they are read with shared_load(). */
struct vendor_calls {
	int (*context_identity)(void *context, uint64_t *identity);
	int (*device_current)(int *ordinal);
	int (*device_name)(char *name, int size, int ordinal);
	int (*device_bytes)(size_t *bytes, int ordinal);
	int (*address_range)(uint64_t *base, size_t *bytes, uint64_t address);
	int (*stream_create)(void **stream, unsigned flags);
	int (*stream_flags)(void *stream, unsigned *flags);
	int (*stream_capture)(void *stream, int *status); /* 0: none */
	int (*capture_mode)(int *mode);
	int (*event_record)(void *event, void *stream);
	int (*event_query)(void *event);
	int (*event_elapsed)(float *ms, void *start, void *end);
	int (*graph_nodes)(void *graph, void **nodes, size_t *count);
};

#define CALL_IF_PRESENT(function, ...)                                                             \
	({                                                                                         \
		__auto_type present = shared_load(function);                                       \
		likely(present) ? present(__VA_ARGS__) : STATUS_NOT_SUPPORTED;                     \
	})
#define VENDOR_CALL(vendor, member, ...) CALL_IF_PRESENT((vendor)->calls->member, __VA_ARGS__)

/* Functions that return an int return the library's status, and fail if it lacks the call. */
struct vendor_api {
	enum vendor id;
	const struct vendor_calls *calls;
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
	bool (*primary_is_active)(int ordinal);
	/* All but the name and the size. */
	void (*device_describe)(int ordinal, struct device_facts *facts);
	bool (*is_device_address)(uint64_t address); /* optional */
	/* NULL if it will not say. That of a green stream is the primary one, where it can be had.
	 */
	void *(*stream_context)(void *stream);
	/* Optional. A green context is a part of a device, and only the thread that uses it may
	 * touch it. The NULL stream stands for the current context. */
	bool (*stream_is_green)(void *stream);
	int (*event_create)(void **event);
	struct kernel_facts (*kernel_describe)(const struct op_launch *launch, void *stream);

	int (*graph_edges)(void *graph, void **from, void **to, size_t *count);
	/* A child graph is an OP_GRAPH_LAUNCH of graph.source, and a node that takes no time is an
	 * OP_OTHER. False if the node cannot be read. */
	bool (*node_read)(void *node, struct op *op);
};

static inline bool vendor_stream_is_green(const struct vendor_api *vendor, void *stream)
{
	return vendor->stream_is_green && vendor->stream_is_green(stream);
}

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
