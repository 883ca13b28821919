#include "recorder/thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "ranges/ranges.h"
#include "recorder/stream.h"

__thread struct thread *thread_self;

static pthread_key_t exit_key;
static bool has_exit_key;

static void thread_end(void *data)
{
	struct thread *thread = data;

	ranges_suspend(thread);
	thread_self = NULL;
	streams_retire_owned(thread);
	ring_thread_end(&thread->ring);
	free(thread);
}

static void exit_key_create(void)
{
	has_exit_key = pthread_key_create(&exit_key, thread_end) == 0;
}

static struct thread *thread_new(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct thread *thread;

	pthread_once(&once, exit_key_create);
	thread = has_exit_key ? calloc(1, sizeof(*thread)) : NULL;
	if (!thread || pthread_setspecific(exit_key, thread) != 0) {
		session_complain("no memory for a thread's state; its calls are not recorded");
		free(thread);
		return NULL;
	}
	ring_thread_begin(&thread->ring, session.ring);
	sampler_init(&thread->sampler);
	thread->errno_location = &errno;
	thread->launches_until_timed = 1;
	return thread;
}

struct thread *thread_begin(void)
{
	int kept_errno = errno;

	if (session_open())
		thread_self = thread_new();
	if (thread_self)
		ranges_resume(thread_self);
	errno = kept_errno;
	return thread_self;
}

void threads_forget(void)
{
	/* A fork from inside a hooked call comes back to this state, so it has to stay. */
	static struct thread *volatile forgotten;

	if (!thread_self)
		return;
	forgotten = thread_self;
	forgotten->ring = (struct ring_thread){0};
	forgotten->newest = NULL;
	thread_self = NULL;
	pthread_setspecific(exit_key, NULL);
}

static struct ring_entry *spill_at(struct thread *thread, size_t offset)
{
	return (struct ring_entry *)((char *)thread->spill + offset);
}

static void spill_newest(struct thread *thread)
{
	if (!thread->newest)
		return;

	size_t bytes = ring_entry_size(thread->newest);

	if (thread->newest_in_ring)
		memcpy(spill_at(thread, thread->spill_bytes), thread->newest, bytes);
	thread->spill_bytes += bytes;
	thread->newest = NULL;
}

void thread_flush_spill(struct thread *thread, uint64_t end_ticks)
{
	spill_newest(thread);
	for (size_t at = 0; at < thread->spill_bytes; at += ring_entry_size(spill_at(thread, at))) {
		const struct ring_entry *staged = spill_at(thread, at);
		struct ring_entry *entry = ring_reserve(
			&thread->ring, staged->type, staged->field_count, staged->pointer_count, 0);

		if (!entry)
			continue;
		memcpy(entry, staged, ring_entry_size(staged));
		entry->begin_ticks = thread->begin_ticks;
		entry->end_ticks = end_ticks;
		ring_commit(&thread->ring, entry);
	}
	thread->spill_bytes = 0;
}

struct ring_entry *thread_stage_in_spill(struct thread *thread, enum record_type type,
					 uint16_t field_count, uint16_t most_pointers)
{
	struct ring_entry head = {
		.type = type, .field_count = field_count, .pointer_count = most_pointers};

	spill_newest(thread);
	if (thread->spill_bytes + ring_entry_size(&head) > sizeof(thread->spill))
		thread_flush_spill(thread, ticks_now());
	thread->newest = spill_at(thread, thread->spill_bytes);
	thread->newest_in_ring = false;
	*thread->newest = head;
	return thread->newest;
}

/* A runtime may try the driver, set up the context that it finds missing, and try again. */
uint32_t thread_part_flag(struct thread *thread, enum op_kind kind, uint32_t flags)
{
	if (kind != thread->kind || flags & FLAG_FAILED)
		return FLAG_PART;
	for (size_t at = 0; at < thread->spill_bytes; at += ring_entry_size(spill_at(thread, at))) {
		uint64_t *staged = &spill_at(thread, at)->word[CALL_FLAGS];

		if ((*staged & (FLAG_FAILED | FLAG_PART)) == FLAG_FAILED) {
			*staged |= FLAG_PART;
			return 0;
		}
	}
	return FLAG_PART;
}

bool thread_put(struct thread *thread, struct record record)
{
	spill_newest(thread);
	if (!record.end_ns)
		record.end_ns = ticks_now_in_order();
	return ring_put(&thread->ring, &record);
}
