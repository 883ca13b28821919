#include "engines.h"

#include "inputs.h"

#define GRAPH_MAX_ROWS 256

const char *engine_name(enum engine_kind kind)
{
	static const char *const names[ENGINE_COUNT] = {
		"vllm-v0",	"vllm-v1",   "vllm-v2", "sglang", "tensorrt",
		"transformers", "llama.cpp", "candle",	"plain",
	};

	return names[kind];
}

static enum library pick_library(const struct server *server, GRand *rand)
{
	switch (server->kind) {
	case ENGINE_VLLM_V1:
	case ENGINE_VLLM_V2:
		return ONE_OF(rand, LIBRARY_FUSED, LIBRARY_COMPILED, LIBRARY_COMPILED);
	case ENGINE_TRANSFORMERS:
		return LIBRARY_TORCH;
	case ENGINE_LLAMA_CPP:
	case ENGINE_CANDLE:
		return LIBRARY_GGML;
	case ENGINE_PLAIN:
		return ONE_OF(rand, LIBRARY_BARE, LIBRARY_BARE, LIBRARY_FUSED);
	default:
		return LIBRARY_FUSED;
	}
}

static void pick_schedule(struct server *server, GRand *rand)
{
	enum engine_kind kind = server->kind;
	struct workload *workload = &server->workload;
	bool one_at_a_time = kind == ENGINE_TRANSFORMERS || kind == ENGINE_CANDLE;
	bool separates = kind == ENGINE_VLLM_V0 || kind == ENGINE_SGLANG ||
			 (kind == ENGINE_PLAIN && chance(rand, 30));

	workload->most_sequences = kind == ENGINE_CANDLE ? 1 : MOST_SEQUENCES;
	workload->budget = one_at_a_time || kind == ENGINE_VLLM_V0
				   ? 65536
				   : ONE_OF(rand, 512, 512, 2048, 8192);
	if (chance(rand, 8))
		workload->policy = POLICY_PROMPTS_ONLY;
	else if (one_at_a_time || chance(rand, 35))
		workload->policy = POLICY_BATCHES;
	else
		workload->policy = separates ? POLICY_PROMPTS_FIRST : POLICY_MIXING;
	if (workload->policy == POLICY_PROMPTS_ONLY)
		workload->budget = 65536;
}

static void pick_return_path(struct server *server, GRand *rand)
{
	switch (server->kind) {
	case ENGINE_VLLM_V1:
		server->path = ONE_OF(rand, RETURN_AT_ONCE, RETURN_ON_A_SIDE_STREAM);
		server->id_bytes = server->path == RETURN_AT_ONCE ? ONE_OF(rand, 4, 8) : 4;
		break;
	case ENGINE_VLLM_V2:
		server->path = RETURN_ON_A_SIDE_STREAM;
		break;
	case ENGINE_SGLANG:
	case ENGINE_TENSORRT:
		server->path = ONE_OF(rand, RETURN_AT_ONCE, RETURN_A_STEP_LATE, RETURN_A_STEP_LATE);
		server->id_bytes = ONE_OF(rand, 4, 8);
		break;
	case ENGINE_PLAIN:
		server->path = pick(rand, 0,
				    server->workload.policy == POLICY_BATCHES ? RETURN_AT_THE_END
									      : RETURN_ON_A_THREAD);
		server->id_bytes = ONE_OF(rand, 4, 8);
		break;
	default:
		break;
	}
}

static void pick_speculation(struct server *server, GRand *rand)
{
	enum engine_kind kind = server->kind;

	if (server->workload.policy == POLICY_PROMPTS_ONLY || server->path == RETURN_AT_THE_END ||
	    !chance(rand, 15))
		return;
	if (kind == ENGINE_VLLM_V1)
		server->speculation = ONE_OF(rand, SPECULATION_LOOKUP, SPECULATION_LAYER);
	else if (kind == ENGINE_LLAMA_CPP || kind == ENGINE_PLAIN)
		server->speculation = ONE_OF(rand, SPECULATION_LOOKUP, SPECULATION_MODEL);
	if (!server->speculation)
		return;
	server->drafts = pick(rand, 1, 4);
	server->model.layers = MAX(server->model.layers, 12);
	server->draft = server->model;
	server->draft.experts = EXPERTS_NONE;
	server->draft.group = 0;
	server->draft.recurrent = false;
	server->draft.first_weight = network_weights(&server->model) + 1;
	server->draft.layers = server->speculation == SPECULATION_LAYER
				       ? 1
				       : server->model.layers / ONE_OF(rand, 2, 4);
	if (server->speculation == SPECULATION_MODEL)
		server->draft.hidden /= 2;
	if (kind == ENGINE_LLAMA_CPP)
		server->workload = (struct workload){POLICY_BATCHES, server->workload.budget, 1};
}

/* Under a compiled model, newer versions look at the flag a step late. */
static void pick_transformers(struct server *server, GRand *rand)
{
	server->checks_mask = chance(rand, 60);
	server->checks_odds = server->sampler != SAMPLER_GREEDY && chance(rand, 30);
	server->streams = chance(rand, 25);
	if (server->decode_replay && !server->streams && chance(rand, 40))
		server->path = RETURN_A_STEP_LATE;
}

void server_pick(struct server *server, GRand *rand, enum view view)
{
	*server = (struct server){
		.kind = pick(rand, 0, ENGINE_COUNT - 1),
		.sampler = pick(rand, SAMPLER_GREEDY, SAMPLER_TOP_K),
		.id_bytes = 8,
		.starts_cold = chance(rand, 40),
	};

	enum engine_kind kind = server->kind;
	bool pieces = kind == ENGINE_VLLM_V1 || kind == ENGINE_VLLM_V2 || kind == ENGINE_PLAIN;

	network_pick(&server->model, rand, pick_library(server, rand));
	pick_schedule(server, rand);
	pick_return_path(server, rand);
	pick_speculation(server, rand);
	if (kind != ENGINE_CANDLE && server->model.experts <= EXPERTS_FUSED &&
	    chance(rand, kind == ENGINE_TRANSFORMERS ? 35 : 75))
		server->decode_replay = pieces && chance(rand, 40) ? REPLAY_PIECES : REPLAY_WHOLE;
	if (pieces && server->decode_replay && chance(rand, 70))
		server->prompt_replay = REPLAY_PIECES;
	if (kind == ENGINE_CANDLE || (kind == ENGINE_PLAIN && chance(rand, 60)))
		server->sampler = SAMPLER_GREEDY;
	server->prompt_on_device =
		kind == ENGINE_TRANSFORMERS && view >= VIEW_TRACE && chance(rand, 40);
	if (kind == ENGINE_TRANSFORMERS)
		pick_transformers(server, rand);
}

static void over_logits(const struct turn *turn, const char *name, uint32_t rows)
{
	rig_kernel(turn->rig, name,
		   FLAT(blocks_for((uint64_t)rows * turn->server->model.vocabulary, 512)), 0);
}

static void sample(const struct turn *turn, uint32_t rows)
{
	const struct server *server = turn->server;
	struct rig *rig = turn->rig;

	for (int i = 0; i < 6 && server->kind == ENGINE_VLLM_V0; i++)
		turn_upload(turn, rows, i ? 2 : 4);
	if (server->model.library != LIBRARY_BARE)
		over_logits(turn, "logits_to_float", rows);
	for (int i = 0; i < 4 && server->sampler == SAMPLER_SORTING; i++) {
		if (!i)
			rig_kernel(rig, "sort_sums", FLAT(4), 0);
		over_logits(turn, "sort_digit", rows);
	}
	for (int i = 0; i < 4 && server->sampler == SAMPLER_TOP_K; i++) {
		over_logits(turn, "find_kth", rows);
		rig_kernel(rig, "count_within", FLAT((uint64_t)rows * 60), 0);
		rig_kernel(rig, "sum_digits", FLAT(rows), 0);
	}
	if (server->sampler != SAMPLER_GREEDY) {
		over_logits(turn, "mask_logits", rows);
		rig_kernel(rig, "softmax", FLAT(rows), 0);
		if (server->checks_odds)
			turn_ask(turn, "odds_are_valid");
		over_logits(turn, "exponential", rows);
		over_logits(turn, "divide", rows);
	}
	rig_kernel(rig, "argmax",
		   (struct dim){rows, server->model.vocabulary > 100000 && rows < 32 ? 19 : 1, 1},
		   0);
	if (server->kind == ENGINE_TRANSFORMERS) {
		turn_index(turn, "pad_finished");
		rig_kernel(rig, "cat_ids", (struct dim){2ULL * 132, 2, 1}, 0);
		if (server->streams) {
			rig_read_back(rig, 8ULL * rows, MAIN_STREAM);
			rig_sync(rig, MAIN_STREAM);
		}
		turn_index(turn, "is_end");
		turn_index(turn, "max");
	} else if (server->kind != ENGINE_PLAIN && server->kind != ENGINE_CANDLE) {
		turn_index(turn, "store_ids");
	}
}

static uint64_t result_bytes(const struct turn *turn, uint32_t rows)
{
	switch (turn->server->kind) {
	case ENGINE_TENSORRT:
		return 4ULL * 2048;
	case ENGINE_TRANSFORMERS:
		return 1;
	case ENGINE_LLAMA_CPP:
		return 4ULL * rows * turn->server->model.vocabulary;
	case ENGINE_CANDLE:
		return 4;
	default:
		return (uint64_t)rows * turn->server->id_bytes;
	}
}

static void give_result(struct turn *turn, uint32_t rows)
{
	enum return_path path = turn->server->path;
	struct rig *rig = turn->rig;

	if (path == RETURN_AT_THE_END) {
		turn->unread_ids += rows;
		if (!turn->plan->last)
			return;
		rows = turn->unread_ids;
		turn->unread_ids = 0;
	}
	if (path == RETURN_ON_A_THREAD)
		rig_read_back_aside(rig, result_bytes(turn, rows));
	else
		rig_read_back(rig, result_bytes(turn, rows),
			      path == RETURN_ON_A_SIDE_STREAM ? SIDE_STREAM : MAIN_STREAM);
	if (turn->server->kind == ENGINE_VLLM_V2) {
		int64_t earlier_ns = rig->earlier_result_ns;

		rig_read_back(rig, 4ULL * rows, SIDE_STREAM);
		rig->earlier_result_ns = earlier_ns;
		rig_kernel(rig, "post_update", FLAT(rows), 0);
	}
	if (path == RETURN_AT_ONCE || path == RETURN_AT_THE_END)
		rig_sync(rig, MAIN_STREAM);
	else
		rig_sync_earlier(rig);
}

static uint32_t bucket_for(const struct server *server, uint32_t tokens)
{
	if (server->kind == ENGINE_TRANSFORMERS || server->kind == ENGINE_LLAMA_CPP)
		return tokens;
	if (tokens > 8 && server->kind != ENGINE_PLAIN)
		return blocks_for(tokens, 8) * 8;
	return tokens > 1 ? 1U << g_bit_storage(tokens - 1) : 1;
}

static struct batch batch_for(const struct server *server, const struct plan *plan)
{
	uint32_t verified = plan->decodes * (1 + server->drafts);
	bool mutes = server->kind == ENGINE_LLAMA_CPP || server->kind == ENGINE_PLAIN;
	struct batch batch = {
		.tokens = plan->prompt_tokens + verified,
		.sequences = plan->prompts + plan->decodes,
		.outputs = verified + (mutes ? plan->finished : plan->prompts),
		.context = plan->context,
		.has_prompt = plan->prompts,
	};

	if (batch.tokens <= GRAPH_MAX_ROWS)
		batch.replay = plan->prompts ? server->prompt_replay : server->decode_replay;
	batch.rows = batch.replay ? bucket_for(server, batch.tokens) : batch.tokens;
	return batch;
}

/* Returns a stamp from its middle. */
static int64_t forward(const struct turn *turn, const struct network *whole)
{
	const struct server *server = turn->server;
	const struct batch *batch = &turn->batch;
	struct rig *rig = turn->rig;
	struct network model = *whole;
	bool head_in_graph = batch->replay == REPLAY_WHOLE && server->kind >= ENGINE_SGLANG;
	bool has_head =
		batch->outputs && (server->stage == STAGE_WHOLE || server->stage == STAGE_LAST);

	if (server->kind == ENGINE_TRANSFORMERS && batch->replay)
		model.library = LIBRARY_COMPILED;
	if (server->stage >= STAGE_MIDDLE)
		rig_kernel(rig, "send_receive", FLAT(2), 0);
	if (batch->replay)
		rig_graph_begin(rig, network_graph_key(&model, batch, 0));
	if (server->stage < STAGE_MIDDLE)
		network_embed(&model, rig, batch);

	int64_t middle_ns = network_run_layers(&model, rig, batch);

	if (has_head && head_in_graph)
		network_run_head(&model, rig, batch->rows);
	if (batch->replay)
		rig_graph_end(rig);
	if (has_head && !head_in_graph && model.library < LIBRARY_TORCH)
		rig_kernel(rig, "gather", (struct dim){batch->outputs, 2, 1}, 0);
	if (has_head && !head_in_graph)
		network_run_head(&model, rig, batch->outputs);
	if (server->stage == STAGE_FIRST || server->stage == STAGE_MIDDLE)
		rig_kernel(rig, "send_receive", FLAT(2), 0);
	return middle_ns;
}

/* Each pass drafts one token a sequence. A layer's first pass takes in the target's whole batch. */
static void draft(const struct turn *target, uint32_t passes, bool catches_up)
{
	const struct server *server = target->server;

	for (uint32_t i = 0; i < passes; i++) {
		struct turn turn = *target;
		uint32_t sequences = turn.batch.sequences;

		if (i || !catches_up)
			turn.batch =
				(struct batch){sequences,	   sequences, sequences,  sequences,
					       turn.batch.context, false,     REPLAY_NONE};
		turn.batch.replay = REPLAY_NONE;
		turn.batch.rows = turn.batch.tokens;
		if (server->speculation == SPECULATION_MODEL)
			turn_feed(&turn, &server->draft);
		else
			turn_index(&turn, "prepare_draft");
		turn.batch.outputs = MIN(turn.batch.outputs, sequences);
		forward(&turn, &server->draft);
		if (!turn.batch.outputs)
			continue;
		if (server->kind != ENGINE_LLAMA_CPP)
			rig_kernel(turn.rig, "argmax", FLAT(turn.batch.outputs), 0);
		if (server->speculation == SPECULATION_MODEL && server->path == RETURN_AT_ONCE)
			give_result(&turn, turn.batch.outputs);
	}
}

static void finish(struct turn *turn)
{
	const struct server *server = turn->server;
	uint32_t rows = turn->batch.outputs;
	bool drafts_after = server->speculation == SPECULATION_LAYER;

	if (!rows || server->silent || server->stage == STAGE_FIRST ||
	    server->stage == STAGE_MIDDLE)
		return;
	if (server->kind != ENGINE_LLAMA_CPP)
		sample(turn, rows);
	if (server->kind == ENGINE_VLLM_V1 && server->speculation && turn->plan->decodes) {
		rig_kernel(turn->rig, "reject", FLAT(turn->batch.sequences), 0);
		rows = turn->batch.sequences * (1 + server->drafts);
	}
	if (drafts_after && server->path != RETURN_AT_ONCE)
		draft(turn, server->drafts, true);
	give_result(turn, rows);
	if (drafts_after && server->path == RETURN_AT_ONCE) {
		turn_upload(turn, turn->batch.sequences, 4);
		draft(turn, server->drafts, true);
		give_result(turn, turn->batch.sequences * server->drafts);
	}
}

/* What no copy holds, and a graph pads or no kernel runs a block for, is not there to be read. */
static bool hides_tokens(const struct turn *turn)
{
	const struct server *server = turn->server;
	const struct plan *plan = turn->plan;
	bool samples =
		!server->silent && (server->stage == STAGE_WHOLE || server->stage == STAGE_LAST);

	/* Some engines upload the padding too, and only a sampler shows which do. */
	if (!samples && turn->batch.replay == REPLAY_WHOLE)
		return true;
	if (server->kind == ENGINE_VLLM_V2)
		return plan->prompts
			       ? plan->arrived_tokens != turn->batch.tokens && turn->batch.replay
			       : !samples;
	if (server->kind == ENGINE_PLAIN && server->stage >= STAGE_MIDDLE)
		return !samples || plan->prompts;
	if (server->kind == ENGINE_SGLANG || server->kind == ENGINE_VLLM_V0 ||
	    server->kind == ENGINE_TENSORRT)
		return !samples && !plan->prompts;
	return server->prompt_on_device && plan->prompts;
}

void server_run(const struct server *server, struct rig *rig, const GArray *plans)
{
	struct turn turn = {.server = server, .rig = rig};

	rig_load(rig, network_weights(&server->model) + (server->speculation > SPECULATION_LOOKUP
								 ? network_weights(&server->draft)
								 : 0));
	for (size_t i = 0; i < plans->len; i++) {
		const struct plan *plan = turn.plan = &g_array_index(plans, struct plan, i);
		struct truth truth = {.rank = rig->rank,
				      .speculative = server->speculation && !plan->prompts};

		if (plan->after_idle)
			rig_idle(rig, ONE_OF(rig->rand, 3, 50, 900) * 1000000LL);
		rig_host_work(rig, pick(rig->rand, 20000, 300000));
		turn.batch = batch_for(server, plan);
		if (server->speculation == SPECULATION_MODEL && plan->decodes)
			draft(&turn, server->drafts, false);
		truth.first_ns =
			MAX(rig->host_ns, rig->view == VIEW_DEVICE_ONLY ? rig->device_ns : 0);
		turn_feed(&turn, &server->model);
		/* Kernels are compiled and tuned when they are first needed. */
		if (server->starts_cold && i < 2) {
			rig_host_work(rig, 400000000);
			for (int trial = 0; trial < 12; trial++)
				rig_kernel(rig, i ? "tune_decode" : "tune_prompt", FLAT(64), 0);
		}
		truth.middle_ns = forward(&turn, &server->model);
		finish(&turn);
		truth.last_ns = MAX(rig->host_ns, rig->view == VIEW_DEVICE_ONLY ||
								  server->path == RETURN_ON_A_THREAD
							  ? MAX(rig->device_ns, rig->result_ns)
							  : 0);
		truth.phase = !plan->prompts  ? PHASE_DECODE
			      : plan->decodes ? PHASE_MIXED
					      : PHASE_PREFILL;
		truth.tokens = turn.batch.tokens;
		truth.drafts_hidden =
			server->speculation == SPECULATION_LOOKUP && server->kind != ENGINE_VLLM_V1;
		truth.tokens_hidden = hides_tokens(&turn);
		truth.unread = server->silent || server->stage == STAGE_FIRST ||
			       server->stage == STAGE_MIDDLE;
		g_array_append_val(rig->truths, truth);
	}
	rig_sync(rig, MAIN_STREAM);
}
