/* What a hooked call asks of the GPU, in no vendor's terms. Adapters fill one in from the call's
 * arguments. Members named `result` are the call's outputs, and are read only after a success. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputap/abi.h"
#include "gputap/record.h"

struct op;

enum op_kind {
	OP_OTHER,
	OP_LAUNCH,
	OP_COPY,
	OP_MEMSET,
	OP_GRAPH_LAUNCH,
	OP_HOLD,
	OP_EVENT_RECORD,
	OP_EVENT_WAIT,
	OP_STREAM_SYNC,
	OP_EVENT_SYNC,
	OP_CONTEXT_SYNC,
	OP_ALLOC,
	OP_FREE,
	OP_STREAM_CREATE,
	OP_STREAM_DESTROY,
	OP_CONTEXT_CREATE,
	OP_CONTEXT_DESTROY,
	OP_CAPTURE_BEGIN,
	OP_CAPTURE_END,
	OP_GRAPH_INSTANTIATE,
	OP_GRAPH_UPDATE,
	OP_NODE_SET,
	OP_NODE_ENABLE,
	OP_GRAPH_DESTROY,
	OP_CODE_UNLOAD,
	OP_EVENT_FORGET, /* records an event somewhere other than on a stream */
	OP_KINDS,
};

struct op_launch {
	const void *function;
	void **arguments;
	void **extra;
	struct dim3 grid;
	struct dim3 block;
	uint32_t shared_bytes;
	bool by_symbol; /* `function` is the address of a host stub */
};

/* Where the caller says that one end of a copy is. */
enum side { SIDE_UNSAID, SIDE_HOST, SIDE_DEVICE };

struct op_copy {
	uint64_t to; /* 0 for an array or a symbol */
	uint64_t from;
	uint64_t bytes;
	enum side to_side;
	enum side from_side;
	bool between_devices;
};

struct op_memory {
	const void *result; /* where an allocation's address is put; else `address` has it */
	uint64_t address;
	uint64_t bytes;
	const size_t *pitch_result; /* if set, `bytes` counts rows */
	enum memory_kind kind;
	bool on_stream;
	bool outlives_context;
};

enum context_ending {
	ENDS_HANDLE,	      /* the context named */
	ENDS_GREEN,	      /* the same, and its primary context if nobody else holds that */
	ENDS_PRIMARY,	      /* the primary context of `device` */
	ENDS_PRIMARY_IF_LAST, /* the same, if nobody else holds it */
	ENDS_CURRENT_DEVICE,
};

struct op_context {
	void *handle; /* NULL: the current one */
	void **result;
	int device;
	enum context_ending ending;
	bool primary;
};

struct op_graph {
	void *executable;
	void **result;
	void *source;
	void *node;
	const struct op *change; /* the node's new work; or `source` is its new child graph */
	bool enable;
};

/* A call that does `count` things of its kind. */
struct op_batch {
	void (*read)(const struct op_batch *batch, size_t index, struct op *item);
	size_t count;
	const void *list[3];
};

struct op {
	enum op_kind kind;
	bool per_thread;  /* stream 0 is the thread's own, not the legacy one */
	bool synchronous; /* a copy that is not of the Async kind */
	bool poll;	  /* a sync that does not block */
	bool batched;	  /* `batch` is the member in use */
	bool may_overlap; /* a launch that may start before the kernel ahead of it has ended */
	void *stream;
	void *event; /* on a launch: an event that it records at its end */
	union {
		struct op_launch launch;
		struct op_copy copy;
		struct op_memory memory; /* a memset's too */
		struct op_context context;
		struct op_graph graph;
		struct op_batch batch;
		struct {
			void **result;
			bool non_blocking;
		} new_stream;
	};
};
