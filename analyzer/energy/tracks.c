#include "energy/bill.h"
#include "energy/energy.h"

/* Of the intervals from `first` up to `end`. */
static struct power_point point_of(const struct supply *supply, size_t first, size_t end)
{
	struct sample sample = sample_blank();
	double joules = 0, ns = 0;

	for (size_t i = first; i < end; i++) {
		const struct interval *interval = interval_at(supply->intervals, i);

		sample_merge(&sample, &interval->sample);
		if (!(interval->flaws & FLAW(FLAW_UNSEEN))) {
			joules += interval->joules * supply->usages[i].owned;
			ns += interval_ns(interval);
		}
	}
	return (struct power_point){
		.time_ns = interval_at(supply->intervals, end - 1)->end_ns,
		.watts = ns ? joules * 1e9 / ns : NAN,
		.core_hz = sample.gauge[GAUGE_CORE_MHZ] * 1e6,
		.memory_hz = sample.gauge[GAUGE_MEMORY_MHZ] * 1e6,
		.celsius = sample.gauge[GAUGE_CELSIUS],
		.throttled = sample.gauge[GAUGE_THROTTLED],
		.dram_utilization = sample.gauge[GAUGE_DRAM],
	};
}

static GArray *points_of(const struct supply *supply, size_t most_points, int64_t offset_ns)
{
	GArray *points = g_array_new(FALSE, FALSE, sizeof(struct power_point));
	size_t count = supply->intervals->len, each = (count - 1) / (MAX(most_points, 2) - 1) + 1;
	int64_t start_ns = interval_at(supply->intervals, 0)->start_ns - offset_ns;
	struct power_point point = {start_ns, NAN, NAN, NAN, NAN, NAN, NAN};

	g_array_append_val(points, point);
	for (size_t first = 0; first < count; first += each) {
		point = point_of(supply, first, MIN(first + each, count));
		point.time_ns -= offset_ns;
		g_array_append_val(points, point);
	}
	return points;
}

static char *label_of(const struct supply *supply)
{
	const struct device *device = supply->device;

	if (!device)
		return g_strdup_printf("CPU share of %s", supply->process->label);
	return g_strdup_printf("%s %02x:%02x on %s", device->name,
			       (unsigned)(device->pci_address >> 8 & 0xff),
			       (unsigned)(device->pci_address >> 3 & 0x1f), supply->process->host);
}

static void track_clear(void *data)
{
	struct power_track *track = data;

	g_free(track->label);
	g_array_unref(track->points);
}

GArray *energy_tracks(const struct run *run, size_t most_points)
{
	const struct bill *bill = bill_of(run);
	GArray *tracks = g_array_new(FALSE, FALSE, sizeof(struct power_track));

	g_array_set_clear_func(tracks, track_clear);
	for (size_t i = 0; i < bill->supplies->len; i++) {
		const struct supply *supply = bill->supplies->pdata[i];

		if (supply->missing)
			continue;

		int64_t offset_ns =
			supply->process->realtime_offset_ns - bill->clock->realtime_offset_ns;
		struct power_track track = {label_of(supply), supply->process,
					    points_of(supply, most_points, offset_ns)};

		g_array_append_val(tracks, track);
	}
	return tracks;
}
