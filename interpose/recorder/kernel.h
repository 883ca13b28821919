/* Kernels: their ids, and where in their parameters a pointer could be. */
#pragma once

#include "recorder/table.h"
#include "recorder/thread.h"
#include "recorder/vendor.h"

/* CUDA allows 32,764 bytes of parameters, and HIP fewer. */
#define MOST_PARAMETER_BYTES 32768

/* An aligned eight bytes of a parameter that could hold a pointer. */
struct kernel_word {
	uint16_t parameter;
	uint16_t offset;	/* in the parameter */
	uint16_t packed_offset; /* in an `extra` buffer */
	uint32_t hint;		/* for memory_is_on_device() */
};

/* Never freed. Only `epoch` and the hints change once it is in the table. */
struct kernel {
	uint32_t id;
	uint32_t epoch;
	uint32_t word_count;
	bool opaque;
	struct kernel *replaced;
	struct kernel_word word[];
};

struct kernels {
	struct table by_handle;
	uint32_t epoch; /* rises when a handle may have come to mean another kernel */
};

extern struct kernels kernels __attribute__((visibility("hidden")));

/* NULL unless the kernel is known. Never calls the library. */
static ALWAYS_INLINE struct kernel *kernel_find(const void *function)
{
	struct kernel *kernel = table_find(&kernels.by_handle, function);

	return likely(kernel && shared_load(kernel->epoch) == shared_load(kernels.epoch)) ? kernel
											  : NULL;
}

/* Asks the library about a kernel that it has accepted, and defines it. NULL if that failed. */
struct kernel *kernel_learn(struct thread *thread, const struct vendor_api *vendor,
			    const struct op *launch);

/* The id of a kernel's name, which is defined if need be. 0 if the ring was full. */
uint32_t kernel_name_define(struct thread *thread, const char *name);

static inline void kernels_doubt(void)
{
	shared_add(kernels.epoch, 1);
}

/* For the child of a fork. */
void kernels_forget(void);
