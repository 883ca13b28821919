#include "analysis/figures.h"

#include "analysis/phase-sum.h"
#include "gputap/order.h"

/* Bounds further apart than this share give a range and no value. */
#define BUSY_SPREAD_LIMIT 0.1
#define COPY_SPREAD_LIMIT 0.3

static struct figure part_figure(const struct split *split, enum part part)
{
	struct figure figure =
		figure_of(split->part_ns[part],
			  split_is_sampled(split, part) ? BASIS_SAMPLED : BASIS_MEASURED);

	if (split->low_ns[part] != split->high_ns[part]) {
		figure.low = MIN(split->low_ns[part], split->part_ns[part]);
		figure.high = MAX(split->high_ns[part], split->part_ns[part]);
	}
	/* Small copies have no marks, so their time is a typical one within its bounds. */
	if (part == PART_COPY_WAIT && figure.low < figure.value / 2)
		figure.basis = BASIS_ESTIMATED;
	return figure_scaled(figure, 1e-9);
}

static struct figure copy_wait_figure(const struct split *split)
{
	struct figure figure = part_figure(split, PART_COPY_WAIT);

	if (!split->wall_ns)
		return figure_unknown(NO_STEP, BASIS_MEASURED);
	if (!split_is_marked(split)) {
		figure.value = NAN;
		figure.reason = COPIES_UNMARKED;
	} else if (figure.value < figure.high / 2 &&
		   figure.high - figure.value > COPY_SPREAD_LIMIT * split->wall_ns * 1e-9) {
		figure.value = NAN;
		figure.reason = "the stalls are shorter than the marks that would time them";
	}
	return figure;
}

static struct figure detail_figure(const struct split *split, enum detail detail)
{
	struct figure figure = figure_of(split->detail_ns[detail] * 1e-9,
					 part_figure(split, detail_part(detail)).basis);

	if (split->untimed_collectives && detail == DETAIL_KERNELS)
		figure.reason = "holds collectives that were not timed";
	if (split->untimed_collectives && detail == DETAIL_COLLECTIVE) {
		figure.reason =
			"some ran inside graphs, or were not sampled; --detail all times them";
		figure.low = figure.value;
		figure.value = NAN;
	}
	return figure;
}

static void add_parts(GArray *metrics, const char *prefix, const struct split *split)
{
	g_autofree char *ledger = g_strconcat(prefix, ".ledger", NULL);

	for (int part = 0; part < PART_COUNT; part++)
		metrics_add(metrics, ledger, part_name(part), UNIT_SECONDS,
			    part_figure(split, part));
	metrics_add(metrics, prefix, "copy_wait_time", UNIT_SECONDS, copy_wait_figure(split));
}

void figures_add_ledger(GArray *metrics, const char *prefix, const struct split *split)
{
	add_parts(metrics, prefix, split);
	for (int detail = 0; detail < DETAIL_COUNT; detail++) {
		g_autofree char *part =
			g_strconcat(prefix, ".ledger.", part_name(detail_part(detail)), NULL);

		metrics_add(metrics, part, detail_name(detail), UNIT_SECONDS,
			    detail_figure(split, detail));
	}
}

/* Samples are taken lane by lane, so they tell of a process only if it has but one. */
static struct split process_ledger(const struct process *process)
{
	struct split split = process->split, lane = {0};

	if (process->engines->len != 1)
		return split;
	for (int phase = 0; phase < PHASE_COUNT; phase++) {
		struct split own;

		totals_ledger(&((const struct engine *)process->engines->pdata[0])->totals[phase],
			      &own);
		split_add(&lane, &own);
	}
	for (int part = PART_COMPUTE; part <= PART_HOST; part++)
		split_assign(&split, part, lane.sampled_ns[part] - split.sampled_ns[part],
			     lane.detail_ns);
	if (split_is_marked(&lane) && split_is_sampled(&split, PART_COPY_WAIT)) {
		split.blurred_ns = 0;
		split.low_ns[PART_COPY_WAIT] = lane.low_ns[PART_COPY_WAIT];
		split.high_ns[PART_COPY_WAIT] = lane.high_ns[PART_COPY_WAIT];
	}
	return split;
}

struct extent {
	int64_t first_ns, last_ns;
	const struct split *split;
};

static int extent_compare(const void *first, const void *second)
{
	const struct extent *a = first, *b = second;

	return ORDER(a->first_ns, b->first_ns);
}

struct activity {
	int64_t span_ns, busy_low_ns, busy_high_ns;
};

/* Processes that overlap were busy, between them, no less than each and no more than all. */
static struct activity join_activity(GArray *extents)
{
	struct activity all = {0};
	struct extent *extent = (struct extent *)extents->data, *end = extent + extents->len;

	g_array_sort(extents, extent_compare);

	int64_t start_ns = extent->first_ns;

	while (extent < end) {
		int64_t first_ns = extent->first_ns, last_ns = first_ns, low_ns = 0, high_ns = 0;

		for (; extent < end && extent->first_ns <= last_ns; extent++) {
			last_ns = MAX(last_ns, extent->last_ns);
			low_ns = MAX(low_ns, extent->split->busy_low_ns);
			high_ns += extent->split->busy_high_ns;
		}
		all.busy_low_ns += low_ns;
		all.busy_high_ns += MIN(high_ns, last_ns - first_ns);
		all.span_ns = last_ns - start_ns;
	}
	return all;
}

static struct figure busy_figure(struct activity activity, int64_t slack_ns, bool has_unseen)
{
	double low = activity.busy_low_ns, high = activity.busy_high_ns;
	struct figure figure = figure_of((low + high) / 2, BASIS_MEASURED);

	if (low == high && !slack_ns)
		return figure;
	figure.basis = BASIS_INFERRED;
	figure.low = MAX(low - slack_ns, 0);
	figure.high = high;
	if (high - low > BUSY_SPREAD_LIMIT * high) {
		figure.value = NAN;
		figure.reason = has_unseen ? "graphs may have run that the trace has no times for"
					   : "the device may have idled between launches; --detail "
					     "all times each one";
	}
	return figure;
}

static void add_device_time(GArray *metrics, const struct run *run, bool has_unseen)
{
	g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct extent));
	int64_t slack_ns = 0;
	struct split sum = {0};

	for (size_t i = 0; i < run->processes->len; i++) {
		const struct process *process = run->processes->pdata[i];
		struct extent extent = {process->first_ns + process->realtime_offset_ns,
					process->last_ns + process->realtime_offset_ns,
					&process->split};
		struct split split = process_ledger(process);

		slack_ns += process->slack_ns;
		split_add(&sum, &split);
		if (process->worked)
			g_array_append_val(extents, extent);
	}

	struct activity activity = join_activity(extents);
	int64_t exact_ns = extents->len > 1 ? traced_busy_ns(run->processes) : -1;

	if (exact_ns >= 0)
		activity.busy_low_ns = activity.busy_high_ns = exact_ns;
	metrics_add(metrics, "gpu", "span", UNIT_SECONDS,
		    figure_of(activity.span_ns * 1e-9, BASIS_MEASURED));
	metrics_add(metrics, "gpu", "busy_time", UNIT_SECONDS,
		    figure_scaled(busy_figure(activity, slack_ns, has_unseen), 1e-9));
	metrics_add(metrics, "gpu", "time", UNIT_SECONDS,
		    figure_of(sum.wall_ns * 1e-9, BASIS_MEASURED));
	add_parts(metrics, "gpu", &sum);
}

static void add_count(GArray *metrics, const char *prefix, const char *name, uint64_t count)
{
	metrics_add(metrics, prefix, name, UNIT_COUNT, figure_of(count, BASIS_MEASURED));
}

static struct figure bytes_figure(const struct copies *copies)
{
	enum basis basis = copies->rounded ? BASIS_ESTIMATED : BASIS_MEASURED;
	struct figure unknown = figure_unknown("the trace lacks the size of some", basis);

	unknown.low = copies->bytes ? (double)copies->bytes : NAN;
	return copies->unsized ? unknown : figure_of(copies->bytes, basis);
}

static void add_copies(GArray *metrics, const struct run *run)
{
	static const char *const names[] = {
		[OP_MEMSET] = "memsets",	[OP_DEVICE_COPY] = "device_copies",
		[OP_UPLOAD] = "uploads",	[OP_READ_BACK] = "read_backs",
		[OP_PEER_COPY] = "peer_copies",
	};
	uint64_t copies = 0;

	for (int kind = OP_MEMSET; kind <= OP_PEER_COPY; kind++) {
		struct copies sum = {0};

		for (size_t i = 0; i < run->processes->len; i++) {
			const struct process *process = run->processes->pdata[i];

			sum.count += process->copies[kind].count;
			sum.bytes += process->copies[kind].bytes;
			sum.rounded |= process->copies[kind].rounded;
			sum.unsized |= process->copies[kind].unsized;
		}
		copies += kind == OP_MEMSET ? 0 : sum.count;
		add_count(metrics, names[kind], "count", sum.count);
		metrics_add(metrics, names[kind], "bytes", UNIT_BYTES, bytes_figure(&sum));
	}
	add_count(metrics, "gpu", "copies", copies);
}

static struct figure kernels_figure(const struct run *run, const struct tally *tally)
{
	struct figure figure = figure_of(run->kernels.kernels, BASIS_MEASURED);

	if (tally->unknown_graph_launches || tally->unseen_pauses) {
		figure.low = figure.value;
		figure.reason = "a lower bound: the kernels of some graphs are not known";
	}
	return figure;
}

void figures_add_run(GArray *metrics, const struct run *run)
{
	struct tally sum = {0};
	struct figure lost = figure_of(run->lost_records, BASIS_MEASURED);

	for (size_t i = 0; i < run->processes->len; i++)
		tally_add(&sum, &((const struct process *)run->processes->pdata[i])->tally);
	if (run->lost_more) {
		lost = figure_unknown("a file is truncated, and what followed is missing",
				      BASIS_MEASURED);
		lost.low = run->lost_records;
	}
	add_count(metrics, "calls", "total", sum.calls);
	add_count(metrics, "calls", "launches", sum.launch_calls);
	add_count(metrics, "calls", "graph_launches", sum.graph_launches);
	add_count(metrics, "calls", "captured", sum.captured_calls);
	add_count(metrics, "calls", "failed", sum.failed_calls);
	add_count(metrics, "calls", "blind", sum.blind_calls);
	add_count(metrics, "records", "total", sum.records);
	metrics_add(metrics, "records", "lost", UNIT_COUNT, lost);
	add_count(metrics, "marks", "total", sum.marks);
	metrics_add(metrics, "marks", "clock_error", UNIT_SECONDS,
		    sum.clock_error_ns ? figure_of(sum.clock_error_ns * 1e-9, BASIS_MEASURED)
				       : figure_unknown("no mark was read", BASIS_MEASURED));
	metrics_add(metrics, "gpu", "kernels", UNIT_COUNT, kernels_figure(run, &sum));
	add_copies(metrics, run);
	add_device_time(metrics, run, sum.unseen_pauses);
}
