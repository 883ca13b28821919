#include "ledger/spans.h"

#include "ledger/queue.h"

void spans_clear(struct spans *spans)
{
	g_free(spans->all);
	*spans = (struct spans){0};
}

struct spans spans_copy(const struct spans *spans)
{
	struct spans copy = *spans;

	copy.all = g_memdup2(spans->all, spans->capacity * sizeof(*spans->all));
	return copy;
}

/* New spans fall near the end, so the search starts there. */
void spans_insert(struct spans *spans, struct span span)
{
	if (spans->end == spans->capacity)
		spans->all = queue_make_room(spans->all, sizeof(*spans->all), &spans->head,
					     &spans->end, &spans->capacity);

	struct span *all = spans->all;
	size_t after = spans->end;

	while (after > spans->head && all[after - 1].from_ns > span.to_ns)
		after--;

	size_t first = after;

	while (first > spans->head && all[first - 1].to_ns >= span.from_ns)
		first--;
	if (first < after) {
		span.from_ns = MIN(span.from_ns, all[first].from_ns);
		span.to_ns = MAX(span.to_ns, all[after - 1].to_ns);
	}
	if (after < spans->end)
		memmove(all + first + 1, all + after, (spans->end - after) * sizeof(*all));
	all[first] = span;
	spans->end = first + 1 + (spans->end - after);
}

void spans_paint_all(struct spans *spans, const struct spans *more)
{
	struct spans old = *spans;
	size_t next = more->head;

	*spans = (struct spans){0};
	while (old.head < old.end || next < more->end) {
		bool is_old =
			next == more->end ||
			(old.head < old.end && old.all[old.head].from_ns < more->all[next].from_ns);

		spans_insert(spans, is_old ? old.all[old.head++] : more->all[next++]);
	}
	spans_clear(&old);
}

int64_t spans_sum_overlap(const struct spans *spans, struct span within)
{
	size_t first = spans->head, end = spans->end;
	int64_t sum_ns = 0;

	while (first < end && spans->all[first].to_ns <= within.from_ns) {
		size_t middle = first + (end - first) / 2;

		if (spans->all[middle].to_ns <= within.from_ns)
			first = middle + 1;
		else
			end = middle;
	}
	for (; first < spans->end && spans->all[first].from_ns < within.to_ns; first++)
		sum_ns += MIN(spans->all[first].to_ns, within.to_ns) -
			  MAX(spans->all[first].from_ns, within.from_ns);
	return sum_ns;
}
