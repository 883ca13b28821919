/* Finds the launch that a copy held up, for the arrow between them. */
#pragma once

#include "steps/window.h"

/* How far past the copy it is looked for, in ops. */
#define HELD_REACH 4096

/* The first launch of the held kernel, or of a graph, that cannot have begun before the copy ended;
 * or NULL. `*first` counts the ops that were over before the copy: start it at 0, and ask about a
 * window's copies in order of time. */
static inline const struct op *held_launch(const struct window *window, size_t *first,
					   const struct op *copy)
{
	const struct op *ops = window->ops;

	while (*first < window->op_count && ops[*first].end_ns <= copy->start_ns)
		++*first;
	for (size_t i = *first; copy->copy.held && i < MIN(window->op_count, *first + HELD_REACH);
	     i++)
		if (op_launches(&ops[i]) && ops[i].call_begin_ns >= copy->call_begin_ns &&
		    ops[i].start_high_ns >= copy->end_low_ns &&
		    (ops[i].kind == OP_GRAPH || ops[i].launch.kernel == copy->copy.held))
			return &ops[i];
	return NULL;
}
