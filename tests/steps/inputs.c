#include "inputs.h"

void turn_index(const struct turn *turn, const char *name)
{
	rig_kernel(turn->rig, name, FLAT(blocks_for(turn->batch.sequences, 512)), 0);
}

void turn_ask(const struct turn *turn, const char *name)
{
	turn_index(turn, name);
	rig_read_back(turn->rig, 1, MAIN_STREAM);
	rig_sync(turn->rig, MAIN_STREAM);
}

void turn_upload(const struct turn *turn, uint64_t count, uint64_t each)
{
	rig_upload(turn->rig, count * each, MAIN_STREAM);
}

static void feed_vllm_v0(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	for (int i = 0; i < 3; i++)
		turn_upload(turn, batch->rows, 8);
	turn_upload(turn, batch->has_prompt ? batch->sequences : batch->rows, 4);
	turn_upload(turn, batch->has_prompt ? batch->sequences : batch->rows,
		    batch->has_prompt ? 4 : 2048);
	turn_index(turn, "fill");
	turn_index(turn, "scan");
	turn_upload(turn, batch->sequences, 8);
	for (int i = 0; i < 3 && batch->replay; i++)
		rig_move(turn->rig, 8ULL * batch->rows);
}

/* Recurrent layers' states are looked up group by group. */
static void index_states(const struct turn *turn)
{
	static const char *const names[] = {"sub",    "div",	  "clamp",
					    "arange", "add_long", "gather_long"};

	for (size_t i = 0; i < 3 * G_N_ELEMENTS(names) && turn->server->model.recurrent; i++)
		turn_index(turn, names[i % G_N_ELEMENTS(names)]);
	if (turn->server->model.recurrent)
		turn_upload(turn, turn->batch.sequences + 1, 4);
}

static void feed_vllm_v1(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	for (int i = 0; i < 2 && turn->plan->batch_changed; i++)
		turn_upload(turn, batch->sequences, 4);
	turn_upload(turn, batch->sequences, 4ULL * turn->server->model.hidden / 8);
	turn_upload(turn, batch->tokens, 8);
	turn_upload(turn, MOST_SEQUENCES + 1, 4);
	turn_upload(turn, MOST_SEQUENCES, 4);
	turn_upload(turn, batch->sequences, 1);
	if (turn->server->path != RETURN_AT_ONCE && !turn->plan->batch_changed)
		rig_move(turn->rig, 4ULL * batch->tokens);
	else
		turn_upload(turn, batch->tokens, 4);
	turn_upload(turn, batch->tokens, 8);
	turn_index(turn, "last_indices");
	if (turn->server->speculation && turn->plan->decodes) {
		for (int i = 0; i < 3; i++)
			turn_upload(turn, batch->sequences, 4);
		turn_upload(turn, batch->outputs, 4);
	}
	index_states(turn);
}

static void feed_vllm_v2(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	if (turn->plan->arrived_tokens) {
		turn_upload(turn, turn->plan->arrived_tokens, 4);
		rig_kernel(turn->rig, "apply_write", FLAT(turn->plan->prompts), 0);
	}
	turn_upload(turn, batch->sequences, 4);
	turn_upload(turn, MOST_SEQUENCES + 1, 4);
	if (batch->has_prompt)
		rig_kernel(turn->rig, "prepare_prompts", FLAT(batch->sequences), 0);
	rig_kernel(turn->rig, "prepare_positions", FLAT(batch->sequences + 1), 0);
	rig_kernel(turn->rig, "combine_tokens", FLAT(batch->sequences), 0);
	rig_kernel(turn->rig, "map_slots", (struct dim){1, batch->sequences + 1, 1}, 0);
}

static void feed_sglang(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	if (batch->has_prompt) {
		turn_upload(turn, batch->tokens, turn->server->id_bytes);
		turn_upload(turn, batch->sequences, 8);
		turn_upload(turn, batch->sequences, 8);
		rig_kernel(turn->rig, "write_pool", FLAT(batch->sequences), 0);
		turn_upload(turn, batch->sequences, 4);
		turn_upload(turn, batch->sequences, 4);
	} else if (turn->plan->batch_changed) {
		turn_upload(turn, batch->sequences, 8);
		turn_index(turn, "filter_batch");
	}
	rig_kernel(turn->rig, "resolve_ids", FLAT(blocks_for(batch->tokens, 256)), 0);
	if (batch->replay)
		turn_index(turn, "copy_inputs");
	if (turn->server->model.heads == 16) {
		rig_read_back(turn->rig, 8ULL * batch->sequences, MAIN_STREAM);
		rig_sync(turn->rig, MAIN_STREAM);
	}
	turn_index(turn, "scan");
	rig_kernel(turn->rig, "cache_indices", FLAT(batch->replay ? batch->rows : batch->sequences),
		   0);
	if (turn->server->model.heads == 32)
		turn_upload(turn, 300 + 3 * batch->sequences + turn->plan->context / 16, 16);
}

static void feed_tensorrt(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	if (turn->server->path == RETURN_AT_ONCE || batch->has_prompt)
		turn_upload(turn,
			    turn->server->path == RETURN_AT_ONCE ? batch->tokens
								 : turn->plan->prompt_tokens,
			    4);
	if (turn->server->path != RETURN_AT_ONCE && turn->plan->decodes) {
		turn_upload(turn, turn->plan->decodes, 4);
		turn_index(turn, "gather_ids");
	}
	turn_upload(turn, batch->rows, 4);
	for (int i = 0; i < 3; i++)
		turn_upload(turn, batch->replay ? batch->rows : batch->sequences, 4);
	turn_upload(turn, batch->replay ? batch->rows : batch->sequences, 1024);
}

static void feed_transformers(const struct turn *turn)
{
	const struct batch *batch = &turn->batch;

	for (int i = 0; i < 2 && batch->has_prompt && !turn->server->prompt_on_device; i++)
		turn_upload(turn, batch->tokens, 8);
	if (batch->has_prompt) {
		turn_upload(turn, 1, 8);
		turn_upload(turn, 3, 8);
		turn_ask(turn, "pad_is_end");
		turn_ask(turn, "end_is_negative");
		turn_index(turn, "fill_long");
	}
	turn_index(turn, "cumsum");
	turn_index(turn, "sub_long");
	/* The last column of several sequences' ids is not contiguous, so a kernel clones it. */
	if (batch->has_prompt || batch->sequences == 1)
		rig_move(turn->rig, 8ULL * batch->tokens);
	else
		turn_index(turn, "clone");
	if (batch->replay || !(batch->has_prompt || turn->server->checks_mask))
		return;
	turn_index(turn, "equal");
	turn_ask(turn, "all");
}

static void feed_llama_cpp(const struct turn *turn, const struct network *model)
{
	const uint64_t each[] = {4ULL * model->hidden, 4, 8, 8,
				 1024 * blocks_for(turn->batch.context, 256)};

	rig_sync(turn->rig, MAIN_STREAM);
	for (size_t i = 0; i < G_N_ELEMENTS(each); i++)
		rig_upload(turn->rig, turn->batch.tokens * each[i], SIDE_STREAM);
	if (turn->batch.outputs)
		rig_upload(turn->rig, 4ULL * turn->batch.outputs, SIDE_STREAM);
}

void turn_feed(const struct turn *turn, const struct network *model)
{
	static void (*const feeders[ENGINE_COUNT])(const struct turn *) = {
		feed_vllm_v0, feed_vllm_v1,  feed_vllm_v2,
		feed_sglang,  feed_tensorrt, feed_transformers,
	};
	enum engine_kind kind = turn->server->kind;

	if (feeders[kind]) {
		feeders[kind](turn);
	} else if (kind == ENGINE_LLAMA_CPP) {
		feed_llama_cpp(turn, model);
	} else if (kind == ENGINE_CANDLE) {
		turn_upload(turn, turn->batch.tokens, 4);
		rig_kernel(turn->rig, "select",
			   FLAT(blocks_for((uint64_t)turn->batch.tokens * model->hidden, 1024)),
			   model->first_weight);
	} else if (turn->server->stage < STAGE_MIDDLE) {
		if (turn->batch.has_prompt || turn->server->path == RETURN_AT_ONCE)
			turn_upload(turn, turn->batch.tokens, 4);
		if (turn->batch.has_prompt || turn->server->path != RETURN_AT_THE_END)
			turn_upload(turn, turn->batch.tokens, 8);
	}
}
