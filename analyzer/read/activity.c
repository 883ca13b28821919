#include "read/activity.h"

#include <string.h>

#include "read/activity-graph.h"
#include "read/record-queue.h"
#include "read/source.h"

#define LOOKAHEAD_RECORDS 262144
#define LOOKAHEAD_BYTES (128 << 20)
#define LOOKAHEAD_ACTIVITIES 524288
#define LOOKAHEAD_NS INT64_C(30000000000)

/* The activities of one call. */
struct traced {
	struct activity first;
	GArray *all;	 /* NULL while there is only the first */
	uint64_t buffer; /* how many had ended before its latest came */
	int64_t seen_ns;
};

struct activity_join {
	struct log_reader *reader;
	struct activity_tally tally;
	struct activity_graphs *graphs; /* NULL until the log shows that it has a tracer */
	struct record_queue held;
	GHashTable *traced;  /* by the tracer's number */
	GHashTable *numbers; /* thread -> the number that its activities are of */
	uint32_t last_thread;
	void *last_number; /* of that thread; not yet in `numbers` */
	uint64_t activity_count, buffer_count;
	uint64_t asked_buffer; /* 1 + the buffer count at which the oldest record was not ready */
	uint64_t unawaited;    /* so many held records are from before the tracer stopped */
	int64_t now_ns;
	bool drained;

	/* What was last given out */
	struct record *call; /* still the head of `held` */
	GArray *parts;	     /* its activities, if it launched a graph */
	size_t next_part;
	struct record part;
	uint64_t part_field[RECORD_FIELDS];
};

static void traced_free(void *data)
{
	struct traced *traced = data;

	g_clear_pointer(&traced->all, g_array_unref);
	g_free(traced);
}

static size_t traced_count(const struct traced *traced)
{
	return traced->all ? traced->all->len : 1;
}

static GArray *traced_all(struct traced *traced)
{
	if (!traced->all)
		traced->all = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(struct activity)),
						 traced->first);
	return traced->all;
}

struct activity_join *activity_join_new(struct log_reader *reader)
{
	struct activity_join *join = g_new0(struct activity_join, 1);

	join->reader = reader;
	join->traced = g_hash_table_new_full(NULL, NULL, NULL, traced_free);
	join->numbers = g_hash_table_new(NULL, NULL);
	return join;
}

void activity_join_free(struct activity_join *join)
{
	record_queue_clear(&join->held);
	g_hash_table_unref(join->traced);
	g_hash_table_unref(join->numbers);
	g_clear_pointer(&join->graphs, activity_graphs_free);
	g_clear_pointer(&join->parts, g_array_unref);
	g_free(join);
}

const struct activity_tally *activity_join_tally(const struct activity_join *join)
{
	return &join->tally;
}

/* The tracer's number that the thread's activities are of. Nearly all come from one thread. */
static void **join_number(struct activity_join *join, uint32_t thread)
{
	if (thread != join->last_thread) {
		g_hash_table_insert(join->numbers, GUINT_TO_POINTER(join->last_thread),
				    join->last_number);
		join->last_number = g_hash_table_lookup(join->numbers, GUINT_TO_POINTER(thread));
		join->last_thread = thread;
	}
	return &join->last_number;
}

static void join_add_activity(struct activity_join *join, const struct record *record)
{
	void *number = *join_number(join, record->thread);
	struct traced *traced = g_hash_table_lookup(join->traced, number);
	struct activity activity = {.start_ns = CLAMP(record->serial, 0, INT64_MAX / 2),
				    .length_ns = CLAMP(record->value, 0, INT64_MAX / 2)};

	if (!number)
		return;
	memcpy(activity.field, record->field, sizeof(activity.field));
	if (traced) {
		g_array_append_val(traced_all(traced), activity);
	} else {
		traced = g_new(struct traced, 1);
		*traced = (struct traced){.first = activity};
		g_hash_table_insert(join->traced, number, traced);
	}
	traced->buffer = join->buffer_count;
	traced->seen_ns = join->now_ns;
	join->activity_count++;
}

static gboolean traced_is_orphan(G_GNUC_UNUSED void *number, void *value, void *data)
{
	struct activity_join *join = data;
	const struct traced *traced = value;
	bool orphan = join->now_ns - traced->seen_ns > 2 * LOOKAHEAD_NS ||
		      (!join->held.length && join->activity_count > LOOKAHEAD_ACTIVITIES);

	join->activity_count -= orphan ? traced_count(traced) : 0;
	return orphan;
}

static void join_drop_orphans(struct activity_join *join)
{
	g_hash_table_foreach_remove(join->traced, traced_is_orphan, join);
}

static void join_take(struct activity_join *join, const struct record *record)
{
	join->now_ns = MAX(join->now_ns, record->end_ns);
	if (record->type == RECORD_TRACED_CALL) {
		*join_number(join, record->thread) = GSIZE_TO_POINTER(record->serial);
	} else if (record->type == RECORD_ACTIVITY) {
		join_add_activity(join, record);
	} else {
		record_queue_push(&join->held, record);
	}
	if (record->type == RECORD_GAP && record->field[GAP_CAUSE] != GAP_DURATION) {
		g_hash_table_remove_all(join->numbers);
		join->last_number = NULL;
	}
	if (record->type == RECORD_DETAIL && ++join->buffer_count % 64 == 0)
		join_drop_orphans(join);
	if (record->type == RECORD_DETAIL && record->field[DETAIL_TIMER] != TIMER_CUPTI)
		join->unawaited = join->held.length;
}

static bool record_is_traced(const struct record *record)
{
	return record_is_work(record) && record->field[CALL_FLAGS] & FLAG_TRACED;
}

static struct traced *traced_of(const struct activity_join *join, const struct record *call)
{
	return g_hash_table_lookup(join->traced, GSIZE_TO_POINTER(call->serial));
}

/* 0 if none is sure to come, or there is no telling when all have. */
static size_t join_expect(const struct activity_join *join, const struct record *call)
{
	if (call->type == RECORD_GRAPH_LAUNCH)
		return activity_graphs_expect(join->graphs, call->field[GRAPH_LAUNCH_GRAPH]);
	return call->type != RECORD_COPY || call->field[COPY_DIRECTION] != DIRECTION_ON_HOST;
}

/* That can change only when a buffer ends. */
static bool join_has_activities(struct activity_join *join, const struct record *head)
{
	if (join->asked_buffer == join->buffer_count + 1)
		return false;
	join->asked_buffer = join->buffer_count + 1;

	const struct traced *traced = traced_of(join, head);
	size_t expected = join_expect(join, head);

	return !expected ||
	       (traced && traced_count(traced) >= expected && traced->buffer < join->buffer_count);
}

static bool join_head_is_ready(struct activity_join *join)
{
	const struct record *head = record_queue_head(&join->held);

	if (!head || !record_is_traced(head))
		return head;
	return join_has_activities(join, head) || join->drained || join->unawaited ||
	       join->held.length > LOOKAHEAD_RECORDS || join->held.bytes > LOOKAHEAD_BYTES ||
	       join->activity_count > LOOKAHEAD_ACTIVITIES ||
	       join->now_ns - MAX(head->end_ns, 0) > LOOKAHEAD_NS;
}

/* The driver may split one operation into several. */
static void call_time(struct record *call, const struct traced *traced)
{
	const struct activity *activity = traced->all ? (void *)traced->all->data : &traced->first;
	int64_t start_ns = INT64_MAX, end_ns = 0;

	for (size_t i = 0; i < traced_count(traced); i++, activity++) {
		start_ns = MIN(start_ns, activity->start_ns);
		end_ns = MAX(end_ns, activity->start_ns + activity->length_ns);
	}
	call->serial = start_ns;
	call->value = end_ns - start_ns;
}

static bool join_time_graph(struct activity_join *join, uint64_t *field, GArray *activities)
{
	if (!join_expect(join, join->call) ||
	    !activity_graphs_match(join->graphs, field[GRAPH_LAUNCH_GRAPH], activities))
		return false;
	field[GRAPH_LAUNCH_GRAPH] = 0;
	join->parts = g_array_ref(activities);
	join->next_part = 0;
	return true;
}

static void join_time_call(struct activity_join *join)
{
	struct record *call = join->call;
	uint64_t *field = (uint64_t *)call->field;
	void *traced = NULL;
	bool is_graph = call->type == RECORD_GRAPH_LAUNCH;

	field[CALL_FLAGS] &= ~(uint64_t)FLAG_TRACED;
	g_hash_table_steal_extended(join->traced, GSIZE_TO_POINTER(call->serial), NULL, &traced);
	call->serial = 0;
	join->tally.traced_calls++;
	if (!traced)
		return;
	if (!is_graph)
		call_time(call, traced);
	if (!is_graph || join_time_graph(join, field, traced_all(traced))) {
		field[CALL_FLAGS] |= FLAG_TIMED;
		join->tally.timed_calls++;
		join->tally.operations += is_graph ? traced_count(traced) : 1;
	}
	join->activity_count -= traced_count(traced);
	traced_free(traced);
}

static void part_describe_stranger(struct activity_join *join, const uint64_t *activity)
{
	uint64_t *field = join->part_field;

	join->part = (struct record){.type = RECORD_LAUNCH, .pointers = field, .text = ""};
	memset(join->part_field, 0, sizeof(join->part_field));
	if (activity[ACTIVITY_TYPE] == RECORD_COPY) {
		join->part.type = RECORD_COPY;
		field[COPY_DIRECTION] = activity[ACTIVITY_DIRECTION];
		field[COPY_BYTES] = activity[ACTIVITY_BYTES];
	} else if (activity[ACTIVITY_TYPE] == RECORD_MEMSET) {
		join->part.type = RECORD_MEMSET;
		field[MEMSET_BYTES] = activity[ACTIVITY_BYTES];
	} else {
		field[CALL_FLAGS] = FLAG_OPAQUE;
		memcpy(&field[LAUNCH_KERNEL], &activity[ACTIVITY_KERNEL], 4 * sizeof(*field));
	}
}

static const struct record *join_next_part(struct activity_join *join)
{
	const struct activity *activity =
		&g_array_index(join->parts, struct activity, join->next_part++);
	struct record *part = &join->part;
	uint64_t *field = join->part_field;

	if (activity->node) {
		*part = *activity->node;
		memcpy(field, part->field, sizeof(join->part_field));
		field[LAUNCH_GRAPH] = part->type == RECORD_LAUNCH ? field[CALL_STREAM] : 0;
		field[LAUNCH_NODE] = part->type == RECORD_LAUNCH ? part->serial : 0;
	} else {
		part_describe_stranger(join, activity->field);
	}
	field[CALL_NAME] = join->call->field[CALL_NAME];
	field[CALL_STREAM] = join->call->field[CALL_STREAM];
	field[CALL_FLAGS] = (field[CALL_FLAGS] & ~(uint64_t)FLAG_NODE) | FLAG_PART | FLAG_TIMED;
	part->field = field;
	part->field_count = RECORD_FIELDS;
	part->thread = join->call->thread;
	part->begin_ns = join->call->begin_ns;
	part->end_ns = join->call->end_ns;
	part->serial = activity->start_ns;
	part->value = activity->length_ns;
	return part;
}

/* False if the oldest record has to wait for a log that is still growing, or there is none. */
static bool join_look_ahead(struct activity_join *join)
{
	while (!join_head_is_ready(join)) {
		const struct record *record = log_reader_next(join->reader);

		if (record)
			join_take(join, record);
		else if (log_reader_damage(join->reader)->following || join->drained)
			return false;
		join->drained = !record;
		if (!join->held.length && join->activity_count > LOOKAHEAD_ACTIVITIES)
			join_drop_orphans(join);
	}
	return true;
}

G_GNUC_NO_INLINE static const struct record *join_next_held(struct activity_join *join)
{
	if (join->parts && join->next_part < join->parts->len)
		return join_next_part(join);
	g_clear_pointer(&join->parts, g_array_unref);
	if (g_steal_pointer(&join->call))
		record_queue_drop(&join->held);
	if (!join_look_ahead(join))
		return NULL;
	join->call = record_queue_head(&join->held);
	join->asked_buffer = 0;
	join->unawaited -= join->unawaited > 0;
	activity_graphs_add(join->graphs, join->call);
	if (record_is_traced(join->call))
		join_time_call(join);
	return join->call;
}

const struct record *activity_join_next(struct activity_join *join)
{
	if (join->graphs)
		return join_next_held(join);

	const struct record *record = log_reader_next(join->reader);

	if (record && record->type == RECORD_DETAIL)
		join->graphs = activity_graphs_new();
	return record;
}
