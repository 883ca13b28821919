#include "read/unseen.h"

#include "gputap/order.h"
#include "read/vocabulary.h"

/* No graph of a model's layers is over sooner. */
#define PAUSE_LEAST_NS 20000
/* An op that starts this soon after another was queued behind it. */
#define QUEUED_NS 4000
/* The host takes less to get to a read-back. */
#define READ_BACK_LATE_NS 200000
#define TELLING_PASSES 3

struct pause {
	struct traced_op hold; /* its correlation id is that of the op before it */
	const struct traced_op *next;
};

static int op_compare(const void *first, const void *second)
{
	const struct traced_op *a = first, *b = second;

	return ORDER(a->device, b->device) ?: ORDER(a->start_ns, b->start_ns);
}

static bool goes(const struct traced_op *op, enum direction direction)
{
	return op->type == RECORD_COPY && op->direction == direction;
}

static int64_t end_of(const struct traced_op *op)
{
	return op->start_ns + op->duration_ns;
}

/* Between a result and the next input it is the host that works. */
static GArray *find_pauses(const GArray *all)
{
	GArray *pauses = g_array_new(FALSE, FALSE, sizeof(struct pause));
	g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL); /* the latest of each stream */
	const struct traced_op *last = NULL;			  /* to end */

	for (size_t i = 0; i < all->len; i++) {
		const struct traced_op *op = &g_array_index(all, struct traced_op, i);
		void *stream = traced_op_stream_key(op);
		uint64_t id = GPOINTER_TO_SIZE(g_hash_table_lookup(ids, stream));

		if (last && last->device != op->device)
			last = NULL;
		if (last && last->correlation < op->correlation)
			id = MAX(id, last->correlation);
		if (last && op->start_ns - end_of(last) >= PAUSE_LEAST_NS &&
		    !(goes(last, DIRECTION_READ_BACK) && goes(op, DIRECTION_UPLOAD))) {
			struct traced_op hold = {
				.type = RECORD_HOLD,
				.correlation = id,
				.start_ns = end_of(last),
				.duration_ns = op->start_ns - end_of(last),
				.device = op->device,
				.stream = op->stream,
			};

			g_array_append_vals(pauses, (&(struct pause){hold, op}), 1);
		}
		g_hash_table_insert(ids, stream, GSIZE_TO_POINTER(op->correlation));
		last = !last || end_of(op) > end_of(last) ? op : last;
	}
	return pauses;
}

/* While a graph runs the host queues what follows it. After a pause of the host's own, the device
 * mostly runs one op and falls idle again. */
static bool ends_in_backlog(const struct pause *pause, const struct traced_op *end)
{
	const struct traced_op *next = pause->next;

	if (goes(next, DIRECTION_READ_BACK))
		return pause->hold.duration_ns >= READ_BACK_LATE_NS;
	return next + 1 < end && next[1].start_ns - end_of(next) <= QUEUED_NS;
}

/* Whether most of the idle time up to a read-back ends in a backlog: again and again, or for long.
 */
static bool pauses_show_graphs(const GArray *pauses, const GArray *all)
{
	const struct traced_op *op = (const struct traced_op *)all->data, *end = op + all->len;
	const struct pause *pause = (const struct pause *)pauses->data, *last = pause + pauses->len;
	double busy_ns = 0, hidden_ns = 0, idle_ns = 0, backlog_ns = 0;
	size_t passes = 0;

	for (; op < end; op++) {
		busy_ns += op->duration_ns;
		if (pause < last && pause->next == op) {
			idle_ns += pause->hold.duration_ns;
			backlog_ns += ends_in_backlog(pause, end) ? pause->hold.duration_ns : 0;
			pause++;
		}
		if (op + 1 < end && !goes(op, DIRECTION_READ_BACK))
			continue;
		if (backlog_ns > idle_ns / 2 && backlog_ns >= READ_BACK_LATE_NS) {
			passes++;
			hidden_ns += backlog_ns;
		}
		idle_ns = backlog_ns = 0;
	}
	return passes >= TELLING_PASSES || hidden_ns > busy_ns / 10;
}

static void add_graph_launches(GTree *ids, const GArray *calls)
{
	g_autoptr(GHashTable) types = g_hash_table_new(NULL, NULL); /* by name */

	for (size_t i = 0; i < calls->len; i++) {
		const struct traced_call *call = &g_array_index(calls, struct traced_call, i);
		unsigned type = GPOINTER_TO_UINT(g_hash_table_lookup(types, call->name));

		if (!type) {
			type = vocabulary_call(call->name).type;
			g_hash_table_insert(types, (void *)call->name, GUINT_TO_POINTER(type));
		}
		if (type == RECORD_GRAPH_LAUNCH && !call->flags)
			g_tree_insert(ids, GSIZE_TO_POINTER(call->correlation), NULL);
	}
}

/* Every call takes an id, so any that no op has may be a graph launch's. */
static void add_skipped(GTree *ids, const GArray *pauses)
{
	for (size_t i = 0; i < pauses->len; i++)
		g_tree_insert(ids,
			      GSIZE_TO_POINTER(
				      g_array_index(pauses, struct pause, i).hold.correlation + 1),
			      NULL);
}

static void remove_used(GTree *ids, const GArray *ops)
{
	for (size_t i = 0; i < ops->len && g_tree_nnodes(ids); i++)
		g_tree_remove(
			ids, GSIZE_TO_POINTER(g_array_index(ops, struct traced_op, i).correlation));
}

/* A pause counts if one of the ids lies between those of the ops around it. */
static void add_holds(GArray *ops, const GArray *pauses, GTree *ids)
{
	g_autoptr(GArray) holds = g_array_new(FALSE, FALSE, sizeof(struct traced_op));

	for (size_t i = 0; i < pauses->len; i++) {
		struct pause pause = g_array_index(pauses, struct pause, i);
		GTreeNode *id = g_tree_upper_bound(ids, GSIZE_TO_POINTER(pause.hold.correlation));

		pause.hold.correlation = id ? GPOINTER_TO_SIZE(g_tree_node_key(id)) : UINT64_MAX;
		if (pause.hold.correlation < pause.next->correlation)
			g_array_append_val(holds, pause.hold);
	}
	g_array_append_vals(ops, holds->data, holds->len);
}

void unseen_graphs_add(struct traced_process *process, bool guess)
{
	g_autoptr(GTree) ids = g_tree_new_with_data(tree_key_compare, NULL);

	add_graph_launches(ids, process->calls);
	remove_used(ids, process->ops);
	if (!process->ops->len || (!guess && !g_tree_nnodes(ids)))
		return;
	g_array_sort(process->ops, op_compare);

	g_autoptr(GArray) pauses = find_pauses(process->ops);

	if (guess && pauses->len && pauses_show_graphs(pauses, process->ops)) {
		add_skipped(ids, pauses);
		remove_used(ids, process->ops);
	}
	add_holds(process->ops, pauses, ids);
}
