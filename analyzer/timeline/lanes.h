/* Tells apart engines and ranks that share a process. A lane is a set of threads and streams that
 * launches tie together, and waits within one context. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "map/word-map.h"

struct context;

struct lanes {
	GArray *parents;
	struct word_map threads;	   /* that have launched kernels -> member */
	struct word_map contexts;	   /* -> the member that launched there last */
	GArray *streams;		   /* stream index -> member */
	uint64_t merges;		   /* of two lanes */
	uint32_t last_thread, last_lane;   /* the latest answer, until something is tied */
	uint32_t tied_thread, tied_stream; /* by the latest launch */
};

#define NO_STREAM UINT32_MAX

void lanes_init(struct lanes *lanes);
void lanes_clear(struct lanes *lanes);

void lanes_tie_streams(struct lanes *lanes, uint32_t a, uint32_t b);

void lanes_tie_other_launch(struct lanes *lanes, uint32_t thread, uint32_t stream,
			    struct context *context);
uint32_t lanes_look_up(struct lanes *lanes, uint32_t thread);

/* Thread 0 is one that a trace does not name: its launches tie only a context's streams. */
static inline void lanes_tie_launch(struct lanes *lanes, uint32_t thread, uint32_t stream,
				    struct context *context)
{
	if (thread != lanes->tied_thread || stream != lanes->tied_stream)
		lanes_tie_other_launch(lanes, thread, stream, context);
}

/* 0 if it has launched nothing. Any other answer holds until the next merge. */
static inline uint32_t lanes_of_thread(struct lanes *lanes, uint32_t thread)
{
	if (lanes->last_lane && thread == lanes->last_thread)
		return lanes->last_lane;
	return lanes_look_up(lanes, thread);
}

/* A launching thread's lane, else the stream's, else its context's, else 0. */
uint32_t lanes_find(struct lanes *lanes, uint32_t thread, uint32_t stream, struct context *context);
