/* What a pass's launches show, whatever it copies. Passes of one shape share it. */
#pragma once

#include "steps/census.h"
#include "steps/motif.h"
#include "steps/pass.h"
#include "steps/rows.h"

/* The head keeps every processor busy. */
#define HEAD_MIN_BLOCKS 32
/* An encoder's tail: the end of the last layer, a norm, pooling and a classifier. */
#define POOL_LAUNCHES 4

/* How likely a launch's place makes it the norm that opens a layer, which runs a block a token. */
enum place {
	PLACE_NONE,
	PLACE_EARLY,	     /* one of the layer's first */
	PLACE_EDGE,	     /* the layers' last, or next to them */
	PLACE_FIRST,	     /* the layer's very first */
	PLACE_AT_WEIGHT = 5, /* at the layer's first weight */
};

struct grid {
	uint32_t kernel;
	uint32_t rows; /* its blocks if it has one dimension, else 0 */
	uint32_t x, blocks;
	uint8_t place; /* enum place */
	bool replayed;
	bool in_layers; /* and not just next to them */
};

struct anatomy {
	uint64_t shape;
	struct motif motif;
	struct census census;
	/* struct grid: before the layers, in them (each once), and from them to the result */
	GArray *lead, *layers, *tail;
	uint32_t widest; /* the index in the tail of its largest launch, or of the head if that is
			    later */
	uint32_t low_blocks;  /* a quarter of the layers' launches have no more; 0 if not known */
	uint32_t middle_rows; /* their median flat grid */
	uint32_t closing_kernel; /* the last launch of the kernel that opens the layers, */
	uint32_t closing_rows;	 /* when only output rows may be left */

	/* Ordinals among the ops that launch */
	uint32_t own_first; /* after the drafts for it */
	uint32_t layers_first;
	uint32_t after_head; /* how many come */

	uint32_t least_weight, greatest_weight; /* the same for a model's passes; 0 if not known */
	uint32_t final_weight; /* likewise the last that it comes to: the head's, if it has one */
	uint32_t weights;
	bool opaque;	  /* some launch's pointers are not known */
	bool sweeps;	  /* it goes once through weights, layer after layer */
	bool weighs_tail; /* and one of them is read after the layers */
	bool revisits;	  /* it comes back to them, as a solver or a backward pass does */
	bool lopsided;	  /* it has a second run of layers, of other kernels */
	bool uneven;	  /* its layers differ in size, as passes do that were not told apart */
	bool replayed;	  /* graphs ran some of its layers' kernels */
	bool one_graph;	  /* one launch ran all its layers */
	bool unsure_of_graphs; /* a trace with no calls may not tell that graphs ran it */
	bool sealed;	       /* and that graph's nodes are not known */
	bool copies_inside;    /* to or from the host, amid its layers */
	bool drafts;	       /* a layer runs apart from the others, beyond a sampler */
};

struct anatomy *anatomy_ref(struct anatomy *anatomy);
void anatomy_unref(struct anatomy *anatomy);

/* The index of the op with that ordinal. */
size_t anatomy_op(const struct pass *pass, uint32_t ordinal);
/* The index of the op that ends the forward pass. */
size_t anatomy_head(const struct anatomy *anatomy, const struct pass *pass);

/* Whether it computes only indices before its layers, as decoding does. */
bool anatomy_leads_narrowly(const struct anatomy *anatomy, uint64_t rows);

/* Whether its layers run the kernel. */
bool anatomy_repeats(const struct anatomy *anatomy, uint32_t kernel);

/* Whether small kernels of their own come before its layers, so that it is seen from its start. */
bool anatomy_prepares_inputs(const struct anatomy *anatomy);

/* A pipeline's earlier stages have no head, and what they read back is no result. */
bool anatomy_lacks_head(const struct anatomy *anatomy);

/* Whether all that follows the layers is like a part of one, as where the last is cut short. */
bool anatomy_ends_in_layer(const struct anatomy *anatomy);

/* Whether, with the layers' grids hidden, the last launch is too wide to work on ids. */
bool anatomy_ends_wide(const struct anatomy *anatomy);

/* Whether two passes are of one model, as far as their layers or weights tell. */
bool anatomy_is_kin(const struct anatomy *a, const struct anatomy *b);

/* Whether the first's layers have far fewer launches in all than the second's. */
bool anatomy_is_shorter(const struct anatomy *a, const struct anatomy *b);
/* The same, with as many in each layer. */
bool anatomy_is_shallower(const struct anatomy *a, const struct anatomy *b);

bool grids_have_x(const GArray *grids, uint64_t x);
/* The index of the largest flat one from `first` on. */
uint32_t grids_widest(const GArray *grids, size_t first);

static inline const struct grid *grid_at(const GArray *grids, size_t index)
{
	return &g_array_index(grids, struct grid, index);
}
