#include "ledger/host.h"

#include "ledger/queue.h"

void host_clear(struct host *host)
{
	g_free(host->calls);
	spans_clear(&host->building);
	spans_clear(&host->allocating);
	spans_clear(&host->syncing);
}

struct host host_copy(const struct host *host)
{
	struct host copy = *host;

	copy.calls = g_memdup2(host->calls, host->capacity * sizeof(*host->calls));
	copy.building = spans_copy(&host->building);
	copy.allocating = spans_copy(&host->allocating);
	copy.syncing = spans_copy(&host->syncing);
	return copy;
}

void host_make_room(struct host *host)
{
	host->calls = queue_make_room(host->calls, sizeof(*host->calls), &host->head, &host->end,
				      &host->capacity);
}

/* The program's own code between a capture's calls is a part of building the graph. */
static void add_graph_call(struct host *host, const struct op *op)
{
	int64_t from_ns = op->call_begin_ns;

	if (op->purpose == PURPOSE_CAPTURE_BEGIN && !host->captures++)
		host->capture_ns = from_ns;
	if (op->purpose == PURPOSE_CAPTURE_END && host->captures && !--host->captures)
		from_ns = host->capture_ns;
	spans_paint(&host->building, from_ns, op->call_end_ns);
}

void host_add_other(struct host *host, const struct op *op)
{
	if (op->record_type == RECORD_SYNC || host_is_blocked(op))
		spans_paint(&host->syncing, op->call_begin_ns, op->call_end_ns);
	else if (op_allocates(op))
		spans_paint(&host->allocating, op->call_begin_ns, op->call_end_ns);
	else if (op_builds_graph(op))
		add_graph_call(host, op);
}

size_t host_count_calls(const struct host *host, int64_t until_ns)
{
	size_t i = host->head;

	while (i < host->end && host->calls[i].end_ns < until_ns)
		i++;
	return i - host->head;
}

void host_skip(struct host *host, int64_t now_ns)
{
	host->head += host_count_calls(host, now_ns);
	spans_seek(&host->building, now_ns);
	spans_seek(&host->allocating, now_ns);
	spans_seek(&host->syncing, now_ns);
}

static int64_t launching_ns(const struct host *host, struct span span)
{
	int64_t sum_ns = 0;

	for (size_t i = host->head; i < host->end; i++) {
		const struct host_call *call = &host->calls[i];
		int64_t from_ns = MAX(call->end_ns - call->launch_ns, span.from_ns);

		sum_ns += MAX(MIN(call->end_ns, span.to_ns) - from_ns, 0);
		if (call->end_ns >= span.to_ns || sum_ns >= span.to_ns - span.from_ns)
			break;
	}
	return sum_ns;
}

static void charge(int64_t *detail_ns, int64_t ns, int64_t *left_ns)
{
	ns = MIN(ns, *left_ns);
	*detail_ns += ns;
	*left_ns -= ns;
}

void host_explain(const struct host *host, struct span span, int64_t ns, enum detail rest,
		  int64_t detail_ns[DETAIL_COUNT])
{
	charge(&detail_ns[DETAIL_ALLOCATION], spans_overlap(&host->allocating, span), &ns);
	charge(&detail_ns[DETAIL_GRAPH_BUILD], spans_overlap(&host->building, span), &ns);
	if (rest != DETAIL_TURNAROUND) {
		charge(&detail_ns[DETAIL_LAUNCH], launching_ns(host, span), &ns);
		charge(&detail_ns[DETAIL_SYNC], spans_overlap(&host->syncing, span), &ns);
	}
	detail_ns[rest] += ns;
}
