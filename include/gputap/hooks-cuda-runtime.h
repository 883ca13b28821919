/* The hooked functions of the CUDA runtime. The includer defines HOOK as hooks-runtime.h says, and
 * two more with the same columns:
 *
 *	HOOK_WIDEST	for a symbol whose parameters differ between versions of the runtime. Its
 *			row has the longest list, all of them words, and they are passed on blind.
 *	HOOK_WHOLE	for a call that is recorded here and not at the driver.
 *
 * Whatever is not listed is recorded under the names of the driver calls that it makes. */
/* clang-format off */

#define NAMED(name) cuda##name
#define TWIN_SYNC _ptds
#define TWIN_ASYNC _ptsz
#define TWIN_CUDA _ptsz
#include "gputap/hooks-runtime.h"

HOOK(__cudaLaunchKernel, _ptsz, OP_LAUNCH,
	(ON_STREAM, LAUNCH(function, grid, block, shared_bytes, arguments, NULL, false)),
	SYMBOL_LAUNCH(size_t))
HOOK(cudaLaunchCooperativeKernel, _ptsz, OP_LAUNCH, (LAUNCH_BY_SYMBOL), SYMBOL_LAUNCH(size_t))
BOTH_FORMS(Memcpy3DPeer, OP_COPY, (.copy = cuda_copy_of_peer_3d(copy)),
	(const struct cuda_peer_copy_3d *, copy))

HOOK_WIDEST(cudaMemcpyBatchAsync, _ptsz, OP_COPY,
	(.stream = cuda_runtime_is_13(real) ? failed : stream,
	 BATCH(batch_read_copy, count, to, from, bytes)),
	COPY_LISTS, (void *, failed), STREAM)
HOOK_WIDEST(cudaMemcpy3DBatchAsync, _ptsz, OP_COPY,
	(.stream = cuda_runtime_is_13(real) ? flags : stream, BATCH(batch_read_copy_3d, count, list)),
	(size_t, count), (void *, list), (void *, failed), (void *, flags), STREAM)
HOOK_WIDEST(cudaGraphInstantiate, NONE, OP_GRAPH_INSTANTIATE, (INSTANTIATE), INSTANTIATE_WITH_LOG)
HOOK_WIDEST(cudaGraphExecUpdate, NONE, OP_GRAPH_UPDATE, (EXECUTABLE(.source = graph)),
	(void *, executable), (void *, graph), (void *, bad_node), (void *, outcome))

/* Nothing says that the runtime ends the context through a call that can be hooked. */
HOOK_WHOLE(cudaDeviceReset, NONE, OP_CONTEXT_DESTROY, (.context.ending = ENDS_CURRENT_DEVICE))
