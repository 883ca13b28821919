#include "recorder/gauge.h"

#include "recorder/shared.h"

uint32_t gauge_read(const struct gauge *gauge)
{
	uint32_t count = shared_load(gauge->count);
	uint32_t sorted[GAUGE_SAMPLES];

	if (count > GAUGE_SAMPLES)
		count = GAUGE_SAMPLES;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t sample = shared_load(gauge->sample_ns[i]);
		uint32_t at = i;

		for (; at > 0 && sorted[at - 1] > sample; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = sample;
	}
	return count ? sorted[(count - 1) / 2] : 0;
}

void gauge_add(struct gauge *gauge, double ns)
{
	uint32_t count = shared_add(gauge->count, 1);

	shared_store(gauge->sample_ns[(count - 1) % GAUGE_SAMPLES],
		     ns < 1 ? 1 : (ns > UINT32_MAX ? UINT32_MAX : (uint32_t)ns));
	if (count >= 3)
		shared_store(gauge->median_ns, gauge_read(gauge));
}
