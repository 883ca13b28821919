#pragma once

#include <stdint.h>

/* Moves CLOCK_MONOTONIC forward to `ns`, for every thread of the process; never back. */
void simclock_advance_to(int64_t ns);
