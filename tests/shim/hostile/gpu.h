/* The GPU work of the hostile hosts. A call that fails ends the process, unless it returns a
 * status. */
#pragma once

#include <cuda.h>

/* What one thread works with. */
struct lane {
	CUstream stream;
	CUdeviceptr device;
	long *pinned;
};

/* Opens the primary context, also after a reset, and makes it current. */
void gpu_open(void);
void gpu_enter(void);

struct lane lane_new(void);
int lane_launch(const struct lane *lane);

/* Sends a number to the device, launches, and returns the number as it comes back. */
long lane_step(const struct lane *lane, long number);

/* Those that have returned with no error, in this process. */
long gpu_launches(void);

/* So many steps on a lane of their own, from any thread. Returns the sum of their numbers. */
long gpu_work(long steps);
