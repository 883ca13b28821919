/* One step's calls and device work as bars on tracks, in bounded size. It outlives the ops. */
#pragma once

#include "analysis/engine.h"

/* The page's script has the same list. */
enum bar_kind {
	BAR_KERNEL,
	BAR_COPY,
	BAR_CALL,
	BAR_SYNC_CALL,
};

/* One op, or neighbours that cannot be told apart or are too many to draw. */
struct bar {
	enum bar_kind kind;
	uint32_t track;	  /* the stream of work, or the thread of a call */
	const char *name; /* of its first op */
	uint32_t count;	  /* a graph counts as its kernels */
	uint64_t bytes;
	int64_t from_ns, to_ns;		  /* it lies within these */
	int64_t sure_from_ns, sure_to_ns; /* and surely filled these; may be empty */
};

/* A copy that kept the device idle. */
struct arrow {
	uint32_t copy_track, kernel_track;
	int64_t copy_end_ns, kernel_start_ns;
	int64_t exposed_ns;
};

struct sketch {
	uint64_t index;	      /* of the step in its engine */
	struct window window; /* without its ops */
	struct split split;
	GArray *bars, *arrows;
};

/* Names are kept in `names`, which must outlive the sketch. */
struct sketch *sketch_new(const struct step *step, GStringChunk *names);
void sketch_free(struct sketch *sketch);

static inline int64_t sketch_time_ns(const struct sketch *sketch)
{
	return sketch->window.end_ns - sketch->window.start_ns;
}
