/* Allocations, copies and memsets. A null `stream` pointer asks for the synchronous form. */

#include "face.h"

/* The runtime, unlike the driver, grants a request for nothing. */
static int allocate_nothing(void **out)
{
	CHECK(out);
	*out = NULL;
	return RT(Success);
}

int copy_linear(const struct driver *cu, void *to, const void *from, size_t bytes, int kind,
		const CUstream *stream)
{
#define EITHER(name, abi, ...)                                                                     \
	(stream ? cu->name##Async##abi(__VA_ARGS__, *stream) : cu->name##abi(__VA_ARGS__))
	switch (kind) {
	case RT(MemcpyHostToDevice):
		return EITHER(cuMemcpyHtoD, _v2, ADDRESS(to), from, bytes);
	case RT(MemcpyDeviceToHost):
		return EITHER(cuMemcpyDtoH, _v2, to, ADDRESS(from), bytes);
	case RT(MemcpyDeviceToDevice):
		return EITHER(cuMemcpyDtoD, _v2, ADDRESS(to), ADDRESS(from), bytes);
	case RT(MemcpyHostToHost):
	case RT(MemcpyDefault):
		return EITHER(cuMemcpy, , ADDRESS(to), ADDRESS(from), bytes);
	}
	return RT(ErrorInvalidMemcpyDirection);
}

/* Fills in the memory types and addresses of a CUDA_MEMCPY2D or a CUDA_MEMCPY3D. */
#define PLACE(copy, to, from, kind)                                                                \
	do {                                                                                       \
		if ((kind) < 0 || (kind) > RT(MemcpyDefault))                                      \
			return RT(ErrorInvalidMemcpyDirection);                                    \
		(copy)->dstMemoryType = side_type(kind, RT(MemcpyDeviceToHost));                   \
		(copy)->srcMemoryType = side_type(kind, RT(MemcpyHostToDevice));                   \
		if ((copy)->dstMemoryType == CU_MEMORYTYPE_HOST)                                   \
			(copy)->dstHost = (to);                                                    \
		else                                                                               \
			(copy)->dstDevice = ADDRESS(to);                                           \
		if ((copy)->srcMemoryType == CU_MEMORYTYPE_HOST)                                   \
			(copy)->srcHost = (from);                                                  \
		else                                                                               \
			(copy)->srcDevice = ADDRESS(from);                                         \
	} while (0)

/* `host_kind` is the mixed direction in which this side is the host. */
static CUmemorytype side_type(int kind, int host_kind)
{
	if (kind == RT(MemcpyDefault))
		return CU_MEMORYTYPE_UNIFIED;
	return kind == host_kind || kind == RT(MemcpyHostToHost) ? CU_MEMORYTYPE_HOST
								 : CU_MEMORYTYPE_DEVICE;
}

static int copy_2d(const struct driver *cu, void *to, size_t to_pitch, const void *from,
		   size_t from_pitch, size_t width, size_t height, int kind, const CUstream *stream)
{
	CUDA_MEMCPY2D copy = {
		.srcPitch = from_pitch,
		.dstPitch = to_pitch,
		.WidthInBytes = width,
		.Height = height,
	};

	PLACE(&copy, to, from, kind);
	return stream ? cu->cuMemcpy2DAsync_v2(&copy, *stream) : cu->cuMemcpy2DUnaligned_v2(&copy);
}

int copy_to_driver(CUDA_MEMCPY3D *out, const RT(Memcpy3DParms) * copy)
{
	CHECK(copy);
	if (copy->srcArray || copy->dstArray)
		return RT(ErrorNotSupported);
	*out = (CUDA_MEMCPY3D){
		.srcXInBytes = copy->srcPos.x,
		.srcY = copy->srcPos.y,
		.srcZ = copy->srcPos.z,
		.srcPitch = copy->srcPtr.pitch,
		.srcHeight = copy->srcPtr.ysize,
		.dstXInBytes = copy->dstPos.x,
		.dstY = copy->dstPos.y,
		.dstZ = copy->dstPos.z,
		.dstPitch = copy->dstPtr.pitch,
		.dstHeight = copy->dstPtr.ysize,
		.WidthInBytes = copy->extent.width,
		.Height = copy->extent.height,
		.Depth = copy->extent.depth,
	};
	PLACE(out, copy->dstPtr.ptr, copy->srcPtr.ptr, copy->kind);
	return RT(Success);
}

static int copy_3d(const struct driver *cu, const RT(Memcpy3DParms) * from, const CUstream *stream)
{
	CUDA_MEMCPY3D copy;

	TRY(copy_to_driver(&copy, from));
	return EITHER(cuMemcpy3D, _v2, &copy);
}

static int copy_peer(const struct driver *cu, void *to, int to_device, const void *from,
		     int from_device, size_t bytes, const CUstream *stream)
{
	CUcontext to_context, from_context;

	TRY(link_primary_context(&to_context, to_device));
	TRY(link_primary_context(&from_context, from_device));
	return EITHER(cuMemcpyPeer, , ADDRESS(to), to_context, ADDRESS(from), from_context, bytes);
}

#define BOTH(name, parameters, function, ...)                                                      \
	SYNC(name, parameters, function(cu, __VA_ARGS__, NULL))                                    \
	ASYNC(name##Async, (UNPACK parameters, CUstream stream), function(cu, __VA_ARGS__, &stream))
#define PEER void *to, int to_device, const void *from, int from_device, size_t bytes
#define FILL_2D void *to, size_t pitch, int value, size_t width, size_t height
#define UNLESS_EMPTY(call) (bytes ? (int)(call) : allocate_nothing(out))

/* clang-format off */
CALL(MemGetInfo, (size_t *free_bytes, size_t *total), cu->cuMemGetInfo_v2(free_bytes, total))
CALL(Malloc, (void **out, size_t bytes), UNLESS_EMPTY(cu->cuMemAlloc_v2((CUdeviceptr *)out, bytes)))
CALL(MallocPitch, (void **out, size_t *pitch, size_t width, size_t height),
     cu->cuMemAllocPitch_v2((CUdeviceptr *)out, pitch, width, height, 4))
CALL(MallocManaged, (void **out, size_t bytes, unsigned flags),
     cu->cuMemAllocManaged((CUdeviceptr *)out, bytes, flags))
CALL(Free, (void *address), address ? cu->cuMemFree_v2(ADDRESS(address)) : CUDA_SUCCESS)
ASYNC(MallocAsync, (void **out, size_t bytes, CUstream stream),
      UNLESS_EMPTY(cu->cuMemAllocAsync((CUdeviceptr *)out, bytes, stream)))
ASYNC(FreeAsync, (void *address, CUstream stream), cu->cuMemFreeAsync(ADDRESS(address), stream))
CALL(MallocHost, (void **out, size_t bytes), UNLESS_EMPTY(cu->cuMemHostAlloc(out, bytes, 0)))
CALL(HostAlloc, (void **out, size_t bytes, unsigned flags),
     UNLESS_EMPTY(cu->cuMemHostAlloc(out, bytes, flags)))
CALL(FreeHost, (void *address), cu->cuMemFreeHost(address))
CALL(HostRegister, (void *address, size_t bytes, unsigned flags),
     cu->cuMemHostRegister_v2(address, bytes, flags))
CALL(HostUnregister, (void *address), cu->cuMemHostUnregister(address))

BOTH(Memcpy, (void *to, const void *from, size_t bytes, int kind),
     copy_linear, to, from, bytes, kind)
BOTH(Memcpy2D,
     (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
      int kind),
     copy_2d, to, to_pitch, from, from_pitch, width, height, kind)
BOTH(Memcpy3D, (const RT(Memcpy3DParms) *copy), copy_3d, copy)
CALL(MemcpyPeer, (PEER), copy_peer(cu, to, to_device, from, from_device, bytes, NULL))
CALL(MemcpyPeerAsync, (PEER, CUstream stream),
     copy_peer(cu, to, to_device, from, from_device, bytes, &stream))

SYNC(Memset, (void *to, int value, size_t bytes), cu->cuMemsetD8_v2(ADDRESS(to), value, bytes))
ASYNC(MemsetAsync, (void *to, int value, size_t bytes, CUstream stream),
      cu->cuMemsetD8Async(ADDRESS(to), value, bytes, stream))
SYNC(Memset2D, (FILL_2D), cu->cuMemsetD2D8_v2(ADDRESS(to), pitch, value, width, height))
ASYNC(Memset2DAsync, (FILL_2D, CUstream stream),
      cu->cuMemsetD2D8Async(ADDRESS(to), pitch, value, width, height, stream))
/* clang-format on */
