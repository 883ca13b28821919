/* Turns judged passes into windows that follow one another with no gap in time, and no op left out.
 */
#pragma once

#include "steps/candidate.h"
#include "steps/op-pool.h"

struct tiler {
	window_sink *sink;
	void *data;
	struct op_pool *pool;
	struct window windows[WINDOW_GROUP]; /* that the sink has not had */
	size_t window_count;
	struct op_list *spent;	/* a chain of the lists that hold their ops */
	struct op_list *drafts; /* their ops, with the references, for the next step */
	size_t drafts_burden;

	bool started;
	int64_t cursor_ns; /* the end of the last window */
	bool cursor_sharp;
	bool chained;  /* that window was a step, and nothing was set up after it */
	bool dangling; /* it was a pass with no output and no phase, or what a log has of one */
};

void tiler_init(struct tiler *tiler, struct op_pool *pool, window_sink *sink, void *data);
void tiler_clear(struct tiler *tiler);

/* Comes first for every pass. Returns its first op after any weights, for one of the next three. */
size_t tiler_add_load(struct tiler *tiler, const struct pass *pass);

/* `window` has the step's phase and counts, and its own first call and result for edges. */
void tiler_add_step(struct tiler *tiler, const struct candidate *step, size_t first,
		    struct window window);
/* Takes the ops out of the pass; false if too many drafts wait already. */
bool tiler_add_draft(struct tiler *tiler, struct pass *pass, size_t first);
/* `may_be_cut` says that the log can have started amid the pass. */
void tiler_add_other(struct tiler *tiler, const struct pass *pass, size_t first, bool may_be_cut);

/* Comes last for every pass. The list goes to the pool once the sink has had its windows. */
void tiler_spend(struct tiler *tiler, struct op_list *ops);
/* Gives the sink all windows so far. */
void tiler_flush(struct tiler *tiler);

/* No step verifies the drafts that wait. */
void tiler_end_drafts(struct tiler *tiler);
