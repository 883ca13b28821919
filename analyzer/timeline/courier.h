/* Takes ops and records from the timeline to the analyses, which may work through a batch of ops on
 * a second thread while the timeline makes the next.
 *
 * While a batch is under way, that thread owns the batch and the analyses' state, and reads the
 * catalog, the memory and launched graphs. The timeline's thread calls courier_wait() before it
 * changes anything of those that an analysis can see. So the results are those of one thread. */
#pragma once

#include "gputap/record.h"
#include "timeline/op.h"

/* Takes over the op's references. */
typedef void op_sink(void *data, const struct op *op);
/* Takes each record that is no call and no mark, between batches, ahead of the ops around it. */
typedef void record_sink(void *data, const struct record *record);

struct courier;
struct node;

struct courier *courier_new(op_sink *take_op, record_sink *take_record, void *data);
void courier_free(struct courier *courier);

/* Until this is called, there is no second thread, and the process may fork. */
void courier_allow_thread(struct courier *courier);

/* The nodes must stay as they are until the next batch is sent, or courier_wait() has returned. */
void courier_send_ops(struct courier *courier, const struct node *first, const struct node *end);
/* The same, but they have all been taken when it returns. */
void courier_deliver_ops(struct courier *courier, const struct node *first, const struct node *end);
void courier_send_record(struct courier *courier, const struct record *record);

/* Returns once no batch is under way. */
void courier_wait(struct courier *courier);
