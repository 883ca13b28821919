/* tools-scenes NAME [ARGUMENT]: a program that uses other tools' interfaces, or that strains the
 * unwinder. */
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels.h"
#include "scenes.h"

#define LAYERS 300
#define HOUR_NS UINT64_C(3600000000000)

static CUfunction work_function;
static CUstream stream;
static const char *argument;
static int kernels_heard;

static void open_context(void)
{
	CUcontext context;
	CUmodule module;

	CHECK(cuInit(0) || cuCtxCreate_v2(&context, 0, 0));
	CHECK(cuModuleLoadData(&module, kernels_ptx));
	CHECK(cuModuleGetFunction(&work_function, module, "work"));
	CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

static void launch(uint64_t ns, int count)
{
	struct work work = {.ns = ns};

	while (count--)
		CHECK(cuLaunchKernel(work_function, 1, 1, 1, 1, 1, 1, 0, stream,
				     WORK_ARGUMENTS(work), NULL));
}

static void buffer_wanted(uint8_t **buffer, size_t *size, size_t *most)
{
	*size = 4096;
	*buffer = malloc(*size);
	*most = 0;
}

static void buffer_done(void *context, uint32_t id, uint8_t *buffer, size_t size, size_t used)
{
	(void)context, (void)id;
	if (size != 4096)
		errx(1, "got another client's buffer");
	for (CUpti_Activity *record = NULL; !cuptiActivityGetNextRecord(buffer, used, &record);) {
		if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
			errx(1, "got a kind that it did not enable");
		kernels_heard++;
	}
	free(buffer);
}

static void ignore_call(void *data, int domain, uint32_t id, const void *call)
{
	(void)data, (void)domain, (void)id, (void)call;
}

/* As torch.profiler does it. */
static void profile_begin(void)
{
	CUpti_SubscriberHandle subscriber;

	CHECK(cuptiSubscribe(&subscriber, ignore_call, NULL));
	CHECK(cuptiActivityRegisterCallbacks(buffer_wanted, buffer_done));
	CHECK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
}

static void scene_profiler(void)
{
	bool is_first = strcmp(argument, "first") == 0;
	CUdeviceptr memory;

	if (is_first)
		profile_begin();
	open_context();
	launch(20000, 5);
	CHECK(cuStreamSynchronize(stream));
	if (!is_first)
		profile_begin();
	launch(30000, 7);
	CHECK(cuMemAlloc_v2(&memory, 64) || cuMemsetD8Async(memory, 0, 64, stream));
	CHECK(cuStreamSynchronize(stream));
	CHECK(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
	printf("%d\n", kernels_heard);
}

/* The simulator runs no kernel, so one that spins until the host sets a flag is one that outlasts
 * the program. The host makes the calls that it might before it sets the flag. */
static void scene_spinning_graph(void)
{
	CUgraphExec executable;
	CUstream other;
	CUgraph graph;
	CUevent event;

	open_context();
	CHECK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING) || cuEventCreate(&event, 0));
	CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	launch(1000, 1);
	launch(HOUR_NS, 2);
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
	for (int i = 0; i < 8; i++) {
		CHECK(cuGraphLaunch(executable, stream) || cuEventRecord(event, stream));
		CHECK(cuStreamQuery(stream) != CUDA_ERROR_NOT_READY);
		usleep(atoi(argument) * 1000 / 8);
	}
	stream = other;
	launch(1000, 3);
	CHECK(cuStreamSynchronize(stream));
	profile_begin();
	puts("the flag is set");
}

static void scene_roctx(void)
{
	void *library = dlopen(argument, RTLD_NOW | RTLD_LOCAL);
	int (*push)(const char *) = dlsym(library, "roctxRangePushA");
	int (*pop)(void) = dlsym(library, "roctxRangePop");
	uint64_t (*start)(const char *) = dlsym(library, "roctxRangeStartA");
	void (*stop)(uint64_t) = dlsym(library, "roctxRangeStop");
	void (*mark)(const char *) = dlsym(library, "roctxMarkA");

	printf("%d ", push("outer"));
	open_context();
	printf("%d ", push("decode"));
	launch(1000, 1);
	printf("%d ", pop());

	uint64_t id = start("request");

	mark("emit");
	stop(id);
	printf("%llx %d ", (unsigned long long)id, pop());
	printf("%d\n", pop());
}

static void scene_recurring_names(void)
{
	void *library = dlopen(argument, RTLD_NOW | RTLD_LOCAL);
	void (*mark)(const char *) = dlsym(library, "roctxMarkA");
	char name[32];

	open_context();
	for (int i = 0; i < 3 * LAYERS; i++) {
		snprintf(name, sizeof(name), "layer %d", i % LAYERS);
		mark(name);
	}
}

static void launch_one(void)
{
	launch(1000, 1);
	__asm__ volatile("");
}

#ifdef __x86_64__
/* Generated code has no unwind table, and may not even be readable. */
static void scene_generated_code(void)
{
	/* push %rax; call *%rdi; pop %rax; ret */
	static const uint8_t code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	open_context();
	memcpy(page, code, sizeof(code));
	CHECK(mprotect(page, 4096, PROT_EXEC));
	((void (*)(void (*)(void)))page)(launch_one);
}

/* Its table has an instruction that DWARF does not. */
void call_with_bad_table(void (*function)(void));
__asm__(".text\n.type call_with_bad_table, @function\ncall_with_bad_table:\n.cfi_startproc\n"
	".cfi_escape 0x3f\npush %rax\ncall *%rdi\npop %rax\nret\n.cfi_endproc\n");

static void scene_bad_table(void)
{
	open_context();
	call_with_bad_table(launch_one);
}
#endif

static void scene_page_faults(void)
{
	size_t bytes = 4096 * (size_t)atoi(argument);
	char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, bytes, MADV_NOHUGEPAGE);
	open_context();
	usleep(200000);
	launch_one();
	memset(pages, 1, bytes);
	launch_one();
	usleep(200000);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{"profiler", scene_profiler},
		{"spinning-graph", scene_spinning_graph},
		{"roctx", scene_roctx},
		{"recurring-names", scene_recurring_names},
		{"page-faults", scene_page_faults},
#ifdef __x86_64__
		{"generated-code", scene_generated_code},
		{"bad-table", scene_bad_table},
#endif
		{0},
	};

	argument = argc > 2 ? argv[2] : "";
	scene_play(scenes, argv[1]);
	return 0;
}
