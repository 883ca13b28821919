/* The hooked functions of the CUDA driver. The includer defines
 *
 *	HOOK(name, suffix, version, twin, kind, description, parameters...)
 *	WATCH(name, suffix, version, action, parameters...)
 *
 * The symbol is `name` with `suffix`; cuGetProcAddress gives it for `name` from `version` on.
 * `twin` is the further suffix of its per-thread form, or NONE. `description` initializes a struct
 * op, in the words of interpose/hook/describe.h. A watched call is not recorded. The 32-bit forms
 * from before CUDA 3.2 are left alone. */
/* clang-format off */

#define DEVICE_TO (uint64_t, to)
#define DEVICE_FROM (uint64_t, from)
#define ARRAY_TO (void *, to), (size_t, to_offset)
#define ARRAY_FROM (void *, from), (size_t, from_offset)
#define LOOKUP (const char *, name), (void **, function), (int, version), (uint64_t, flags)

WATCH(cuGetProcAddress, , 11030, cuda_wrap_lookup(real, name, function, version, flags), LOOKUP)
WATCH(cuGetProcAddress, _v2, 12000, cuda_wrap_lookup(real, name, function, version, flags),
	LOOKUP, (int *, found))

/* Launches */
HOOK(cuLaunchKernel, , 4000, _ptsz, OP_LAUNCH, (LAUNCH_BY_HANDLE(extra)),
	HANDLE_LAUNCH(unsigned), (void **, extra))
HOOK(cuLaunchKernelEx, , 11060, _ptsz, OP_LAUNCH,
	(.may_overlap = cuda_launch_may_overlap(config), LAUNCH_CONFIGURED(extra, false)),
	(const struct handle_config *, config), (void *, function), (void **, arguments),
	(void **, extra))
HOOK(cuLaunchCooperativeKernel, , 9000, _ptsz, OP_LAUNCH, (LAUNCH_BY_HANDLE(NULL)),
	HANDLE_LAUNCH(unsigned))
HOOK(cuLaunchCooperativeKernelMultiDevice, , 9000, NONE, OP_LAUNCH,
	(BATCH(batch_read_launch, count, list)), (void *, list), (unsigned, count), FLAGS)
HOOK(cuLaunch, , 2000, NONE, OP_LAUNCH, (.launch = {.function = function, .grid = {1, 1, 1}}),
	(void *, function))
HOOK(cuLaunchGrid, , 2000, NONE, OP_LAUNCH, (.launch = {.function = function, .grid = {x, y, 1}}),
	(void *, function), (int, x), (int, y))
HOOK(cuLaunchGridAsync, , 2000, NONE, OP_LAUNCH,
	(ON_STREAM, .launch = {.function = function, .grid = {x, y, 1}}),
	(void *, function), (int, x), (int, y), STREAM)
WATCH(cuModuleGetFunction, , 2000, cuda_name_note(*result, name),
	RESULT, (void *, module), (const char *, name))
WATCH(cuLibraryGetKernel, , 12000, cuda_name_note(*result, name),
	RESULT, (void *, library), (const char *, name))
WATCH(cuKernelGetFunction, , 12000, cuda_name_note(*result, cuda_name_noted(kernel)),
	RESULT, (void *, kernel))
WATCH(cuTensorMapEncodeTiled, , 12000, tensor_map_note(map, type, rank, address, sizes),
	(void *, map), (int, type), (uint32_t, rank), (void *, address), (const uint64_t *, sizes),
	(const uint64_t *, strides), (const uint32_t *, box), (const uint32_t *, steps),
	(int, interleave), (int, swizzle), (int, promotion), (int, fill))
WATCH(cuTensorMapReplaceAddress, , 12000, tensor_map_note_address(map, address),
	(void *, map), (void *, address))
HOOK(cuModuleUnload, , 2000, NONE, OP_CODE_UNLOAD, (), (void *, module))
HOOK(cuLibraryUnload, , 12000, NONE, OP_CODE_UNLOAD, (), (void *, library))

/* Copies: each of these has an Async form, which takes a stream too. */
#define COPIES(name, suffix, version, description, ...) \
	HOOK(name, suffix, version, _ptds, OP_COPY, (SYNC, UNWRAP description), __VA_ARGS__) \
	HOOK(name##Async, suffix, version, _ptsz, OP_COPY, (ASYNC, UNWRAP description), \
		__VA_ARGS__, STREAM)

COPIES(cuMemcpy, , 4000, (COPY(to, UNSAID, from, UNSAID, bytes)), DEVICE_TO, DEVICE_FROM, BYTES)
COPIES(cuMemcpyHtoD, _v2, 3020, (COPY(to, DEVICE, from, HOST, bytes)),
	DEVICE_TO, (const void *, from), BYTES)
COPIES(cuMemcpyDtoH, _v2, 3020, (COPY(to, HOST, from, DEVICE, bytes)),
	(void *, to), DEVICE_FROM, BYTES)
COPIES(cuMemcpyDtoD, _v2, 3020, (COPY(to, DEVICE, from, DEVICE, bytes)),
	DEVICE_TO, DEVICE_FROM, BYTES)
COPIES(cuMemcpyHtoA, _v2, 3020, (COPY(0, DEVICE, from, HOST, bytes)),
	ARRAY_TO, (const void *, from), BYTES)
COPIES(cuMemcpyAtoH, _v2, 3020, (COPY(to, HOST, 0, DEVICE, bytes)), (void *, to), ARRAY_FROM, BYTES)
COPIES(cuMemcpyPeer, , 4000, (COPY_PEER(to, from, bytes, to_context != from_context)),
	DEVICE_TO, (void *, to_context), DEVICE_FROM, (void *, from_context), BYTES)
COPIES(cuMemcpy2D, _v2, 3020, (.copy = copy_of_2d(copy, NULL)), (const struct copy_2d *, copy))
COPIES(cuMemcpy3D, _v2, 3020, (.copy = cuda_copy_of_3d(copy)), (const struct cuda_copy_3d *, copy))
COPIES(cuMemcpy3DPeer, , 4000, (.copy = cuda_copy_of_3d(copy)), (const struct cuda_copy_3d *, copy))

HOOK(cuMemcpy2DUnaligned, _v2, 3020, _ptds, OP_COPY, (SYNC, .copy = copy_of_2d(copy, NULL)),
	(const struct copy_2d *, copy))
HOOK(cuMemcpyDtoA, _v2, 3020, _ptds, OP_COPY, (SYNC, COPY(0, DEVICE, from, DEVICE, bytes)),
	ARRAY_TO, DEVICE_FROM, BYTES)
HOOK(cuMemcpyAtoD, _v2, 3020, _ptds, OP_COPY, (SYNC, COPY(to, DEVICE, 0, DEVICE, bytes)),
	DEVICE_TO, ARRAY_FROM, BYTES)
HOOK(cuMemcpyAtoA, _v2, 3020, _ptds, OP_COPY, (SYNC, COPY(0, DEVICE, 0, DEVICE, bytes)),
	ARRAY_TO, ARRAY_FROM, BYTES)
HOOK(cuMemcpyBatchAsync, , 12080, _ptsz, OP_COPY,
	(ASYNC, BATCH(batch_read_copy, count, to, from, bytes)),
	COPY_LISTS, (size_t *, failed), STREAM)
HOOK(cuMemcpyBatchAsync, _v2, 13000, _ptsz, OP_COPY,
	(ASYNC, BATCH(batch_read_copy, count, to, from, bytes)), COPY_LISTS, STREAM)
HOOK(cuMemcpy3DBatchAsync, , 12080, _ptsz, OP_COPY, (ASYNC, BATCH(batch_read_copy_3d, count, list)),
	(size_t, count), (void *, list), (size_t *, failed), (uint64_t, flags), STREAM)
HOOK(cuMemcpy3DBatchAsync, _v2, 13000, _ptsz, OP_COPY,
	(ASYNC, BATCH(batch_read_copy_3d, count, list)),
	(size_t, count), (void *, list), (uint64_t, flags), STREAM)

/* Memsets */
#define MEMSETS(bits) \
	HOOK(cuMemsetD##bits, _v2, 3020, _ptds, OP_MEMSET, (MEMSET(to, count * (bits / 8))), \
		DEVICE_TO, (uint##bits##_t, value), (size_t, count)) \
	HOOK(cuMemsetD##bits##Async, , 3020, _ptsz, OP_MEMSET, \
		(ASYNC, MEMSET(to, count * (bits / 8))), \
		DEVICE_TO, (uint##bits##_t, value), (size_t, count), STREAM) \
	HOOK(cuMemsetD2D##bits, _v2, 3020, _ptds, OP_MEMSET, \
		(MEMSET(to, width * height * (bits / 8))), \
		DEVICE_TO, (size_t, pitch), (uint##bits##_t, value), AREA) \
	HOOK(cuMemsetD2D##bits##Async, , 3020, _ptsz, OP_MEMSET, \
		(ASYNC, MEMSET(to, width * height * (bits / 8))), \
		DEVICE_TO, (size_t, pitch), (uint##bits##_t, value), AREA, STREAM)

MEMSETS(8)
MEMSETS(16)
MEMSETS(32)

/* Holds */
#define WAIT_VALUE(bits, suffix, version) \
	HOOK(cuStreamWaitValue##bits, suffix, version, _ptsz, OP_HOLD, (ON_STREAM), \
		STREAM, (uint64_t, address), (uint##bits##_t, value), FLAGS)

WAIT_VALUE(32, , 8000)
WAIT_VALUE(32, _v2, 11070)
WAIT_VALUE(64, , 9000)
WAIT_VALUE(64, _v2, 11070)
HOOK(cuStreamBatchMemOp, , 8000, _ptsz, OP_HOLD, (ON_STREAM),
	STREAM, (unsigned, count), (void *, list), FLAGS)
HOOK(cuStreamBatchMemOp, _v2, 11070, _ptsz, OP_HOLD, (ON_STREAM),
	STREAM, (unsigned, count), (void *, list), FLAGS)
HOOK(cuLaunchHostFunc, , 10000, _ptsz, OP_HOLD, (ON_STREAM),
	STREAM, (void *, function), (void *, data))
HOOK(cuStreamAddCallback, , 5000, _ptsz, OP_HOLD, (ON_STREAM),
	STREAM, (void *, function), (void *, data), FLAGS)

/* Events and syncs */
WATCH(cuEventCreate, , 2000, event_note_made(*result, flags), RESULT, FLAGS)
HOOK(cuEventRecord, , 2000, _ptsz, OP_EVENT_RECORD, (EVENT_ON_STREAM), EVENT, STREAM)
HOOK(cuEventRecordWithFlags, , 11010, _ptsz, OP_EVENT_RECORD, (EVENT_ON_STREAM),
	EVENT, STREAM, FLAGS)
HOOK(cuStreamWaitEvent, , 3020, _ptsz, OP_EVENT_WAIT, (EVENT_ON_STREAM), STREAM, EVENT, FLAGS)
HOOK(cuCtxRecordEvent, , 12050, NONE, OP_EVENT_FORGET, (.event = event), (void *, context), EVENT)
HOOK(cuGreenCtxRecordEvent, , 12040, NONE, OP_EVENT_FORGET, (.event = event), (void *, green), EVENT)
HOOK(cuCtxWaitEvent, , 12050, NONE, OP_OTHER, (), (void *, context), EVENT)
HOOK(cuGreenCtxWaitEvent, , 12040, NONE, OP_OTHER, (), (void *, green), EVENT)
HOOK(cuEventSynchronize, , 2000, NONE, OP_EVENT_SYNC, (.event = event), EVENT)
HOOK(cuEventQuery, , 2000, NONE, OP_EVENT_SYNC, (.event = event, .poll = true), EVENT)
HOOK(cuStreamSynchronize, , 2000, _ptsz, OP_STREAM_SYNC, (ON_STREAM), STREAM)
HOOK(cuStreamQuery, , 2000, _ptsz, OP_STREAM_SYNC, (ON_STREAM, .poll = true), STREAM)
HOOK(cuCtxSynchronize, , 2000, NONE, OP_CONTEXT_SYNC, ())
HOOK(cuCtxSynchronize, _v2, 13000, NONE, OP_CONTEXT_SYNC, (.context.handle = context),
	(void *, context))

/* Memory */
HOOK(cuMemAlloc, _v2, 3020, NONE, OP_ALLOC, (ALLOC(ON_DEVICE, bytes)), RESULT, BYTES)
HOOK(cuMemAllocPitch, _v2, 3020, NONE, OP_ALLOC, (ALLOC(ON_DEVICE, height, .pitch_result = pitch)),
	RESULT, (size_t *, pitch), AREA, (unsigned, element_bytes))
HOOK(cuMemAllocManaged, , 6000, NONE, OP_ALLOC, (ALLOC(MANAGED, bytes)), RESULT, BYTES, FLAGS)
HOOK(cuMemAllocHost, _v2, 3020, NONE, OP_ALLOC, (ALLOC(PINNED, bytes)), RESULT, BYTES)
HOOK(cuMemHostAlloc, , 2020, NONE, OP_ALLOC, (ALLOC(PINNED, bytes)), RESULT, BYTES, FLAGS)
HOOK(cuMemHostRegister, , 4000, NONE, OP_ALLOC, (RANGE(PINNED, bytes)),
	(void *, address), BYTES, FLAGS)
HOOK(cuMemHostRegister, _v2, 6050, NONE, OP_ALLOC, (RANGE(PINNED, bytes)),
	(void *, address), BYTES, FLAGS)
HOOK(cuMemAllocAsync, , 11020, _ptsz, OP_ALLOC, (ALLOC_ON_STREAM), RESULT, BYTES, STREAM)
HOOK(cuMemAllocFromPoolAsync, , 11020, _ptsz, OP_ALLOC, (ALLOC_ON_STREAM),
	RESULT, BYTES, (void *, pool), STREAM)
HOOK(cuMemMap, , 10020, NONE, OP_ALLOC, (RANGE(ON_DEVICE, bytes, .outlives_context = true)),
	(uint64_t, address), BYTES, (size_t, offset), (uint64_t, memory), (uint64_t, flags))
HOOK(cuIpcOpenMemHandle, , 4010, NONE, OP_ALLOC, (ALLOC(ON_DEVICE, 0)),
	RESULT, (struct ipc_handle, memory), FLAGS)
HOOK(cuIpcOpenMemHandle, _v2, 11000, NONE, OP_ALLOC, (ALLOC(ON_DEVICE, 0)),
	RESULT, (struct ipc_handle, memory), FLAGS)
HOOK(cuIpcCloseMemHandle, , 4010, NONE, OP_FREE, (RANGE(ON_DEVICE, 0)), (uint64_t, address))
HOOK(cuMemFree, _v2, 3020, NONE, OP_FREE, (RANGE(ON_DEVICE, 0)), (uint64_t, address))
HOOK(cuMemFreeHost, , 2000, NONE, OP_FREE, (RANGE(PINNED, 0)), (void *, address))
HOOK(cuMemHostUnregister, , 4000, NONE, OP_FREE, (RANGE(PINNED, 0)), (void *, address))
HOOK(cuMemFreeAsync, , 11020, _ptsz, OP_FREE, (FREE_ON_STREAM), (uint64_t, address), STREAM)
HOOK(cuMemUnmap, , 10020, NONE, OP_FREE, (RANGE(ON_DEVICE, bytes)), (uint64_t, address), BYTES)

/* Streams */
HOOK(cuStreamCreate, , 2000, NONE, OP_STREAM_CREATE, (NEW_STREAM(flags)), RESULT, FLAGS)
HOOK(cuStreamCreateWithPriority, , 5050, NONE, OP_STREAM_CREATE, (NEW_STREAM(flags)),
	RESULT, FLAGS, (int, priority))
HOOK(cuGreenCtxStreamCreate, , 12050, NONE, OP_STREAM_CREATE, (NEW_STREAM(flags)),
	RESULT, (void *, green), FLAGS, (int, priority))
HOOK(cuStreamDestroy, , 2000, NONE, OP_STREAM_DESTROY, (ON_STREAM), STREAM)
HOOK(cuStreamDestroy, _v2, 4000, NONE, OP_STREAM_DESTROY, (ON_STREAM), STREAM)

/* Contexts */
#define ENDS(how, ...) (.context = {.ending = ENDS_##how, __VA_ARGS__})

HOOK(cuCtxCreate, _v2, 3020, NONE, OP_CONTEXT_CREATE, (.context.result = result),
	RESULT, FLAGS, (int, device))
HOOK(cuCtxCreate, _v3, 11040, NONE, OP_CONTEXT_CREATE, (.context.result = result),
	RESULT, (void *, affinities), (int, count), FLAGS, (int, device))
HOOK(cuCtxCreate, _v4, 12050, NONE, OP_CONTEXT_CREATE, (.context.result = result),
	RESULT, (void *, options), FLAGS, (int, device))
HOOK(cuDevicePrimaryCtxRetain, , 7000, NONE, OP_CONTEXT_CREATE,
	(.context = {.result = result, .primary = true}), RESULT, (int, device))
HOOK(cuCtxDestroy, , 2000, NONE, OP_CONTEXT_DESTROY, ENDS(HANDLE, .handle = context),
	(void *, context))
HOOK(cuCtxDestroy, _v2, 4000, NONE, OP_CONTEXT_DESTROY, ENDS(HANDLE, .handle = context),
	(void *, context))
HOOK(cuCtxDetach, , 2000, NONE, OP_CONTEXT_DESTROY, ENDS(HANDLE, .handle = context),
	(void *, context))
HOOK(cuGreenCtxDestroy, , 12040, NONE, OP_CONTEXT_DESTROY,
	ENDS(GREEN, .handle = cuda_context_of_green(green)), (void *, green))
HOOK(cuDevicePrimaryCtxRelease, , 7000, NONE, OP_CONTEXT_DESTROY,
	ENDS(PRIMARY_IF_LAST, .device = device), (int, device))
HOOK(cuDevicePrimaryCtxRelease, _v2, 11000, NONE, OP_CONTEXT_DESTROY,
	ENDS(PRIMARY_IF_LAST, .device = device), (int, device))
HOOK(cuDevicePrimaryCtxReset, , 7000, NONE, OP_CONTEXT_DESTROY, ENDS(PRIMARY, .device = device),
	(int, device))
HOOK(cuDevicePrimaryCtxReset, _v2, 11000, NONE, OP_CONTEXT_DESTROY, ENDS(PRIMARY, .device = device),
	(int, device))

/* Captures and graphs */
HOOK(cuStreamBeginCapture, , 10000, _ptsz, OP_CAPTURE_BEGIN, (ON_STREAM), STREAM)
HOOK(cuStreamBeginCapture, _v2, 10010, _ptsz, OP_CAPTURE_BEGIN, (ON_STREAM), STREAM, (int, mode))
HOOK(cuStreamBeginCaptureToGraph, , 12030, _ptsz, OP_CAPTURE_BEGIN, (ON_STREAM), CAPTURE_TO_GRAPH)
HOOK(cuStreamEndCapture, , 10000, _ptsz, OP_CAPTURE_END, (ON_STREAM), STREAM, RESULT)
HOOK(cuGraphInstantiate, , 10000, NONE, OP_GRAPH_INSTANTIATE, (INSTANTIATE), INSTANTIATE_WITH_LOG)
HOOK(cuGraphInstantiate, _v2, 11000, NONE, OP_GRAPH_INSTANTIATE, (INSTANTIATE), INSTANTIATE_WITH_LOG)
HOOK(cuGraphInstantiateWithFlags, , 11040, NONE, OP_GRAPH_INSTANTIATE, (INSTANTIATE),
	RESULT, (void *, graph), (uint64_t, flags))
HOOK(cuGraphInstantiateWithParams, , 12000, _ptsz, OP_GRAPH_INSTANTIATE, (INSTANTIATE),
	RESULT, (void *, graph), (void *, options))
HOOK(cuGraphExecUpdate, , 10020, NONE, OP_GRAPH_UPDATE, (EXECUTABLE(.source = graph)),
	(void *, executable), (void *, graph), (void **, bad_node), (int *, outcome))
HOOK(cuGraphExecUpdate, _v2, 12000, NONE, OP_GRAPH_UPDATE, (EXECUTABLE(.source = graph)),
	(void *, executable), (void *, graph), (void *, outcome))
HOOK(cuGraphExecKernelNodeSetParams, , 10010, NONE, OP_NODE_SET,
	(NODE_BECOMES(OP_LAUNCH, .launch = cuda_launch_of_node(work))),
	EXECUTABLE_NODE, (const struct cuda_kernel_node *, work))
HOOK(cuGraphExecKernelNodeSetParams, _v2, 12000, NONE, OP_NODE_SET,
	(NODE_BECOMES(OP_LAUNCH, .launch = cuda_launch_of_node_v2(work))),
	EXECUTABLE_NODE, (const struct cuda_kernel_node *, work))
HOOK(cuGraphExecMemcpyNodeSetParams, , 10020, NONE, OP_NODE_SET,
	(NODE_BECOMES(OP_COPY, .copy = cuda_copy_of_3d(work))),
	EXECUTABLE_NODE, (const struct cuda_copy_3d *, work), (void *, context))
HOOK(cuGraphExecMemsetNodeSetParams, , 10020, NONE, OP_NODE_SET,
	(NODE_BECOMES(OP_MEMSET, .memory = memset_of_node(work))),
	EXECUTABLE_NODE, (const struct memset_node *, work), (void *, context))
HOOK(cuGraphExecChildGraphNodeSetParams, , 11010, NONE, OP_NODE_SET,
	(EXECUTABLE(.node = node, .source = graph)), EXECUTABLE_NODE, (void *, graph))
HOOK(cuGraphExecNodeSetParams, , 12020, NONE, OP_NODE_SET,
	(.graph = change_of_node(executable, node, cuda_op_of_node(work, &(struct op){0}))),
	EXECUTABLE_NODE, (struct cuda_node *, work))
HOOK(cuGraphNodeSetEnabled, , 11060, NONE, OP_NODE_ENABLE,
	(EXECUTABLE(.node = node, .enable = enable)), EXECUTABLE_NODE, (unsigned, enable))
HOOK(cuGraphLaunch, , 10000, _ptsz, OP_GRAPH_LAUNCH, (ON_STREAM, EXECUTABLE()),
	(void *, executable), STREAM)
HOOK(cuGraphExecDestroy, , 10000, NONE, OP_GRAPH_DESTROY, (EXECUTABLE()), (void *, executable))
