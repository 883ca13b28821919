#include "read/activity-graph.h"

#include <string.h>

#include "gputap/order.h"
#include "read/record-copy.h"

/* Nodes that are looked at for each activity, on average, before a launch is given up. */
#define MATCH_EFFORT 1024

struct nodes {
	GPtrArray *all; /* struct record */
	bool incomplete;
	size_t expected; /* 0 until it is asked for */
};

struct activity_graphs {
	GHashTable *by_id;
};

struct match {
	GPtrArray *nodes;
	bool *taken;
	size_t first; /* that is not taken */
	size_t effort;
};

static void nodes_free(void *data)
{
	struct nodes *nodes = data;

	g_ptr_array_unref(nodes->all);
	g_free(nodes);
}

struct activity_graphs *activity_graphs_new(void)
{
	struct activity_graphs *graphs = g_new(struct activity_graphs, 1);

	graphs->by_id = g_hash_table_new_full(NULL, NULL, NULL, nodes_free);
	return graphs;
}

void activity_graphs_free(struct activity_graphs *graphs)
{
	g_hash_table_unref(graphs->by_id);
	g_free(graphs);
}

static struct nodes *nodes_of(const struct activity_graphs *graphs, uint64_t id)
{
	return g_hash_table_lookup(graphs->by_id, GSIZE_TO_POINTER(id));
}

static void nodes_set(struct nodes *nodes, const struct record *node)
{
	uint64_t index = node->serial;

	nodes->expected = 0;
	nodes->incomplete |= index > nodes->all->len;
	if (index >= nodes->all->len) {
		g_ptr_array_add(nodes->all, record_copy(node));
		return;
	}
	g_free(nodes->all->pdata[index]);
	nodes->all->pdata[index] = record_copy(node);
}

void activity_graphs_add(struct activity_graphs *graphs, const struct record *record)
{
	const uint64_t *field = record->field;
	struct nodes *nodes;

	if (record->type == RECORD_GRAPH) {
		nodes = g_new0(struct nodes, 1);
		nodes->all = g_ptr_array_new_with_free_func(g_free);
		nodes->incomplete = field[GRAPH_FLAGS] & GRAPH_INCOMPLETE;
		g_hash_table_insert(graphs->by_id, GSIZE_TO_POINTER(field[GRAPH_ID]), nodes);
	} else if (record->type == RECORD_CALL && field[OTHER_PURPOSE] == PURPOSE_GRAPH_DESTROY &&
		   !(field[CALL_FLAGS] & FLAG_FAILED)) {
		g_hash_table_remove(graphs->by_id, GSIZE_TO_POINTER(field[OTHER_GRAPH]));
	} else if (record->type >= RECORD_LAUNCH && record->type <= RECORD_HOLD &&
		   field[CALL_FLAGS] & FLAG_NODE &&
		   (nodes = nodes_of(graphs, field[CALL_STREAM]))) {
		nodes_set(nodes, record);
	}
}

static bool node_runs_on_device(const struct record *node)
{
	const uint64_t *field = node->field;

	if (field[CALL_FLAGS] & FLAG_DISABLED)
		return false;
	if (node->type == RECORD_COPY)
		return field[COPY_BYTES] && field[COPY_DIRECTION] != DIRECTION_ON_HOST;
	return node->type == RECORD_LAUNCH || (node->type == RECORD_MEMSET && field[MEMSET_BYTES]);
}

size_t activity_graphs_expect(struct activity_graphs *graphs, uint64_t id)
{
	struct nodes *nodes = nodes_of(graphs, id);

	if (!nodes || nodes->incomplete)
		return 0;
	for (size_t i = nodes->expected ? nodes->all->len : 0; i < nodes->all->len; i++)
		nodes->expected += node_runs_on_device(nodes->all->pdata[i]);
	return nodes->expected;
}

static bool node_has_grid(const struct record *node, const struct activity *activity)
{
	return node->type == RECORD_LAUNCH && activity->field[ACTIVITY_TYPE] == RECORD_LAUNCH &&
	       memcmp(&node->field[LAUNCH_GRID_X], &activity->field[ACTIVITY_GRID_X],
		      3 * sizeof(uint64_t)) == 0;
}

static bool node_is(const struct record *node, const struct activity *activity)
{
	const uint64_t *field = activity->field;

	if (node->type != field[ACTIVITY_TYPE])
		return false;
	if (node->type == RECORD_COPY)
		return node->field[COPY_BYTES] == field[ACTIVITY_BYTES] &&
		       node->field[COPY_DIRECTION] == field[ACTIVITY_DIRECTION];
	if (node->type == RECORD_MEMSET)
		return node->field[MEMSET_BYTES] == field[ACTIVITY_BYTES];
	return node->field[LAUNCH_KERNEL] == field[ACTIVITY_KERNEL] &&
	       node_has_grid(node, activity);
}

/* An old driver gives the shim no names, and a copy to an array has no size in bytes. */
static bool node_resembles(const struct record *node, const struct activity *activity)
{
	return node->type == RECORD_LAUNCH ? node_has_grid(node, activity)
					   : node->type == activity->field[ACTIVITY_TYPE];
}

/* The driver may run a copy or a memset as a kernel of its own. */
static bool node_may_be_run_by(const struct record *node, const struct activity *activity)
{
	return node->type != RECORD_LAUNCH && activity->field[ACTIVITY_TYPE] == RECORD_LAUNCH;
}

static void match_round(struct match *match, GArray *activities,
			bool (*fits)(const struct record *, const struct activity *))
{
	for (size_t i = 0; i < activities->len; i++) {
		struct activity *activity = &g_array_index(activities, struct activity, i);

		while (match->first < match->nodes->len && match->taken[match->first])
			match->first++;
		for (size_t at = match->first;
		     !activity->node && at < match->nodes->len && match->effort; at++) {
			match->effort--;
			if (match->taken[at] || !fits(match->nodes->pdata[at], activity))
				continue;
			match->taken[at] = true;
			activity->node = match->nodes->pdata[at];
		}
	}
}

static int activity_compare(const void *first, const void *second)
{
	const struct activity *a = first, *b = second;

	return ORDER(a->start_ns, b->start_ns);
}

/* Nodes that are alike run in the order in which the graph lists them, unless they are on branches
 * side by side, and then it matters little which is which. */
bool activity_graphs_match(struct activity_graphs *graphs, uint64_t id, GArray *activities)
{
	GPtrArray *nodes = nodes_of(graphs, id)->all;
	bool *taken = g_new(bool, nodes->len);
	struct match match = {nodes, taken, 0, MATCH_EFFORT * (size_t)activities->len};

	for (size_t i = 0; i < nodes->len; i++)
		taken[i] = !node_runs_on_device(nodes->pdata[i]);
	g_array_sort(activities, activity_compare);
	match_round(&match, activities, node_is);
	match_round(&match, activities, node_resembles);
	match_round(&match, activities, node_may_be_run_by);

	bool whole = !taken || !memchr(taken, false, nodes->len);

	g_free(taken);
	return whole;
}
