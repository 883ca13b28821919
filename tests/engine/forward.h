/* The kernels of one forward pass, from token ids to logits. */
#pragma once

#include "model.h"

/* Decode attention works on whole blocks of this many positions. */
#define CONTEXT_BLOCK 256

struct pass {
	bool is_prefill;
	bool has_outputs; /* for the last token of each sequence */
	size_t length;	  /* new tokens a sequence */
	size_t context;	  /* positions attended to, the new ones included */
};

struct forward {
	struct worker *worker;
	struct model model;
	/* Inputs and output, on the device */
	void *ids;	 /* 4 bytes a token */
	void *positions; /* 8 bytes a token */
	void *logits;	 /* 4 bytes a word of the vocabulary, for each sequence */

	char *kv_cache;
	size_t kv_bytes_per_layer;
	void *residual, *normed, *q, *k, *v, *attended, *projected, *gate, *up, *activated;
};

void forward_init(struct forward *forward, struct worker *worker, size_t most_tokens);
void forward_run(struct forward *forward, const struct pass *pass);
