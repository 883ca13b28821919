/* A fresh context for each test of the driver, with two non-blocking streams and some memory. */
#pragma once

#include <cuda.h>

#include "fixture.h"

#define BUFFER_BYTES (1 << 20)

struct gpu {
	CUcontext context;
	CUmodule module;
	CUfunction wait;
	CUstream a, b;
	CUevent event;
	CUdeviceptr device;
	char *pinned;
};

#define GPU_TEST(name) static void name(struct gpu *gpu, G_GNUC_UNUSED const void *data)
#define GPU_ADD(name) g_test_add("/" #name, struct gpu, NULL, gpu_open, name, gpu_close)

void gpu_open(struct gpu *gpu, const void *data);
void gpu_close(struct gpu *gpu, const void *data);
CUresult gpu_launch(const struct gpu *gpu, CUstream stream, int64_t hours);
/* Waits for everything, and returns fixture_hours_passed. */
int gpu_drain(void);
