#include "log/tick-map.h"

#include "log/ticks.h"

#define POINT_TRIES 5
#define SLOPE_BASE_NS 100000
#define RECENT_POINTS 16
/* Bounds that no real clock comes near, so that the arithmetic is safe on a damaged map. */
#define MAX_SPAN_TICKS (INT64_C(1) << 55)
#define MAX_NS_PER_TICK 64.0

/* The tightest of a few tries, since any one may be interrupted. */
struct tick_point tick_point_take(void)
{
	struct tick_point best = {0};
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < POINT_TRIES; i++) {
		uint64_t before = ticks_now_in_order();
		uint64_t ns = clock_read_ns(CLOCK_MONOTONIC);
		uint64_t width = ticks_now_in_order() - before;

		if (!ticks_are_cycles)
			return (struct tick_point){ns, ns};
		if (width < tightest) {
			tightest = width;
			best = (struct tick_point){before + width / 2, ns};
		}
	}
	return best;
}

struct tick_point tick_point_take_after(struct tick_point earlier)
{
	struct tick_point point;

	do
		point = tick_point_take();
	while (point.ns - earlier.ns < SLOPE_BASE_NS);
	return point;
}

double tick_point_slope(struct tick_point from, struct tick_point to)
{
	if (to.ticks <= from.ticks || to.ns <= from.ns)
		return 1;

	double slope = (double)(to.ns - from.ns) / (double)(to.ticks - from.ticks);

	return slope < MAX_NS_PER_TICK ? slope : MAX_NS_PER_TICK;
}

void tick_map_start(struct tick_map *map, struct tick_point origin)
{
	map->origin = origin;
	map->points[0] = tick_point_take_after(map->origin);
	atomic_store(&map->count, 1);
}

void tick_map_add(struct tick_map *map, struct tick_point point)
{
	uint64_t count = atomic_load(&map->count);
	struct tick_point last = map->points[(count - 1) % TICK_MAP_POINTS];

	if (point.ticks < last.ticks) {
		tick_map_start(map, point);
	} else if (point.ticks > last.ticks && point.ns > last.ns) {
		map->points[count % TICK_MAP_POINTS] = point;
		atomic_store(&map->count, count + 1);
	}
}

/* The oldest slot is left out, as the next point may be half-way into it. */
static struct tick_point tick_map_point_before(const struct tick_map *map, uint64_t count,
					       uint64_t age)
{
	if (age >= count || age >= TICK_MAP_POINTS - 1)
		return map->origin;
	return map->points[(count - 1 - age) % TICK_MAP_POINTS];
}

static int64_t span_clamp(int64_t ticks)
{
	return ticks > MAX_SPAN_TICKS ? MAX_SPAN_TICKS
				      : (ticks < -MAX_SPAN_TICKS ? -MAX_SPAN_TICKS : ticks);
}

int64_t tick_map_seek(const struct tick_map *map, struct tick_line *line, uint64_t ticks)
{
	uint64_t count = atomic_load(&map->count);
	uint64_t age = 0;

	/* The newest point that is not after `ticks`, or else the origin. */
	for (uint64_t oldest = count < TICK_MAP_POINTS ? count : TICK_MAP_POINTS - 1;
	     age < oldest;) {
		uint64_t middle = (age + oldest) / 2;

		if (tick_map_point_before(map, count, middle).ticks <= ticks)
			oldest = middle;
		else
			age = middle + 1;
	}

	struct tick_point from = tick_map_point_before(map, count, age);

	*line = (struct tick_line){.from = from};
	if (age == 0) {
		line->ns_per_tick =
			tick_point_slope(tick_map_point_before(map, count, RECENT_POINTS), from);
	} else {
		struct tick_point to = tick_map_point_before(map, count, age - 1);

		line->ns_per_tick = tick_point_slope(from, to);
		if (to.ticks - from.ticks < MAX_SPAN_TICKS)
			line->span_ticks = to.ticks - from.ticks;
	}
	return from.ns + (int64_t)((double)span_clamp(ticks - from.ticks) * line->ns_per_tick);
}
