#include "analysis/traced-busy.h"

#include "analysis/process.h"
#include "gputap/order.h"

static int span_compare(const void *first, const void *second)
{
	const struct span *a = first, *b = second;

	return ORDER(a->from_ns, b->from_ns);
}

int64_t traced_busy_ns(const GPtrArray *processes)
{
	g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct span));
	int64_t busy_ns = 0, end_ns = INT64_MIN;

	for (size_t i = 0; i < processes->len; i++) {
		const struct process *process = processes->pdata[i];
		const struct spans *own = &process->busy.spans;
		int64_t offset_ns = process->realtime_offset_ns;

		if (process->busy.given_up)
			return -1;
		for (size_t j = own->head; j < own->end; j++)
			g_array_append_vals(all,
					    (&(struct span){own->all[j].from_ns + offset_ns,
							    own->all[j].to_ns + offset_ns}),
					    1);
	}
	g_array_sort(all, span_compare);
	for (size_t i = 0; i < all->len; i++) {
		struct span span = g_array_index(all, struct span, i);

		busy_ns += MAX(span.to_ns, end_ns) - MAX(span.from_ns, end_ns);
		end_ns = MAX(end_ns, span.to_ns);
	}
	return busy_ns;
}
