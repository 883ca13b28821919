#include "timeline/order.h"

#include <string.h>

#include "map/word-map.h"
#include "timeline/bounds.h"
#include "timeline/graph.h"

/* A batch waits for the times of its marks, but no more than so many do. */
#define HELD_LIMIT 14
/* One batch at most is sent for so many new nodes, so that the other threads get steady work. */
#define PACE_NODES (BATCH_NODES / 4)
/* A node is fetched this far ahead of its first use: another thread may have had it last. */
#define CLAIM_NODES 32
/* Likewise the entry of a mark, whose serials count up. */
#define CLAIM_MARKS 4

struct order {
	struct courier *courier;
	GPtrArray *held;		 /* batches, oldest first */
	struct op_batch *open;		 /* the last of them */
	uint64_t next;			 /* the number of the next node */
	uint64_t last_copy, last_launch; /* and of the latest copy over a link, and launch */
	uint64_t advance_at;
	size_t unfinished;	/* streams */
	struct word_map events; /* handle -> number of its latest record */
	struct word_map marks;	/* serial -> number, until its time is read */
	uint64_t given_up;	/* marks that were sent with no time, and have had none since */
	struct lanes lanes;
	int64_t horizon_ns;
};

static void open_batch(struct order *order)
{
	order->open = courier_make_batch(order->courier);
	order->open->number = order->next;
	order->open->telling = LOOKAHEAD_NODES;
	order->open->lane_merges = order->lanes.merges;
	g_ptr_array_add(order->held, order->open);
	order->advance_at = order->next;
}

struct order *order_new(struct courier *courier)
{
	struct order *order = g_new0(struct order, 1);

	order->courier = courier;
	order->held = g_ptr_array_new_with_free_func(g_free);
	order->next = 1;
	word_map_init(&order->events);
	word_map_init(&order->marks);
	lanes_init(&order->lanes);
	open_batch(order);
	return order;
}

void order_free(struct order *order)
{
	word_map_clear(&order->events);
	word_map_clear(&order->marks);
	lanes_clear(&order->lanes);
	g_ptr_array_unref(order->held);
	g_free(order);
}

/* The batch that has the node as its own or in its history; NULL if it is gone. */
static inline struct op_batch *batch_of(const struct order *order, uint64_t number)
{
	if (G_LIKELY(number >= order->open->number))
		return order->open;
	for (size_t i = order->held->len; i-- > 0;) {
		struct op_batch *batch = order->held->pdata[i];

		if (number + batch->history >= batch->number)
			return batch;
	}
	return NULL;
}

static size_t batch_index(const struct op_batch *batch, uint64_t number)
{
	return HISTORY_NODES + number - batch->number;
}

static inline struct node *node_find(const struct order *order, uint64_t number)
{
	struct op_batch *batch = batch_of(order, number);

	return batch ? &batch->nodes[batch_index(batch, number)] : NULL;
}

/* Takes the node out of any run, and returns it. */
static struct node *node_single_out(const struct order *order, uint64_t number)
{
	struct op_batch *batch = batch_of(order, number);

	if (!batch)
		return NULL;
	batch->standings[batch_index(batch, number)] = STANDS_SEEN;
	return &batch->nodes[batch_index(batch, number)];
}

static uint32_t distance_to(const struct order *order, uint64_t number)
{
	return number && order->next - number <= UINT32_MAX ? order->next - number : 0;
}

static enum standing standing_in(const struct order *order, const struct op *op,
				 const struct stream *stream)
{
	uint64_t distance = order->next - stream->tail;

	if (op->kind != OP_KERNEL || op->flags & OP_TRACED)
		return STANDS_SEEN;
	return stream->tail > order->last_copy && distance <= UINT8_MAX - STANDS_UNSEEN
		       ? STANDS_UNSEEN + distance
		       : STANDS_UNSEEN;
}

static void stream_set_unfinished(struct order *order, struct stream *stream)
{
	g_ptr_array_add(stream->context->unfinished, stream);
	stream->unfinished = true;
	order->unfinished++;
}

G_ALWAYS_INLINE static inline struct node *node_append(struct order *order, const struct op *op,
						       struct stream *stream)
{
	if (G_UNLIKELY(order->open->count + order->open->burden >= BATCH_NODES))
		open_batch(order);

	struct op_batch *batch = order->open;
	size_t index = HISTORY_NODES + batch->count++;
	struct node *node = &batch->nodes[index];

	node_prefetch(node + CLAIM_NODES, true);
	node->op = *op;
	node->op.lane = lanes_of_thread(&order->lanes, op->thread);
	if (!node->op.lane)
		batch->lacks_lanes = true;
	node->done_by_ns = node->wanted_ns = NEVER;
	node->blocked_till_ns = node->cause = 0;
	if (stream) {
		node->op.stream = stream->index;
		node->op.device = stream->context->device->index;
		node->context = stream->context;
		node->before = distance_to(order, stream->tail);
		batch->standings[index] = standing_in(order, op, stream);
		stream->tail = order->next;
		if (!stream->unfinished)
			stream_set_unfinished(order, stream);
	} else {
		node->op.stream = NO_STREAM;
		node->context = NULL;
		batch->standings[index] = STANDS_ASIDE;
	}
	order->next++;
	return node;
}

static void add_implied_wait(struct order *order, const struct op *op, struct stream *stream,
			     const struct stream *other)
{
	struct op wait = {
		.kind = OP_WAIT,
		.flags = OP_NO_CALL,
		.thread = op->thread,
		.call_begin_ns = op->call_begin_ns,
		.call_end_ns = op->call_begin_ns,
	};
	uint32_t cause = distance_to(order, other->tail);

	node_single_out(order, other->tail);
	node_append(order, &wait, stream)->cause = cause;
}

/* The legacy stream and the blocking ones wait for each other without a call. */
static void wait_for_blocking(struct order *order, const struct op *op, struct stream *legacy)
{
	const struct context *context = legacy->context;
	uint64_t own_tail = legacy->tail;

	for (size_t i = 0; context->blocking_tail > own_tail && i < context->unfinished->len; i++) {
		const struct stream *other = context->unfinished->pdata[i];

		if (other->tail > own_tail && other->kind != STREAM_LEGACY &&
		    other->kind != STREAM_NON_BLOCKING)
			add_implied_wait(order, op, legacy, other);
	}
}

static void add_implied_waits(struct order *order, const struct op *op, struct stream *stream)
{
	struct context *context = stream->context;

	if (stream->kind == STREAM_LEGACY) {
		context->legacy = stream;
		wait_for_blocking(order, op, stream);
		return;
	}
	if (context->legacy && context->legacy->unfinished && context->legacy->tail > stream->tail)
		add_implied_wait(order, op, stream, context->legacy);
	context->blocking_tail = order->next;
}

static void stream_set_finished(struct order *order, struct stream *stream)
{
	struct op_batch *batch = order->open;

	if (!stream->unfinished)
		return;
	g_ptr_array_remove_fast(stream->context->unfinished, stream);
	stream->unfinished = false;
	if (!--order->unfinished && batch->count >= LOOKAHEAD_LEAST_NODES &&
	    order->last_launch >= batch->number)
		batch->telling = MIN(batch->telling, batch->count);
}

static void node_seen_done(struct order *order, uint64_t number, const struct op *call,
			   bool sole_cause)
{
	struct node *node = node_single_out(order, number);

	if (!node)
		return;
	if (sole_cause && call->call_end_ns - call->call_begin_ns > SYNC_SLACK_NS &&
	    node->done_by_ns > call->call_begin_ns)
		node->blocked_till_ns = call->call_end_ns;
	node->done_by_ns = MIN(node->done_by_ns, call->call_end_ns);
	node->wanted_ns = MIN(node->wanted_ns, call->call_begin_ns);
}

/* `change` is 1 or -1. */
static void count_unread(const struct order *order, uint64_t number, int change)
{
	struct op_batch *batch = batch_of(order, number);

	if (!batch || number < batch->number)
		return;
	batch->unread_marks += change;
	if (number - batch->number < LOOKAHEAD_NODES)
		batch->unread_early_marks += change;
}

static void link_event(struct order *order, struct node *node, uint64_t handle)
{
	uint64_t number = order->next - 1, cause = word_map_get(&order->events, handle);
	const struct node *record = node_find(order, cause);

	node->cause = record ? number - cause : 0;
	if (node->op.kind == OP_RECORD)
		word_map_set(&order->events, handle, number);
	else if (record && record->context == node->context)
		lanes_tie_streams(&order->lanes, node->op.stream, record->op.stream);
}

/* Of the latest node, which is in a stream. */
static void note_kind(struct order *order, struct node *node, uint64_t handle)
{
	const struct op *op = &node->op;
	uint64_t number = order->next - 1;

	order->open->burden += op_burden(op);
	if (op_crosses_link(op)) {
		order->last_copy = number;
		/* A tracer does not say who waited for a copy, so all of its exposed time counts.
		 */
		if (op->flags & (OP_PAGEABLE | OP_TRACED))
			node->wanted_ns = op->call_begin_ns;
	} else if (op->kind == OP_WAIT || op->kind == OP_RECORD) {
		link_event(order, node, handle);
	} else if (op->kind == OP_MARK) {
		count_unread(order, word_map_get(&order->marks, handle), -1);
		count_unread(order, number, 1);
		word_map_set(&order->marks, handle, number);
		word_map_prefetch(&order->marks, handle + CLAIM_MARKS);
	}
}

G_ALWAYS_INLINE static inline struct node *add_node(struct order *order, const struct op *op,
						    struct stream *stream)
{
	if (stream && stream->kind != STREAM_NON_BLOCKING)
		add_implied_waits(order, op, stream);
	order->horizon_ns = MAX(order->horizon_ns, MAX(op->call_end_ns, op->end_high_ns));
	if (stream && op_launches(op)) {
		lanes_tie_launch(&order->lanes, op->thread, stream->index, stream->context);
		order->last_launch = order->next;
	}
	return node_append(order, op, stream);
}

__attribute__((nonnull)) void order_add_kernel(struct order *order, const struct op *op,
					       struct stream *stream)
{
	add_node(order, op, stream);
}

void order_add(struct order *order, const struct op *op, struct stream *stream, uint64_t handle)
{
	struct node *node = add_node(order, op, stream);

	if (!stream)
		return;
	note_kind(order, node, handle);
	if (op->flags & OP_BLOCKING) {
		node_seen_done(order, stream->tail, op, true);
		stream_set_finished(order, stream);
	}
}

/* A sync does not cover what other threads submitted while it ran. Returns a number, or 0. */
static uint64_t find_covered(const struct order *order, uint64_t number, const struct op *call,
			     bool by_event)
{
	const struct node *node;

	while ((node = node_find(order, number)) && node->op.thread != call->thread &&
	       node->op.call_end_ns > call->call_begin_ns) {
		uint32_t distance = by_event ? node->cause : node->before;

		if (!distance)
			return 0;
		number -= distance;
	}
	return number;
}

static void stream_sync(struct order *order, const struct op *call, struct stream *stream,
			bool sole_cause)
{
	uint64_t number = find_covered(order, stream->tail, call, false);
	bool whole = number == stream->tail;

	node_seen_done(order, number, call, sole_cause && whole);
	if (whole)
		stream_set_finished(order, stream);
}

void order_sync_stream(struct order *order, const struct op *call, struct stream *stream)
{
	if (stream->kind == STREAM_LEGACY)
		add_implied_waits(order, call, stream);
	stream_sync(order, call, stream, true);
}

void order_sync_event(struct order *order, const struct op *call, uint64_t handle)
{
	uint64_t number = word_map_get(&order->events, handle);

	node_seen_done(order, find_covered(order, number, call, true), call, true);
}

void order_sync_context(struct order *order, const struct op *call, struct context *context)
{
	bool sole_cause = context->unfinished->len == 1;

	for (size_t i = context->unfinished->len; i-- > 0;)
		stream_sync(order, call, context->unfinished->pdata[i], sole_cause);
}

bool order_time_mark(struct order *order, uint64_t serial, int64_t device_ns, int64_t seen_ns)
{
	const struct op_batch *oldest = order->held->pdata[0];
	uint64_t number = word_map_take(&order->marks, serial);
	struct node *node = node_find(order, number);

	word_map_prefetch(&order->marks, serial + CLAIM_MARKS);
	/* A copy in the history of a later batch is too late for the mark's own. */
	if (order->given_up && number < oldest->number) {
		order->given_up--;
		return false;
	}
	count_unread(order, number, -1);
	if (node) {
		node->op.mark.device_ns = device_ns;
		node->done_by_ns = MIN(node->done_by_ns, seen_ns);
	}
	return true;
}

static void set_lanes(struct order *order, struct op_batch *batch)
{
	struct node *end = batch_own(batch) + batch->count;

	if (!batch->lacks_lanes && batch->lane_merges == order->lanes.merges)
		return;
	for (struct node *node = batch_own(batch); node < end; node++) {
		struct op *op = &node->op;
		const struct node *placed = node;

		__builtin_prefetch(node + CLAIM_NODES, 1);
		/* A graph launch that a trace only implies goes with its first kernel. */
		if (!op->thread && op->kind == OP_CALL && op->record_type == RECORD_GRAPH_LAUNCH)
			placed = MIN(node + 1, end + batch->lookahead - 1);
		op->lane =
			lanes_find(&order->lanes, op->thread, placed->op.stream, placed->context);
	}
}

static void copy_nodes(struct op_batch *to, size_t at, const struct op_batch *from, size_t first,
		       size_t count)
{
	memcpy(to->nodes + at, from->nodes + first, count * sizeof(*to->nodes));
	memcpy(to->standings + at, from->standings + first, count);
}

static bool is_still_held(uint64_t number, void *order)
{
	return batch_of(order, number);
}

static void send_oldest(struct order *order)
{
	struct op_batch *batch = g_ptr_array_steal_index(order->held, 0),
			*next = order->held->pdata[0];
	size_t end = HISTORY_NODES + batch->count;

	batch->lookahead = MIN(next->count, next->telling);
	copy_nodes(batch, end, next, HISTORY_NODES, batch->lookahead);
	next->history = MIN(batch->history + batch->count, HISTORY_NODES);
	copy_nodes(next, HISTORY_NODES - next->history, batch, end - next->history, next->history);
	word_map_rebuild(&order->events, is_still_held, order);
	order->given_up += batch->unread_marks;
	if (batch->unread_marks)
		word_map_rebuild(&order->marks, is_still_held, order);
	batch->horizon_ns = order->horizon_ns;
	set_lanes(order, batch);
	courier_send_batch(order->courier, batch);
}

static bool oldest_is_ready(const struct order *order)
{
	if (order->held->len < 2)
		return false;

	const struct op_batch *oldest = order->held->pdata[0], *next = order->held->pdata[1];

	return (next != order->open || next->count >= LOOKAHEAD_NODES) && !oldest->unread_marks &&
	       !next->unread_early_marks;
}

G_GNUC_NO_INLINE static void advance(struct order *order)
{
	if (oldest_is_ready(order))
		send_oldest(order);
	while (order->held->len > HELD_LIMIT)
		send_oldest(order);
	order->advance_at = order->next + PACE_NODES;
}

void order_advance(struct order *order)
{
	if (order->next >= order->advance_at)
		advance(order);
}

void order_finish(struct order *order)
{
	while (order->held->len > 1)
		send_oldest(order);
	order->open->horizon_ns = order->horizon_ns;
	set_lanes(order, order->open);
	courier_deliver_batch(order->courier, g_ptr_array_steal_index(order->held, 0));
}
