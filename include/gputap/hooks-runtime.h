/* The hooked functions that the CUDA runtime and HIP both have, but for the prefix. The includer
 * defines
 *
 *	HOOK(symbol, twin, kind, description, parameters...)
 *	NAMED(name), which puts the prefix on
 *	TWIN_SYNC, TWIN_ASYNC and TWIN_CUDA, the suffixes of the per-thread forms
 *
 * and hooks-cuda-driver.h says what the columns mean. */
/* clang-format off */

/* Launches */
HOOK(NAMED(LaunchKernel), TWIN_ASYNC, OP_LAUNCH, (LAUNCH_BY_SYMBOL), SYMBOL_LAUNCH(size_t))
HOOK(NAMED(LaunchHostFunc), TWIN_ASYNC, OP_HOLD, (ON_STREAM),
	STREAM, (void *, function), (void *, data))
HOOK(NAMED(StreamAddCallback), TWIN_ASYNC, OP_HOLD, (ON_STREAM),
	STREAM, (void *, function), (void *, data), FLAGS)

/* Copies and memsets: each of these has an Async form, which takes a stream too. */
#define BOTH_FORMS(name, kind, description, ...) \
	HOOK(NAMED(name), TWIN_SYNC, kind, (SYNC, UNWRAP description), __VA_ARGS__) \
	HOOK(NAMED(name##Async), TWIN_ASYNC, kind, (ASYNC, UNWRAP description), __VA_ARGS__, STREAM)

BOTH_FORMS(Memcpy, OP_COPY, (COPY_KIND(to, from, bytes)), TO_FROM, BYTES, KIND)
BOTH_FORMS(Memcpy2D, OP_COPY, (COPY_KIND(to, from, width * height)),
	PITCHED_TO, PITCHED_FROM, AREA, KIND)
BOTH_FORMS(Memcpy2DToArray, OP_COPY, (COPY_KIND(NULL, from, width * height)),
	ARRAY_AT, PITCHED_FROM, AREA, KIND)
BOTH_FORMS(Memcpy2DFromArray, OP_COPY, (COPY_KIND(to, NULL, width * height)),
	PITCHED_TO, ARRAY_AT, AREA, KIND)
BOTH_FORMS(Memcpy3D, OP_COPY, (.copy = copy_of_3d(copy)), (const struct copy_3d *, copy))
BOTH_FORMS(MemcpyToSymbol, OP_COPY, (COPY_KIND(NULL, from, bytes)),
	(const void *, variable), (const void *, from), BYTES, (size_t, offset), KIND)
BOTH_FORMS(MemcpyFromSymbol, OP_COPY, (COPY_KIND(to, NULL, bytes)),
	(void *, to), (const void *, variable), BYTES, (size_t, offset), KIND)
BOTH_FORMS(Memset, OP_MEMSET, (MEMSET(to, bytes)), (void *, to), (int, value), BYTES)
BOTH_FORMS(Memset2D, OP_MEMSET, (MEMSET(to, width * height)), PITCHED_TO, (int, value), AREA)
BOTH_FORMS(Memset3D, OP_MEMSET, (MEMSET(to.pointer, extent.x * extent.y * extent.z)),
	(struct pitched, to), (int, value), (struct size3, extent))

#define PEERS (void *, to), (int, to_device), (const void *, from), (int, from_device), BYTES

HOOK(NAMED(MemcpyPeer), NONE, OP_COPY,
	(SYNC, COPY_PEER(to, from, bytes, to_device != from_device)), PEERS)
HOOK(NAMED(MemcpyPeerAsync), NONE, OP_COPY,
	(ASYNC, COPY_PEER(to, from, bytes, to_device != from_device)), PEERS, STREAM)

/* Events and syncs */
HOOK(NAMED(EventRecord), TWIN_ASYNC, OP_EVENT_RECORD, (EVENT_ON_STREAM), EVENT, STREAM)
HOOK(NAMED(StreamWaitEvent), TWIN_ASYNC, OP_EVENT_WAIT, (EVENT_ON_STREAM), STREAM, EVENT, FLAGS)
HOOK(NAMED(EventSynchronize), NONE, OP_EVENT_SYNC, (.event = event), EVENT)
HOOK(NAMED(EventQuery), NONE, OP_EVENT_SYNC, (.event = event, .poll = true), EVENT)
HOOK(NAMED(StreamSynchronize), TWIN_ASYNC, OP_STREAM_SYNC, (ON_STREAM), STREAM)
HOOK(NAMED(StreamQuery), TWIN_ASYNC, OP_STREAM_SYNC, (ON_STREAM, .poll = true), STREAM)
HOOK(NAMED(DeviceSynchronize), NONE, OP_CONTEXT_SYNC, ())

/* Memory */
HOOK(NAMED(Malloc), NONE, OP_ALLOC, (ALLOC(ON_DEVICE, bytes)), RESULT, BYTES)
HOOK(NAMED(MallocPitch), NONE, OP_ALLOC, (ALLOC(ON_DEVICE, height, .pitch_result = pitch)),
	RESULT, (size_t *, pitch), AREA)
HOOK(NAMED(Malloc3D), NONE, OP_ALLOC,
	(ALLOC(ON_DEVICE, extent.y * extent.z, .pitch_result = result ? &result->pitch : NULL)),
	(struct pitched *, result), (struct size3, extent))
HOOK(NAMED(MallocManaged), NONE, OP_ALLOC, (ALLOC(MANAGED, bytes)), RESULT, BYTES, FLAGS)
HOOK(NAMED(MallocHost), NONE, OP_ALLOC, (ALLOC(PINNED, bytes)), RESULT, BYTES)
HOOK(NAMED(HostAlloc), NONE, OP_ALLOC, (ALLOC(PINNED, bytes)), RESULT, BYTES, FLAGS)
HOOK(NAMED(HostRegister), NONE, OP_ALLOC, (RANGE(PINNED, bytes)), (void *, address), BYTES, FLAGS)
HOOK(NAMED(Free), NONE, OP_FREE, (RANGE(ON_DEVICE, 0)), (void *, address))
HOOK(NAMED(FreeHost), NONE, OP_FREE, (RANGE(PINNED, 0)), (void *, address))
HOOK(NAMED(HostUnregister), NONE, OP_FREE, (RANGE(PINNED, 0)), (void *, address))

/* Streams */
HOOK(NAMED(StreamCreate), NONE, OP_STREAM_CREATE, (NEW_STREAM(0)), RESULT)
HOOK(NAMED(StreamCreateWithFlags), NONE, OP_STREAM_CREATE, (NEW_STREAM(flags)), RESULT, FLAGS)
HOOK(NAMED(StreamCreateWithPriority), NONE, OP_STREAM_CREATE, (NEW_STREAM(flags)),
	RESULT, FLAGS, (int, priority))
HOOK(NAMED(StreamDestroy), NONE, OP_STREAM_DESTROY, (ON_STREAM), STREAM)

/* Captures and graphs */
HOOK(NAMED(StreamBeginCapture), TWIN_ASYNC, OP_CAPTURE_BEGIN, (ON_STREAM), STREAM, (int, mode))
HOOK(NAMED(StreamEndCapture), TWIN_ASYNC, OP_CAPTURE_END, (ON_STREAM), STREAM, RESULT)
HOOK(NAMED(GraphInstantiateWithFlags), NONE, OP_GRAPH_INSTANTIATE, (INSTANTIATE),
	RESULT, (void *, graph), (uint64_t, flags))
HOOK(NAMED(GraphLaunch), TWIN_ASYNC, OP_GRAPH_LAUNCH, (ON_STREAM, EXECUTABLE()),
	(void *, executable), STREAM)
HOOK(NAMED(GraphExecDestroy), NONE, OP_GRAPH_DESTROY, (EXECUTABLE()), (void *, executable))

/* These have per-thread forms in CUDA alone. */
HOOK(NAMED(LaunchKernelExC), TWIN_CUDA, OP_LAUNCH, (LAUNCH_CONFIGURED(NULL, true)),
	(const struct symbol_config *, config), (const void *, function), (void **, arguments))
HOOK(NAMED(EventRecordWithFlags), TWIN_CUDA, OP_EVENT_RECORD, (EVENT_ON_STREAM),
	EVENT, STREAM, FLAGS)
HOOK(NAMED(MallocAsync), TWIN_CUDA, OP_ALLOC, (ALLOC_ON_STREAM), RESULT, BYTES, STREAM)
HOOK(NAMED(MallocFromPoolAsync), TWIN_CUDA, OP_ALLOC, (ALLOC_ON_STREAM),
	RESULT, BYTES, (void *, pool), STREAM)
HOOK(NAMED(FreeAsync), TWIN_CUDA, OP_FREE, (FREE_ON_STREAM), (void *, address), STREAM)
HOOK(NAMED(StreamBeginCaptureToGraph), TWIN_CUDA, OP_CAPTURE_BEGIN, (ON_STREAM), CAPTURE_TO_GRAPH)
HOOK(NAMED(GraphInstantiateWithParams), TWIN_CUDA, OP_GRAPH_INSTANTIATE, (INSTANTIATE),
	RESULT, (void *, graph), (void *, options))
