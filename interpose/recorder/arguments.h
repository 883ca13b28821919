/* The device pointers among a launch's arguments. Every word is looked at in every launch, since
 * one that is NULL a thousand times may be a weight the next. */
#pragma once

#include "recorder/kernel.h"

struct arguments {
	struct kernel_word *places; /* NULL if any word of the buffer may be a pointer */
	void *const *list;
	const char *buffer; /* used if there is no list */
	uint32_t word_count;
	bool opaque;
};

/* Those in the buffer of a launch's `extra` list, which has `end` at its end. */
struct arguments arguments_locate_packed(struct kernel *kernel, void *const *extra, uintptr_t end);

/* `kernel` may be NULL. */
static ALWAYS_INLINE struct arguments arguments_locate(struct kernel *kernel,
						       const struct vendor_api *vendor,
						       const struct op_launch *launch)
{
	if (unlikely(!launch->arguments && launch->extra))
		return arguments_locate_packed(kernel, launch->extra, vendor->extra_end);
	if (unlikely(!kernel || kernel->opaque || (!launch->arguments && kernel->word_count)))
		return (struct arguments){.opaque = true};
	return (struct arguments){.places = kernel->word,
				  .list = launch->arguments,
				  .word_count = kernel->word_count};
}

static inline uint32_t arguments_most_pointers(const struct arguments *arguments)
{
	return arguments->word_count < RING_MAX_POINTERS ? arguments->word_count
							 : RING_MAX_POINTERS;
}

/* From now on, tensor maps among the arguments are looked up. */
void arguments_expect_tensor_maps(void);

uint32_t arguments_scan_list(struct kernel_word *places, uint32_t count, void *const *list,
			     uint64_t *pointers);
uint32_t arguments_scan_buffer(const struct kernel_word *places, uint32_t count, const char *buffer,
			       uint64_t *pointers);

/* Stores the words that point into device memory, and no other, not even for a moment. */
static ALWAYS_INLINE uint32_t arguments_scan(const struct arguments *arguments, uint64_t *pointers)
{
	if (likely(arguments->list))
		return arguments_scan_list(arguments->places, arguments->word_count,
					   arguments->list, pointers);
	return arguments_scan_buffer(arguments->places, arguments->word_count, arguments->buffer,
				     pointers);
}
