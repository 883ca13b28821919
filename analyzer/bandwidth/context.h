/* Follows the length of each live sequence, from the tokens that enter the steps. */
#pragma once

#include "bandwidth/amount.h"
#include "model/model.h"
#include "steps/window.h"

#define UNCOUNTED "the steps do not show the length of the context; give --context"

struct sequences {
	GArray *lengths;      /* double, NAN if not known; the oldest first */
	double prompt_tokens; /* that belong to no sequence yet */
	bool from_start;      /* the record began before the model was loaded */
	bool are_over;	      /* with the latest window */
	bool ended;	      /* the latest step wiped or closed something */

	/* A mask over the cache bounds the context, where the engine uploads one. */
	uint32_t cell_bytes, prompt_cell_bytes; /* as decode and prefill show them; else 0 */
	double low, high; /* of the length in the latest step; NAN if there is no bound */

	/* A count can miss a restart that stays within the mask. */
	bool is_sure; /* it began with a prompt, or where the mask grew */
	double cells; /* of the latest step's mask; 0 if that was no step of this sequence */
	size_t uploads, usual_uploads; /* since that step's launches, and ahead of them */
	double pending_tokens; /* the ranges of the steps since the count was last borne out, summed
				*/
	double doubted_tokens; /* and of those whose count never was */
};

void sequences_init(struct sequences *sequences);
void sequences_clear(struct sequences *sequences);

/* Takes each window. */
void sequences_add(struct sequences *sequences, const struct window *window);

/* By how many tokens the lengths of all steps so far may be out together. */
static inline double sequences_doubt(const struct sequences *sequences)
{
	return sequences->doubted_tokens + (sequences->is_sure ? 0 : sequences->pending_tokens);
}

/* The mean length in the latest step, as an amount. */
struct figure sequences_context(const struct sequences *sequences, const struct window *step);
/* What attention reads for them. */
struct figure sequences_cache_bytes(const struct sequences *sequences,
				    const struct model_cache *cache);

/* The same for one sequence of a given length. */
struct figure cache_bytes(const struct model_cache *cache, struct figure tokens);
