#include "timeline/courier.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "read/record-copy.h"
#include "timeline/timing.h"

#define HELD_LIMIT_BYTES (4 << 20)
#define HUGE_PAGE_BYTES (2 << 20)
#define TRIPS 2 /* under way at once */

enum stage { STAGE_TIMING, STAGE_ANALYSES, STAGE_COUNT };

/* A batch, and the records that came before it. */
struct trip {
	struct courier *courier;
	uint64_t number;
	struct op_batch *batch; /* may be NULL */
	GQueue records;
	GThread *thread;
};

struct courier {
	struct timing *timing;
	op_sink *take_op;
	record_sink *take_record;
	void *data;
	bool threaded;

	struct trip trips[TRIPS]; /* by number */
	uint64_t started, ended, made;
	GQueue held; /* records that came while a trip was under way */
	size_t held_bytes;
	GPtrArray *spares; /* batches */

	/* Not GLib's, which the thread sanitizer cannot see. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	uint64_t passed[STAGE_COUNT]; /* trips */
};

struct courier *courier_new(struct timing *timing, op_sink *take_op, record_sink *take_record,
			    void *data)
{
	struct courier *courier = g_new(struct courier, 1);

	*courier = (struct courier){
		.timing = timing,
		.take_op = take_op,
		.take_record = take_record,
		.data = data,
		.spares = g_ptr_array_new_with_free_func(g_free),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.progress = PTHREAD_COND_INITIALIZER,
	};
	return courier;
}

void courier_free(struct courier *courier)
{
	courier_wait(courier);
	g_queue_clear_full(&courier->held, g_free);
	g_ptr_array_unref(courier->spares);
	g_free(courier);
}

void courier_allow_threads(struct courier *courier)
{
	courier->threaded = true;
}

/* A batch spans more small pages than the processor keeps track of. A short log would only wait for
 * huge ones to be cleared. */
static struct op_batch *batch_new(bool is_first)
{
	struct op_batch *batch = g_new(struct op_batch, 1);
	size_t lead_bytes = -(uintptr_t)batch % HUGE_PAGE_BYTES;

	if (!is_first)
		madvise((char *)batch + lead_bytes, sizeof(*batch) - lead_bytes, MADV_HUGEPAGE);
	return batch;
}

struct op_batch *courier_make_batch(struct courier *courier)
{
	GPtrArray *spares = courier->spares;
	struct op_batch *batch = spares->len ? g_ptr_array_steal_index(spares, spares->len - 1)
					     : batch_new(!courier->made++);

	memset(batch, 0, offsetof(struct op_batch, resolved));
	return batch;
}

static void enter(const struct trip *trip, enum stage stage)
{
	struct courier *courier = trip->courier;

	pthread_mutex_lock(&courier->lock);
	while (courier->passed[stage] != trip->number)
		pthread_cond_wait(&courier->progress, &courier->lock);
	pthread_mutex_unlock(&courier->lock);
}

static void leave(const struct trip *trip, enum stage stage)
{
	struct courier *courier = trip->courier;

	pthread_mutex_lock(&courier->lock);
	courier->passed[stage]++;
	pthread_cond_broadcast(&courier->progress);
	pthread_mutex_unlock(&courier->lock);
}

static void deliver_ops(const struct courier *courier, struct op_batch *batch)
{
	const struct node *end = batch_own(batch) + batch->count;
	op_sink *take_op = courier->take_op;
	void *taker = courier->data;

	for (const struct node *node = batch_own(batch); node < end; node++) {
		node_prefetch(node + PREFETCH_NODES, false);
		take_op(taker, &node->op);
	}
}

static void *travel(void *data)
{
	struct trip *trip = data;
	const struct courier *courier = trip->courier;

	enter(trip, STAGE_TIMING);
	for (const GList *link = trip->records.head; link; link = link->next)
		timing_add_record(courier->timing, link->data);
	if (trip->batch)
		timing_complete(courier->timing, trip->batch);
	leave(trip, STAGE_TIMING);

	enter(trip, STAGE_ANALYSES);
	for (const GList *link = trip->records.head; link; link = link->next)
		courier->take_record(courier->data, link->data);
	if (trip->batch)
		deliver_ops(courier, trip->batch);
	leave(trip, STAGE_ANALYSES);
	return NULL;
}

static void end_oldest_trip(struct courier *courier)
{
	struct trip *trip = &courier->trips[courier->ended++ % TRIPS];

	g_clear_pointer(&trip->thread, g_thread_join);
	g_queue_clear_full(&trip->records, g_free);
	if (trip->batch)
		g_ptr_array_add(courier->spares, trip->batch);
}

void courier_wait(struct courier *courier)
{
	while (courier->ended < courier->started)
		end_oldest_trip(courier);
}

static void start_trip(struct courier *courier, struct op_batch *batch, bool threaded)
{
	struct trip *trip = &courier->trips[courier->started % TRIPS];

	if (courier->started - courier->ended == TRIPS)
		end_oldest_trip(courier);
	*trip = (struct trip){courier, courier->started++, batch, courier->held, NULL};
	g_queue_init(&courier->held);
	courier->held_bytes = 0;
	trip->thread = threaded ? g_thread_try_new(NULL, travel, trip, NULL) : NULL;
	if (trip->thread)
		return;
	travel(trip);
	courier_wait(courier);
}

void courier_send_batch(struct courier *courier, struct op_batch *batch)
{
	start_trip(courier, batch, courier->threaded);
}

void courier_deliver_batch(struct courier *courier, struct op_batch *batch)
{
	start_trip(courier, batch, false);
}

void courier_send_record(struct courier *courier, const struct record *record)
{
	if (courier->ended == courier->started && !courier->held.length) {
		timing_add_record(courier->timing, record);
		courier->take_record(courier->data, record);
		return;
	}
	g_queue_push_tail(&courier->held, record_copy(record));
	courier->held_bytes +=
		sizeof(*record) + strlen(record->text) +
		(RECORD_FIELDS + record->field_count + record->pointer_count) * sizeof(uint64_t);
	if (courier->held_bytes > HELD_LIMIT_BYTES)
		start_trip(courier, NULL, true);
}
