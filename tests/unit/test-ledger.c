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

/* Each round has 17 ops, so the batches' edges fall at ever other places in it. */
static struct split stalling_rounds(int rounds)
{
	struct script script;

	script_init(&script);
	courier_allow_threads(process_timeline(script.process)->courier);
	for (int64_t at_us = 0; at_us < rounds * INT64_C(6010); at_us += 6010) {
		script.now_us = at_us;
		script_mark(&script, COMPUTE_STREAM, at_us + 2);
		for (int i = 0; i < 7; i++)
			script_launch(&script, 1, 1);
		script_mark(&script, COMPUTE_STREAM, at_us + 1000);
		script.now_us = at_us + 1500;
		script_copy(&script, COPY_STREAM, DIRECTION_UPLOAD, 50000000);
		script_mark(&script, COPY_STREAM, at_us + 3900);
		script_event(&script, RECORD_EVENT_RECORD, COPY_STREAM, 7);
		script_event(&script, RECORD_EVENT_WAIT, COMPUTE_STREAM, 7);
		script_mark(&script, COMPUTE_STREAM, at_us + 3900);
		script_launch(&script, 2, 1);
		script_mark(&script, COMPUTE_STREAM, at_us + 6000);
		script_sync(&script, COMPUTE_STREAM, at_us + 6002);
	}
	return split_of(&script);
}

/* One copy or kernel that lost its marks would move a millisecond. */
static void test_no_time_is_lost_between_batches(void)
{
	const int rounds = 20 * BATCH_NODES / 17;
	struct split one = stalling_rounds(1), all = stalling_rounds(rounds);

	assert_us(one.part_ns[PART_COPY_WAIT], 2400);
	assert_us(one.part_ns[PART_COMPUTE], 3100);
	for (int part = PART_COMPUTE; part <= PART_COPY_WAIT; part++)
		g_assert_cmpfloat_with_epsilon(all.part_ns[part], one.part_ns[part] * rounds, 5e5);
}

/* A kernel of 10 ms ends a batch, and only a sync of its stream shows that, 3,000 ops into the
 * next. Another stream is seen idle all along. */
static void test_a_batch_looks_ahead_while_a_stream_is_busy(void)
{
	struct script script;

	script_init(&script);
	for (int i = 0; i < BATCH_NODES - 1; i++)
		script_event(&script, RECORD_EVENT_RECORD, COPY_STREAM, 7);

	int64_t end_us = script.now_us + 10000;

	script_launch(&script, 1, 1);
	for (int i = 0; i < 1500; i++) {
		script_event(&script, RECORD_EVENT_RECORD, COPY_STREAM, 7);
		script_sync(&script, COPY_STREAM, script.now_us + 1);
	}
	script_event(&script, RECORD_EVENT_RECORD, COMPUTE_STREAM, 8);
	script_sync(&script, COMPUTE_STREAM, end_us);
	assert_us(split_of(&script).part_ns[PART_COMPUTE], 10000);
}

static void count_unheld(void *count, const struct op *op)
{
	*(int *)count += op->kind == OP_READ_BACK && !op->copy.held;
}

static void skip_record(G_GNUC_UNUSED void *data, G_GNUC_UNUSED const struct record *record)
{
}

/* As when a cache is saved block by block, across a batch's end. */
static void test_a_batch_looks_ahead_to_the_next_launch(void)
{
	static const struct observer observer = {.op = count_unheld, .record = skip_record};
	struct script script;
	int unheld = 0;

	script_init(&script);
	script.options = (struct run_options){.observer = &observer, .data = &unheld};
	for (int i = 0; i < BATCH_NODES - 100; i++)
		script_launch(&script, 1, 1);
	for (int i = 0; i < 1500; i++) {
		script_copy(&script, COMPUTE_STREAM, DIRECTION_READ_BACK, 4096);
		script_sync(&script, COMPUTE_STREAM, script.now_us + 20);
	}
	script_launch(&script, 2, 1);
	split_of(&script);
	g_assert_cmpint(unheld, ==, 0);
}

static uint64_t late_marks_after(int launches)
{
	struct script script;

	script_init(&script);
	script_launch(&script, 1, 1);

	int64_t serial = script_unread_mark(&script, COMPUTE_STREAM);

	for (int i = 0; i < launches; i++)
		script_launch(&script, 1, 1);
	script_read_mark(&script, serial, 10);
	/* Of a mark from before the log began. */
	script_read_mark(&script, serial + 1, 0);
	script_finish(&script);

	uint64_t count = script.process->tally.late_marks;

	script_clear(&script);
	return count;
}

static void test_a_mark_that_is_read_too_late_is_counted(void)
{
	g_assert_cmpuint(late_marks_after(400000), ==, 0);
	g_assert_cmpuint(late_marks_after(500000), ==, 1);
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

static void add_record(struct script *script, struct record record, const uint64_t *field)
{
	record.thread = 1;
	record.field = field;
	record.text = record.text ? record.text : "";
	timeline_add(process_timeline(script->process), &record);
}

#define FIELDS(...) ((const uint64_t[RECORD_FIELDS]){__VA_ARGS__})

/* A tracer's kernel, submitted at time 0. */
static void add_traced(struct script *script, uint64_t stream, uint64_t kernel, int64_t from_us,
		       int64_t to_us)
{
	add_record(script,
		   (struct record){.type = RECORD_LAUNCH,
				   .serial = from_us * 1000,
				   .value = (to_us - from_us) * 1000},
		   FIELDS(0, stream, FLAG_TIMED | FLAG_OPAQUE, kernel, 1, 1, 1));
}

static void test_only_what_no_kernel_covers_is_collective(void)
{
	struct script script;

	script_init(&script);
	add_record(&script,
		   (struct record){.type = RECORD_KERNEL_NAME, .text = "ncclDevKernel_AllReduce"},
		   FIELDS(2));
	add_traced(&script, COMPUTE_STREAM, 1, 0, 1000);
	add_traced(&script, COPY_STREAM, 2, 600, 1700);
	add_traced(&script, COMPUTE_STREAM, 1, 1900, 2000);

	struct split split = split_of(&script);

	g_assert_cmpint(split.detail_ns[DETAIL_KERNELS], ==, 1100000);
	g_assert_cmpint(split.detail_ns[DETAIL_COLLECTIVE], ==, 700000);
	g_assert_cmpint(split.detail_ns[DETAIL_DISPATCH], ==, 200000);
}

static struct op timed_on(uint16_t device, int64_t from_us, int64_t to_us)
{
	int64_t from_ns = from_us * 1000, to_ns = to_us * 1000;

	return (struct op){.kind = OP_MEMSET,
			   .flags = OP_TRACED | OP_ISOLATED,
			   .device = device,
			   .stream = device,
			   .call_begin_ns = from_ns,
			   .call_end_ns = from_ns,
			   .start_low_ns = from_ns,
			   .start_high_ns = from_ns,
			   .start_ns = from_ns,
			   .busy_from_ns = from_ns,
			   .active_from_ns = from_ns,
			   .end_low_ns = to_ns,
			   .end_high_ns = to_ns,
			   .end_ns = to_ns};
}

/* Ops come far ahead of their windows. */
static void test_a_device_has_no_time_before_its_first_work(void)
{
	const struct op ops[] = {timed_on(0, 0, 1000), timed_on(1, 1200, 1500)};
	const struct window windows[] = {
		{.phase = PHASE_DECODE, .end_ns = 1000000, .ops = ops, .op_count = 1},
		{.phase = PHASE_DECODE,
		 .start_ns = 1000000,
		 .end_ns = 1500000,
		 .ops = ops + 1,
		 .op_count = 1},
	};
	struct books books;
	struct statement statements[2];

	books_init(&books);
	books_add(&books, &ops[0]);
	books_add(&books, &ops[1]);
	books_close(&books, windows, 2, 0, statements);
	books_finish(&books);
	for (size_t i = 0; i < 2; i++)
		g_assert_cmpint(g_array_index(books.devices, struct device_books, i)
					.splits[PHASE_DECODE]
					.wall_ns,
				==, i ? 500000 : 1500000);
	books_clear(&books);
}

/* As when a model's layers are split over two devices. */
static void test_a_device_waits_for_its_peer(void)
{
	const struct op ops[] = {timed_on(0, 0, 300), timed_on(1, 400, 1000)};
	struct window window = {
		.phase = PHASE_DECODE, .end_ns = 1000000, .ops = ops, .op_count = 2};
	struct books books;
	struct statement statement;

	books_init(&books);
	books_add(&books, &ops[0]);
	books_add(&books, &ops[1]);
	books_close(&books, &window, 1, 0, &statement);
	g_assert_cmpint(statement.split.part_ns[PART_COMPUTE], ==, 900000);
	books_finish(&books);
	for (size_t i = 0; i < 2; i++) {
		const struct split *own =
			&g_array_index(books.devices, struct device_books, i).splits[PHASE_DECODE];

		g_assert_cmpint(own->part_ns[PART_COMPUTE], ==, i ? 600000 : 300000);
		g_assert_cmpint(own->detail_ns[DETAIL_PEER_WAIT], ==, i ? 300000 : 600000);
		g_assert_cmpint(own->detail_ns[DETAIL_HOST_CODE], ==, 100000);
	}
	books_clear(&books);
}

static void test_spans_agree_with_a_bitmap(void)
{
	g_autoptr(GRand) rand = g_rand_new_with_seed(1);
	struct spans sets[2] = {0};
	bool held[4096] = {0};

	for (int i = 0; i < 400; i++) {
		int from = g_rand_int_range(rand, 0, 4080),
		    to = from + g_rand_int_range(rand, 0, 16);

		spans_paint(&sets[i % 2], from, to);
		memset(held + from, true, to - from);
	}
	spans_paint_all(&sets[0], &sets[1]);
	for (int from = 0; from < 4000; from += 37) {
		int64_t count = 0;

		for (int at = from; at < from + 90; at++)
			count += held[at];
		g_assert_cmpint(spans_overlap(&sets[0], (struct span){from, from + 90}), ==, count);
		spans_seek(&sets[0], from / 2);
	}
	spans_clear(&sets[0]);
	spans_clear(&sets[1]);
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
	g_test_add_func("/ledger/batches", test_no_time_is_lost_between_batches);
	g_test_add_func("/ledger/lookahead", test_a_batch_looks_ahead_while_a_stream_is_busy);
	g_test_add_func("/ledger/lookahead-launch", test_a_batch_looks_ahead_to_the_next_launch);
	g_test_add_func("/ledger/late-mark", test_a_mark_that_is_read_too_late_is_counted);
	g_test_add_func("/ledger/collective", test_only_what_no_kernel_covers_is_collective);
	g_test_add_func("/ledger/late-device", test_a_device_has_no_time_before_its_first_work);
	g_test_add_func("/ledger/peer", test_a_device_waits_for_its_peer);
	g_test_add_func("/ledger/spans", test_spans_agree_with_a_bitmap);
	return g_test_run();
}
