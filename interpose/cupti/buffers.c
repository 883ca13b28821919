#include "cupti/buffers.h"

#include <errno.h>
#include <stdlib.h>

#include "cupti/tracer.h"
#include "recorder/kernel.h"

/* CUPTI keeps a buffer until it is full or the device is idle, and the analyzer waits as long. */
#define BUFFER_BYTES (512 << 10)
#define CLOCK_TRIES 3

struct reading {
	struct thread *thread;
	int64_t offset_ns;    /* from CUPTI's clock to the host's */
	uint32_t correlation; /* that the log last had from this thread; 0 for none */
};

struct activity {
	uint32_t correlation;
	uint64_t start, end;
	uint64_t field[ACTIVITY_BYTES + 1];
};

void buffer_provide(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
	int kept_errno = errno;

	*buffer = malloc(BUFFER_BYTES);
	*bytes = *buffer ? BUFFER_BYTES : 0;
	*most_records = 0;
	errno = kept_errno;
}

/* Its clock may be stepped, so each buffer gets the offset of its own time. */
static int64_t clock_offset_ns(void)
{
	int64_t best_ns = 0;
	int64_t narrowest_ns = INT64_MAX;

	for (int i = 0; i < CLOCK_TRIES; i++) {
		uint64_t theirs = 0;
		int64_t before_ns = clock_read_ns(CLOCK_MONOTONIC);

		cupti.timestamp(&theirs);

		int64_t width_ns = clock_read_ns(CLOCK_MONOTONIC) - before_ns;

		if (width_ns < narrowest_ns) {
			narrowest_ns = width_ns;
			best_ns = before_ns + width_ns / 2 - (int64_t)theirs;
		}
	}
	return best_ns;
}

static struct activity activity_of_kernel(struct thread *thread, const struct tracer_kernel *kernel)
{
	return (struct activity){
		kernel->correlation,
		kernel->start,
		kernel->end,
		{RECORD_LAUNCH, kernel->name ? kernel_name_define(thread, kernel->name) : 0,
		 kernel->grid_x, kernel->grid_y, kernel->grid_z},
	};
}

static enum direction direction_of(uint8_t theirs)
{
	if (theirs == TRACER_COPY_UPLOAD || theirs == TRACER_COPY_TO_ARRAY)
		return DIRECTION_UPLOAD;
	if (theirs == TRACER_COPY_READ_BACK || theirs == TRACER_COPY_FROM_ARRAY)
		return DIRECTION_READ_BACK;
	if (theirs == TRACER_COPY_ON_HOST)
		return DIRECTION_ON_HOST;
	return theirs == TRACER_COPY_PEER ? DIRECTION_PEER : DIRECTION_ON_DEVICE;
}

static struct activity activity_of_copy(const struct tracer_copy *copy)
{
	bool fills = copy->kind == TRACER_KIND_MEMSET;

	return (struct activity){
		copy->kind == TRACER_KIND_PEER_COPY ? copy->peer_correlation : copy->correlation,
		copy->start,
		copy->end,
		{[ACTIVITY_TYPE] = fills ? RECORD_MEMSET : RECORD_COPY,
		 [ACTIVITY_DIRECTION] = fills ? DIRECTION_UNKNOWN : direction_of(copy->direction),
		 [ACTIVITY_BYTES] = copy->bytes},
	};
}

/* Work that had not finished at a forced flush has no times. */
static void activity_put(struct reading *reading, struct activity activity)
{
	if (!activity.start || activity.end < activity.start || !activity.correlation) {
		shared_add(tracer_costs.dropped, 1);
		return;
	}
	if (activity.correlation != reading->correlation &&
	    !thread_put(reading->thread, (struct record){.type = RECORD_TRACED_CALL,
							 .serial = activity.correlation}))
		return;
	reading->correlation = activity.correlation;
	thread_put(reading->thread, (struct record){.type = RECORD_ACTIVITY,
						    .serial = activity.start + reading->offset_ns,
						    .value = activity.end - activity.start,
						    .field = activity.field,
						    .field_count = ARRAY_LENGTH(activity.field)});
}

/* Its other causes are the driver's own work. */
static void overhead_count(const struct tracer_overhead *overhead)
{
	if (overhead->start && overhead->end > overhead->start &&
	    (overhead->cause == TRACER_OVERHEAD_FLUSH ||
	     overhead->cause == TRACER_OVERHEAD_INSTRUMENTATION ||
	     overhead->cause == TRACER_OVERHEAD_RESOURCE))
		shared_add(tracer_costs.overhead_ns, overhead->end - overhead->start);
}

static void reading_take(struct reading *reading, const void *record)
{
	switch (*(const uint32_t *)record) {
	case TRACER_KIND_KERNEL:
		activity_put(reading, activity_of_kernel(reading->thread, record));
		break;
	case TRACER_KIND_COPY:
	case TRACER_KIND_PEER_COPY:
	case TRACER_KIND_MEMSET:
		activity_put(reading, activity_of_copy(record));
		break;
	case TRACER_KIND_OVERHEAD:
		overhead_count(record);
		break;
	default:
		break;
	}
}

void buffer_read(void *context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used_bytes)
{
	int kept_errno = errno;
	int64_t begin_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	struct reading reading = {shared_load(session.ring) ? thread_get() : NULL,
				  clock_offset_ns()};
	size_t dropped = 0;

	(void)bytes;
	for (void *record = NULL;
	     reading.thread && used_bytes && cupti.next_record(buffer, used_bytes, &record) == 0;)
		reading_take(&reading, record);
	free(buffer);
	if (cupti.dropped(context, stream, &dropped) == 0)
		shared_add(tracer_costs.dropped, dropped);
	shared_add(tracer_costs.read_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - begin_ns);
	if (reading.thread)
		tracer_report(reading.thread);
	errno = kept_errno;
}
