/* The median of a cost's latest measurements, which a preempted thread cannot drag about. Any
 * thread may add or read; a race loses a sample at worst. */
#pragma once

#include <stdint.h>

#define GAUGE_SAMPLES 15

struct gauge {
	uint32_t sample_ns[GAUGE_SAMPLES];
	uint32_t count;
	uint32_t median_ns; /* 0 until there are three samples */
};

void gauge_add(struct gauge *gauge, double ns);

/* The median of however few samples there are; 0 if there is none. */
uint32_t gauge_read(const struct gauge *gauge);
