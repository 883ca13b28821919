/* The writer thread, from ring_open() to ring_close(). While it lives it makes every call on a
 * file, because it has all signals blocked (SIGXFSZ among them) and descriptors that the host
 * cannot close. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "log/create.h"
#include "log/drain.h"
#include "log/failure.h"
#include "log/own-thread.h"
#include "log/ring-private.h"
#include "log/write-guard.h"

/* Each waking adds a point to the tick map. They come fast at first, while its rate is unsure. */
#define FIRST_SLEEP_NS (NS_PER_S / 2000)
#define LONGEST_SLEEP_NS (NS_PER_S / 10)
#define CHUNK_AGE_NS (2 * NS_PER_S)
/* A hung file system must not keep the host from exiting. */
#define CLOSE_PATIENCE_NS (20 * NS_PER_S)
#define BLOCKS_AHEAD 96

/* Older headers lack this, and older kernels refuse it harmlessly. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* On the stack of ring_open(), which waits for `done`. */
struct start {
	struct ring *ring;
	const struct ring_options *options;
	char *error;
	size_t error_size;
	sem_t done;
};

static void ring_release_block(void *data, uint32_t index)
{
	struct ring *ring = data;

	atomic_fetch_and(&ring->taken[index / 64], ~(UINT64_C(1) << index % 64));
}

static void ring_remove_file(struct ring *ring)
{
	if (ring->file_path[0])
		unlink(ring->file_path);
}

static struct drain *writer_create_files(struct start *start)
{
	struct ring *ring = start->ring;
	struct drain *drain = NULL;
	struct log_opening opening;
	struct ring_key key;

	if (!log_create(start->options, ring->log_path, &opening, &key, start->error,
			start->error_size))
		return NULL;
	ring->file = ring_file_create(&key, ring->file_path);
	if (ring->file) {
		atomic_store(&ring->file->waiting, start->options->waiting);
		drain = drain_new(ring->file, ring->log_path, ring_release_block, ring);
	}
	if (drain && drain_prepare(drain, &opening, start->options->most_bytes))
		return drain;

	drain_free(drain);
	failure_report(start->error, start->error_size, "cannot start %s: %s", ring->log_path,
		       strerror(errno));
	if (ring->file)
		pthread_mutex_unlock(&ring->file->owner);
	ring_forget(ring);
	ring_remove_file(ring);
	unlink(ring->log_path);
	return NULL;
}

/* Takes the page faults of blocks that are about to be used for the first time. */
static void writer_touch_ahead(struct ring_file *file, uint32_t *touched)
{
	uint32_t wanted = atomic_load(&file->block_limit) + BLOCKS_AHEAD;

	if (wanted > RING_BLOCKS)
		wanted = RING_BLOCKS;
	if (wanted <= *touched)
		return;
	madvise(file->blocks[*touched], (size_t)(wanted - *touched) * RING_BLOCK_BYTES,
		MADV_POPULATE_WRITE);
	*touched = wanted;
}

static void writer_sleep(struct ring *ring, int64_t sleep_ns)
{
	struct timespec until = clock_deadline(CLOCK_MONOTONIC, sleep_ns);
	struct faults faults = faults_read(RUSAGE_THREAD);

	atomic_store(&ring->writer_minor_faults, faults.minor);
	atomic_store(&ring->writer_major_faults, faults.major);
	atomic_store(&ring->writer_preemptions, faults.preemptions);
	atomic_store(&ring->writer_asleep, true);
	sem_clockwait(&ring->wake, CLOCK_MONOTONIC, &until);
	atomic_store(&ring->writer_asleep, false);
	while (sem_trywait(&ring->wake) == 0)
		continue;
}

static int writer_collect(struct ring *ring, struct tick_point *now)
{
	*now = tick_point_take();
	tick_map_add(&ring->file->ticks, *now);
	return drain_collect(ring->drain, now->ticks);
}

static void writer_run(struct ring *ring)
{
	struct drain *drain = ring->drain;
	int64_t sleep_ns = FIRST_SLEEP_NS;
	struct tick_point now = tick_point_take();
	uint64_t written_ns = now.ns;
	uint32_t touched = 0;

	while (!atomic_load(&ring->closing)) {
		writer_touch_ahead(ring->file, &touched);

		int failure = writer_collect(ring, &now);

		if (!failure && now.ns - written_ns >= CHUNK_AGE_NS)
			failure = drain_flush(drain);
		if (!drain_is_holding(drain))
			written_ns = now.ns;
		atomic_store(&ring->write_failing, failure != 0);
		writer_sleep(ring, sleep_ns);
		sleep_ns = 2 * sleep_ns < LONGEST_SLEEP_NS ? 2 * sleep_ns : LONGEST_SLEEP_NS;
	}

	ring->failure = writer_collect(ring, &now);
	if (!ring->failure)
		ring->failure = drain_end(drain, END_EXIT, now.ns);
	/* Without its log, a ring is of no use to anyone. */
	if (!ring->failure || ring->failure == ENOENT)
		ring_remove_file(ring);
}

static void *writer_main(void *data)
{
	struct start *start = data;
	struct ring *ring = start->ring;

	pthread_setname_np(pthread_self(), "gputap-log");
	own_thread_unshare_descriptors();

	struct drain *drain = ring->drain = writer_create_files(start);

	sem_post(&start->done);
	if (!drain)
		return NULL;
	writer_run(ring);
	pthread_mutex_unlock(&ring->file->owner);
	return NULL;
}

static bool ring_start_writer(struct start *start)
{
	int failure = own_thread_start(&start->ring->writer, writer_main, start);

	if (failure)
		return failure_report(start->error, start->error_size,
				      "cannot start a thread to write in %s: %s",
				      start->options->directory, strerror(failure));
	while (sem_wait(&start->done) != 0)
		continue;
	if (!start->ring->file)
		pthread_join(start->ring->writer, NULL);
	return start->ring->file != NULL;
}

struct ring *ring_open(const struct ring_options *options, char *error, size_t error_size)
{
	struct ring *ring = calloc(1, sizeof(*ring));
	struct start start = {ring, options, error, error_size, {{0}}};
	int cancel_state;

	if (!ring) {
		failure_report(error, error_size, "no memory for a log in %s", options->directory);
		return NULL;
	}
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	ticks_init();
	ring->pid = getpid();
	pthread_mutex_init(&ring->close_lock, NULL);
	pthread_mutex_init(&ring->close_turn, NULL);
	sem_init(&ring->wake, 0, 0);
	sem_init(&start.done, 0, 0);
	if (!ring_start_writer(&start)) {
		free(ring);
		ring = NULL;
	}
	sem_destroy(&start.done);
	pthread_setcancelstate(cancel_state, NULL);
	return ring;
}

bool ring_writer_faults(const struct ring *ring, struct faults *faults)
{
	bool asleep = atomic_load(&ring->writer_asleep);

	*faults = (struct faults){atomic_load(&ring->writer_minor_faults),
				  atomic_load(&ring->writer_major_faults),
				  atomic_load(&ring->writer_preemptions)};
	return asleep;
}

const char *ring_log_path(const struct ring *ring)
{
	return ring->log_path;
}

static int ring_stop_writer(struct ring *ring)
{
	struct timespec until = clock_deadline(CLOCK_REALTIME, CLOSE_PATIENCE_NS);

	sem_post(&ring->wake);

	int failure = pthread_timedjoin_np(ring->writer, NULL, &until);

	return failure ? failure : ring->failure;
}

/* No thread is started for this: as the process's last one, its end would call exit() again. */
static int ring_append(struct ring *ring)
{
	struct tick_point now;
	struct write_guard guard;

	write_guard_begin(&guard);

	int failure = writer_collect(ring, &now);

	if (!failure && drain_is_holding(ring->drain))
		failure = drain_end(ring->drain, END_EXIT, now.ns);
	write_guard_end(&guard);
	return failure;
}

bool ring_close(struct ring *ring, char *error, size_t error_size)
{
	int failure = 0;
	int cancel_state;

	if (!ring->file || ring->pid != getpid())
		return true;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* A thread that closes in a loop would win one mutex for ever, and keep the host alive. */
	pthread_mutex_lock(&ring->close_turn);
	pthread_mutex_lock(&ring->close_lock);
	pthread_mutex_unlock(&ring->close_turn);
	if (!atomic_exchange(&ring->closing, true))
		failure = ring_stop_writer(ring);
	else if (!ring->close_failed)
		failure = ring_append(ring);
	ring->close_failed |= failure != 0;
	pthread_mutex_unlock(&ring->close_lock);
	pthread_setcancelstate(cancel_state, NULL);
	return !failure || failure_report(error, error_size, "cannot write %s: %s", ring->log_path,
					  strerror(failure));
}

void ring_forget(struct ring *ring)
{
	if (ring->file)
		ring_file_unmap(ring->file);
	ring->file = NULL;
}
