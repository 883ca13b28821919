/* Modules, libraries and kernel launches. */

#include "face.h"

static CUresult get_function(CUfunction *out, CUkernel kernel)
{
	struct context *context;

	TRY(context_find(NULL, &context));
	return kernel_get_function(out, kernel, context);
}

static CUresult function_check(CUfunction function)
{
	return object_peek(function, OBJECT_FUNCTION) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult get_attribute(int *out, int attribute, CUfunction function)
{
	static const int values[16] = {
		[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
		[CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
		[CU_FUNC_ATTRIBUTE_PTX_VERSION] = 89,
		[CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 89,
		[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 48 << 10,
	};

	TRY(function_check(function));
	REQUIRE(attribute >= 0 && attribute < (int)G_N_ELEMENTS(values));
	return GIVE(out, values[attribute]);
}

static CUresult get_occupancy(int *out, CUfunction function, int threads, size_t shared_bytes)
{
	int thread_limit, shared_limit;

	TRY(function_check(function));
	REQUIRE(threads > 0);
	TRY(device_get_attribute(&thread_limit, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
				 0));
	TRY(device_get_attribute(&shared_limit,
				 CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 0));
	return GIVE(out,
		    MIN(thread_limit / threads, (int)(shared_limit / MAX(shared_bytes, 4096))));
}

static bool may_overlap(const CUlaunchConfig *config)
{
	for (unsigned i = 0; i < config->numAttrs; i++)
		if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
			return config->attrs[i].value.programmaticStreamSerializationAllowed;
	return false;
}

static CUresult launch_configured(const CUlaunchConfig *config, CUfunction function,
				  void **arguments, void **extra, CUstream stream_zero)
{
	REQUIRE(config && (config->attrs || !config->numAttrs));

	CUDA_KERNEL_NODE_PARAMS parameters = {
		function,	   config->gridDimX,  config->gridDimY,	 config->gridDimZ,
		config->blockDimX, config->blockDimY, config->blockDimZ, config->sharedMemBytes,
		arguments,	   .extra = extra,
	};
	return launch_submit(&parameters, ON(config->hStream), may_overlap(config));
}

#define SHAPE                                                                                      \
	unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,              \
		unsigned shared, CUstream stream
#define CONFIG (&(CUlaunchConfig){gx, gy, gz, bx, by, bz, shared, stream, NULL, 0})

/* clang-format off */
CALL(cuModuleLoadData, (CUmodule *out, const void *image), module_load(out, image, OBJECT_MODULE))
CALL(cuModuleLoadDataEx,
     (CUmodule *out, const void *image, UNUSED unsigned count, UNUSED int *options,
      UNUSED void **values),
     module_load(out, image, OBJECT_MODULE))
CALL(cuModuleUnload, (CUmodule module), object_destroy_handle(module, OBJECT_MODULE))
CALL(cuModuleGetFunction, (CUfunction *out, CUmodule module, const char *name),
     module_get_code(out, module, OBJECT_MODULE, name))
CALL(cuLibraryLoadData,
     (CUlibrary *out, const void *image, UNUSED int *jit_options, UNUSED void **jit_values,
      UNUSED unsigned jit_count, UNUSED int *options, UNUSED void **values, UNUSED unsigned count),
     module_load(out, image, OBJECT_LIBRARY))
CALL(cuLibraryUnload, (CUlibrary library), object_destroy_handle(library, OBJECT_LIBRARY))
CALL(cuLibraryGetKernel, (CUkernel *out, CUlibrary library, const char *name),
     module_get_code(out, library, OBJECT_LIBRARY, name))
CALL(cuKernelGetFunction, (CUfunction *out, CUkernel kernel), get_function(out, kernel))

CALL(cuFuncGetName, (const char **out, CUfunction function),
     code_get_name(out, function, OBJECT_FUNCTION))
CALL(cuKernelGetName, (const char **out, CUkernel kernel),
     code_get_name(out, kernel, OBJECT_KERNEL))
CALL(cuFuncGetParamInfo, (CUfunction function, size_t index, size_t *offset, size_t *size),
     code_get_parameter(function, OBJECT_FUNCTION, index, offset, size))
CALL(cuKernelGetParamInfo, (CUkernel kernel, size_t index, size_t *offset, size_t *size),
     code_get_parameter(kernel, OBJECT_KERNEL, index, offset, size))
CALL(cuFuncGetAttribute, (int *out, int attribute, CUfunction function),
     get_attribute(out, attribute, function))
CALL(cuFuncSetAttribute, (CUfunction function, UNUSED int attribute, UNUSED int value),
     function_check(function))
CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor,
     (int *out, CUfunction function, int threads, size_t shared),
     get_occupancy(out, function, threads, shared))

TWIN(cuLaunchKernel, _ptsz, (CUfunction function, SHAPE, void **arguments, void **extra),
     launch_configured(CONFIG, function, arguments, extra, stream_zero))
TWIN(cuLaunchCooperativeKernel, _ptsz, (CUfunction function, SHAPE, void **arguments),
     launch_configured(CONFIG, function, arguments, NULL, stream_zero))
TWIN(cuLaunchKernelEx, _ptsz,
     (const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra),
     launch_configured(config, function, arguments, extra, stream_zero))
/* clang-format on */
