#include <dlfcn.h>

#include "cuda/cuda.h"
#include "hook/define.h"

static const struct api runtime = {&cuda_vendor, CUDA_STATUS_INSUFFICIENT_DRIVER,
				   "cudaGetLastError"};

static bool cuda_runtime_is_13(const void *function)
{
	int (*get_version)(int *) =
		(int (*)(int *))library_function(function, "cudaRuntimeGetVersion");
	int version = 0;

	return get_version && get_version(&version) == 0 && version >= 13000;
}

static struct op_copy cuda_copy_of_peer_3d(const struct cuda_peer_copy_3d *peer)
{
	if (!peer)
		return (struct op_copy){0};

	struct op_copy copy = copy_of_3d(&(struct copy_3d){.from_position = peer->from.position,
							   .from = peer->from.pitched,
							   .to_position = peer->to.position,
							   .to = peer->to.pitched,
							   .extent = peer->extent,
							   .kind = KIND_DEVICE_TO_DEVICE});

	copy.between_devices = peer->from.device != peer->to.device;
	return copy;
}

/* A question that fails sets the last error, so none is asked while the program has one pending. */
const char *cuda_symbol_describe(const void *symbol, void **function)
{
	int (*peek_error)(void) = (int (*)(void))library_function(NULL, "cudaPeekAtLastError");
	int (*take_error)(void) = (int (*)(void))library_function(peek_error, "cudaGetLastError");
	int (*get_name)(const char **, const void *) =
		(int (*)(const char **, const void *))library_function(peek_error,
								       "cudaFuncGetName");
	int (*get_function)(void **, const void *) =
		(int (*)(void **, const void *))library_function(peek_error, "cudaGetFuncBySymbol");
	const char *name = NULL;
	Dl_info stub;

	*function = NULL;
	if (peek_error && take_error && peek_error() == 0) {
		if (get_name && get_name(&name, symbol) != 0)
			name = NULL;
		if (get_function && get_function(function, symbol) != 0)
			*function = NULL;
		take_error();
	}
	/* The compiler gives a stub its kernel's name. */
	if (!name && dladdr(symbol, &stub) && stub.dli_saddr == symbol)
		name = stub.dli_sname;
	return name;
}

#define DEFINE(symbol, base, per_thread, body, ...)                                                \
	HOOK_DEFINE(body, runtime, symbol, #base, 0, per_thread, __VA_ARGS__)
#define HOOK(symbol, twin, ...) WITH_TWIN(DEFINE, symbol, twin, BODY_OUTER, __VA_ARGS__)
#define HOOK_WIDEST HOOK
#define HOOK_WHOLE(symbol, twin, ...) WITH_TWIN(DEFINE, symbol, twin, BODY_RECORD, __VA_ARGS__)

#include "gputap/hooks-cuda-runtime.h"
