#include "script.h"

#define assert_us(ns, us) g_assert_cmpfloat_with_epsilon((ns) / 1e3, us, 25)

static struct split split_of(struct script *script)
{
	script_finish(script);

	struct split split = script->process->split;
	int64_t sum_ns = 0;

	for (int part = 0; part < PART_COUNT; part++)
		sum_ns += split.part_ns[part];
	g_assert_cmpint(sum_ns, ==, split.wall_ns);
	script_clear(script);
	return split;
}

/* A kernel to 1000, a copy from 1500 to 3900 on another stream, then a kernel to 6000, which is
 * submitted at `submit_us`. */
static struct split kernel_after_copy(int64_t submit_us)
{
	struct script script;

	script_init(&script);
	script_launch(&script, 1, 1);
	script_mark(&script, COMPUTE_STREAM, 1000);
	script.now_us = 1500;
	script_copy(&script, COPY_STREAM, DIRECTION_UPLOAD, 50000000);
	script_mark(&script, COPY_STREAM, 3900);
	script_event(&script, RECORD_EVENT_RECORD, COPY_STREAM, 7);
	script.now_us = submit_us;
	script_event(&script, RECORD_EVENT_WAIT, COMPUTE_STREAM, 7);
	script_mark(&script, COMPUTE_STREAM, MAX(3900, submit_us + 4));
	script_launch(&script, 2, 1);
	script_mark(&script, COMPUTE_STREAM, 6000);
	script_sync(&script, COMPUTE_STREAM, 6002);
	return split_of(&script);
}

static void test_a_stall_is_charged_to_the_copy(void)
{
	struct split split = kernel_after_copy(1700);

	assert_us(split.part_ns[PART_COPY_WAIT], 2400);
	assert_us(split.part_ns[PART_HOST], 500);
	assert_us(split.part_ns[PART_COMPUTE], 3100);
}

/* The host loses its processor inside the call, so the copy runs only from 4000 to 4400. */
static void test_a_slow_call_is_no_copy_wait(void)
{
	struct script script;

	script_init(&script);
	script.call_us = 4000;
	script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 10000000);
	script.call_us = 1;
	script_mark(&script, COMPUTE_STREAM, 4400);
	script_launch(&script, 1, 1);
	script_mark(&script, COMPUTE_STREAM, 5000);
	script_sync(&script, COMPUTE_STREAM, 5002);

	struct split split = split_of(&script);

	assert_us(split.part_ns[PART_COPY_WAIT], 400);
	assert_us(split.high_ns[PART_COPY_WAIT], 4400);
}

static void test_a_copy_that_nobody_waited_for_is_free(void)
{
	struct split split = kernel_after_copy(5000);

	g_assert_cmpint(split.part_ns[PART_COPY_WAIT], ==, 0);
	assert_us(split.part_ns[PART_HOST], 4000);
}

static void test_a_span_is_compute_only_after_its_last_submission(void)
{
	struct script script;

	script_init(&script);
	for (int i = 0; i < 10; i++) {
		script.now_us = i * 1000;
		script_launch(&script, 1, 1);
	}
	script_mark(&script, COMPUTE_STREAM, 9500);
	script_sync(&script, COMPUTE_STREAM, 9502);

	struct split split = split_of(&script);

	assert_us(split.part_ns[PART_COMPUTE], 500);
	assert_us(split.part_ns[PART_RESIDUAL], 9000);
	assert_us(split.high_ns[PART_COMPUTE], 9500);
}

static void test_an_unmarked_edge_is_bounded(void)
{
	struct script script;

	script_init(&script);
	script_copy(&script, COMPUTE_STREAM, DIRECTION_UPLOAD, 50000000);
	script_launch(&script, 1, 1);
	script_sync(&script, COMPUTE_STREAM, 3000);

	struct split split = split_of(&script);

	assert_us(split.part_ns[PART_RESIDUAL], 3000);
	assert_us(split.high_ns[PART_COPY_WAIT], 3000);
	assert_us(split.busy_low_ns, 3000);
	g_assert_false(split_is_marked(&split));
}

static void test_a_late_sync_does_not_lengthen_a_small_copy(void)
{
	struct script script;

	script_init(&script);
	script_launch(&script, 1, 1);
	script_mark(&script, COMPUTE_STREAM, 1000);
	script_copy(&script, COMPUTE_STREAM, DIRECTION_READ_BACK, 4);
	script_sync(&script, COMPUTE_STREAM, 9000);
	assert_us(split_of(&script).wall_ns, 1000);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/ledger/stall", test_a_stall_is_charged_to_the_copy);
	g_test_add_func("/ledger/unawaited-copy", test_a_copy_that_nobody_waited_for_is_free);
	g_test_add_func("/ledger/span", test_a_span_is_compute_only_after_its_last_submission);
	g_test_add_func("/ledger/unmarked-edge", test_an_unmarked_edge_is_bounded);
	g_test_add_func("/ledger/late-sync", test_a_late_sync_does_not_lengthen_a_small_copy);
	g_test_add_func("/ledger/slow-call", test_a_slow_call_is_no_copy_wait);
	return g_test_run();
}
