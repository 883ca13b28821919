#include "energy/meter.h"

#include <string.h>

/* 54 minutes of a counter that moves every 100 ms. Past that, samples are merged evenly. */
#define MOST_SAMPLES 32768
/* Sums of a few such times cannot overflow. */
#define SAMPLE_LIMIT_NS (INT64_MAX / 8)
/* A log that starts late says within this many samples what state the GPU is in. */
#define BACKFILL_SAMPLES 128

struct sample sample_blank(void)
{
	struct sample sample = {.hottest = NAN};

	for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
		sample.gauge[gauge] = NAN;
	return sample;
}

static float mean_of(float first, float first_ns, float second, float second_ns)
{
	if (isnan(first) || isnan(second) || !(first_ns + second_ns > 0))
		return isnan(second) ? first : second;
	return first + (second - first) * second_ns / (first_ns + second_ns);
}

void sample_merge(struct sample *sample, const struct sample *next)
{
	for (int gauge = 0; gauge < GAUGE_COUNT; gauge++)
		sample->gauge[gauge] = mean_of(sample->gauge[gauge], sample->span_ns,
					       next->gauge[gauge], next->span_ns);
	if (next->flags & SAMPLE_MOVED || !(sample->flags & SAMPLE_MOVED))
		sample->low_ns = next->low_ns;
	sample->high_ns = next->high_ns;
	sample->counter_uj = next->counter_uj;
	sample->span_ns += next->span_ns;
	sample->hottest = fmaxf(sample->hottest, next->hottest);
	sample->tenants = MAX(sample->tenants, next->tenants);
	sample->flags |= next->flags;
}

struct meter *meter_new(void)
{
	struct meter *meter = g_new0(struct meter, 1);

	meter->samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	meter->state = sample_blank();
	meter->state.flags = SAMPLE_UNCOUNTED;
	meter->watts = NAN;
	return meter;
}

void meter_free(void *data)
{
	struct meter *meter = data;

	g_array_unref(meter->samples);
	g_free(meter);
}

/* Any two that are left span more than the target together, so at most half are left. */
static void meter_thin(struct meter *meter)
{
	size_t count = meter->samples->len, kept = 1;
	int64_t target_ns =
		(meter_sample(meter, count - 1)->high_ns - meter_sample(meter, 0)->high_ns) /
			(MOST_SAMPLES / 4) +
		1;

	for (size_t i = 2; i < count; i++) {
		const struct sample *next = meter_sample(meter, i);

		if (next->high_ns - meter_sample(meter, kept - 1)->high_ns <= target_ns)
			sample_merge(meter_sample(meter, kept), next);
		else
			*meter_sample(meter, ++kept) = *next;
	}
	g_array_set_size(meter->samples, kept + 1);
}

static float known(int64_t number)
{
	return number > 0 ? number : NAN;
}

static void add_energy(struct meter *meter, const struct record *record)
{
	size_t count = meter->samples->len;
	const struct sample *last = count ? meter_sample(meter, count - 1) : NULL;
	struct sample sample = meter->state;
	float watts = known(record->serial) / 1000;

	sample.high_ns = CLAMP(record->end_ns, last ? last->high_ns : 0, SAMPLE_LIMIT_NS);
	sample.low_ns = CLAMP(record->begin_ns, 0, sample.high_ns);
	sample.counter_uj = record->value;
	sample.gauge[GAUGE_WATTS] = watts;
	if (!last || meter->restarts) {
		sample.flags |= SAMPLE_FIRST;
	} else {
		sample.span_ns = sample.high_ns - last->high_ns;
		sample.gauge[GAUGE_WATTS] = mean_of(meter->watts, 1, watts, 1);
		if (record->field[ENERGY_FLAGS] & ENERGY_BREAK ||
		    (int64_t)(sample.counter_uj - last->counter_uj) < 0)
			sample.flags |= SAMPLE_BREAK;
		else if (sample.counter_uj != last->counter_uj)
			sample.flags |= SAMPLE_MOVED;
	}
	meter->watts = watts;
	meter->restarts = false;
	g_array_append_val(meter->samples, sample);
	if (meter->samples->len >= MOST_SAMPLES)
		meter_thin(meter);
}

static void set_clocks(struct sample *sample, const struct record *record)
{
	uint64_t throttle = record->field[CLOCKS_THROTTLE];
	float one = throttle & THROTTLE_KNOWN ? 1 : NAN;

	sample->gauge[GAUGE_CORE_MHZ] = known(record->serial);
	sample->gauge[GAUGE_MEMORY_MHZ] = known(record->field[CLOCKS_MEMORY_MHZ]);
	sample->gauge[GAUGE_CELSIUS] = sample->hottest = known(record->value);
	sample->gauge[GAUGE_THROTTLED] = one * !!(throttle & ~THROTTLE_KNOWN);
	sample->gauge[GAUGE_POWER_THROTTLED] = one * !!(throttle & THROTTLE_POWER);
	sample->gauge[GAUGE_HEAT_THROTTLED] = one * !!(throttle & THROTTLE_THERMAL);
}

static void set_tenants(struct sample *sample, const struct record *record)
{
	uint64_t flags = record->field[TENANTS_FLAGS];

	sample->tenants = MIN(record->field[TENANTS_COUNT], UINT16_MAX);
	sample->flags &= ~(SAMPLE_UNCOUNTED | SAMPLE_UNLISTED | SAMPLE_MPS);
	sample->flags |= (sample->tenants ? 0 : SAMPLE_UNCOUNTED) |
			 (flags & TENANTS_UNLISTED ? SAMPLE_UNLISTED : 0) |
			 (flags & TENANTS_MPS ? SAMPLE_MPS : 0);
}

/* The first word on a state stands for the readings just before it too. */
static void add_state(struct meter *meter, const struct record *record,
		      void (*set)(struct sample *, const struct record *), bool *is_known)
{
	set(&meter->state, record);
	for (size_t i = 0; !*is_known && i < meter->samples->len; i++)
		if (meter->samples->len - i <= BACKFILL_SAMPLES)
			set(meter_sample(meter, i), record);
	*is_known = true;
}

/* A mean that ends after the last sample stands for the samples that end within it. */
static void add_mean(struct meter *meter, const struct record *record, enum gauge gauge, float mean)
{
	size_t count = meter->samples->len;

	for (size_t i = count; i > 0 && count - i < BACKFILL_SAMPLES; i--) {
		if (meter_sample(meter, i - 1)->high_ns <= record->begin_ns)
			break;
		meter_sample(meter, i - 1)->gauge[gauge] = mean >= 0 ? mean : NAN;
	}
}

/* Busy time is counted in ticks of 10 ms, and so may lag the process's own. */
static void add_cpu_time(struct meter *meter, const struct record *record)
{
	double own_us = (double)record->serial - meter->own_us;
	double busy_us = (double)record->value - meter->busy_us;
	double whole_us =
		((double)record->end_ns - meter->cpu_ns) * 1e-3 * meter->field[SENSOR_PROCESSORS];
	float share = own_us > 0 ? own_us / fmax(busy_us, own_us) : 0;

	meter->state.gauge[GAUGE_CPU_SHARE] = share;
	meter->state.gauge[GAUGE_CPU_LEAST_SHARE] =
		whole_us > 0 ? CLAMP(own_us / whole_us, 0, share) : 0;
	meter->cpu_ns = record->end_ns;
	meter->own_us = record->serial;
	meter->busy_us = record->value;
}

void meter_add(struct meter *meter, const struct record *record)
{
	switch (record->type) {
	case RECORD_SENSOR:
		memcpy(meter->field, record->field, sizeof(meter->field));
		break;
	case RECORD_ENERGY:
		add_energy(meter, record);
		break;
	case RECORD_CLOCKS:
		add_state(meter, record, set_clocks, &meter->has_clocks);
		break;
	case RECORD_TENANTS:
		add_state(meter, record, set_tenants, &meter->has_tenants);
		break;
	case RECORD_DRAM:
		add_mean(meter, record, GAUGE_DRAM, record->value * 1e-6f);
		break;
	case RECORD_PCIE:
		add_mean(meter, record, GAUGE_TO_GPU, record->serial * 1024.f);
		add_mean(meter, record, GAUGE_FROM_GPU, record->value * 1024.f);
		break;
	default:
		add_cpu_time(meter, record);
	}
}

void meter_add_gap(struct meter *meter)
{
	meter->restarts = true;
}

const char *meter_missing(const struct meter *meter)
{
	static const char *const reasons[][SENSOR_NO_DEVICE + 1] = {
		[SOURCE_NVML] = {"NVML gave no reading", "NVML (libnvidia-ml.so.1) was not found",
				 "NVML did not start", "NVML has no GPU at the device's address"},
		[SOURCE_AMD_SMI] = {"AMD SMI gave no reading",
				    "AMD SMI (libamd_smi.so) was not found",
				    "AMD SMI did not start",
				    "AMD SMI has no GPU at the device's address"},
		[SOURCE_RAPL] = {"RAPL gave no reading", "the machine shows no RAPL zone",
				 "RAPL's counters may be read by root only"},
	};
	uint64_t source = meter->field[SENSOR_SOURCE], state = meter->field[SENSOR_STATE];

	if (meter->samples->len)
		return NULL;
	if (source < G_N_ELEMENTS(reasons) && state <= SENSOR_NO_DEVICE && reasons[source][state])
		return reasons[source][state];
	return "the sensor gave no reading";
}
