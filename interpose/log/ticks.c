#include "log/ticks.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "log/tick-map.h"

bool ticks_are_cycles;

static struct tick_point first_point;

/* The kernel uses the cycle counter only while it is steady and alike on all cores. */
static bool kernel_trusts_cycles(void)
{
#ifdef __x86_64__
	int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
		      O_RDONLY | O_CLOEXEC);
	char name[8] = "";

	if (fd < 0)
		return false;

	bool trusted = read(fd, name, sizeof(name) - 1) > 0 && strcmp(name, "tsc\n") == 0;

	close(fd);
	return trusted;
#else
	return false;
#endif
}

static void ticks_choose(void)
{
	const char *wanted = getenv("GPUTAP_CLOCK");

	ticks_are_cycles = !(wanted && strcmp(wanted, "monotonic") == 0) && kernel_trusts_cycles();
	first_point = tick_point_take();
}

void ticks_init(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int saved = errno;

	pthread_once(&once, ticks_choose);
	errno = saved;
}

struct tick_point tick_point_first(void)
{
	return first_point;
}

double ticks_per_ns(void)
{
	ticks_init();
	return 1 / tick_point_slope(first_point, tick_point_take_after(first_point));
}
