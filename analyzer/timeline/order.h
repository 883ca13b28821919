/* Holds the latest ops with the order that streams, events and syncs put them in, until enough is
 * known to time them. */
#pragma once

#include "timeline/catalog.h"
#include "timeline/courier.h"
#include "timeline/lanes.h"

struct order;

struct order *order_new(struct courier *courier);
void order_free(struct order *order);

/* Appends a copy of the op, to `stream` unless that is NULL. `handle` names the event of a record
 * or a wait, or is a mark's serial. */
void order_add(struct order *order, const struct op *op, struct stream *stream, uint64_t handle);
/* The same, for a kernel with no flags. */
void order_add_kernel(struct order *order, const struct op *op, struct stream *stream);

/* The host has seen work finished. `call` is the sync or the successful poll. */
void order_sync_stream(struct order *order, const struct op *call, struct stream *stream);
void order_sync_event(struct order *order, const struct op *call, uint64_t handle);
void order_sync_context(struct order *order, const struct op *call, struct context *context);

/* False if the mark has had to go on without its time. */
bool order_time_mark(struct order *order, uint64_t serial, int64_t device_ns, int64_t seen_ns);

/* Passes on the ops that later records will say no more about; all of them at the end. */
void order_advance(struct order *order);
void order_finish(struct order *order);
