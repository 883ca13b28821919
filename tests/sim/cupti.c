/* CUPTI's activity tracing, and its callbacks at the entry of driver calls. */

#include <cupti.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "core/settings.h"
#include "locked.h"
#include "tracer.h"

/* Its clock is not the host's monotonic one. */
#define EPOCH_NS INT64_C(1700000000000000000)
#define KINDS 64

struct buffer {
	uint8_t *data;
	size_t size, used;
	int64_t complete_ns; /* when the last of its work ends */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue buffers; /* the last is being filled */
static bool enabled[KINDS], calls_back;
static CUpti_CallbackFunc callback;
static void *callback_data;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static size_t dropped;
static int64_t record_count, drop_period;
static uint32_t last_correlation;
static __thread uint32_t correlation;

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec + EPOCH_NS;
}

static size_t record_size(uint32_t kind)
{
	switch (kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return sizeof(CUpti_ActivityKernel10);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return sizeof(CUpti_ActivityMemcpy6);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return sizeof(CUpti_ActivityMemcpyPtoP4);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return sizeof(CUpti_ActivityMemset4);
	default:
		return sizeof(CUpti_ActivityOverhead3);
	}
}

static struct buffer *buffer_with_room(size_t size)
{
	struct buffer *buffer = g_queue_peek_tail(&buffers), fresh = {0};

	if (buffer && buffer->used + size <= buffer->size)
		return buffer;
	request(&fresh.data, &fresh.size, &(size_t){0});
	if (!fresh.data || fresh.size < size)
		return NULL;
	g_queue_push_tail(&buffers, g_memdup2(&fresh, sizeof fresh));
	return g_queue_peek_tail(&buffers);
}

static void record_add(const void *record, int64_t end_ns)
{
	LOCKED(&lock);
	uint32_t kind = ((const CUpti_Activity *)record)->kind;

	if (!enabled[kind] || !request)
		return;

	bool drops = drop_period && ++record_count % drop_period == 0;
	struct buffer *buffer = drops ? NULL : buffer_with_room(record_size(kind));

	if (!buffer) {
		dropped++;
		return;
	}
	memcpy(buffer->data + buffer->used, record, record_size(kind));
	buffer->used += record_size(kind);
	buffer->complete_ns = MAX(buffer->complete_ns, end_ns);
}

static void on_call(const char *name)
{
	LOCKED(&lock);

	correlation = ++last_correlation;
	if (calls_back)
		callback(
			callback_data, CUPTI_CB_DOMAIN_DRIVER_API, 0,
			&(CUpti_CallbackData){CUPTI_API_ENTER, name, .correlationId = correlation});
}

static void on_work(const struct traced_work *work)
{
	int64_t end_ns = work->end_ns + EPOCH_NS;
	const char *kind = work->kind;

#define ADD(type, its_kind, ...)                                                                   \
	record_add(&(type){.kind = CUPTI_ACTIVITY_KIND_##its_kind,                                 \
			   .start = work->start_ns + EPOCH_NS,                                     \
			   .end = end_ns,                                                          \
			   .streamId = work->stream_id,                                            \
			   .correlationId = correlation,                                           \
			   __VA_ARGS__},                                                           \
		   end_ns)
	if (g_str_equal(kind, "kernel"))
		ADD(CUpti_ActivityKernel10, CONCURRENT_KERNEL, .name = g_intern_string(work->name),
		    .gridX = work->grid[0], .gridY = work->grid[1], .gridZ = work->grid[2]);
	else if (g_str_equal(kind, "memset"))
		ADD(CUpti_ActivityMemset4, MEMSET, .bytes = work->bytes);
	else if (g_str_equal(kind, "peer"))
		ADD(CUpti_ActivityMemcpyPtoP4, MEMCPY2, .bytes = work->bytes,
		    .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
	else if (!g_str_equal(kind, "event"))
		ADD(CUpti_ActivityMemcpy6, MEMCPY, .bytes = work->bytes,
		    .copyKind = g_str_equal(kind, "upload")	 ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD
				: g_str_equal(kind, "read_back") ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH
								 : CUPTI_ACTIVITY_MEMCPY_KIND_DTOD);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = 130000;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
	*timestamp = now_ns();
	return CUPTI_SUCCESS;
}

static void attach(void)
{
	static const struct sim_tracer tracer = {on_call, on_work};

	drop_period = setting_read("CUPTI_DROP_PERIOD", 0, 0, INT32_MAX);
	sim_set_tracer(&tracer);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
			   void *data)
{
	LOCKED(&lock);

	if (callback || setting_read("CUPTI_TAKEN", 0, 0, 1))
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	attach();
	callback = function;
	callback_data = data;
	*subscriber = (CUpti_SubscriberHandle)&callback;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, CUpti_SubscriberHandle subscriber, int domain)
{
	LOCKED(&lock);

	if (!callback || subscriber != (CUpti_SubscriberHandle)&callback)
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
		calls_back = enable;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	CUptiResult result = cuptiEnableDomain(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
	LOCKED(&lock);

	if (result == CUPTI_SUCCESS)
		callback = NULL;
	return result;
}

/* Buffers that the client before gave out go back to this one, as with the real library. */
CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc to_request,
					   CUpti_BuffersCallbackCompleteFunc to_complete)
{
	LOCKED(&lock);

	if (!to_request || !to_complete)
		return CUPTI_ERROR_INVALID_PARAMETER;
	request = to_request;
	complete = to_complete;
	return CUPTI_SUCCESS;
}

static CUptiResult kind_switch(int kind, bool on)
{
	LOCKED(&lock);

	if (kind <= 0 || kind >= KINDS)
		return CUPTI_ERROR_INVALID_PARAMETER;
	attach();
	enabled[kind] = on;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(int kind)
{
	CUpti_ActivityOverhead3 overhead = {CUPTI_ACTIVITY_KIND_OVERHEAD,
					    CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE,
					    .start = now_ns()};
	CUptiResult result = kind_switch(kind, true);

	overhead.end = now_ns();
	record_add(&overhead, 0);
	return result;
}

CUptiResult cuptiActivityDisable(int kind)
{
	return kind_switch(kind, false);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid_size, CUpti_Activity **record)
{
	uint8_t *next = *record ? (uint8_t *)*record + record_size((*record)->kind) : buffer;

	if (next >= buffer + valid_size)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	*record = (CUpti_Activity *)next;
	return CUPTI_SUCCESS;
}

/* All kinds of work have their times in the same place. */
static void buffer_blank_unfinished(struct buffer *buffer, uint64_t at_ns)
{
	for (CUpti_Activity *record = NULL;
	     cuptiActivityGetNextRecord(buffer->data, buffer->used, &record) == CUPTI_SUCCESS;) {
		CUpti_ActivityMemset4 *work = (CUpti_ActivityMemset4 *)record;

		if (record->kind != CUPTI_ACTIVITY_KIND_OVERHEAD && work->end > at_ns)
			work->start = work->end = 0;
	}
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
	GQueue done = G_QUEUE_INIT;
	int64_t at_ns = now_ns();

	pthread_mutex_lock(&lock);
	CUpti_BuffersCallbackCompleteFunc to_complete = complete;
	for (size_t left = buffers.length; left--;) {
		struct buffer *buffer = g_queue_pop_head(&buffers);
		bool goes =
			flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED || buffer->complete_ns <= at_ns;

		g_queue_push_tail(goes ? &done : &buffers, buffer);
	}
	pthread_mutex_unlock(&lock);
	for (struct buffer *buffer; (buffer = g_queue_pop_head(&done)); g_free(buffer)) {
		buffer_blank_unfinished(buffer, at_ns);
		to_complete(NULL, 0, buffer->data, buffer->size, buffer->used);
	}
	return to_complete ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_OPERATION;
}

CUptiResult cuptiActivityGetNumDroppedRecords(G_GNUC_UNUSED void *context,
					      G_GNUC_UNUSED uint32_t stream, size_t *count)
{
	LOCKED(&lock);

	*count = dropped;
	dropped = 0;
	return CUPTI_SUCCESS;
}
