#pragma once

#include "recorder/vendor.h"

/* A graph's nodes, each after those that it depends on and otherwise in the library's order, which
 * is that of their creation. The caller frees the list. NULL if the graph cannot be read. */
void **graph_order_read(const struct vendor_api *vendor, void *graph, size_t *count);
