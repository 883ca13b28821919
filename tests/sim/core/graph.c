/* Graphs as templates: building, copying and reading them. A node owns a deep copy of its work. */

#include "core.h"

/* Gives the launch its own arguments, in the form that the caller used. Without a layout there is
 * nothing to copy. */
static void launch_keep_arguments(struct launch *launch)
{
	const struct entry *entry = launch->entry;
	size_t count = entry->parameters ? entry->parameters->len : 0;

	if (launch->packed) {
		launch->packed = g_memdup2(launch->packed, entry->parameter_bytes);
		return;
	}

	void **arguments = g_malloc(count * sizeof *arguments + entry->parameter_bytes);
	for (size_t i = 0; i < count; i++) {
		const struct parameter *at = &g_array_index(entry->parameters, struct parameter, i);

		arguments[i] = memcpy((char *)(arguments + count) + at->offset,
				      launch->arguments[i], at->size);
	}
	launch->arguments = arguments;
}

static void work_release(const struct work *work)
{
	if (work->type == CU_GRAPH_NODE_TYPE_GRAPH) {
		object_destroy(work->child);
	} else if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
		g_free(work->launch.arguments);
		g_free(work->launch.packed);
		entry_release(work->launch.entry);
	}
}

/* `work` may point into the node's present arguments. */
void node_set_work(struct node *node, const struct work *work)
{
	struct work old = node->work;

	node->work = *work;
	if (work->type == CU_GRAPH_NODE_TYPE_GRAPH) {
		node->work.child = graph_clone(work->child, OBJECT_GRAPH);
	} else if (work->type == CU_GRAPH_NODE_TYPE_KERNEL) {
		struct launch *launch = &node->work.launch;

		g_rc_box_acquire(launch->entry);
		launch_keep_arguments(launch);
		memcpy(node->extra,
		       (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, launch->packed,
				  CU_LAUNCH_PARAM_BUFFER_SIZE, &launch->entry->parameter_bytes,
				  vendor.extra_end},
		       sizeof node->extra);
	}
	work_release(&old);
}

static void node_clear(void *object)
{
	struct node *node = object;

	work_release(&node->work);
	g_ptr_array_unref(node->dependencies);
}

static void graph_clear(void *object)
{
	g_ptr_array_unref(((struct graph *)object)->nodes);
}

struct graph *graph_new(void)
{
	struct graph *graph = object_new(sizeof *graph, OBJECT_GRAPH, NULL, graph_clear);

	graph->nodes = g_ptr_array_new_with_free_func(object_destroy);
	return graph;
}

struct node *graph_append(struct graph *graph, const struct work *work, void *const *dependencies,
			  size_t count)
{
	static uint64_t last_id;
	struct node *node = object_new(sizeof *node, OBJECT_NODE, NULL, node_clear);

	node->graph = graph;
	node->id = ++last_id;
	node->index = graph->nodes->len;
	node->dependencies = g_ptr_array_new();
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(node->dependencies, dependencies[i]);
	node->work.type = CU_GRAPH_NODE_TYPE_EMPTY;
	node_set_work(node, work);
	g_ptr_array_add(graph->nodes, node);
	return node;
}

struct graph *graph_clone(const struct graph *graph, enum object_type type)
{
	struct graph *clone = graph_new();

	clone->object.type = type;
	for (guint i = 0; i < graph->nodes->len; i++) {
		const struct node *node = graph->nodes->pdata[i];

		graph_append(clone, &node->work, node->dependencies->pdata, node->dependencies->len)
			->origin_id = node->id;
	}
	for (guint i = 0; i < clone->nodes->len; i++) {
		GPtrArray *dependencies = ((struct node *)clone->nodes->pdata[i])->dependencies;

		for (guint j = 0; j < dependencies->len; j++)
			dependencies->pdata[j] =
				clone->nodes->pdata[((struct node *)dependencies->pdata[j])->index];
	}
	return clone;
}

static CUresult graph_check_nodes(const struct graph *graph, const CUgraphNode *nodes, size_t count)
{
	REQUIRE(nodes || !count);
	for (size_t i = 0; i < count; i++) {
		FIND(node, node, nodes[i], OBJECT_NODE);
		REQUIRE(node->graph == graph);
	}
	return CUDA_SUCCESS;
}

CUresult graph_add_node(CUgraphNode *out, CUgraph handle, const CUgraphNode *dependencies,
			size_t count, const struct work *work)
{
	FIND(graph, graph, handle, OBJECT_GRAPH);
	TRY(graph_check_nodes(graph, dependencies, count));
	return GIVE(out,
		    (CUgraphNode)graph_append(graph, work, (void *const *)dependencies, count));
}

CUresult graph_add_edges(CUgraph handle, const CUgraphNode *from, const CUgraphNode *to,
			 size_t count)
{
	FIND(graph, graph, handle, OBJECT_GRAPH);
	TRY(graph_check_nodes(graph, from, count));
	TRY(graph_check_nodes(graph, to, count));
	for (size_t i = 0; i < count; i++) {
		GPtrArray *dependencies = ((struct node *)to[i])->dependencies;

		REQUIRE(from[i] != to[i] && !g_ptr_array_find(dependencies, from[i], NULL));
		g_ptr_array_add(dependencies, from[i]);
	}
	return CUDA_SUCCESS;
}

CUresult graph_get_nodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
	REQUIRE(count);
	FIND(graph, graph, handle, OBJECT_GRAPH);
	for (size_t i = 0; nodes && i < *count; i++)
		nodes[i] = i < graph->nodes->len ? graph->nodes->pdata[i] : NULL;
	*count = nodes ? MIN(*count, graph->nodes->len) : graph->nodes->len;
	return CUDA_SUCCESS;
}

CUresult graph_get_edges(CUgraph handle, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
	size_t edges = 0;

	REQUIRE(count && !from == !to);
	FIND(graph, graph, handle, OBJECT_GRAPH);
	for (size_t i = 0; from && i < *count; i++)
		from[i] = to[i] = NULL;
	for (guint i = 0; i < graph->nodes->len; i++) {
		struct node *node = graph->nodes->pdata[i];

		for (guint j = 0; j < node->dependencies->len; j++, edges++) {
			if (from && edges < *count) {
				from[edges] = node->dependencies->pdata[j];
				to[edges] = (CUgraphNode)node;
			}
		}
	}
	*count = from ? MIN(*count, edges) : edges;
	return CUDA_SUCCESS;
}

CUresult node_find(CUgraphNode handle, CUgraphNodeType type, struct node **out)
{
	FIND(node, node, handle, OBJECT_NODE);
	REQUIRE(node->work.type == type);
	*out = node;
	return CUDA_SUCCESS;
}
