/* Takes batches and records from the timeline's thread through two stages: the timing, then the
 * analyses. One batch may be timed while the last is analysed and the next is made. Helper threads
 * take whichever stage has work, and so does the timeline's thread where it would otherwise wait.
 *
 * A stage takes the batches in order, on one thread at a time. That thread owns the batch and the
 * stage's state, and reads the catalog, the memory and launched graphs. The timeline's thread calls
 * courier_wait() before it changes anything of those that another can see. So the results are those
 * of one thread. */
#pragma once

#include "gputap/record.h"
#include "timeline/op.h"

struct op_batch;

struct recipient {
	/* Takes over the references of its own ops. The catalog and the memory may change before
	 * the next. */
	void (*take_batch)(void *data, const struct op_batch *batch);
	/* Each record that is no call and no mark, between batches, ahead of the ops around it. */
	void (*take_record)(void *data, const struct record *record);
	void *data;
};

struct courier;
struct timing;

struct courier *courier_new(struct timing *timing, struct recipient recipient);
void courier_free(struct courier *courier);

/* Until this is called, there is no other thread, and the process may fork. */
void courier_allow_threads(struct courier *courier);

/* An empty batch, which is the caller's to send or to g_free(). */
struct op_batch *courier_make_batch(struct courier *courier);
void courier_send_batch(struct courier *courier, struct op_batch *batch);
/* The same, but all that was sent has been taken when it returns. */
void courier_deliver_batch(struct courier *courier, struct op_batch *batch);
void courier_send_record(struct courier *courier, const struct record *record);

/* Returns once no batch is under way. */
void courier_wait(struct courier *courier);
