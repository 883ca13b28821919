#include "sensors/rapl.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recorder/thread.h"
#include "sensors/counter.h"

#define RAPL_SENSOR_ID 1
#define MOST_ZONES 64
#define MOST_SUBZONES 8

struct zone {
	char name[32];
	struct counter counter;
};

static struct {
	char root[PATH_MAX];
	bool is_searched, is_defined;
	struct zone zones[MOST_ZONES];
	size_t zone_count;
	uint64_t energy_flags;
} rapl;

static bool file_read(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : pread(fd, text, size - 1, 0);

	if (fd >= 0)
		close(fd);
	text[length > 0 ? length : 0] = '\0';
	return length > 0;
}

static bool zone_read(const char *zone, const char *file, char *text, size_t size)
{
	char path[PATH_MAX + 64];

	snprintf(path, sizeof(path), "%s/%s/%s", rapl.root, zone, file);
	return file_read(path, text, size);
}

static bool zone_number(const char *zone, const char *file, uint64_t *number)
{
	char text[32], *end;

	zone_read(zone, file, text, sizeof(text));
	*number = strtoull(text, &end, 10);
	return end != text;
}

/* Takes the zone if it is of that kind. False if there is no such zone. */
static bool zone_consider(const char *name, const char *kind)
{
	struct zone *zone = &rapl.zones[rapl.zone_count];
	char found[32];
	uint64_t most_uj;

	if (rapl.zone_count == MOST_ZONES || !zone_read(name, "name", found, sizeof(found)))
		return false;
	if (strncmp(found, kind, strlen(kind)) != 0)
		return true;
	snprintf(zone->name, sizeof(zone->name), "%s", name);
	zone->counter = (struct counter){
		.uj_per_unit = 1,
		.modulus = zone_number(name, "max_energy_range_uj", &most_uj) ? most_uj + 1 : 0,
	};
	rapl.zone_count++;
	return true;
}

/* Cores are inside their package's figure, and packages inside the platform's; memory is not. */
static void rapl_search(void)
{
	char name[40];

	for (int top = 0; top < MOST_ZONES; top++) {
		snprintf(name, sizeof(name), "intel-rapl:%d", top);
		if (!zone_consider(name, "package"))
			break;
		for (int sub = 0; sub < MOST_SUBZONES; sub++) {
			snprintf(name, sizeof(name), "intel-rapl:%d:%d", top, sub);
			if (!zone_consider(name, "dram"))
				break;
		}
	}
	rapl.is_searched = true;
}

/* Time in which a guest ran is in the first two columns already. */
static bool busy_time_us(int64_t *us)
{
	unsigned long long user, nice, system, irq, soft_irq;
	char text[256];

	if (!file_read("/proc/stat", text, sizeof(text)) ||
	    sscanf(text, "cpu %llu %llu %llu %*u %*u %llu %llu", &user, &nice, &system, &irq,
		   &soft_irq) != 5)
		return false;
	*us = (user + nice + system + irq + soft_irq) * (1000000 / sysconf(_SC_CLK_TCK));
	return true;
}

enum sensor_state rapl_prepare(void)
{
	const char *root = getenv("GPUTAP_POWERCAP");
	char path[PATH_MAX + 64];

	memset(&rapl, 0, sizeof(rapl));
	if (realpath(root && *root ? root : "/sys/class/powercap", rapl.root)) {
		snprintf(path, sizeof(path), "%s/intel-rapl:0/energy_uj", rapl.root);
		if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0)
			return SENSOR_OPEN;
	}
	return errno == EACCES ? SENSOR_REFUSED : SENSOR_ABSENT;
}

bool rapl_define(struct ring_thread *writer, enum sensor_state state)
{
	const uint64_t field[] = {
		[SENSOR_ID] = RAPL_SENSOR_ID,
		[SENSOR_SOURCE] = SOURCE_RAPL,
		[SENSOR_STATE] = state,
		[SENSOR_PROCESSORS] = state == SENSOR_OPEN ? sysconf(_SC_NPROCESSORS_ONLN) : 0,
	};

	return ring_put(writer, &(struct record){.type = RECORD_SENSOR,
						 .end_ns = ticks_now(),
						 .field = field,
						 .field_count = ARRAY_LENGTH(field)});
}

static bool rapl_read(uint64_t *sum_uj)
{
	*sum_uj = 0;
	for (size_t i = 0; i < rapl.zone_count; i++) {
		struct zone *zone = &rapl.zones[i];
		uint64_t uj;

		if (!zone_number(zone->name, "energy_uj", &uj))
			return false;
		if (counter_take(&zone->counter, uj, clock_read_ns(CLOCK_MONOTONIC)) ==
		    COUNTER_BROKE)
			rapl.energy_flags |= ENERGY_BREAK;
		*sum_uj += zone->counter.uj;
	}
	return true;
}

void rapl_poll(struct poller *unused, struct ring_thread *writer, bool is_last)
{
	struct record times = {.type = RECORD_CPU_TIME, RECORD_FIELDS_ARE(RAPL_SENSOR_ID)};
	uint64_t sum_uj;

	(void)unused;
	(void)is_last;
	if (!rapl.is_searched)
		rapl_search();
	if (!rapl.is_defined)
		rapl.is_defined =
			rapl_define(writer, rapl.zone_count ? SENSOR_OPEN : SENSOR_ABSENT);

	uint64_t begin_ticks = ticks_now();

	if (!rapl.zone_count || !rapl_read(&sum_uj))
		return;

	struct record energy = {
		.type = RECORD_ENERGY,
		.begin_ns = begin_ticks,
		.end_ns = ticks_now(),
		.value = sum_uj,
		RECORD_FIELDS_ARE(RAPL_SENSOR_ID, rapl.energy_flags),
	};

	times.end_ns = energy.end_ns;
	times.serial = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) / 1000;
	if (busy_time_us(&times.value) && ring_put(writer, &times) && ring_put(writer, &energy))
		rapl.energy_flags = 0;
}
