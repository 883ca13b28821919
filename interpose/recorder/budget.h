/* Rations marks. Credit comes with the passing of time, and each mark is paid for at its measured
 * cost. When credit is short, marking goes on and off in whole stretches. Marks that are too dear
 * for that go around single stalls, picked at random. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the order in which they give way, last first. */
enum mark_purpose {
	MARK_RESULT, /* between kernels and a read-back */
	MARK_EDGE,   /* any other change in the kind of work */
	MARK_LOAD,   /* an edge among copies that no kernel follows, as when a model is loaded */
	MARK_FIRST_SAMPLE, /* a pair around a launch of a shape that has had none */
	MARK_SAMPLE,	   /* a pair around any other launch */
	/* While marks are dear, pairs take the place of edges */
	MARK_STALL, /* around a wait or a large copy that kernels follow */
	MARK_SIDE,  /* likewise on a stream without kernels */
	MARK_FREE,  /* paid for already */
};

void budget_start(void);

/* Pays for a mark, or for both of a sample's, if that is allowed now. */
bool budget_spend(enum mark_purpose purpose, uint64_t now_ticks);

/* Pays for the overlap of two kernels that a mark has come between. */
void budget_note_lost_overlap(void);

/* Whether marks cost so much that a run of them would change the stalls that it times. */
bool budget_is_dear(void);

/* Time in which the device had no work earns nothing. */
void budget_note_idle(uint64_t from_ticks, uint64_t to_ticks);

/* Stretches end at read-backs. */
void budget_note_read_back(void);

void budget_set_host_cost(uint32_t ns);
void budget_set_device_cost(uint32_t ns);

/* Uniform in [0, 1). `state` is not 0. */
static inline double random_next(uint64_t *state)
{
	*state ^= *state << 13;
	*state ^= *state >> 7;
	*state ^= *state << 17;
	return (double)(*state >> 11) / (double)(UINT64_C(1) << 53);
}
