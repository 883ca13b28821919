/* Counts the tokens that enter a pass, from sizes alone.
 *
 * Token ids, positions and cache slots go up as 4 or 8 bytes a token, and each layer opens with a
 * norm that runs one block a token. A count needs both kinds of witness, or uploads of both widths,
 * and has to beat every other reading. */
#pragma once

#include "steps/census.h"
#include "steps/pass.h"

struct testimony {
	uint32_t tokens; /* 0 if not known */
	bool layered;
	bool firm;			 /* three witnesses of different kinds agree */
	const struct kernel *row_kernel; /* runs a block a token; NULL if none was found */
	uint32_t last_rows; /* its grid the last time, when only output rows may be left */
};

struct witness {
	struct census census;
	GArray *sizes;
	const struct kernel *row_kernel; /* from an earlier pass */
	uint64_t last_shape;
	struct testimony last;
};

void witness_init(struct witness *witness);
void witness_clear(struct witness *witness);

/* The pass must be framed, and have a body. */
struct testimony witness_examine(struct witness *witness, const struct pass *pass);
