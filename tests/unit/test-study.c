/* The gate's error rates, on seeded synthetic runs. With "-m slow --verbose" it makes the trials of
 * docs/diff.md and prints their rates. */
#include "compare/comparison.h"
#include "compare/sorter.h"

#define REQUESTS 32
#define GENERATED 64
#define PROMPT 512
#define DECODE_S 0.01
#define PREFILL_S 0.05

#define NOISE 0.01	/* the deviation of a step */
#define CORRELATION 0.9 /* of a step's noise with that of the one before */
#define OUTLIERS 0.01	/* the share of steps that last 1.2 to 3 times as long */
#define COLD 5		/* times as long, the first step of each phase */
#define RUN_DRIFT 0.01	/* from a run's start to its end: the mean, and the deviation */
#define DRIFT 0.01	/* of the machine, over ten runs */

#define ENERGY "decode.gpu_energy_per_token"

enum order {
	IN_TURNS, /* as gputap ab runs them, while the machine drifts */
	APART,	  /* all of the base first, on a machine that does not drift */
	APART_DRIFTING,
};

struct design {
	size_t runs;	  /* a side */
	double deviation; /* from run to run, drawn apart for decode, prefill and energy */
	enum order order;
	const char *slowed;
	double slowdown;
};

struct rates {
	double of[VERDICT_NOT_COMPARABLE + 1];
	double caught; /* the slowed metric was called worse, and the gate failed */
};

static GRand *dice;
/* Arrays of cohorts. Steps are the costly part, so trials draw their runs from these. */
static GPtrArray *pool;

static double normal(void)
{
	return sqrt(-2 * log1p(-g_rand_double(dice))) * cos(2 * G_PI * g_rand_double(dice));
}

static void observe(struct sorter *sorter, enum series series, uint32_t tokens, double context,
		    double time_s)
{
	struct split split = {.wall_ns = time_s * 1e9, .part_ns[PART_COMPUTE] = time_s * 1e9};
	struct observation step = {series, tokens, context, time_s, &split, {0}};

	step.count[MEASURE_LAUNCHES] = 300;
	sorter_add(sorter, &step);
}

static GArray *make_run(void)
{
	GArray *cohorts = g_array_new(FALSE, FALSE, sizeof(struct cohort));
	struct sorter *sorter = sorter_new();
	double noise = normal(), slope = RUN_DRIFT * (1 + normal());
	int steps = REQUESTS * (GENERATED + 1);

	for (int step = 0; step < steps; step++) {
		int position = step % (GENERATED + 1);

		noise = CORRELATION * noise + sqrt(1 - CORRELATION * CORRELATION) * normal();

		double factor = (1 + NOISE * noise) * (1 + slope * ((double)step / steps - 0.5));

		if (g_rand_double(dice) < OUTLIERS)
			factor *= g_rand_double_range(dice, 1.2, 3);
		factor *= step < 2 ? COLD : 1;
		if (position) {
			observe(sorter, SERIES_DECODE, 1, PROMPT + position, DECODE_S * factor);
		} else {
			observe(sorter, SERIES_PREFILL, PROMPT, 0, PREFILL_S * factor);
			observe(sorter, SERIES_TTFT, PROMPT, 0, PREFILL_S * factor);
		}
	}
	sorter_summarise(sorter, 0, cohorts);
	sorter_free(sorter);
	return cohorts;
}

/* Only the metric that is named gets slower, so that no other can catch it. */
static double slowdown_of(const struct design *design, enum side side, const char *metric)
{
	return side == SIDE_HEAD && g_strcmp0(design->slowed, metric) == 0 ? 1 + design->slowdown
									   : 1;
}

static struct digest *draw_run(const struct design *design, const GArray *cohorts, enum side side,
			       double drift)
{
	static const char *const metrics[SERIES_COUNT][MEASURE_TIMES] = {
		[SERIES_DECODE] = {"decode.step_time.p50", "decode.tokens_per_s"},
		[SERIES_PREFILL] = {"prefill.step_time.p50", ""},
		[SERIES_TTFT] = {"ttft.p50", ""},
	};
	struct digest *digest = digest_new("synthetic");
	double decode = exp(design->deviation * normal()),
	       prefill = exp(design->deviation * normal());
	double joules =
		exp(design->deviation * normal()) * drift * slowdown_of(design, side, ENERGY);

	digest_set(digest, "records.lost", (struct reading){0});
	digest_set(digest, ENERGY, (struct reading){joules, NAN, NAN, UNIT_JOULES, NULL});
	for (size_t i = 0; i < cohorts->len; i++) {
		struct cohort cohort = g_array_index(cohorts, struct cohort, i);

		for (int measure = 0; measure < MEASURE_TIMES; measure++) {
			double factor = (cohort.series == SERIES_DECODE ? decode : prefill) *
					drift *
					slowdown_of(design, side, metrics[cohort.series][measure]);

			cohort.value[measure] *= factor;
			cohort.error[measure] *= factor;
		}
		cohort.fast_s *= cohort.value[MEASURE_MEDIAN] /
				 g_array_index(cohorts, struct cohort, i).value[MEASURE_MEDIAN];
		g_array_append_val(digest->cohorts, cohort);
	}
	return digest;
}

static void run_trial(const struct design *design, struct rates *counts)
{
	g_autoptr(GPtrArray) base = g_ptr_array_new_with_free_func(digest_free);
	g_autoptr(GPtrArray) head = g_ptr_array_new_with_free_func(digest_free);
	GPtrArray *sides[SIDES] = {base, head};
	size_t runs = SIDES * design->runs;
	struct comparison comparison;

	for (size_t run = 0; run < runs; run++) {
		enum side side =
			design->order == IN_TURNS ? (run + 1) / 2 % SIDES : run / design->runs;
		size_t drawn = g_rand_int_range(dice, run, pool->len);
		void *cohorts = pool->pdata[drawn];

		pool->pdata[drawn] = pool->pdata[run];
		pool->pdata[run] = cohorts;

		double drift = design->order == APART ? 1 : 1 + DRIFT * run / 9;
		struct digest *digest = draw_run(design, cohorts, side, drift);

		digest->started_s = run;
		g_ptr_array_add(sides[side], digest);
	}
	comparison_init(&comparison, sides, &GATE_DEFAULTS);
	counts->of[comparison.verdict]++;
	counts->caught += comparison.verdict == VERDICT_WORSE &&
			  g_strcmp0(comparison.decisive->name, design->slowed) == 0;
	comparison_clear(&comparison);
}

static struct rates study(struct design design, size_t trials)
{
	static const char *const orders[] = {" in turns", " apart", " apart and drifting"};
	struct rates rates = {0};

	trials *= g_test_slow() ? 20 : 1;
	g_rand_set_seed(dice, 2);
	for (size_t trial = 0; trial < trials; trial++)
		run_trial(&design, &rates);
	for (size_t i = 0; i < G_N_ELEMENTS(rates.of); i++)
		rates.of[i] /= trials;
	rates.caught /= trials;
	g_test_message("%zu a side%s, deviation %g%%, %s +%g%%, %zu trials: worse %.2f%%, caught "
		       "%.2f%%, inconclusive %.2f%%, same %.2f%%",
		       design.runs, orders[design.order], 100 * design.deviation,
		       design.slowed ? design.slowed : "nothing", 100 * design.slowdown, trials,
		       100 * rates.of[VERDICT_WORSE], 100 * rates.caught,
		       100 * rates.of[VERDICT_INCONCLUSIVE], 100 * rates.of[VERDICT_SAME]);
	g_assert_cmpfloat(rates.of[VERDICT_NOT_COMPARABLE], ==, 0);
	return rates;
}

static void test_false_alarms(void)
{
	for (enum order order = IN_TURNS; order <= APART; order++) {
		struct rates quiet = study((struct design){5, 0.005, order, NULL, 0}, 1000);
		struct rates noisy = study((struct design){5, 0.02, order, NULL, 0}, 5000);

		g_assert_cmpfloat(quiet.of[VERDICT_WORSE], <=, 0.01);
		g_assert_cmpfloat(quiet.of[VERDICT_INCONCLUSIVE], <=, 0.01);
		g_assert_cmpfloat(noisy.of[VERDICT_WORSE], <=, 0.01);
		g_assert_cmpfloat(noisy.of[VERDICT_INCONCLUSIVE], <=, 0.05);

		struct design slower = {5, 0.02, order, "decode.step_time.p50", 0.05};

		g_assert_cmpfloat(study(slower, 500).of[VERDICT_SAME], <=, 1.5 * MISSES);
	}
}

static void test_power(void)
{
	static const char *const metrics[] = {"decode.step_time.p50", "decode.tokens_per_s",
					      "prefill.step_time.p50", "ttft.p50", ENERGY};

	for (enum order order = IN_TURNS; order <= APART; order++) {
		for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
			struct design design = {5, 0.005, order, metrics[i], i ? 0.03 : 0.02};

			g_assert_cmpfloat(study(design, 500).caught, >=, 0.95);
		}
	}
}

static void test_few_runs(void)
{
	for (size_t runs = 1; runs <= RUNS_ENOUGH; runs++) {
		struct design design = {runs, 0.005, IN_TURNS, NULL, 0};

		g_assert_cmpfloat(study(design, 500).of[VERDICT_SAME], >=, 0.98);
		design.slowed = "decode.step_time.p50";
		design.slowdown = runs < RUNS_ENOUGH ? 0.1 : 0.05;
		g_assert_cmpfloat(study(design, 300).caught, >=, 0.9);
		design = (struct design){runs, 0.02, IN_TURNS, NULL, 0};
		g_assert_cmpfloat(study(design, 5000).of[VERDICT_WORSE], <=, 0.01);
	}
}

/* What the manual warns of does happen. */
static void test_limits(void)
{
	g_assert_cmpfloat(study((struct design){1, 0.04, IN_TURNS, NULL, 0}, 300).of[VERDICT_WORSE],
			  >, 0.01);
	g_assert_cmpfloat(
		study((struct design){5, 0.005, APART_DRIFTING, NULL, 0}, 1000).of[VERDICT_WORSE],
		>, 0.01);
}

int main(int argc, char **argv)
{
	g_test_init(&argc, &argv, NULL);
	dice = g_rand_new_with_seed(1);
	pool = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	for (int run = 0; run < (g_test_slow() ? 2000 : 200); run++)
		g_ptr_array_add(pool, make_run());
	g_test_add_func("/study/false-alarms", test_false_alarms);
	g_test_add_func("/study/power", test_power);
	g_test_add_func("/study/few-runs", test_few_runs);
	g_test_add_func("/study/limits", test_limits);
	return g_test_run();
}
