#include "recorder/work.h"

#include "recorder/memory.h"

struct end {
	bool on_device;
	bool pinned;
	bool managed;
	uint32_t device; /* 0 if not known */
};

static struct end end_find(const struct vendor_api *vendor, uint64_t address, enum side side,
			   bool may_ask)
{
	struct allocation found;

	if (memory_find(address, &found)) {
		/* Managed memory is wherever the caller says, and needs no staging. */
		bool managed = found.kind == MEMORY_MANAGED;
		bool on_device = managed ? side != SIDE_HOST : found.kind == MEMORY_ON_DEVICE;

		return (struct end){on_device, !on_device, managed, managed ? 0 : found.device};
	}
	if (side != SIDE_UNSAID)
		return (struct end){.on_device = side == SIDE_DEVICE};
	return (struct end){.on_device = may_ask && vendor->is_device_address &&
					 vendor->is_device_address(address)};
}

static enum direction direction_between(struct end to, struct end from, bool between_devices)
{
	if (!to.on_device)
		return from.on_device ? DIRECTION_READ_BACK : DIRECTION_ON_HOST;
	if (!from.on_device)
		return DIRECTION_UPLOAD;
	if (to.device && from.device)
		between_devices = to.device != from.device;
	return between_devices ? DIRECTION_PEER : DIRECTION_ON_DEVICE;
}

struct route route_find(const struct vendor_api *vendor, const struct op_copy *copy, bool may_ask)
{
	struct end to = end_find(vendor, copy->to, copy->to_side, may_ask);
	struct end from = end_find(vendor, copy->from, copy->from_side, may_ask);
	struct route route = {
		.direction = direction_between(to, from, copy->between_devices),
		.pageable = (!to.on_device && !to.pinned) || (!from.on_device && !from.pinned),
	};

	/* An upload from pageable memory returns once it is staged, and a copy between devices at
	 * once. Which of these a copy of managed memory is depends on where its pages are. */
	if (to.on_device)
		route.completes = from.pinned && !from.managed;
	else
		route.completes = !to.managed;
	route.completes &= copy->bytes > 0;
	return route;
}

void copy_fill(uint64_t *field, const struct op_copy *copy, struct route route)
{
	field[CALL_FLAGS] |= route.pageable ? FLAG_PAGEABLE : 0;
	field[COPY_DIRECTION] = route.direction;
	field[COPY_BYTES] = copy->bytes;
	field[COPY_TO] = copy->to;
	field[COPY_FROM] = copy->from;
}

void memset_fill(uint64_t *field, const struct op_memory *memory)
{
	field[MEMSET_BYTES] = memory->bytes;
	field[MEMSET_TO] = memory->address;
}
