/* The recording threads' side of the ring. Nothing here waits. */
#include "log/ring.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "log/ring-private.h"

#define BLOCKS_PER_WAKE 32

void ring_thread_begin(struct ring_thread *thread, struct ring *ring)
{
	*thread = (struct ring_thread){.ring = ring, .id = gettid()};
}

void ring_thread_end(struct ring_thread *thread)
{
	if (thread->block && thread->ring->file)
		atomic_store(&thread->ring->file->states[thread->block_index].sealed, 1);
	*thread = (struct ring_thread){.ring = thread->ring, .id = thread->id};
}

/* The lowest that is free, so that a quiet process touches little memory; -1 if none is. */
static int ring_take_block(struct ring *ring)
{
	for (int word = 0; word < RING_TAKEN_WORDS; word++) {
		uint64_t taken = atomic_load(&ring->taken[word]);

		while (~taken) {
			int bit = __builtin_ctzll(~taken);

			if (atomic_compare_exchange_weak(&ring->taken[word], &taken,
							 taken | UINT64_C(1) << bit))
				return 64 * word + bit;
		}
	}
	return -1;
}

static void ring_wake_writer(struct ring *ring)
{
	int saved = errno;

	sem_post(&ring->wake);
	errno = saved;
}

static void ring_thread_hold(struct ring_thread *thread, uint32_t index)
{
	struct ring_file *file = thread->ring->file;
	struct ring_block_state *state = &file->states[index];
	uint32_t limit = atomic_load(&file->block_limit);

	while (limit <= index &&
	       !atomic_compare_exchange_weak(&file->block_limit, &limit, index + 1))
		continue;

	uint64_t ticket = atomic_fetch_add(&file->tickets, 1) + 1;

	atomic_store_explicit(&state->thread, thread->id, memory_order_release);
	atomic_store_explicit(&state->used, 0, memory_order_release);
	atomic_store_explicit(&state->sealed, 0, memory_order_release);
	atomic_store_explicit(&state->ticket, ticket, memory_order_release);
	thread->block = file->blocks[index];
	thread->block_index = index;
	thread->published = &state->used;
	thread->capacity = RING_BLOCK_BYTES;
	if (ticket % BLOCKS_PER_WAKE == 0)
		ring_wake_writer(thread->ring);
}

uint64_t ring_blocks_begun(const struct ring *ring)
{
	return ring && ring->file ? atomic_load(&ring->file->tickets) : 0;
}

bool ring_thread_refill(struct ring_thread *thread, size_t bytes)
{
	struct ring *ring = thread->ring;
	int index = -1;

	if (!ring || !ring->file)
		return false;
	if (bytes <= RING_BLOCK_BYTES) {
		ring_thread_end(thread);
		index = ring_take_block(ring);
	}
	if (index < 0) {
		int cause = atomic_load(&ring->write_failing) ? LOSS_WRITE_FAILED : LOSS_RING_FULL;

		atomic_fetch_add(&ring->file->dropped[cause], 1);
		return false;
	}
	ring_thread_hold(thread, index);
	return true;
}

bool ring_put(struct ring_thread *thread, const struct record *record)
{
	size_t words = (size_t)record->field_count + record->pointer_count;
	size_t bytes = ring_entry_bytes(words, 0);

	if (record->field_count > RING_MAX_FIELDS || record->pointer_count > RING_MAX_POINTERS)
		return ring_thread_refill(thread, SIZE_MAX);

	size_t text_bytes = record->text ? strnlen(record->text, RING_BLOCK_BYTES - bytes) : 0;
	struct ring_entry *entry = ring_reserve(thread, record->type, record->field_count,
						record->pointer_count, text_bytes);

	if (!entry)
		return false;
	entry->begin_ticks = record->begin_ns;
	entry->end_ticks = record->end_ns;
	entry->serial = record->serial;
	entry->value = record->value;
	for (uint32_t i = 0; i < record->field_count; i++)
		entry->word[i] = record->field[i];
	for (uint32_t i = 0; i < record->pointer_count; i++)
		entry->word[record->field_count + i] = record->pointers[i];
	if (text_bytes)
		memcpy(entry->word + words, record->text, text_bytes);
	ring_commit(thread, entry);
	return true;
}
