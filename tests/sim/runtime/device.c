/* Errors, devices, streams and events. */

#include "face.h"

static __thread int last_error;

int error_remember(int status)
{
	if (!vendor_errors_stick() || (status && status != RT(ErrorNotReady)))
		last_error = status;
	return status;
}

int RT(GetLastError)(void)
{
	int error = last_error;

	last_error = RT(Success);
	return error;
}

int RT(PeekAtLastError)(void)
{
	return last_error;
}

const char *RT(GetErrorName)(int error)
{
#define NAME(name) [RT(name)] = G_STRINGIFY(RT(name))
	static const char *const names[] = {
		NAME(Success),
		NAME(ErrorInvalidValue),
		NAME(ErrorMemoryAllocation),
		NAME(ErrorInvalidConfiguration),
		NAME(ErrorInvalidMemcpyDirection),
		NAME(ErrorInsufficientDriver),
		NAME(ErrorMissingConfiguration),
		NAME(ErrorInvalidDeviceFunction),
		NAME(ErrorNoDevice),
		NAME(ErrorInvalidDevice),
		NAME(ErrorInvalidResourceHandle),
		NAME(ErrorNotReady),
		NAME(ErrorNotSupported),
		NAME(ErrorStreamCaptureUnsupported),
		NAME(ErrorStreamCaptureInvalidated),
		NAME(ErrorGraphExecUpdateFailure),
	};
#undef NAME
	const char *name = (size_t)error < G_N_ELEMENTS(names) ? names[error] : NULL;

	if (!name && driver_legacy.cuGetErrorName)
		driver_legacy.cuGetErrorName(error, &name);
	return name ? name : "unrecognized error code";
}

const char *RT(GetErrorString)(int error)
{
	return RT(GetErrorName)(error);
}

int RT(RuntimeGetVersion)(int *version)
{
	if (version)
		*version = vendor_version();
	return error_remember(version ? RT(Success) : RT(ErrorInvalidValue));
}

static int device_reset(const struct driver *cu)
{
	int device;

	TRY(link_get_device(&device));
	return cu->cuDevicePrimaryCtxReset_v2(device);
}

static int device_set_flags(const struct driver *cu, unsigned flags)
{
	int device;

	TRY(link_get_device(&device));
	return cu->cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

static int device_set_peer(const struct driver *cu, int device, bool enable)
{
	CUcontext peer;

	TRY(link_primary_context(&peer, device));
	return enable ? cu->cuCtxEnablePeerAccess(peer, 0) : cu->cuCtxDisablePeerAccess(peer);
}

/* Each runtime calls the newest ABI that it knows. */
#if CUDART_VERSION >= 13000
#define SYNCHRONIZE() cu->cuCtxSynchronize_v2(NULL)
#define ELAPSED cu->cuEventElapsedTime_v2
#else
#define SYNCHRONIZE() cu->cuCtxSynchronize()
#define ELAPSED cu->cuEventElapsedTime
#endif

/* clang-format off */
QUERY(GetDeviceCount, (int *count), cu->cuDeviceGetCount(count))
QUERY(GetDevice, (int *device), link_get_device(device))
QUERY(SetDevice, (int device), link_set_device(device))
QUERY(SetDeviceFlags, (unsigned flags), device_set_flags(cu, flags))
QUERY(DeviceGetAttribute, (int *out, int attribute, int device),
      cu->cuDeviceGetAttribute(out, vendor_attribute(attribute), device))
QUERY(DeviceGetPCIBusId, (char *out, int size, int device),
      cu->cuDeviceGetPCIBusId(out, size, device))
QUERY(DeviceCanAccessPeer, (int *out, int device, int peer),
      cu->cuDeviceCanAccessPeer(out, device, peer))
QUERY(DeviceReset, (void), device_reset(cu))
CALL(DeviceSynchronize, (void), SYNCHRONIZE())
CALL(DeviceEnablePeerAccess, (int peer, UNUSED unsigned flags), device_set_peer(cu, peer, true))
CALL(DeviceDisablePeerAccess, (int peer), device_set_peer(cu, peer, false))

CALL(StreamCreate, (CUstream *out), cu->cuStreamCreate(out, CU_STREAM_DEFAULT))
CALL(StreamCreateWithFlags, (CUstream *out, unsigned flags), cu->cuStreamCreate(out, flags))
CALL(StreamCreateWithPriority, (CUstream *out, unsigned flags, int priority),
     cu->cuStreamCreateWithPriority(out, flags, priority))
CALL(StreamDestroy, (CUstream stream), cu->cuStreamDestroy_v2(stream))
ASYNC(StreamGetFlags, (CUstream stream, unsigned *out), cu->cuStreamGetFlags(stream, out))
ASYNC(StreamQuery, (CUstream stream), cu->cuStreamQuery(stream))
ASYNC(StreamSynchronize, (CUstream stream), cu->cuStreamSynchronize(stream))
ASYNC(StreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
      cu->cuStreamWaitEvent(stream, event, flags))
ASYNC(LaunchHostFunc, (CUstream stream, CUhostFn function, void *data),
      cu->cuLaunchHostFunc(stream, function, data))

CALL(EventCreate, (CUevent *out), cu->cuEventCreate(out, CU_EVENT_DEFAULT))
CALL(EventCreateWithFlags, (CUevent *out, unsigned flags),
     cu->cuEventCreate(out, vendor_event_flags(flags)))
QUERY(EventDestroy, (CUevent event), cu->cuEventDestroy_v2(event))
ASYNC(EventRecord, (CUevent event, CUstream stream), cu->cuEventRecord(event, stream))
ASYNC(EventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags),
      cu->cuEventRecordWithFlags(event, stream, flags))
QUERY(EventQuery, (CUevent event), cu->cuEventQuery(event))
QUERY(EventSynchronize, (CUevent event), cu->cuEventSynchronize(event))
QUERY(EventElapsedTime, (float *ms, CUevent start, CUevent stop), ELAPSED(ms, start, stop))
/* clang-format on */
