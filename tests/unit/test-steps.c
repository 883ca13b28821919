/* The step finder, on made-up programs. */
#include "script.h"

#define STEP_US 1000

static void layers(struct script *script, uint64_t tokens)
{
	script_copy(script, COMPUTE_STREAM, DIRECTION_UPLOAD, 4 * tokens);
	script_copy(script, COMPUTE_STREAM, DIRECTION_UPLOAD, 8 * tokens);
	for (int layer = 0; layer < 4; layer++)
		for (uint64_t kernel = 1; kernel <= 4; kernel++)
			script_launch(script, kernel, kernel == 1 ? tokens : 96 + kernel);
}

static void result(struct script *script, uint64_t outputs)
{
	if (outputs)
		script_copy(script, COMPUTE_STREAM, DIRECTION_READ_BACK, 4 * outputs);
	script_sync(script, COMPUTE_STREAM, script->now_us + STEP_US);
}

static void pass(struct script *script, uint64_t tokens, uint64_t outputs)
{
	layers(script, tokens);
	result(script, outputs);
}

static void assert_outline(struct script *script, const char *expected)
{
	g_autoptr(GString) outline = g_string_new(NULL);

	script_finish(script);
	for (size_t i = 0; i < script->windows->len; i++) {
		const struct window *step = &g_array_index(script->windows, struct window, i);

		g_string_append_printf(outline, "%s%c%u", i ? " " : "", *phase_name(step->phase),
				       step->tokens);
	}
	g_assert_cmpstr(outline->str, ==, expected);
	script_clear(script);
}

static void test_a_pass_after_one_with_no_output_continues_its_prompt(void)
{
	struct script script;

	script_init(&script);
	pass(&script, 512, 0);
	for (int i = 0; i < 3; i++)
		pass(&script, 1, 1);
	assert_outline(&script, "p512 p1 d1 d1");
}

static void test_a_prompt_joins_live_sequences(void)
{
	struct script script;

	script_init(&script);
	pass(&script, 30, 3);
	pass(&script, 3, 3);
	pass(&script, 43, 4);
	pass(&script, 4, 4);
	pass(&script, 2, 2);
	assert_outline(&script, "p30 d3 m43 d4 d2");
}

static void test_a_loop_that_reads_nothing_back_is_unknown(void)
{
	struct script script;

	script_init(&script);
	for (int i = 0; i < 3; i++)
		pass(&script, 4, 0);
	assert_outline(&script, "u4 u4 u4");
}

static void test_a_step_that_lost_records_is_unknown(void)
{
	struct script script;

	script_init(&script);
	pass(&script, 1, 1);
	layers(&script, 1);
	script_loss(&script);
	result(&script, 1);
	pass(&script, 1, 1);
	assert_outline(&script, "d1 u0 d1");
}

/* Ends a prompt with a chunk of 88 tokens, and returns how many prompts have a TTFT. */
static uint64_t ttfts_after_last_chunk(struct script *script)
{
	pass(script, 88, 1);
	for (int i = 0; i < 3; i++)
		pass(script, 1, 1);
	script_finish(script);

	uint64_t count = ((struct engine *)script->process->engines->pdata[0])->ttft.count;

	script_clear(script);
	return count;
}

static void test_a_prompt_whose_first_chunk_is_unknown_has_no_ttft(void)
{
	for (int paused = 0; paused <= 1; paused++) {
		struct script script;

		script_init(&script);
		pass(&script, 30, 1);
		pass(&script, 1, 1);
		layers(&script, 512);
		script_loss(&script);
		result(&script, 0);
		script.now_us += paused * 1000000;
		g_assert_cmpuint(ttfts_after_last_chunk(&script), ==, 1 + paused);
	}
}

static void test_a_prompt_that_a_log_starts_amid_has_no_ttft(void)
{
	for (int first = 1; first <= 16; first++) {
		struct script script;

		script_init(&script);
		for (int i = first; i < 16; i++)
			script_launch(&script, 1 + i % 4, i % 4 ? 97 + i % 4 : 512);
		result(&script, 0);
		g_assert_cmpuint(ttfts_after_last_chunk(&script), ==, first == 16);
	}
}

static void test_a_pause_between_requests_is_in_no_step(void)
{
	struct script script;

	script_init(&script);
	pass(&script, 1, 1);
	script.now_us += 5000;
	pass(&script, 1, 1);
	script.now_us += 1000000;
	pass(&script, 1, 1);
	script_finish(&script);

	const struct window *steps = (const struct window *)script.windows->data;

	g_assert_cmpint(steps[1].start_ns, ==, steps[0].end_ns);
	g_assert_cmpint(steps[2].start_ns - steps[1].end_ns, ==, 1000000000);
	script_clear(&script);
}

static void test_steps_come_out_while_records_go_in(void)
{
	struct script script;

	script_init(&script);
	for (unsigned i = 1; i <= 20000; i++) {
		pass(&script, 2, 2);
		g_assert_cmpuint(i - script.windows->len, <, 2500);
	}
	script_finish(&script);
	g_assert_cmpuint(script.windows->len, ==, 20000);
	script_clear(&script);
}

static void test_rows_that_come_and_go_are_no_sequences(void)
{
	struct script script;

	script_init(&script);
	pass(&script, 9, 1);
	pass(&script, 1, 1);
	pass(&script, 5, 5);
	pass(&script, 1, 1);
	assert_outline(&script, "p9 d1 u5 d1");
}

#define ARRAYS 12
#define ARRAY_BYTES 1000000

/* Three kernels a round, of which the first runs `blocks`. */
static void rounds(struct script *script, const uint64_t *arrays, size_t count, uint64_t blocks)
{
	for (size_t i = 0; i < ARRAYS; i++)
		script_launch_on(script, 1 + i % 3, i % 3 ? 96 + i % 3 : blocks, arrays[i % count]);
}

static void load(struct script *script, uint64_t *arrays, size_t count)
{
	for (size_t i = 0; i < count; i++)
		arrays[i] = script_place(script, ARRAY_BYTES);
}

/* From its second round on it uploads a step size. It reduces in one block, and reads back a
 * residual. */
static void test_a_solver_does_not_decode(void)
{
	for (size_t uploaded = 0; uploaded <= 4; uploaded++) {
		struct script script;
		uint64_t arrays[4] = {0};

		script_init(&script);
		load(&script, arrays, uploaded);
		for (int i = 0; i < 3; i++) {
			if (i)
				script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 4);
			rounds(&script, arrays, 4, 1);
			result(&script, 1);
		}
		assert_outline(&script, "u0 u0 u0");
	}
}

/* Its labels are 8 bytes a sample, and its batches vary. */
static void test_training_is_no_prefill(void)
{
	struct script script;
	uint64_t weights[ARRAYS], backwards[ARRAYS];

	script_init(&script);
	load(&script, weights, ARRAYS);
	for (size_t i = 0; i < ARRAYS; i++)
		backwards[i] = weights[ARRAYS - 1 - i];
	for (uint64_t batch = 30; batch < 33; batch++) {
		script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 8 * batch);
		rounds(&script, weights, ARRAYS, batch);
		rounds(&script, backwards, ARRAYS, batch);
		result(&script, 1);
	}
	assert_outline(&script, "u0 u0 u0");
}

static void test_ids_in_memory_of_their_own_are_inputs(void)
{
	struct script script;
	uint64_t weights[ARRAYS];

	script_init(&script);
	load(&script, weights, ARRAYS);
	for (int i = 0; i < 3; i++) {
		uint64_t tokens = i ? 1 : 37;

		script_launch_on(&script, 9, tokens, script_place(&script, 4 * tokens));
		rounds(&script, weights, ARRAYS, tokens);
		result(&script, 1);
	}
	assert_outline(&script, "p37 d1 d1");
}

/* 128 ids of 4 bytes would be 64 of 8. */
static void test_a_fixed_grid_counts_no_tokens(void)
{
	struct script script;
	uint64_t weights[ARRAYS];

	script_init(&script);
	load(&script, weights, ARRAYS);
	for (int i = 0; i < 3; i++) {
		script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, i ? 4 : 4 * 128);
		for (size_t j = 0; j < ARRAYS; j++)
			script_launch_on(&script, 1 + j % 3, j % 3 ? 1 : 64, weights[j]);
		result(&script, 1);
	}
	assert_outline(&script, "u0 d1 d1");
}

/* As after --delay, or once the oldest parts of a log are gone. */
static void test_a_log_may_start_at_any_launch(void)
{
	enum { LAUNCHES = 24, PASSES = 5, UPTIME_US = 1000000 };
	uint64_t weights[LAUNCHES];

	for (int start = 0; start < LAUNCHES; start++) {
		struct script script;

		script_init(&script);
		script.now_us = UPTIME_US;
		script.call_flags = FLAG_RECAP;
		for (int i = 0; i < LAUNCHES; i++)
			weights[i] = script_place(&script, 1 << 20);
		script.call_flags = 0;
		script_loss(&script);
		for (int i = start; i < (PASSES + 1) * LAUNCHES; i++) {
			if (i % LAUNCHES == 0) {
				script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 4);
				script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 8);
			}
			script_launch_on(&script, 1 + i % 4, i % 4 ? 96 : 1, weights[i % LAUNCHES]);
			if (i % LAUNCHES == LAUNCHES - 1)
				result(&script, 1);
		}
		script_finish(&script);

		const struct engine *engine = script.process->engines->pdata[0];

		g_test_message("from launch %d", start);
		g_assert_cmpuint(engine->totals[PHASE_DECODE].tokens, >=, PASSES - 1);
		g_assert_cmpuint(engine->totals[PHASE_DECODE].tokens, <=, PASSES);
		g_assert_cmpint(engine->totals[PHASE_BETWEEN].ledger.all.wall_ns, <,
				1000L * UPTIME_US);
		script_clear(&script);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/steps/continued-prompt",
			test_a_pass_after_one_with_no_output_continues_its_prompt);
	g_test_add_func("/steps/mixed", test_a_prompt_joins_live_sequences);
	g_test_add_func("/steps/unread", test_a_loop_that_reads_nothing_back_is_unknown);
	g_test_add_func("/steps/any-start", test_a_log_may_start_at_any_launch);
	g_test_add_func("/steps/unknown-chunk",
			test_a_prompt_whose_first_chunk_is_unknown_has_no_ttft);
	g_test_add_func("/steps/cut-chunk", test_a_prompt_that_a_log_starts_amid_has_no_ttft);
	g_test_add_func("/steps/loss", test_a_step_that_lost_records_is_unknown);
	g_test_add_func("/steps/pause", test_a_pause_between_requests_is_in_no_step);
	g_test_add_func("/steps/incremental", test_steps_come_out_while_records_go_in);
	g_test_add_func("/steps/passing-rows", test_rows_that_come_and_go_are_no_sequences);
	g_test_add_func("/steps/solver", test_a_solver_does_not_decode);
	g_test_add_func("/steps/training", test_training_is_no_prefill);
	g_test_add_func("/steps/fresh-ids", test_ids_in_memory_of_their_own_are_inputs);
	g_test_add_func("/steps/fixed-grid", test_a_fixed_grid_counts_no_tokens);
	return g_test_run();
}
