/* The simulated GPU, for either vendor. Status codes and enumerations take CUDA's numbers, which
 * HIP shares.
 *
 * One lock guards everything. An entry point holds it from core_enter to core_leave, except inside
 * core_spend, core_wait and host functions: no object found before those may be used after them.
 * A function that takes a handle checks it, and needs stream 0 already replaced by the default
 * stream that the caller meant. */
#pragma once

#include <cuda.h>
#include <glib.h>
#include <stdbool.h>

#include "settings.h"
#include "vendor.h"

#define TRY(call)                                                                                  \
	do {                                                                                       \
		CUresult tried = (call);                                                           \
		if (tried)                                                                         \
			return tried;                                                              \
	} while (0)
#define REQUIRE_OR(condition, error)                                                               \
	do {                                                                                       \
		if (!(condition))                                                                  \
			return (error);                                                            \
	} while (0)
#define REQUIRE(condition) REQUIRE_OR(condition, CUDA_ERROR_INVALID_VALUE)

/* Stores through a caller's pointer, as an expression that gives the status. */
#define GIVE(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

/* process.c */

enum object_type {
	OBJECT_CONTEXT,
	OBJECT_STREAM,
	OBJECT_EVENT,
	OBJECT_MODULE,
	OBJECT_LIBRARY,
	OBJECT_KERNEL,
	OBJECT_FUNCTION,
	OBJECT_GRAPH,
	OBJECT_NODE,
	OBJECT_EXEC,
	OBJECT_PHYSICAL,
};

/* The first member of whatever has a handle; the handle is its address. */
struct object {
	enum object_type type;
	struct context *owner; /* it dies with this context, if any */
	void (*clear)(void *object);
};

/* A kernel has made a bad access, and every call fails from then on. */
extern _Atomic bool core_has_faulted;

CUresult core_init(unsigned flags);
CUresult core_enter(const char *call);
void core_leave(const CUresult *entered);
void core_spend(int64_t host_ns);
void core_wait(int64_t until_ns);
void core_call_back(CUhostFn function, void *data);
/* Reports a broken rule under the current entry point's name, and returns `error`. */
CUresult core_misuse(CUresult error, const char *what);
int64_t core_now_ns(void);
uint64_t core_thread_id(void);

void *object_new(size_t size, enum object_type type, struct context *owner, void (*clear)(void *));
void *object_peek(const void *handle, enum object_type type);
/* Like object_peek, but a miss is misuse. */
void *object_find(const void *handle, enum object_type type);
void object_destroy(void *object);
CUresult object_destroy_handle(const void *handle, enum object_type type);
void object_destroy_owned(const struct context *owner);

#define FIND(tag, variable, handle, type)                                                          \
	struct tag *variable = object_find(handle, type);                                          \
	REQUIRE_OR(variable, CUDA_ERROR_INVALID_HANDLE)

/* context.c */

struct context {
	struct object object;
	int device;
	uint64_t id;
	bool is_active, is_primary;
	int retains;
	unsigned peers;
	struct stream *legacy;
	GHashTable *thread_streams;
	int64_t tail_ns, blocking_tail_ns; /* when all its streams, or its blocking ones, drain */
	struct context *primary; /* set in a green context, which has only `legacy` of the rest */
	uint64_t thread_id;	 /* that uses the green context */
};

CUresult device_check(int device);
CUresult device_get_attribute(int *value, int attribute, int device);
int64_t device_peak_mb_s(void);
CUresult context_retain_primary(CUcontext *out, int device);
CUresult context_release_primary(int device);
CUresult context_reset_primary(int device);
CUresult context_primary_state(int device, unsigned *flags, int *active);
CUresult context_create(CUcontext *out, int device);
CUresult context_destroy(CUcontext handle);
/* A null handle means the thread's current context. A green one gives its primary context. */
CUresult context_find(CUcontext handle, struct context **out);
CUcontext context_current(void);
CUresult context_set_current(CUcontext handle);
CUresult context_push(CUcontext handle);
CUresult context_pop(CUcontext *out);
CUresult context_synchronize(CUcontext handle);
CUresult context_set_peer_access(CUcontext peer, bool enable);

/* green.c */

CUresult green_create(CUgreenCtx *out, int device, unsigned flags);
CUresult green_destroy(CUgreenCtx handle);
CUresult green_get_context(CUcontext *out, CUgreenCtx handle);
CUresult green_create_stream(CUstream *out, CUgreenCtx handle, unsigned flags);
/* Null unless the thread's current context is green. */
struct context *green_current(void);
/* The driver does not guard a green context, so it belongs to the first thread that uses it. */
CUresult green_check_thread(struct context *green);

/* ptx.c, module.c */

struct parameter {
	size_t offset, size;
};

/* Reference-counted, because graphs outlive modules. */
struct entry {
	char *name;
	GArray *parameters; /* null when the image has no PTX for it */
	size_t parameter_bytes;
	int ns_parameter; /* -1 when the time comes from the grid */
};

/* Maps names to entries; null if the image is malformed. `is_text` tells PTX from a fat binary. */
GHashTable *ptx_read_image(const void *image, bool *is_text);
struct entry *entry_new(const char *name, size_t length);
void entry_release(void *entry);

/* A module's function, a library's kernel, or a kernel's function in one context. */
struct code {
	struct object object;
	struct entry *entry;
};

CUresult module_load(void *out, const void *image, enum object_type type);
CUresult module_get_code(void *out, const void *handle, enum object_type type, const char *name);
CUresult kernel_get_function(CUfunction *out, CUkernel handle, struct context *context);
CUresult code_get_name(const char **name, const void *handle, enum object_type type);
CUresult code_get_parameter(const void *handle, enum object_type type, size_t index, size_t *offset,
			    size_t *size);

/* memory.c */

enum memory_kind {
	MEMORY_DEVICE,
	MEMORY_MANAGED,
	MEMORY_MAPPED,
	MEMORY_PINNED,
	MEMORY_REGISTERED,
};

struct region {
	char *base;
	size_t bytes;
	enum memory_kind kind;
	int device;
	struct context *owner;
	bool is_accessible;
	struct physical *physical;
};

/* Null for pageable memory. */
struct region *memory_find(const void *address);
bool region_is_on_device(const struct region *region);
/* Whether the span lies in one allocation, or in adjacent accessible mappings. */
bool memory_holds(const void *address, size_t bytes);
/* For the sensors; needs no lock. */
size_t sim_used_bytes(int device);
CUresult memory_get_info(size_t *free_bytes, size_t *total_bytes);
CUresult memory_allocate(void *out, size_t bytes, enum memory_kind kind);
CUresult memory_allocate_on(void *out, size_t bytes, CUstream handle);
CUresult memory_register(void *address, size_t bytes);
/* `kind` is DEVICE (which covers managed memory), PINNED or REGISTERED. */
CUresult memory_free(void *address, enum memory_kind kind);
CUresult memory_free_on(void *address, CUstream handle);
void memory_free_owned(const struct context *owner);

#define MEMORY_GRANULE_BYTES ((size_t)2 << 20)
CUresult memory_reserve(CUdeviceptr *out, size_t bytes, size_t alignment);
CUresult memory_unreserve(void *address, size_t bytes);
CUresult memory_create_physical(CUmemGenericAllocationHandle *out, size_t bytes, int device);
CUresult memory_map(char *address, size_t bytes, const void *handle);
CUresult memory_unmap(char *address, size_t bytes);
CUresult memory_set_access(char *address, size_t bytes, bool is_accessible);

/* work.c, transfer.c, routing.c */

struct launch {
	struct entry *entry;
	CUfunction function;
	CUkernel kernel;      /* only if the caller named one */
	bool has_no_function; /* the caller named the kernel in its own field */
	unsigned grid[3], block[3], shared_bytes;
	void **arguments;
	char *packed;	  /* in place of `arguments`, from an `extra` list */
	bool may_overlap; /* the kernel before it */
};

struct copy_side {
	char *address;
	size_t pitch, rows;
	bool must_be_device;
};

struct copy {
	struct copy_side to, from;
	size_t width, height, depth;
};

/* What a stream runs or a graph node holds. */
struct work {
	CUgraphNodeType type;
	int device;
	CUcontext context;
	union {
		struct launch launch;
		struct copy copy;
		CUDA_MEMSET_NODE_PARAMS fill;
		struct {
			CUhostFn function;
			void *data;
		} host;
		struct graph *child;
		CUevent event;
	};
};

/* Where and when work is to run. */
struct slot {
	int64_t submit_ns, after_ns; /* after_ns: when all that it depends on has finished */
	uint64_t stream_id, graph_launch;
};

enum direction { COPY_UPLOAD, COPY_READ_BACK, COPY_PEER, COPY_ON_DEVICE, COPY_ON_HOST };

struct route {
	enum direction direction;
	int device; /* whose engine carries it */
	bool is_pageable;
};

CUresult work_from_launch(struct work *work, const CUDA_KERNEL_NODE_PARAMS *from,
			  struct context *context);
CUresult work_from_copy(struct work *work, const struct copy *copy, struct context *context);
CUresult work_from_fill(struct work *work, const CUDA_MEMSET_NODE_PARAMS *fill,
			struct context *context);
struct work work_new(CUgraphNodeType type, struct context *context);
/* Does to memory what the work does. Call it before work_schedule. */
void work_apply(const struct work *work);
/* Puts the work on the device's timeline, and returns when it ends. */
int64_t work_schedule(const struct work *work, const struct slot *slot);
const void *launch_argument(const struct launch *launch, unsigned index);
CUresult launch_submit(const CUDA_KERNEL_NODE_PARAMS *parameters, CUstream handle,
		       bool may_overlap);
void routing_apply(const struct launch *launch);

struct route copy_route(const struct copy *copy);
int64_t copy_duration_ns(const struct route *route, size_t bytes);
void copy_apply(const struct copy *copy);
void fill_apply(const CUDA_MEMSET_NODE_PARAMS *fill);
CUresult copy_submit(const struct copy *copy, CUstream handle, bool is_async);
CUresult fill_submit(const CUDA_MEMSET_NODE_PARAMS *fill, CUstream handle, bool is_async);

/* stream.c */

struct stream {
	struct object object;
	uint64_t id;
	bool is_blocking, ends_in_kernel;
	int64_t tail_ns;
	struct context *green;
	struct capture *capture;
	GPtrArray *frontier; /* while capturing: the nodes that the next one depends on */
};

struct event {
	struct object object;
	bool is_timed, is_recorded;
	int64_t stamp_ns, done_ns;
	uint64_t capture_id; /* nonzero if it was last recorded in a capture */
	GPtrArray *frontier;
};

struct stream *stream_new(struct context *context, bool is_blocking);
CUresult stream_create(CUstream *out, unsigned flags);
CUresult stream_find(CUstream handle, struct stream **out);
/* Also applies the rule against using the legacy stream beside a capture. */
CUresult stream_find_for_work(CUstream handle, struct stream **out);
/* Runs or captures the work. `end_ns` may be null; it gets 0 for captured work. */
CUresult stream_submit(struct stream *stream, const struct work *work, int64_t *end_ns);
struct slot stream_next_slot(const struct stream *stream);
void stream_extend(struct stream *stream, int64_t end_ns);
CUresult stream_poll(CUstream handle, bool wait);
CUresult stream_wait_event(CUstream handle, CUevent event, unsigned flags);
CUresult stream_call_back(CUstream handle, CUhostFn function, void *data);
CUresult event_create(CUevent *out, unsigned flags);
CUresult event_record(CUevent handle, CUstream stream, unsigned flags);
CUresult event_poll(CUevent handle, bool wait);
CUresult event_elapsed(float *ms, CUevent start, CUevent stop);

/* capture.c */

struct capture {
	uint64_t id, thread_id;
	CUstreamCaptureMode mode;
	bool is_invalid;
	struct graph *graph;
	GPtrArray *streams; /* the one that began it comes first */
};

CUresult capture_begin(CUstream handle, CUstreamCaptureMode mode);
CUresult capture_end(CUstream handle, CUgraph *out);
CUresult capture_exchange_mode(CUstreamCaptureMode *mode);
CUresult capture_add(struct stream *stream, const struct work *work);
CUresult capture_record_event(struct stream *stream, struct event *event);
CUresult capture_wait_event(struct stream *stream, const struct event *event);
void capture_forget_stream(struct stream *stream);
struct capture *capture_find(uint64_t id);
/* The first one open on a stream of the context, or on a blocking one. */
struct capture *capture_in_context(const struct context *context, bool only_blocking);
/* Invalidates the capture, reports the misuse and returns `error`. */
CUresult capture_break(struct capture *capture, CUresult error);
/* For "potentially unsafe" calls: breaks every capture that forbids them on this thread. */
CUresult capture_check_unsafe(bool ignore_thread_mode);

/* graph.c, exec.c */

struct node {
	struct object object;
	struct graph *graph;
	uint64_t id, origin_id; /* origin_id: the node that this one is a copy of */
	unsigned index;
	GPtrArray *dependencies;
	struct work work;
	void *extra[5]; /* the list that describes packed arguments to the caller */
	bool is_disabled, is_visiting;
	uint64_t visit;
	int64_t end_ns;
};

struct graph {
	struct object object;
	GPtrArray *nodes;
	int64_t tail_ns; /* of an executable: when its last launch ends */
};

struct graph *graph_new(void);
struct graph *graph_clone(const struct graph *graph, enum object_type type);
struct node *graph_append(struct graph *graph, const struct work *work, void *const *dependencies,
			  size_t count);
void node_set_work(struct node *node, const struct work *work);
CUresult graph_add_node(CUgraphNode *out, CUgraph handle, const CUgraphNode *dependencies,
			size_t count, const struct work *work);
CUresult graph_add_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
			 size_t count);
CUresult graph_get_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count);
CUresult graph_get_edges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, size_t *count);
CUresult node_find(CUgraphNode handle, CUgraphNodeType type, struct node **out);

CUresult exec_instantiate(CUgraphExec *out, CUgraph handle);
CUresult exec_update(CUgraphExec handle, CUgraph graph, CUgraphExecUpdateResultInfo *info);
/* The executable's copy of a node of the graph that it was instantiated from. */
CUresult exec_find_node(CUgraphExec handle, CUgraphNode original, struct node **out);
CUresult exec_launch(CUgraphExec handle, CUstream stream);
int64_t graph_schedule(struct graph *graph, const struct slot *slot);

/* truth.c */

struct truth_row {
	const char *kind, *name;
	int device;
	int64_t start_ns, end_ns;
	size_t bytes;
};

void core_trace(const struct truth_row *row, const struct slot *slot, const unsigned *grid);
void truth_open(void);
void truth_add(const struct truth_row *row, const struct slot *slot);
void truth_add_misuse(const char *call, CUresult error, const char *what);
void truth_flush(void);
