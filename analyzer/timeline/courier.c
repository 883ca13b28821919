#include "timeline/courier.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "read/record-copy.h"
#include "timeline/timing.h"

#define HELD_LIMIT_BYTES (4 << 20)
#define HUGE_PAGE_BYTES (2 << 20)
#define TRIPS 3 /* under way at once */

enum stage { STAGE_TIMING, STAGE_ANALYSES, STAGE_COUNT };

/* A batch, and the records that came before it. */
struct trip {
	struct op_batch *batch; /* may be NULL */
	GQueue records;
};

struct courier {
	struct timing *timing;
	struct recipient recipient;
	GThread *helpers[STAGE_COUNT];
	size_t helper_count, helpers_wanted;

	struct trip trips[TRIPS]; /* by number */
	uint64_t ended, made;
	GQueue held; /* records that came while a trip was under way */
	size_t held_bytes;
	GPtrArray *spares; /* batches */

	/* Not GLib's, which the thread sanitizer cannot see. */
	pthread_mutex_t lock;
	pthread_cond_t progress;
	uint64_t started, passed[STAGE_COUNT]; /* trips */
	bool taken[STAGE_COUNT];	       /* a thread is at work in it */
	bool closing;
};

struct courier *courier_new(struct timing *timing, struct recipient recipient)
{
	struct courier *courier = g_new(struct courier, 1);

	*courier = (struct courier){
		.timing = timing,
		.recipient = recipient,
		.spares = g_ptr_array_new_with_free_func(g_free),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.progress = PTHREAD_COND_INITIALIZER,
	};
	return courier;
}

void courier_free(struct courier *courier)
{
	courier_wait(courier);
	pthread_mutex_lock(&courier->lock);
	courier->closing = true;
	pthread_cond_broadcast(&courier->progress);
	pthread_mutex_unlock(&courier->lock);
	while (courier->helper_count)
		g_thread_join(courier->helpers[--courier->helper_count]);
	g_queue_clear_full(&courier->held, g_free);
	g_ptr_array_unref(courier->spares);
	g_free(courier);
}

/* With more threads than processors, the slowest stage would only get a share of one. */
void courier_allow_threads(struct courier *courier)
{
	courier->helpers_wanted = CLAMP(g_get_num_processors() - 1, 1, STAGE_COUNT);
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

static void time_trip(const struct courier *courier, const struct trip *trip)
{
	for (const GList *link = trip->records.head; link; link = link->next)
		timing_add_record(courier->timing, link->data);
	if (trip->batch)
		timing_complete(courier->timing, trip->batch);
}

static void analyse_trip(const struct courier *courier, const struct trip *trip)
{
	for (const GList *link = trip->records.head; link; link = link->next)
		courier->recipient.take_record(courier->recipient.data, link->data);
	if (trip->batch)
		courier->recipient.take_batch(courier->recipient.data, trip->batch);
}

/* With the lock held: takes the next trip through the stage, if it is there and no other thread has
 * the stage. */
static bool try_stage(struct courier *courier, enum stage stage)
{
	uint64_t arrived = stage == STAGE_TIMING ? courier->started : courier->passed[STAGE_TIMING];
	const struct trip *trip = &courier->trips[courier->passed[stage] % TRIPS];

	if (courier->taken[stage] || courier->passed[stage] == arrived)
		return false;
	courier->taken[stage] = true;
	pthread_mutex_unlock(&courier->lock);
	(stage == STAGE_TIMING ? time_trip : analyse_trip)(courier, trip);
	pthread_mutex_lock(&courier->lock);
	courier->taken[stage] = false;
	courier->passed[stage]++;
	pthread_cond_broadcast(&courier->progress);
	return true;
}

static void work_or_wait(struct courier *courier)
{
	if (!try_stage(courier, STAGE_ANALYSES) && !try_stage(courier, STAGE_TIMING))
		pthread_cond_wait(&courier->progress, &courier->lock);
}

static void *help(void *data)
{
	struct courier *courier = data;

	pthread_mutex_lock(&courier->lock);
	while (!courier->closing)
		work_or_wait(courier);
	pthread_mutex_unlock(&courier->lock);
	return NULL;
}

static void end_oldest_trip(struct courier *courier)
{
	struct trip *trip = &courier->trips[courier->ended % TRIPS];

	pthread_mutex_lock(&courier->lock);
	while (courier->passed[STAGE_ANALYSES] == courier->ended)
		work_or_wait(courier);
	pthread_mutex_unlock(&courier->lock);
	courier->ended++;
	g_queue_clear_full(&trip->records, g_free);
	if (trip->batch)
		g_ptr_array_add(courier->spares, trip->batch);
}

void courier_wait(struct courier *courier)
{
	while (courier->ended < courier->started)
		end_oldest_trip(courier);
}

static void start_trip(struct courier *courier, struct op_batch *batch)
{
	if (courier->started - courier->ended == TRIPS)
		end_oldest_trip(courier);
	courier->trips[courier->started % TRIPS] = (struct trip){batch, courier->held};
	g_queue_init(&courier->held);
	courier->held_bytes = 0;
	pthread_mutex_lock(&courier->lock);
	courier->started++;
	pthread_cond_broadcast(&courier->progress);
	pthread_mutex_unlock(&courier->lock);
}

void courier_send_batch(struct courier *courier, struct op_batch *batch)
{
	for (; courier->helpers_wanted; courier->helpers_wanted--) {
		GThread *helper = g_thread_try_new(NULL, help, courier, NULL);

		if (helper)
			courier->helpers[courier->helper_count++] = helper;
	}
	start_trip(courier, batch);
	if (!courier->helper_count)
		courier_wait(courier);
}

void courier_deliver_batch(struct courier *courier, struct op_batch *batch)
{
	start_trip(courier, batch);
	courier_wait(courier);
}

void courier_send_record(struct courier *courier, const struct record *record)
{
	if (courier->ended == courier->started && !courier->held.length) {
		timing_add_record(courier->timing, record);
		courier->recipient.take_record(courier->recipient.data, record);
		return;
	}
	g_queue_push_tail(&courier->held, record_copy(record));
	courier->held_bytes +=
		sizeof(*record) + strlen(record->text) +
		(RECORD_FIELDS + record->field_count + record->pointer_count) * sizeof(uint64_t);
	if (courier->held_bytes > HELD_LIMIT_BYTES)
		start_trip(courier, NULL);
}
