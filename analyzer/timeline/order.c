#include "timeline/order.h"

#include <malloc.h>
#include <string.h>

#include "timeline/graph.h"
#include "timeline/waiters.h"

/* The window: ops already passed on but still linked to, then those held, of which the newest wait
 * for their syncs. It grows only while marks are unread. */
#define HISTORY_NODES 2048
#define LOOKAHEAD_NODES 6144
#define STRIDE_NODES 32768
#define WINDOW_LIMIT_NODES 524288
/* Room that is never used costs nothing, whereas each move leaves a hole in the heap. The last step
 * holds the limit and a stride. */
#define FIRST_CAPACITY_NODES 2816
#define GROWTH 4
/* A window with more room gets no spare, so its ops are analysed on the timeline's thread. */
#define SPARE_LIMIT_NODES (FIRST_CAPACITY_NODES * GROWTH * GROWTH * GROWTH)
/* A node is fetched this far ahead of its first use: the other thread may have had it last. */
#define CLAIM_NODES 32

struct order {
	struct courier *courier;
	const struct memory *memory;
	struct node *nodes;
	size_t count, capacity;
	struct node *spare;  /* as large, or NULL; it has the ops that the courier was last sent */
	struct nodes window; /* the same, as they were last resolved */
	size_t passed;	     /* nodes before this one have gone to the courier */
	size_t burden;	     /* op_burden() of the others, roughly */
	size_t advance_at;   /* count */
	uint64_t first;	     /* the number of nodes[0]; numbers start at 1 */
	GHashTable *events;  /* handle -> number of its latest record */
	GHashTable *marks;   /* serial -> number, until its time is read */
	struct lanes lanes;
	int64_t horizon_ns, clock_error_ns;
};

struct order *order_new(struct courier *courier, const struct memory *memory)
{
	struct order *order = g_new0(struct order, 1);

	order->courier = courier;
	order->memory = memory;
	order->first = 1;
	order->advance_at = STRIDE_NODES;
	order->events = g_hash_table_new(NULL, NULL);
	order->marks = g_hash_table_new(NULL, NULL);
	order->window.timed_marks = g_ptr_array_new();
	lanes_init(&order->lanes);
	return order;
}

void order_free(struct order *order)
{
	g_hash_table_unref(order->events);
	g_hash_table_unref(order->marks);
	lanes_clear(&order->lanes);
	g_free(order->nodes);
	g_free(order->spare);
	g_free(order->window.standings);
	g_free(order->window.resolved);
	g_ptr_array_unref(order->window.timed_marks);
	g_free(order);
}

static struct node *node_find(const struct order *order, uint64_t number)
{
	return number >= order->first ? &order->nodes[number - order->first] : NULL;
}

static uint64_t number_lookup(GHashTable *table, uint64_t key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(table, GSIZE_TO_POINTER(key)));
}

static uint32_t distance_to(const struct order *order, uint64_t number)
{
	return number >= order->first ? order->first + order->count - number : 0;
}

static void grow(struct order *order)
{
	courier_wait(order->courier);
	g_clear_pointer(&order->spare, g_free);
	order->capacity = MAX(order->capacity * GROWTH, FIRST_CAPACITY_NODES);
	order->nodes = g_renew(struct node, order->nodes, order->capacity);
	order->window.standings = g_realloc(order->window.standings, order->capacity);
	order->window.resolved = g_renew(struct node *, order->window.resolved, order->capacity);
	/* The two that it replaces would stay resident, as holes in the heap. */
	if (order->capacity > SPARE_LIMIT_NODES)
		malloc_trim(0);
}

G_ALWAYS_INLINE static inline uint64_t node_append(struct order *order, const struct op *op,
						   struct stream *stream, uint64_t cause)
{
	if (G_UNLIKELY(order->count == order->capacity))
		grow(order);

	struct node *node = &order->nodes[order->count];
	uint64_t number = order->first + order->count;
	enum standing standing = stream ? STANDS_SEEN : STANDS_OUTSIDE;

	if (order->count + CLAIM_NODES < order->capacity)
		node_prefetch(node + CLAIM_NODES, true);
	node->op = *op;
	node->context = NULL;
	node->before = node->cause = 0;
	node->done_by_ns = node->wanted_ns = NEVER;
	node->blocked_till_ns = node->clock_error_ns = 0;
	node->has_link = false;
	node->op.stream = NO_STREAM;
	/* A tracer does not say who waited for a copy, so all of its exposed time counts. */
	if (op_crosses_link(op) && op->flags & (OP_PAGEABLE | OP_TRACED))
		node->wanted_ns = op->call_begin_ns;
	if (stream) {
		node->op.stream = stream->index;
		node->op.device = stream->context->device->index;
		node->context = stream->context;
		node->before = distance_to(order, stream->tail);
		node->cause = distance_to(order, cause);
		stream->tail = number;
		if (!stream->unfinished)
			g_ptr_array_add(stream->context->unfinished, stream);
		stream->unfinished = true;
	}
	if (op->kind == OP_KERNEL && !(op->flags & OP_TRACED)) {
		node->op.start_low_ns = op->call_begin_ns;
		standing = node->before == 1 ? STANDS_UNSEEN_NEXT : STANDS_UNSEEN;
	}
	order->window.standings[order->count++] = standing;
	return number;
}

static void add_implied_wait(struct order *order, const struct op *op, struct stream *stream,
			     const struct stream *other)
{
	node_append(order,
		    &(struct op){.kind = OP_WAIT,
				 .flags = OP_NO_CALL,
				 .thread = op->thread,
				 .call_begin_ns = op->call_begin_ns,
				 .call_end_ns = op->call_begin_ns},
		    stream, other->tail);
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
	context->blocking_tail = order->first + order->count;
}

static void stream_set_finished(struct stream *stream)
{
	if (stream->unfinished)
		g_ptr_array_remove_fast(stream->context->unfinished, stream);
	stream->unfinished = false;
}

static void node_seen_done(struct order *order, struct node *node, const struct op *call,
			   bool sole_cause)
{
	order->window.standings[node - order->nodes] = STANDS_SEEN;
	if (sole_cause && call->call_end_ns - call->call_begin_ns > SYNC_SLACK_NS &&
	    node->done_by_ns > call->call_begin_ns)
		node->blocked_till_ns = call->call_end_ns;
	node->done_by_ns = MIN(node->done_by_ns, call->call_end_ns);
	node->wanted_ns = MIN(node->wanted_ns, call->call_begin_ns);
}

void order_add(struct order *order, const struct op *op, struct stream *stream, uint64_t handle)
{
	bool has_event = op->kind == OP_WAIT || op->kind == OP_RECORD;
	uint64_t cause = has_event ? number_lookup(order->events, handle) : 0;

	if (stream && stream->kind != STREAM_NON_BLOCKING)
		add_implied_waits(order, op, stream);

	uint64_t number = node_append(order, op, stream, cause);

	order->horizon_ns = MAX(order->horizon_ns, MAX(op->call_end_ns, op->end_high_ns));
	if (!stream)
		return;
	if (op_burden(op)) {
		order->burden += op_burden(op);
		order->advance_at -= MIN(op_burden(op), order->advance_at);
	}
	if (op_launches(op))
		lanes_tie_launch(&order->lanes, op->thread, stream->index, stream->context);
	else if (op->kind == OP_WAIT && node_find(order, cause) &&
		 node_find(order, cause)->context == stream->context)
		lanes_tie_streams(&order->lanes, stream->index, node_find(order, cause)->op.stream);
	else if (op->kind == OP_RECORD || op->kind == OP_MARK)
		g_hash_table_insert(op->kind == OP_MARK ? order->marks : order->events,
				    GSIZE_TO_POINTER(handle), GSIZE_TO_POINTER(number));
	if (op->flags & OP_BLOCKING) {
		node_seen_done(order, node_find(order, number), op, true);
		stream_set_finished(stream);
	}
}

/* A sync does not cover what other threads submitted while it ran. */
static struct node *node_covered(const struct order *order, uint64_t number, const struct op *call,
				 bool by_event)
{
	struct node *node;

	while ((node = node_find(order, number)) && node->op.thread != call->thread &&
	       node->op.call_end_ns > call->call_begin_ns) {
		uint32_t distance = by_event ? node->cause : node->before;

		if (!distance)
			return NULL;
		number -= distance;
	}
	return node;
}

static void stream_sync(struct order *order, const struct op *call, struct stream *stream,
			bool sole_cause)
{
	struct node *node = node_covered(order, stream->tail, call, false);
	bool whole = node == node_find(order, stream->tail);

	if (node)
		node_seen_done(order, node, call, sole_cause && whole);
	if (whole)
		stream_set_finished(stream);
}

void order_sync_stream(struct order *order, const struct op *call, struct stream *stream)
{
	if (stream->kind == STREAM_LEGACY)
		add_implied_waits(order, call, stream);
	stream_sync(order, call, stream, true);
}

void order_sync_event(struct order *order, const struct op *call, uint64_t handle)
{
	struct node *node = node_covered(order, number_lookup(order->events, handle), call, true);

	if (node)
		node_seen_done(order, node, call, true);
}

void order_sync_context(struct order *order, const struct op *call, struct context *context)
{
	bool sole_cause = context->unfinished->len == 1;

	for (size_t i = context->unfinished->len; i-- > 0;)
		stream_sync(order, call, context->unfinished->pdata[i], sole_cause);
}

void order_time_mark(struct order *order, uint64_t serial, int64_t device_ns, int64_t seen_ns)
{
	struct node *node = node_find(order, number_lookup(order->marks, serial));

	g_hash_table_remove(order->marks, GSIZE_TO_POINTER(serial));
	if (node) {
		node->op.mark.device_ns = device_ns;
		node->done_by_ns = MIN(node->done_by_ns, seen_ns);
	}
}

static void resolve(struct order *order, size_t count)
{
	order->window.first = order->nodes;
	order->window.end = order->nodes + count;

	int64_t error_ns = bounds_resolve(&order->window, order->horizon_ns);

	order->clock_error_ns = MAX(order->clock_error_ns, error_ns);
	waiters_find(&order->window, order->nodes + order->passed);
}

static uint32_t lane_of(struct order *order, const struct node *node)
{
	const struct op *op = &node->op;

	/* A graph launch that a trace only implies goes with its first kernel. */
	if (op->kind == OP_CALL && op->record_type == RECORD_GRAPH_LAUNCH && !op->thread)
		node = MIN(node + 1, order->window.end - 1);
	return lanes_find(&order->lanes, op->thread, node->op.stream, node->context);
}

/* Gives the ops before `end` all that they still lack. */
static void complete(struct order *order, size_t end)
{
	struct node *const *resolved = order->window.resolved;

	resolve(order, MIN(end + LOOKAHEAD_NODES, order->count));
	for (struct node *node = order->nodes + order->passed; node < order->nodes + end; node++) {
		if (order->window.end - node > PREFETCH_NODES)
			node_prefetch(node + PREFETCH_NODES, true);
		if (node->op.kind == OP_KERNEL) {
			while (*resolved < node)
				resolved++;
			if (*resolved != node)
				bounds_fill(&node->op, *resolved);
		}
		if (node->op.kind == OP_UPLOAD &&
		    memory_upload_is_load(order->memory, node->op.copy.upload))
			node->op.flags |= OP_LOAD;
		node->op.lane = lane_of(order, node);
	}
}

static gboolean is_dropped(G_GNUC_UNUSED void *key, void *number, void *data)
{
	return GPOINTER_TO_SIZE(number) < ((const struct order *)data)->first;
}

/* Moves the other nodes to the start of `to`. */
static void drop_oldest(struct order *order, size_t count, struct node *to)
{
	for (size_t i = 0; i < order->window.timed_marks->len; i++) {
		const struct node *node = order->window.timed_marks->pdata[i];

		if (node < order->nodes + count)
			device_clock_forget(&node->context->clock, node->op.mark.device_ns);
	}
	order->count -= count;
	order->passed -= count;
	order->first += count;
	order->nodes = memmove(to, order->nodes + count, order->count * sizeof(*order->nodes));
	memmove(order->window.standings, order->window.standings + count, order->count);
	g_hash_table_foreach_remove(order->events, is_dropped, order);
	g_hash_table_foreach_remove(order->marks, is_dropped, order);
}

static void pass_on(struct order *order, size_t end)
{
	struct node *nodes = order->nodes, *to = nodes;

	complete(order, end);
	if (order->capacity > SPARE_LIMIT_NODES) {
		courier_deliver_ops(order->courier, nodes + order->passed, nodes + end);
	} else {
		courier_send_ops(order->courier, nodes + order->passed, nodes + end);
		to = order->spare ? order->spare : g_new(struct node, order->capacity);
		order->spare = nodes;
	}
	order->passed = end;
	drop_oldest(order, end - MIN(end, HISTORY_NODES), to);
}

/* The index of the oldest held mark whose time is unread, else the count. */
static size_t first_unread_mark(const struct order *order)
{
	size_t first = order->count;
	GHashTableIter iterator;
	void *number;

	g_hash_table_iter_init(&iterator, order->marks);
	while (g_hash_table_iter_next(&iterator, NULL, &number)) {
		size_t index = GPOINTER_TO_SIZE(number) - order->first;

		if (index >= order->passed)
			first = MIN(first, index);
	}
	return first;
}

G_GNUC_NO_INLINE static void advance(struct order *order)
{
	size_t held = order->count - order->passed, load = held + order->burden;
	size_t known =
		order->passed + load < WINDOW_LIMIT_NODES ? first_unread_mark(order) : order->count;
	size_t lookahead = LOOKAHEAD_NODES * held / MAX(load, 1);

	/* Each node is resolved again while it is held, so at least half must leave. */
	if (known > MAX(order->count / 2, order->passed) + lookahead) {
		order->burden = order->burden * (order->count - known + lookahead) / held;
		pass_on(order, known - lookahead);
	}
	order->advance_at = order->count + STRIDE_NODES;
}

void order_advance(struct order *order)
{
	if (order->count >= order->advance_at)
		advance(order);
}

void order_finish(struct order *order)
{
	if (!order->count)
		return;
	complete(order, order->count);
	courier_deliver_ops(order->courier, order->nodes + order->passed,
			    order->nodes + order->count);
}

int64_t order_clock_error_ns(const struct order *order)
{
	return order->clock_error_ns;
}
