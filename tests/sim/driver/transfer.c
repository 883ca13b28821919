/* Copies and memsets. */

#include "face.h"

#define ANYWHERE(at) ((struct copy_side){.address = (char *)(at)})
#define ON_DEVICE(at) ((struct copy_side){.address = (char *)(at), .must_be_device = true})

static CUresult copy_linear(struct copy_side to, struct copy_side from, size_t bytes,
			    CUstream stream, bool is_async)
{
	return copy_submit(&(struct copy){to, from, bytes, 1, 1}, stream, is_async);
}

static CUresult side_place(struct copy_side *side, CUmemorytype type, const void *host,
			   CUdeviceptr device, size_t x, size_t y, size_t z)
{
	uintptr_t base = type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;

	REQUIRE_OR(type != CU_MEMORYTYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
	REQUIRE(type >= CU_MEMORYTYPE_HOST && type <= CU_MEMORYTYPE_UNIFIED);
	side->address = (char *)(base + (z * side->rows + y) * side->pitch + x);
	side->must_be_device = type == CU_MEMORYTYPE_DEVICE;
	return CUDA_SUCCESS;
}

CUresult copy_from_3d(struct copy *copy, const CUDA_MEMCPY3D *from)
{
	REQUIRE(from);
	*copy = (struct copy){
		.to = {.pitch = from->dstPitch, .rows = from->dstHeight},
		.from = {.pitch = from->srcPitch, .rows = from->srcHeight},
		.width = from->WidthInBytes,
		.height = from->Height,
		.depth = from->Depth,
	};
	TRY(side_place(&copy->to, from->dstMemoryType, from->dstHost, from->dstDevice,
		       from->dstXInBytes, from->dstY, from->dstZ));
	return side_place(&copy->from, from->srcMemoryType, from->srcHost, from->srcDevice,
			  from->srcXInBytes, from->srcY, from->srcZ);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *from, CUstream stream, bool is_async)
{
	struct copy copy;

	TRY(copy_from_3d(&copy, from));
	return copy_submit(&copy, stream, is_async);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *from, CUstream stream, bool is_async)
{
	REQUIRE(from);

	struct copy copy = {
		{.pitch = from->dstPitch},
		{.pitch = from->srcPitch},
		from->WidthInBytes,
		from->Height,
		1,
	};
	TRY(side_place(&copy.to, from->dstMemoryType, from->dstHost, from->dstDevice,
		       from->dstXInBytes, from->dstY, 0));
	TRY(side_place(&copy.from, from->srcMemoryType, from->srcHost, from->srcDevice,
		       from->srcXInBytes, from->srcY, 0));
	return copy_submit(&copy, stream, is_async);
}

static CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *bytes,
			   size_t count, size_t *failed, CUstream stream)
{
	if (failed)
		*failed = SIZE_MAX;
	REQUIRE(to && from && bytes && count && stream != CU_STREAM_LEGACY);
	for (size_t i = 0; i < count; i++) {
		CUresult status =
			copy_linear(ANYWHERE(to[i]), ANYWHERE(from[i]), bytes[i], stream, true);

		if (status && failed)
			*failed = i;
		TRY(status);
	}
	return CUDA_SUCCESS;
}

/* Defines the synchronous and the asynchronous form, each in both flavours. The function takes the
 * arguments given here, then a stream and whether the call is asynchronous. */
#define UNPACK(...) __VA_ARGS__
#define BOTH(name, async_name, parameters, function, ...)                                          \
	TWIN(name, _ptds, parameters, function(__VA_ARGS__, stream_zero, false))                   \
	TWIN(async_name, _ptsz, (UNPACK parameters, CUstream stream),                              \
	     function(__VA_ARGS__, ON(stream), true))

#define MEMSETS(bits, type)                                                                        \
	BOTH(cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                                         \
	     (CUdeviceptr to, type value, size_t count), fill_submit,                              \
	     &(CUDA_MEMSET_NODE_PARAMS){to, 0, value, sizeof value, count, 1})                     \
	BOTH(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                                     \
	     (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), fill_submit, \
	     &(CUDA_MEMSET_NODE_PARAMS){to, pitch, value, sizeof value, width, height})

#define BATCH                                                                                      \
	CUdeviceptr *to, CUdeviceptr *from, size_t *bytes, size_t count,                           \
		UNUSED CUmemcpyAttributes *attributes, UNUSED size_t *starts,                      \
		UNUSED size_t attribute_count

/* clang-format off */
BOTH(cuMemcpy, cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
     copy_linear, ANYWHERE(to), ANYWHERE(from), bytes)
BOTH(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t bytes),
     copy_linear, ON_DEVICE(to), ANYWHERE(from), bytes)
BOTH(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t bytes),
     copy_linear, ANYWHERE(to), ON_DEVICE(from), bytes)
BOTH(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
     copy_linear, ON_DEVICE(to), ON_DEVICE(from), bytes)
BOTH(cuMemcpyPeer, cuMemcpyPeerAsync,
     (CUdeviceptr to, UNUSED CUcontext to_context, CUdeviceptr from, UNUSED CUcontext from_context,
      size_t bytes),
     copy_linear, ON_DEVICE(to), ON_DEVICE(from), bytes)
BOTH(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy), copy_2d, copy)
BOTH(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy), copy_3d, copy)
BOTH(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *copy), copy_3d, copy)
TWIN(cuMemcpy2DUnaligned_v2, _ptds, (const CUDA_MEMCPY2D *copy), copy_2d(copy, stream_zero, false))
TWIN(cuMemcpyBatchAsync, _ptsz, (BATCH, size_t *failed, CUstream stream),
     copy_batch(to, from, bytes, count, failed, ON(stream)))
TWIN(cuMemcpyBatchAsync_v2, _ptsz, (BATCH, CUstream stream),
     copy_batch(to, from, bytes, count, NULL, ON(stream)))

MEMSETS(8, unsigned char)
MEMSETS(16, unsigned short)
MEMSETS(32, unsigned)
/* clang-format on */
