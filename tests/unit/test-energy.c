/* A made-up card, read as the shim would, against what it truly drew. */
#include "energy/charge.h"
#include "energy/energy.h"
#include "timeline/catalog.h"

#define MS_NS INT64_C(1000000)
#define SECOND_NS (1000 * MS_NS)
#define TICK_NS (100 * MS_NS)
#define POLL_NS (53 * MS_NS)
#define START_NS (1000 * SECOND_NS)
#define IDLE PHASE_COUNT
#define ENGINES 2

static const double watts[PHASE_COUNT + 1] = {
	[PHASE_PREFILL] = 400, [PHASE_DECODE] = 250, [PHASE_LOAD] = 90, [IDLE] = 60};

struct change {
	int64_t at_ns;
	double joules, watts;
};

struct card {
	struct device device;
	struct supply *supply;
	GArray *changes;
	GPtrArray *meters;
	struct occupancy *occupancies[ENGINES];
	double true_joules[ENGINES][PHASE_COUNT + 1];
	int64_t now_ns;
	double joules;
	double counter_scale;
	int64_t stall_from_ns, stall_until_ns; /* the counter stands, and then makes up for it */
};

static void card_init(struct card *card)
{
	*card = (struct card){
		.device.name = "card",
		.changes = g_array_new(FALSE, FALSE, sizeof(struct change)),
		.meters = g_ptr_array_new_with_free_func(meter_free),
		.counter_scale = 1,
	};
	card->supply = supply_new(NULL, &card->device);
	for (int engine = 0; engine < ENGINES; engine++)
		card->occupancies[engine] = occupancy_new(&card->device);
}

static void card_clear(struct card *card)
{
	supply_free(card->supply);
	g_array_unref(card->changes);
	g_ptr_array_unref(card->meters);
	for (int engine = 0; engine < ENGINES; engine++)
		occupancy_free(card->occupancies[engine]);
}

static void card_run(struct card *card, int engine, enum phase phase, int64_t ns)
{
	struct change change = {card->now_ns, card->joules, watts[phase]};

	g_array_append_val(card->changes, change);
	if (phase != IDLE)
		occupancy_add(card->occupancies[engine], phase, card->now_ns, card->now_ns + ns, 0);
	card->now_ns += ns;
	card->joules += watts[phase] * ns * 1e-9;
	card->true_joules[engine][phase] += watts[phase] * ns * 1e-9;
}

/* `cursor` only moves forward. */
static struct change card_at(const struct card *card, int64_t at_ns, size_t *cursor)
{
	while (*cursor + 1 < card->changes->len &&
	       g_array_index(card->changes, struct change, *cursor + 1).at_ns <= at_ns)
		++*cursor;

	struct change change = g_array_index(card->changes, struct change, *cursor);

	change.joules += change.watts * (at_ns - change.at_ns) * 1e-9;
	return change;
}

static void meter_put(struct meter *meter, struct record record, uint64_t second, uint64_t limit_mw)
{
	const uint64_t field[RECORD_FIELDS] = {2, second, [SENSOR_POWER_LIMIT_MW] = limit_mw};

	record.field = field;
	meter_add(meter, &record);
}

/* By a process whose own clock is `offset_ns` behind. Returns what the counter moved. */
static double card_read(struct card *card, int64_t from_ns, int64_t until_ns, unsigned listed,
			int64_t offset_ns)
{
	struct meter *meter = meter_new();
	size_t counter_cursor = 0, power_cursor = 0;
	int64_t first_uj = -1, last_uj = -1, before_ns = from_ns, written_ns = 0;

	meter->device = &card->device;
	meter_put(meter, (struct record){.type = RECORD_SENSOR}, SOURCE_NVML, 450000);
	meter_put(meter, (struct record){.type = RECORD_TENANTS}, listed, 0);
	for (int64_t at_ns = from_ns; at_ns < until_ns; before_ns = at_ns, at_ns += POLL_NS) {
		bool stalls = at_ns > card->stall_from_ns && at_ns < card->stall_until_ns;
		int64_t tick_ns = (stalls ? card->stall_from_ns : at_ns) / TICK_NS * TICK_NS;
		int64_t uj =
			card_at(card, tick_ns, &counter_cursor).joules * 1e6 * card->counter_scale;

		if (uj == last_uj && at_ns - written_ns < 150 * MS_NS)
			continue;
		meter_put(
			meter,
			(struct record){.type = RECORD_ENERGY,
					.begin_ns = (uj == last_uj ? at_ns : before_ns) - offset_ns,
					.end_ns = at_ns - offset_ns,
					.serial = card_at(card, at_ns, &power_cursor).watts * 1000,
					.value = uj},
			0, 0);
		first_uj = first_uj < 0 ? uj : first_uj;
		last_uj = uj;
		written_ns = at_ns;
	}
	g_ptr_array_add(card->meters, meter);
	g_array_append_val(card->supply->readers, ((struct reader){meter, offset_ns, false}));
	return (last_uj - first_uj) * 1e-6;
}

static const struct engine *engine_of(struct card *card, int engine)
{
	return (const void *)card->occupancies[engine];
}

static void card_settle(struct card *card)
{
	for (int engine = 0; engine < ENGINES; engine++)
		if (card->occupancies[engine]->stretches->len)
			g_array_append_val(card->supply->users,
					   ((struct user){engine_of(card, engine),
							  card->occupancies[engine], 0}));
	supply_settle(card->supply);
}

static struct charge card_charge(struct card *card, int engine, unsigned phases)
{
	g_autoptr(GHashTable) engines = g_hash_table_new(NULL, NULL);
	struct selection selection;
	struct charge charge = {0};

	g_hash_table_add(engines, (void *)engine_of(card, engine));
	if (selection_init(&selection, card->supply, engines, 0, INT64_MAX / 4)) {
		charge_add_phases(&charge, &selection, phases);
		selection_clear(&selection);
	}
	return charge;
}

static struct figure card_figure(struct card *card, int engine, unsigned phases)
{
	struct charge charge = card_charge(card, engine, phases);

	return charge_figure(&charge);
}

static struct figure assert_phase(struct card *card, int engine, enum phase phase, double tolerance)
{
	struct figure figure = card_figure(card, engine, PHASE_BIT(phase));
	double expected = card->true_joules[engine][phase];

	g_assert_cmpfloat(figure.low, <=, expected);
	g_assert_cmpfloat(figure.high, >=, expected);
	if (figure.basis == BASIS_MEASURED)
		tolerance = MIN(tolerance, 0.02);
	if (!isnan(figure.value) || isfinite(tolerance))
		g_assert_cmpfloat(fabs(figure.value - expected), <=, tolerance * expected);
	return figure;
}

/* The card idles until some moment within a tick of its counter, which is returned. */
static int64_t card_start_at_random(struct card *card, GRand *random)
{
	card_init(card);
	card_run(card, 0, IDLE, START_NS + g_rand_int_range(random, 0, TICK_NS));
	return card->now_ns;
}

/* Whatever the schedule: the range holds the truth, what is measured is within 2%, and all the
 * parts are the whole. Two processes take turns on the card, and each reads it for a while. */
static void test_random_schedules(void)
{
	static const enum phase phases[] = {PHASE_PREFILL, PHASE_DECODE, PHASE_LOAD, IDLE};
	unsigned measured = 0, rounds = g_test_slow() ? 5000 : 150;

	for (unsigned round = 0; round < rounds; round++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(round);
		struct card card;
		int64_t start_ns = card_start_at_random(&card, random);

		for (int left = g_rand_int_range(random, 1, 30); left; left--)
			card_run(&card, g_rand_int_range(random, 0, ENGINES),
				 phases[g_rand_int_range(random, 0, G_N_ELEMENTS(phases))],
				 MS_NS * exp(g_rand_double_range(random, 0, 10)));
		card_run(&card, 0, PHASE_DECODE, 400 * MS_NS);

		int64_t length_ns = card.now_ns - start_ns, end_ns = card.now_ns;
		double moved = card_read(&card, start_ns, end_ns, 1, 0), parts = 0;

		card_read(&card, start_ns + length_ns / 3, start_ns + length_ns / 2, 1, SECOND_NS);
		card_settle(&card);
		for (int engine = 0; engine < ENGINES; engine++) {
			for (size_t i = 0; i + 1 < G_N_ELEMENTS(phases); i++) {
				if (!card.true_joules[engine][phases[i]])
					continue;

				struct figure figure =
					assert_phase(&card, engine, phases[i], INFINITY);

				parts += card_charge(&card, engine, PHASE_BIT(phases[i])).joules;
				measured += figure.basis == BASIS_MEASURED;
			}
		}
		g_assert_cmpfloat_with_epsilon(parts + card.supply->idle_joules, moved,
					       1e-5 * moved);
		card_clear(&card);
	}
	g_assert_cmpuint(measured, >, rounds / 2);
}

static void draw_request(struct card *card, GRand *random, double most_decode_ms)
{
	card_run(card, 0, PHASE_PREFILL, MS_NS * exp(g_rand_double_range(random, 1, 6)));
	card_run(card, 0, PHASE_DECODE,
		 MS_NS * exp(g_rand_double_range(random, 2, log(most_decode_ms))));
}

/* Runs of 7 ms to 5 s that end with their last token. */
static void test_a_short_run_has_a_fair_value_or_none(void)
{
	unsigned valued = 0, rounds = g_test_slow() ? 20000 : 400;
	double least = 0, most = 0;

	for (unsigned round = 0; round < rounds; round++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(round);
		struct card card;
		int64_t start_ns = card_start_at_random(&card, random);

		card_run(&card, 0, PHASE_LOAD, MS_NS * exp(g_rand_double_range(random, 4, 7)));
		draw_request(&card, random, 5000);
		card_read(&card, start_ns, card.now_ns, 1, 0);
		card_settle(&card);

		double truth = card.true_joules[0][PHASE_DECODE], error = NAN;

		if (!card.supply->missing)
			error = assert_phase(&card, 0, PHASE_DECODE, INFINITY).value / truth - 1;
		least = fmin(least, error);
		most = fmax(most, error);
		valued += !isnan(error);
		g_assert_true(!isnan(error) || truth < 2 * watts[PHASE_DECODE]);
		card_clear(&card);
	}
	g_test_message("%u of %u have a value, out by %+.1f%% to %+.1f%%", valued, rounds,
		       100 * least, 100 * most);
	g_assert_cmpfloat(fmax(most, -least), <, 0.15);
}

/* The figures of a server's run, had it been looked at after so many requests. */
static void serve(unsigned seed, int requests, struct figure figures[PHASE_COUNT])
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct card card;

	card_init(&card);
	card_run(&card, 0, IDLE, START_NS);
	card_run(&card, 0, PHASE_LOAD, SECOND_NS);
	for (int request = 0; request < requests; request++) {
		draw_request(&card, random, seed % 2 ? 200 : 3000);
		if (g_rand_int_range(random, 0, 4) == 0)
			card_run(&card, 0, IDLE, g_rand_int_range(random, 1, 2000) * MS_NS);
	}
	card_read(&card, START_NS, card.now_ns, 1, 0);
	card_settle(&card);
	for (int phase = 0; phase < PHASE_COUNT; phase++)
		figures[phase] = card_figure(&card, 0, PHASE_BIT(phase));
	card_clear(&card);
}

static void test_settled_joules_are_not_taken_back(void)
{
	for (unsigned seed = 0; seed < (g_test_slow() ? 60 : 4); seed++) {
		double published[PHASE_COUNT] = {0};

		for (int requests = 1; requests < 200; requests += 1 + requests / 8) {
			struct figure now[PHASE_COUNT];

			serve(seed, requests, now);
			for (int phase = 0; phase < PHASE_COUNT; phase++) {
				g_assert_false(published[phase] > now[phase].value);
				published[phase] =
					fmax(published[phase], energy_settled_joules(now[phase]));
			}
		}
		g_assert_cmpfloat(published[PHASE_DECODE], >, 1000);
	}
}

static void start_decoding(struct card *card, int64_t ns)
{
	card_init(card);
	card_run(card, 0, IDLE, START_NS);
	card_run(card, 0, PHASE_DECODE, ns);
	card_run(card, 0, IDLE, SECOND_NS);
}

static void test_readers_that_overlap_count_each_joule_once(void)
{
	for (int64_t late_ns = 0; late_ns < TICK_NS; late_ns += 7 * MS_NS) {
		struct card card, whole;

		start_decoding(&card, 20 * SECOND_NS);
		start_decoding(&whole, 20 * SECOND_NS);
		card_read(&card, START_NS + 8 * SECOND_NS + late_ns, card.now_ns - 50 * MS_NS / 2,
			  1, -77 * SECOND_NS);
		card_read(&card, START_NS, START_NS + 12 * SECOND_NS + late_ns, 1, 0);
		card_settle(&card);
		g_assert_cmpfloat_with_epsilon(supply_joules(card.supply),
					       card_read(&whole, START_NS, whole.now_ns, 1, 0),
					       1e-3);
		g_assert_cmpint(assert_phase(&card, 0, PHASE_DECODE, 0.01).basis, ==,
				BASIS_MEASURED);
		card_clear(&card);
		card_clear(&whole);
	}
}

static void test_only_listed_processes_beyond_the_runs_are_tenants(void)
{
	for (unsigned listed = 2; listed <= 3; listed++) {
		struct card card;

		start_decoding(&card, 10 * SECOND_NS);
		card_read(&card, START_NS, card.now_ns, listed, 0);
		card_read(&card, START_NS, card.now_ns, listed, 0);
		card_settle(&card);
		g_assert_cmpint(assert_phase(&card, 0, PHASE_DECODE, 0.01).basis, ==,
				listed == 2 ? BASIS_MEASURED : BASIS_ESTIMATED);
		card_clear(&card);
	}
}

static void test_engines_side_by_side_halve_the_card(void)
{
	struct card card;

	start_decoding(&card, 10 * SECOND_NS);
	occupancy_add(card.occupancies[1], PHASE_DECODE, START_NS, START_NS + 10 * SECOND_NS, 0);
	card_read(&card, START_NS, card.now_ns, 1, 0);
	card_settle(&card);
	for (int engine = 0; engine < ENGINES; engine++) {
		struct figure figure = card_figure(&card, engine, STEP_PHASES);

		g_assert_cmpfloat_with_epsilon(figure.value, 1250, 12);
		g_assert_cmpint(figure.basis, ==, BASIS_ESTIMATED);
	}
	card_clear(&card);
}

static void test_a_counter_that_catches_up_is_not_added_to_the_power(void)
{
	struct card card;

	start_decoding(&card, 10 * SECOND_NS);
	card.stall_from_ns = START_NS + 3 * SECOND_NS;
	card.stall_until_ns = START_NS + 6 * SECOND_NS;

	double moved = card_read(&card, START_NS, card.now_ns, 1, 0);

	card_settle(&card);
	g_assert_cmpfloat_with_epsilon(supply_joules(card.supply), moved, 1e-3);
	g_assert_nonnull(strstr(assert_phase(&card, 0, PHASE_DECODE, 0.01).reason, "frozen"));
	card_clear(&card);
}

static void test_a_frozen_counter_is_never_exceeded(void)
{
	for (int64_t frozen_ns = SECOND_NS; frozen_ns < 200 * SECOND_NS; frozen_ns *= 10) {
		struct card card;

		card_init(&card);
		card_run(&card, 0, IDLE, START_NS);
		card_run(&card, 0, PHASE_DECODE, 100 * SECOND_NS);
		card.stall_from_ns = card.now_ns - frozen_ns;
		card.stall_until_ns = INT64_MAX;

		double moved = card_read(&card, START_NS, card.now_ns, 1, 0);

		card_settle(&card);

		struct figure figure = assert_phase(&card, 0, PHASE_DECODE, INFINITY);

		g_assert_cmpint(isnan(figure.value), ==, frozen_ns > SECOND_NS);
		g_assert_false(figure.value > moved * (1 + 1e-6));
		g_assert_cmpfloat_with_epsilon(supply_joules(card.supply), moved, 1e-3);
		card_clear(&card);
	}
}

static void test_a_counter_far_from_the_power_is_not_believed(void)
{
	struct card card;

	start_decoding(&card, 10 * SECOND_NS);
	card.counter_scale = 1 / 15.3;
	card_read(&card, START_NS, card.now_ns, 1, 0);
	card_settle(&card);
	g_assert_nonnull(strstr(assert_phase(&card, 0, PHASE_DECODE, 0.02).reason, "far from"));
	card_clear(&card);
}

static void test_a_long_run_stays_small_and_right(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct card card;

	card_init(&card);
	card_run(&card, 0, IDLE, START_NS);
	for (int request = 0; request < 40000; request++) {
		card_run(&card, 0, PHASE_PREFILL, g_rand_int_range(random, 5, 100) * MS_NS);
		card_run(&card, 0, PHASE_DECODE, g_rand_int_range(random, 20, 400) * MS_NS);
		if (g_rand_int_range(random, 0, 20) == 0)
			card_run(&card, 0, IDLE, g_rand_int_range(random, 1, 3000) * MS_NS);
	}

	double moved = card_read(&card, START_NS, card.now_ns, 1, 0);

	card_settle(&card);
	g_assert_cmpint(card.now_ns - START_NS, >, 3 * 3600 * SECOND_NS);
	g_assert_cmpuint(((struct meter *)card.meters->pdata[0])->samples->len, <, 32768);
	g_assert_cmpuint(card.occupancies[0]->stretches->len, <, 32768);
	g_assert_cmpfloat_with_epsilon(supply_joules(card.supply), moved, 1e-6 * moved);
	assert_phase(&card, 0, PHASE_PREFILL, 0.05);
	assert_phase(&card, 0, PHASE_DECODE, 0.05);
	card_clear(&card);
}

static int64_t any_number(GRand *random)
{
	static const int64_t edges[] = {0, 1, -1, INT64_MAX, INT64_MIN};
	int64_t bits = (uint64_t)g_rand_int(random) << 32 | g_rand_int(random);

	return g_rand_boolean(random) ? bits >> g_rand_int_range(random, 0, 64)
				      : edges[g_rand_int_range(random, 0, G_N_ELEMENTS(edges))];
}

static void test_any_records_give_a_number_or_a_reason(void)
{
	for (unsigned round = 0; round < (g_test_slow() ? 30000 : 1000); round++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(round);
		struct card card;

		start_decoding(&card, SECOND_NS);
		card_read(&card, START_NS, START_NS + round % 3 * SECOND_NS / 2, 1, 0);
		for (int left = 20; left; left--) {
			struct record record = {
				.type = g_rand_int_range(random, RECORD_ENERGY,
							 RECORD_CPU_TIME + 1),
				.begin_ns = any_number(random),
				.end_ns = any_number(random),
				.serial = any_number(random),
				.value = any_number(random),
			};

			meter_put(card.meters->pdata[0], record, any_number(random), 0);
			if (g_rand_int_range(random, 0, 10) == 0)
				meter_add_gap(card.meters->pdata[0]);
		}
		card_settle(&card);

		struct figure figure = card_figure(&card, 0, STEP_PHASES);

		if (isnan(figure.value))
			g_assert_nonnull(figure.reason);
		else
			g_assert_true(0 <= figure.low && figure.low <= figure.value &&
				      figure.value <= figure.high && isfinite(figure.high));
		card_clear(&card);
	}
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	g_test_add_func("/energy/random-schedules", test_random_schedules);
	g_test_add_func("/energy/overlapping-readers",
			test_readers_that_overlap_count_each_joule_once);
	g_test_add_func("/energy/tenants", test_only_listed_processes_beyond_the_runs_are_tenants);
	g_test_add_func("/energy/side-by-side", test_engines_side_by_side_halve_the_card);
	g_test_add_func("/energy/stall", test_a_counter_that_catches_up_is_not_added_to_the_power);
	g_test_add_func("/energy/short-runs", test_a_short_run_has_a_fair_value_or_none);
	g_test_add_func("/energy/settled", test_settled_joules_are_not_taken_back);
	g_test_add_func("/energy/frozen", test_a_frozen_counter_is_never_exceeded);
	g_test_add_func("/energy/nonsense", test_a_counter_far_from_the_power_is_not_believed);
	g_test_add_func("/energy/long-run", test_a_long_run_stays_small_and_right);
	g_test_add_func("/energy/any-records", test_any_records_give_a_number_or_a_reason);
	return g_test_run();
}
