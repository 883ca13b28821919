/* Well-formed records that make no sense. The sanitizers catch what the checks here do not. */
#include "script.h"

#define RECORDS 3000
#define POINTERS 8

static uint64_t pick(GRand *rand, uint64_t count)
{
	return g_rand_int_range(rand, 0, count);
}

/* Mostly small, so that ids, sizes and grids meet; one time in `rarity`, anything. */
static uint64_t pick_number(GRand *rand, uint64_t small, unsigned rarity)
{
	if (pick(rand, rarity))
		return pick(rand, small);

	uint64_t power = 1ULL << pick(rand, 64);

	return pick(rand, 2) ? power - pick(rand, 2) : -power;
}

static uint64_t pick_address(GRand *rand, unsigned rarity)
{
	return pick_number(rand, 64, rarity) << 16;
}

static void fill_fields(GRand *rand, uint32_t type, uint64_t *field, unsigned rarity)
{
	for (size_t i = 0; i < RECORD_FIELDS; i++)
		field[i] = pick_number(rand, 4, rarity);
	field[CALL_FLAGS] = 0;
	while (!pick(rand, 5))
		field[CALL_FLAGS] |= 1 << pick(rand, 12);
	if (type == RECORD_LAUNCH) {
		field[LAUNCH_GRID_Y] = field[LAUNCH_GRID_Z] = 1;
	} else if (type == RECORD_COPY) {
		field[COPY_BYTES] = pick_number(rand, 5, rarity) << (pick(rand, 3) ? 2 : 15);
		field[COPY_TO] = pick_address(rand, rarity);
	} else if (type == RECORD_ALLOC || type == RECORD_FREE) {
		field[MEMORY_ADDRESS] = pick_address(rand, rarity);
		field[MEMORY_BYTES] = pick_address(rand, rarity) / 8;
	}
}

static uint32_t pick_type(GRand *rand)
{
	static const uint32_t common[] = {RECORD_COPY, RECORD_SYNC, RECORD_MARK, RECORD_MARK_TIME};

	if (pick(rand, 3))
		return RECORD_LAUNCH;
	if (pick(rand, 2))
		return common[pick(rand, G_N_ELEMENTS(common))];
	return pick(rand, 2) ? RECORD_LAUNCH + pick(rand, 11) : pick(rand, RECORD_END + 2);
}

static void play(struct script *script, GRand *rand, size_t count)
{
	unsigned rarity = 2U << pick(rand, 12);
	uint64_t field[RECORD_FIELDS], pointers[POINTERS], now_ns = 0;

	for (size_t i = 0; i < count; i++) {
		struct record record = {
			.type = pick_type(rand),
			.thread = pick_number(rand, 2, rarity),
			.field = field,
			.field_count = RECORD_FIELDS,
			.pointers = pointers,
			.pointer_count = pick(rand, POINTERS + 1),
			.text = pick(rand, 2) ? "" : "ncclDevKernel_\xff",
		};

		now_ns += pick(rand, 20000);
		record.begin_ns = now_ns + pick_number(rand, 1000, rarity);
		record.end_ns = now_ns + pick_number(rand, 30000, rarity);
		record.serial = pick_number(rand, 8, rarity);
		record.value = (pick(rand, 2) ? now_ns : 0) + pick_number(rand, 50000, rarity);
		fill_fields(rand, record.type, field, rarity);
		for (size_t j = 0; j < record.pointer_count; j++)
			pointers[j] = pick_address(rand, rarity);
		timeline_add(process_timeline(script->process), &record);
	}
}

static void assert_adds_up(const struct split *split)
{
	int64_t sum_ns = 0;

	for (int part = 0; part < PART_COUNT; part++) {
		g_assert_cmpint(split->part_ns[part], >=, 0);
		sum_ns += split->part_ns[part];
	}
	g_assert_cmpint(sum_ns, ==, split->wall_ns);
}

static void assert_engine_adds_up(const struct engine *engine)
{
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct split ledger;

		totals_ledger(&engine->totals[phase], &ledger);
		assert_adds_up(&ledger);
	}
}

static void test_time_adds_up_whatever_the_records(void)
{
	for (guint32 seed = 0; seed < (g_test_thorough() ? 3000 : 60); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct script script;

		g_test_message("seed %u", seed);
		script_init(&script);
		/* Some runs are long enough for the look-back window to move. */
		play(&script, rand, seed % 29 ? RECORDS : 30 * RECORDS);
		script_finish(&script);
		assert_adds_up(&script.process->split);
		for (size_t i = 0; i < script.process->engines->len; i++)
			assert_engine_adds_up(script.process->engines->pdata[i]);
		g_array_unref(kernel_table_rows(&script.kernels));
		script_clear(&script);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/random/adds-up", test_time_adds_up_whatever_the_records);
	return g_test_run();
}
