#include "calls.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "gputap/nvtx.h"

#define FUNCTION_INDEX(name, module, index) NVTX_##name = index,
enum { INJECTION_FUNCTIONS(FUNCTION_INDEX) };

static struct step step;
static const struct launch *const end = step.launches + STEP_LAUNCHES;
static void *executable, *event, *driver;
/* NULL with no tool, as in NVTX. */
static int (*range_push)(const char *), (*range_pop)(void);

static void launch_by_runtime(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		__cudaLaunchKernel(launch->kernel, launch->grid, STEP_BLOCK, launch->arguments, 0,
				   step.stream);
}

static void launch_by_driver(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cuLaunchKernel(launch->kernel, launch->grid.x, 1, 1, STEP_BLOCK.x, STEP_BLOCK.y, 1,
			       0, step.stream, launch->arguments, NULL);
}

static void launch_by_hip(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		hipLaunchKernel(launch->kernel, launch->grid, STEP_BLOCK, launch->arguments, 0,
				step.stream);
}

static void prepare_graph(void)
{
	static struct cuda_kernel_node nodes[STEP_LAUNCHES];
	static struct empty_graph graph = {nodes, STEP_LAUNCHES};

	for (struct launch *launch = step.launches; launch < end; launch++)
		nodes[launch - step.launches] =
			(struct cuda_kernel_node){.function = launch->kernel,
						  .grid = launch->grid,
						  .block = STEP_BLOCK,
						  .arguments = launch->arguments};
	cuGraphInstantiateWithFlags(&executable, &graph, 0);
}

static void launch_graph(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cudaGraphLaunch(executable, step.stream);
}

static void copy(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cudaMemcpyAsync((void *)step.activations, launch->values, sizeof(launch->values),
				KIND_HOST_TO_DEVICE, step.stream);
}

static void set_memory(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cudaMemsetAsync((void *)step.activations, 0, launch->grid.x, step.stream);
}

static void synchronize(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cudaStreamSynchronize(step.stream);
}

static void prepare_event(void)
{
	cuEventCreate(&event, EVENT_FLAG_NO_TIMING);
}

static void record_event(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		cudaEventRecord(event, step.stream);
}

static void allocate(void)
{
	void *address;

	for (struct launch *launch = step.launches; launch < end; launch++) {
		cudaMalloc(&address, launch->grid.x << 10);
		cudaFree(address);
	}
}

static void multiply(void)
{
	static struct empty_kernel gemm = {.name = "gemm"};

	for (struct launch *launch = step.launches; launch < end; launch++)
		cublasSgemm_v2(step.stream, 0, 0, 2048, 1, 2048, &gemm,
			       step.weights + (launch - step.launches) * TENSOR_BYTES, 2048,
			       step.activations, 2048, NULL, step.activations, 2048);
}

static int module_table(int module, void ****table, unsigned *count)
{
	static void **slots[] = {
		[NVTX_RangePushA] = (void **)&range_push, [NVTX_RangePop] = (void **)&range_pop};

	*table = slots;
	*count = sizeof(slots) / sizeof(*slots);
	return module == INJECTION_MODULE_CORE;
}

static const void *export_table(uint32_t id)
{
	static const struct injection_callbacks callbacks = {sizeof(callbacks), module_table};

	return id == INJECTION_CALLBACKS ? &callbacks : NULL;
}

/* As NVTX's headers do it. */
static void prepare_ranges(void)
{
	const char *tool = getenv(INJECTION_VARIABLE);

	if (tool)
		((int (*)(__typeof__(export_table) *))dlsym(dlopen(tool, RTLD_LAZY),
							    INJECTION_SYMBOL))(export_table);
}

static void annotate(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++) {
		if (range_push) {
			range_push(launch->kernel->name);
			range_pop();
		}
	}
}

static void prepare_lookups(void)
{
	driver = dlopen("libempty-driver.so", RTLD_NOW);
}

static void look_up_hooked(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		(void)dlsym(driver, "cuLaunchKernel");
}

static void look_up_other(void)
{
	for (struct launch *launch = step.launches; launch < end; launch++)
		(void)dlsym(RTLD_DEFAULT, "strtol");
}

static void ask_driver(void)
{
	void *function;

	for (struct launch *launch = step.launches; launch < end; launch++)
		cuGetProcAddress_v2("cuLaunchKernel", &function, 12000, 0, NULL);
}

calls_maker *calls_prepare(const char *name)
{
	static const struct kind {
		const char *name;
		calls_maker *make;
		void (*prepare)(void);
	} kinds[] = {
		{"runtime", launch_by_runtime, NULL},
		{"driver", launch_by_driver, NULL},
		{"hip", launch_by_hip, NULL},
		{"graph", launch_graph, prepare_graph},
		{"copy", copy, NULL},
		{"memset", set_memory, NULL},
		{"sync", synchronize, NULL},
		{"event", record_event, prepare_event},
		{"allocation", allocate, NULL},
		{"blas", multiply, NULL},
		{"range", annotate, prepare_ranges},
		{"dlsym", look_up_hooked, prepare_lookups},
		{"dlsym-other", look_up_other, NULL},
		{"entry-point", ask_driver, NULL},
		{NULL, NULL, NULL},
	};
	const struct kind *kind = kinds;

	while (kind->name && strcmp(kind->name, name) != 0)
		kind++;
	step_init(&step, kind->make == launch_by_hip);
	if (kind->prepare)
		kind->prepare();
	return kind->make;
}
