/* The launches of a made-up decode step. Their signatures follow llama.cpp's: pointers among
 * integers, and a struct of optional pointers. */
#pragma once

#include <stdbool.h>

#include "empty.h"

#define STEP_LAUNCHES (32 * 12)
#define STEP_BLOCK ((struct dim3){32, 4, 1})
#define TENSOR_BYTES (UINT64_C(16) << 20)

struct launch {
	struct empty_kernel *kernel;
	struct dim3 grid;
	void *arguments[EMPTY_MOST_PARAMETERS];
	uint64_t values[EMPTY_MOST_PARAMETERS + 3];
};

struct step {
	void *stream;
	uint64_t weights, activations;
	struct launch launches[STEP_LAUNCHES];
};

/* Makes its stream and its memory with HIP, or else with the CUDA driver. */
void step_init(struct step *step, bool hip);
