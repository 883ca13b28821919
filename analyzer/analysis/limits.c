#include "analysis/limits.h"

#include "error.h"

static bool limit_check(size_t count, size_t limit, const char *what, const char *path,
			GError **error)
{
	return count <= limit ||
	       fail(error, "%s: a process has over %zu %s, which is gputap's limit", path, limit,
		    what);
}

static bool timeline_check(const struct timeline *timeline, const char *path, GError **error)
{
	const struct catalog *catalog = &timeline->catalog;
	const struct {
		size_t count, limit;
		const char *what;
	} limits[] = {
		{catalog->devices.entries->len, 256, "devices"},
		{catalog->contexts.entries->len, 65536, "contexts"},
		{catalog->streams.entries->len, 262144, "streams"},
		{catalog->kernels.entries->len, 131072, "different kernels"},
		{timeline->graphs.count, 131072, "graphs at once"},
		{timeline->most_nodes, 131072, "nodes in a graph"},
		{timeline->defined_bytes >> 20, 128, "MiB of names and call stacks"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
		if (!limit_check(limits[i].count, limits[i].limit, limits[i].what, path, error))
			return false;
	return true;
}

bool limits_check(const struct process *process, const char *path, GError **error)
{
	return (!process->setup.timeline || timeline_check(process->setup.timeline, path, error)) &&
	       limit_check(LANE_LIMIT + process->has_more_lanes, LANE_LIMIT,
			   "threads that launch on streams of their own", path, error);
}
