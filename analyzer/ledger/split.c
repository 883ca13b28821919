#include "ledger/split.h"

static const struct {
	const char *name, *words;
} details[DETAIL_COUNT] = {
	[DETAIL_KERNELS] = {"kernels", "kernels"},
	[DETAIL_COLLECTIVE] = {"collective", "collectives and spin waits"},
	[DETAIL_SAME_STREAM] = {"same_stream", "copies on the kernels' own stream"},
	[DETAIL_CROSS_STREAM] = {"cross_stream", "copies on other streams"},
	[DETAIL_BLOCKING] = {"blocking", "blocking or pageable copies"},
	[DETAIL_PEER_COPY] = {"peer", "copies between devices"},
	[DETAIL_LAUNCH] = {"launch", "launch calls"},
	[DETAIL_GRAPH_BUILD] = {"graph_build", "building graphs"},
	[DETAIL_ALLOCATION] = {"allocation", "allocation"},
	[DETAIL_SYNC] = {"sync", "returning from syncs"},
	[DETAIL_TURNAROUND] = {"turnaround", "the turnaround between steps"},
	[DETAIL_DISPATCH] = {"dispatch", "dispatching queued work"},
	[DETAIL_PEER_WAIT] = {"peer_wait", "waiting for another device"},
	[DETAIL_HOST_CODE] = {"other", "other host code"},
};

const char *part_name(enum part part)
{
	static const char *const names[PART_COUNT] = {
		"compute", "copy_wait", "host", "gputap", "residual",
	};

	return names[part];
}

const char *detail_name(enum detail detail)
{
	return details[detail].name;
}

const char *detail_words(enum detail detail)
{
	return details[detail].words;
}

void split_add(struct split *sum, const struct split *split)
{
	sum->wall_ns += split->wall_ns;
#pragma GCC unroll 8
	for (int part = 0; part < PART_COUNT; part++) {
		sum->part_ns[part] += split->part_ns[part];
		sum->sampled_ns[part] += split->sampled_ns[part];
		sum->low_ns[part] += split->low_ns[part];
		sum->high_ns[part] += split->high_ns[part];
	}
#pragma GCC unroll 16
	for (int detail = 0; detail < DETAIL_COUNT; detail++)
		sum->detail_ns[detail] += split->detail_ns[detail];
	sum->busy_low_ns += split->busy_low_ns;
	sum->busy_high_ns += split->busy_high_ns;
	sum->blurred_ns += split->blurred_ns;
	sum->in_graphs_ns += split->in_graphs_ns;
	sum->backlog_ns += split->backlog_ns;
	sum->untimed_collectives |= split->untimed_collectives;
}

void split_fit(struct split *split, int64_t wall_ns)
{
	static const enum part order[] = {PART_HOST, PART_GPUTAP, PART_RESIDUAL, PART_COPY_WAIT,
					  PART_COMPUTE};
	int64_t excess_ns = split->wall_ns - wall_ns;

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
		enum part part = excess_ns < 0 ? PART_RESIDUAL : order[i];
		int64_t cut_ns = MIN(excess_ns, split->part_ns[part]);

		split->part_ns[part] -= cut_ns;
		split->low_ns[part] = MAX(split->low_ns[part] - cut_ns, 0);
		split->high_ns[part] -= cut_ns;
		excess_ns -= cut_ns;
	}
	split->wall_ns = wall_ns;
}

/* What rounding leaves goes to the heaviest detail, and everything does if none has a weight. */
static void share_out(struct split *split, enum part part, int64_t ns, const int64_t *weights)
{
	static const enum detail usual[] = {DETAIL_KERNELS, DETAIL_SAME_STREAM, DETAIL_HOST_CODE};
	enum detail heaviest = usual[part], first = part_details(part),
		    end = part_details(part + 1);
	int64_t left_ns = ns;
	double total = 0;

	for (enum detail detail = first; detail < end; detail++)
		total += weights[detail];
	for (enum detail detail = first; detail < end; detail++) {
		if (weights[detail] <= 0)
			continue;

		int64_t share_ns = MIN((int64_t)(ns * (weights[detail] / total)), left_ns);

		split->detail_ns[detail] += share_ns;
		left_ns -= share_ns;
		if (weights[detail] > weights[heaviest])
			heaviest = detail;
	}
	split->detail_ns[heaviest] += left_ns;
}

int64_t split_assign(struct split *split, enum part part, double ns,
		     const int64_t weights[DETAIL_COUNT])
{
	int64_t *residual_ns = &split->part_ns[PART_RESIDUAL];
	int64_t room_ns = MIN(split->high_ns[part] - split->part_ns[part], *residual_ns);

	if (room_ns <= 0 || !(ns > 0))
		return 0;

	int64_t moved_ns = ns < (double)room_ns ? (int64_t)ns : room_ns;

	share_out(split, part, moved_ns, weights);
	split->part_ns[part] += moved_ns;
	split->sampled_ns[part] += moved_ns;
	*residual_ns -= moved_ns;
	split->low_ns[PART_RESIDUAL] = split->high_ns[PART_RESIDUAL] = *residual_ns;
	return moved_ns;
}
