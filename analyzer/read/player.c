#include "read/player.h"

#include <string.h>

#include "gputap/order.h"
#include "read/submissions.h"
#include "read/vocabulary.h"

/* One record, after every definition that it can need. */
#define QUEUE_RECORDS 8

struct open_range {
	int64_t end_ns, number; /* the second rises as they begin */
	uint32_t thread;
	bool nests;
	struct open_range *outer; /* if it does */
};

struct player {
	struct traced_process *process;
	enum vendor vendor;
	int64_t shift_ns;
	GArray *submissions;
	size_t next_submission, next_range;
	uint32_t next_op;      /* of the submission under way */
	bool call_told;	       /* likewise */
	GTree *open;	       /* ranges, in the order in which they end */
	GHashTable *innermost; /* by thread: the latest open range that nests */

	GHashTable *call_ids, *kernel_ids, *range_ids, *stream_ids, *device_ids, *graph_ids;
	GArray *meanings;    /* by call id - 1 */
	GHashTable *threads; /* device number -> the thread that last gave it work */
	GHashTable *devices; /* thread -> 1 + the number of the device that it last gave work */
	uint64_t last_stream_key, last_stream, last_device;
	uint32_t last_thread;

	struct record records[QUEUE_RECORDS];
	uint64_t fields[QUEUE_RECORDS][RECORD_FIELDS];
	size_t record_count, next_record;
};

/* Returns its fields. */
static uint64_t *record_add(struct player *player, enum record_type type, const char *text)
{
	uint64_t *field = memset(player->fields[player->record_count], 0, sizeof(*player->fields));

	player->records[player->record_count++] = (struct record){
		.type = type,
		.field = field,
		.field_count = RECORD_FIELDS,
		.text = text ? text : "",
	};
	return field;
}

/* Of the record last added. */
static struct record *record_place(struct player *player, uint32_t thread, int64_t begin_ns,
				   int64_t end_ns)
{
	struct record *record = &player->records[player->record_count - 1];

	record->thread = thread;
	record->begin_ns = begin_ns + player->shift_ns;
	record->end_ns = end_ns + player->shift_ns;
	return record;
}

static uint64_t number_at(GHashTable *table, uint64_t key)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(table, GSIZE_TO_POINTER(key)));
}

static void number_put(GHashTable *table, uint64_t key, uint64_t number)
{
	g_hash_table_insert(table, GSIZE_TO_POINTER(key), GSIZE_TO_POINTER(number));
}

/* True if the key is new. */
static bool id_for(GHashTable *ids, uint64_t key, uint64_t *id)
{
	*id = number_at(ids, key);
	if (*id)
		return false;
	*id = g_hash_table_size(ids) + 1;
	number_put(ids, key, *id);
	return true;
}

static uint64_t name_id(struct player *player, GHashTable *ids, enum record_type type,
			const char *name)
{
	uint64_t id;

	if (id_for(ids, GPOINTER_TO_SIZE(name), &id))
		record_add(player, type, name)[NAME_ID] = id;
	return id;
}

static uint64_t call_id(struct player *player, const struct traced_call *call,
			struct call_meaning *meaning)
{
	uint64_t id = name_id(player, player->call_ids, RECORD_CALL_NAME, call->name);

	if (id > player->meanings->len) {
		*meaning = vocabulary_call(call->name);
		g_array_append_vals(player->meanings, meaning, 1);
	}
	*meaning = g_array_index(player->meanings, struct call_meaning, id - 1);
	return id;
}

/* A device and its one context have the same id. */
static uint64_t device_id(struct player *player, uint32_t number)
{
	uint64_t id, *field;

	if (!id_for(player->device_ids, number, &id))
		return id;

	const struct traced_device *device = traced_process_device(player->process, number);

	field = record_add(player, RECORD_DEVICE, device->name);
	memcpy(field, device->field, sizeof(device->field));
	field[DEVICE_ID] = id;
	field[DEVICE_VENDOR] = player->vendor;
	field = record_add(player, RECORD_CONTEXT, NULL);
	field[CONTEXT_ID] = field[CONTEXT_DEVICE] = id;
	return id;
}

/* Every time is known, so no stream needs the waits that the legacy one implies. */
static uint64_t stream_id(struct player *player, uint32_t device_number, uint32_t number)
{
	uint64_t key = (uint64_t)device_number << 32 | number;

	if (player->last_stream && key == player->last_stream_key)
		return player->last_stream;

	uint64_t context = device_id(player, device_number);

	if (id_for(player->stream_ids, key, &player->last_stream)) {
		uint64_t *field = record_add(player, RECORD_STREAM, NULL);

		field[STREAM_ID] = player->last_stream;
		field[STREAM_CONTEXT] = context;
		field[STREAM_KIND] = STREAM_NON_BLOCKING;
	}
	player->last_stream_key = key;
	return player->last_stream;
}

static uint64_t graph_id(struct player *player, uint64_t key)
{
	uint64_t id;

	if (id_for(player->graph_ids, key, &id)) {
		uint64_t *field = record_add(player, RECORD_GRAPH, NULL);

		field[GRAPH_ID] = id;
		field[GRAPH_FLAGS] = GRAPH_INCOMPLETE;
	}
	return id;
}

static const struct traced_op *op_at(const struct player *player, size_t index)
{
	return &g_array_index(player->process->ops, struct traced_op, index);
}

/* Work that names no thread goes with the thread that feeds its device. */
static uint32_t thread_of(struct player *player, const struct traced_call *call,
			  const struct traced_op *op)
{
	uint32_t thread = call ? call->thread : op->thread;

	if (!thread)
		return number_at(player->threads, op->device);
	if (thread != player->last_thread || op->device != player->last_device) {
		number_put(player->threads, op->device, thread);
		number_put(player->devices, thread, (uint64_t)op->device + 1);
		player->last_thread = thread;
		player->last_device = op->device;
	}
	return thread;
}

static bool call_blocked(const struct traced_call *call, const struct traced_op *op)
{
	return op->start_ns + op->duration_ns <= call->end_ns &&
	       (op->direction == DIRECTION_UPLOAD || op->direction == DIRECTION_READ_BACK) &&
	       (!strstr(call->name, "Async") ||
		(op->pageable && op->direction == DIRECTION_READ_BACK));
}

static uint64_t *add_op(struct player *player, const struct traced_op *op)
{
	uint64_t stream = stream_id(player, op->device, op->stream), subject = 0, *field;

	if (op->type == RECORD_LAUNCH)
		subject = name_id(player, player->kernel_ids, RECORD_KERNEL_NAME, op->name);
	else if (op->type == RECORD_GRAPH_LAUNCH)
		subject = graph_id(player, op->graph);
	field = record_add(player, op->type, NULL);
	field[CALL_STREAM] = stream;
	field[CALL_FLAGS] = FLAG_TIMED;
	if (op->type == RECORD_LAUNCH) {
		field[CALL_FLAGS] |= FLAG_OPAQUE;
		field[LAUNCH_KERNEL] = subject;
		for (int axis = 0; axis < 3; axis++) {
			field[LAUNCH_GRID_X + axis] = op->grid[axis];
			field[LAUNCH_BLOCK_X + axis] = op->block[axis];
		}
	} else if (op->type == RECORD_GRAPH_LAUNCH) {
		field[GRAPH_LAUNCH_GRAPH] = subject;
	} else if (op->type != RECORD_HOLD) {
		field[CALL_FLAGS] |=
			(op->pageable ? FLAG_PAGEABLE : 0) | (op->inexact ? FLAG_INEXACT : 0);
		field[op->type == RECORD_COPY ? COPY_BYTES : MEMSET_BYTES] = op->bytes;
		if (op->type == RECORD_COPY)
			field[COPY_DIRECTION] = op->direction;
	}
	return field;
}

static void play_op(struct player *player, const struct submission *one, uint64_t name)
{
	const struct traced_op *op = op_at(player, one->first_op + player->next_op++);
	const struct traced_call *call = one->call;
	uint64_t *field = add_op(player, op);
	struct record *record = record_place(player, thread_of(player, call, op), one->time_ns,
					     call ? call->end_ns : one->time_ns);

	record->serial = op->start_ns + player->shift_ns;
	record->value = op->duration_ns;
	field[CALL_NAME] = name;
	if (!call || player->call_told)
		field[CALL_FLAGS] |= FLAG_PART;
	if (call && op->type == RECORD_COPY && player->next_op == one->op_count &&
	    call_blocked(call, op))
		field[CALL_FLAGS] |= FLAG_BLOCKING;
}

/* The device that a sync of the whole device means, or 0. */
static uint64_t synced_context(struct player *player, const struct traced_call *call,
			       const struct traced_target *target)
{
	uint64_t used = number_at(player->devices, call->thread);

	if (target)
		return device_id(player, target->device);
	return used ? device_id(player, used - 1) : 0;
}

/* A call that has no device operation to stand for it. */
static uint64_t *add_call(struct player *player, const struct submission *one,
			  struct call_meaning meaning)
{
	const struct traced_call *call = one->call;
	const struct traced_target *target = submissions_target(player->process, call);
	uint64_t stream = target && target->has_stream
				  ? stream_id(player, target->device, target->stream)
				  : 0;
	uint64_t event = target ? target->event : 0, flags = call->flags, own[2] = {0};

	switch (meaning.type) {
	case RECORD_GRAPH_LAUNCH:
		flags |= FLAG_TIMED;
		break;
	case RECORD_LAUNCH:
		/* Captured, or its kernel ran after the trace ended. */
		flags |= flags & FLAG_FAILED ? 0 : FLAG_CAPTURED;
		break;
	case RECORD_SYNC:
		/* A poll whose answer is not known shows nothing. */
		if (!flags && strstr(call->name, "Query")) {
			meaning.type = RECORD_CALL;
			break;
		}
		own[0] = meaning.detail;
		own[1] = meaning.detail == SCOPE_CONTEXT ? synced_context(player, call, target)
							 : event;
		break;
	case RECORD_EVENT_RECORD:
	case RECORD_EVENT_WAIT:
		if (stream && event)
			own[0] = event;
		else
			meaning.type = RECORD_CALL;
		break;
	case RECORD_COPY:
	case RECORD_MEMSET:
		meaning.type = RECORD_CALL;
		break;
	default:
		own[0] = meaning.detail;
	}

	uint64_t *field = record_add(player, meaning.type, NULL);

	field[CALL_STREAM] = stream;
	field[CALL_FLAGS] = flags;
	memcpy(field + CALL_FIELDS, own, sizeof(own));
	record_place(player, call->thread, call->begin_ns, call->end_ns);
	return field;
}

/* Operations that share an id and have no call are what one graph launch ran. */
static void add_implied_graph_launch(struct player *player, const struct submission *one)
{
	record_add(player, RECORD_GRAPH_LAUNCH, NULL)[CALL_FLAGS] = FLAG_TIMED | FLAG_PART;
	record_place(player, thread_of(player, NULL, op_at(player, one->first_op)), one->time_ns,
		     one->time_ns);
}

static bool has_kernel(const struct player *player, const struct submission *one)
{
	for (uint32_t i = 0; i < one->op_count; i++)
		if (op_at(player, one->first_op + i)->type == RECORD_LAUNCH)
			return true;
	return false;
}

/* Adds the submission's next record. A call that ran one op of its own kind is that op's record. */
static void play_submission(struct player *player, const struct submission *one)
{
	struct call_meaning meaning = {0};
	uint64_t name = one->call ? call_id(player, one->call, &meaning) : 0;

	if (!player->call_told && one->call &&
	    (!one->op_count || op_at(player, one->first_op)->type != meaning.type)) {
		if (one->op_count && meaning.type == RECORD_LAUNCH)
			meaning = (struct call_meaning){RECORD_CALL, PURPOSE_OTHER};
		add_call(player, one, meaning)[CALL_NAME] = name;
	} else if (!player->call_told && !one->call && one->op_count > 1 &&
		   has_kernel(player, one)) {
		add_implied_graph_launch(player, one);
	} else {
		play_op(player, one, name);
	}
	player->call_told = player->next_op < one->op_count;
	if (!player->call_told) {
		player->next_op = 0;
		player->next_submission++;
	}
}

static int open_range_compare(const void *first, const void *second, G_GNUC_UNUSED void *data)
{
	const struct open_range *a = first, *b = second;

	return ORDER(a->end_ns, b->end_ns) ?: ORDER(b->number, a->number);
}

/* A range that outlasts one of its thread's that began before it does not nest, and gets an id. */
static void begin_range(struct player *player, const struct traced_range *range)
{
	void *thread = GUINT_TO_POINTER(range->thread);
	struct open_range *outer = g_hash_table_lookup(player->innermost, thread);
	struct open_range *opened = g_new(struct open_range, 1);

	*opened = (struct open_range){range->end_ns, ++player->next_range, range->thread,
				      !outer || outer->end_ns >= range->end_ns, outer};
	g_tree_insert(player->open, opened, NULL);
	if (opened->nests)
		g_hash_table_insert(player->innermost, thread, opened);

	uint64_t name = name_id(player, player->range_ids, RECORD_RANGE_NAME, range->name);
	uint64_t *field = record_add(player, RECORD_RANGE_BEGIN, NULL);

	field[RANGE_NAME] = name;
	field[RANGE_KIND] = range->kind;
	record_place(player, range->thread, range->begin_ns, range->begin_ns)->serial =
		opened->nests ? 0 : opened->number;
}

static void end_range(struct player *player, const struct open_range *range)
{
	record_add(player, RECORD_RANGE_END, NULL);
	record_place(player, range->thread, range->end_ns, range->end_ns)->serial =
		range->nests ? 0 : range->number;
	if (range->nests)
		g_hash_table_insert(player->innermost, GUINT_TO_POINTER(range->thread),
				    range->outer);
	g_tree_remove(player->open, range);
}

#define ELEMENT_OR_NULL(array, type, index)                                                        \
	((index) < (array)->len ? &g_array_index(array, type, index) : NULL)

/* At one instant, ranges end, then ranges begin, then calls are made. */
static void play_next(struct player *player)
{
	const struct submission *one =
		ELEMENT_OR_NULL(player->submissions, struct submission, player->next_submission);
	const struct traced_range *range =
		ELEMENT_OR_NULL(player->process->ranges, struct traced_range, player->next_range);
	GTreeNode *first = g_tree_node_first(player->open);
	const struct open_range *open = first ? g_tree_node_key(first) : NULL;
	int64_t time_ns = one ? one->time_ns : INT64_MAX;

	if (open && open->end_ns <= time_ns && (!range || open->end_ns <= range->begin_ns))
		end_range(player, open);
	else if (range && range->begin_ns <= time_ns)
		begin_range(player, range);
	else if (one)
		play_submission(player, one);
}

const struct record *player_next(struct player *player)
{
	if (player->next_record == player->record_count) {
		player->record_count = player->next_record = 0;
		play_next(player);
	}
	return player->record_count ? &player->records[player->next_record++] : NULL;
}

static int range_compare(const void *first, const void *second)
{
	const struct traced_range *a = first, *b = second;

	return ORDER(a->begin_ns, b->begin_ns) ?: ORDER(b->end_ns, a->end_ns);
}

/* Learns what the first records need from later ones: the vendor, and each device's thread. */
static void look_ahead(struct player *player)
{
	for (size_t i = 0; i < player->submissions->len; i++) {
		const struct submission *one =
			&g_array_index(player->submissions, struct submission, i);

		if (!player->vendor && one->call)
			player->vendor = vocabulary_vendor(one->call->name);
		if (!one->op_count)
			continue;

		const struct traced_op *op = op_at(player, one->first_op);
		uint32_t thread = one->call ? one->call->thread : op->thread;

		if (thread && !number_at(player->threads, op->device))
			number_put(player->threads, op->device, thread);
	}
}

struct player *player_new(const struct trace *trace, struct traced_process *process)
{
	struct player *player = g_new0(struct player, 1);

	player->process = process;
	player->vendor = trace->vendor;
	player->submissions = submissions_order(process);
	player->open = g_tree_new_full(open_range_compare, NULL, g_free, NULL);
	player->innermost = g_hash_table_new(NULL, NULL);
	player->meanings = g_array_new(FALSE, FALSE, sizeof(struct call_meaning));
	player->call_ids = g_hash_table_new(NULL, NULL);
	player->kernel_ids = g_hash_table_new(NULL, NULL);
	player->range_ids = g_hash_table_new(NULL, NULL);
	player->stream_ids = g_hash_table_new(NULL, NULL);
	player->device_ids = g_hash_table_new(NULL, NULL);
	player->graph_ids = g_hash_table_new(NULL, NULL);
	player->threads = g_hash_table_new(NULL, NULL);
	player->devices = g_hash_table_new(NULL, NULL);
	g_array_sort(process->ranges, range_compare);
	look_ahead(player);
	player->shift_ns = -MIN(player_start_ns(player), 0);
	return player;
}

int64_t player_start_ns(const struct player *player)
{
	const struct submission *one = ELEMENT_OR_NULL(player->submissions, struct submission, 0);

	return one ? one->time_ns : 0;
}

int64_t player_shift_ns(const struct player *player)
{
	return player->shift_ns;
}

double player_progress(const struct player *player)
{
	return (double)player->next_submission / MAX(player->submissions->len, 1);
}

void player_free(struct player *player)
{
	GHashTable *tables[] = {player->call_ids,   player->kernel_ids, player->range_ids,
				player->stream_ids, player->device_ids, player->graph_ids,
				player->threads,    player->devices,	player->innermost};

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		g_hash_table_unref(tables[i]);
	g_array_unref(player->submissions);
	g_tree_unref(player->open);
	g_array_unref(player->meanings);
	g_free(player);
}
