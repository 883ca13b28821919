/* How engines drive the GPU around a model's layers: what they upload, replay, sample and read
 * back. */
#pragma once

#include "network.h"
#include "workload.h"

enum engine_kind {
	ENGINE_VLLM_V0, /* pads its inputs on the host, and uploads its sampler's settings */
	ENGINE_VLLM_V1,
	ENGINE_VLLM_V2,	     /* builds its inputs on the device */
	ENGINE_SGLANG,	     /* uploads only prompts */
	ENGINE_TENSORRT,     /* reads back a buffer for the largest batch */
	ENGINE_TRANSFORMERS, /* reads back only whether to stop */
	ENGINE_LLAMA_CPP,    /* uploads embeddings, and reads back logits */
	ENGINE_CANDLE,	     /* uploads ids in one width */
	ENGINE_PLAIN,
	ENGINE_COUNT,
};

enum return_path {
	RETURN_AT_ONCE,
	RETURN_A_STEP_LATE,
	RETURN_ON_A_SIDE_STREAM,
	RETURN_ON_A_THREAD,
	RETURN_AT_THE_END,
};

enum sampler { SAMPLER_GREEDY, SAMPLER_SORTING, SAMPLER_TOP_K };

enum speculation {
	SPECULATION_NONE,
	SPECULATION_LOOKUP, /* drafts with no model */
	SPECULATION_LAYER,  /* with one more layer, after the sampler */
	SPECULATION_MODEL,
};

enum stage { STAGE_WHOLE, STAGE_FIRST, STAGE_MIDDLE, STAGE_LAST };

struct server {
	enum engine_kind kind;
	struct network model, draft;
	struct workload workload;
	enum replay decode_replay, prompt_replay;
	enum return_path path;
	enum sampler sampler;
	enum speculation speculation;
	enum stage stage;
	uint32_t drafts; /* a sequence and a step */
	uint32_t id_bytes;
	bool silent;	       /* a rank that does not sample */
	bool prompt_on_device; /* it went up before the trace began */
	bool starts_cold;
	/* transformers */
	bool checks_mask; /* in every step; newer versions drop a mask that is all ones */
	bool checks_odds; /* as multinomial did before PyTorch made that asynchronous */
	bool streams;	  /* each id goes to a streamer */
};

void server_pick(struct server *server, GRand *rand, enum view view);
const char *engine_name(enum engine_kind kind);

/* Runs the plans as the rig's current rank, and adds their truths. */
void server_run(const struct server *server, struct rig *rig, const GArray *plans);
