/* How a library above the driver reaches it. CUDA's go through dlopen and cuGetProcAddress. HIP's
 * has a private copy of the driver linked in, none of which is exported. */
#pragma once

#include <cuda.h>

struct driver {
#define SIM_CALL(name, abi, version, ...) CUresult (*name##abi)(__VA_ARGS__);
#define SIM_TWIN(name, abi, version, twin, ...) CUresult (*name##abi)(__VA_ARGS__);
#include "sim/driver_calls.h"
};

/* They differ in what stream 0 means. Valid once link_open has succeeded. */
extern struct driver driver_legacy, driver_per_thread;

/* These return the runtime's error codes. */
int link_open(void);
/* Also makes sure that the thread has a current context, by default its device's primary one. */
int link_enter(void);
int link_set_device(int device);
int link_get_device(int *device);
int link_primary_context(CUcontext *context, int device);
