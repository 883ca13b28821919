/* The words in which the hook tables describe a call. CUDA and HIP share many argument layouts. A
 * NULL structure, which the library will refuse, describes no work. */
#pragma once

#include "recorder/op.h"

#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

#define LAUNCH(its_function, its_grid, its_block, shared, list, its_extra, symbolic)               \
	.launch = {its_function, list, its_extra, its_grid, its_block, shared, symbolic}
#define DIM3(x, y, z) ((struct dim3){x, y, z})
#define LAUNCH_BY_SYMBOL                                                                           \
	.stream = stream, LAUNCH(function, grid, block, shared_bytes, arguments, NULL, true)
#define LAUNCH_BY_HANDLE(its_extra)                                                                \
	.stream = stream,                                                                          \
	LAUNCH(function, DIM3(grid_x, grid_y, grid_z), DIM3(block_x, block_y, block_z),            \
	       shared_bytes, arguments, its_extra, false)
#define LAUNCH_CONFIGURED(its_extra, symbolic)                                                     \
	.stream = config ? config->stream : NULL,                                                  \
	LAUNCH(function, config ? config->grid : DIM3(0, 0, 0),                                    \
	       config ? config->block : DIM3(0, 0, 0), config ? config->shared_bytes : 0,          \
	       arguments, its_extra, symbolic)

#define SYNC .synchronous = true
#define ASYNC .stream = stream
#define COPY(to, its_to_side, from, its_from_side, bytes)                                          \
	.copy = {ADDRESS(to), ADDRESS(from), bytes, SIDE_##its_to_side, SIDE_##its_from_side, false}
#define COPY_KIND(to, from, bytes) .copy = copy_of_kind(to, from, bytes, kind)
#define COPY_PEER(to, from, bytes, differ)                                                         \
	.copy = {ADDRESS(to), ADDRESS(from), bytes, SIDE_DEVICE, SIDE_DEVICE, differ}
#define BATCH(reader, its_count, ...)                                                              \
	.batched = true, .batch = batch_make(reader, its_count, (const void *[3]){__VA_ARGS__})

#define MEMSET(to, its_bytes) .memory = {.address = ADDRESS(to), .bytes = its_bytes}
#define ALLOC(its_kind, its_bytes, ...)                                                            \
	.memory = {.kind = MEMORY_##its_kind, .result = result, .bytes = its_bytes, __VA_ARGS__}
#define ALLOC_ON_STREAM                                                                            \
	.stream = stream, ALLOC(ON_DEVICE, bytes, .on_stream = true, .outlives_context = true)
#define RANGE(its_kind, its_bytes, ...)                                                            \
	.memory = {.kind = MEMORY_##its_kind,                                                      \
		   .address = ADDRESS(address),                                                    \
		   .bytes = its_bytes,                                                             \
		   __VA_ARGS__}
#define FREE_ON_STREAM .stream = stream, RANGE(ON_DEVICE, 0, .on_stream = true)

#define NEW_STREAM(flags) .new_stream = {result, (flags)&STREAM_FLAG_NON_BLOCKING}
#define ON_STREAM .stream = stream
#define EVENT_ON_STREAM .stream = stream, .event = event
#define INSTANTIATE .graph = {.result = result, .source = graph}
#define EXECUTABLE(...) .graph = {.executable = executable, __VA_ARGS__}
#define NODE_BECOMES(its_kind, ...)                                                                \
	EXECUTABLE(.node = node, .change = &(struct op){.kind = its_kind, __VA_ARGS__})

/* An address of 0 stands for an array or a symbol. */
struct op_copy copy_of_kind(const void *to, const void *from, uint64_t bytes, int kind);
struct op_copy copy_of_3d(const struct copy_3d *copy);

/* One end of a copy in the driver's style. `offset` counts bytes. */
struct copy_end {
	uint64_t address;
	enum side side;
};

/* `type` is one of enum memory_type. */
struct copy_end copy_end_make(int type, const void *host, uint64_t device, uint64_t offset);
struct op_copy copy_between(struct copy_end to, struct copy_end from, uint64_t bytes);
struct op_copy copy_of_2d(const struct copy_2d *copy, int (*memory_type)(int));
struct op_memory memset_of_node(const struct memset_node *node);

/* Empty if a list that `read` needs is NULL. */
struct op_batch batch_make(void (*read)(const struct op_batch *, size_t, struct op *), size_t count,
			   const void *const list[3]);
void batch_read_copy(const struct op_batch *batch, size_t index, struct op *item);
void batch_read_copy_3d(const struct op_batch *batch, size_t index, struct op *item);
void batch_read_launch(const struct op_batch *batch, size_t index, struct op *item);

/* What vendor_api.node_read() gives for one of enum node_type, which picks among the rest. */
struct op op_of_node(int type, struct op_launch launch, struct op_copy copy, struct op_memory fill,
		     void *child);
struct op_graph change_of_node(void *executable, void *node, const struct op *change);
