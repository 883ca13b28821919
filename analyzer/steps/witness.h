/* Counts the tokens that enter a pass, from sizes alone.
 *
 * Token ids, positions and cache slots go up as 4 or 8 bytes a token, and each layer opens with a
 * norm that runs one block a token. A count needs both kinds of witness, or uploads of both widths,
 * and has to beat every other reading. */
#pragma once

#include "steps/census.h"
#include "steps/pass.h"
#include "timeline/memory.h"

struct testimony {
	uint32_t tokens; /* 0 if not known */
	bool layered;
	bool firm;			  /* three witnesses of different kinds agree */
	const struct kernel *row_kernel;  /* runs a block a token; NULL if none was found */
	const struct kernel *grid_kernel; /* the one whose grid bore the count out, if any */
	bool opaque;			  /* some launch's pointers are not known */
	bool sweeps;			  /* it goes once through weights, layer after layer */
	uint32_t last_rows; /* its grid the last time, when only output rows may be left */
};

struct witness {
	const struct memory *memory;
	struct census census;
	GArray *sizes;
	const struct kernel *row_kernel; /* from an earlier pass */
	uint64_t last_shape;
	struct testimony last;
};

void witness_init(struct witness *witness, const struct memory *memory);
void witness_clear(struct witness *witness);

/* The pass must be framed, and have a body. */
struct testimony witness_examine(struct witness *witness, const struct pass *pass);

/* Whether the grid that bore out a pass's count is a constant of its kernel, which matched an
 * upload by chance. `other` is a pass of another count. */
bool testimony_is_chance(const struct testimony *testimony, const struct pass *pass,
			 const struct pass *other);
