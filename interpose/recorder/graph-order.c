#include "recorder/graph-order.h"
#include "gputap/order.h"

#include <stdlib.h>

#define NO_EDGE SIZE_MAX

struct vertex {
	void *handle;
	size_t first_edge;
	size_t unmet; /* dependencies that are not placed yet */
};

struct edge {
	size_t to;
	size_t next;
};

struct place {
	void *handle;
	size_t index;
};

struct order {
	void **nodes;
	size_t count;
	size_t edge_count;
	struct vertex *vertices;
	struct edge *edges;
	struct place *places; /* sorted by handle */
	void **ends;	      /* every edge's source, then every edge's target */
	size_t *ready;	      /* a heap, with the lowest index on top */
	size_t ready_count;
};

static int place_compare(const void *a, const void *b)
{
	uintptr_t left = (uintptr_t)((const struct place *)a)->handle;
	uintptr_t right = (uintptr_t)((const struct place *)b)->handle;

	return ORDER(left, right);
}

static const struct place *order_find(const struct order *order, void *handle)
{
	return bsearch(&(struct place){.handle = handle}, order->places, order->count,
		       sizeof(struct place), place_compare);
}

static bool order_link(struct order *order)
{
	for (size_t i = 0; i < order->count; i++) {
		order->vertices[i] = (struct vertex){order->nodes[i], NO_EDGE, 0};
		order->places[i] = (struct place){order->nodes[i], i};
	}
	qsort(order->places, order->count, sizeof(struct place), place_compare);
	for (size_t i = 0; i < order->edge_count; i++) {
		const struct place *from = order_find(order, order->ends[i]);
		const struct place *to = order_find(order, order->ends[order->edge_count + i]);

		if (!from || !to)
			return false;
		order->edges[i] = (struct edge){to->index, order->vertices[from->index].first_edge};
		order->vertices[from->index].first_edge = i;
		order->vertices[to->index].unmet++;
	}
	return true;
}

static void ready_push(struct order *order, size_t index)
{
	size_t at = order->ready_count++;

	for (; at > 0 && order->ready[(at - 1) / 2] > index; at = (at - 1) / 2)
		order->ready[at] = order->ready[(at - 1) / 2];
	order->ready[at] = index;
}

static size_t ready_pop(struct order *order)
{
	size_t *heap = order->ready;
	size_t lowest = heap[0];
	size_t moved = heap[--order->ready_count];
	size_t at = 0;

	for (size_t child = 1; child < order->ready_count; child = 2 * at + 1) {
		child += child + 1 < order->ready_count && heap[child + 1] < heap[child];
		if (moved < heap[child])
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = moved;
	return lowest;
}

static bool order_sort(struct order *order)
{
	size_t placed = 0;

	for (size_t i = 0; i < order->count; i++)
		if (!order->vertices[i].unmet)
			ready_push(order, i);
	while (order->ready_count) {
		const struct vertex *vertex = &order->vertices[ready_pop(order)];

		order->nodes[placed++] = vertex->handle;
		for (size_t i = vertex->first_edge; i != NO_EDGE; i = order->edges[i].next)
			if (--order->vertices[order->edges[i].to].unmet == 0)
				ready_push(order, order->edges[i].to);
	}
	return placed == order->count;
}

static bool order_read(struct order *order, const struct vendor_api *vendor, void *graph)
{
	size_t count = order->count;
	size_t edge_count = order->edge_count;

	if (count && VENDOR_CALL(vendor, graph_nodes, graph, order->nodes, &count) != 0)
		return false;
	if (edge_count &&
	    vendor->graph_edges(graph, order->ends, order->ends + edge_count, &edge_count) != 0)
		return false;
	return order_link(order) && order_sort(order);
}

void **graph_order_read(const struct vendor_api *vendor, void *graph, size_t *count)
{
	struct order order = {0};

	if (VENDOR_CALL(vendor, graph_nodes, graph, NULL, &order.count) != 0 ||
	    vendor->graph_edges(graph, NULL, NULL, &order.edge_count) != 0)
		return NULL;
	order.nodes = calloc(order.count + 1, sizeof(*order.nodes));
	order.vertices = calloc(order.count + 1, sizeof(*order.vertices));
	order.places = calloc(order.count + 1, sizeof(*order.places));
	order.ready = calloc(order.count + 1, sizeof(*order.ready));
	order.edges = calloc(order.edge_count + 1, sizeof(*order.edges));
	order.ends = calloc(2 * order.edge_count + 1, sizeof(*order.ends));
	if (!order.nodes || !order.vertices || !order.places || !order.ready || !order.edges ||
	    !order.ends || !order_read(&order, vendor, graph)) {
		free(order.nodes);
		order.nodes = NULL;
	}
	free(order.vertices);
	free(order.places);
	free(order.ready);
	free(order.edges);
	free(order.ends);
	*count = order.count;
	return order.nodes;
}
