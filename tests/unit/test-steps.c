/* The step finder without pointers. */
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

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/steps/continued-prompt",
			test_a_pass_after_one_with_no_output_continues_its_prompt);
	g_test_add_func("/steps/mixed", test_a_prompt_joins_live_sequences);
	g_test_add_func("/steps/unread", test_a_loop_that_reads_nothing_back_is_unknown);
	g_test_add_func("/steps/loss", test_a_step_that_lost_records_is_unknown);
	g_test_add_func("/steps/pause", test_a_pause_between_requests_is_in_no_step);
	g_test_add_func("/steps/incremental", test_steps_come_out_while_records_go_in);
	return g_test_run();
}
