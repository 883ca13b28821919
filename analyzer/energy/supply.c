#include "energy/supply.h"

#include "gputap/order.h"
#include "timeline/catalog.h"

/* No card draws more. */
#define UNKNOWN_LIMIT_WATTS 1500
/* A process is on the GPU's list from somewhat before its first reading to after its last. */
#define LISTED_MARGIN_NS 1000000000

struct supply *supply_new(const struct process *process, const struct device *device)
{
	struct supply *supply = g_new0(struct supply, 1);

	supply->process = process;
	supply->device = device;
	supply->readers = g_array_new(FALSE, FALSE, sizeof(struct reader));
	supply->users = g_array_new(FALSE, FALSE, sizeof(struct user));
	supply->intervals = g_array_new(FALSE, FALSE, sizeof(struct interval));
	return supply;
}

void supply_free(void *data)
{
	struct supply *supply = data;

	g_array_unref(supply->readers);
	g_array_unref(supply->users);
	g_array_unref(supply->intervals);
	g_free(supply->usages);
	g_free(supply);
}

static const struct reader *reader_at(const struct supply *supply, size_t index)
{
	return &g_array_index(supply->readers, struct reader, index);
}

static int64_t reader_time_ns(const struct reader *reader, bool last)
{
	size_t count = reader->meter->samples->len;

	return count ? meter_sample(reader->meter, last ? count - 1 : 0)->high_ns +
			       reader->offset_ns
		     : INT64_MIN / 2;
}

static int reader_compare(const void *first, const void *second)
{
	int64_t a = reader_time_ns(first, false), b = reader_time_ns(second, false);

	return ORDER(a, b);
}

/* Returns the flaws that hold for all its time. */
static unsigned read_meters(struct supply *supply)
{
	/* Of an MI250's two GPUs, one gives the energy of both. */
	unsigned flaws = !supply->device				 ? FLAW(FLAW_PACKAGE)
			 : strstr(device_model(supply->device), "MI250") ? FLAW(FLAW_PARTITION)
									 : 0;

	g_array_sort(supply->readers, reader_compare);
	supply->missing = NO_READINGS;
	for (size_t i = 0; i < supply->readers->len; i++) {
		const struct reader *reader = reader_at(supply, i);
		const uint64_t *field = reader->meter->field;

		supply->missing = meter_missing(reader->meter);
		supply->period_ns =
			fmax(supply->period_ns,
			     curve_extend(supply->intervals, reader->meter, reader->offset_ns));
		supply->limit_watts =
			fmax(supply->limit_watts, field[SENSOR_POWER_LIMIT_MW] * 1e-3);
		flaws |= (field[SENSOR_FLAGS] & SENSOR_PARTITION ? FLAW(FLAW_PARTITION) : 0) |
			 (field[SENSOR_FLAGS] & SENSOR_VIRTUAL ? FLAW(FLAW_VIRTUAL) : 0);
	}
	return flaws;
}

/* The run's own processes are no tenants. */
static unsigned tenant_flaws(const struct supply *supply, const struct interval *interval)
{
	unsigned flags = interval->sample.flags, own = 0;

	for (size_t i = 0; i < supply->readers->len && own < interval->sample.tenants; i++)
		own += reader_time_ns(reader_at(supply, i), false) - LISTED_MARGIN_NS <
			       interval->end_ns &&
		       reader_time_ns(reader_at(supply, i), true) + LISTED_MARGIN_NS >
			       interval->start_ns;
	return (interval->sample.tenants > own ? FLAW(FLAW_TENANT) : 0) |
	       (flags & SAMPLE_MPS ? FLAW(FLAW_MPS) : 0) |
	       (flags & SAMPLE_UNLISTED ? FLAW(FLAW_UNLISTED) : 0) |
	       (flags & SAMPLE_UNCOUNTED ? FLAW(FLAW_UNCOUNTED) : 0);
}

void supply_find_use(const struct supply *supply, int64_t *start_ns, int64_t *end_ns)
{
	*start_ns = INT64_MAX;
	*end_ns = INT64_MIN;
	for (size_t i = 0; i < supply->users->len; i++) {
		const struct user *user = &g_array_index(supply->users, struct user, i);
		const struct stretch *first = occupancy_stretch(user->occupancy, 0);

		*start_ns = MIN(*start_ns, first->start_ns + user->offset_ns);
		*end_ns = MAX(*end_ns,
			      first[user->occupancy->stretches->len - 1].end_ns + user->offset_ns);
	}
}

/* It is taken to be shared as the interval beside it is. */
static void append_unseen(GArray *intervals, int64_t start_ns, int64_t end_ns,
			  const struct interval *beside)
{
	struct interval unseen = {
		.start_ns = start_ns,
		.end_ns = end_ns,
		.flaws = FLAW(FLAW_UNSEEN) | (beside->flaws & FLAWS_OF_SHARING),
		.joules = NAN,
		.sample = sample_blank(),
	};

	if (start_ns < end_ns)
		g_array_append_val(intervals, unseen);
}

/* False if no interval's energy is known. */
static bool complete_intervals(struct supply *supply, unsigned flaws)
{
	g_autoptr(GArray) seen = g_steal_pointer(&supply->intervals);
	int64_t reached_ns, end_ns;
	bool any = false;

	supply->intervals = g_array_sized_new(FALSE, FALSE, sizeof(struct interval), seen->len + 2);
	supply_find_use(supply, &reached_ns, &end_ns);
	for (size_t i = 0; i < seen->len; i++) {
		struct interval *interval = interval_at(seen, i);

		interval->flaws |= flaws | (supply->device ? tenant_flaws(supply, interval) : 0) |
				   (isnan(interval->joules) ? FLAW(FLAW_UNSEEN) : 0);
		any |= !isnan(interval->joules);
		append_unseen(supply->intervals, reached_ns, interval->start_ns, interval);
		g_array_append_val(supply->intervals, *interval);
		reached_ns = interval->end_ns;
		if (i + 1 == seen->len)
			append_unseen(supply->intervals, reached_ns, end_ns, interval);
	}
	return any;
}

size_t supply_find(const struct supply *supply, int64_t time_ns)
{
	size_t low = 0;

	for (size_t count = supply->intervals->len; count;) {
		size_t half = count / 2;
		bool is_past = interval_at(supply->intervals, low + half)->end_ns <= time_ns;

		low += is_past ? half + 1 : 0;
		count = is_past ? count - half - 1 : half;
	}
	return low;
}

void supply_spread(const struct supply *supply, const struct user *user, int64_t start_ns,
		   int64_t end_ns, struct load *loads, size_t first)
{
	const struct occupancy *occupancy = user->occupancy;

	for (size_t i = occupancy_find(occupancy, start_ns - user->offset_ns);
	     i < occupancy->stretches->len; i++) {
		const struct stretch *stretch = occupancy_stretch(occupancy, i);
		int64_t from_ns = MAX(stretch->start_ns + user->offset_ns, start_ns);
		int64_t to_ns = MIN(stretch->end_ns + user->offset_ns, end_ns);

		if (from_ns >= end_ns)
			break;
		for (size_t at = supply_find(supply, from_ns); from_ns < to_ns; at++) {
			int64_t until_ns = MIN(interval_at(supply->intervals, at)->end_ns, to_ns);

			load_add(&loads[at - first], stretch, until_ns - from_ns);
			from_ns = until_ns;
		}
	}
}

static struct usage usage_of(const struct interval *interval, const struct load *load)
{
	const float *gauge = interval->sample.gauge;
	struct usage usage = {
		.load = *load,
		.owned = isnan(gauge[GAUGE_CPU_SHARE]) ? 1 : gauge[GAUGE_CPU_SHARE],
		.least_owned = !isnan(gauge[GAUGE_CPU_LEAST_SHARE]) ? gauge[GAUGE_CPU_LEAST_SHARE]
			       : interval->flaws & FLAWS_OF_SHARING ? 0
								    : 1,
	};

	for (int phase = 0; phase < PHASE_COUNT; phase++)
		usage.busy_ns += load->ns[phase];
	usage.idle_ns = fmax(interval_ns(interval) - usage.busy_ns, 0);
	return usage;
}

static void find_usages(struct supply *supply)
{
	size_t count = supply->intervals->len;
	struct load *loads = g_new0(struct load, count);

	for (size_t i = 0; i < supply->users->len; i++)
		supply_spread(supply, &g_array_index(supply->users, struct user, i),
			      interval_at(supply->intervals, 0)->start_ns,
			      interval_at(supply->intervals, count - 1)->end_ns, loads, 0);
	supply->usages = g_new(struct usage, count);
	supply->most_watts = supply->limit_watts ?: UNKNOWN_LIMIT_WATTS;
	for (size_t i = 0; i < count; i++) {
		const struct interval *interval = interval_at(supply->intervals, i);

		supply->usages[i] = usage_of(interval, &loads[i]);
		supply->most_watts = fmax(supply->most_watts, interval->sample.gauge[GAUGE_WATTS]);
	}
	g_free(loads);
}

static const char *why_unknown(const struct supply *supply)
{
	for (size_t i = 0; i < supply->intervals->len; i++) {
		unsigned flaws = interval_at(supply->intervals, i)->flaws;

		if (flaws & FLAW(FLAW_NO_COUNTER))
			return "the GPU gives neither its energy nor its power";
		if (flaws & FLAW(FLAW_FROZEN))
			return "the energy counter is frozen";
	}
	return "the run ended before the energy counter moved";
}

void supply_settle(struct supply *supply)
{
	unsigned flaws = read_meters(supply);

	if (!complete_intervals(supply, flaws) && !supply->missing)
		supply->missing = why_unknown(supply);
	supply->idle_watts = figure_unknown(supply->missing, BASIS_MEASURED);
	if (!supply->intervals->len)
		return;
	find_usages(supply);
	if (supply->missing)
		return;
	supply_find_idle(supply);
	supply_fit(supply);
}

double supply_joules(const struct supply *supply)
{
	double joules = 0;

	for (size_t i = 0; i < supply->intervals->len; i++)
		if (!(interval_at(supply->intervals, i)->flaws & FLAWS_UNMETERED))
			joules +=
				interval_at(supply->intervals, i)->joules * supply->usages[i].owned;
	return joules;
}
