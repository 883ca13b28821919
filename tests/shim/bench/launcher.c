/* launcher cost KIND BURSTS | launcher sustain LAUNCHES_PER_S SECONDS
 *
 * Times a kind of call, or launches kernels through both CUDA layers, and prints figures as JSON.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "calls.h"

#define BURST_STEPS 8

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
	return values[count / 2];
}

/* Bursts of calls take turns with bursts of clock reads and with a rest, in which the writer
 * keeps up: a call that found the ring full would be cheaper than a recorded one. */
static void measure_cost(calls_maker *make, size_t bursts)
{
	double *call_ns = calloc(bursts, sizeof(double));
	double *clock_ns = calloc(bursts, sizeof(double));
	const int count = BURST_STEPS * STEP_LAUNCHES;

	for (size_t burst = 0; burst < bursts; burst++) {
		int64_t begin = now_ns();

		for (int i = 0; i < BURST_STEPS; i++)
			make();

		int64_t middle = now_ns();

		for (int i = 1; i < count; i++)
			now_ns();
		clock_ns[burst] = (double)(now_ns() - middle) / count;
		call_ns[burst] = (double)(middle - begin) / count;
		nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
	}
	printf("{\"calls\": %zu, \"call_ns\": %.2f, \"clock_ns\": %.2f", bursts * count,
	       median(call_ns, bursts), median(clock_ns, bursts));
	free(call_ns);
	free(clock_ns);
}

static void sustain(calls_maker *make, double launches_per_s, double seconds)
{
	int64_t begin = now_ns();
	long launches = 0;

	for (; launches < launches_per_s * seconds; launches += STEP_LAUNCHES) {
		while (now_ns() - begin < launches / launches_per_s * 1e9)
			;
		make();
	}
	printf("{\"launches\": %ld, \"seconds\": %.6f", launches, (now_ns() - begin) / 1e9);
}

static long peak_resident_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = 0;

	while (status && fgets(line, sizeof(line), status))
		if (strncmp(line, "VmHWM:", 6) == 0)
			kib = strtol(line + 6, NULL, 10);
	if (status)
		fclose(status);
	return kib;
}

int main(int argc, char **argv)
{
	bool costing = argc == 4 && strcmp(argv[1], "cost") == 0 && atoi(argv[3]) > 0;
	bool sustaining = argc == 4 && strcmp(argv[1], "sustain") == 0;
	calls_maker *make = calls_prepare(costing ? argv[2] : "runtime");

	if (!make || !(costing || sustaining))
		errx(2,
		     "usage: launcher cost KIND BURSTS | launcher sustain LAUNCHES_PER_S SECONDS");
	if (costing)
		measure_cost(make, atoi(argv[3]));
	else
		sustain(make, atof(argv[2]), atof(argv[3]));
	printf(", \"peak_kib\": %ld}\n", peak_resident_kib());
	return 0;
}
