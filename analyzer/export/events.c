#include "export/events.h"

#include <math.h>

#include "json/json.h"

/* Above every thread id of Linux. */
#define FIRST_ROW_TID 10000000
#define PROCESS_TIDS 1000000
#define PROCESS_LIMIT 2000
/* More at once than any GPU runs in one stream; further slices share the last row. */
#define ROW_LIMIT 64
/* HolisticTraceAnalysis keeps events' positions in the smallest type that holds the correlations.
 */
#define CORRELATION_BASE 1000000
/* Times are microseconds, written from whole numbers so that no nanosecond is lost. */
#define TIME_DECIMALS 3

struct row {
	uint32_t tid;
	int64_t free_ns;
};

void track_init(struct track *track, char *name, int order)
{
	*track = (struct track){name, order, g_array_new(FALSE, FALSE, sizeof(struct row))};
}

void track_clear(struct track *track)
{
	g_free(track->name);
	g_array_unref(track->rows);
}

/* Perfetto shows tracks in the order of their thread ids. */
static uint32_t row_tid(const struct events *events, const struct track *track, size_t index)
{
	return FIRST_ROW_TID + events->process % PROCESS_LIMIT * PROCESS_TIDS +
	       (track->order * ROW_LIMIT + index) % PROCESS_TIDS;
}

static struct row *row_at(struct track *track, struct events *events, size_t index)
{
	if (index == track->rows->len) {
		struct row row = {row_tid(events, track, index), INT64_MIN};
		g_autofree char *name =
			g_strconcat(index ? "overlapping: " : "", track->name, NULL);

		g_array_append_val(track->rows, row);
		events_name_thread(events, row.tid, name, track->order);
	}
	return &g_array_index(track->rows, struct row, index);
}

uint32_t track_first_row(struct track *track, struct events *events)
{
	return row_at(track, events, 0)->tid;
}

uint32_t track_take_row(struct track *track, struct events *events, int64_t from_ns, int64_t to_ns)
{
	struct row *row = row_at(track, events, 0);

	for (size_t index = 1; row->free_ns > from_ns && index < ROW_LIMIT; index++)
		row = row_at(track, events, index);
	row->free_ns = to_ns;
	return row->tid;
}

static void begin_untimed(struct events *events, char phase, const char *name, uint32_t tid)
{
	struct printer *out = &events->printer;

	if (events->any)
		print_text(out, ",\n");
	print_text(out, "{\"ph\":\"");
	print_char(out, phase);
	print_text(out, "\",\"name\":");
	print_text(out, name);
	print_text(out, ",\"pid\":");
	print_integer(out, events->pid);
	print_text(out, ",\"tid\":");
	print_integer(out, tid);
	events->any = true;
	events->has_arguments = false;
}

void event_begin(struct events *events, char phase, const char *category, const char *name,
		 uint32_t tid, int64_t time_ns)
{
	begin_untimed(events, phase, name, tid);
	print_text(&events->printer, ",\"cat\":\"");
	print_text(&events->printer, category);
	print_text(&events->printer, "\",\"ts\":");
	print_decimal(&events->printer, time_ns + events->shift_ns, TIME_DECIMALS);
}

void event_begin_slice(struct events *events, const char *category, const char *name, uint32_t tid,
		       int64_t from_ns, int64_t to_ns)
{
	event_begin(events, 'X', category, name, tid, from_ns);
	print_text(&events->printer, ",\"dur\":");
	print_decimal(&events->printer, to_ns - from_ns, TIME_DECIMALS);
}

void event_put_id(struct events *events, uint64_t id)
{
	print_text(&events->printer, ",\"id\":");
	print_integer(&events->printer, id);
}

static struct printer *after_key(struct events *events, const char *key)
{
	if (events->has_arguments)
		print_text(&events->printer, ",\"");
	else
		print_text(&events->printer, ",\"args\":{\"");
	print_text(&events->printer, key);
	print_text(&events->printer, "\":");
	events->has_arguments = true;
	return &events->printer;
}

void event_put_integer(struct events *events, const char *key, int64_t value)
{
	print_integer(after_key(events, key), value);
}

void event_put_correlation(struct events *events, uint64_t id)
{
	event_put_integer(events, "correlation", CORRELATION_BASE + id);
}

void event_put_number(struct events *events, const char *key, double value)
{
	if (isfinite(value))
		print_number(after_key(events, key), value);
}

void event_put_text(struct events *events, const char *key, const char *text)
{
	if (text)
		json_print_text(after_key(events, key), text);
}

void event_end(struct events *events)
{
	if (events->has_arguments)
		print_char(&events->printer, '}');
	print_char(&events->printer, '}');
}

static void describe(struct events *events, const char *const *kinds, uint32_t tid,
		     const char *name, int order)
{
	begin_untimed(events, 'M', kinds[0], tid);
	event_put_text(events, "name", name);
	event_end(events);
	begin_untimed(events, 'M', kinds[1], tid);
	event_put_integer(events, "sort_index", order);
	event_end(events);
}

void events_name_process(struct events *events, const char *name, int order)
{
	describe(events, (const char *[]){"\"process_name\"", "\"process_sort_index\""}, 0, name,
		 order);
}

void events_name_thread(struct events *events, uint32_t tid, const char *name, int order)
{
	describe(events, (const char *[]){"\"thread_name\"", "\"thread_sort_index\""}, tid, name,
		 order);
}

void events_add_flow(struct events *events, const char *category, const char *name,
		     uint32_t from_tid, int64_t from_ns, uint32_t to_tid, int64_t to_ns)
{
	event_begin(events, 's', category, name, from_tid, from_ns);
	event_put_id(events, ++events->flow_count);
	event_end(events);
	event_begin(events, 'f', category, name, to_tid, to_ns);
	event_put_id(events, events->flow_count);
	print_text(&events->printer, ",\"bp\":\"e\"");
	event_end(events);
}

void events_add_count(struct events *events, const char *name, int64_t time_ns, double value)
{
	event_begin(events, 'C', "metric", name, 0, time_ns);
	event_put_number(events, "value", value);
	event_end(events);
}
