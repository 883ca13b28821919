#include "ledger/stall.h"

#include <stdlib.h>

#include "gputap/order.h"
#include "ledger/queue.h"

/* No more copies than this are under way at once. */
#define RIVALS 64

static enum detail cause_of(const struct op *copy)
{
	if (copy->kind == OP_PEER_COPY)
		return DETAIL_PEER_COPY;
	if (copy->flags & (OP_PAGEABLE | OP_BLOCKING) || copy->copy.waiter == WAITER_HOST)
		return DETAIL_BLOCKING;
	return copy->copy.waiter == WAITER_OWN_STREAM ? DETAIL_SAME_STREAM : DETAIL_CROSS_STREAM;
}

void stalls_clear(struct stall_queue *queue)
{
	g_free(queue->all);
}

struct stall_queue stalls_copy(const struct stall_queue *queue)
{
	struct stall_queue copy = *queue;

	copy.all = g_memdup2(queue->all, queue->capacity * sizeof(*queue->all));
	return copy;
}

void stalls_expect(struct stall_queue *queue, const struct op *copy)
{
	if (queue->count == queue->capacity)
		queue->all = queue_make_room(queue->all, sizeof(*queue->all), &queue->head,
					     &queue->count, &queue->capacity);

	struct stall *stall = &queue->all[queue->count++];

	stall->copy = *copy;
	stall->cause = cause_of(copy);
	stall->from_ns = stall->to_ns = stall->exposed_ns = stall->low_ns = stall->open_ns = 0;
	stall->site = 0;
	stall->timed = copy->flags & OP_HOLD_TIMED;
}

static int end_compare(const void *first, const void *second)
{
	const struct op *a = &((const struct stall *)first)->copy;
	const struct op *b = &((const struct stall *)second)->copy;

	if (a->end_ns != b->end_ns)
		return a->end_ns > b->end_ns ? 1 : -1;
	return ORDER(a->call_begin_ns, b->call_begin_ns);
}

void stalls_begin(struct stall_queue *queue, int64_t until_ns)
{
	struct stall *all = queue->all;
	size_t end = queue->head;
	bool sorted = true;

	for (; end < queue->count; end++) {
		if (MIN(all[end].copy.call_begin_ns, all[end].copy.start_low_ns) > until_ns)
			break;
		sorted &= end == queue->head || all[end - 1].copy.end_ns <= all[end].copy.end_ns;
	}
	if (!sorted)
		qsort(all + queue->head, end - queue->head, sizeof(*all), end_compare);
	queue->next = queue->head;
	queue->end = end;
}

/* When the ledger takes the copy to have been waited for. */
static inline struct span awaited_span(const struct op *copy)
{
	struct span sure = {copy->busy_from_ns, copy->end_low_ns};

	if (!(copy->flags & OP_AWAITED))
		return (struct span){0};
	if (!copy_has_end(copy))
		return sure;
	return (struct span){MIN(MAX(copy->start_low_ns, op_handed_over_ns(copy)), sure.from_ns),
			     copy->end_ns};
}

/* Of the copies awaited at `now_ns`, the one that ends first has the link. NULL if there is none.
 */
static struct stall *stall_at(struct stall_queue *queue, int64_t now_ns)
{
	struct stall *all = queue->all, *next = NULL;

	while (queue->next < queue->end && awaited_span(&all[queue->next].copy).to_ns <= now_ns)
		queue->next++;
	for (size_t i = queue->next; i < MIN(queue->end, queue->next + RIVALS); i++) {
		struct span span = awaited_span(&all[i].copy);

		if (span.to_ns <= now_ns)
			continue;
		if (span.from_ns <= now_ns)
			return &all[i];
		next = next ? next : &all[i];
	}
	return next;
}

void stalls_charge(struct stall_queue *queue, struct span span, enum certainty certainty,
		   int64_t detail_ns[DETAIL_COUNT])
{
	while (span.from_ns < span.to_ns) {
		struct stall *stall = stall_at(queue, span.from_ns);

		if (!stall) {
			detail_ns[DETAIL_CROSS_STREAM] += span.to_ns - span.from_ns;
			return;
		}

		int64_t to_ns = MIN(span.to_ns, awaited_span(&stall->copy).to_ns);

		if (!stall->to_ns)
			stall->from_ns = span.from_ns;
		stall->to_ns = to_ns;
		*(certainty == STALL_OPEN ? &stall->open_ns : &stall->exposed_ns) +=
			to_ns - span.from_ns;
		stall->low_ns += certainty == STALL_SURE ? to_ns - span.from_ns : 0;
		detail_ns[stall->cause] += to_ns - span.from_ns;
		span.from_ns = to_ns;
	}
}

struct stall *stalls_end(struct stall_queue *queue, int64_t until_ns, size_t *count)
{
	size_t first = queue->head;

	while (queue->head < queue->end && queue->all[queue->head].copy.end_ns <= until_ns)
		queue->head++;
	*count = queue->head - first;
	return *count ? queue->all + first : NULL;
}
