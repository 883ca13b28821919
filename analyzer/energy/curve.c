#include "energy/curve.h"
#include "gputap/order.h"

/* Until a counter has shown its own. */
#define USUAL_PERIOD_NS 1e8
/* A counter is frozen once it has stood for so many periods, within these limits. */
#define FROZEN_PERIODS 4
#define FROZEN_LEAST_NS 5e8
#define FROZEN_MOST_NS 2.5e9
/* Power readings are rough, but over this long they are not out by this factor. */
#define NONSENSE_LEAST_NS 5e9
#define NONSENSE_FACTOR 4
#define SMOOTHING_MOVES 8

struct tracer {
	const struct meter *meter;
	GArray *intervals;
	int64_t offset_ns;
	GArray *moves; /* indices of the samples in which the counter moved */
	double period_ns;
	unsigned dead; /* the flaw of a counter that is of no use at all; else 0 */
	/* For each sample: when it held, and by how much that may be off */
	int64_t *time_ns;
	float *slack_ns;
};

static size_t move_index(const struct tracer *tracer, size_t move)
{
	return g_array_index(tracer->moves, guint, move);
}

/* A counter that was not read for a while still moved in the last period before it was. */
static int64_t middle_ns(const struct sample *sample)
{
	return sample->high_ns -
	       MIN(sample->high_ns - sample->low_ns, (int64_t)USUAL_PERIOD_NS) / 2;
}

static double move_middle_ns(const struct tracer *tracer, size_t move)
{
	return middle_ns(meter_sample(tracer->meter, move_index(tracer, move)));
}

/* A median over runs of moves, since one gap is a whole number of polls. */
static double find_period_ns(const struct tracer *tracer)
{
	size_t count = tracer->moves->len, run = MIN(count / 2, SMOOTHING_MOVES);
	g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(double));

	for (size_t move = 0; run && move + run < count; move += run) {
		double gap_ns =
			(move_middle_ns(tracer, move + run) - move_middle_ns(tracer, move)) / run;

		g_array_append_val(gaps, gap_ns);
	}
	g_array_sort(gaps, double_compare);
	return gaps->len ? fmax(g_array_index(gaps, double, gaps->len / 2), 0) : USUAL_PERIOD_NS;
}

/* The counter moves at a steady pace and the polls drift against it, so the mean of the moves
 * around one places it better than its own two polls do. Where the pace is not steady, that mean
 * falls outside them. */
static double move_time_ns(const struct tracer *tracer, size_t move)
{
	const struct sample *sample = meter_sample(tracer->meter, move_index(tracer, move));
	size_t reach = MIN(MIN(move, tracer->moves->len - 1 - move), SMOOTHING_MOVES);
	double own_ns = move_middle_ns(tracer, move), mean_ns = own_ns;

	for (size_t other = move - reach; other <= move + reach; other++)
		mean_ns += (move_middle_ns(tracer, other) - own_ns) / (2 * reach + 1);
	return mean_ns >= sample->low_ns && mean_ns <= sample->high_ns ? mean_ns : own_ns;
}

/* A GPU's first reading is as old as the move before it. */
static void place_first(struct tracer *tracer, size_t move)
{
	size_t index = move_index(tracer, move), first = index - 1;

	while (!(meter_sample(tracer->meter, first)->flags &
		 (SAMPLE_FIRST | SAMPLE_MOVED | SAMPLE_BREAK)))
		first--;

	double period_ns = fmin(tracer->period_ns, USUAL_PERIOD_NS * 1.1);
	double read_ns = tracer->time_ns[first];

	if (!(meter_sample(tracer->meter, first)->flags & SAMPLE_FIRST) || !tracer->meter->device)
		return;
	tracer->time_ns[first] =
		CLAMP(tracer->time_ns[index] - tracer->period_ns, read_ns - period_ns, read_ns);
	tracer->slack_ns[first] = period_ns;
}

static void place_samples(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->meter->samples->len; i++) {
		const struct sample *sample = meter_sample(tracer->meter, i);
		bool broke = sample->flags & SAMPLE_BREAK;

		tracer->time_ns[i] = broke ? middle_ns(sample) : sample->high_ns;
		tracer->slack_ns[i] = broke ? USUAL_PERIOD_NS : 0;
	}
	for (size_t move = 0; move < tracer->moves->len && !tracer->dead; move++) {
		size_t index = move_index(tracer, move);
		const struct sample *sample = meter_sample(tracer->meter, index);
		int64_t time_ns = tracer->time_ns[index] = move_time_ns(tracer, move);

		tracer->slack_ns[index] = MAX(time_ns - sample->low_ns, sample->high_ns - time_ns);
		place_first(tracer, move);
	}
}

static double counted_joules(const struct meter *meter, size_t from, size_t to)
{
	return (meter_sample(meter, to)->counter_uj - meter_sample(meter, from)->counter_uj) * 1e-6;
}

/* Since the sample before. */
static double powered_joules(const struct tracer *tracer, size_t index)
{
	return meter_sample(tracer->meter, index)->gauge[GAUGE_WATTS] * 1e-9 *
	       MAX(tracer->time_ns[index] - tracer->time_ns[index - 1], 0);
}

static bool is_nonsense(const struct tracer *tracer)
{
	double counted = 0, powered = 0, ns = 0;

	for (size_t move = 0; move < tracer->moves->len; move++) {
		size_t index = move_index(tracer, move);
		const struct sample *sample = meter_sample(tracer->meter, index);

		if (isnan(sample->gauge[GAUGE_WATTS]) || !(sample[-1].flags & SAMPLE_MOVED) ||
		    sample->flags & (SAMPLE_FIRST | SAMPLE_BREAK))
			continue;
		counted += counted_joules(tracer->meter, index - 1, index);
		powered += sample->gauge[GAUGE_WATTS] * 1e-9 * sample->span_ns;
		ns += sample->span_ns;
	}
	return ns >= NONSENSE_LEAST_NS &&
	       (counted > powered * NONSENSE_FACTOR || powered > counted * NONSENSE_FACTOR);
}

/* Of an interval that began before the last one ended, the counter tells exactly what is new. */
static void trim(struct interval *interval, const struct interval *last)
{
	double new_joules = (int64_t)(interval->sample.counter_uj - last->sample.counter_uj) * 1e-6;
	bool is_exact = !((interval->flaws | last->flaws) & FLAWS_OF_COUNTER) && new_joules >= 0 &&
			new_joules <= 2 * interval->joules;

	interval->joules = is_exact ? new_joules
				    : interval->joules * (interval->end_ns - last->end_ns) /
					      interval_ns(interval);
	interval->start_ns = last->end_ns;
	interval->start_slack_ns = last->end_slack_ns;
}

static void append(struct tracer *tracer, size_t from, size_t to, double joules, unsigned flaws)
{
	GArray *intervals = tracer->intervals;
	const struct interval *last =
		intervals->len ? interval_at(intervals, intervals->len - 1) : NULL;
	struct interval interval = {
		.start_ns = tracer->time_ns[from] + tracer->offset_ns,
		.end_ns = tracer->time_ns[to] + tracer->offset_ns,
		.start_slack_ns = tracer->slack_ns[from],
		.end_slack_ns = tracer->slack_ns[to],
		.flaws = flaws,
		.joules = joules,
		.sample = *meter_sample(tracer->meter, from + 1),
	};

	for (size_t i = from + 2; i <= to; i++)
		sample_merge(&interval.sample, meter_sample(tracer->meter, i));
	if (interval.end_ns <= interval.start_ns || (last && interval.end_ns <= last->end_ns))
		return;
	if (last && interval.start_ns < last->end_ns)
		trim(&interval, last);
	g_array_append_val(intervals, interval);
}

/* By the power readings. A counter that makes up afterwards for what it missed still has the last
 * word on the sum. */
static void append_powered(struct tracer *tracer, size_t from, size_t to, unsigned flaw,
			   double counted)
{
	double powered = 0;

	for (size_t i = from + 1; i <= to; i++)
		powered += powered_joules(tracer, i);

	bool makes_up = powered > 0 && counted > powered / 2;

	for (size_t i = from + 1; i <= to; i++)
		append(tracer, i - 1, i,
		       (makes_up ? counted / powered : 1) * powered_joules(tracer, i),
		       makes_up ? FLAW(FLAW_STALLED) : flaw);
}

/* Samples after `from` up to `to`, in all but the last of which the counter stood still. */
static void append_run(struct tracer *tracer, size_t from, size_t to)
{
	const struct sample *last = meter_sample(tracer->meter, to);
	bool moved = last->flags & SAMPLE_MOVED;
	double still_ns = last[-moved].high_ns - meter_sample(tracer->meter, from)->high_ns;
	double counted = counted_joules(tracer->meter, from, to);

	if (tracer->dead)
		append_powered(tracer, from, to, tracer->dead, 0);
	else if (still_ns >
		 CLAMP(FROZEN_PERIODS * tracer->period_ns, FROZEN_LEAST_NS, FROZEN_MOST_NS))
		append_powered(tracer, from, to, FLAW(FLAW_FROZEN),
			       last->flags & SAMPLE_BREAK ? 0 : counted);
	else if (last->flags & SAMPLE_BREAK)
		append_powered(tracer, from, to, FLAW(FLAW_BREAK), 0);
	else if (moved)
		append(tracer, from, to, counted, 0);
	else if (!tracer->moves->len)
		append_powered(tracer, from, to, FLAW(FLAW_UNMOVED), 0);
}

static void append_runs(struct tracer *tracer)
{
	size_t count = tracer->meter->samples->len, from = 0;

	for (size_t to = 1; to < count; to++) {
		const struct sample *sample = meter_sample(tracer->meter, to);

		if (sample->flags & SAMPLE_FIRST) {
			from = to;
		} else if (sample->flags & (SAMPLE_MOVED | SAMPLE_BREAK) || to + 1 == count ||
			   sample[1].flags & SAMPLE_FIRST) {
			append_run(tracer, from, to);
			from = to;
		}
	}
}

double curve_extend(GArray *intervals, const struct meter *meter, int64_t offset_ns)
{
	int64_t *time_ns = g_new0(int64_t, meter->samples->len);
	float *slack_ns = g_new0(float, meter->samples->len);
	g_autoptr(GArray) moves = g_array_new(FALSE, FALSE, sizeof(guint));
	struct tracer tracer = {
		.meter = meter,
		.intervals = intervals,
		.offset_ns = offset_ns,
		.moves = moves,
		.time_ns = time_ns,
		.slack_ns = slack_ns,
	};

	for (guint i = 1; i < meter->samples->len; i++)
		if (meter_sample(meter, i)->flags & SAMPLE_MOVED)
			g_array_append_val(moves, i);
	tracer.period_ns = find_period_ns(&tracer);
	if (meter->field[SENSOR_FLAGS] & SENSOR_NO_COUNTER)
		tracer.dead = FLAW(FLAW_NO_COUNTER);
	else if (is_nonsense(&tracer))
		tracer.dead = FLAW(FLAW_NONSENSE);
	place_samples(&tracer);
	append_runs(&tracer);
	g_free(time_ns);
	g_free(slack_ns);
	return tracer.period_ns;
}
