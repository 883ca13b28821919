/* The entry points that work before cuInit: versions, error names and cuGetProcAddress. */

#include "face.h"

/* Per-thread twins begin with this version. */
#define TWINS_VERSION 7000

static const struct symbol {
	const char *name;
	int version;
	void *legacy, *per_thread;
} symbols[] = {
#define SIM_CALL(name, abi, version, ...) {#name, version, name##abi, NULL},
#define SIM_TWIN(name, abi, version, twin, ...) {#name, version, name##abi, name##abi##twin},
#include "sim/driver_calls.h"
};

static int driver_version(void)
{
	return setting_read("DRIVER_VERSION", 13000, 1, INT32_MAX);
}

CUresult cuInit(unsigned flags)
{
	return core_init(flags);
}

CUresult cuDriverGetVersion(int *version)
{
	return GIVE(version, driver_version());
}

/* Gives the newest ABI at or below `version`; the table lists each name's ABIs oldest first. */
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
			     int *status)
{
	int result = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
	bool wants_twin =
		flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && version >= TWINS_VERSION;

	TRY(GIVE(function, NULL));
	REQUIRE(name && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
	REQUIRE(version <= driver_version());
	for (const struct symbol *at = symbols; at < symbols + G_N_ELEMENTS(symbols); at++) {
		if (strcmp(at->name, name) != 0)
			continue;
		if (at->version <= version)
			*function = wants_twin && at->per_thread ? at->per_thread : at->legacy;
		result = *function ? CU_GET_PROC_ADDRESS_SUCCESS
				   : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
	}
	if (status)
		*status = result;
	return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags)
{
	TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
	return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
#define NAME(code) [CUDA_##code] = G_STRINGIFY(CUDA_##code)
	static const char *const names[] = {
		NAME(SUCCESS),
		NAME(ERROR_INVALID_VALUE),
		NAME(ERROR_OUT_OF_MEMORY),
		NAME(ERROR_NOT_INITIALIZED),
		NAME(ERROR_NO_DEVICE),
		NAME(ERROR_INVALID_DEVICE),
		NAME(ERROR_INVALID_IMAGE),
		NAME(ERROR_INVALID_CONTEXT),
		NAME(ERROR_INVALID_PTX),
		NAME(ERROR_INVALID_HANDLE),
		NAME(ERROR_ILLEGAL_STATE),
		NAME(ERROR_NOT_FOUND),
		NAME(ERROR_NOT_READY),
		NAME(ERROR_PEER_ACCESS_ALREADY_ENABLED),
		NAME(ERROR_PEER_ACCESS_NOT_ENABLED),
		NAME(ERROR_CONTEXT_IS_DESTROYED),
		NAME(ERROR_HOST_MEMORY_ALREADY_REGISTERED),
		NAME(ERROR_HOST_MEMORY_NOT_REGISTERED),
		NAME(ERROR_NOT_SUPPORTED),
		NAME(ERROR_STREAM_CAPTURE_UNSUPPORTED),
		NAME(ERROR_STREAM_CAPTURE_INVALIDATED),
		NAME(ERROR_STREAM_CAPTURE_MERGE),
		NAME(ERROR_STREAM_CAPTURE_UNMATCHED),
		NAME(ERROR_STREAM_CAPTURE_UNJOINED),
		NAME(ERROR_STREAM_CAPTURE_ISOLATION),
		NAME(ERROR_STREAM_CAPTURE_IMPLICIT),
		NAME(ERROR_CAPTURED_EVENT),
		NAME(ERROR_STREAM_CAPTURE_WRONG_THREAD),
		NAME(ERROR_GRAPH_EXEC_UPDATE_FAILURE),
	};
#undef NAME

	TRY(GIVE(name, (size_t)error < G_N_ELEMENTS(names) ? names[error] : NULL));
	return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
	return cuGetErrorName(error, text);
}
