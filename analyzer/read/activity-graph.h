/* Tells which node of a graph each of a launch's activities was. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "gputap/record.h"

struct activity {
	int64_t start_ns, length_ns;
	uint64_t field[ACTIVITY_BYTES + 1];
	const struct record *node; /* set by activity_graphs_match(); NULL if it is none */
};

struct activity_graphs;

struct activity_graphs *activity_graphs_new(void);
void activity_graphs_free(struct activity_graphs *graphs);

/* Takes each record in order, and keeps the graphs and their nodes. */
void activity_graphs_add(struct activity_graphs *graphs, const struct record *record);

/* The fewest activities that a launch of the graph has; 0 if that is not known. */
size_t activity_graphs_expect(struct activity_graphs *graphs, uint64_t id);

/* Sorts the activities by their starts, and gives each its node. False if a node has none. */
bool activity_graphs_match(struct activity_graphs *graphs, uint64_t id, GArray *activities);
