/* What launches of one shape take, from those that were timed, and how often a window has each. A
 * shape is a kernel with its grid, or a graph, on one stream and in one phase. */
#pragma once

#include "steps/window.h"
#include "timeline/catalog.h"

struct shape {
	uint64_t key;
	const struct kernel *kernel; /* NULL for a graph, a memset or a copy */
	uint32_t stream;
	uint16_t device;
	bool waits, hides_waits; /* a collective or a spin; a graph that holds one */
	uint32_t samples;
	double mean_ns;	 /* of the latest samples */
	double brief_ns; /* of that, the part from those that are only an upper bound */

	/* In the current window */
	uint32_t calls, timed; /* a brief one is not */
	uint32_t launches;     /* the calls that the host made one by one */
	double timed_ns;
	double bound_ns; /* that the others can have taken, while there is no sample */
	double host_ns;	 /* from the return of the launch before each to its own */
};

struct shapes {
	struct shape *slots; /* open addressing */
	size_t capacity, count;
	struct shape **used; /* in the current window; there is room for all */
	size_t used_count;
	struct shape *counted; /* copies, as each window of a group left them */
	size_t counted_capacity;
};

/* The shapes of one window. */
struct shape_list {
	const struct shape *all;
	size_t count;
	/* Of the launches after a decode step's forward pass; NAN if one has never been timed */
	double sampling_ns;
};

void shapes_init(struct shapes *shapes);
void shapes_clear(struct shapes *shapes);

/* Gives each window its list, which holds until the next call. */
void shapes_count(struct shapes *shapes, const struct window *windows, size_t count,
		  struct shape_list *lists);

/* The device time of the window's launches of that shape; NAN if it has never been timed. */
double shape_time_ns(const struct shape *shape);
/* The part of that which they may not have taken. */
double shape_doubt_ns(const struct shape *shape);
