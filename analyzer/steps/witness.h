/* The sizes that a pass copies, and what they and its grids bear out. */
#pragma once

#include "steps/anatomy.h"

#define UPLOAD_LIMIT 64
#define MOVE_LIMIT 16

struct witnesses {
	struct anatomy *anatomy; /* a reference */
	/* In words of 4 bytes; other sizes are left out */
	uint32_t uploads[UPLOAD_LIMIT]; /* before the layers */
	uint32_t moves[MOVE_LIMIT];	/* on the device, before or after them */
	uint8_t upload_count, move_count;
	uint64_t output_bytes, first_output_bytes; /* 0 if none, or not known */
	bool several_passes; /* as outputs amid its layers, layers after them or half a graph show
			      */
	uint64_t hash;	     /* of all this */
};

/* Takes over the reference to the anatomy. */
void witnesses_collect(struct witnesses *witnesses, const struct pass *pass,
		       struct anatomy *anatomy);

unsigned witnesses_uploads_of(const struct witnesses *witnesses, uint64_t words);
unsigned witnesses_moves_of(const struct witnesses *witnesses, uint64_t words);

/* Whether a copy has 4 or 8 bytes for each of `rows`. */
bool witnesses_upload_rows(const struct witnesses *witnesses, uint64_t rows);
bool witnesses_move_rows(const struct witnesses *witnesses, uint64_t rows);
bool witnesses_return_rows(const struct witnesses *witnesses, uint64_t rows);

/* Whether uploads have both 4 and 8 bytes for each. */
bool witnesses_upload_both(const struct witnesses *witnesses, uint64_t rows);

/* Whether the indices of that many rows go up beside their ids, as for drafts that are verified. */
bool witnesses_pick_rows(const struct witnesses *witnesses, uint64_t rows);

/* Whether two uploads fit a larger batch, as ids do with their mask or positions. */
bool witnesses_feed_more(const struct witnesses *witnesses, uint64_t rows);

/* An engine that keeps ids in 8 bytes has uploaded a prompt if there are several a sequence. */
bool witnesses_hold_prompt(const struct witnesses *witnesses, uint64_t rows);

/* A loss narrows to one number as a sampler does, from a block for each id and its label. */
bool witnesses_score_more(const struct witnesses *witnesses, uint32_t rows);

/* All that comes back is whether to stop. */
static inline bool witnesses_return_flag(const struct witnesses *witnesses)
{
	return witnesses->first_output_bytes == 1;
}
