/* launcher cost BURSTS | launcher sustain LAUNCHES_PER_S SECONDS
 *
 * Launches the kernels of a made-up decode step through both layers, and prints figures as JSON.
 * The signatures follow llama.cpp's: pointers among integers, and a struct of optional pointers. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "empty.h"

#define KERNELS 48
#define LAYERS 32
#define LAYER_LAUNCHES 12
#define STEP_LAUNCHES (LAYERS * LAYER_LAUNCHES)
#define BURST_STEPS 8
#define TENSOR_BYTES (UINT64_C(16) << 20)

/* w: a weight, a: an activation, 0: a null pointer, l: a long, i: an int, s: the struct */
static const char *const signatures[] = {
	"aaillliwll",	    "aalllliii",   "wa0saiiiiiiiiiii",
	"wa0saiiiiiiiiiii", "aaiiiiaiii0", "aaalllll",
};

struct launch {
	struct empty_kernel *kernel;
	struct dim3 grid;
	void *arguments[EMPTY_MOST_PARAMETERS];
	uint64_t values[EMPTY_MOST_PARAMETERS + 3];
};

static struct empty_kernel kernels[KERNELS];
static struct launch step[STEP_LAUNCHES];
static void *stream;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void launch_make(int index, uint64_t weights, uint64_t activations)
{
	int number = index % KERNELS;
	const char *signature = signatures[number % (sizeof(signatures) / sizeof(*signatures))];
	struct launch *launch = &step[index];
	uint64_t *value = launch->values;

	launch->kernel = &kernels[number];
	launch->grid = (struct dim3){32 << number % 7, 1, 1};
	snprintf(kernels[number].name, sizeof(kernels[number].name), "kernel_%d", number);
	kernels[number].parameter_count = strlen(signature);
	for (int i = 0; signature[i]; i++) {
		char type = signature[i];

		kernels[number].parameter_bytes[i] = type == 's' ? 32 : (type == 'i' ? 4 : 8);
		launch->arguments[i] = value;
		if (type == 'w' || (type == 's' && index % 4 == 0))
			*value = weights + (2 * index + (type == 's')) * TENSOR_BYTES;
		else if (type == 'a')
			*value = activations + 16384 * ((index + i) % 9);
		else if (type == 'l' || type == 'i')
			*value = 4096 + i;
		value += type == 's' ? 4 : 1;
	}
}

static void step_make(void)
{
	uint64_t weights;
	uint64_t activations;
	uint64_t others;

	cuStreamCreate(&stream, STREAM_FLAG_NON_BLOCKING);
	cuMemAlloc_v2(&weights, 2 * STEP_LAUNCHES * TENSOR_BYTES);
	for (int i = 0; i < 30; i++)
		cuMemAlloc_v2(&others, TENSOR_BYTES);
	cuMemAlloc_v2(&activations, TENSOR_BYTES);
	for (int i = 0; i < STEP_LAUNCHES; i++)
		launch_make(i, weights, activations);
}

static void step_run(void)
{
	for (struct launch *launch = step; launch < step + STEP_LAUNCHES; launch++)
		__cudaLaunchKernel(launch->kernel, launch->grid, (struct dim3){32, 4, 1},
				   launch->arguments, 0, stream);
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

/* Bursts of launches take turns with bursts of clock reads and with a rest, in which the writer
 * keeps up: a launch that found the ring full would be cheaper than a recorded one. */
static void measure_cost(size_t bursts)
{
	double *launch_ns = calloc(bursts, sizeof(double));
	double *clock_ns = calloc(bursts, sizeof(double));
	const int count = BURST_STEPS * STEP_LAUNCHES;

	for (size_t burst = 0; burst < bursts; burst++) {
		int64_t begin = now_ns();

		for (int i = 0; i < BURST_STEPS; i++)
			step_run();

		int64_t middle = now_ns();

		for (int i = 1; i < count; i++)
			now_ns();
		clock_ns[burst] = (double)(now_ns() - middle) / count;
		launch_ns[burst] = (double)(middle - begin) / count;
		nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
	}
	printf("{\"launches\": %zu, \"launch_ns\": %.2f, \"clock_ns\": %.2f", bursts * count,
	       median(launch_ns, bursts), median(clock_ns, bursts));
	free(launch_ns);
	free(clock_ns);
}

static void sustain(double launches_per_s, double seconds)
{
	int64_t begin = now_ns();
	long launches = 0;

	for (; launches < launches_per_s * seconds; launches += STEP_LAUNCHES) {
		while (now_ns() - begin < launches / launches_per_s * 1e9)
			;
		step_run();
	}
	printf("{\"launches\": %ld, \"seconds\": %.6f", launches, (now_ns() - begin) / 1e9);
}

static long peak_resident_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = 0;

	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "VmHWM:", 6) == 0)
			kib = strtol(line + 6, NULL, 10);
	if (status)
		fclose(status);
	return kib;
}

int main(int argc, char **argv)
{
	step_make();
	if (argc == 3 && strcmp(argv[1], "cost") == 0 && atoi(argv[2]) > 0) {
		measure_cost(atoi(argv[2]));
	} else if (argc == 4 && strcmp(argv[1], "sustain") == 0) {
		sustain(atof(argv[2]), atof(argv[3]));
	} else {
		fputs("usage: launcher cost BURSTS | launcher sustain LAUNCHES_PER_S SECONDS\n",
		      stderr);
		return 2;
	}
	printf(", \"peak_kib\": %ld}\n", peak_resident_kib());
	return 0;
}
