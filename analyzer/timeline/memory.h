/* Follows device memory to tell weights from inputs and scratch.
 *
 * Resident weights are bytes uploaded once, before kernels took their allocation into use. They are
 * cut at every address that a launch points to, and each piece is a weight with an id. Streamed
 * weights pass through a slot that is refilled from one host address after another, and are known
 * by that address. A later upload can show that an earlier one was an input after all, so ask as
 * late as possible. For all else that a launch points to, see operands.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gputap/record.h"
#include "timeline/op.h"

struct memory;
struct courier;
struct device;

struct memory *memory_new(struct courier *courier);
void memory_free(struct memory *memory);

void memory_allocate(struct memory *memory, uint64_t address, uint64_t bytes,
		     struct device *device);
/* `bytes` is 0 for the one allocation at `address`. */
void memory_release(struct memory *memory, uint64_t address, uint64_t bytes);
/* Takes an op of any kind of copy. For an upload it sets the upload id and OP_STREAMED. */
void memory_copy(struct memory *memory, struct op *op, uint64_t to, uint64_t from);
/* Whether a memset clears the whole of an allocation that kernels have used. */
bool memory_is_reset(struct memory *memory, uint64_t address, uint64_t bytes);
/* Notes what a launch, which has its kernel, points to. False if it has more weights than it can
 * hold. `layout` is for memory_refer_again(). */
bool memory_refer(struct memory *memory, struct launch *launch, const struct record *record,
		  uint64_t *layout);
/* Notes the same launch again, if that is sure to come to the same. False if it is not. */
bool memory_refer_again(struct memory *memory, uint64_t layout);
/* Takes a RECORD_OPERANDS, a RECORD_CALL, or the record of a call that was captured. */
void memory_foresee(struct memory *memory, const struct record *record);

bool memory_upload_is_load(const struct memory *memory, uint32_t upload);

struct weight {
	uint64_t bytes; /* 0 if it turned out to be no weight */
	struct device *device;
};

/* Ids are below this. */
uint32_t memory_weight_limit(const struct memory *memory);
bool memory_is_resident(const struct memory *memory, uint32_t id);
struct weight memory_weight(struct memory *memory, uint32_t id);
/* The size that an uploaded weight would have if it were cut only there; 0 for any other. */
uint64_t memory_uncut_bytes(const struct memory *memory, uint32_t id, uint64_t most_bytes);

struct residence {
	uint64_t bytes, used_bytes;
};

/* The resident bytes on the device when this weight was first used, and the sum of `used_bytes[id]`
 * over the weights among them. */
struct residence memory_residence(struct memory *memory, uint32_t id, const uint64_t *used_bytes);
/* Changes whenever an answer of the functions above may have changed. */
uint64_t memory_revision(const struct memory *memory);
