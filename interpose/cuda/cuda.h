/* The CUDA adapter. */
#pragma once

#include "hook/describe.h"
#include "recorder/vendor.h"

extern const struct vendor_api cuda_vendor;

/* 0 if the driver will not say. */
int cuda_driver_version(void);
bool cuda_driver_gives_names(void);
void *cuda_context_of_green(void *green);

/* `text` may be NULL, and so may the answer. Both keep errno. */
void cuda_name_note(const void *handle, const char *text);
const char *cuda_name_noted(const void *handle);

/* Pure, so that the usual launch, which has no use for the answer, does not ask. */
bool cuda_launch_may_overlap(const struct handle_config *config) __attribute__((pure));

struct op_copy cuda_copy_of_3d(const struct cuda_copy_3d *copy);
struct op_launch cuda_launch_of_node(const struct cuda_kernel_node *node);
struct op_launch cuda_launch_of_node_v2(const struct cuda_kernel_node *node);

/* Fills `op` in and returns it. */
const struct op *cuda_op_of_node(const struct cuda_node *node, struct op *op);

/* What the runtime knows of a host stub: its name, and the driver's handle. Either may be NULL. */
const char *cuda_symbol_describe(const void *symbol, void **function);
