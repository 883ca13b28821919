/* Devices, contexts, streams and events. */

#include <stdio.h>

#include "face.h"

static CUresult give_text(char *out, int size, const char *text, int device)
{
	TRY(device_check(device));
	REQUIRE(out && size > 0);
	g_strlcpy(out, text, size);
	return CUDA_SUCCESS;
}

static CUresult give_pci_address(char *out, int size, int device)
{
	char address[32];

	snprintf(address, sizeof address, "0000:%02X:00.0", DEVICE_PCI_BUS(device));
	return give_text(out, size, address, device);
}

static CUresult give_uuid(CUuuid *out, int device)
{
	CUuuid uuid = {"simulated"};

	TRY(device_check(device));
	uuid.bytes[sizeof uuid.bytes - 1] = device;
	return GIVE(out, uuid);
}

/* Gives `value`, which may use `context` or `stream`, once that has been found. */
#define OF_CONTEXT(handle, out, value)                                                             \
	({                                                                                         \
		struct context *context;                                                           \
		context_find(handle, &context) ?: GIVE(out, value);                                \
	})
#define OF_STREAM(handle, out, value)                                                              \
	({                                                                                         \
		struct stream *stream;                                                             \
		stream_find(ON(handle), &stream) ?: GIVE(out, value);                              \
	})

/* clang-format off */
CALL(cuDeviceGet, (CUdevice *out, int index), device_check(index) ?: GIVE(out, index))
CALL(cuDeviceGetCount, (int *out), GIVE(out, settings.devices))
CALL(cuDeviceGetName, (char *out, int size, CUdevice device),
     give_text(out, size, DEVICE_NAME, device))
CALL(cuDeviceGetUuid, (CUuuid *out, CUdevice device), give_uuid(out, device))
CALL(cuDeviceGetUuid_v2, (CUuuid *out, CUdevice device), give_uuid(out, device))
CALL(cuDeviceGetPCIBusId, (char *out, int size, CUdevice device),
     give_pci_address(out, size, device))
CALL(cuDeviceTotalMem_v2, (size_t *out, CUdevice device),
     device_check(device) ?: GIVE(out, settings.memory_bytes))
CALL(cuDeviceGetAttribute, (int *out, int attribute, CUdevice device),
     device_get_attribute(out, attribute, device))
CALL(cuDeviceCanAccessPeer, (int *out, CUdevice device, CUdevice peer),
     device_check(device) ?: device_check(peer) ?: GIVE(out, device != peer))

CALL(cuDevicePrimaryCtxRetain, (CUcontext *out, CUdevice device),
     context_retain_primary(out, device))
CALL(cuDevicePrimaryCtxRelease, (CUdevice device), context_release_primary(device))
CALL(cuDevicePrimaryCtxRelease_v2, (CUdevice device), context_release_primary(device))
CALL(cuDevicePrimaryCtxReset, (CUdevice device), context_reset_primary(device))
CALL(cuDevicePrimaryCtxReset_v2, (CUdevice device), context_reset_primary(device))
CALL(cuDevicePrimaryCtxSetFlags_v2, (CUdevice device, UNUSED unsigned flags), device_check(device))
CALL(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *active),
     context_primary_state(device, flags, active))

CALL(cuCtxCreate_v2, (CUcontext *out, UNUSED unsigned flags, CUdevice device),
     context_create(out, device))
CALL(cuCtxCreate_v3,
     (CUcontext *out, UNUSED void *affinity, UNUSED int count, UNUSED unsigned flags,
      CUdevice device),
     context_create(out, device))
CALL(cuCtxCreate_v4, (CUcontext *out, UNUSED void *options, UNUSED unsigned flags, CUdevice device),
     context_create(out, device))
CALL(cuCtxDestroy, (CUcontext handle), context_destroy(handle))
CALL(cuCtxDestroy_v2, (CUcontext handle), context_destroy(handle))
CALL(cuCtxGetCurrent, (CUcontext *out), GIVE(out, context_current()))
CALL(cuCtxSetCurrent, (CUcontext handle), context_set_current(handle))
CALL(cuCtxPushCurrent_v2, (CUcontext handle), context_push(handle))
CALL(cuCtxPopCurrent_v2, (CUcontext *out), context_pop(out))
CALL(cuCtxGetDevice, (CUdevice *out), OF_CONTEXT(NULL, out, context->device))
CALL(cuCtxGetDevice_v2, (CUdevice *out, CUcontext handle), OF_CONTEXT(handle, out, context->device))
CALL(cuCtxGetId, (CUcontext handle, unsigned long long *out), OF_CONTEXT(handle, out, context->id))
CALL(cuCtxSynchronize, (void), context_synchronize(NULL))
CALL(cuCtxSynchronize_v2, (CUcontext handle), context_synchronize(handle))
CALL(cuCtxEnablePeerAccess, (CUcontext peer, UNUSED unsigned flags),
     context_set_peer_access(peer, true))
CALL(cuCtxDisablePeerAccess, (CUcontext peer), context_set_peer_access(peer, false))

CALL(cuGreenCtxCreate, (CUgreenCtx *out, UNUSED void *resources, CUdevice device, unsigned flags),
     green_create(out, device, flags))
CALL(cuGreenCtxDestroy, (CUgreenCtx green), green_destroy(green))
CALL(cuCtxFromGreenCtx, (CUcontext *out, CUgreenCtx green), green_get_context(out, green))
CALL(cuGreenCtxStreamCreate, (CUstream *out, CUgreenCtx green, unsigned flags, UNUSED int priority),
     green_create_stream(out, green, flags))
FLAVOUR(cuStreamGetGreenCtx, CU_STREAM_LEGACY, (CUstream handle, CUgreenCtx *out),
	OF_STREAM(handle, out, (CUgreenCtx)stream->green))

CALL(cuStreamCreate, (CUstream *out, unsigned flags), stream_create(out, flags))
CALL(cuStreamCreateWithPriority, (CUstream *out, unsigned flags, UNUSED int priority),
     stream_create(out, flags))
CALL(cuStreamDestroy, (CUstream handle), object_destroy_handle(handle, OBJECT_STREAM))
CALL(cuStreamDestroy_v2, (CUstream handle), object_destroy_handle(handle, OBJECT_STREAM))
TWIN(cuStreamGetFlags, _ptsz, (CUstream handle, unsigned *out),
     OF_STREAM(handle, out, !stream->is_blocking))
TWIN(cuStreamGetId, _ptsz, (CUstream handle, unsigned long long *out),
     OF_STREAM(handle, out, stream->id))
TWIN(cuStreamGetCtx, _ptsz, (CUstream handle, CUcontext *out),
     OF_STREAM(handle, out, (CUcontext)(stream->green ?: stream->object.owner)))
TWIN(cuStreamGetCtx_v2, _ptsz, (CUstream handle, CUcontext *out, CUgreenCtx *green),
     OF_STREAM(handle, green, (CUgreenCtx)stream->green)
     ?: OF_STREAM(handle, out, (CUcontext)stream->object.owner))
TWIN(cuStreamGetDevice, _ptsz, (CUstream handle, CUdevice *out),
     OF_STREAM(handle, out, stream->object.owner->device))
TWIN(cuStreamQuery, _ptsz, (CUstream stream), stream_poll(ON(stream), false))
TWIN(cuStreamSynchronize, _ptsz, (CUstream stream), stream_poll(ON(stream), true))
TWIN(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
     stream_wait_event(ON(stream), event, flags))
TWIN(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *data),
     stream_call_back(ON(stream), function, data))

CALL(cuEventCreate, (CUevent *out, unsigned flags), event_create(out, flags))
CALL(cuEventDestroy, (CUevent event), object_destroy_handle(event, OBJECT_EVENT))
CALL(cuEventDestroy_v2, (CUevent event), object_destroy_handle(event, OBJECT_EVENT))
TWIN(cuEventRecord, _ptsz, (CUevent event, CUstream stream), event_record(event, ON(stream), 0))
TWIN(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
     event_record(event, ON(stream), flags))
CALL(cuEventQuery, (CUevent event), event_poll(event, false))
CALL(cuEventSynchronize, (CUevent event), event_poll(event, true))
CALL(cuEventElapsedTime, (float *ms, CUevent start, CUevent stop), event_elapsed(ms, start, stop))
CALL(cuEventElapsedTime_v2, (float *ms, CUevent start, CUevent stop),
     event_elapsed(ms, start, stop))
/* clang-format on */
