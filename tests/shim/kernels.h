/* The kernels of the test programs, for the simulator. */
#pragma once

#include <stdint.h>

/* Passed as a scalar and put in payloads; it must reach no file. */
#define SECRET UINT64_C(0x5345435245543432)

struct fused {
	uint64_t secret;
	const void *gate;
	uint32_t small[2];
};

static const char kernels_ptx[] =
	".version 6.3\n.target sm_50\n.address_size 64\n"
	"// sim: ns_param=0\n"
	".visible .entry work(.param .u64 ns, .param .u64 in, .param .u32 n,\n"
	"\t.param .align 8 .b8 fused[24], .param .u64 out)\n{\n\tret;\n}\n"
	".visible .entry narrow(.param .u32 n, .param .u64 out, .param .align 4 .b8 sizes[12])\n"
	"{\n\tret;\n}\n"
	".visible .entry mapped(.param .u64 out, .param .align 64 .b8 map[128])\n{\n\tret;\n}\n";

/* The parameters of `work`, as they lie in an `extra` buffer. */
struct work {
	uint64_t ns;
	const void *in;
	uint32_t n;
	struct fused fused;
	const void *out;
};

#define WORK_ARGUMENTS(w) ((void *[]){&(w).ns, &(w).in, &(w).n, &(w).fused, &(w).out})
