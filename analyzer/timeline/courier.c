#include "timeline/courier.h"

#include <string.h>

#include "read/record-copy.h"
#include "timeline/bounds.h"

#define HELD_LIMIT_BYTES (4 << 20)

struct courier {
	op_sink *take_op;
	record_sink *take_record;
	void *data;
	bool threaded;
	GThread *thread; /* of the batch that is under way; else NULL */
	const struct node *first, *end;
	GQueue held; /* records that came while it was */
	size_t held_bytes;
};

struct courier *courier_new(op_sink *take_op, record_sink *take_record, void *data)
{
	struct courier *courier = g_new(struct courier, 1);

	*courier = (struct courier){.take_op = take_op, .take_record = take_record, .data = data};
	return courier;
}

void courier_free(struct courier *courier)
{
	courier_wait(courier);
	g_queue_clear_full(&courier->held, g_free);
	g_free(courier);
}

void courier_allow_thread(struct courier *courier)
{
	courier->threaded = true;
}

void courier_wait(struct courier *courier)
{
	g_clear_pointer(&courier->thread, g_thread_join);
}

static void deliver_held(struct courier *courier)
{
	courier_wait(courier);
	for (struct record *record; (record = g_queue_pop_head(&courier->held)); g_free(record))
		courier->take_record(courier->data, record);
	courier->held_bytes = 0;
}

static void *deliver_batch(void *data)
{
	const struct courier *courier = data;
	const struct node *end = courier->end;
	op_sink *take_op = courier->take_op;
	void *taker = courier->data;

	for (const struct node *node = courier->first; node < end; node++) {
		if (end - node > PREFETCH_NODES)
			node_prefetch(node + PREFETCH_NODES, false);
		take_op(taker, &node->op);
	}
	return NULL;
}

static void start_batch(struct courier *courier, const struct node *first, const struct node *end,
			bool threaded)
{
	deliver_held(courier);
	courier->first = first;
	courier->end = end;
	courier->thread = threaded ? g_thread_try_new(NULL, deliver_batch, courier, NULL) : NULL;
	if (!courier->thread)
		deliver_batch(courier);
}

void courier_send_ops(struct courier *courier, const struct node *first, const struct node *end)
{
	start_batch(courier, first, end, courier->threaded);
}

void courier_deliver_ops(struct courier *courier, const struct node *first, const struct node *end)
{
	start_batch(courier, first, end, false);
}

void courier_send_record(struct courier *courier, const struct record *record)
{
	if (!courier->thread || courier->held_bytes > HELD_LIMIT_BYTES) {
		deliver_held(courier);
		courier->take_record(courier->data, record);
		return;
	}
	g_queue_push_tail(&courier->held, record_copy(record));
	courier->held_bytes +=
		sizeof(*record) + strlen(record->text) +
		(RECORD_FIELDS + record->field_count + record->pointer_count) * sizeof(uint64_t);
}
