/* Finds where passes meet in a run of launches that no copy divides.
 *
 * What lies between two passes (a head, a sampler, an embedding, a send) comes once a pass, where
 * the layers' kernels come once a layer. Some models vary every few layers, which looks alike; but
 * such a run ends with a head that came nowhere else in it. */
#pragma once

#include "steps/beats.h"

/* The beats, as uint32_t and in order, before which the run may be cut. To be freed. `fed` says
 * that a whole set of inputs went up before it, as it would before each of several passes. */
GArray *seams_find(const struct beat *beats, size_t count, bool fed);
