/* Types that are the same in CUDA's and HIP's runtimes, names included. */
#pragma once

#include <cuda.h>

typedef struct {
	unsigned x, y, z;
} dim3;

/* What a compiler hands to __cudaRegisterFatBinary or __hipRegisterFatBinary. For the simulator,
 * `image` may be PTX text. */
struct sim_fat_binary {
	unsigned magic, version;
	const void *image, *unused;
};

#define SIM_CUDA_FAT_MAGIC 0x466243b1
#define SIM_HIP_FAT_MAGIC 0x48495046
