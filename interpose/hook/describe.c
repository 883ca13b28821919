#include "hook/describe.h"

struct op_copy copy_of_kind(const void *to, const void *from, uint64_t bytes, int kind)
{
	struct op_copy copy = {.to = ADDRESS(to), .from = ADDRESS(from), .bytes = bytes};

	if (kind >= KIND_HOST_TO_HOST && kind <= KIND_DEVICE_TO_DEVICE) {
		bool to_device = kind == KIND_HOST_TO_DEVICE || kind == KIND_DEVICE_TO_DEVICE;

		copy.to_side = to_device ? SIDE_DEVICE : SIDE_HOST;
		copy.from_side = kind >= KIND_DEVICE_TO_HOST ? SIDE_DEVICE : SIDE_HOST;
	}
	if (!to)
		copy.to_side = SIDE_DEVICE;
	if (!from)
		copy.from_side = SIDE_DEVICE;
	return copy;
}

static const void *pitched_address(const struct pitched *pitched, const struct size3 *position)
{
	size_t offset =
		position->x + (position->y + position->z * pitched->height) * pitched->pitch;

	return pitched->pointer ? (const void *)(ADDRESS(pitched->pointer) + offset) : NULL;
}

struct op_copy copy_of_3d(const struct copy_3d *copy)
{
	if (!copy)
		return (struct op_copy){0};
	return copy_of_kind(pitched_address(&copy->to, &copy->to_position),
			    pitched_address(&copy->from, &copy->from_position),
			    copy->extent.x * copy->extent.y * copy->extent.z, copy->kind);
}

struct copy_end copy_end_make(int type, const void *host, uint64_t device, uint64_t offset)
{
	if (type == MEMORY_TYPE_HOST)
		return (struct copy_end){ADDRESS(host) + offset, SIDE_HOST};
	if (type == MEMORY_TYPE_ARRAY)
		return (struct copy_end){0, SIDE_DEVICE};
	return (struct copy_end){device + offset,
				 type == MEMORY_TYPE_DEVICE ? SIDE_DEVICE : SIDE_UNSAID};
}

struct op_copy copy_between(struct copy_end to, struct copy_end from, uint64_t bytes)
{
	return (struct op_copy){to.address, from.address, bytes, to.side, from.side, false};
}

static struct copy_end end_of_2d(const struct end_2d *end, int (*memory_type)(int))
{
	return copy_end_make(memory_type ? memory_type(end->type) : end->type, end->host,
			     end->device, end->x_bytes + end->y * end->pitch);
}

struct op_copy copy_of_2d(const struct copy_2d *copy, int (*memory_type)(int))
{
	if (!copy)
		return (struct op_copy){0};
	return copy_between(end_of_2d(&copy->to, memory_type), end_of_2d(&copy->from, memory_type),
			    copy->width_bytes * copy->height);
}

struct op_memory memset_of_node(const struct memset_node *node)
{
	if (!node)
		return (struct op_memory){0};
	return (struct op_memory){.address = node->to,
				  .bytes = node->width * node->element_bytes * node->height};
}

struct op_batch batch_make(void (*read)(const struct op_batch *, size_t, struct op *), size_t count,
			   const void *const list[3])
{
	bool whole = list[0] && (read != batch_read_copy || (list[1] && list[2]));

	return (struct op_batch){read, whole ? count : 0, {list[0], list[1], list[2]}};
}

void batch_read_copy(const struct op_batch *batch, size_t index, struct op *item)
{
	const uint64_t *to = batch->list[0];
	const uint64_t *from = batch->list[1];
	const size_t *bytes = batch->list[2];

	item->copy = (struct op_copy){.to = to[index], .from = from[index], .bytes = bytes[index]};
}

static struct copy_end end_of_operand(const struct copy_operand *operand)
{
	return copy_end_make(operand->type == OPERAND_POINTER ? MEMORY_TYPE_UNIFIED
							      : MEMORY_TYPE_ARRAY,
			     NULL, operand->pointer, 0);
}

void batch_read_copy_3d(const struct op_batch *batch, size_t index, struct op *item)
{
	const struct batched_copy_3d *copy = (const struct batched_copy_3d *)batch->list[0] + index;

	item->copy = copy_between(end_of_operand(&copy->to), end_of_operand(&copy->from),
				  copy->extent.x * copy->extent.y * copy->extent.z);
}

void batch_read_launch(const struct op_batch *batch, size_t index, struct op *item)
{
	const struct device_launch *launch = (const struct device_launch *)batch->list[0] + index;

	item->stream = launch->stream;
	item->launch = (struct op_launch){.function = launch->function,
					  .arguments = launch->arguments,
					  .grid = launch->grid,
					  .block = launch->block,
					  .shared_bytes = launch->shared_bytes};
}

struct op op_of_node(int type, struct op_launch launch, struct op_copy copy, struct op_memory fill,
		     void *child)
{
	switch (type) {
	case NODE_TYPE_KERNEL:
		return (struct op){.kind = OP_LAUNCH, .launch = launch};
	case NODE_TYPE_MEMCPY:
		return (struct op){.kind = OP_COPY, .copy = copy};
	case NODE_TYPE_MEMSET:
		return (struct op){.kind = OP_MEMSET, .memory = fill};
	case NODE_TYPE_GRAPH:
		return (struct op){.kind = OP_GRAPH_LAUNCH, .graph.source = child};
	case NODE_TYPE_HOST:
	case NODE_TYPE_WAIT_EVENT:
	case NODE_TYPE_SEMAPHORE_WAIT:
	case NODE_TYPE_BATCH_MEM_OP:
		return (struct op){.kind = OP_HOLD};
	default:
		return (struct op){.kind = OP_OTHER};
	}
}

struct op_graph change_of_node(void *executable, void *node, const struct op *change)
{
	return (struct op_graph){
		.executable = executable,
		.node = node,
		.change = change,
		.source = change->kind == OP_GRAPH_LAUNCH ? change->graph.source : NULL,
	};
}
