/* Measures the log alone: `bench-log DIRECTORY` records and reads back, `bench-log LOG` only reads.
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/reader.h"
#include "log/ring.h"

#define LAUNCHES 6000000
#define LAUNCH_PERIOD_NS 500
#define BURST 1000
#define KERNELS 159
#define POINTERS 4
#define READS 5

static void launch_record(struct ring_thread *thread, uint64_t kernel, uint64_t ticks)
{
	struct ring_entry *entry =
		ring_reserve(thread, RECORD_LAUNCH, LAUNCH_SHARED_BYTES + 1, POINTERS, 0);

	if (!entry)
		return;
	entry->begin_ticks = ticks + kernel;
	entry->end_ticks = ticks + kernel;
	for (int i = 0; i <= LAUNCH_SHARED_BYTES + POINTERS; i++)
		entry->word[i] = kernel + i;
	ring_commit(thread, entry);
}

/* The clock is read once a burst, so that the cost is the ring's alone. */
static void bench_recording(struct ring *ring)
{
	struct ring_thread thread;
	struct rusage usage;
	int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
	int64_t busy_ns = 0;

	ring_thread_begin(&thread, ring);
	for (int64_t done = 0; done < LAUNCHES;) {
		int64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
		uint64_t ticks = ticks_now() - KERNELS;

		if (now_ns < start_ns + done * LAUNCH_PERIOD_NS)
			continue;

		int64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < BURST; i++)
			launch_record(&thread, done++ % KERNELS, ticks);
		busy_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
	}

	int64_t writer_ns =
		clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	getrusage(RUSAGE_SELF, &usage);
	printf("recorded %.2f M/s: %.1f ns an entry, %.1f ns in the writer, %.1f MiB resident\n",
	       LAUNCHES * 1e3 / (clock_read_ns(CLOCK_MONOTONIC) - start_ns),
	       (double)busy_ns / LAUNCHES, (double)writer_ns / LAUNCHES, usage.ru_maxrss / 1024.0);
}

static bool bench_reading(const char *path, char *error, size_t error_size)
{
	int64_t best_ns = INT64_MAX;
	int64_t count = 0;
	int64_t lost = 0;
	struct stat status = {0};

	for (int i = 0; i < READS; i++) {
		int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
		struct log_reader *reader = log_reader_open(path, error, error_size);

		if (!reader)
			return false;
		count = lost = 0;
		for (const struct record *record; (record = log_reader_next(reader)); count++)
			lost += record->type == RECORD_LOSS ? record->value : 0;
		log_reader_close(reader);

		int64_t spent_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;

		best_ns = spent_ns < best_ns ? spent_ns : best_ns;
	}
	stat(path, &status);
	printf("read %" PRId64 " records at %.1f M/s: %.2f bytes each, %" PRId64 " lost\n", count,
	       count * 1e3 / best_ns, (double)status.st_size / count, lost);
	return true;
}

static bool bench_both(const char *directory, char *error, size_t error_size)
{
	static struct ring *ring;

	ring = ring_open(&(struct ring_options){.directory = directory}, error, error_size);
	if (!ring)
		return false;
	bench_recording(ring);

	bool done = ring_close(ring, error, error_size) &&
		    bench_reading(ring_log_path(ring), error, error_size);

	unlink(ring_log_path(ring));
	return done;
}

int main(int argc, char **argv)
{
	char error[512] = "usage: bench-log DIRECTORY|LOG";
	struct stat status;

	if (argc == 2) {
		bool is_log = stat(argv[1], &status) == 0 && !S_ISDIR(status.st_mode);

		if ((is_log ? bench_reading : bench_both)(argv[1], error, sizeof(error)))
			return 0;
	}
	fprintf(stderr, "bench-log: %s\n", error);
	return 2;
}
