#include "timeline/graph.h"

#include "timeline/catalog.h"

struct graph *graph_new(uint64_t version, size_t expected_nodes)
{
	struct graph *graph = g_new0(struct graph, 1);

	graph->references = 1;
	graph->version = version;
	graph->nodes = g_array_sized_new(FALSE, FALSE, sizeof(struct op), expected_nodes);
	graph->weights = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), expected_nodes);
	return graph;
}

struct graph *graph_ref(struct graph *graph)
{
	g_atomic_int_inc(&graph->references);
	return graph;
}

void graph_unref(void *data)
{
	struct graph *graph = data;

	if (!g_atomic_int_dec_and_test(&graph->references))
		return;
	g_array_unref(graph->nodes);
	g_array_unref(graph->weights);
	g_free(graph);
}

struct graph *graph_set_node(struct graph *graph, uint64_t index, const struct op *node,
			     uint64_t version)
{
	if (graph->launched) {
		struct graph *copy = graph_new(version, graph->nodes->len);

		g_array_append_vals(copy->nodes, graph->nodes->data, graph->nodes->len);
		copy->incomplete = graph->incomplete;
		graph_unref(graph);
		graph = copy;
	}
	if (index < graph->nodes->len) {
		g_array_index(graph->nodes, struct op, index) = *node;
	} else {
		graph->incomplete |= index > graph->nodes->len;
		g_array_append_vals(graph->nodes, node, 1);
	}
	return graph;
}

void graph_seal(struct graph *graph)
{
	graph->launched = true;
	graph->outline = hash_mix(1, graph->incomplete);
	for (size_t i = 0; i < graph->nodes->len; i++) {
		const struct op *node = &g_array_index(graph->nodes, struct op, i);
		size_t count;
		const uint32_t *weights = op_weights(node, &count);

		if (node->kind == OP_KERNEL) {
			graph->shape = hash_mix(graph->shape, op_shape(node));
			graph->reading = hash_mix(graph->reading, op_reading(node, false));
			graph->listing = hash_mix(graph->listing, op_reading(node, true));
			graph->first_kernel =
				graph->kernels ? graph->first_kernel : node->launch.kernel;
			graph->hides_waits |= kernel_waits(node->launch.kernel);
		}
		graph->outline =
			hash_mix(graph->outline + node->kind + node->flags,
				 node->kind == OP_KERNEL ? op_outline(node) : node->copy.bytes);
		graph->kernels += node->kind == OP_KERNEL;
		graph->uploads += op_is_plain_upload(node);
		graph->large_copies += op_crosses_link(node) && node->copy.bytes > SMALL_COPY_BYTES;
		graph->read_backs += node->kind == OP_READ_BACK;
		g_array_append_vals(graph->weights, weights, count);
	}
}

void ops_release(const struct op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (ops[i].kind == OP_GRAPH && ops[i].graph)
			graph_unref(ops[i].graph);
}
