/* Copies and memsets: their checks, their effect on memory, and how long they block the caller. */

#include <sys/mman.h>
#include <unistd.h>

#include "core.h"

/* From this size on, zeroing gives pages back in place of touching them. */
#define DISCARD_MIN_BYTES (64 << 10)

static size_t copy_bytes(const struct copy *copy)
{
	return copy->width * copy->height * copy->depth;
}

static char *side_row(const struct copy_side *side, size_t y, size_t z)
{
	return side->address + (z * side->rows + y) * side->pitch;
}

static CUresult side_check(const struct copy_side *side, const struct copy *copy)
{
	REQUIRE(side->address);
	REQUIRE(copy->height * copy->depth == 1 || side->pitch >= copy->width);
	REQUIRE(copy->depth == 1 || side->rows >= copy->height);

	size_t span =
		side_row(side, copy->height - 1, copy->depth - 1) - side->address + copy->width;
	REQUIRE(memory_find(side->address) ? memory_holds(side->address, span)
					   : !side->must_be_device);
	return CUDA_SUCCESS;
}

CUresult work_from_copy(struct work *work, const struct copy *copy, struct context *context)
{
	REQUIRE(copy_bytes(copy));
	TRY(side_check(&copy->to, copy));
	TRY(side_check(&copy->from, copy));
	*work = work_new(CU_GRAPH_NODE_TYPE_MEMCPY, context);
	work->copy = *copy;
	return CUDA_SUCCESS;
}

struct route copy_route(const struct copy *copy)
{
	const struct region *to = memory_find(copy->to.address);
	const struct region *from = memory_find(copy->from.address);

	if (!region_is_on_device(from))
		return region_is_on_device(to) ? (struct route){COPY_UPLOAD, to->device, !from}
					       : (struct route){COPY_ON_HOST, 0, !from || !to};
	if (!region_is_on_device(to))
		return (struct route){COPY_READ_BACK, from->device, !to};
	return (struct route){to->device == from->device ? COPY_ON_DEVICE : COPY_PEER, from->device,
			      false};
}

int64_t copy_duration_ns(const struct route *route, size_t bytes)
{
	int64_t mb_s = route->is_pageable ? settings.pageable_mb_s : settings.link_mb_s;

	if (route->direction == COPY_PEER)
		mb_s = settings.peer_mb_s;
	if (route->direction == COPY_ON_DEVICE)
		mb_s = (device_peak_mb_s() + 1) / 2;
	return settings.copy_ns + bytes * 1000 / mb_s;
}

void copy_apply(const struct copy *copy)
{
	if (copy_bytes(copy) > (size_t)settings.move_limit_bytes)
		return;
	for (size_t z = 0; z < copy->depth; z++)
		for (size_t y = 0; y < copy->height; y++)
			memmove(side_row(&copy->to, y, z), side_row(&copy->from, y, z),
				copy->width);
}

/* When the call returns, by the rules in CUDA's "API synchronization behavior". A pageable upload
 * returns once its last piece is in the staging buffer. */
static int64_t copy_return_ns(const struct route *route, size_t bytes, bool is_async,
			      int64_t after_ns, int64_t end_ns)
{
	size_t staged = settings.staging_bytes;

	if (route->direction == COPY_ON_DEVICE || route->direction == COPY_PEER)
		return 0;
	if (route->direction == COPY_UPLOAD && route->is_pageable) {
		if (bytes > staged)
			return end_ns - copy_duration_ns(route, staged);
		return is_async ? 0 : after_ns;
	}
	return is_async && !route->is_pageable && route->direction != COPY_ON_HOST ? 0 : end_ns;
}

CUresult copy_submit(const struct copy *copy, CUstream handle, bool is_async)
{
	struct stream *stream;
	struct work work;
	int64_t end_ns;

	core_spend(settings.call_ns);
	TRY(stream_find_for_work(handle, &stream));
	if (!copy_bytes(copy))
		return CUDA_SUCCESS;
	TRY(work_from_copy(&work, copy, stream->object.owner));
	if (stream->capture && !is_async)
		return capture_break(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);

	struct route route = copy_route(copy);
	int64_t after_ns = stream_next_slot(stream).after_ns;
	TRY(stream_submit(stream, &work, &end_ns));
	if (!stream->capture)
		core_wait(copy_return_ns(&route, copy_bytes(copy), is_async, after_ns, end_ns));
	return CUDA_SUCCESS;
}

CUresult work_from_fill(struct work *work, const CUDA_MEMSET_NODE_PARAMS *fill,
			struct context *context)
{
	REQUIRE(fill && fill->width && fill->height);
	REQUIRE(fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4);

	size_t row_bytes = fill->width * fill->elementSize;
	REQUIRE(fill->dst % fill->elementSize == 0);
	REQUIRE(fill->height == 1 || fill->pitch >= row_bytes);
	REQUIRE(memory_holds((void *)fill->dst, (fill->height - 1) * fill->pitch + row_bytes));
	*work = work_new(CU_GRAPH_NODE_TYPE_MEMSET, context);
	work->fill = *fill;
	return CUDA_SUCCESS;
}

static void zero_by_discarding(char *at, size_t bytes)
{
	size_t page = getpagesize(), head = -(uintptr_t)at % page, tail = (bytes - head) % page;

	memset(at, 0, head);
	madvise(at + head, bytes - head - tail, MADV_DONTNEED);
	memset(at + bytes - tail, 0, tail);
}

void fill_apply(const CUDA_MEMSET_NODE_PARAMS *fill)
{
	size_t bytes = fill->width * fill->elementSize;

	for (size_t y = 0; y < fill->height; y++) {
		char *row = (char *)fill->dst + y * fill->pitch;

		if (!fill->value && bytes > DISCARD_MIN_BYTES &&
		    region_is_on_device(memory_find(row)))
			zero_by_discarding(row, bytes);
		else if (fill->elementSize == 1)
			memset(row, fill->value, bytes);
		else
			for (size_t x = 0; x < bytes; x += fill->elementSize)
				memcpy(row + x, &fill->value, fill->elementSize);
	}
}

/* Only a memset of host memory blocks, whatever the call's name suggests. */
CUresult fill_submit(const CUDA_MEMSET_NODE_PARAMS *fill, CUstream handle, bool is_async)
{
	struct stream *stream;
	struct work work;
	int64_t end_ns;

	core_spend(settings.call_ns);
	TRY(stream_find_for_work(handle, &stream));
	if (!fill->width || !fill->height)
		return CUDA_SUCCESS;
	TRY(work_from_fill(&work, fill, stream->object.owner));
	TRY(stream_submit(stream, &work, &end_ns));
	if (!is_async && !region_is_on_device(memory_find((void *)fill->dst)))
		core_wait(end_ns);
	return CUDA_SUCCESS;
}
