/* How the runtimes' entry points are defined. The files beside this one are compiled once for each
 * version of CUDA's runtime and of HIP's; cuda.c and hip.c hold what only one vendor has. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "link.h"

#ifdef SIM_HIP_VERSION
#include <hip/hip_runtime_api.h>
#define RT(name) hip##name
#define RT__(name) __hip##name
#define RT_PTDS(name) hip##name##_spt
#define RT_PTSZ(name) hip##name##_spt
#else
#include <cuda_runtime_api.h>
#define RT(name) cuda##name
#define RT__(name) __cuda##name
#define RT_PTDS(name) cuda##name##_ptds
#define RT_PTSZ(name) cuda##name##_ptsz
#endif

#define UNUSED __attribute__((unused))
#define UNPACK(...) __VA_ARGS__
#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))
#define TRY(call)                                                                                  \
	G_STMT_START                                                                               \
	{                                                                                          \
		int tried = (call);                                                                \
		if (tried)                                                                         \
			return tried;                                                              \
	}                                                                                          \
	G_STMT_END
#define CHECK(condition) TRY((condition) ? RT(Success) : RT(ErrorInvalidValue))

/* In the expression, `cu` is the driver in the caller's stream flavour. */
#define ENTRY(symbol, table, enter, parameters, expression)                                        \
	int symbol parameters                                                                      \
	{                                                                                          \
		UNUSED const struct driver *cu = &table;                                           \
		return error_remember(enter() ?: (int)(expression));                               \
	}
#define CALL(name, ...) ENTRY(RT(name), driver_legacy, link_enter, __VA_ARGS__)
/* Needs no context, and makes none. */
#define QUERY(name, ...) ENTRY(RT(name), driver_legacy, link_open, __VA_ARGS__)
#define SYNC(name, ...)                                                                            \
	CALL(name, __VA_ARGS__) ENTRY(RT_PTDS(name), driver_per_thread, link_enter, __VA_ARGS__)
#define ASYNC(name, ...)                                                                           \
	CALL(name, __VA_ARGS__) ENTRY(RT_PTSZ(name), driver_per_thread, link_enter, __VA_ARGS__)

/* Updates the thread's last error, and returns `status`. */
int error_remember(int status);

/* Each vendor's own answers. */
int vendor_version(void);
bool vendor_errors_stick(void);
int vendor_attribute(int attribute);
int vendor_node_type(int driver_type);
unsigned vendor_event_flags(unsigned flags);
void vendor_memset_read(CUDA_MEMSET_NODE_PARAMS *to, const RT(MemsetParams) * from);
void vendor_memset_write(RT(MemsetParams) * to, const CUDA_MEMSET_NODE_PARAMS *from);

/* A `symbol` is a registered host stub. Anything else is taken for the driver's own handle. */
int symbol_get_kernel(CUkernel *out, const void *symbol);
int symbol_get_function(CUfunction *out, const void *symbol);
const char *symbol_get_name(const void *symbol);
/* Null if the kernel or function does not come from a registered stub. */
const void *symbol_of_handle(const void *handle);
int launch_handle(const struct driver *cu, const void *handle, dim3 grid, dim3 block,
		  void **arguments, size_t shared, CUstream stream);
int launch_symbol(const struct driver *cu, const void *symbol, dim3 grid, dim3 block,
		  void **arguments, size_t shared, CUstream stream);

int copy_linear(const struct driver *cu, void *to, const void *from, size_t bytes, int kind,
		const CUstream *stream);
int copy_to_driver(CUDA_MEMCPY3D *out, const RT(Memcpy3DParms) * copy);

#define LIBRARY_OPTIONS                                                                            \
	int *jit_options, void **jit_values, unsigned jit_count, int *options, void **values,      \
		unsigned count
#define LIBRARY_CALLS                                                                              \
	QUERY(LibraryLoadData, (CUlibrary * out, const void *image, LIBRARY_OPTIONS),              \
	      cu->cuLibraryLoadData(out, image, jit_options, jit_values, jit_count, options,       \
				    values, count))                                                \
	QUERY(LibraryUnload, (CUlibrary library), cu->cuLibraryUnload(library))                    \
	QUERY(LibraryGetKernel, (CUkernel * out, CUlibrary library, const char *name),             \
	      cu->cuLibraryGetKernel(out, library, name))

#define BATCH_PARAMETERS                                                                           \
	void **to, void **from, size_t *bytes, size_t count, CUmemcpyAttributes *attributes,       \
		size_t *starts, size_t attribute_count
#define BATCH_ARGUMENTS                                                                            \
	(CUdeviceptr *)to, (CUdeviceptr *)from, bytes, count, attributes, starts, attribute_count
