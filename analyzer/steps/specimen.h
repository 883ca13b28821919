/* One pass on the anatomist's table, and its grids with their places. */
#pragma once

#include "steps/anatomy.h"

/* The norm is among a layer's first few kernels. */
#define OPENING_KERNELS 3
/* Grids are taken from this many layers, and from so many launches around them. */
#define SAMPLED_LAYERS 8
#define GRID_LIMIT 96

struct specimen {
	const struct pass *pass;
	const struct beat *beats;
	const struct pair *pairs;
	const uint32_t *counts;
	size_t count, kernel_limit;
	size_t first, end;     /* of the layers */
	size_t layer_launches; /* a kernel of theirs has so many at the least */
};

/* struct grid: those of the beats from `first` to before `end`. */
GArray *specimen_grids(const struct specimen *specimen, size_t first, size_t end);

/* Sets the anatomy's `layers`, and what follows from them. Its motif is known. */
void specimen_list_layers(const struct specimen *specimen, struct anatomy *anatomy);
