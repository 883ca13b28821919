/* The HIP adapter. */
#pragma once

#include "hook/describe.h"
#include "recorder/vendor.h"

extern const struct vendor_api hip_vendor;

/* Layouts and numbers that depend on the library's version */
int hip_memory_type(int type);
struct op_copy hip_copy_of_3d(const void *copy);
struct op_memory hip_memset_of_node(const union hip_memset_node *node);

struct op_launch hip_launch_of_node(const struct hip_kernel_node *node);

/* Fills `op` in and returns it. */
const struct op *hip_op_of_node(const struct hip_node *node, struct op *op);
