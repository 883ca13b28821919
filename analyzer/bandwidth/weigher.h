/* The bytes of weights that a step reads. */
#pragma once

#include "bandwidth/lineage.h"

/* Below this coverage, the bytes are a lower bound. */
#define COVERAGE_MIN 0.95

struct weighing {
	struct figure bytes;  /* an amount */
	double pointed_bytes; /* with all experts; 0 if the step shows no sweep over weights */
	/* The lesser of: launches whose arguments were read; resident bytes that any step used */
	double coverage;
	GHashTable *launches; /* launch_weight_key() -> its bytes, where those are known */
};

struct weigher {
	struct memory *memory;
	struct lineage lineage;
	GArray *used_bytes;	       /* uint64_t by weight id: the most that any step read */
	GHashTable *weighings;	       /* by the shape of a step */
	GPtrArray *devices;	       /* that held the weights of any step so far */
	const struct weighing *latest; /* one of those, or NULL */
	void *latest_shape;
	bool any_made;
};

/* Adds to `devices`, which stays the caller's. */
void weigher_init(struct weigher *weigher, struct memory *memory, GPtrArray *devices);
void weigher_clear(struct weigher *weigher);

/* Frees its weighings, if there are too many. */
void weigher_forget(struct weigher *weigher);
/* The result holds until then. NULL for a window that is no step. */
const struct weighing *weigher_weigh(struct weigher *weigher, const struct window *step);

/* Equal for launches that read the same weights. */
static inline uint64_t launch_weight_key(const struct launch *launch)
{
	return hash_mix((uintptr_t)launch->kernel,
			launch->weight_count ? ~launch->weight[0] : launch->operands);
}

/* What one of the step's launches reads; 0 if that is not known. `weighing` may be NULL. */
static inline uint64_t weighing_launch_bytes(const struct weighing *weighing,
					     const struct launch *launch)
{
	return weighing ? GPOINTER_TO_SIZE(g_hash_table_lookup(
				  weighing->launches, GSIZE_TO_POINTER(launch_weight_key(launch))))
			: 0;
}
