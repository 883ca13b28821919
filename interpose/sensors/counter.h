/* Follows a hardware counter of energy through wraps and resets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct counter {
	double uj_per_unit;
	uint64_t modulus; /* 0 if not known; it then has 32 or 64 bits */

	bool is_read;
	uint64_t raw;
	int64_t moved_ns;
	uint64_t uj; /* modulo 2^64; the first reading, and all that it has risen by since */
};

enum counter_move { COUNTER_STILL, COUNTER_ROSE, COUNTER_BROKE };

enum counter_move counter_take(struct counter *counter, uint64_t raw, int64_t now_ns);
