/* The kernels that a compiler registers, and their launches. A binary is loaded at first use. */

#include "face.h"
#include "locked.h"

#define CONFIGURATIONS_MAX 16

struct binary {
	const void *image;
	CUlibrary library;
};

struct stub {
	const void *symbol;
	const char *name;
	struct binary *binary;
	CUkernel kernel;
};

struct configuration {
	dim3 grid, block;
	size_t shared;
	CUstream stream;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static GHashTable *stubs;   /* by symbol */
static GHashTable *symbols; /* by kernel or function */
static __thread struct configuration configurations[CONFIGURATIONS_MAX];
static __thread int configuration_count;

__attribute__((constructor)) static void start(void)
{
	stubs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	symbols = g_hash_table_new(NULL, NULL);
}

void **RT__(RegisterFatBinary)(const void *wrapper)
{
	struct binary *binary = g_new0(struct binary, 1);

	binary->image = ((const struct sim_fat_binary *)wrapper)->image;
	return (void **)binary;
}

static gboolean stub_is_of(UNUSED void *symbol, void *stub, void *binary)
{
	return ((struct stub *)stub)->binary == binary;
}

static gboolean symbol_is_gone(UNUSED void *handle, void *symbol, UNUSED void *data)
{
	return !g_hash_table_contains(stubs, symbol);
}

void RT__(UnregisterFatBinary)(void **handle)
{
	struct binary *binary = (struct binary *)handle;
	LOCKED(&lock);

	g_hash_table_foreach_remove(stubs, stub_is_of, binary);
	g_hash_table_foreach_remove(symbols, symbol_is_gone, NULL);
	if (binary->library)
		driver_legacy.cuLibraryUnload(binary->library);
	g_free(binary);
}

void RT__(RegisterFunction)(void **handle, const void *symbol, UNUSED char *device_function,
			    const char *name, UNUSED int thread_limit, UNUSED void *thread_id,
			    UNUSED void *block_id, UNUSED dim3 *block, UNUSED dim3 *grid,
			    UNUSED int *warp_size)
{
	struct stub stub = {symbol, name, (struct binary *)handle, NULL};
	LOCKED(&lock);

	g_hash_table_insert(stubs, (void *)symbol, g_memdup2(&stub, sizeof stub));
}

/* No kernel reads a device variable, so there is nothing to keep. */
void RT__(RegisterVar)(UNUSED void **handle, UNUSED char *host, UNUSED char *device,
		       UNUSED const char *name, UNUSED int external, UNUSED size_t size,
		       UNUSED int constant, UNUSED int global)
{
}

int RT__(PushCallConfiguration)(dim3 grid, dim3 block, size_t shared, CUstream stream)
{
	CHECK(configuration_count < CONFIGURATIONS_MAX);
	configurations[configuration_count++] = (struct configuration){grid, block, shared, stream};
	return RT(Success);
}

int RT__(PopCallConfiguration)(dim3 *grid, dim3 *block, size_t *shared, CUstream *stream)
{
	if (!configuration_count)
		return RT(ErrorMissingConfiguration);

	const struct configuration *top = &configurations[--configuration_count];
	*grid = top->grid;
	*block = top->block;
	*shared = top->shared;
	*stream = top->stream;
	return RT(Success);
}

static int stub_load(struct stub *stub)
{
	struct binary *binary = stub->binary;

	if (!binary->library)
		TRY(driver_legacy.cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0,
						    NULL, NULL, 0));
	if (driver_legacy.cuLibraryGetKernel(&stub->kernel, binary->library, stub->name))
		return RT(ErrorInvalidDeviceFunction);
	g_hash_table_insert(symbols, stub->kernel, (void *)stub->symbol);
	return RT(Success);
}

int symbol_get_kernel(CUkernel *out, const void *symbol)
{
	LOCKED(&lock);
	struct stub *stub = g_hash_table_lookup(stubs, symbol);

	CHECK(out);
	if (!symbol)
		return RT(ErrorInvalidDeviceFunction);
	if (stub && !stub->kernel)
		TRY(stub_load(stub));
	*out = stub ? stub->kernel : (CUkernel)symbol;
	return RT(Success);
}

int symbol_get_function(CUfunction *out, const void *symbol)
{
	CUkernel kernel;
	LOCKED(&lock);

	TRY(symbol_get_kernel(&kernel, symbol));
	TRY(driver_legacy.cuKernelGetFunction(out, kernel));
	if (kernel != symbol)
		g_hash_table_insert(symbols, *out, (void *)symbol);
	return RT(Success);
}

const char *symbol_get_name(const void *symbol)
{
	LOCKED(&lock);
	const struct stub *stub = g_hash_table_lookup(stubs, symbol);

	return stub ? stub->name : NULL;
}

const void *symbol_of_handle(const void *handle)
{
	LOCKED(&lock);

	return g_hash_table_lookup(symbols, handle);
}

static int shape_check(dim3 grid, dim3 block)
{
	uint64_t threads = (uint64_t)block.x * block.y * block.z;

	return grid.x && grid.y && grid.z && threads && threads <= 1024
		       ? RT(Success)
		       : RT(ErrorInvalidConfiguration);
}

#define SHAPE grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, stream

int launch_handle(const struct driver *cu, const void *handle, dim3 grid, dim3 block,
		  void **arguments, size_t shared, CUstream stream)
{
	TRY(shape_check(grid, block));
	return cu->cuLaunchKernel((CUfunction)handle, SHAPE, arguments, NULL);
}

/* CUDA launches a stub's function in the current context, and passes a kernel on as it is. HIP
 * takes only stubs, and runs them on the stream's device. */
static int symbol_get_handle(CUfunction *out, const void *symbol)
{
	bool is_stub = symbol_get_name(symbol);

#ifdef SIM_HIP_VERSION
	if (!is_stub)
		return RT(ErrorInvalidDeviceFunction);
#else
	if (is_stub)
		return symbol_get_function(out, symbol);
#endif
	return symbol_get_kernel((CUkernel *)out, symbol);
}

int launch_symbol(const struct driver *cu, const void *symbol, dim3 grid, dim3 block,
		  void **arguments, size_t shared, CUstream stream)
{
	CUfunction function;

	TRY(symbol_get_handle(&function, symbol));
	return launch_handle(cu, function, grid, block, arguments, shared, stream);
}

static int launch_cooperative(const struct driver *cu, const void *symbol, dim3 grid, dim3 block,
			      void **arguments, size_t shared, CUstream stream)
{
	CUfunction function;

	TRY(symbol_get_handle(&function, symbol) ?: shape_check(grid, block));
	return cu->cuLaunchCooperativeKernel(function, SHAPE, arguments);
}

static int launch_configured(const struct driver *cu, const RT(LaunchConfig_t) * config,
			     const void *symbol, void **arguments)
{
	CUfunction function;

	CHECK(config);

	dim3 grid = config->gridDim, block = config->blockDim;
	size_t shared = config->dynamicSmemBytes;
	CUstream stream = config->stream;
	TRY(symbol_get_handle(&function, symbol) ?: shape_check(grid, block));
	return cu->cuLaunchKernelEx(&(CUlaunchConfig){SHAPE, config->attrs, config->numAttrs},
				    function, arguments, NULL);
}

#define WITH_FUNCTION(symbol, expression)                                                          \
	({                                                                                         \
		CUfunction function;                                                               \
		symbol_get_function(&function, symbol) ?: (int)(expression);                       \
	})
#define OCCUPANCY                                                                                  \
	WITH_FUNCTION(symbol, cu->cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function,       \
									      threads, shared))
#define LAUNCH                                                                                     \
	(const void *symbol, dim3 grid, dim3 block, void **arguments, size_t shared,               \
	 CUstream stream)

/* clang-format off */
ASYNC(LaunchKernel, LAUNCH, launch_symbol(cu, symbol, grid, block, arguments, shared, stream))
ASYNC(LaunchCooperativeKernel, LAUNCH,
      launch_cooperative(cu, symbol, grid, block, arguments, shared, stream))
ASYNC(LaunchKernelExC, (const RT(LaunchConfig_t) *config, const void *symbol, void **arguments),
      launch_configured(cu, config, symbol, arguments))
CALL(GetFuncBySymbol, (CUfunction *out, const void *symbol),
     symbol_get_name(symbol) ? symbol_get_function(out, symbol) : RT(ErrorInvalidDeviceFunction))
CALL(FuncSetAttribute, (const void *symbol, int attribute, int value),
     WITH_FUNCTION(symbol, cu->cuFuncSetAttribute(function, attribute, value)))
CALL(OccupancyMaxActiveBlocksPerMultiprocessor,
     (int *out, const void *symbol, int threads, size_t shared), OCCUPANCY)
CALL(OccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
     (int *out, const void *symbol, int threads, size_t shared, UNUSED unsigned flags), OCCUPANCY)
/* clang-format on */
