#include "step.h"

#include <stdio.h>
#include <string.h>

#define KERNELS 48

/* w: a weight, a: an activation, 0: a null pointer, l: a long, i: an int, s: the struct */
static const char *const signatures[] = {
	"aaillliwll",	    "aalllliii",   "wa0saiiiiiiiiiii",
	"wa0saiiiiiiiiiii", "aaiiiiaiii0", "aaalllll",
};

static struct empty_kernel kernels[KERNELS];

static void launch_make(struct step *step, int index)
{
	int number = index % KERNELS;
	const char *signature = signatures[number % (sizeof(signatures) / sizeof(*signatures))];
	struct launch *launch = &step->launches[index];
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
			*value = step->weights + (2 * index + (type == 's')) * TENSOR_BYTES;
		else if (type == 'a')
			*value = step->activations + 16384 * ((index + i) % 9);
		else if (type == 'l' || type == 'i')
			*value = 4096 + i;
		value += type == 's' ? 4 : 1;
	}
}

void step_init(struct step *step, bool hip)
{
	int (*allocate)(uint64_t *, size_t) = hip ? hipMalloc : cuMemAlloc_v2;
	uint64_t others;

	(hip ? hipStreamCreateWithFlags : cuStreamCreate)(&step->stream, STREAM_FLAG_NON_BLOCKING);
	allocate(&step->weights, 2 * STEP_LAUNCHES * TENSOR_BYTES);
	for (int i = 0; i < 30; i++)
		allocate(&others, TENSOR_BYTES);
	allocate(&step->activations, TENSOR_BYTES);
	for (int i = 0; i < STEP_LAUNCHES; i++)
		launch_make(step, i);
}
