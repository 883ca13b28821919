/* Allocations, pointer queries and virtual memory management. */

#include "face.h"

#define PITCH_BYTES 512

static CUresult allocate_pitched(CUdeviceptr *out, size_t *pitch, size_t width, size_t height)
{
	TRY(GIVE(pitch, (width + PITCH_BYTES - 1) / PITCH_BYTES * PITCH_BYTES));
	return memory_allocate(out, *pitch * height, MEMORY_DEVICE);
}

static CUresult get_range(CUdeviceptr *base, size_t *bytes, CUdeviceptr address)
{
	const struct region *region = memory_find((void *)address);

	REQUIRE_OR(region, CUDA_ERROR_NOT_FOUND);
	if (base)
		*base = (uintptr_t)region->base;
	if (bytes)
		*bytes = region->bytes;
	return CUDA_SUCCESS;
}

/* Without a region, every answer is the null one. */
static CUresult describe(void *out, int attribute, CUdeviceptr address, const struct region *region)
{
	const struct region *known = region ? region : &(struct region){.device = -2};
	bool is_on_device = region_is_on_device(region), is_managed = known->kind == MEMORY_MANAGED;

	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		return GIVE((CUcontext *)out, (CUcontext)known->owner);
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		return GIVE((int *)out, is_on_device ? CU_MEMORYTYPE_DEVICE
					: region     ? CU_MEMORYTYPE_HOST
						     : 0);
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
		return GIVE((CUdeviceptr *)out, region ? address : 0);
	case CU_POINTER_ATTRIBUTE_HOST_POINTER:
		return GIVE((CUdeviceptr *)out, !is_on_device || is_managed ? address : 0);
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		return GIVE((unsigned *)out, is_managed);
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		return GIVE((int *)out, known->device);
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
		return GIVE((CUdeviceptr *)out, (uintptr_t)known->base);
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
		return GIVE((size_t *)out, known->bytes);
	}
	return CUDA_ERROR_INVALID_VALUE;
}

static CUresult describe_known(void *out, int attribute, CUdeviceptr address)
{
	const struct region *region = memory_find((void *)address);

	REQUIRE(region);
	return describe(out, attribute, address, region);
}

static CUresult describe_any(unsigned count, const int *attributes, void **out, CUdeviceptr address)
{
	REQUIRE(attributes && out);
	for (unsigned i = 0; i < count; i++)
		TRY(describe(out[i], attributes[i], address, memory_find((void *)address)));
	return CUDA_SUCCESS;
}

/* clang-format off */
CALL(cuMemGetInfo_v2, (size_t *free_bytes, size_t *total), memory_get_info(free_bytes, total))
CALL(cuMemAlloc_v2, (CUdeviceptr *out, size_t bytes), memory_allocate(out, bytes, MEMORY_DEVICE))
CALL(cuMemAllocPitch_v2,
     (CUdeviceptr *out, size_t *pitch, size_t width, size_t height, UNUSED unsigned element),
     allocate_pitched(out, pitch, width, height))
CALL(cuMemAllocManaged, (CUdeviceptr *out, size_t bytes, UNUSED unsigned flags),
     memory_allocate(out, bytes, MEMORY_MANAGED))
CALL(cuMemFree_v2, (CUdeviceptr address), memory_free((void *)address, MEMORY_DEVICE))
TWIN(cuMemAllocAsync, _ptsz, (CUdeviceptr *out, size_t bytes, CUstream stream),
     memory_allocate_on(out, bytes, ON(stream)))
TWIN(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream),
     memory_free_on((void *)address, ON(stream)))
CALL(cuMemAllocHost_v2, (void **out, size_t bytes), memory_allocate(out, bytes, MEMORY_PINNED))
CALL(cuMemHostAlloc, (void **out, size_t bytes, UNUSED unsigned flags),
     memory_allocate(out, bytes, MEMORY_PINNED))
CALL(cuMemFreeHost, (void *address), memory_free(address, MEMORY_PINNED))
CALL(cuMemHostRegister_v2, (void *address, size_t bytes, UNUSED unsigned flags),
     memory_register(address, bytes))
CALL(cuMemHostUnregister, (void *address), memory_free(address, MEMORY_REGISTERED))

CALL(cuMemGetAddressRange_v2, (CUdeviceptr *base, size_t *bytes, CUdeviceptr address),
     get_range(base, bytes, address))
CALL(cuPointerGetAttribute, (void *out, int attribute, CUdeviceptr address),
     describe_known(out, attribute, address))
CALL(cuPointerGetAttributes, (unsigned count, int *attributes, void **out, CUdeviceptr address),
     describe_any(count, attributes, out, address))

CALL(cuMemGetAllocationGranularity,
     (size_t *out, UNUSED const CUmemAllocationProp *properties, UNUSED int option),
     GIVE(out, MEMORY_GRANULE_BYTES))
CALL(cuMemAddressReserve,
     (CUdeviceptr *out, size_t bytes, size_t alignment, UNUSED CUdeviceptr hint,
      UNUSED unsigned long long flags),
     memory_reserve(out, bytes, alignment))
CALL(cuMemAddressFree, (CUdeviceptr address, size_t bytes),
     memory_unreserve((void *)address, bytes))
CALL(cuMemCreate,
     (CUmemGenericAllocationHandle *out, size_t bytes, const CUmemAllocationProp *properties,
      UNUSED unsigned long long flags),
     properties ? memory_create_physical(out, bytes, properties->location.id)
		: CUDA_ERROR_INVALID_VALUE)
CALL(cuMemRelease, (CUmemGenericAllocationHandle handle),
     object_destroy_handle((void *)handle, OBJECT_PHYSICAL))
CALL(cuMemMap,
     (CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
      UNUSED unsigned long long flags),
     offset ? CUDA_ERROR_NOT_SUPPORTED : memory_map((char *)address, bytes, (void *)handle))
CALL(cuMemUnmap, (CUdeviceptr address, size_t bytes), memory_unmap((char *)address, bytes))
CALL(cuMemSetAccess,
     (CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access, size_t count),
     access && count ? memory_set_access((char *)address, bytes, access->flags)
		     : CUDA_ERROR_INVALID_VALUE)
/* clang-format on */
