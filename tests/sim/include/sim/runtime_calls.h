/* What CUDA's and HIP's runtimes have in common. The includer defines SIM_RT(Name), which adds the
 * vendor's prefix, SIM_RT__(Name) for the compiler's entry points, and SIM_PTDS and SIM_PTSZ, which
 * add the prefix and the suffix of a synchronous or asynchronous per-thread twin. */

typedef int SIM_RT(Error_t);
typedef CUstream SIM_RT(Stream_t);
typedef CUevent SIM_RT(Event_t);
typedef CUgraph SIM_RT(Graph_t);
typedef CUgraphNode SIM_RT(GraphNode_t);
typedef CUgraphExec SIM_RT(GraphExec_t);
typedef CUkernel SIM_RT(Kernel_t);
typedef CUfunction SIM_RT(Function_t);
typedef CUlaunchAttribute SIM_RT(LaunchAttribute);

/* clang-format off */
enum {
	SIM_RT(Success) = 0,
	SIM_RT(ErrorInvalidValue) = 1,
	SIM_RT(ErrorMemoryAllocation) = 2,
	SIM_RT(ErrorInvalidConfiguration) = 9,
	SIM_RT(ErrorInvalidMemcpyDirection) = 21,
	SIM_RT(ErrorInsufficientDriver) = 35,
	SIM_RT(ErrorMissingConfiguration) = 52,
	SIM_RT(ErrorInvalidDeviceFunction) = 98,
	SIM_RT(ErrorNoDevice) = 100,
	SIM_RT(ErrorInvalidDevice) = 101,
	SIM_RT(ErrorInvalidResourceHandle) = 400,
	SIM_RT(ErrorNotReady) = 600,
	SIM_RT(ErrorNotSupported) = 801,
	SIM_RT(ErrorStreamCaptureUnsupported) = 900,
	SIM_RT(ErrorStreamCaptureInvalidated) = 901,
	SIM_RT(ErrorGraphExecUpdateFailure) = 910,
};
enum {
	SIM_RT(MemcpyHostToHost),
	SIM_RT(MemcpyHostToDevice),
	SIM_RT(MemcpyDeviceToHost),
	SIM_RT(MemcpyDeviceToDevice),
	SIM_RT(MemcpyDefault),
};
enum { SIM_RT(StreamDefault), SIM_RT(StreamNonBlocking) };
enum { SIM_RT(EventDefault), SIM_RT(EventBlockingSync), SIM_RT(EventDisableTiming) };
enum { SIM_RT(MemAttachGlobal) = 1 };
enum {
	SIM_RT(StreamCaptureModeGlobal),
	SIM_RT(StreamCaptureModeThreadLocal),
	SIM_RT(StreamCaptureModeRelaxed),
};
enum {
	SIM_RT(StreamCaptureStatusNone),
	SIM_RT(StreamCaptureStatusActive),
	SIM_RT(StreamCaptureStatusInvalidated),
};

typedef struct SIM_RT(Pos) { size_t x, y, z; } SIM_RT(Pos);
typedef struct SIM_RT(Extent) { size_t width, height, depth; } SIM_RT(Extent);
typedef struct SIM_RT(PitchedPtr) { void *ptr; size_t pitch, xsize, ysize; } SIM_RT(PitchedPtr);

typedef struct SIM_RT(Memcpy3DParms) {
	void *srcArray;
	SIM_RT(Pos) srcPos;
	SIM_RT(PitchedPtr) srcPtr;
	void *dstArray;
	SIM_RT(Pos) dstPos;
	SIM_RT(PitchedPtr) dstPtr;
	SIM_RT(Extent) extent;
	int kind;
} SIM_RT(Memcpy3DParms);

typedef struct {
	dim3 gridDim, blockDim;
	size_t dynamicSmemBytes;
	CUstream stream;
	CUlaunchAttribute *attrs;
	unsigned numAttrs;
} SIM_RT(LaunchConfig_t);

#define SIM_SYNC(name, ...) int SIM_RT(name)(__VA_ARGS__); int SIM_PTDS(name)(__VA_ARGS__)
#define SIM_ASYNC(name, ...) int SIM_RT(name)(__VA_ARGS__); int SIM_PTSZ(name)(__VA_ARGS__)
#define SIM_NEW_NODE CUgraphNode *, CUgraph, const CUgraphNode *, size_t

void **SIM_RT__(RegisterFatBinary)(const void *wrapper);
void SIM_RT__(UnregisterFatBinary)(void **handle);
void SIM_RT__(RegisterFunction)(void **handle, const void *symbol, char *device_function,
				const char *name, int thread_limit, void *thread_id, void *block_id,
				dim3 *block, dim3 *grid, int *warp_size);
void SIM_RT__(RegisterVar)(void **handle, char *host, char *device, const char *name, int external,
			   size_t size, int constant, int global);
int SIM_RT__(PushCallConfiguration)(dim3 grid, dim3 block, size_t shared, CUstream stream);
int SIM_RT__(PopCallConfiguration)(dim3 *grid, dim3 *block, size_t *shared, CUstream *stream);

int SIM_RT(GetLastError)(void);
int SIM_RT(PeekAtLastError)(void);
const char *SIM_RT(GetErrorName)(int);
const char *SIM_RT(GetErrorString)(int);
int SIM_RT(RuntimeGetVersion)(int *);
int SIM_RT(DriverGetVersion)(int *);

int SIM_RT(GetDeviceCount)(int *);
int SIM_RT(GetDevice)(int *);
int SIM_RT(SetDevice)(int);
int SIM_RT(SetDeviceFlags)(unsigned);
int SIM_RT(DeviceGetAttribute)(int *, int, int);
int SIM_RT(DeviceGetPCIBusId)(char *, int, int);
int SIM_RT(DeviceSynchronize)(void);
int SIM_RT(DeviceReset)(void);
int SIM_RT(DeviceCanAccessPeer)(int *, int, int);
int SIM_RT(DeviceEnablePeerAccess)(int, unsigned);
int SIM_RT(DeviceDisablePeerAccess)(int);

int SIM_RT(StreamCreate)(CUstream *);
int SIM_RT(StreamCreateWithFlags)(CUstream *, unsigned);
int SIM_RT(StreamCreateWithPriority)(CUstream *, unsigned, int);
int SIM_RT(StreamDestroy)(CUstream);
SIM_ASYNC(StreamGetFlags, CUstream, unsigned *);
SIM_ASYNC(StreamQuery, CUstream);
SIM_ASYNC(StreamSynchronize, CUstream);
SIM_ASYNC(StreamWaitEvent, CUstream, CUevent, unsigned);
SIM_ASYNC(LaunchHostFunc, CUstream, CUhostFn, void *);

int SIM_RT(EventCreate)(CUevent *);
int SIM_RT(EventCreateWithFlags)(CUevent *, unsigned);
int SIM_RT(EventDestroy)(CUevent);
SIM_ASYNC(EventRecord, CUevent, CUstream);
SIM_ASYNC(EventRecordWithFlags, CUevent, CUstream, unsigned);
int SIM_RT(EventQuery)(CUevent);
int SIM_RT(EventSynchronize)(CUevent);
int SIM_RT(EventElapsedTime)(float *, CUevent, CUevent);

SIM_ASYNC(LaunchKernel, const void *, dim3, dim3, void **, size_t, CUstream);
SIM_ASYNC(LaunchCooperativeKernel, const void *, dim3, dim3, void **, size_t, CUstream);
SIM_ASYNC(LaunchKernelExC, const SIM_RT(LaunchConfig_t) *, const void *, void **);
int SIM_RT(GetFuncBySymbol)(CUfunction *, const void *);
int SIM_RT(FuncSetAttribute)(const void *, int, int);
int SIM_RT(OccupancyMaxActiveBlocksPerMultiprocessor)(int *, const void *, int, size_t);
int SIM_RT(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(int *, const void *, int, size_t,
							       unsigned);

int SIM_RT(MemGetInfo)(size_t *, size_t *);
int SIM_RT(Malloc)(void **, size_t);
int SIM_RT(MallocPitch)(void **, size_t *, size_t, size_t);
int SIM_RT(MallocManaged)(void **, size_t, unsigned);
int SIM_RT(Free)(void *);
SIM_ASYNC(MallocAsync, void **, size_t, CUstream);
SIM_ASYNC(FreeAsync, void *, CUstream);
int SIM_RT(MallocHost)(void **, size_t);
int SIM_RT(HostAlloc)(void **, size_t, unsigned);
int SIM_RT(FreeHost)(void *);
int SIM_RT(HostRegister)(void *, size_t, unsigned);
int SIM_RT(HostUnregister)(void *);

SIM_SYNC(Memcpy, void *, const void *, size_t, int);
SIM_SYNC(Memcpy2D, void *, size_t, const void *, size_t, size_t, size_t, int);
SIM_SYNC(Memcpy3D, const SIM_RT(Memcpy3DParms) *);
SIM_SYNC(Memset, void *, int, size_t);
SIM_SYNC(Memset2D, void *, size_t, int, size_t, size_t);
SIM_ASYNC(MemcpyAsync, void *, const void *, size_t, int, CUstream);
SIM_ASYNC(Memcpy2DAsync, void *, size_t, const void *, size_t, size_t, size_t, int, CUstream);
SIM_ASYNC(Memcpy3DAsync, const SIM_RT(Memcpy3DParms) *, CUstream);
SIM_ASYNC(MemsetAsync, void *, int, size_t, CUstream);
SIM_ASYNC(Memset2DAsync, void *, size_t, int, size_t, size_t, CUstream);
int SIM_RT(MemcpyPeer)(void *, int, const void *, int, size_t);
int SIM_RT(MemcpyPeerAsync)(void *, int, const void *, int, size_t, CUstream);

SIM_ASYNC(StreamBeginCapture, CUstream, int);
SIM_ASYNC(StreamEndCapture, CUstream, CUgraph *);
SIM_ASYNC(StreamIsCapturing, CUstream, int *);
int SIM_RT(ThreadExchangeStreamCaptureMode)(int *);

int SIM_RT(GraphCreate)(CUgraph *, unsigned);
int SIM_RT(GraphClone)(CUgraph *, CUgraph);
int SIM_RT(GraphDestroy)(CUgraph);
int SIM_RT(GraphAddKernelNode)(SIM_NEW_NODE, const SIM_RT(KernelNodeParams) *);
int SIM_RT(GraphAddMemcpyNode)(SIM_NEW_NODE, const SIM_RT(Memcpy3DParms) *);
int SIM_RT(GraphAddMemsetNode)(SIM_NEW_NODE, const SIM_RT(MemsetParams) *);
int SIM_RT(GraphAddChildGraphNode)(SIM_NEW_NODE, CUgraph);
int SIM_RT(GraphAddEmptyNode)(SIM_NEW_NODE);
int SIM_RT(GraphGetNodes)(CUgraph, CUgraphNode *, size_t *);
int SIM_RT(GraphNodeGetType)(CUgraphNode, int *);
int SIM_RT(GraphKernelNodeGetParams)(CUgraphNode, SIM_RT(KernelNodeParams) *);
int SIM_RT(GraphKernelNodeSetParams)(CUgraphNode, const SIM_RT(KernelNodeParams) *);
int SIM_RT(GraphMemcpyNodeGetParams)(CUgraphNode, SIM_RT(Memcpy3DParms) *);
int SIM_RT(GraphMemsetNodeGetParams)(CUgraphNode, SIM_RT(MemsetParams) *);
int SIM_RT(GraphChildGraphNodeGetGraph)(CUgraphNode, CUgraph *);
int SIM_RT(GraphEventRecordNodeGetEvent)(CUgraphNode, CUevent *);
int SIM_RT(GraphEventWaitNodeGetEvent)(CUgraphNode, CUevent *);
int SIM_RT(GraphInstantiateWithFlags)(CUgraphExec *, CUgraph, unsigned long long);
int SIM_RT(GraphExecKernelNodeSetParams)(CUgraphExec, CUgraphNode,
					 const SIM_RT(KernelNodeParams) *);
int SIM_RT(GraphExecMemcpyNodeSetParams)(CUgraphExec, CUgraphNode, const SIM_RT(Memcpy3DParms) *);
int SIM_RT(GraphExecMemsetNodeSetParams)(CUgraphExec, CUgraphNode, const SIM_RT(MemsetParams) *);
int SIM_RT(GraphNodeSetEnabled)(CUgraphExec, CUgraphNode, unsigned);
int SIM_RT(GraphExecDestroy)(CUgraphExec);
SIM_ASYNC(GraphLaunch, CUgraphExec, CUstream);
/* clang-format on */

#undef SIM_NEW_NODE
#undef SIM_ASYNC
#undef SIM_SYNC
#undef SIM_PTSZ
#undef SIM_PTDS
#undef SIM_RT__
#undef SIM_RT
