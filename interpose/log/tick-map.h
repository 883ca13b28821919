/* Converts ticks to CLOCK_MONOTONIC ns, by straight lines between moments read on both clocks. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define TICK_MAP_POINTS 4096

struct tick_point {
	uint64_t ticks;
	uint64_t ns;
};

/* Lives in the ring's file. One thread adds to it, and any content is safe to convert with. */
struct tick_map {
	_Atomic uint64_t count; /* of points ever added; the latest TICK_MAP_POINTS are kept */
	struct tick_point origin;
	struct tick_point points[TICK_MAP_POINTS];
};

/* The piece of a map that was last used. Zeroed, it covers nothing. */
struct tick_line {
	struct tick_point from;
	uint64_t span_ticks;
	double ns_per_tick;
};

struct tick_point tick_point_take(void);

/* Spins, if need be, until it is far enough from `earlier` for a slope. */
struct tick_point tick_point_take_after(struct tick_point earlier);

/* In ns per tick. */
double tick_point_slope(struct tick_point from, struct tick_point to);

/* The moment of ticks_init(), which no valid tick precedes. */
struct tick_point tick_point_first(void);

void tick_map_start(struct tick_map *map, struct tick_point origin);

/* Adds a point that is later than all the others. If time ran backwards, as the cycle counter may
 * over a suspend, starts afresh. */
void tick_map_add(struct tick_map *map, struct tick_point point);

/* Converts, and moves `line` to the piece that did it. */
int64_t tick_map_seek(const struct tick_map *map, struct tick_line *line, uint64_t ticks);

/* Never decreases as ticks rise. Beyond the last point, it goes on at the recent rate. */
static inline int64_t tick_map_convert(const struct tick_map *map, struct tick_line *line,
				       uint64_t ticks)
{
	uint64_t offset = ticks - line->from.ticks;

	if (offset >= line->span_ticks)
		return tick_map_seek(map, line, ticks);
	return line->from.ns + (int64_t)((double)(int64_t)offset * line->ns_per_tick);
}
